# Each alert has an entry in docs/runbook.md, and a test in alerts.test.yml.
groups:
  - name: promptd
    rules:
      - alert: PromptdDown
        expr: up{job="promptd"} == 0 or absent(up{job="promptd"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape promptd
          runbook: docs/runbook.md#promptddown

      - alert: PromptdStorageFailing
        expr: increase(promptd_storage_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Writes are failing on the disk
          runbook: docs/runbook.md#promptdstoragefailing

      # A run answers 502 when its provider fails, which has an alert of its own.
      - alert: PromptdServerErrors
        expr: >
          sum by (job, instance) (rate(promptd_http_requests_total{status="5xx", route!~".*/run"}[5m]))
          / sum by (job, instance) (rate(promptd_http_requests_total{route!~".*/run"}[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests fail with a server error
          runbook: docs/runbook.md#promptdservererrors

      - alert: PromptdSlowReads
        expr: >
          histogram_quantile(0.99, sum by (job, instance, le)
          (rate(promptd_http_request_duration_seconds_bucket{route=~"/v1/(resolve|render|plan)"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of reads take more than 100 ms
          runbook: docs/runbook.md#promptdslowreads

      - alert: PromptdSlowDisk
        expr: histogram_quantile(0.9, rate(promptd_sync_duration_seconds_bucket[5m])) > 0.4
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of syncs take more than 400 ms
          runbook: docs/runbook.md#promptdslowdisk

      - alert: PromptdFileRefused
        expr: promptd_files_failing > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A prompt file was refused, so its older text still serves
          runbook: docs/runbook.md#promptdfilerefused

      # A daemon with no --nats is never connected, and never fails to connect.
      - alert: PromptdNatsDown
        expr: promptd_nats_connected == 0 and promptd_nats_failures_total > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: promptd cannot reach NATS
          runbook: docs/runbook.md#promptdnatsdown

      # A busy daemon is a few commits ahead at most scrapes. In a cluster, one node sends the events.
      - alert: PromptdNatsBehind
        expr: >
          (promptd_nats_lag_commits > 1000 or promptd_nats_lag_commits > 0 and rate(promptd_nats_events_total[5m]) == 0)
          and promptd_nats_connected == 1 unless (promptd_cluster_nodes > 0 and promptd_cluster_delivers == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: NATS is connected, but events are not reaching it
          runbook: docs/runbook.md#promptdnatsbehind

      - alert: PromptdWebhookBehind
        expr: promptd_webhooks_failing > 0 or promptd_webhook_lag_commits > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A webhook is failing or far behind
          runbook: docs/runbook.md#promptdwebhookbehind

      - alert: PromptdWorkersFull
        expr: rate(promptd_worker_jobs_refused_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Renders are refused because every template worker is busy
          runbook: docs/runbook.md#promptdworkersfull

      - alert: PromptdWorkersFailing
        expr: rate(promptd_workers_replaced_total{cause!~"retired|stopped"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Templates keep ending their workers
          runbook: docs/runbook.md#promptdworkersfailing

      # A consumer that crashed is forgotten after 5 minutes, so one restart does not fire this.
      - alert: PromptdConsumersStale
        expr: promptd_consumers_stale > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Applications may be running old prompts
          runbook: docs/runbook.md#promptdconsumersstale

      - alert: PromptdConsumersOnFallback
        expr: promptd_consumers_on_fallback > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Applications are running their packaged template
          runbook: docs/runbook.md#promptdconsumersonfallback

      - alert: PromptdRunsFailing
        expr: >
          sum by (job, instance) (increase(promptd_runs_total{outcome="failed"}[10m])) >= 5
          and sum by (job, instance) (rate(promptd_runs_total{outcome="failed"}[10m]))
          / sum by (job, instance) (rate(promptd_runs_total[10m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Most calls to models fail
          runbook: docs/runbook.md#promptdrunsfailing

      - alert: PromptdOverloaded
        expr: rate(promptd_http_overloads_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Callers keep meeting a limit on connections or memory
          runbook: docs/runbook.md#promptdoverloaded

      - alert: PromptdCertificateRefused
        expr: increase(promptd_tls_reload_failures_total[1h]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A new TLS certificate could not be used
          runbook: docs/runbook.md#promptdcertificaterefused

      - alert: PromptdNodeHalted
        expr: promptd_cluster_halted == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A node refuses to use the cluster's stream
          runbook: docs/runbook.md#promptdnodehalted

      - alert: PromptdNodeStale
        expr: promptd_cluster_stale_seconds > 30 unless promptd_cluster_halted == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A node cannot write, and may serve old prompts
          runbook: docs/runbook.md#promptdnodestale

      - alert: PromptdReplicaBehind
        expr: min by (job, server) (promptd_cluster_replica_current{server!=""}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A NATS server's copy of the log is offline or behind
          runbook: docs/runbook.md#promptdreplicabehind
