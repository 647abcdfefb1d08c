\i sql/fixtures/begin.sql
SELECT predrel.drifted('2024-03-01 10:16:40', '2024-03-01 10:00', 1e-3);
SELECT predrel.drifted('2024-03-01 10:00', '2024-03-01 10:16:40', 1e-3) AS before_the_sync;
SELECT predrel.drifted('2024-03-01 10:16:40', '2024-03-01 10:00', 0) AS perfect_clock;
SELECT predrel.transfer(timestamptz '2024-03-01 10:00', '2024-03-01 10:00:10', '2024-03-01 12:00:10', '2 s', 0, 0);
SELECT predrel.transfer('[2024-03-01 10:00, 2024-03-01 10:00:05 .. infinity)', '2024-03-01 10:00:10', '2024-03-01 12:00:10', '2 s', 0, 0) AS ongoing;
SELECT duration, drift, predrel.within('2024-03-01 10:00 .. 2024-03-01 10:01', '2024-03-01 10:05', duration, drift)
FROM (VALUES (interval '5 min', 0), ('5 min', 1e-6), ('4 min', 0), ('239 s', 0), ('239 s', 0.01)) v(duration, drift);
-- Past the ends of the range, a bound becomes infinite.
SELECT predrel.end_latest(predrel.drifted('294276-12-31', '4713-01-01 BC', 0.999999)),
       predrel.start_earliest(predrel.transfer(timestamptz '4713-01-01 BC', '294276-12-31', '2000-01-01', '365250 days', 0.9, 0.9));
SELECT predrel.drifted('2024-03-02', '2024-03-01', 1); \echo :SQLSTATE
SELECT predrel.drifted('2024-03-02', '2024-03-01', 'NaN');
SELECT predrel.drifted('infinity', '2024-03-01', 0);
SELECT predrel.transfer('2024-03-01', '2024-03-01', '2024-03-01', '-1 s', 0, 0); \echo :SQLSTATE
SELECT predrel.transfer('2024-03-01', '2024-03-01', '2024-03-01', '1 s', 0, -0.1);
SELECT predrel.transfer('2024-03-02', '2024-03-01', '2024-03-01', '1 s', 0, 0); \echo :SQLSTATE
SELECT predrel.within('2024-03-01', '2024-03-01', '1 month'); \echo :SQLSTATE
ROLLBACK;
