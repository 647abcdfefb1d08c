\i sql/fixtures/begin.sql
\i sql/fixtures/fire.sql
\pset format unaligned
\pset tuples_only on
SELECT predrel.timeline('fire');
SELECT predrel.timeline('fire', since => '2024-03-01 10:25', until => '2024-03-01 10:35', key => 'lab');
SELECT predrel.timeline('fire', key => 'attic');
-- Uncertain and ongoing ends, and instants.
UPDATE predrel.process SET clock_error = '2 min' WHERE name = 'hot';
DELETE FROM reading WHERE id IN (25, 26);
INSERT INTO predrel.process(spec, name, source, stamp, filter, key, absent) VALUES ('fire', 'reset', 'reading', 'at', 'id = 11', 'room', true);
INSERT INTO predrel.relation(spec, a, relations, b) VALUES ('fire', 'reset', 'during', 'hot');
SELECT predrel.timeline('fire', key => 'lab', until => '2024-03-01 11:00');
TRUNCATE reading;
SELECT predrel.timeline('fire');
ROLLBACK;
