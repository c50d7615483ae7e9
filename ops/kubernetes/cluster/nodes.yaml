apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: promptd
spec:
  replicas: 3
  template:
    spec:
      # The wait in preStop counts towards this.
      terminationGracePeriodSeconds: 25
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: promptd}
      containers:
        - name: promptd
          args: [serve, --cluster]
          # Keeps serving until the Service has stopped sending requests here.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          env:
            - name: PROMPTD_CLUSTER_NODE
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
