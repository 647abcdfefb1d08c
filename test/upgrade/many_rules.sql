-- For release 1.1.0: a hundred maintained rules on one table, each with an open alarm.
CREATE TABLE log (point text, at timestamptz, value float8, PRIMARY KEY (point, at));

SELECT format('SELECT predrel.define(%1$L, %2$L), predrel.maintain(%1$L, changes => true)', 'p' || n,
              jsonb_build_object('source', 'log', 'stamp', 'at', 'processes', jsonb_build_object(
                  'hot', jsonb_build_object('filter', format('point = %L', 'p' || n), 'holds', 'value > 50'))))
FROM generate_series(1, 100) n \gexec

INSERT INTO log SELECT 'p' || n, to_timestamp(1), 60 FROM generate_series(1, 100) n;
