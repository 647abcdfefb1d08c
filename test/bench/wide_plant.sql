-- Turns plant.sql into a wide table, with a column for each tag.
ALTER FUNCTION scan RENAME TO long_scan;
ALTER TABLE plant RENAME TO long_plant;
DROP TABLE bare;

SELECT string_agg(format('tag%s float8', n), ', ') AS columns,
       string_agg(format('50 + 5 * sin(second / 50.0::float8 + unit + %1$s) + CASE WHEN '
                         '(second + unit * 149 + %1$s * 15) %% 3000 < 30 * percent THEN 40 ELSE 0 END', n),
                  ', ') AS values
FROM generate_series(1, :tags) n \gset

CREATE TABLE plant (unit int, at timestamptz, :columns);
CREATE INDEX ON plant (unit, at);
CREATE TABLE bare (LIKE plant INCLUDING ALL);
CREATE FUNCTION scan(second int, origin timestamptz, percent int) RETURNS SETOF plant LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT unit, origin + second * interval '1 s', :values FROM generate_series(1, 20) unit;
END;

CREATE OR REPLACE FUNCTION signal(n int) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('value', 'tag' || n);
