-- A morning in three rooms: each sensor reports once a minute. Heat and smoke follow the episodes below.
CREATE TABLE reading (room text, sensor text, at timestamptz, value float8);

INSERT INTO reading
SELECT room, sensor, timestamptz '2024-03-01 08:00+00' + minute * interval '1 min',
       CASE sensor WHEN 'temp' THEN 21 + sin(minute / 9.0) + 45 * active WHEN 'smoke' THEN 0.02 + 0.5 * active
           ELSE active END
FROM generate_series(0, 239) minute, unnest('{kitchen,lab,store}'::text[]) room,
    unnest('{temp,smoke,door}'::text[]) sensor,
LATERAL (SELECT count(*) AS active FROM (VALUES
    ('kitchen', 'temp', 20, 55), ('kitchen', 'smoke', 40, 62), ('kitchen', 'door', 45, 48),
        ('kitchen', 'temp', 150, 185),
    ('kitchen', 'door', 12, 15), ('kitchen', 'door', 190, 194),
    ('lab', 'temp', 75, 120), ('lab', 'smoke', 95, 140), ('lab', 'door', 60, 63), ('lab', 'door', 146, 160),
    ('store', 'smoke', 30, 38), ('store', 'door', 100, 104), ('store', 'temp', 170, 205), ('store', 'smoke', 196, 218),
    ('store', 'temp', 228, 999)) episode(its_room, its_sensor, since, until)
    WHERE (its_room, its_sensor) = (room, sensor) AND minute >= since AND minute < until) now;

INSERT INTO predrel.spec (name, pattern)
VALUES ('fire', 'hot overlaps|contains|finished_by smoky and no door intersects smoky');

-- The smoke sensors are only polled, so their changes happened some time in the minute before.
INSERT INTO predrel.process (spec, name, source, stamp, key, filter, holds, sampled) VALUES
    ('fire', 'hot', 'reading', 'at', 'room', $$sensor = 'temp'$$, 'value > 50', false),
    ('fire', 'smoky', 'reading', 'at', 'room', $$sensor = 'smoke'$$, 'value > 0.2', true),
    ('fire', 'door', 'reading', 'at', 'room', $$sensor = 'door'$$, 'value = 1', false);
