-- Run before each case, in a database of its own. Times are minutes after t(0).
SET timezone = 'UTC';
CREATE TABLE r (k text, s text, at timestamptz, v float8);
CREATE INDEX ON r (k, at);
CREATE TABLE origin AS SELECT timestamptz '2024-03-01Z' AS zero;
CREATE FUNCTION t(minute float8) RETURNS timestamptz STABLE RETURN (SELECT zero FROM origin) + minute * interval '1 min';
CREATE FUNCTION m(at timestamptz) RETURNS numeric STABLE RETURN trim_scale(round(extract(epoch FROM at - t(0)) / 60, 3));

-- Makes minute 60 the time now.
CREATE PROCEDURE go_live() BEGIN ATOMIC UPDATE origin SET zero = now() - interval '1 h'; END;

-- put('x 0=20 5=81; y 0=1') writes three rows in one transaction.
CREATE PROCEDURE put(streams text, key text DEFAULT 'a') LANGUAGE sql AS $$
    INSERT INTO r SELECT key, words[1], t(split_part(word, '=', 1)::float8), split_part(word, '=', 2)::float8
    FROM string_to_table(streams, '; ') stream, string_to_array(stream, ' ') words, unnest(words[2:]) word $$;

-- Defines the spec s on r. Where they are named, x and y are signals, p is readings and e is instants.
CREATE PROCEDURE spec(processes jsonb, more jsonb DEFAULT '{}') BEGIN ATOMIC
    SELECT predrel.define('s', '{"source": "r", "stamp": "at", "key": "k"}' || more || jsonb_build_object('processes', processes || (
        SELECT coalesce(jsonb_object_agg(name, jsonb_build_object('filter', format('s = %L', name)) || kind::jsonb
                                               || coalesce(processes -> name, '{}')), '{}')
        FROM (VALUES ('x', '{"value": "v"}'), ('y', '{"value": "v"}'), ('p', '{"holds": "v > 0"}'), ('e', '{}')) known(name, kind)
        WHERE processes::text || more::text ~ ('\m' || name || '\M'))));
END;

CREATE PROCEDURE add_pumps() LANGUAGE sql AS $$
    CREATE TABLE pump AS SELECT * FROM (VALUES ('a', 'north', 50::float8, interval '0'), ('b', 'north', 80, '5 min'),
        ('c', 'north', 80, '5 min'), ('d', 'south', 80, '5 min')) v(id, station, hi, on_delay) $$;

-- Episodes as text: "a 5-10 peak=81; a 20-". The planner expects so many that it would compile the query.
CREATE FUNCTION shown(episodes text) RETURNS text LANGUAGE plpgsql SET jit = off AS $f$
DECLARE result text;
BEGIN
    EXECUTE format($$SELECT coalesce(string_agg(concat_ws(' ', key, m(start) || '-' || coalesce(m(finish)::text, ''), (
        SELECT string_agg(name || '=' || CASE WHEN jsonb_typeof(v) = 'number' THEN trim_scale(round(v::numeric, 3))::text
                                              WHEN v ->> 0 ~ '^\d{4}-' THEN m((v ->> 0)::timestamptz)::text
                                              ELSE coalesce(v ->> 0, 'NULL') END, ' ' ORDER BY name)
        FROM jsonb_each(jsonb_strip_nulls(slots)) filled(slot), jsonb_each(slots -> slot) f(name, v)
        WHERE name NOT IN ('start', 'finish', 'id', 'value'))), '; ' ORDER BY key, start, finish), 'none') FROM %s$$, episodes) INTO result;
    RETURN result;
END $f$;
CREATE FUNCTION found(as_of float8 DEFAULT NULL) RETURNS text RETURN shown(format('predrel.episodes(''s'', as_of => %L)', t(as_of)));
CREATE FUNCTION live() RETURNS text RETURN shown('predrel_live.s');
CREATE FUNCTION taken() RETURNS text RETURN (
    SELECT coalesce(string_agg(kind || ' ' || solution_id, ', ' ORDER BY change_id), 'none') FROM predrel.take_changes('s'));
CREATE FUNCTION stale() RETURNS boolean LANGUAGE sql AS $$SELECT stale FROM predrel.status WHERE spec = 's'$$;
