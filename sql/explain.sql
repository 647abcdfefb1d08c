\i sql/fixtures/begin.sql
\i sql/fixtures/fire.sql
\pset null ''
SELECT * FROM predrel.explain('fire');
-- A clause that never held says what held instead.
UPDATE predrel.relation SET relations = 'equals';
INSERT INTO reading VALUES (1, 'lab', 'temp', NULL, 1);
SELECT * FROM predrel.explain('fire') WHERE topic <> 'process' OR subject = 'hot';
-- An absent process that nothing mentions is pointed out.
INSERT INTO predrel.process(spec, name, source, stamp, filter, key, absent) VALUES
    ('fire', 'check', 'reading', 'at', 'id IN (16, 36)', 'room', true), ('fire', 'reset', 'reading', 'at', 'id = 11', 'room', true);
SELECT subject, finding FROM predrel.explain('fire') WHERE topic = 'process' AND count IS NULL;
UPDATE predrel.process SET absent = false;
-- Rows and text are shown as one pattern, with what follows from it.
UPDATE predrel.relation SET relations = 'overlaps', min_overlap = '90 s';
UPDATE predrel.spec SET pattern = 'smoky BEFORE first check, no reset during smoky', within = '1 hour';
SELECT * FROM predrel.explain('fire') WHERE topic <> 'process';
UPDATE predrel.spec SET pattern = 'smoky precedes check, check meets hot, no reset during smoky';
SELECT topic, finding FROM predrel.explain('fire') WHERE topic IN ('clash', 'result');
ROLLBACK;
