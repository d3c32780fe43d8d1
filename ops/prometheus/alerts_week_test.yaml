# Tests the alerts over periods of days or weeks. To run the tests:
#   promtool test rules ops/prometheus/alerts_week_test.yaml
#
# These tests are in a separate file so that they can use a longer evaluation interval, which makes them faster.
rule_files: [alerts.yaml]
evaluation_interval: 30m
tests:
  - name: the only deployment vanishes, and the alarm outlasts its labels
    interval: 1m
    input_series:
      - series: 'ingest_gc_jobs_total{instance="production", outcome="deleted"}'
        values: 0x60 stale
      - series: 'ingest_gc_last_success_timestamp_seconds{instance="production"}'
        values: 0x60 stale
    alert_rule_test:
      - eval_time: 5d
        alertname: IngestGcSilent
        exp_alerts:
          - exp_labels: {severity: critical, instance: production}
            exp_annotations:
              summary: No success has been reported for three hours.
              runbook_url: docs/runbook.md#ingestgcsilent
      - eval_time: 7d
        alertname: IngestGcSilent
        exp_alerts:
          - exp_labels: {severity: critical, instance: production}
            exp_annotations:
              summary: No success has been reported for three hours.
              runbook_url: docs/runbook.md#ingestgcsilent
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No success has been reported for three hours.
              runbook_url: docs/runbook.md#ingestgcsilent
      - eval_time: 7d2h
        alertname: IngestGcSilent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No success has been reported for three hours.
              runbook_url: docs/runbook.md#ingestgcsilent

  - name: 600 jobs every night are a surge on the first night only
    interval: 1h
    input_series:
      - {series: 'ingest_gc_last_run_jobs{instance="db", outcome="deleted"}', values: 2x23 600 2x22 600 2x22 600 2x22 600 2x22 600 2x22 600 2x22 600 2x22 600 2x22 600 2x22 600 2x22}
    promql_expr_test:
      # Counts the rule evaluations at which the alert was firing. Samples are an hour apart in this test, so only one
      # evaluation sees each run.
      - expr: &surges sum(count_over_time(ALERTS{alertname="IngestGcSurge"}[30d])) or vector(0)
        eval_time: 23h
        exp_samples: [{value: 0}]
      - expr: *surges
        eval_time: 1d1h
        exp_samples: [{value: 1}]
      - expr: *surges
        eval_time: 10d23h
        exp_samples: [{value: 1}]

  - name: 600 jobs every week are a surge in the first week only, also if a run is late
    interval: 1h
    input_series:
      - {series: 'ingest_gc_last_run_jobs{instance="db", outcome="deleted"}', values: 2x23 600 2x166 600 2x178 600 2x23}
    promql_expr_test:
      - expr: *surges
        eval_time: 1d1h
        exp_samples: [{value: 1}]
      - expr: *surges
        eval_time: 16d
        exp_samples: [{value: 1}]

  - name: a large backlog hides a surge for eight days
    interval: 1h
    input_series:
      - {series: 'ingest_gc_last_run_jobs{instance="db", outcome="deleted"}', values: 100000 200x166 4800 200x214 4800 200x3}
    promql_expr_test:
      - expr: *surges
        eval_time: 15d
        exp_samples: [{value: 0}]
      - expr: *surges
        eval_time: 16d1h
        exp_samples: [{value: 1}]

  - name: a replaced pod raises no alert in the following week
    interval: 30m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", pod="old", node="a", pod_template_hash="1", outcome="deleted"}', values: 2x7 stale}
      - {series: 'ingest_gc_jobs_total{instance="db", pod="new", node="b", pod_template_hash="2", outcome="deleted"}', values: _x8 2x400}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 0+1800x7 stale}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x8 14400+1800x400}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[8d])', eval_time: 8d, exp_samples: []}
