-- What monitors store from release 2.0.0 on: sleep, long windows, attributes, groups and the operators' marks.
-- test/bin/freeze dumps this for a release.

CREATE TABLE pump (id text PRIMARY KEY, station text, most float8);
INSERT INTO pump VALUES ('p1', 'north', 70), ('p2', 'north', 75), ('p3', 'south', 80);
CREATE TABLE flow (pump text, at timestamptz, x float8, PRIMARY KEY (pump, at));

SELECT predrel.define(name, '{"source": "flow", "stamp": "at", "key": "pump",
                              "assets": {"source": "pump", "key": "id"}}'
                            || jsonb_build_object('processes', processes::jsonb))
FROM (VALUES
    ('sleepy', '{"on": {"formula": "x > 75", "measures": {"severity": "floor(max(x) / 5)"}}}'),
    ('windows', $${"on": "median(x, '30 min') > avg(x, 9) AND slope(x, '20 min') < 0 AND ewma(x, '5 min') > 45"}$$),
    ('running', $${"on": "integral(x, since => period('2 h')) > 200000 OR elapsed(x > 60) > '7 min'"}$$),
    ('linear', '{"x": {"interpolation": "linear"}, "on": {"formula": "x > 65.5", "measures": {"peak": "max(x)"}}}'),
    ('limited', '{"on": "x > most"}'),
    ('fleet', '{"on": "x > median(x) OVER (PARTITION BY station) + 5"}')) v(name, processes);
SELECT predrel.maintain(name, history => '36500 days', changes => true) FROM predrel.spec ORDER BY name;

-- Each flow rises and falls between 40 and 85, at a pace of its own. Each minute is one transaction.
CREATE PROCEDURE write_flow(first integer, last integer) LANGUAGE plpgsql AS $$
BEGIN
    FOR minute IN first..last LOOP
        INSERT INTO flow
        SELECT pump, to_timestamp(minute * 60), 40 + abs(minute * pace % 90 - 45)
        FROM (VALUES ('p1', 1), ('p2', 2), ('p3', 3)) p(pump, pace);
        COMMIT;
    END LOOP;
END $$;
CALL write_flow(0, 60);
SELECT predrel.shelve('sleepy', 'p3', 'infinity');
CALL write_flow(61, 118);
SELECT predrel.drain('fleet'), predrel.acknowledge('sleepy', 1, 'seen');
