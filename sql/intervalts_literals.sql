\i sql/fixtures/begin.sql
SELECT literal, literal::intervalts FROM (VALUES
    ('2024-03-01T10:00:00Z'),
    ('2024-03-01 10:00 Europe/Berlin'),
    ('20240301T100000+0530'),
    ('  2024-03-01 10:00..2024-03-01 10:00:00.000001  '),
    ('2024-03-01 10:00 .. 2024-03-01 10:00'),
    ('[2024-03-01,2024-03-02)'),
    (' [ 2024-03-01 10:00 EST , 2024-03-01 10:00 PST ) '),
    ('["2024-03-01 10:00:00+00","2024-03-01 11:00:00+00")'),
    ('[March 1, 2024, March 2, 2024)'),
    ('[2024-03-01, Sat, 2 Mar 2024 00:00:00 GMT)'),
    ('[0044-03-15 BC, epoch)'),
    ('[-infinity, Infinity)'),
    ('-infinity .. 2024-03-01'),
    ('[2024-03-01, 2024-03-02 .. infinity)'),
    ('[2024-03-01, 2024-03-01)')) v(literal);
-- Bounds are tightened, since the end is after the start.
SELECT '[2024-03-01 .. 2024-03-09, 2024-02-01 .. 2024-03-05)'::intervalts;
-- Input follows DateStyle and TimeZone; output is always ISO.
SET LOCAL datestyle = 'German, DMY';
SET LOCAL timezone = 'Europe/Berlin';
SELECT '[01.03.2024 10:00, 01/04/2024 10:00)'::intervalts;
SET LOCAL datestyle = 'ISO, MDY';
SELECT ''::intervalts; \echo :SQLSTATE
SELECT '[2024-03-01, 2024-03-02]'::intervalts;
SELECT '2024-03-01, 2024-03-02)'::intervalts;
SELECT '[2024-03-01 2024-03-02)'::intervalts;
SELECT '[2024-03-01,)'::intervalts;
SELECT '[2024-03-02, 2024-03-01)'::intervalts;
SELECT '2024-03-02 .. 2024-03-01'::intervalts;
SELECT '2024-03-01 ... 2024-03-02'::intervalts;
SELECT '[2024-03-01, soon)'::intervalts; \echo :SQLSTATE
SELECT '[2024-03-01, 294278-01-01)'::intervalts; \echo :SQLSTATE
ROLLBACK;
