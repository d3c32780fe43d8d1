# Tests when each alert fires. To run the tests:
#   promtool test rules ops/prometheus/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a success that is three hours old
    interval: 1m
    input_series:
      - series: 'ingest_gc_last_success_timestamp_seconds'
        values: 0x200
    alert_rule_test:
      - {eval_time: 179m, alertname: IngestGcNoSuccess}
      - eval_time: 181m
        alertname: IngestGcNoSuccess
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No run has succeeded for three hours.
              runbook_url: docs/runbook.md#ingestgcnosuccess

  - name: an old success beside a healthy deployment
    interval: 1m
    input_series:
      - series: 'ingest_gc_jobs_total{instance="staging", outcome="deleted"}'
        values: 0x300
      - series: 'ingest_gc_last_success_timestamp_seconds{instance="staging"}'
        values: 0+60x300
      - series: 'ingest_gc_last_success_timestamp_seconds{instance="production"}'
        values: 0x300
    alert_rule_test:
      - eval_time: 181m
        alertname: IngestGcNoSuccess
        exp_alerts:
          - exp_labels: {severity: critical, instance: production}
            exp_annotations:
              summary: No run has succeeded for three hours.
              runbook_url: docs/runbook.md#ingestgcnosuccess

  - name: a deployment that never succeeded, beside a healthy one
    interval: 1m
    input_series:
      - series: 'ingest_gc_jobs_total{instance="staging", outcome="deleted"}'
        values: 0x300
      - series: 'ingest_gc_last_success_timestamp_seconds{instance="staging"}'
        values: 0+60x300
      - series: 'ingest_gc_jobs_total{instance="production", outcome="deleted"}'
        values: 0x300
      - series: 'ingest_gc_jobs_total{instance="production", outcome="failed"}'
        values: 0x300
    alert_rule_test:
      - {eval_time: 179m, alertname: IngestGcSilent}
      - eval_time: 181m
        alertname: IngestGcSilent
        exp_alerts:
          - exp_labels: {severity: critical, instance: production}
            exp_annotations:
              summary: No success has been reported for three hours.
              runbook_url: docs/runbook.md#ingestgcsilent

  - name: a deployment that vanishes, beside a healthy one
    interval: 1m
    input_series:
      - series: 'ingest_gc_jobs_total{instance="staging", outcome="deleted"}'
        values: 0x300
      - series: 'ingest_gc_last_success_timestamp_seconds{instance="staging"}'
        values: 0+60x300
      - series: 'ingest_gc_jobs_total{instance="production", outcome="deleted"}'
        values: 0x60 stale
      - series: 'ingest_gc_last_success_timestamp_seconds{instance="production"}'
        values: 0x60 stale
    alert_rule_test:
      - {eval_time: 230m, alertname: IngestGcSilent}
      - eval_time: 245m
        alertname: IngestGcSilent
        exp_alerts:
          - exp_labels: {severity: critical, instance: production}
            exp_annotations:
              summary: No success has been reported for three hours.
              runbook_url: docs/runbook.md#ingestgcsilent

  - name: a first success ends the silence
    interval: 1m
    input_series:
      - series: 'ingest_gc_jobs_total{instance="production", outcome="deleted"}'
        values: 0x300
      - series: 'ingest_gc_last_success_timestamp_seconds{instance="production"}'
        values: _x200 12000x100
    alert_rule_test:
      - eval_time: 190m
        alertname: IngestGcSilent
        exp_alerts:
          - exp_labels: {severity: critical, instance: production}
            exp_annotations:
              summary: No success has been reported for three hours.
              runbook_url: docs/runbook.md#ingestgcsilent
      - {eval_time: 205m, alertname: IngestGcSilent}

  - name: nothing at all
    interval: 1m
    alert_rule_test:
      - {eval_time: 179m, alertname: IngestGcSilent}
      - eval_time: 181m
        alertname: IngestGcSilent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No success has been reported for three hours.
              runbook_url: docs/runbook.md#ingestgcsilent

  - name: a failure between two successes
    interval: 1m
    input_series:
      - series: 'ingest_gc_last_run_failed'
        values: 0x59 1x59 0x59
    alert_rule_test:
      - {eval_time: 30m, alertname: IngestGcRunFailed}
      - {eval_time: 150m, alertname: IngestGcRunFailed}
      - eval_time: 90m
        alertname: IngestGcRunFailed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The last run failed.
              runbook_url: docs/runbook.md#ingestgcrunfailed

  - name: reaching a limit in every run raises an alert, but reaching one once does not
    interval: 1m
    input_series:
      - series: 'ingest_gc_last_run_stop{reason="max-jobs"}'
        values: 1x59 0x59 1x119 0x119
      - series: 'ingest_gc_last_run_stop{reason="max-duration"}'
        values: 0x239 1x119
      - series: 'ingest_gc_last_run_stop{reason="complete"}'
        values: 0x59 1x59 0x239
    alert_rule_test:
      - {eval_time: 200m, alertname: IngestGcLimitReached}
      - eval_time: 305m
        alertname: IngestGcLimitReached
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Every run in the last three hours has stopped at the max-jobs or max-duration limit.
              runbook_url: docs/runbook.md#ingestgclimitreached

  - name: a pending webhook that ages
    interval: 1m
    input_series:
      - series: 'ingest_gc_webhook_oldest_pending_age_seconds'
        values: 0+60x800
    alert_rule_test:
      - {eval_time: 11h, alertname: IngestGcWebhooksAgeing}
      - eval_time: 13h
        alertname: IngestGcWebhooksAgeing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A webhook has been pending for twelve hours.
              runbook_url: docs/runbook.md#ingestgcwebhooksageing

  - name: parked webhooks but not pending ones
    interval: 1m
    input_series:
      - series: 'ingest_gc_webhook_backlog{state="pending"}'
        values: 9x20
      - series: 'ingest_gc_webhook_backlog{state="parked"}'
        values: 0x9 2x10
    alert_rule_test:
      - {eval_time: 5m, alertname: IngestGcWebhooksParked}
      - eval_time: 15m
        alertname: IngestGcWebhooksParked
        exp_alerts:
          - exp_labels: {severity: warning, state: parked}
            exp_annotations:
              summary: Failed webhooks are parked, and will not be retried automatically.
              runbook_url: docs/runbook.md#ingestgcwebhooksparked

  - name: a refusal, but not another failure
    interval: 1m
    input_series:
      - series: 'ingest_gc_last_run_refused{instance="production"}'
        values: 0x59 1x59 0x59
      - series: 'ingest_gc_last_run_refused{instance="staging"}'
        values: 0x179
      - series: 'ingest_gc_last_run_failed{instance="staging"}'
        values: 1x179
    alert_rule_test:
      - {eval_time: 30m, alertname: IngestGcRefused}
      - {eval_time: 150m, alertname: IngestGcRefused}
      - eval_time: 61m
        alertname: IngestGcRefused
        exp_alerts:
          - exp_labels: {severity: critical, instance: production}
            exp_annotations:
              summary: The last run was refused because of invalid settings or an unsuitable database.
              runbook_url: docs/runbook.md#ingestgcrefused

  - name: a long pause, but not a short one
    interval: 1m
    input_series:
      - series: 'ingest_gc_paused{instance="production"}'
        values: 1x179 0x59
      - series: 'ingest_gc_paused{instance="staging"}'
        values: 1x59 0x59 1x119
    alert_rule_test:
      - {eval_time: 119m, alertname: IngestGcPaused}
      - {eval_time: 185m, alertname: IngestGcPaused}
      - eval_time: 125m
        alertname: IngestGcPaused
        exp_alerts:
          - exp_labels: {severity: warning, instance: production}
            exp_annotations:
              summary: Job deletion and webhook delivery have been paused for two hours.
              runbook_url: docs/runbook.md#ingestgcpaused

  - name: jobs skipped run after run, but not now and then
    interval: 1m
    input_series:
      - series: 'ingest_gc_last_run_jobs{instance="production", outcome="skipped"}'
        values: 3x119 1x119 0x59
      - series: 'ingest_gc_last_run_jobs{instance="staging", outcome="skipped"}'
        values: 5x59 0x59 5x179
      - series: 'ingest_gc_last_run_jobs{instance="staging", outcome="deleted"}'
        values: 9x299
    alert_rule_test:
      - {eval_time: 179m, alertname: IngestGcJobsSkipped}
      - {eval_time: 245m, alertname: IngestGcJobsSkipped}
      - eval_time: 185m
        alertname: IngestGcJobsSkipped
        exp_alerts:
          - exp_labels: {severity: warning, instance: production, outcome: skipped}
            exp_annotations:
              summary: Every run in the last three hours has skipped jobs.
              runbook_url: docs/runbook.md#ingestgcjobsskipped

  - name: a success that is dated in the future
    interval: 1m
    input_series:
      - series: 'ingest_gc_last_success_timestamp_seconds'
        values: 2592000x10
    alert_rule_test:
      - eval_time: 5m
        alertname: IngestGcNoSuccess
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No run has succeeded for three hours.
              runbook_url: docs/runbook.md#ingestgcnosuccess

  - name: copies that stay overdue, but not those of a hold that was just released
    interval: 1m
    input_series:
      - series: 'ingest_gc_overdue_copy_age_seconds{instance="production"}'
        values: 0+60x300
      - series: 'ingest_gc_overdue_copy_age_seconds{instance="staging"}'
        values: 0x199 900000x59 0x59
    alert_rule_test:
      - {eval_time: 239m, alertname: IngestGcCopiesOverdue}
      - eval_time: 245m
        alertname: IngestGcCopiesOverdue
        exp_alerts:
          - exp_labels: {severity: critical, instance: production}
            exp_annotations:
              summary: Expired undo copies of customers' jobs have not been erased.
              runbook_url: docs/runbook.md#ingestgccopiesoverdue

  - name: a stale counter is one warning, and hides no other skipped job
    interval: 1m
    input_series:
      - {series: 'ingest_gc_last_run_namespaces_missing_documents{instance="production"}', values: 1x299}
      - {series: 'ingest_gc_last_run_jobs_missing_documents{instance="production"}', values: 3x299}
      - {series: 'ingest_gc_last_run_jobs{instance="production", outcome="skipped"}', values: 3x299}
      - {series: 'ingest_gc_last_run_namespaces_missing_documents{instance="staging"}', values: 1x59 0x239}
      - {series: 'ingest_gc_last_run_jobs_missing_documents{instance="staging"}', values: 3x59 0x239}
      - {series: 'ingest_gc_last_run_jobs{instance="staging", outcome="skipped"}', values: 4x299}
    alert_rule_test:
      - eval_time: 185m
        alertname: IngestGcMissingDocuments
        exp_alerts:
          - exp_labels: {severity: warning, instance: production}
            exp_annotations:
              summary: Namespaces are being skipped because they have fewer documents than Agentset's counters show.
              runbook_url: docs/runbook.md#ingestgcmissingdocuments
      - eval_time: 185m
        alertname: IngestGcJobsSkipped
        exp_alerts:
          - exp_labels: {severity: warning, instance: staging, outcome: skipped}
            exp_annotations:
              summary: Every run in the last three hours has skipped jobs.
              runbook_url: docs/runbook.md#ingestgcjobsskipped

  - name: a day's worth in one run, but not a busy hour, a quiet deployment or a first backlog
    interval: 5m
    input_series:
      - {series: 'ingest_gc_last_run_jobs{instance="mistake", outcome="deleted"}', values: 200x287 4800x11 200x11}
      - {series: 'ingest_gc_last_run_jobs{instance="busy", outcome="deleted"}', values: 200x287 1000x11 200x11}
      - {series: 'ingest_gc_last_run_jobs{instance="quiet", outcome="deleted"}', values: 0x287 499x11 0x11}
      - {series: 'ingest_gc_last_run_jobs{instance="new", outcome="deleted"}', values: _x287 100000x24}
    alert_rule_test:
      - {eval_time: 1435m, alertname: IngestGcSurge}
      - eval_time: 1495m
        alertname: IngestGcSurge
        exp_alerts:
          - exp_labels: {severity: warning, instance: mistake, outcome: deleted}
            exp_annotations:
              summary: A run deleted over five times as many jobs as any run of the previous eight days.
              runbook_url: docs/runbook.md#ingestgcsurge
      - {eval_time: 1505m, alertname: IngestGcSurge}
