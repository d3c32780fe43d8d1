-- Raises the format, so that older releases refuse to run. They would continue a run after the stored settings have
-- changed, and would ignore a stored setting that they do not know.
comment on table ingest_gc.schedule_setting is 'The stored settings. Change them only with `ingest-gc settings`.';
