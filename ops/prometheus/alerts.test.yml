# promtool test rules alerts.test.yml
#
# In each test, the instance `bad` has the fault, and the others come close without having it.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="promptd", instance="bad"}', values: 1 0x20}
      - {series: 'up{job="promptd", instance="restarted"}', values: 1x18 0 0}
      - {series: 'up{job="other", instance="other"}', values: 0x20}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, server) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="PromptdDown", instance="bad"}', value: 1}]

  - name: No target at all
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="PromptdDown"}', value: 1}]}

  - interval: 1m
    input_series:
      - &up {series: 'up{job="promptd"}', values: 1x20}
      - {series: 'promptd_storage_failures_total{instance="bad"}', values: 0x18 1 1}
      - {series: 'promptd_storage_failures_total{instance="mended"}', values: 0 3x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdStorageFailing", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_http_requests_total{instance="bad", route="/v1/render", status="2xx"}', values: 0+90x20}
      - {series: 'promptd_http_requests_total{instance="bad", route="/v1/render", status="5xx"}', values: 0+10x20}
      - {series: 'promptd_http_requests_total{instance="rare", route="/v1/render", status="2xx"}', values: 0+999x20}
      - {series: 'promptd_http_requests_total{instance="rare", route="/v1/render", status="5xx"}', values: 0+1x20}
      - {series: 'promptd_http_requests_total{instance="provider", route="/v1/run", status="5xx"}', values: 0+10x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdServerErrors", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_http_request_duration_seconds_bucket{instance="bad", route="/v1/render", le="0.0256"}', values: 0+90x20}
      - {series: 'promptd_http_request_duration_seconds_bucket{instance="bad", route="/v1/render", le="0.4096"}', values: 0+100x20}
      - {series: 'promptd_http_request_duration_seconds_bucket{instance="bad", route="/v1/render", le="+Inf"}', values: 0+100x20}
      - {series: 'promptd_http_request_duration_seconds_bucket{instance="quick", route="/v1/render", le="0.0256"}', values: 0+100x20}
      - {series: 'promptd_http_request_duration_seconds_bucket{instance="quick", route="/v1/render", le="0.4096"}', values: 0+100x20}
      - {series: 'promptd_http_request_duration_seconds_bucket{instance="quick", route="/v1/render", le="+Inf"}', values: 0+100x20}
      - {series: 'promptd_http_request_duration_seconds_bucket{instance="model", route="/v1/run", le="0.0256"}', values: 0+0x20}
      - {series: 'promptd_http_request_duration_seconds_bucket{instance="model", route="/v1/run", le="0.4096"}', values: 0+100x20}
      - {series: 'promptd_http_request_duration_seconds_bucket{instance="model", route="/v1/run", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdSlowReads", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_sync_duration_seconds_bucket{instance="bad", le="0.1024"}', values: 0+50x20}
      - {series: 'promptd_sync_duration_seconds_bucket{instance="bad", le="1.6384"}', values: 0+100x20}
      - {series: 'promptd_sync_duration_seconds_bucket{instance="bad", le="+Inf"}', values: 0+100x20}
      - {series: 'promptd_sync_duration_seconds_bucket{instance="quick", le="0.1024"}', values: 0+99x20}
      - {series: 'promptd_sync_duration_seconds_bucket{instance="quick", le="1.6384"}', values: 0+100x20}
      - {series: 'promptd_sync_duration_seconds_bucket{instance="quick", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdSlowDisk", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_files_failing{instance="bad"}', values: 1x20}
      - {series: 'promptd_files_failing{instance="being_edited"}', values: 0x15 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdFileRefused", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_nats_connected{instance="bad"}', values: 0x20}
      - {series: 'promptd_nats_failures_total{instance="bad"}', values: 1+1x20}
      - {series: 'promptd_nats_lag_commits{instance="bad"}', values: 2000x20}
      - {series: 'promptd_nats_connected{instance="no_nats"}', values: 0x20}
      - {series: 'promptd_nats_failures_total{instance="no_nats"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdNatsDown", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_nats_connected{instance="bad"}', values: 1x20}
      - {series: 'promptd_nats_lag_commits{instance="bad"}', values: 3x20}
      - {series: 'promptd_nats_events_total{instance="bad"}', values: 7x20}
      - {series: 'promptd_nats_connected{instance="bad_too"}', values: 1x20}
      - {series: 'promptd_nats_lag_commits{instance="bad_too"}', values: 2000x20}
      - {series: 'promptd_nats_events_total{instance="bad_too"}', values: 0+50x20}
      - {series: 'promptd_nats_connected{instance="busy"}', values: 1x20}
      - {series: 'promptd_nats_lag_commits{instance="busy"}', values: 3x20}
      - {series: 'promptd_nats_events_total{instance="busy"}', values: 0+50x20}
      - {series: 'promptd_nats_connected{instance="other_node"}', values: 1x20}
      - {series: 'promptd_nats_lag_commits{instance="other_node"}', values: 3x20}
      - {series: 'promptd_nats_events_total{instance="other_node"}', values: 0x20}
      - {series: 'promptd_cluster_nodes{instance="other_node"}', values: 3x20}
      - {series: 'promptd_cluster_delivers{instance="other_node"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdNatsBehind", instance="bad"}', value: 1}
          - {labels: '{alertname="PromptdNatsBehind", instance="bad_too"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_webhooks_failing{instance="bad"}', values: 1x20}
      - {series: 'promptd_webhook_lag_commits{instance="bad_too"}', values: 2000x20}
      - {series: 'promptd_webhooks_failing{instance="retrying"}', values: 0x15 1x5}
      - {series: 'promptd_webhook_lag_commits{instance="busy"}', values: 20x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdWebhookBehind", instance="bad"}', value: 1}
          - {labels: '{alertname="PromptdWebhookBehind", instance="bad_too"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_worker_jobs_refused_total{instance="bad"}', values: 0+2x20}
      - {series: 'promptd_worker_jobs_refused_total{instance="burst"}', values: 0x17 50x3}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdWorkersFull", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_workers_replaced_total{instance="bad", cause="timeout"}', values: 0+1x20}
      - {series: 'promptd_workers_replaced_total{instance="busy", cause="retired"}', values: 0+9x20}
      - {series: 'promptd_workers_replaced_total{instance="typo", cause="timeout"}', values: 0x17 1x3}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdWorkersFailing", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_consumers_stale{instance="bad"}', values: 2x20}
      - {series: 'promptd_consumers_stale{instance="crashed"}', values: 0x15 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdConsumersStale", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_consumers_on_fallback{instance="bad"}', values: 1x20}
      - {series: 'promptd_consumers_on_fallback{instance="brief"}', values: 0x18 1 1}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdConsumersOnFallback", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_runs_total{instance="bad", outcome="failed"}', values: 0+3x20}
      - {series: 'promptd_runs_total{instance="bad", outcome="ok"}', values: 0+1x20}
      - {series: 'promptd_runs_total{instance="busy", outcome="failed"}', values: 0+3x20}
      - {series: 'promptd_runs_total{instance="busy", outcome="ok"}', values: 0+30x20}
      - {series: 'promptd_runs_total{instance="quiet", outcome="failed"}', values: 0x12 1x8}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdRunsFailing", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_http_overloads_total{instance="bad", limit="feeds"}', values: 0+5x20}
      - {series: 'promptd_http_overloads_total{instance="burst", limit="bodies"}', values: 0x17 90x3}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdOverloaded", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_tls_reload_failures_total{instance="bad"}', values: 0x5 1x15}
      - {series: 'promptd_tls_reload_failures_total{instance="long_ago"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdCertificateRefused", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_cluster_halted{instance="bad"}', values: 1x20}
      - {series: 'promptd_cluster_stale_seconds{instance="bad"}', values: 0+60x20}
      - {series: 'promptd_cluster_halted{instance="single"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdNodeHalted", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_cluster_stale_seconds{instance="bad"}', values: 0x10 60+60x10}
      - {series: 'promptd_cluster_halted{instance="bad"}', values: 0x20}
      - {series: 'promptd_cluster_stale_seconds{instance="election"}', values: 0.4x19 9}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdNodeStale", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - *up
      - {series: 'promptd_cluster_replica_current{instance="a", server="nats-1"}', values: 0x20}
      - {series: 'promptd_cluster_replica_current{instance="b", server="nats-1"}', values: 0x20}
      - {series: 'promptd_cluster_replica_current{instance="a", server="restarting"}', values: 1x15 0x5}
      - {series: 'promptd_cluster_replica_current{instance="single", server=""}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PromptdReplicaBehind", server="nats-1"}', value: 1}
