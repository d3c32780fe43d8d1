# promtool test rules ops/prometheus/alerts_week_test.yaml
# It spans a week, so it is quicker in a file of its own that evaluates the rules less often.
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
