
-- What monitors keep. C code knows these columns by their places.

-- From here on nothing is created in the extension's schema, so nothing need be looked for there.
SET LOCAL search_path = pg_catalog, pg_temp;

-- A spec fixes its search path, time zone and date style. These can change an expression's value too.
-- An extension's texts are left out, since they can be secrets, and anyone may read the list.
CREATE FUNCTION predrel._session_settings() RETURNS text[] LANGUAGE sql STABLE
RETURN ARRAY(SELECT unnest(ARRAY[name, setting]) FROM pg_settings
             WHERE name = ANY ('{array_nulls, backslash_quote, default_text_search_config, lc_monetary, lc_numeric,
                 lc_time, quote_all_identifiers, timezone_abbreviations, transform_null_equals, xmlbinary, xmloption}')
                OR (name ~ '^(?!plpgsql).*[.]' AND context = 'user' AND vartype <> 'string'));
COMMENT ON FUNCTION predrel._session_settings IS 'the names and values, in turn, of the settings that a monitor pins';

-- depth is kept for dumps of 1.0.0.
CREATE TABLE predrel._monitor (
    spec text COLLATE "C" PRIMARY KEY,
    id serial,
    owner regrole NOT NULL,
    definition jsonb NOT NULL,
    sources regclass[] NOT NULL,
    types text NOT NULL,
    lateness interval NOT NULL,
    skew interval,
    queued boolean NOT NULL,
    triggers boolean NOT NULL,
    notify boolean NOT NULL,
    delay interval,
    depth integer NOT NULL,
    advanced timestamptz NOT NULL,
    restored boolean NOT NULL,
    settings text[] DEFAULT predrel._session_settings()
) WITH (fillfactor = 50);
COMMENT ON TABLE predrel._monitor IS 'each monitor, with its spec as it was when the monitor last caught up';
COMMENT ON SEQUENCE predrel._monitor_id_seq IS 'numbers the monitors';

CREATE TABLE predrel._state (
    monitor integer,
    identity text COLLATE "C",
    key text,
    horizon timestamptz,
    state bytea,
    PRIMARY KEY (monitor, identity)
) WITH (fillfactor = 30, toast_tuple_target = 4000);
COMMENT ON TABLE predrel._state IS 'what a monitor still needs of the past, for each key';

CREATE TABLE predrel._queue (monitor integer NOT NULL, row_count integer NOT NULL, batch bytea NOT NULL);
CREATE INDEX _queue_monitor_idx ON predrel._queue (monitor);
COMMENT ON TABLE predrel._queue IS 'rows that wait for a queued monitor';

-- Both are rewritten too often for compression to pay.
ALTER TABLE predrel._state ALTER state SET STORAGE EXTERNAL;
ALTER TABLE predrel._queue ALTER batch SET STORAGE EXTERNAL;

CREATE TABLE predrel._missed (
    monitor integer NOT NULL,
    process text,
    key text,
    stamp @extschema@.intervalts,
    id text,
    reason text NOT NULL,
    detail text NOT NULL,
    missed_at timestamptz NOT NULL
);
CREATE INDEX _missed_monitor_idx ON predrel._missed (monitor);
COMMENT ON TABLE predrel._missed IS 'implements predrel.missed';

CREATE TABLE predrel._oldest (monitor integer NOT NULL, source regclass NOT NULL, start timestamptz NOT NULL);
CREATE INDEX _oldest_idx ON predrel._oldest (monitor, source, start);
COMMENT ON TABLE predrel._oldest IS 'how far back the rows went that a monitor has taken from each source';

-- They have no key, and would refuse deletes under a publication for all tables.
ALTER TABLE predrel._queue REPLICA IDENTITY FULL;
ALTER TABLE predrel._missed REPLICA IDENTITY FULL;
ALTER TABLE predrel._oldest REPLICA IDENTITY FULL;

SELECT pg_extension_config_dump('predrel._monitor', '');
SELECT pg_extension_config_dump('predrel._monitor_id_seq', '');
SELECT pg_extension_config_dump('predrel._state', '');
SELECT pg_extension_config_dump('predrel._queue', '');
SELECT pg_extension_config_dump('predrel._missed', '');
SELECT pg_extension_config_dump('predrel._oldest', '');

CREATE FUNCTION predrel._note_restore() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.restored := true;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION predrel._note_restore
    IS 'marks a monitor that comes from a dump, so that the same dump''s rows are not counted again';
CREATE TRIGGER note_restore BEFORE INSERT ON predrel._monitor
FOR EACH ROW WHEN (predrel._is_restoring()) EXECUTE FUNCTION predrel._note_restore();

-- OIDs do not survive a dump, so a monitor keeps the sources apart from the rest of its spec.
CREATE FUNCTION predrel._without_sources(definition jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN definition || jsonb_build_object('processes',
    (SELECT jsonb_agg(p - 'source' - 'parts' ORDER BY place)
     FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place)));
