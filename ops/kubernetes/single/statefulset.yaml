apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: promptd
spec:
  # More of these would be separate registries. For several nodes of one, use ../cluster.
  replicas: 1
  serviceName: promptd-nodes
  podManagementPolicy: Parallel
  template:
    spec:
      automountServiceAccountToken: false
      # Or Kubernetes would add variables of its own that start with PROMPTD_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: promptd
          image: promptd:0.1.0
          args: [serve]
          env:
            # A folder that the daemon makes, and so one that only it can enter.
            - {name: PROMPTD_DATA, value: /var/lib/promptd/data}
            - {name: PROMPTD_SECRET_KEY_FILE, value: /etc/promptd/secret.key}
            - name: PROMPTD_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: promptd, key: admin.token}
          # Any other setting.
          envFrom:
            - secretRef: {name: promptd-settings, optional: true}
          ports:
            - {name: api, containerPort: 7420}
          # Nothing is answered until the log is replayed.
          startupProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            # Room for both workers at their limit, and for what docs/overload.md lets callers hold.
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/promptd}
            - {name: secrets, mountPath: /etc/promptd, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: promptd, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
