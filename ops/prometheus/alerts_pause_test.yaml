# Tests the alerts during and after a pause. To run the tests:
#   promtool test rules ops/prometheus/alerts_pause_test.yaml
#
# Runs are hourly and samples are ten minutes apart, so each value is repeated for six samples. The query `ever` lists
# the alerts that have fired so far, and the query `now` lists the alerts that are firing.
rule_files: [alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a pause from 0h30m to 3h30m, which only the runs report
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", outcome="deleted"}', values: 0x41}
      - {series: 'ingest_gc_paused{instance="db"}', values: 0x5 1x17 0x17}
      - {series: 'ingest_gc_last_run_timestamp_seconds{instance="db"}', values: 0x5 3600x5 7200x5 10800x5 14400x5 18000x5 21600x5}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db"}', values: 0x23 14400x5 18000x5 21600x5}
      - {series: 'ingest_gc_last_run_jobs{instance="db", outcome="deleted"}', values: 200x5 0x17 800x5 200x11}
    promql_expr_test:
      - expr: &ever count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        eval_time: 2h55m
        exp_samples: []
      - expr: *ever
        eval_time: 6h50m
        exp_samples:
          - {labels: '{alertname="IngestGcPaused"}', value: 1}
      - expr: &now count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4h
        exp_samples: []

  - name: a pause from 0h10m to 3h10m, whose end `serve` reports before the next run, which takes 30 minutes
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", outcome="deleted"}', values: 0x41}
      - {series: 'ingest_gc_paused{instance="db"}', values: 0 1x17 0x22}
      - {series: 'ingest_gc_last_run_timestamp_seconds{instance="db"}', values: 0x5 3600x5 7200x5 10800x8 16200x2 18000x5 21600x5}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db"}', values: 0x26 16200x2 18000x5 21600x5}
    promql_expr_test:
      - expr: *ever
        eval_time: 6h50m
        exp_samples:
          - {labels: '{alertname="IngestGcPaused"}', value: 1}

  - name: the schedule dies during a pause, after the run of 2h
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", outcome="deleted"}', values: 0x41}
      - {series: 'ingest_gc_paused{instance="db"}', values: 0x5 1x35}
      - {series: 'ingest_gc_last_run_timestamp_seconds{instance="db"}', values: 0x5 3600x5 7200x29}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db"}', values: 0x41}
    promql_expr_test:
      - expr: *ever
        eval_time: 5h
        exp_samples:
          - {labels: '{alertname="IngestGcPaused"}', value: 1}
      - expr: *now
        eval_time: 5h5m
        exp_samples:
          - {labels: '{alertname="IngestGcPaused"}', value: 1}
          - {labels: '{alertname="IngestGcNoSuccess"}', value: 1}

  - name: no run succeeds after the pause
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", outcome="deleted"}', values: 0x41}
      - {series: 'ingest_gc_paused{instance="db"}', values: 0x5 1x17 0x17}
      - {series: 'ingest_gc_last_run_timestamp_seconds{instance="db"}', values: 0x5 3600x5 7200x5 10800x5 14400x5 18000x5 21600x5}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db"}', values: 0x41}
    promql_expr_test:
      - expr: *ever
        eval_time: 5h15m
        exp_samples:
          - {labels: '{alertname="IngestGcPaused"}', value: 1}
      - expr: *now
        eval_time: 5h25m
        exp_samples:
          - {labels: '{alertname="IngestGcNoSuccess"}', value: 1}

  - name: a pause hides nothing about another deployment
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", outcome="deleted"}', values: 0x23}
      - {series: 'ingest_gc_paused{instance="db"}', values: 1x23}
      - {series: 'ingest_gc_last_run_timestamp_seconds{instance="db"}', values: 0x5 3600x5 7200x5 10800x5}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db"}', values: 0x23}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="other"}', values: 0x23}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="IngestGcNoSuccess"})
        eval_time: 3h30m
        exp_samples:
          - {labels: '{instance="other"}', value: 1}

  - name: a pause before the first success, during which the schedule dies
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", outcome="deleted"}', values: 0x66}
      - {series: 'ingest_gc_paused{instance="db"}', values: 1x66}
      - {series: 'ingest_gc_last_run_timestamp_seconds{instance="db"}', values: 0x5 3600x5 7200x5 10800x5 14400x42}
    promql_expr_test:
      - expr: *ever
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="IngestGcPaused"}', value: 1}
      - expr: *now
        eval_time: 10h10m
        exp_samples:
          - {labels: '{alertname="IngestGcPaused"}', value: 1}
          - {labels: '{alertname="IngestGcSilent"}', value: 1}

  - name: a webhook ages during a pause, and is still pending after it
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", outcome="deleted"}', values: 0x41}
      - {series: 'ingest_gc_paused{instance="db"}', values: 0x5 1x17 0x17}
      - {series: 'ingest_gc_last_run_timestamp_seconds{instance="db"}', values: 0x5 3600x5 7200x5 10800x5 14400x5 18000x5 21600x5}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db"}', values: 0x23 14400x5 18000x5 21600x5}
      - {series: 'ingest_gc_webhook_oldest_pending_age_seconds{instance="db"}', values: 36000+600x41}
    promql_expr_test:
      - expr: *ever
        eval_time: 5h15m
        exp_samples:
          - {labels: '{alertname="IngestGcPaused"}', value: 1}
      - expr: *now
        eval_time: 5h25m
        exp_samples:
          - {labels: '{alertname="IngestGcWebhooksAgeing"}', value: 1}

  - name: copies are overdue during a pause, which does not stop their erasure
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", outcome="deleted"}', values: 0x23}
      - {series: 'ingest_gc_paused{instance="db"}', values: 1x23}
      - {series: 'ingest_gc_last_run_timestamp_seconds{instance="db"}', values: 0x5 3600x5 7200x5 10800x5}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db"}', values: 0x23}
      - {series: 'ingest_gc_overdue_copy_age_seconds{instance="db"}', values: 9000+600x23}
    promql_expr_test:
      - expr: *now
        eval_time: 3h30m
        exp_samples:
          - {labels: '{alertname="IngestGcPaused"}', value: 1}
          - {labels: '{alertname="IngestGcCopiesOverdue"}', value: 1}