COMMENT ON FUNCTION predrel._without_sources IS 'a definition without the OIDs of its sources';

CREATE FUNCTION predrel._sources(definition jsonb) RETURNS regclass[] LANGUAGE sql IMMUTABLE
RETURN (SELECT array_agg((p ->> 'source')::oid::regclass ORDER BY place)
        FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place));
COMMENT ON FUNCTION predrel._sources IS 'the source of each process of a definition';

CREATE FUNCTION predrel._collect() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_collect';
COMMENT ON FUNCTION predrel._collect IS 'keeps a source row for its monitor until the commit';

-- The second kind is for an UPDATE that moves a row to another partition. A trigger that is there keeps its
-- name, since to rename it would lock out readers.
CREATE FUNCTION predrel._wanted_triggers(m predrel._monitor)
RETURNS TABLE (source regclass, name text, events text, process bigint)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT s.source,
           coalesce((SELECT min(tgname::text) FROM pg_trigger
                     WHERE tgrelid = s.source AND tgparentid = 0
                       AND tgname ~ format('^predrel_%s_[0-9]+_%s$', m.id, kind.name)),
                    format('predrel_%s_%s_%s', m.id, s.process, kind.name)),
           kind.events, s.process
    FROM (SELECT source, min(place)
          FROM unnest(m.sources) WITH ORDINALITY u(source, place) GROUP BY source) s(source, process)
    LEFT JOIN pg_class c ON c.oid = s.source
    JOIN (VALUES ('write', 'INSERT OR UPDATE'), ('move', 'DELETE')) kind(name, events)
        ON kind.name = 'write' OR c.relkind = 'p' OR c.relispartition
    WHERE m.triggers;
END;
COMMENT ON FUNCTION predrel._wanted_triggers IS 'the triggers that a monitor needs';

CREATE FUNCTION predrel._is_intact(m predrel._monitor) RETURNS boolean LANGUAGE sql STABLE
RETURN coalesce(m.definition = predrel._without_sources(predrel._definition(m.spec))
                AND m.sources = predrel._sources(predrel._definition(m.spec))
                AND m.owner = (SELECT owner FROM predrel.spec WHERE name = m.spec COLLATE "default"), false)
   AND (SELECT count(*) = 4 FROM pg_class c, unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) privilege
        WHERE c.oid = to_regclass(format('predrel_live.%I', m.spec)) AND relowner = m.owner
          AND has_table_privilege(m.owner, c.oid, privilege))
   AND NOT EXISTS (SELECT FROM predrel._wanted_triggers(m) w
                   WHERE NOT EXISTS (SELECT FROM pg_trigger t WHERE t.tgrelid = w.source AND t.tgname = w.name::name)
                      OR EXISTS (SELECT FROM pg_trigger t WHERE t.tgname = w.name::name AND t.tgenabled <> 'A'
                                 AND w.source IN (SELECT t.tgrelid UNION SELECT pg_partition_ancestors(t.tgrelid)))
                      OR EXISTS (SELECT FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid
                                 WHERE i.inhparent = w.source AND NOT c.relispartition));
COMMENT ON FUNCTION predrel._is_intact
    IS 'whether a monitor has its live table and its triggers, and its spec is unchanged';

CREATE VIEW predrel.missed WITH (security_barrier) AS
SELECT m.spec COLLATE "default", x.process, x.key, x.stamp, x.id, x.reason, x.detail, x.missed_at
FROM predrel._missed x JOIN predrel._monitor m ON m.id = x.monitor
WHERE pg_has_role(m.owner, 'USAGE');
COMMENT ON VIEW predrel.missed IS 'what your monitors could not use since their last refresh';

CREATE VIEW predrel.status WITH (security_barrier) AS
SELECT m.spec COLLATE "default", m.owner, m.lateness, m.skew, m.queued, m.triggers, m.notify, m.delay,
       s.keys, s.state_bytes, nullif(greatest(s.horizon, m.advanced), '-infinity') AS horizon,
       nullif(m.advanced, '-infinity') AS advanced,
       q.queue_length, x.missed_rows,
       x.missed_rows > 0 OR (q.queue_length > 0 AND NOT m.queued) OR NOT predrel._is_intact(m) AS stale
FROM predrel._monitor m,
LATERAL (SELECT count(key) AS keys, coalesce(sum(octet_length(state)), 0) AS state_bytes,
                CASE WHEN count(key) > 0 THEN min(horizon) FILTER (WHERE key IS NOT NULL)
                     ELSE min(horizon) END AS horizon
         FROM predrel._state WHERE monitor = m.id) s,
LATERAL (SELECT coalesce(sum(row_count), 0) AS queue_length FROM predrel._queue WHERE monitor = m.id) q,
LATERAL (SELECT count(*) AS missed_rows FROM predrel._missed WHERE monitor = m.id) x
WHERE pg_has_role(m.owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE');
COMMENT ON VIEW predrel.status IS 'your monitors: their settings, size, horizon and health';
