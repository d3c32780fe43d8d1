# Prometheus alerting rules for ingest-gc. The rules compute no rates, so they work whether the metrics come from
# `serve`, a metrics file or a Pushgateway. docs/guide.md explains how to point runbook_url at your copy of the runbook.
#
# Every rule drops the labels that change when Kubernetes replaces a pod, so replacing a pod does not reset a
# deployment's history or its alert timers. All other labels are kept, so each deployment is evaluated separately.
groups:
  - name: ingest-gc
    rules:
      # This series exists while ingest-gc is paused, and suppresses the alerts that a pause would otherwise cause. The
      # series remains for 90 minutes after the pause ends, which gives the next hourly run time to finish. Runs still
      # report metrics during a pause, so the series also disappears if no run has reported for three hours.
      - record: ingest_gc:paused:recently
        expr: |
          max without (pod, node, pod_template_hash) (max_over_time(ingest_gc_paused[90m])) > 0
          and abs(time() - max without (pod, node, pod_template_hash) (ingest_gc_last_run_timestamp_seconds)) <= 3 * 3600
      - alert: IngestGcNoSuccess
        # abs() makes the alert also fire if the last success is dated more than three hours in the future. Such a
        # timestamp comes from an incorrect clock, and does not count as a success.
        expr: |
          abs(time() - max without (pod, node, pod_template_hash) (ingest_gc_last_success_timestamp_seconds)) > 3 * 3600
          unless ingest_gc:paused:recently
        labels: {severity: critical}
        annotations:
          summary: No run has succeeded for three hours.
          runbook_url: docs/runbook.md#ingestgcnosuccess
      - alert: IngestGcSilent
        # Fires for a deployment that has reported in the last seven days, but has no timestamp of a last success. The
        # deployments are found through ingest_gc_jobs_total, which every run reports, even if it could not connect to
        # the database.
        # The last line fires if no deployment reports at all. Its range is a day shorter, so that it fires before the
        # last deployment drops out of the seven-day range.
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
          summary: Every run in the last three hours has stopped at the max-jobs or max-duration limit.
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
          summary: Failed webhooks are parked, and will not be retried automatically.
          runbook_url: docs/runbook.md#ingestgcwebhooksparked
      - alert: IngestGcRefused
        expr: max without (pod, node, pod_template_hash) (ingest_gc_last_run_refused) == 1
        labels: {severity: critical}
        annotations:
          summary: The last run was refused because of invalid settings or an unsuitable database.
          runbook_url: docs/runbook.md#ingestgcrefused
      - alert: IngestGcPaused
        expr: max without (pod, node, pod_template_hash) (ingest_gc_paused) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Job deletion and webhook delivery have been paused for two hours.
          runbook_url: docs/runbook.md#ingestgcpaused
      - alert: IngestGcJobsSkipped
        # Does not fire if all the skipped jobs were skipped because of missing documents, which a separate alert
        # covers.
        expr: |
          max without (pod, node, pod_template_hash) (ingest_gc_last_run_jobs{outcome="skipped"}) > 0
          unless ignoring (outcome)
          max without (pod, node, pod_template_hash) (ingest_gc_last_run_jobs{outcome="skipped"})
            <= ignoring (outcome) max without (pod, node, pod_template_hash) (ingest_gc_last_run_jobs_missing_documents)
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Every run in the last three hours has skipped jobs.
          runbook_url: docs/runbook.md#ingestgcjobsskipped
      - alert: IngestGcCopiesOverdue
        # Undo copies expire between runs, so it is normal for a copy to be an hour overdue. After a hold is released,
        # its copies can be overdue by much more until the next run. Expired copies are also erased during a pause, so a
        # pause does not suppress this alert.
        expr: max without (pod, node, pod_template_hash) (ingest_gc_overdue_copy_age_seconds) > 2 * 3600
        for: 2h
        labels: {severity: critical}
        annotations:
          summary: Expired undo copies of customers' jobs have not been erased.
          runbook_url: docs/runbook.md#ingestgccopiesoverdue
      - alert: IngestGcMissingDocuments
        expr: max without (pod, node, pod_template_hash) (ingest_gc_last_run_namespaces_missing_documents) > 0
        # Wait three hours, because a namespace is normally skipped for one or two runs while Agentset deletes from it.
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Namespaces are being skipped because they have fewer documents than Agentset's counters show.
          runbook_url: docs/runbook.md#ingestgcmissingdocuments
      - alert: IngestGcSurge
        # The range is eight days so that it includes the previous peak of a nightly or weekly workload. The offset
        # excludes the run that is being evaluated.
        expr: |
          max without (pod, node, pod_template_hash) (ingest_gc_last_run_jobs{outcome="deleted"}) >= 500
          > 5 * max without (pod, node, pod_template_hash) (max_over_time(ingest_gc_last_run_jobs{outcome="deleted"}[8d] offset 2h))
        labels: {severity: warning}
        annotations:
          summary: A run deleted over five times as many jobs as any run of the previous eight days.
          runbook_url: docs/runbook.md#ingestgcsurge
