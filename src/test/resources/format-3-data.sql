-- What the release with format 3 stored, as pg_dump wrote it, with the machine's name replaced: two holds, a pause, and a
-- run that collected two jobs.
INSERT INTO ingest_gc.attempt VALUES (1, 1, '2026-12-31 07:55:51.802063+00', 'rejected', NULL, 18);
INSERT INTO ingest_gc.attempt VALUES (2, 1, '2026-12-31 07:55:51.802063+00', 'rejected', NULL, 15);
INSERT INTO ingest_gc.batch VALUES ('4d97d557-fca6-4f17-93fb-060b62ef0548', '25dba667-0355-4033-8ed2-2ce57aa876e0', 'committed', '2026-12-31 07:55:51.609147+00', 2, '{n1}', '{2}');
INSERT INTO ingest_gc.collected VALUES ('4d97d557-fca6-4f17-93fb-060b62ef0548', 'n1', 'o1', '25dba667-0355-4033-8ed2-2ce57aa876e0', '2026-12-31 07:55:51.597754+00', 2, '{m1,m2}', '{COMPLETED,COMPLETED}', '{x-m1,x-m2}', '2036-12-28 07:55:51.597754+00', '2036-12-28 07:55:51.597754+00', '{id,namespaceId,tenantId,externalId,status,name,error,payload,config,workflowRunsIds,queuedAt,preProcessingAt,processingAt,completedAt,failedAt,createdAt,updatedAt}', 16483);
INSERT INTO ingest_gc.copy VALUES ('m1', '4d97d557-fca6-4f17-93fb-060b62ef0548', 'n1', '{m1,n1,t1,x-m1,COMPLETED,"Handbuch für 1",NULL,"{\"type\": \"TEXT\"}","null","{}","2026-12-31 07:55:49.141",NULL,NULL,NULL,NULL,"2026-12-31 07:55:49.141","2024-01-01 00:00:00"}');
INSERT INTO ingest_gc.copy VALUES ('m2', '4d97d557-fca6-4f17-93fb-060b62ef0548', 'n1', '{m2,n1,t2,x-m2,COMPLETED,"Handbuch für 2",NULL,"{\"type\": \"TEXT\"}","null","{}","2026-12-31 07:55:49.141",NULL,NULL,NULL,NULL,"2026-12-31 07:55:49.141","2024-01-01 00:00:00"}');
INSERT INTO ingest_gc.delivery OVERRIDING SYSTEM VALUE VALUES (1, 'evt_0aUpRhzOfkl8XzaZ0TOZelNZK', 'w1', 'parked', 1, 0, NULL, '2026-12-31 07:55:52.071269+00', 'invalid URL: it must be an http or https address', '2026-12-31 07:55:51.597754+00', NULL, false, '2036-12-28 07:55:51.597754+00');
INSERT INTO ingest_gc.delivery OVERRIDING SYSTEM VALUE VALUES (2, 'evt_bDzpzeP7GILMKlW2kT4nMmWwA', 'w1', 'parked', 1, 0, NULL, '2026-12-31 07:55:52.091647+00', 'invalid URL: it must be an http or https address', '2026-12-31 07:55:51.597754+00', NULL, false, '2036-12-28 07:55:51.597754+00');
INSERT INTO ingest_gc.event VALUES ('evt_0aUpRhzOfkl8XzaZ0TOZelNZK', 'm1', '{"id":"evt_0aUpRhzOfkl8XzaZ0TOZelNZK","event":"ingest_job.deleted","createdAt":"2026-12-31T07:55:51.598Z","data":{"id":"job_m1","name":"Handbuch für 1","namespaceId":"ns_n1","organizationId":"org_o1","status":"DELETING","error":null,"createdAt":"2026-12-31T07:55:49.141Z","updatedAt":"2026-12-31T07:55:51.598Z"}}', 'n1', 'o1');
INSERT INTO ingest_gc.event VALUES ('evt_bDzpzeP7GILMKlW2kT4nMmWwA', 'm2', '{"id":"evt_bDzpzeP7GILMKlW2kT4nMmWwA","event":"ingest_job.deleted","createdAt":"2026-12-31T07:55:51.598Z","data":{"id":"job_m2","name":"Handbuch für 2","namespaceId":"ns_n1","organizationId":"org_o1","status":"DELETING","error":null,"createdAt":"2026-12-31T07:55:49.141Z","updatedAt":"2026-12-31T07:55:51.598Z"}}', 'n1', 'o1');
INSERT INTO ingest_gc.hold VALUES ('job', 'm3', 'operator@worker as postgres', 'legal', '2026-12-31 07:55:50.362751+00', NULL);
INSERT INTO ingest_gc.hold VALUES ('namespace', 'n1', 'operator@worker as postgres', NULL, '2026-12-31 07:55:53.106142+00', NULL);
INSERT INTO ingest_gc.hold VALUES ('everything', '', 'operator@worker as postgres', 'migration', '2026-12-31 07:55:54.034072+00', '2036-12-28 07:55:54.034072+00');
INSERT INTO ingest_gc.home VALUES (true, '7725373774726589179', 16384);
INSERT INTO ingest_gc.lease VALUES (true, NULL, '2026-12-31 07:56:01.414197+00');
INSERT INTO ingest_gc.listed VALUES ('organization', 'o1');
INSERT INTO ingest_gc.migration VALUES (1, '2026-12-31 07:55:50.22207+00');
INSERT INTO ingest_gc.migration VALUES (2, '2026-12-31 07:55:50.22207+00');
INSERT INTO ingest_gc.migration VALUES (3, '2026-12-31 07:55:50.22207+00');
INSERT INTO ingest_gc.owner VALUES ('n1', 'o1', NULL, false);
INSERT INTO ingest_gc.run VALUES ('25dba667-0355-4033-8ed2-2ce57aa876e0', '2026-12-31 07:55:51.424069+00', '2026-12-31 07:55:52.144277+00', 'complete', NULL, 2, 0, 0, 187, 2, 0, 0, 2, 0, true, 'full', '{"history": "3650d", "undo-window": "3650d", "organization": "o1"}', '2.0.0', 'worker', 'organization=o1', false, '2036-12-28 07:55:51.424069+00');
SELECT pg_catalog.setval('ingest_gc.delivery_id_seq', 2, true);
SELECT pg_catalog.setval('ingest_gc.owed_id_seq', 100, true);
