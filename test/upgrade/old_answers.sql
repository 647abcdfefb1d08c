-- For release 1.1.0: specs whose answers change in 2.0.0, with the answers that they give here.
CREATE TABLE log (number serial PRIMARY KEY, at timestamptz, x float8, share real, tied boolean, odd float8);
INSERT INTO log (at, x, share, tied, odd)
VALUES (to_timestamp(0), 90, 0.2, false, 0), (to_timestamp(10), NULL, 0.2, true, 'NaN'),
       (to_timestamp(10), NULL, 0.2, false, 'NaN'), (to_timestamp(15), 40, 0.1, false, 0),
       (to_timestamp(20), 60, 0.1, false, 0);
CREATE TABLE recent AS SELECT now() - interval '1 h' AS at, 1 AS x;

SELECT predrel.define(name, '{"source": "log", "stamp": "at"}' || definition::jsonb) FROM (VALUES
    ('peak', '{"processes": {"x": {"value": "x"}, "late": {"holds": "number BETWEEN 2 AND 4",
                                                           "measures": {"peak": "max(x)"}}}}'),
    ('typed', '{"processes": {"share": {"value": "share"}, "above": "share > 0.2"}}'),
    ('nan', '{"processes": {"high": {"holds": "odd > 5"}}}'),
    ('slots', '{"processes": {"a": {"holds": "x > 80"}, "b": {"holds": "x < 50"}}}'),
    ('tied', '{"processes": {"on": {"holds": "tied"}}}'),
    ('current', '{"source": "recent", "processes": {"x": {"value": "x"}, "idle": "count(x, ''1 min'') = 0",
                                                    "long": {"formula": "x > 0", "min_duration": "10 min"}},
                  "pattern": "long any idle"}')
) v(name, definition);
CREATE TABLE old_answer AS SELECT name, key, start, finish, slots FROM predrel.spec, predrel.episodes(name);

SELECT predrel.define('level', '{"source": "log", "stamp": "at", "processes": {"tied": {"value": "tied"},
    "x": {"value": "x"}, "high": {"formula": "x > 50", "measures": {"began": "at_start(tied)"}}}}');
SELECT predrel.create_view('level', 'level');

-- These specs have monitors.
CREATE TABLE trend (unit text, at timestamptz, temp float8, PRIMARY KEY (unit, at));
CREATE FUNCTION is_hot(float8) RETURNS boolean LANGUAGE plpgsql STABLE AS 'BEGIN RETURN $1 > 80; END';
INSERT INTO trend VALUES ('kiln', to_timestamp(0), 90), ('kiln', to_timestamp(10), 20), ('kiln', to_timestamp(20), 90);

SELECT predrel.define(name, jsonb_build_object('source', 'trend', 'stamp', 'at', 'key', 'unit', 'processes',
                                               jsonb_build_object('hot', jsonb_build_object('holds', holds))))
FROM (VALUES ('alarm', 'temp > 80'), ('plain', 'temp > 80'), ('calling', 'is_hot(temp)')) v(name, holds);
SELECT predrel.maintain('alarm', changes => true), predrel.maintain('calling'), predrel.monitor('plain');

CREATE TABLE unused (at timestamptz PRIMARY KEY);
SELECT predrel.define('unused', '{"processes": {"event": {"source": "unused", "stamp": "at"}}}');
SELECT predrel.maintain('unused');

SELECT predrel.define('graded', '{"source": "trend", "stamp": "at", "key": "unit", "processes": {
    "temp": {"value": "temp"}, "hot": {"formula": "temp > 80", "measures": {"severity": "max(temp)"}}}}');
SELECT predrel.maintain('graded', changes => true);
