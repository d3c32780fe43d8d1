# A sample configuration file that lists every setting of ingest-gc. The active lines give the default values, and the
# commented-out settings are examples.
# The database connection cannot be configured in this file. Set the environment variable DATABASE_URL instead.

# ---- Settings that are stored in the database
#
# To preview storing these settings, run `ingest-gc settings apply --config ingest-gc.yaml`. Add --yes to store them.
# Other commands also accept this file, but a run exits with status 2 if a value here differs from the stored value.

# How long a finished job with no documents is kept after its last update, so that the customer can read its result.
# grace-failed and grace-cancelled replace this period for FAILED and CANCELLED jobs.
#grace: 24h
#grace-failed: 7d
#grace-cancelled: 3h
# How long a job is kept after its last document was deleted. Requires the triggers that sql/watch.sql installs.
#grace-empty: 3d

# The namespaces and organizations to include in or exclude from collection. Write each id with or without its prefix.
# An exclusion takes precedence over an inclusion. An unknown id makes the command exit with status 2.
#namespace: [ns_abc123]
#organization: [org_abc123]
#exclude-namespace: [ns_def456, ns_ghi789]
#exclude-organization: [org_def456]

# Maximum number of jobs to delete per second.
#max-rate: 500
# Deletion waits while any replica lags by more than this. Requires membership in the role pg_read_all_stats.
#max-replica-lag: 10s

# How long the records of runs, deleted jobs and finished webhook deliveries are kept.
# Once a value is stored, it also applies to existing records.
#history: 30d

# How long a deleted job can be restored. 0 keeps no undo copies.
#undo-window: 7d
# A namespace is skipped if more than this percentage of the documents in its counter do not exist. 100% disables the check.
# If the database role lacks the privileges for this check or for undo copies, a run exits with status 3 unless that
# feature is disabled.
#max-missing-documents: 20%

# How webhooks are sent. With "on", ingest-gc sends them. With "off", none are queued or sent. With "agentset", they are
# handed over to Agentset's Trigger.dev task, which requires the environment variable TRIGGER_SECRET_KEY.
#webhooks: on
# Private address ranges to which webhooks may be sent. Customers choose their own webhook URLs, so every customer can
# reach any range that is listed here.
#webhook-allow: [10.20.0.0/16]

# ---- Settings that apply to one process, as in `ingest-gc sweep --config ingest-gc.yaml`
#
# A flag (--max-jobs) takes precedence over an environment variable (INGEST_GC_MAX_JOBS), which takes precedence over this file.

# Maximum number of jobs to delete in one run, and maximum duration of a run. A run that reaches either limit ends
# normally, and the next run continues where it stopped.
max-jobs: 100000
max-duration: 30m

# Maximum number of jobs to delete in one transaction, and maximum number of concurrent transactions.
# Higher values put more load on the database.
batch-size: 1000
workers: 1

# How long to keep retrying during one database outage before the run fails. If this is set, commands that only read,
# such as `status`, also retry for this long.
#recovery-budget: 5m

# How often a run reads the whole job table if sql/watch.sql is installed. Without it, every run reads the whole table.
full-scan-every: 24h

# Maximum number of webhooks to hand over to Agentset per second. Applies only with `webhooks: agentset`.
handover-rate: 5

# The timeout of one webhook attempt, the maximum number of attempts, and the delay before the first retry. Each later
# delay is 12 times the previous delay, up to 24h. The defaults match Agentset's own retry policy.
webhook-timeout: 20s
webhook-max-attempts: 10
webhook-backoff: 12s
# Before they exit, `sweep` and `deliver` wait for any webhook retry that is due within this time.
webhook-linger: 15s

# The cron schedule on which `serve` starts sweeps, in UTC, and the address on which it serves /metrics and /healthz.
schedule: "0 * * * *"
listen: 127.0.0.1:9464

# The file and the Pushgateway to which `sweep` and `deliver` write their Prometheus metrics.
#metrics-file: /var/lib/prometheus/node-exporter/ingest-gc.prom
#pushgateway: http://pushgateway.monitoring:9091

# The format of log lines: text or json.
log-format: text
