# Tests the alerts when Kubernetes replaces the Pushgateway's pod. To run the tests:
#   promtool test rules ops/prometheus/alerts_pod_test.yaml
#
# The query `ever` lists the alerts that have fired so far, and the query `now` lists the alerts that are firing. Each
# expected value is the number of distinct label sets with which the alert fired.
rule_files: [alerts.yaml]
evaluation_interval: 10m
tests:
  - name: every run succeeds, and the new pod is empty until the next run
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", pod="old", node="a", pod_template_hash="1", outcome="deleted"}', values: 2x20 stale}
      - {series: 'ingest_gc_jobs_total{instance="db", pod="new", node="b", pod_template_hash="2", outcome="deleted"}', values: _x24 2x48}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 0+600x20 stale}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x24 14400+600x48}
    promql_expr_test:
      - expr: &ever count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        eval_time: 12h
        exp_samples: []

  - name: no pod reports after the second, beside a healthy deployment
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", pod="old", node="a", pod_template_hash="1", outcome="deleted"}', values: 2x20 stale}
      - {series: 'ingest_gc_jobs_total{instance="db", pod="new", node="b", pod_template_hash="2", outcome="deleted"}', values: _x24 2x11 stale}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 0+600x20 stale}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x24 14400+600x11 stale}
      - {series: 'ingest_gc_jobs_total{instance="other", outcome="deleted"}', values: 2x72}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="other"}', values: 0+600x72}
    promql_expr_test:
      - expr: &now count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8h50m
        exp_samples: []
      - expr: *now
        eval_time: 9h
        exp_samples:
          - {labels: '{alertname="IngestGcSilent"}', value: 1}

  - name: the baseline of a surge comes from the old pod
    interval: 10m
    input_series:
      - {series: 'ingest_gc_last_run_jobs{instance="db", pod="old", node="a", pod_template_hash="1", outcome="deleted"}', values: 200x20 stale}
      - {series: 'ingest_gc_last_run_jobs{instance="db", pod="new", node="b", pod_template_hash="2", outcome="deleted"}', values: _x24 4800x5 200x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertname="IngestGcSurge"})
        eval_time: 4h30m
        exp_samples:
          - {labels: '{alertname="IngestGcSurge"}', value: 1}

  - name: a large run that the old pod saw is no surge on the new pod
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", outcome="deleted"}', values: 2x72}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db"}', values: 0+600x72}
      - {series: 'ingest_gc_last_run_jobs{instance="db", pod="old", node="a", pod_template_hash="1", outcome="deleted"}', values: 600x5 2x14 stale}
      - {series: 'ingest_gc_last_run_jobs{instance="db", pod="new", node="b", pod_template_hash="2", outcome="deleted"}', values: _x24 2x23 600x5 2x18}
    promql_expr_test:
      - {expr: *ever, eval_time: 12h, exp_samples: []}

  - name: each problem stays one alert and keeps its timer, also while both pods report
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", outcome="deleted"}', values: 2x24}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 0x10 stale}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x10 0x14}
      - {series: 'ingest_gc_last_run_failed{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 1x10 stale}
      - {series: 'ingest_gc_last_run_failed{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x10 1x14}
      - {series: 'ingest_gc_last_run_refused{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 1x10 stale}
      - {series: 'ingest_gc_last_run_refused{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x10 1x14}
      - {series: 'ingest_gc_last_run_stop{instance="db", pod="old", node="a", pod_template_hash="1", reason="max-jobs"}', values: 1x10 stale}
      - {series: 'ingest_gc_last_run_stop{instance="db", pod="new", node="b", pod_template_hash="2", reason="max-jobs"}', values: _x10 1x14}
      - {series: 'ingest_gc_webhook_oldest_pending_age_seconds{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 50000x10 stale}
      - {series: 'ingest_gc_webhook_oldest_pending_age_seconds{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x10 50000x14}
      - {series: 'ingest_gc_webhook_backlog{instance="db", pod="old", node="a", pod_template_hash="1", state="parked"}', values: 1x10 stale}
      - {series: 'ingest_gc_webhook_backlog{instance="db", pod="new", node="b", pod_template_hash="2", state="parked"}', values: _x10 1x14}
      - {series: 'ingest_gc_paused{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 1x10 stale}
      - {series: 'ingest_gc_paused{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x10 1x14}
      - {series: 'ingest_gc_last_run_jobs{instance="db", pod="old", node="a", pod_template_hash="1", outcome="skipped"}', values: 4x10 stale}
      - {series: 'ingest_gc_last_run_jobs{instance="db", pod="new", node="b", pod_template_hash="2", outcome="skipped"}', values: _x10 4x14}
      - {series: 'ingest_gc_last_run_jobs_missing_documents{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 3x10 stale}
      - {series: 'ingest_gc_last_run_jobs_missing_documents{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x10 3x14}
      - {series: 'ingest_gc_last_run_namespaces_missing_documents{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 1x10 stale}
      - {series: 'ingest_gc_last_run_namespaces_missing_documents{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x10 1x14}
      - {series: 'ingest_gc_overdue_copy_age_seconds{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 9000x10 stale}
      - {series: 'ingest_gc_overdue_copy_age_seconds{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x10 9000x14}
    promql_expr_test:
      - expr: *ever
        eval_time: 3h10m
        exp_samples:
          - {labels: '{alertname="IngestGcNoSuccess"}', value: 1}
          - {labels: '{alertname="IngestGcRunFailed"}', value: 1}
          - {labels: '{alertname="IngestGcRefused"}', value: 1}
          - {labels: '{alertname="IngestGcLimitReached"}', value: 1}
          - {labels: '{alertname="IngestGcWebhooksAgeing"}', value: 1}
          - {labels: '{alertname="IngestGcWebhooksParked"}', value: 1}
          - {labels: '{alertname="IngestGcPaused"}', value: 1}
          - {labels: '{alertname="IngestGcJobsSkipped"}', value: 1}
          - {labels: '{alertname="IngestGcMissingDocuments"}', value: 1}
          - {labels: '{alertname="IngestGcCopiesOverdue"}', value: 1}

  - name: a pause that only the old pod saw explains the time until the next success
    interval: 10m
    input_series:
      - {series: 'ingest_gc_jobs_total{instance="db", pod="old", node="a", pod_template_hash="1", outcome="deleted"}', values: 0x23 stale}
      - {series: 'ingest_gc_jobs_total{instance="db", pod="new", node="b", pod_template_hash="2", outcome="deleted"}', values: _x24 0x24}
      - {series: 'ingest_gc_paused{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 0x5 1x17 stale}
      - {series: 'ingest_gc_paused{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x24 0x24}
      - {series: 'ingest_gc_last_run_timestamp_seconds{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 0+600x23 stale}
      - {series: 'ingest_gc_last_run_timestamp_seconds{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x24 14400+600x24}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db", pod="old", node="a", pod_template_hash="1"}', values: 0x23 stale}
      - {series: 'ingest_gc_last_success_timestamp_seconds{instance="db", pod="new", node="b", pod_template_hash="2"}', values: _x24 0x5 18000+600x18}
    promql_expr_test:
      - expr: *ever
        eval_time: 8h
        exp_samples:
          - {labels: '{alertname="IngestGcPaused"}', value: 1}
