apiVersion: 1

datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    # From Grafana's environment, such as http://127.0.0.1:9090.
    url: $PROMETHEUS_URL
    isDefault: true
    jsonData:
      timeInterval: 15s
