-- What release 3.1.0 stored, as pg_dump wrote it, with the names of the machine and the role replaced. The jobs m1 to m5
-- and m8 were collected. Then Agentset dropped the column legacy and renamed region to zone, m2 and m3 were restored,
-- m4 was erased, and m6 and m7 were collected by a run that could not make their events.
INSERT INTO ingest_gc.action (id, at, who, command, arguments, result) VALUES
	('0a7fba8c-c1c8-4112-b90e-669db346821a', '2026-12-31 19:20:06.135615+00', 'operator@host as gc.admin', 'restore', 'm2 m3 --hold', 'Restored: 2. Already back: 0. Not restored: 0.'),
	('a5230cc2-5393-460e-a7c7-de21e3be0c0a', '2026-12-31 19:20:11.352199+00', 'operator@host as gc.admin', 'erase', 'm4', 'Jobs whose records were erased: 1. Preserved by a hold: 0.'),
	('de1c09bf-6dc2-4be0-ab5a-0d025e8d0de6', '2026-12-31 19:20:17.659548+00', 'operator@host as gc.admin', 'hold', 'm5 --reason legal --pushgateway http://127.0.0.1:9545/?token=private', 'Holds placed: 1'),
	('72525e7c-1f84-465d-93a6-ac7c5c53245c', '2026-12-31 19:20:24.173672+00', 'operator@host as gc.admin', 'hold', 'o2 --min-age 90d --reason contract', 'Holds placed: 1');
INSERT INTO ingest_gc.attempt (delivery_id, number, started_at, outcome, status, millis) VALUES
	(4, 1, '2026-12-31 19:20:02.051499+00', 'rejected', NULL, 515),
	(1, 1, '2026-12-31 19:20:02.051499+00', 'rejected', NULL, 520),
	(3, 1, '2026-12-31 19:20:02.051499+00', 'rejected', NULL, 516),
	(5, 1, '2026-12-31 19:20:02.051499+00', 'rejected', NULL, 516),
	(2, 1, '2026-12-31 19:20:02.051499+00', 'rejected', NULL, 521);
INSERT INTO ingest_gc.batch (id, run_id, outcome, at, queued, namespace_ids, jobs) VALUES
	('aa00ea6e-e386-43c0-ac74-d833d9d36f72', '21b53ce3-d23e-4e5d-aa6f-84b9f7873ad4', 'committed', '2026-12-31 19:20:01.071164+00', 5, '{n1,n2}', '{5,1}'),
	('f1fbfa4d-b185-42fe-a704-28f3d15bd022', 'd7cb9524-3ab9-4bca-8f70-6925ae80c3dd', 'committed', '2026-12-31 19:20:06.957833+00', 0, '{n1}', '{2}'),
	('ac33b5bd-54ce-4343-a36b-495b4183a3a9', '7c82d686-794a-4529-92f0-2bb0dbc7401e', 'committed', '2026-12-31 19:20:31.255896+00', 2, '{n1}', '{2}');
INSERT INTO ingest_gc.collected (batch_id, namespace_id, organization_id, run_id, at, jobs, job_ids, statuses, external_ids, kept_until, restorable_until, columns, relation) VALUES
	('aa00ea6e-e386-43c0-ac74-d833d9d36f72', 'n2', 'o2', '21b53ce3-d23e-4e5d-aa6f-84b9f7873ad4', '2026-12-31 19:20:01.070908+00', 1, '{m8}', '{COMPLETED}', '{private-x8}', '2027-01-30 19:20:01.070908+00', '2027-01-07 19:20:01.070908+00', '{id,namespaceId,tenantId,externalId,status,name,error,payload,config,workflowRunsIds,queuedAt,preProcessingAt,processingAt,completedAt,failedAt,createdAt,updatedAt,region,legacy}', 16483),
	('aa00ea6e-e386-43c0-ac74-d833d9d36f72', 'n1', 'o1', '21b53ce3-d23e-4e5d-aa6f-84b9f7873ad4', '2026-12-31 19:20:01.070908+00', 5, '{m1,m2,m3,m4,m5}', '{COMPLETED,FAILED,COMPLETED,COMPLETED,COMPLETED}', '{private-x1,private-x2,private-x3,NULL,private-x5}', '2027-01-30 19:20:01.070908+00', '2027-01-07 19:20:01.070908+00', '{id,namespaceId,tenantId,externalId,status,name,error,payload,config,workflowRunsIds,queuedAt,preProcessingAt,processingAt,completedAt,failedAt,createdAt,updatedAt,region,legacy}', 16483),
	('ac33b5bd-54ce-4343-a36b-495b4183a3a9', 'n1', 'o1', '7c82d686-794a-4529-92f0-2bb0dbc7401e', '2026-12-31 19:20:31.255851+00', 2, '{m6,m7}', '{COMPLETED,COMPLETED}', '{private-x6,private-x7}', '2027-01-30 19:20:31.255851+00', '2027-01-07 19:20:31.255851+00', '{id,namespaceId,tenantId,externalId,status,name,error,payload,config,workflowRunsIds,queuedAt,preProcessingAt,processingAt,completedAt,failedAt,createdAt,updatedAt,zone,""}', 16483);
