apiVersion: batch/v1
kind: CronJob
metadata:
  name: ingest-gc
spec:
  schedule: "0 * * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  # A start that is later than this could run into the next hour, which will do its work anyway.
  startingDeadlineSeconds: 900
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 5
  jobTemplate:
    spec:
      # A run rides out outages itself, and the next hour goes on from its cursor.
      backoffLimit: 0
      # max-duration (30m), and time to pull the image. Raise the two together.
      activeDeadlineSeconds: 2100
      template:
        spec:
          restartPolicy: Never
          # ingest-gc exits within 10 s of SIGTERM.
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
              # The report is JSON like the log, so every line of the pod is.
              args: [sweep, --json]
              # Every key of the Secret becomes a variable: DATABASE_URL, and TRIGGER_SECRET_KEY for webhooks=agentset.
              # The stored settings are in the database: see `ingest-gc settings`.
              envFrom:
                - secretRef:
                    name: ingest-gc
              # These override the Secret's keys of the same name.
              env:
                - name: INGEST_GC_LOG_FORMAT
                  value: json
                # The Service `pushgateway` in the namespace `monitoring`. Change it to yours.
                - name: INGEST_GC_PUSHGATEWAY
                  value: http://pushgateway.monitoring:9091
              # Above the peak memory in docs/performance.md. There is no CPU limit, because a throttled
              # process would hold the host's rows for longer.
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
