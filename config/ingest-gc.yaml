# Every setting of ingest-gc. The values are the defaults, and commented lines are examples.
# The database is never set here: it is the variable DATABASE_URL.

# ---- The stored settings, which live in the database
#
# `ingest-gc settings apply --config ingest-gc.yaml` previews storing these, and --yes stores them. Any other command may be
# given this file too, but a run exits 2 if a value here differs from the stored one.

# How long after its last update a finished, empty job is kept, so that its owner can read the result.
#grace: 24h
#grace-failed: 7d
#grace-cancelled: 3h
# How long after its last document was deleted. Needs sql/watch.sql.
#grace-empty: 3d

# Ids, with or without their prefix. Exclusions win, and an unknown id exits 2.
#namespace: [ns_abc123]
#organization: [org_abc123]
#exclude-namespace: [ns_def456, ns_ghi789]
#exclude-organization: [org_def456]

# Most deletions a second.
#max-rate: 500
# Needs the role pg_read_all_stats.
#max-replica-lag: 10s

# How long runs, collected ids and finished webhooks are remembered. Once stored, it also applies to existing records.
#history: 30d

# How long a job can be restored, and the share of missing documents at which a namespace is skipped.
# A role that lacks the grants for one of these exits 3, unless it is turned off with 0 or 100%.
#undo-window: 7d
#max-missing-documents: 20%

# on, off or agentset. With agentset, Agentset's own task sends them, and a run needs the variable TRIGGER_SECRET_KEY.
#webhooks: on
# Customers choose the URLs, so whatever is opened here is open to all of them.
#webhook-allow: [10.20.0.0/16]

# ---- The settings of one process: `ingest-gc sweep --config ingest-gc.yaml`
#
# A flag (--max-jobs) beats a variable (INGEST_GC_MAX_JOBS), which beats this file.

# A run that reaches a limit ends cleanly, and the next goes on from there.
max-jobs: 100000
max-duration: 30m

# How hard the database is worked: deletions in a transaction, and transactions at once.
batch-size: 1000
workers: 1

# How long one outage is retried before the run fails. Given here, it also makes `status` wait that long.
#recovery-budget: 5m

# With sql/watch.sql, how often a run still reads the whole table.
full-scan-every: 24h

# With `webhooks: agentset`, most hand-overs a second.
handover-rate: 5

# Agentset's own schedule: 10 attempts, each wait 12 times the last, up to 24h.
webhook-timeout: 20s
webhook-max-attempts: 10
webhook-backoff: 12s
# `sweep` and `deliver` stay for a retry that is due this soon.
webhook-linger: 15s

# For `serve`. The schedule is in UTC.
schedule: "0 * * * *"
listen: 127.0.0.1:9464

# Where `sweep` and `deliver` leave their metrics.
#metrics-file: /var/lib/prometheus/node-exporter/ingest-gc.prom
#pushgateway: http://pushgateway.monitoring:9091

# text or json
log-format: text
