\i sql/fixtures/begin.sql
-- Each visit lasts three minutes, and one starts every minute. The last has no time.
CREATE TABLE visit AS
SELECT n, n % 2 AS room, repeat('x', n % 50) AS note,
       CASE WHEN n < 3000 THEN intervalts(to_timestamp(n * 60), to_timestamp(n * 60 + 180)) END AS span
FROM generate_series(1, 3000) n ORDER BY md5(n::text);
ANALYZE visit;
SET LOCAL work_mem = '64kB';

\set query 'SELECT count(*), count(b.n) AS pairs, sum(length(a.note || b.note)) FROM visit a LEFT JOIN visit b'
\set query :query ' ON a.span && b.span AND a.room = b.room AND a.n < b.n WHERE b.n IS DISTINCT FROM 3'
EXPLAIN (COSTS OFF) :query;
:query;

\set query 'SELECT n FROM visit a WHERE NOT EXISTS (SELECT FROM visit b WHERE a.span <|< b.span) ORDER BY n'
EXPLAIN (COSTS OFF) :query;
:query;

-- Those of b never end, so more are open than fit in memory.
\set query 'SELECT count(*), max(b.note) FROM visit a JOIN visit b'
\set query :query ' ON intervalts(predrel.start_earliest(b.span), ''infinity'') @> a.span AND a.n > 2990'
SET LOCAL enable_nestloop = off;
EXPLAIN (COSTS OFF) :query;
:query;

SET LOCAL predrel.enable_range_joins = on;
\set query 'SELECT count(*) FROM visit a JOIN visit b ON a.span::tstzrange -|- b.span::tstzrange'
EXPLAIN (COSTS OFF) :query;
:query;
ROLLBACK;