INSERT INTO ingest_gc.copy (job_id, batch_id, namespace_id, fields) VALUES
	('m1', 'aa00ea6e-e386-43c0-ac74-d833d9d36f72', 'n1', '{m1,n1,NULL,private-x1,COMPLETED,"private für 1",NULL,"{\"text\": \"private\"}","null","{}","2026-12-31 19:19:56.369",NULL,NULL,NULL,NULL,"2024-01-01 00:00:00","2024-01-01 00:00:00",eu,NULL}'),
	('m3', 'aa00ea6e-e386-43c0-ac74-d833d9d36f72', 'n1', '{m3,n1,NULL,private-x3,COMPLETED,"private für 3",NULL,"{\"text\": \"private\"}",NULL,"{}","2026-12-31 19:19:56.369",NULL,NULL,NULL,NULL,"2024-01-01 00:00:00","2024-01-01 00:00:00",eu,old}'),
	('m5', 'aa00ea6e-e386-43c0-ac74-d833d9d36f72', 'n1', '{m5,n1,NULL,private-x5,COMPLETED,"private für 5",NULL,"{\"text\": \"private\"}",NULL,"{}","2026-12-31 19:19:56.369",NULL,NULL,NULL,NULL,"2024-01-01 00:00:00","2024-01-01 00:00:00",eu,NULL}'),
	('m8', 'aa00ea6e-e386-43c0-ac74-d833d9d36f72', 'n2', '{m8,n2,NULL,private-x8,COMPLETED,"private für 8",NULL,"{\"text\": \"private\"}",NULL,"{}","2026-12-31 19:19:56.369",NULL,NULL,NULL,NULL,"2024-01-01 00:00:00","2024-01-01 00:00:00",eu,NULL}'),
	('m6', 'ac33b5bd-54ce-4343-a36b-495b4183a3a9', 'n1', '{m6,n1,NULL,private-x6,COMPLETED,"private für 6",NULL,"{\"text\": \"private\"}",NULL,"{}","2026-12-31 19:19:56.369",NULL,NULL,NULL,NULL,"2024-01-01 00:00:00","2024-01-01 00:00:00",eu,NULL}'),
	('m7', 'ac33b5bd-54ce-4343-a36b-495b4183a3a9', 'n1', '{m7,n1,NULL,private-x7,COMPLETED,"private für 7",NULL,"{\"text\": \"private\"}",NULL,"{}","2026-12-31 19:19:56.369",NULL,NULL,NULL,NULL,"2024-01-01 00:00:00","2024-01-01 00:00:00",eu,NULL}');
