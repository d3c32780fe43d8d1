# These rules take no rates, so they work alike for `serve`, a metrics file and a Pushgateway. docs/guide.md says how to
# point runbook_url at your copy of the runbook.
#
# Every rule drops the labels that change when Kubernetes replaces a pod, so a new pod continues its deployment's history
# and timers. All other labels are kept, so each deployment is judged alone.
groups:
  - name: ingest-gc
    rules:
      # Exists while a pause explains why nothing is collected or sent. It lasts 90 minutes longer than the pause, which
      # is enough for the next hourly run to end. Paused runs still report, so it ends if the schedule stops.
      - record: ingest_gc:paused:recently
        expr: |
          max without (pod, node, pod_template_hash) (max_over_time(ingest_gc_paused[90m])) > 0
          and abs(time() - max without (pod, node, pod_template_hash) (ingest_gc_last_run_timestamp_seconds)) <= 3 * 3600
      - alert: IngestGcNoSuccess
        # A success that is dated in the future was reported under a wrong clock, and does not count.
        expr: |
          abs(time() - max without (pod, node, pod_template_hash) (ingest_gc_last_success_timestamp_seconds)) > 3 * 3600
          unless ingest_gc:paused:recently
        labels: {severity: critical}
        annotations:
          summary: No run has succeeded for three hours.
          runbook_url: docs/runbook.md#ingestgcnosuccess
      - alert: IngestGcSilent
        # Every report has the counter of jobs, even one that never reached the database, so it lists the deployments.
        # The last line is for none at all. Its range is shorter, so that it fires before the last one is forgotten.
        expr: |
          (
            max without (outcome, pod, node, pod_template_hash) (last_over_time(ingest_gc_jobs_total[7d]))
            unless max without (pod, node, pod_template_hash) (ingest_gc_last_success_timestamp_seconds)
            unless ingest_gc:paused:recently
          )
          or absent_over_time(ingest_gc_jobs_total[6d])
        for: 3h
        labels: {severity: critical}
        annotations:
          summary: No success has been reported for three hours.
          runbook_url: docs/runbook.md#ingestgcsilent
      - alert: IngestGcRunFailed
        expr: max without (pod, node, pod_template_hash) (ingest_gc_last_run_failed) == 1
        labels: {severity: warning}
        annotations:
          summary: The last run failed.
          runbook_url: docs/runbook.md#ingestgcrunfailed
      - alert: IngestGcLimitReached
        expr: max without (reason, pod, node, pod_template_hash) (ingest_gc_last_run_stop{reason=~"max-jobs|max-duration"}) == 1
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Every run for three hours has ended at a limit.
          runbook_url: docs/runbook.md#ingestgclimitreached
      - alert: IngestGcWebhooksAgeing
        expr: |
          max without (pod, node, pod_template_hash) (ingest_gc_webhook_oldest_pending_age_seconds) > 12 * 3600
          unless ingest_gc:paused:recently
        labels: {severity: warning}
        annotations:
          summary: A webhook has been pending for twelve hours.
          runbook_url: docs/runbook.md#ingestgcwebhooksageing
      - alert: IngestGcWebhooksParked
        expr: max without (pod, node, pod_template_hash) (ingest_gc_webhook_backlog{state="parked"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Webhooks are parked until someone retries or forgets them.
          runbook_url: docs/runbook.md#ingestgcwebhooksparked
      - alert: IngestGcRefused
        expr: max without (pod, node, pod_template_hash) (ingest_gc_last_run_refused) == 1
        labels: {severity: critical}
        annotations:
          summary: The last run refused its settings or its database.
          runbook_url: docs/runbook.md#ingestgcrefused
      - alert: IngestGcPaused
        expr: max without (pod, node, pod_template_hash) (ingest_gc_paused) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Collecting and sending have been paused for two hours.
          runbook_url: docs/runbook.md#ingestgcpaused
      - alert: IngestGcJobsSkipped
        # Those that were skipped for missing documents have an alert of their own.
        expr: |
          max without (pod, node, pod_template_hash) (ingest_gc_last_run_jobs{outcome="skipped"}) > 0
          unless ignoring (outcome)
          max without (pod, node, pod_template_hash) (ingest_gc_last_run_jobs{outcome="skipped"})
            <= ignoring (outcome) max without (pod, node, pod_template_hash) (ingest_gc_last_run_jobs_missing_documents)
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Every run for three hours has skipped jobs.
          runbook_url: docs/runbook.md#ingestgcjobsskipped
      - alert: IngestGcCopiesOverdue
        # Copies expire between runs, so an hour is normal. So is more, from the release of a hold until the next run.
        # Expired copies are also erased during a pause, so a pause does not suppress this alert.
        expr: max without (pod, node, pod_template_hash) (ingest_gc_overdue_copy_age_seconds) > 2 * 3600
        for: 2h
        labels: {severity: critical}
        annotations:
          summary: Copies of customers' jobs have outlived their undo window.
          runbook_url: docs/runbook.md#ingestgccopiesoverdue
      - alert: IngestGcMissingDocuments
        expr: max without (pod, node, pod_template_hash) (ingest_gc_last_run_namespaces_missing_documents) > 0
        # A namespace in which Agentset is deleting is skipped for a run or two.
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Namespaces are skipped because documents that Agentset counts do not exist.
          runbook_url: docs/runbook.md#ingestgcmissingdocuments
      - alert: IngestGcSurge
        # Eight days include the previous run of a nightly or weekly routine. The offset leaves out the run being judged.
        expr: |
          max without (pod, node, pod_template_hash) (ingest_gc_last_run_jobs{outcome="deleted"}) >= 500
          > 5 * max without (pod, node, pod_template_hash) (max_over_time(ingest_gc_last_run_jobs{outcome="deleted"}[8d] offset 2h))
        labels: {severity: warning}
        annotations:
          summary: A run deleted over five times as many jobs as any run of the previous eight days.
          runbook_url: docs/runbook.md#ingestgcsurge
