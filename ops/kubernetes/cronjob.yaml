apiVersion: batch/v1
kind: CronJob
metadata:
  name: ingest-gc
spec:
  schedule: "0 * * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  # Skip a run that cannot start within 15 minutes of its scheduled time, because it could overlap the next hourly run.
  # The next run does the skipped run's work.
  startingDeadlineSeconds: 900
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 5
  jobTemplate:
    spec:
      # Do not retry a failed Job. ingest-gc itself retries during a database outage, and the next hourly run continues
      # from where the failed run stopped.
      backoffLimit: 0
      # The deadline is the setting max-duration (30m by default) plus time to pull the image. If you raise
      # max-duration, raise this deadline too.
      activeDeadlineSeconds: 2100
      template:
        spec:
          restartPolicy: Never
          # ingest-gc exits within 10 seconds of SIGTERM.
          terminationGracePeriodSeconds: 15
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: ingest-gc
              image: ingest-gc
              # Print the report as JSON. The log is also JSON, so every line of the pod's output can be parsed as JSON.
              args: [sweep, --json]
              # Each key of the Secret becomes an environment variable. The Secret must contain DATABASE_URL, and also
              # TRIGGER_SECRET_KEY if you use webhooks=agentset.
              # The stored settings are kept in the database. Run `ingest-gc settings` to see them.
              envFrom:
                - secretRef:
                    name: ingest-gc
              # These variables override any keys of the same name in the Secret.
              env:
                - name: INGEST_GC_LOG_FORMAT
                  value: json
                # Replace this URL with the URL of your Prometheus Pushgateway. The example refers to the Service
                # `pushgateway` in the namespace `monitoring`.
                - name: INGEST_GC_PUSHGATEWAY
                  value: http://pushgateway.monitoring:9091
              # The memory limit is higher than the peak usage given in docs/performance.md. There is no CPU limit,
              # because a throttled process would hold its locks on Agentset's rows for longer.
              resources:
                requests:
                  cpu: 500m
                  memory: 384Mi
                limits:
                  memory: 384Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
