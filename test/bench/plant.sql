-- A plant has 20 units with :tags tags each, and five alarm rules for each tag.
CREATE TABLE plant (unit int, tag text, at timestamptz, value float8);
CREATE INDEX ON plant (unit, tag, at);
CREATE TABLE bare (LIKE plant INCLUDING ALL);

-- These are the readings of one second. Each tag is out of range for the given percentage of the time.
CREATE FUNCTION scan(second int, origin timestamptz, percent int, tags int DEFAULT :tags) RETURNS SETOF plant
LANGUAGE sql IMMUTABLE AS $$
    SELECT unit, 'tag' || n, origin + second * interval '1 s',
           50 + 5 * sin(second / 50.0::float8 + unit + n)
              + CASE WHEN (second + unit * 149 + n * 15) % 3000 < 30 * percent THEN 40 ELSE 0 END
    FROM generate_series(1, 20) unit, generate_series(1, tags) n $$;

CREATE FUNCTION signal(n int) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('filter', format('tag = %L', 'tag' || n), 'value', 'value');

CREATE VIEW rule AS
SELECT row_number() OVER (ORDER BY n, kind) AS number, kind || n AS name,
       jsonb_build_object('source', 'plant', 'stamp', 'at', 'key', 'unit', 'processes',
           jsonb_build_object('alarm', alarm::jsonb,
                              'x', signal(n) || CASE kind WHEN 'dead' THEN jsonb '{"max_silence": "10 min"}'
                                                          ELSE '{}' END)
           || CASE kind WHEN 'apart' THEN jsonb_build_object('y', signal(n % :tags + 1)) ELSE '{}' END) AS definition
FROM generate_series(1, :tags) n, LATERAL (VALUES
    ('high', '{"formula": "x > 80", "min_duration": "3 s", "measures": {"peak": "max(x)"}}'),
    ('low', '{"formula": "x < 20", "releases": "x > 25"}'),
    ('dead', '{"formula": "x IS NULL"}'),
    ('apart', '{"formula": "x - y > 25"}'),
    ('drift', CASE WHEN n % 4 = 0 THEN $${"formula": "avg(x, '1 min') > 65"}$$ ELSE '{"formula": "x > 92"}' END)
) v(kind, alarm);
