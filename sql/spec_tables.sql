\i sql/fixtures/begin.sql
\i sql/fixtures/fire.sql
\set SHOW_CONTEXT never
SELECT mode, pg_get_userbyid(owner) = current_user AS is_mine, search_path, time_zone, date_style FROM predrel.spec;
SELECT * FROM predrel.detect('fire') \gx
SELECT * FROM predrel.intervals('fire', 'HOT') ORDER BY key;
INSERT INTO predrel.process(spec, name, source, stamp) VALUES ('fier', 'cold', 'reading', 'at'); \echo :SQLSTATE
INSERT INTO predrel.relation(spec, a, b) VALUES ('flood', 'hot', 'smoky');
-- A spec and its parts can come in one statement.
WITH s AS (INSERT INTO predrel.spec(name, mode) VALUES ('other', 'First'))
INSERT INTO predrel.process(spec, name, source, stamp) VALUES ('other', 'hot', 'reading', 'at');
SELECT span FROM predrel.detect('other');
-- Renaming and deleting cascade, within one spec.
UPDATE predrel.spec SET name = 'blaze' WHERE name = 'fire';
UPDATE predrel.process SET name = 'warm' WHERE spec = 'blaze' AND name = 'hot';
UPDATE predrel.relation SET pick = 'FIRST';
SELECT finding FROM predrel.explain('blaze') WHERE topic = 'pattern';
DELETE FROM predrel.process WHERE name = 'smoky';
SELECT count(*) FROM predrel.relation;
DELETE FROM predrel.spec WHERE name = 'blaze';
SELECT spec, name FROM predrel.process;
\set VERBOSITY terse
INSERT INTO predrel.spec(name) VALUES (repeat('x', 64));
INSERT INTO predrel.spec(name, mode) VALUES ('x', 'every');
INSERT INTO predrel.process(spec, name, stamp) VALUES ('other', 'x', 'at');
INSERT INTO predrel.relation(spec, a, b, pick) VALUES ('other', 'hot', 'hot', 'next');
ROLLBACK;
