\i sql/fixtures/begin.sql
SELECT intervalts('2024-03-01', '2024-03-02') AS period, intervalts('2024-03-01', '2024-03-01') AS instant;
SELECT intervalts('2024-03-01', NULL) AS ongoing, intervalts(NULL, '2024-03-01') AS no_start;
SELECT intervalts(predrel.instant('2024-03-01', '2024-03-02'), timestamptz '2024-03-05');
SELECT intervalts('2024-03-02', '2024-03-01'); \echo :SQLSTATE
SELECT intervalts(intervalts('2024-03-01', '2024-03-02'), timestamptz '2024-03-05'); \echo :SQLSTATE
SELECT predrel.instant('2024-03-02', '2024-03-01'); \echo :SQLSTATE
SELECT predrel.start_earliest(t)::date, predrel.start_latest(t)::date, predrel.end_earliest(t)::date, predrel.end_latest(t)::date,
       predrel.is_instant(t), predrel.is_exact(t), predrel.is_ongoing(t), predrel.duration(t)
FROM unnest(ARRAY['2024-03-01', '2024-03-01 .. 2024-03-02', '[2024-03-01, 2024-03-02)',
                  '[2024-03-01 .. 2024-03-02, 2024-03-05 .. 2024-03-06)', '[2024-03-01, 2024-03-03 .. infinity)',
                  '[2024-03-01, infinity)', '[4713-01-01 BC, 294276-12-31)']::intervalts[]) t;
SELECT b, predrel.intersection('[2024-03-01, 2024-03-05)', b)
FROM unnest(ARRAY['[2024-03-03, 2024-03-09)', '[2024-03-05, 2024-03-09)', '2024-03-01', '2024-03-05',
                  '[2024-03-02 .. 2024-03-03, 2024-03-04 .. infinity)']::intervalts[]) b;
SELECT predrel.intersection(ARRAY['[2024-03-01, 2024-03-05)', NULL, '[2024-03-02, 2024-03-09)']::intervalts[]) AS with_null,
       predrel.intersection('{}'::intervalts[]) AS of_none, predrel.intersection('{NULL}'::intervalts[]) AS of_null;
ROLLBACK;
