\i sql/fixtures/begin.sql
CREATE TABLE event AS SELECT process, timestamptz '2024-03-01' AS stamp FROM unnest('{hot, smoky}'::text[]) process;
SELECT * FROM predrel.match(NULL, 'TABLE event'); \echo :SQLSTATE
SELECT * FROM predrel.match('hot', 'event'); \echo :SQLSTATE
SELECT * FROM predrel.match('hot', 'SELECT process, stmp FROM event'); \echo :SQLSTATE
SELECT * FROM predrel.match('hot', 'SELECT process, stamp AS stamps FROM event'); \echo :SQLSTATE
SELECT * FROM predrel.match('hot', 'SELECT stamp FROM event');
SELECT * FROM predrel.match('hot', 'SELECT process, 1 AS stamp FROM event'); \echo :SQLSTATE
SELECT * FROM predrel.match('hot', 'SELECT *, 1 AS holds FROM event');
SELECT * FROM predrel.match('hot', 'SELECT *, stamp FROM event');
SELECT * FROM predrel.match('hot', $$SELECT *, '{}'::json AS key FROM event$$); \echo :SQLSTATE
SELECT * FROM predrel.match('hot', $$SELECT *, stamp - interval '1 s' AS finish, 'lab' AS key, 7 AS id FROM event$$); \echo :SQLSTATE
SELECT count(*) FROM predrel.match('hot', 'SELECT *, true AS hold, 1 AS "Key", 2 AS uid FROM event');
-- Only one read-only SELECT runs.
SELECT * FROM predrel.match('hot', 'TABLE event; DROP TABLE event'); \echo :SQLSTATE
\set VERBOSITY terse
SELECT * FROM predrel.match('hot', 'DELETE FROM event RETURNING *');
SELECT * FROM predrel.match('hot', 'WITH d AS (DELETE FROM event RETURNING *) TABLE d');
SELECT * FROM predrel.match('hot', 'SELECT * INTO copy FROM event');
SELECT * FROM predrel.match('hot', 'SELECT * FROM (TABLE event FOR UPDATE) locked');
\set VERBOSITY default
\set try 'SELECT count(*) FROM predrel.match(''hot'', ''TABLE event'', options =>'
:try '[]'); \echo :SQLSTATE
:try '{"merge_gap": "1 s"}');
:try '{"hott": {}}'); \echo :SQLSTATE
:try '{"hot": {"mergegap": "1 s"}}'); \echo :SQLSTATE
:try '{"hot": {"merge_gap": "soon"}}');
:try '{"hot": {"merge_gap": "-1 s"}}');
:try '{"hot": {"merge_gap": "1 year"}}');
:try '{"hot": {"max_silence": "1 s"}}');
:try '{"hot": {"min_count": 3}}');
:try '{"hot": {"min_count": 0, "merge_gap": "1 s"}}');
:try '{"hot": {"min_duration": "2 s", "max_duration": "1 s"}}');
:try '{"hot": {"keyed": true}}');
:try '{"hot": {"absent": true}}');
ROLLBACK;
