apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: promptd-backup
spec:
  accessModes: [ReadWriteOnce]
  resources:
    # The backup before stays until the new one is whole.
    requests: {storage: 20Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: promptd-backup
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 3600
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: backup
              image: promptd:0.1.0
              args: [backup, /backups/promptd.bak]
              env:
                - {name: PROMPTD_URL, value: "http://promptd:7420"}
                - name: PROMPTD_TOKEN
                  valueFrom:
                    secretKeyRef: {name: promptd, key: admin.token}
              resources:
                requests: {cpu: 100m, memory: 32Mi}
                limits: {memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: backups, mountPath: /backups}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: promptd-backup}
