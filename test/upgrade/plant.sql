-- Monitors of every kind, each stopped in the middle of something. test/bin/freeze dumps this for a release.

CREATE TABLE log (room text, sensor text, at timestamptz, value float8, number serial);
CREATE TABLE sighting (room text, what text, seen intervalts, tag text);
CREATE INDEX sighting_seen ON sighting USING gist (seen);

INSERT INTO predrel.spec (name, pattern, mode) VALUES
    ('every',     $$hot intersects smoky$$,                   'all'),
    ('once',      $$hot intersects smoky$$,                   'first'),
    ('paired',    $$hot precedes smoky gap <= '30 s'$$,       'each'),
    ('waiting',   $$hot intersects smoky$$,                   'all'),
    ('unheeded',  $$no smoky preceded_by hot gap <= '20 s'$$, 'all'),
    ('merged',    $$hot intersects smoky$$,                   'all'),
    ('blurred',   $$hot intersects smoky$$,                   'all'),
    ('weathered', $$hot intersects storm$$,                   'all'),
    ('seen',      $$cat precedes dog gap <= '1 min'$$,        'all');
INSERT INTO predrel.process (spec, name, source, stamp, filter, holds, key, id)
SELECT s.name, p.name, 'log', 'at', format('sensor = %L', sensor), 'value > 0.5', key, 'number'
FROM predrel.spec s
JOIN (VALUES ('hot', 'temp', 'room'), ('smoky', 'smoke', 'room'), ('storm', 'wind', NULL)) p(name, sensor, key)
    ON strpos(pattern, p.name) > 0
ORDER BY s.name, p.name;
INSERT INTO predrel.process (spec, name, source, stamp, filter, key, id)
SELECT 'seen', name, 'sighting', 'seen', format('what = %L', name), 'room', 'tag' FROM unnest('{cat,dog}'::text[]) name;
UPDATE predrel.process SET merge_gap = '8 s', min_count = 2 WHERE (spec, name) = ('merged', 'hot');
UPDATE predrel.process SET clock_error = '0.2 s', sampled = name = 'hot' WHERE spec = 'blurred';
SELECT predrel.create_view('every', 'fires');
SELECT predrel.monitor(name, lateness => CASE name WHEN 'merged' THEN interval '3 s' ELSE '0' END,
                       queued => name = 'waiting')
FROM predrel.spec ORDER BY name;

-- Each sensor is on and off in turn, at a pace of its own. The shed cools at 95, and no smoke follows.
CREATE PROCEDURE write_log(first integer, last integer) LANGUAGE sql AS $$
    INSERT INTO log (room, sensor, at, value)
    SELECT room, sensor, to_timestamp(time), (time / pace % 2 = 0 AND time < quiet)::integer
    FROM generate_series(first, last) time,
         (VALUES ('lab', 'temp', 7, 999), ('lab', 'smoke', 11, 999), ('hall', 'temp', 25, 999),
                 ('hall', 'smoke', 4, 999), ('shed', 'temp', 19, 99), ('shed', 'smoke', 10, 50),
                 ('attic', 'temp', 9, 999), ('roof', 'wind', 16, 999)) s(room, sensor, pace, quiet)
    WHERE time > 120 OR room <> 'attic' ORDER BY time;
    INSERT INTO sighting
    SELECT 'lab', CASE time % 20 WHEN 0 THEN 'cat' ELSE 'dog' END,
           predrel.instant(to_timestamp(time), to_timestamp(time + 2)), concat('é', time)
    FROM generate_series(first, last) time WHERE time % 10 = 0
$$;
CALL write_log(0, 59);
SELECT predrel.drain('waiting');
CALL write_log(60, 100);
