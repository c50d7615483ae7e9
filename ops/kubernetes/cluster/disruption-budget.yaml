apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: promptd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: promptd}
