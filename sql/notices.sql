\i sql/fixtures/begin.sql
\i sql/fixtures/fire.sql
INSERT INTO reading VALUES (1, NULL, 'temp', '2024-03-01', 1), (2, 'lab', 'temp', NULL, 1), (3, 'lab', 'smoke', '2024-03-01', NULL);
SELECT key, ids FROM predrel.detect('fire');
DELETE FROM reading WHERE id < 10;
UPDATE predrel.spec SET pattern = 'hot precedes smoky';
SELECT key, ids FROM predrel.detect('fire');
UPDATE predrel.spec SET pattern = 'hot overlaps smoky';
DELETE FROM reading WHERE at > '2024-03-01 10:25';
SELECT key, ids FROM predrel.detect('fire');
SELECT key, ids FROM predrel.detect('fire', as_of => '2024-03-01 10:25');
SELECT key, ids, verdict FROM predrel.detect('fire', maybe => true);
DELETE FROM reading WHERE sensor = 'smoke';
SELECT key, ids FROM predrel.detect('fire');
SELECT ids FROM predrel.match('tmep', 'SELECT sensor AS process, at AS stamp FROM reading');
-- Readings that disagree at one time, unless an id decides.
CREATE VIEW tied AS SELECT 'on' AS process, to_timestamp(0) AS stamp, n = 1 AS holds, n FROM generate_series(1, 2) n;
SELECT count(*) FROM predrel.match('on', 'TABLE tied');
SELECT count(*) FROM predrel.match('on', 'SELECT *, n AS id FROM tied');
-- A column that is nearly a known one is a slip.
SELECT count(*) FROM predrel.match('on', 'SELECT *, n AS keys FROM tied');

ROLLBACK;
