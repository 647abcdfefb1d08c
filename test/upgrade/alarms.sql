-- Maintained monitors of every kind, each stopped in the middle of something. test/bin/freeze dumps this for a release.
-- The history is long, since the dump must still be repaired in years to come.

CREATE TABLE trend (unit text, point text, at timestamptz, value float8);
CREATE INDEX ON trend (unit, at);
CREATE VIEW trend_view AS TABLE trend;

SELECT predrel.define(name, jsonb_build_object('source', source, 'stamp', 'at', 'key', 'unit') || $${
    "pattern": "hot intersects loaded",
    "processes": {
        "temp":   {"filter": "point = 'temp'", "value": "value"},
        "state":  {"filter": "point = 'load'", "value": "CASE WHEN value > 50 THEN 'é' ELSE 'off' END"},
        "loaded": {"formula": "state = 'é'", "merge_gap": "2 min"},
        "hot":    {"formula": "avg(temp, '5 min') > 50 AND prev(temp) > 40",
                   "measures": {"peak": "max(temp)", "mean": "time_avg(temp)", "began": "at_start(state)"}}}}$$)
FROM (VALUES ('direct', 'trend'), ('queued', 'trend'), ('polled', 'trend_view'), ('patient', 'trend')) s(name, source);
SELECT predrel.maintain(name, history => '36500 days', changes => true, queued => name = 'queued',
                        poll => CASE name WHEN 'polled' THEN interval '10 hours' END,
                        lateness => CASE name WHEN 'patient' THEN interval '30 hours' ELSE '0' END,
                        skew => CASE WHEN name <> 'patient' THEN interval '1 min' END)
FROM predrel.spec ORDER BY name;

CREATE PROCEDURE write_trend(first integer, last integer) LANGUAGE sql AS $$
    INSERT INTO trend
    SELECT unit, point, to_timestamp(minute * 60), 40.05 + (minute + pace) % (2 * pace) * 10.0 / pace
    FROM generate_series(first, last) minute,
         (VALUES ('kiln', 'temp', 1, 71), ('kiln', 'load', 2, 110), ('oven', 'temp', 20, 200),
                 ('oven', 'load', 20, 300)) s(unit, point, step, pace)
    WHERE minute % step = 0 ORDER BY minute
$$;
CALL write_trend(0, 1200);
SELECT predrel.advance(name, to_timestamp(1200 * 60)) FROM predrel.spec WHERE name <> 'patient' ORDER BY name;
DELETE FROM predrel_live.direct WHERE solution_id = 1;
CALL write_trend(1201, 1420);
SELECT predrel.advance('polled', to_timestamp(1420 * 60));
UPDATE trend SET value = 99 WHERE (unit, point, at) = ('kiln', 'temp', to_timestamp(1300 * 60));