INSERT INTO ingest_gc.delivery (id, event_id, endpoint_id, state, attempts, forgiven, claim, due_at, reason, created_at, finished_at, ready, kept_until, task_run, generation) OVERRIDING SYSTEM VALUE VALUES
	(1, 'evt_CuGYXQvj8NTiUVlINIsBhtY-g', 'w1', 'parked', 1, 0, NULL, '2026-12-31 19:20:02.632312+00', 'forbidden address 127.0.0.1: it is not public, and not in webhook-allow', '2026-12-31 19:20:01.070908+00', NULL, false, '2027-01-30 19:20:01.070908+00', NULL, 0),
	(5, 'evt_so7WVolesQCdJZHyJhmu4g2Iu', 'w1', 'parked', 1, 0, NULL, '2026-12-31 19:20:02.632312+00', 'forbidden address 127.0.0.1: it is not public, and not in webhook-allow', '2026-12-31 19:20:01.070908+00', NULL, false, '2027-01-30 19:20:01.070908+00', NULL, 0),
	(3, 'evt_smE1vmhWZaAaCeH2J_fddd0AY', 'w1', 'cancelled', 1, 0, NULL, '2026-12-31 19:20:02.632312+00', 'the job was restored', '2026-12-31 19:20:01.070908+00', '2026-12-31 19:20:06.957668+00', false, '2027-01-30 19:20:01.070908+00', NULL, 0),
	(2, 'evt_xH-U8bG_BqMKUKeHXSCSOPOL2', 'w1', 'cancelled', 1, 0, NULL, '2026-12-31 19:20:02.696271+00', 'the job was restored', '2026-12-31 19:20:01.070908+00', '2026-12-31 19:20:06.957668+00', false, '2027-01-30 19:20:01.070908+00', NULL, 0),
	(4, 'evt_vwOYzc6ScNvRnzz-UpVQNdhLN', 'w1', 'cancelled', 1, 0, NULL, '2026-12-31 19:20:02.632312+00', 'it was erased', '2026-12-31 19:20:01.070908+00', '2026-12-31 19:20:11.633459+00', false, '2027-01-30 19:20:01.070908+00', NULL, 0);
INSERT INTO ingest_gc.event (id, job_id, body, namespace_id, organization_id) VALUES
	('evt_CuGYXQvj8NTiUVlINIsBhtY-g', 'm1', '{"id":"evt_CuGYXQvj8NTiUVlINIsBhtY-g","event":"ingest_job.deleted","createdAt":"2026-12-31T19:20:01.071Z","data":{"id":"job_m1","name":"private für 1","namespaceId":"ns_n1","organizationId":"org_o1","status":"DELETING","error":null,"createdAt":"2024-01-01T00:00:00.000Z","updatedAt":"2026-12-31T19:20:01.071Z"}}', 'n1', 'o1'),
	('evt_so7WVolesQCdJZHyJhmu4g2Iu', 'm5', '{"id":"evt_so7WVolesQCdJZHyJhmu4g2Iu","event":"ingest_job.deleted","createdAt":"2026-12-31T19:20:01.071Z","data":{"id":"job_m5","name":"private für 5","namespaceId":"ns_n1","organizationId":"org_o1","status":"DELETING","error":null,"createdAt":"2024-01-01T00:00:00.000Z","updatedAt":"2026-12-31T19:20:01.071Z"}}', 'n1', 'o1'),
	('evt_smE1vmhWZaAaCeH2J_fddd0AY', 'm3', '{"id":"evt_smE1vmhWZaAaCeH2J_fddd0AY","event":"ingest_job.deleted","createdAt":"2026-12-31T19:20:01.071Z","data":{"id":"job_m3","name":"private für 3","namespaceId":"ns_n1","organizationId":"org_o1","status":"DELETING","error":null,"createdAt":"2024-01-01T00:00:00.000Z","updatedAt":"2026-12-31T19:20:01.071Z"}}', 'n1', 'o1'),
	('evt_xH-U8bG_BqMKUKeHXSCSOPOL2', 'm2', '{"id":"evt_xH-U8bG_BqMKUKeHXSCSOPOL2","event":"ingest_job.deleted","createdAt":"2026-12-31T19:20:01.071Z","data":{"id":"job_m2","name":"private für 2","namespaceId":"ns_n1","organizationId":"org_o1","status":"DELETING","error":null,"createdAt":"2024-01-01T00:00:00.000Z","updatedAt":"2026-12-31T19:20:01.071Z"}}', 'n1', 'o1'),
	('evt_vwOYzc6ScNvRnzz-UpVQNdhLN', 'm4', NULL, 'n1', 'o1');
