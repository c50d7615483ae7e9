apiVersion: v1
kind: Service
metadata:
  name: promptd
spec:
  # The parts of a large push and an MCP session are kept by the node that got them.
  sessionAffinity: ClientIP
