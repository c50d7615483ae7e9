apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: promptd
spec:
  replicas: 3
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: promptd}
      containers:
        - name: promptd
          args: [serve, --cluster]
          env:
            - name: PROMPTD_CLUSTER_NODE
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
