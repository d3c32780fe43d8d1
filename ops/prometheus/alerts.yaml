# These take no rates, so they work alike for `serve`, a metrics file and a Pushgateway. They keep a series' labels, so
# each deployment is judged alone. docs/guide.md says how to point runbook_url at your copy of the runbook.
groups:
  - name: ingest-gc
    rules:
      - alert: IngestGcNoSuccess
        # A success that is dated in the future was reported under a wrong clock, and does not count.
        expr: abs(time() - ingest_gc_last_success_timestamp_seconds) > 3 * 3600
        labels: {severity: critical}
        annotations:
          summary: No run has succeeded for three hours.
          runbook_url: docs/runbook.md#ingestgcnosuccess
      - alert: IngestGcSilent
        # Every report has the counter of jobs, even one that never reached the database, so it lists the deployments.
        # The last line is for none at all. Its range is shorter, so that it fires before the last one is forgotten.
        expr: |
          (
            max without (outcome) (last_over_time(ingest_gc_jobs_total[7d]))
            unless ingest_gc_last_success_timestamp_seconds
          )
          or absent_over_time(ingest_gc_jobs_total[6d])
        for: 3h
        labels: {severity: critical}
        annotations:
          summary: No success has been reported for three hours.
          runbook_url: docs/runbook.md#ingestgcsilent
      - alert: IngestGcRunFailed
        expr: ingest_gc_last_run_failed == 1
        labels: {severity: warning}
        annotations:
          summary: The last run failed.
          runbook_url: docs/runbook.md#ingestgcrunfailed
      - alert: IngestGcLimitReached
        expr: sum without (reason) (ingest_gc_last_run_stop{reason=~"max-jobs|max-duration"}) == 1
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Every run for three hours has ended at a limit.
          runbook_url: docs/runbook.md#ingestgclimitreached
      - alert: IngestGcWebhooksAgeing
        expr: ingest_gc_webhook_oldest_pending_age_seconds > 12 * 3600
        labels: {severity: warning}
        annotations:
          summary: A webhook has been pending for twelve hours.
          runbook_url: docs/runbook.md#ingestgcwebhooksageing
      - alert: IngestGcWebhooksParked
        expr: ingest_gc_webhook_backlog{state="parked"} > 0
        labels: {severity: warning}
        annotations:
          summary: Webhooks are parked until someone retries or forgets them.
          runbook_url: docs/runbook.md#ingestgcwebhooksparked
      - alert: IngestGcRefused
        expr: ingest_gc_last_run_refused == 1
        labels: {severity: critical}
        annotations:
          summary: The last run refused its settings or its database.
          runbook_url: docs/runbook.md#ingestgcrefused
      - alert: IngestGcPaused
        expr: ingest_gc_paused > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Collecting and sending have been paused for two hours.
          runbook_url: docs/runbook.md#ingestgcpaused
      - alert: IngestGcJobsSkipped
        # Those that were skipped for missing documents have an alert of their own.
        expr: |
          ingest_gc_last_run_jobs{outcome="skipped"} > 0
          unless ignoring (outcome)
          ingest_gc_last_run_jobs{outcome="skipped"} <= ignoring (outcome) ingest_gc_last_run_jobs_missing_documents
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Every run for three hours has skipped jobs.
          runbook_url: docs/runbook.md#ingestgcjobsskipped
      - alert: IngestGcCopiesOverdue
        # Copies expire between runs, so an hour is normal. So is more, from the release of a hold until the next run.
        expr: ingest_gc_overdue_copy_age_seconds > 2 * 3600
        for: 2h
        labels: {severity: critical}
        annotations:
          summary: Copies of customers' jobs have outlived their undo window.
          runbook_url: docs/runbook.md#ingestgccopiesoverdue
      - alert: IngestGcMissingDocuments
        expr: ingest_gc_last_run_namespaces_missing_documents > 0
        # A namespace in which Agentset is deleting is skipped for a run or two.
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Namespaces are skipped because documents that Agentset counts do not exist.
          runbook_url: docs/runbook.md#ingestgcmissingdocuments
      - alert: IngestGcSurge
        # The usual number is what nine runs in ten stayed under during the week before.
        expr: |
          ingest_gc_last_run_jobs{outcome="deleted"} >= 500
          > 25 * quantile_over_time(0.9, ingest_gc_last_run_jobs{outcome="deleted"}[7d] offset 2h)
        labels: {severity: critical}
        annotations:
          summary: A run deleted far more jobs than this deployment usually does.
          runbook_url: docs/runbook.md#ingestgcsurge
