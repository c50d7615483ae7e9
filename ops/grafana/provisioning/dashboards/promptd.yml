apiVersion: 1

providers:
  - name: promptd
    type: file
    options:
      # Where ops/grafana/dashboards is copied or mounted.
      path: /etc/grafana/dashboards
