\i sql/fixtures/begin.sql
\set SHOW_CONTEXT never
CREATE ROLE regress_owner;
CREATE ROLE regress_other;
CREATE ROLE regress_deputy IN ROLE regress_owner;
GRANT CREATE ON SCHEMA public TO regress_owner;
SET LOCAL ROLE regress_owner;
\i sql/fixtures/fire.sql
GRANT SELECT ON reading TO regress_other;
SET LOCAL ROLE regress_other;
UPDATE predrel.spec SET pattern = 'hot'; \echo :SQLSTATE
\set VERBOSITY terse
UPDATE predrel.spec SET owner = 'regress_other';
DELETE FROM predrel.spec;
INSERT INTO predrel.spec(name) VALUES ('fire');
INSERT INTO predrel.spec(name, owner) VALUES ('gift', 'regress_owner');
UPDATE predrel.process SET holds = 'true';
DELETE FROM predrel.relation;
TRUNCATE predrel._relation;
INSERT INTO predrel.process(spec, name, source, stamp) VALUES ('fire', 'extra', 'reading', 'at');
COPY predrel.relation(spec, a, b) FROM STDIN;
fire	hot	smoky
\.
-- Nor can rows move between specs of different owners.
INSERT INTO predrel.spec(name) VALUES ('mine');
INSERT INTO predrel.process(spec, name, source, stamp) VALUES ('mine', 'extra', 'reading', 'at');
UPDATE predrel.process SET spec = 'fire' WHERE spec = 'mine';
UPDATE predrel.process SET spec = 'mine' WHERE spec = 'fire';
UPDATE predrel.spec SET owner = 'regress_owner' WHERE name = 'mine';
-- An empty search path does not make an ordinary role a restore.
SET LOCAL search_path = '';
DELETE FROM predrel.process WHERE spec = 'fire';
RESET search_path;
SET LOCAL ROLE regress_deputy;
UPDATE predrel.process SET holds = 'value > 55' WHERE name = 'hot';
-- Whoever drops a source needs no right to the specs that use it.
DROP TABLE reading;
SELECT spec, name, dropped_source FROM predrel.process ORDER BY ordinal;
RESET ROLE;
ALTER ROLE regress_owner RENAME TO regress_renamed;
SELECT owner FROM predrel.spec WHERE name = 'fire';
-- The spec of a dropped role is left to superusers.
DROP ROLE regress_other;
SET LOCAL ROLE regress_renamed;
SELECT predrel.define('mine', '{"processes": {}}');
RESET ROLE;
UPDATE predrel.spec SET owner = 'regress_renamed' WHERE name = 'mine';
SET LOCAL ROLE regress_renamed;
DELETE FROM predrel.spec;
SELECT count(*) FROM predrel.process;
ROLLBACK;
