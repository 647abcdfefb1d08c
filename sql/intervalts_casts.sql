\i sql/fixtures/begin.sql
SET LOCAL timezone = 'Europe/Berlin';
CREATE TABLE stamped (kind text, stamp intervalts);
INSERT INTO stamped VALUES ('timestamptz', timestamptz '2024-03-01 10:00+00');
INSERT INTO stamped VALUES ('timestamp', timestamp '2024-03-01 10:00');
INSERT INTO stamped VALUES ('a day of 23 hours', date '2024-03-31');
INSERT INTO stamped VALUES ('infinite date', date 'infinity');
INSERT INTO stamped VALUES ('closed range', tstzrange('2024-03-01', '2024-03-02', '[]'));
INSERT INTO stamped VALUES ('one point', tstzrange('2024-03-01', '2024-03-01', '[]'));
INSERT INTO stamped VALUES ('unbounded', tstzrange('2024-03-01', NULL));
INSERT INTO stamped VALUES ('empty', 'empty'::tstzrange);
INSERT INTO stamped VALUES ('tsrange', tsrange(NULL, '2024-03-02'));
INSERT INTO stamped VALUES ('daterange', daterange('2024-03-01', '2024-03-01', '[]'));
INSERT INTO stamped VALUES ('uncertain', '2024-03-01 .. 2024-03-02'), ('ongoing', '[2024-03-01, 2024-03-02 .. infinity)');
SELECT kind, stamp, stamp::tstzrange AS back FROM stamped;
SELECT castsource::regtype, casttarget::regtype FROM pg_cast WHERE 'intervalts'::regtype IN (castsource, casttarget) AND castcontext = 'i';
-- Built-in operators with the same symbols still resolve.
SELECT r && r, r = r, r << r, r >> r, r @> r, r <@ r, r @> t, t <@ r, r && '[2024-03-01,)', t < date '2025-01-01', t = '2024-03-01',
       1 | 2, 3 & 2, ~ 1, ARRAY[1] @> '{1}'
FROM tstzrange('2024-03-01', '2024-03-02') r, lower(r) t;
-- No operator takes a range.
\set VERBOSITY sqlstate
SELECT intervalts('2024-03-01', '2024-03-02') && tstzrange('2024-03-01', NULL);
ROLLBACK;