INSERT INTO ingest_gc.hold (kind, id, who, reason, since, until, min_age) VALUES
	('job', 'm2', 'operator@host as gc.admin', 'restored', '2026-12-31 19:20:06.957668+00', NULL, '00:00:00'),
	('job', 'm3', 'operator@host as gc.admin', 'restored', '2026-12-31 19:20:06.957668+00', NULL, '00:00:00'),
	('job', 'm5', 'operator@host as gc.admin', 'legal', '2026-12-31 19:20:17.922793+00', NULL, '00:00:00'),
	('organization', 'o2', 'operator@host as gc.admin', 'contract', '2026-12-31 19:20:24.352926+00', NULL, '2160:00:00');
INSERT INTO ingest_gc.home (singleton, cluster, database, addresses) VALUES
	(true, '7725550065397799418', 16384, '{"url localhost:9544/f6 admin","server localhost:9544 admin"}');
INSERT INTO ingest_gc.lease (singleton, holder, expires_at) VALUES
	(true, NULL, '2026-12-31 19:20:40.744403+00');
INSERT INTO ingest_gc.migration (version, applied_at) VALUES
	(1, '2026-12-31 19:20:00.28746+00'),
	(2, '2026-12-31 19:20:00.28746+00'),
	(3, '2026-12-31 19:20:00.28746+00'),
	(4, '2026-12-31 19:20:00.28746+00'),
	(5, '2026-12-31 19:20:00.28746+00'),
	(6, '2026-12-31 19:20:00.28746+00');
INSERT INTO ingest_gc.owed (id, job_id, namespace_id, organization_id, name, error, created_at, deleted_at, endpoints, kept_until) OVERRIDING SYSTEM VALUE VALUES
	(101, 'm6', 'n1', 'o1', 'private für 6', NULL, '2024-01-01 00:00:00', '2026-12-31 19:20:31.255851+00', '{w1}', '2027-01-30 19:20:31.255851+00'),
	(102, 'm7', 'n1', 'o1', 'private für 7', NULL, '2024-01-01 00:00:00', '2026-12-31 19:20:31.255851+00', '{w1}', '2027-01-30 19:20:31.255851+00');
INSERT INTO ingest_gc.owner (namespace_id, organization_id, gone_since, erased) VALUES
	('n2', 'o2', NULL, false),
	('n1', 'o1', NULL, false);
INSERT INTO ingest_gc.restored (job_id, batch_id, namespace_id, at) VALUES
	('m2', 'aa00ea6e-e386-43c0-ac74-d833d9d36f72', 'n1', '2026-12-31 19:20:06.957668+00'),
	('m3', 'aa00ea6e-e386-43c0-ac74-d833d9d36f72', 'n1', '2026-12-31 19:20:06.957668+00');
INSERT INTO ingest_gc.run (id, started_at, finished_at, stop, error, deleted, skipped, failed, sweep_millis, queued, delivered, pending, parked, exit_code, undo, scan, settings, version, machine, narrowed, usual, kept_until, handed_over) VALUES
	('21b53ce3-d23e-4e5d-aa6f-84b9f7873ad4', '2026-12-31 19:20:00.788083+00', '2026-12-31 19:20:02.779563+00', 'complete', NULL, 6, 0, 0, 298, 5, 0, 0, 5, 0, true, 'full', '{}', '3.1.0', 'host', '', true, '2027-01-30 19:20:00.788083+00', 0),
	('7c82d686-794a-4529-92f0-2bb0dbc7401e', '2026-12-31 19:20:30.821496+00', '2026-12-31 19:20:39.445021+00', 'error', 'the recovery budget of 1s ran out; the last error was: canceling statement due to lock timeout [55P03]', 2, 0, 0, 484, 2, 0, 2, 2, 1, true, 'full', '{"recovery-budget": "1s"}', '3.1.0', 'host', '', true, '2027-01-30 19:20:30.821496+00', 0);
SELECT pg_catalog.setval('ingest_gc.delivery_id_seq', 5, true);
SELECT pg_catalog.setval('ingest_gc.owed_id_seq', 200, true);
