-- A PostgreSQL ledger as the first release wrote it. Never change it: add a dump for each new format.
-- The consent key "brief" has expired, and had signed eve's grant. The rest lasts until the end of 2036.
-- Signer: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKa6veNYauLvzHfhIrDcVsS1CJesiWNuSPkaT9OsoJQ6
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.attempts ( owner text NOT NULL, job text NOT NULL, idempotency_key text NOT NULL, item bigint NOT NULL);
CREATE TABLE public.channels ( owner text NOT NULL, channel text NOT NULL, body text NOT NULL);
CREATE TABLE public.created_objects ( owner text NOT NULL, job text NOT NULL, object text NOT NULL);
CREATE TABLE public.deliveries ( owner text NOT NULL, channel text NOT NULL, subject text NOT NULL, created_at bigint NOT NULL);
CREATE TABLE public.grants ( owner text NOT NULL, id bigint NOT NULL, job text NOT NULL, statement bigint NOT NULL, expires_at bigint NOT NULL, reminded_at bigint);
CREATE TABLE public.items ( id bigint NOT NULL, owner text NOT NULL, notice bigint NOT NULL, body text NOT NULL, undone_at bigint);
ALTER TABLE public.items ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME public.items_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1);
CREATE TABLE public.log ( id bigint NOT NULL, owner text NOT NULL, at bigint NOT NULL, job text, run text, idempotency_key text, body text NOT NULL);
ALTER TABLE public.log ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME public.log_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1);
CREATE TABLE public.logins ( owner text NOT NULL, digest text NOT NULL, body text NOT NULL, expires_at bigint NOT NULL);
CREATE TABLE public.meters ( owner text NOT NULL, grant_id bigint NOT NULL, meter text NOT NULL, at bigint NOT NULL, total bigint NOT NULL);
CREATE TABLE public.notices ( id bigint NOT NULL, owner text NOT NULL, job text NOT NULL, run text, body text NOT NULL, created_at bigint NOT NULL, closed_at bigint, cleared bigint DEFAULT 0 NOT NULL);
ALTER TABLE public.notices ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME public.notices_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1);
CREATE TABLE public.outbox ( owner text NOT NULL, subject text NOT NULL, created_at bigint NOT NULL);
CREATE TABLE public.parked_tasks ( owner text NOT NULL, repository text NOT NULL, task text NOT NULL, question bigint NOT NULL);
CREATE TABLE public.questions ( owner text NOT NULL, id bigint NOT NULL, job text NOT NULL, fingerprint text NOT NULL, body text NOT NULL, state text NOT NULL, attempts bigint NOT NULL, created_at bigint NOT NULL, updated_at bigint NOT NULL, reply text, statement text);
CREATE TABLE public.readings ( owner text NOT NULL, grant_id bigint NOT NULL, meter text NOT NULL, at bigint NOT NULL, total bigint NOT NULL);
CREATE TABLE public.run_charges ( owner text NOT NULL, grant_id bigint NOT NULL, meter text NOT NULL, run text NOT NULL, total bigint NOT NULL);
CREATE TABLE public.sayso_migrations ( at timestamp with time zone);
CREATE TABLE public.statements ( id bigint NOT NULL, owner text NOT NULL, digest text NOT NULL, kind text NOT NULL, body text NOT NULL, scheme text NOT NULL, signature text NOT NULL, created_at bigint NOT NULL, revoked_at bigint);
ALTER TABLE public.statements ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME public.statements_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1);
CREATE TABLE public.stops ( owner text NOT NULL, id text NOT NULL, body text NOT NULL, created_at bigint NOT NULL, resumed_by text);
CREATE TABLE public.tallies ( owner text NOT NULL, hour bigint NOT NULL, job text NOT NULL, actions bigint NOT NULL, spend bigint NOT NULL);
CREATE TABLE public.task_order ( owner text NOT NULL, repository text NOT NULL, task text NOT NULL, earlier text NOT NULL);
CREATE TABLE public.undos ( owner text NOT NULL, item bigint NOT NULL, job text NOT NULL, tool text NOT NULL, state text NOT NULL, updated_at bigint NOT NULL);
INSERT INTO public.attempts VALUES ('ann', 'tidy', 'week-1', 2);
INSERT INTO public.grants VALUES ('eve', 1, 'tidy', 3, 2114278261, NULL);
INSERT INTO public.grants VALUES ('ann', 1, 'tidy', 4, 2114278261, NULL);
INSERT INTO public.items OVERRIDING SYSTEM VALUE VALUES (1, 'eve', 1, '{"summary":"tool.call of draft.archive","effect":{"capability":"tool.call","target":{"repo":null,"branch":null,"base":null,"author":null,"number":null,"host":null,"path":null,"name":null,"tool":"draft.archive"},"quantity":{"exactly":1},"text":"draft.archive"},"grant":"g-1","question":null,"inverse":null,"outcome":"allowed"}', NULL);
INSERT INTO public.items OVERRIDING SYSTEM VALUE VALUES (2, 'ann', 2, '{"summary":"tool.call of draft.archive (3 times)","effect":{"capability":"tool.call","target":{"repo":null,"branch":null,"base":null,"author":null,"number":null,"host":null,"path":null,"name":null,"tool":"draft.archive"},"quantity":{"exactly":3},"text":"draft.archive"},"grant":"g-1","question":null,"inverse":{"kind":"application","data":{"ids":[1]}},"outcome":"done"}', NULL);
INSERT INTO public.log OVERRIDING SYSTEM VALUE VALUES (1, 'local', 1798918260, NULL, NULL, NULL, '{"event":"token","text":"Until Tue 30 Dec 2036 19:31 UTC, whoever holds \"app\" may sign for the application''s customers, and never for you: approve their held actions, and grant draft.archive.","code":null,"effects":[],"ids":["t-35ce8092"],"door":null}');
INSERT INTO public.log OVERRIDING SYSTEM VALUE VALUES (2, 'local', 1798918260, NULL, NULL, NULL, '{"event":"token","text":"Until Sat 2 Jan 2027 19:31 UTC, whoever holds \"brief\" may sign for the application''s customers, and never for you: approve their held actions, and grant draft.archive.","code":null,"effects":[],"ids":["t-79f05aa3"],"door":null}');
INSERT INTO public.log OVERRIDING SYSTEM VALUE VALUES (3, 'eve', 1798918261, 'tidy', NULL, NULL, '{"event":"grant","text":"Until Tue 30 Dec 2036 19:31 UTC, the job \"tidy\" may use draft.archive without asking, at most 5 in all.","code":null,"effects":[],"ids":["g-1"],"door":null}');
INSERT INTO public.log OVERRIDING SYSTEM VALUE VALUES (4, 'ann', 1798918261, 'tidy', NULL, NULL, '{"event":"grant","text":"Until Tue 30 Dec 2036 19:31 UTC, the job \"tidy\" may use draft.archive without asking, at most 5 in all.","code":null,"effects":[],"ids":["g-1"],"door":null}');
INSERT INTO public.log OVERRIDING SYSTEM VALUE VALUES (5, 'ann', 1798918261, 'tidy', NULL, NULL, '{"event":"undo","text":"requested","code":null,"effects":[],"ids":["a-2"],"door":null}');
INSERT INTO public.log OVERRIDING SYSTEM VALUE VALUES (6, 'ann', 1798918261, 'tidy', NULL, NULL, '{"event":"hold","text":"draft.archive {}","code":"over_limit","effects":[{"capability":"tool.call","target":{"repo":null,"branch":null,"base":null,"author":null,"number":null,"host":null,"path":null,"name":null,"tool":"draft.archive"},"quantity":{"exactly":40},"text":"draft.archive"}],"ids":["q-1"],"door":"http"}');
INSERT INTO public.log OVERRIDING SYSTEM VALUE VALUES (7, 'eve', 1798918272, 'tidy', NULL, NULL, '{"event":"hold","text":"draft.archive {}","code":"needs_consent","effects":[{"capability":"tool.call","target":{"repo":null,"branch":null,"base":null,"author":null,"number":null,"host":null,"path":null,"name":null,"tool":"draft.archive"},"quantity":{"exactly":1},"text":"draft.archive"}],"ids":["q-1"],"door":"http"}');
INSERT INTO public.meters VALUES ('eve', 1, 'tool.call', 1798918261, 1);
INSERT INTO public.meters VALUES ('ann', 1, 'tool.call', 1798918261, 3);
INSERT INTO public.notices OVERRIDING SYSTEM VALUE VALUES (1, 'eve', 'tidy', NULL, '{"title":"draft.archive {}","origin":{"door":"http","session":null,"run":null,"repository":"sayso serve"},"counts":{"tool.call":1}}', 1798918261, 1798918261, 0);
INSERT INTO public.notices OVERRIDING SYSTEM VALUE VALUES (2, 'ann', 'tidy', NULL, '{"title":"draft.archive {}","origin":{"door":"http","session":null,"run":null,"repository":"sayso serve"},"counts":{"tool.call":3}}', 1798918261, 1798918261, 0);
INSERT INTO public.questions VALUES ('ann', 1, 'tidy', 'f9efe5842da93022a7b3d75b0cfef18e72b931a4ebd65d31472d2a3064291648', '{"text":"It needs tool.call of draft.archive (40 times). The limit on tool.call is at most 5 in all, with 2 left.","default":"not done","action":{"tool":"draft.archive","text":"draft.archive {}","cwd":null},"effects":[{"capability":"tool.call","target":{"repo":null,"branch":null,"base":null,"author":null,"number":null,"host":null,"path":null,"name":null,"tool":"draft.archive"},"quantity":{"exactly":40},"text":"draft.archive"}],"code":"over_limit","origin":{"door":"http","session":null,"run":null,"repository":"sayso serve"}}', 'open', 1, 1798918261, 1798918261, NULL, NULL);
INSERT INTO public.questions VALUES ('eve', 1, 'tidy', 'ddfd697ef112b6c2ae1efa7fe26d0a30c04566d9dcc75bbd90e00edd3478e34e', '{"text":"It needs tool.call of draft.archive. The grant g-1 is ignored, because its consent key has expired or been revoked.","default":"not done","action":{"tool":"draft.archive","text":"draft.archive {}","cwd":null},"effects":[{"capability":"tool.call","target":{"repo":null,"branch":null,"base":null,"author":null,"number":null,"host":null,"path":null,"name":null,"tool":"draft.archive"},"quantity":{"exactly":1},"text":"draft.archive"}],"code":"needs_consent","origin":{"door":"http","session":null,"run":null,"repository":"sayso serve"}}', 'open', 1, 1798918272, 1798918272, NULL, NULL);
INSERT INTO public.sayso_migrations VALUES ('2027-01-02 19:31:00.394014+00');
INSERT INTO public.statements OVERRIDING SYSTEM VALUE VALUES (1, 'local', '324e6333c7716f58e1ef33b5c1b0f6618096042e608d25bdfac6a9d9ade2f0d4', 'credential', '{"version":1,"sentence":"Until Tue 30 Dec 2036 19:31 UTC, whoever holds \"app\" may sign for the application''s customers, and never for you: approve their held actions, and grant draft.archive.","owner":"local","issued":1798918260,"nonce":"06641b4be95042b7e86f69b4","claim":{"credential":{"name":"app","token":"35ce80924703369d3753a2f78c5204e0f7cf7731df3e4031460d01a7d89adc6f","expires":2114278260,"owner":null,"job":null,"consent":{"public":"7f6e61f653e1dac20bd247232961c78e462651aba138a1a608ca2c7508554333","capabilities":["draft.archive"]}}}}', 'ssh', '-----BEGIN SSH SIGNATURE-----
U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgprq941hq4u/Md+EisNxWxLUIl6
yJY25I+RpP06yglDoAAAAFc2F5c28AAAAAAAAABnNoYTUxMgAAAFMAAAALc3NoLWVkMjU1
MTkAAABAvhR1mcniEY7tM2amCsd3h6hcFcWtBUs8DBlmpBgZyVc/bzd5zuqkd0qJAbhLPR
n2HBAbQxlWqgQTq4aj1XVSDA==
-----END SSH SIGNATURE-----
', 1798918260, NULL);
INSERT INTO public.statements OVERRIDING SYSTEM VALUE VALUES (2, 'local', '5b3b013fdaf5fa0205bc0ca92278b396bf675da7b9ead55929fb756117a3b24a', 'credential', '{"version":1,"sentence":"Until Sat 2 Jan 2027 19:31 UTC, whoever holds \"brief\" may sign for the application''s customers, and never for you: approve their held actions, and grant draft.archive.","owner":"local","issued":1798918260,"nonce":"06641b4beb1880083353552a","claim":{"credential":{"name":"brief","token":"79f05aa3c1634cefc9e84ed5fbd881a174732ef63c064365542b9cc9df565605","expires":1798918270,"owner":null,"job":null,"consent":{"public":"ed1c046d860914a95a90313ee1f9c1bdffdc961c31499f3c3771b58d37046415","capabilities":["draft.archive"]}}}}', 'ssh', '-----BEGIN SSH SIGNATURE-----
U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgprq941hq4u/Md+EisNxWxLUIl6
yJY25I+RpP06yglDoAAAAFc2F5c28AAAAAAAAABnNoYTUxMgAAAFMAAAALc3NoLWVkMjU1
MTkAAABA2MiCMZFKpy3LJ+V2t35Lwk3IAPzNuNcEpYOdPWMlRh8dgR0VQ5SnMr3Kd8uugB
JwtmOHbPnGAkZXaNUBypbLDA==
-----END SSH SIGNATURE-----
', 1798918260, NULL);
INSERT INTO public.statements OVERRIDING SYSTEM VALUE VALUES (3, 'eve', 'a3c07f7b86638fb74d1c1ef1564a053fe9e98b4ad7f95556b8c1c8e62bd98c24', 'grant', '{"version":1,"sentence":"Until Tue 30 Dec 2036 19:31 UTC, the job \"tidy\" may use draft.archive without asking, at most 5 in all.","owner":"eve","issued":1798918261,"nonce":"06641b4beefa4cdb82822879","claim":{"grant":{"terms":{"job":"tidy","repository":"sayso serve","rules":[{"capability":"tool.call","scope":{"tool":["draft.archive"]}}],"expires":2114278261,"limits":[{"meter":"tool.call","max":5,"per":"grant"}]},"replaces":null}}}', 'consent-key', 'ed1c046d860914a95a90313ee1f9c1bdffdc961c31499f3c3771b58d37046415 4737388d94dfd9774bde4d73ee6b947b1ab40ceca3f39b6b0e0a45ae946656e2ae462dd01b36f4356ecfe4bcb1bdfa82f9bbc261ceb65844a197bb76cfd88105', 1798918261, NULL);
INSERT INTO public.statements OVERRIDING SYSTEM VALUE VALUES (4, 'ann', 'a4ee95c0963715eff54587e51e1e5b96b62cec892471992f7130305cfcf428af', 'grant', '{"version":1,"sentence":"Until Tue 30 Dec 2036 19:31 UTC, the job \"tidy\" may use draft.archive without asking, at most 5 in all.","owner":"ann","issued":1798918261,"nonce":"06641b4bef74f7c57658e7eb","claim":{"grant":{"terms":{"job":"tidy","repository":"sayso serve","rules":[{"capability":"tool.call","scope":{"tool":["draft.archive"]}}],"expires":2114278261,"limits":[{"meter":"tool.call","max":5,"per":"grant"}]},"replaces":null}}}', 'consent-key', '7f6e61f653e1dac20bd247232961c78e462651aba138a1a608ca2c7508554333 07d4937928559f1043000f98af16aa6677daeb592f3384f398e5956cee4ce816397941180475cd207586f43241d761c0e22ac4eded28901be96215b5cdc65e00', 1798918261, NULL);
INSERT INTO public.undos VALUES ('ann', 2, 'tidy', 'draft.archive', 'requested', 1798918261);
SELECT pg_catalog.setval('public.items_id_seq', 2, true);
SELECT pg_catalog.setval('public.log_id_seq', 7, true);
SELECT pg_catalog.setval('public.notices_id_seq', 2, true);
SELECT pg_catalog.setval('public.statements_id_seq', 4, true);
ALTER TABLE ONLY public.attempts ADD CONSTRAINT attempts_pkey PRIMARY KEY (owner, job, idempotency_key);
ALTER TABLE ONLY public.channels ADD CONSTRAINT channels_pkey PRIMARY KEY (owner, channel);
ALTER TABLE ONLY public.created_objects ADD CONSTRAINT created_objects_pkey PRIMARY KEY (owner, job, object);
ALTER TABLE ONLY public.deliveries ADD CONSTRAINT deliveries_pkey PRIMARY KEY (owner, channel, subject);
ALTER TABLE ONLY public.grants ADD CONSTRAINT grants_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.grants ADD CONSTRAINT grants_statement_key UNIQUE (statement);
ALTER TABLE ONLY public.items ADD CONSTRAINT items_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.log ADD CONSTRAINT log_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.logins ADD CONSTRAINT logins_pkey PRIMARY KEY (owner, digest);
ALTER TABLE ONLY public.meters ADD CONSTRAINT meters_pkey PRIMARY KEY (owner, grant_id, meter);
ALTER TABLE ONLY public.notices ADD CONSTRAINT notices_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.outbox ADD CONSTRAINT outbox_pkey PRIMARY KEY (owner, subject);
ALTER TABLE ONLY public.parked_tasks ADD CONSTRAINT parked_tasks_pkey PRIMARY KEY (owner, repository, task, question);
ALTER TABLE ONLY public.questions ADD CONSTRAINT questions_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.readings ADD CONSTRAINT readings_pkey PRIMARY KEY (owner, grant_id, meter, at);
ALTER TABLE ONLY public.run_charges ADD CONSTRAINT run_charges_pkey PRIMARY KEY (owner, grant_id, meter, run);
ALTER TABLE ONLY public.statements ADD CONSTRAINT statements_owner_digest_key UNIQUE (owner, digest);
ALTER TABLE ONLY public.statements ADD CONSTRAINT statements_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.stops ADD CONSTRAINT stops_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.tallies ADD CONSTRAINT tallies_pkey PRIMARY KEY (owner, hour, job);
ALTER TABLE ONLY public.task_order ADD CONSTRAINT task_order_pkey PRIMARY KEY (owner, repository, task, earlier);
ALTER TABLE ONLY public.undos ADD CONSTRAINT undos_pkey PRIMARY KEY (owner, item);
CREATE INDEX grants_of_job ON public.grants USING btree (owner, job, expires_at, statement);
CREATE INDEX items_of_notice ON public.items USING btree (notice);
CREATE INDEX log_of_owner ON public.log USING btree (owner, id);
CREATE INDEX log_of_run ON public.log USING btree (owner, run, id) WHERE (run IS NOT NULL);
CREATE UNIQUE INDEX log_once ON public.log USING btree (owner, job, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX notices_of_job ON public.notices USING btree (owner, cleared, job, id);
CREATE UNIQUE INDEX notices_of_run ON public.notices USING btree (owner, run) WHERE (run IS NOT NULL);
CREATE INDEX questions_by_fingerprint ON public.questions USING btree (owner, job, fingerprint, id);
CREATE INDEX questions_by_state ON public.questions USING btree (owner, state, id);
CREATE INDEX statements_of_kind ON public.statements USING btree (owner, kind);
CREATE INDEX stops_in_force ON public.stops USING btree (owner) WHERE (resumed_by IS NULL);
CREATE INDEX undos_requested ON public.undos USING btree (tool, updated_at) WHERE (state = 'requested'::text);
