apiVersion: v1
kind: Service
metadata:
  name: promptd
spec:
  ports:
    - {name: api, port: 7420, targetPort: api}
---
# Gives each pod a name, such as promptd-0.promptd-nodes, for clients that fail over and for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: promptd-nodes
spec:
  clusterIP: None
  ports:
    - {name: api, port: 7420, targetPort: api}
