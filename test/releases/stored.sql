-- Something of each kind that users store. test/bin/freeze dumps it for a release.

CREATE TABLE sample (number serial, span intervalts, relations allen);
INSERT INTO sample (span, relations) VALUES
    ('1970-01-01 00:00:05+00', 'meets'),
    ('2024-03-01 10:00+00 .. 2024-03-01 10:00:02.000001+00', 'intersects'),
    ('[1970-01-01 00:00+00, 2024-03-01 10:05+00)', 'none'),
    ('[2024-03-01 10:00+00 .. 2024-03-01 10:01+00, 2024-03-01 10:02+00 .. 2024-03-01 10:03+00)', 'any'),
    ('[2024-03-01 10:00+00, 2024-03-01 10:05+00 .. infinity)', 'precedes|met_by|equals'),
    ('[-infinity, infinity)', 'during'),
    ('0044-03-15 12:00+00 BC', 'finished_by');
CREATE INDEX ON sample USING gist (span);
CREATE INDEX ON sample USING hash (span);
CREATE INDEX ON sample (span);
CREATE INDEX ON sample (relations);

CREATE TABLE reading (room text, sensor text, at timestamptz, value float8);
CREATE TABLE visit (floor numeric, wing text, badge text, t0 timestamptz, t1 timestamptz);
INSERT INTO predrel.spec (name, pattern) VALUES ('fire', NULL), ('queued', 'hot intersects smoky'), ('busy', 'visit');
INSERT INTO predrel.process (spec, name, source, stamp, filter, holds, key)
SELECT spec, name, 'reading', 'at', format('sensor = %L', sensor), 'value > 0.5', 'room'
FROM unnest('{fire,queued}'::text[]) spec, (VALUES ('hot', 'temp'), ('smoky', 'smoke')) p(name, sensor);
INSERT INTO predrel.relation (spec, a, relations, b, max_lag) VALUES ('fire', 'hot', 'intersects', 'smoky', '1 day 1 us');
INSERT INTO predrel.process (spec, name, source, stamp, finish, key, id, merge_gap, min_count)
VALUES ('busy', 'visit', 'visit', 't0', 't1', 'ROW(floor, wing)', 'badge', '2 s', 3);
SELECT predrel.create_view('fire', 'fires');

-- One solution has ended and one is open. The hall is hot, and a reading waits in the queue.
INSERT INTO reading VALUES
    ('lab', 'temp', to_timestamp(1), 1), ('lab', 'smoke', to_timestamp(1), 1), ('lab', 'temp', to_timestamp(3), 0),
    ('lab', 'smoke', to_timestamp(4), 0), ('lab', 'temp', to_timestamp(10), 1), ('lab', 'smoke', to_timestamp(10), 1),
    ('hall', 'temp', to_timestamp(11), 1);
SELECT predrel.monitor('fire'), predrel.monitor('queued', queued => true), predrel.monitor('busy', lateness => '5 s');
INSERT INTO reading VALUES ('hall', 'temp', to_timestamp(16), 1);

-- A merge is under way, one row is ongoing, one waits for the horizon, and one is late.
INSERT INTO visit VALUES
    (1.50, 'é', 'ann', to_timestamp(1), to_timestamp(9)), (1.50, 'é', 'bob', to_timestamp(10), NULL),
    (1.50, 'é', 'cyd', to_timestamp(18), to_timestamp(19));
SELECT predrel.drain('busy');
INSERT INTO visit VALUES (1.50, 'é', 'late', to_timestamp(2), to_timestamp(3));
