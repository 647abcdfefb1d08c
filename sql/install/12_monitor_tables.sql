
-- What monitors keep. C code knows these columns by their places.

CREATE FUNCTION predrel._session_settings() RETURNS text[]
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_session_settings';
COMMENT ON FUNCTION predrel._session_settings IS 'the names and values, in turn, of the settings that a monitor pins';

-- depth is kept for dumps of 1.0.0. A monitor with a history is maintained. repairs counts those of keys that are gone.
-- In src/pg/live/catalog, tags.h explains tags, plain_streams.h streams, and monitor_row.h wakings.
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
    settings text[] DEFAULT predrel._session_settings(),
    history interval,
    max_future interval,
    changes boolean,
    poll interval,
    repairs bigint,
    clock boolean,
    source_names text[],
    tags jsonb,
    streams jsonb,
    wakings integer
) WITH (fillfactor = 50);
CREATE INDEX _monitor_id_idx ON predrel._monitor (id);
COMMENT ON TABLE predrel._monitor IS 'each monitor, with its spec as it was when the monitor last caught up';
COMMENT ON SEQUENCE predrel._monitor_id_seq IS 'numbers the monitors';

-- src/core/live/key_present.h explains `present`, and src/pg/live/store/state_pages.h the last two columns. `due` is
-- what the clock will show when the key must be visited without a new row, and is NULL for never.
CREATE TABLE predrel._state (
    monitor integer,
    identity text COLLATE "C",
    key text,
    horizon timestamptz,
    state bytea,
    repairs bigint,
    present bytea,
    due timestamptz,
    rows_ahead bigint,
    has_fast_clock boolean,
    is_asleep boolean,
    last_page bigint,
    pages_checksum bigint,
    PRIMARY KEY (monitor, identity)
) WITH (fillfactor = 30, toast_tuple_target = 4000);
CREATE INDEX _state_due_idx ON predrel._state (monitor, due) WHERE due IS NOT NULL;
COMMENT ON TABLE predrel._state IS 'what a monitor still needs of the past, for each key';

-- src/pg/live/store/sleep_record.h explains it. The key's column is '' for specs without keys.
CREATE TABLE predrel._sleep (
    source regclass,
    key_column text COLLATE "C",
    identity text COLLATE "C",
    page integer,
    page_count integer NOT NULL,
    streams bytea NOT NULL,
    PRIMARY KEY (source, key_column, identity, page)
) WITH (fillfactor = 20, toast_tuple_target = 8000);
ALTER TABLE predrel._sleep ALTER streams SET STORAGE EXTERNAL;
COMMENT ON TABLE predrel._sleep IS 'the monitors that sleep for each key, and the last readings that they have skipped';

-- src/pg/live/store/asset_copy.h explains it.
CREATE TABLE predrel._asset (
    monitor integer,
    identity text COLLATE "C",
    key text,
    texts text[] NOT NULL,
    is_repeated boolean NOT NULL,
    PRIMARY KEY (monitor, identity)
);
COMMENT ON TABLE predrel._asset IS 'the attributes of each key, as a monitor last read them';

CREATE VIEW predrel._known_key WITH (security_barrier) AS
SELECT monitor, key FROM predrel._state JOIN predrel._monitor m ON m.id = monitor WHERE pg_has_role(m.owner, 'USAGE');
COMMENT ON VIEW predrel._known_key IS 'the keys that your monitors have a state for';

CREATE TABLE predrel._queue (monitor integer NOT NULL, row_count integer NOT NULL, batch bytea NOT NULL,
                             queued_at timestamptz);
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
COMMENT ON TABLE predrel._oldest IS 'takes rows from the dumps of release 1.1.0, and is never read';

CREATE TABLE predrel._state_part (
    monitor integer,
    identity text COLLATE "C",
    number bigint,
    bytes bytea NOT NULL,
    PRIMARY KEY (monitor, identity, number)
) WITH (toast_tuple_target = 8160);
COMMENT ON TABLE predrel._state_part IS 'the parts of the states that are too large to be rewritten whole';

CREATE TABLE predrel._checkpoint (
    monitor integer,
    identity text COLLATE "C",
    cut timestamptz,
    final_before timestamptz NOT NULL,
    state bytea NOT NULL,
    PRIMARY KEY (monitor, identity, cut)
);
COMMENT ON TABLE predrel._checkpoint
    IS 'earlier states of a monitor''s keys and the values of its groups, from which a repair starts';

CREATE TABLE predrel._present (monitor integer NOT NULL, newest timestamptz NOT NULL, came timestamptz NOT NULL,
                               history_from timestamptz NOT NULL);
CREATE INDEX _present_idx ON predrel._present (monitor, newest, history_from);
COMMENT ON TABLE predrel._present IS 'a monitor''s newest row or advance, and when that came';

-- sql/install/23_on_call.sql explains the next four.
CREATE TABLE predrel._change (
    monitor integer,
    change_id bigint,
    kind text NOT NULL,
    changed_at timestamptz NOT NULL,
    solution_id bigint,
    key text,
    start timestamptz,
    finish timestamptz,
    slots jsonb,
    actor text,
    note text,
    is_taken boolean NOT NULL DEFAULT false,
    is_shelved boolean NOT NULL DEFAULT false,
    PRIMARY KEY (monitor, change_id)
);
CREATE INDEX _change_waiting_idx ON predrel._change (monitor, change_id) WHERE NOT is_taken;
CREATE INDEX _change_solution_idx ON predrel._change (monitor, solution_id, change_id);
CREATE INDEX _change_time_idx ON predrel._change (monitor, changed_at);
COMMENT ON TABLE predrel._change IS 'the journal: the changes of live tables, and what operators have done';

CREATE TABLE predrel._ongoing (monitor integer, solution_id bigint, PRIMARY KEY (monitor, solution_id));
COMMENT ON TABLE predrel._ongoing IS 'the episodes that were raised, and have not ended';

CREATE TABLE predrel._unacknowledged (monitor integer, solution_id bigint, change_id bigint, start timestamptz NOT NULL,
                                      PRIMARY KEY (monitor, solution_id, change_id));
CREATE INDEX _unacknowledged_start_idx ON predrel._unacknowledged (monitor, start);
COMMENT ON TABLE predrel._unacknowledged IS 'the changes that have raised or escalated an alarm, and await an operator';

CREATE TABLE predrel._shelf (monitor integer NOT NULL, key text, until timestamptz NOT NULL);
CREATE INDEX _shelf_idx ON predrel._shelf (monitor);
COMMENT ON TABLE predrel._shelf IS 'the keys whose new alarms are held back; a NULL key stands for all';

CREATE SEQUENCE predrel._change_id_seq;
COMMENT ON SEQUENCE predrel._change_id_seq IS 'numbers the changes';

-- The key is '' for none.
CREATE TABLE predrel._dismissed (
    monitor integer NOT NULL,
    key text NOT NULL,
    finish timestamptz NOT NULL,
    solution_id bigint NOT NULL,
    span @extschema@.intervalts,
    spans @extschema@.intervalts[],
    ids text[],
    slots jsonb
);
CREATE INDEX _dismissed_idx ON predrel._dismissed (monitor, hashtext(key), finish);
CREATE INDEX _dismissed_solution_idx ON predrel._dismissed (monitor, solution_id);
COMMENT ON TABLE predrel._dismissed IS 'the finished rows that were deleted from maintained live tables';
CREATE VIEW predrel._dismissal WITH (security_barrier) AS
SELECT d.*, hashtext(d.key) AS key_hash
FROM predrel._dismissed d JOIN predrel._monitor m ON m.id = d.monitor WHERE pg_has_role(m.owner, 'USAGE');
COMMENT ON VIEW predrel._dismissal IS 'those of your monitors, for their repairs';

-- `ends` is NULL for a table that has been detached, and keeps its triggers. The chunk is 0 for rows that are gone.
-- `emptied` is what predrel._emptied_file gave when the chunk was listed.
CREATE TABLE predrel._chunk (monitor integer NOT NULL, chunk regclass NOT NULL, ends timestamptz, emptied oid);
CREATE INDEX _chunk_idx ON predrel._chunk (monitor, chunk);
COMMENT ON TABLE predrel._chunk IS 'the chunks of hypertables whose rows a monitor has had';

-- src/pg/live/store/marks.h explains it.
CREATE TABLE predrel._mark (
    monitor integer NOT NULL,
    process integer NOT NULL,
    key text COLLATE "C" NOT NULL,
    at timestamptz NOT NULL,
    row_hash bigint NOT NULL,
    digest bigint NOT NULL,
    ends timestamptz NOT NULL,
    row_count bigint NOT NULL
);
CREATE INDEX _mark_idx ON predrel._mark (monitor, process);
COMMENT ON TABLE predrel._mark IS 'digests of the rows that a polled monitor last read';

-- src/pg/live/store/old_marks.h explains it.
CREATE TABLE predrel._old_mark (monitor integer, at timestamptz, digest bigint NOT NULL, PRIMARY KEY (monitor, at));
COMMENT ON TABLE predrel._old_mark IS 'checksums of the history that lies before a polled monitor''s window';

-- The next two are not dumped, and name their database, so a restored or copied monitor stands still until it is used.
CREATE TABLE predrel._in_use (monitor integer NOT NULL, database oid NOT NULL);
CREATE INDEX _in_use_idx ON predrel._in_use (monitor, database);
COMMENT ON TABLE predrel._in_use IS 'the monitors that have been started or written to in this database';

-- `every` is 0 after predrel.stop_worker. An automatic worker runs only while a monitor needs it.
CREATE TABLE predrel._restart (database oid PRIMARY KEY, every interval NOT NULL,
                               is_automatic boolean NOT NULL DEFAULT false);
COMMENT ON TABLE predrel._restart IS 'says whether this database is to have a worker';

CREATE INDEX _missed_future_idx ON predrel._missed (monitor, stamp) WHERE reason = 'future';

-- They have no key, and would refuse deletes under a publication for all tables.
ALTER TABLE predrel._queue REPLICA IDENTITY FULL;
ALTER TABLE predrel._missed REPLICA IDENTITY FULL;
ALTER TABLE predrel._oldest REPLICA IDENTITY FULL;
ALTER TABLE predrel._present REPLICA IDENTITY FULL;
ALTER TABLE predrel._dismissed REPLICA IDENTITY FULL;
ALTER TABLE predrel._chunk REPLICA IDENTITY FULL;
ALTER TABLE predrel._mark REPLICA IDENTITY FULL;
ALTER TABLE predrel._shelf REPLICA IDENTITY FULL;
ALTER TABLE predrel._in_use REPLICA IDENTITY FULL;

SELECT pg_extension_config_dump('predrel._monitor', '');
SELECT pg_extension_config_dump('predrel._monitor_id_seq', '');
SELECT pg_extension_config_dump('predrel._state', '');
SELECT pg_extension_config_dump('predrel._sleep', '');
SELECT pg_extension_config_dump('predrel._asset', '');
SELECT pg_extension_config_dump('predrel._queue', '');
SELECT pg_extension_config_dump('predrel._missed', '');
SELECT pg_extension_config_dump('predrel._oldest', 'WHERE false');
SELECT pg_extension_config_dump('predrel._state_part', '');
SELECT pg_extension_config_dump('predrel._checkpoint', '');
SELECT pg_extension_config_dump('predrel._present', '');
SELECT pg_extension_config_dump('predrel._change', '');
SELECT pg_extension_config_dump('predrel._change_id_seq', '');
SELECT pg_extension_config_dump('predrel._ongoing', '');
SELECT pg_extension_config_dump('predrel._unacknowledged', '');
SELECT pg_extension_config_dump('predrel._shelf', '');
SELECT pg_extension_config_dump('predrel._dismissed', '');
SELECT pg_extension_config_dump('predrel._chunk', '');
SELECT pg_extension_config_dump('predrel._mark', '');
SELECT pg_extension_config_dump('predrel._old_mark', '');

CREATE FUNCTION predrel._names_of(sources regclass[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT (SELECT relnamespace::regnamespace || '.' || quote_ident(relname)
                         FROM pg_class WHERE oid = source)
                 FROM unnest(sources) WITH ORDINALITY s(source, place) ORDER BY place);
END $$;
COMMENT ON FUNCTION predrel._names_of IS 'the names that a monitor''s sources have now';

CREATE FUNCTION predrel._with_clock(m predrel._monitor) RETURNS predrel._monitor
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF m.history IS NULL OR m.clock IS NOT NULL THEN
        RETURN m;
    END IF;
    m.source_names := predrel._names_of(m.sources);
    m.clock := m.delay IS NOT NULL OR (m.poll IS NULL AND m.advanced = '-infinity');
    IF m.skew = '1 min' THEN
        m.skew := '0';
        RAISE WARNING 'the monitor of spec "%" gets the new default skew, 0', m.spec
            USING HINT = 'Its alarms no longer wait for other streams. To keep the wait, call predrel.maintain.';
    END IF;
    IF NOT m.clock AND m.poll IS NULL THEN
        RAISE WARNING 'the monitor of spec "%" gets clock => false, since it has been advanced', m.spec
            USING HINT = 'To have time pass without predrel.advance, call predrel.maintain.';
    END IF;
    RETURN m;
END $$;
COMMENT ON FUNCTION predrel._with_clock IS 'gives a monitor of release 1.1.0 the settings that it has since 2.0.0';

CREATE FUNCTION predrel._note_restore() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.restored := true;
    NEW.wakings := coalesce(NEW.wakings, 0) % 2147483647 + 1;
    RETURN predrel._with_clock(NEW);
END $$;
COMMENT ON FUNCTION predrel._note_restore
    IS 'marks a monitor that comes from a dump, so that the same dump''s rows are not counted again';
CREATE TRIGGER note_restore BEFORE INSERT ON predrel._monitor
FOR EACH ROW WHEN (predrel._is_restoring()) EXECUTE FUNCTION predrel._note_restore();

-- OIDs do not survive a dump, so a monitor keeps the sources apart from the rest of its spec.
CREATE FUNCTION predrel._without_sources(definition jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN definition || jsonb_build_object('processes',
        (SELECT jsonb_agg(p - 'source' - 'parts' ORDER BY place)
         FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place)));
END $$;
COMMENT ON FUNCTION predrel._without_sources IS 'a definition without the OIDs of its sources';

CREATE FUNCTION predrel._sources(definition jsonb) RETURNS regclass[]
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT array_agg(CASE WHEN p ? 'formula' THEN 0 ELSE (p ->> 'source')::oid END::regclass ORDER BY place)
            FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place));
END $$;
COMMENT ON FUNCTION predrel._sources IS 'the source of each process of a definition, with 0 for a formula';

CREATE FUNCTION predrel._collect() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_collect';
COMMENT ON FUNCTION predrel._collect IS 'keeps a source row for its monitors until the commit';

-- src/pg/live/catalog/watched.h explains it. pg_trigger grows with each live table, so this function and those below
-- must not keep a plan that reads all of it. PostgreSQL 18 may hash an EXISTS under OR even so, but no scalar subquery.
CREATE FUNCTION predrel._acting_trigger(source regclass, suffix text) RETURNS name LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT tgname FROM pg_trigger WHERE tgrelid = source AND tgparentid = 0
              AND tgname ~ format('^predrel_[0-9][0-9_]*%s$', suffix) ORDER BY tgname LIMIT 1);
END $$;
COMMENT ON FUNCTION predrel._acting_trigger IS 'the trigger of one kind that serves all monitors of a table, or NULL';

-- A plain monitor needs the second kind only for an UPDATE that moves a row to another partition. A trigger is named
-- after the first monitor that needed it.
CREATE FUNCTION predrel._wanted_triggers(m predrel._monitor)
RETURNS TABLE (source regclass, name text, events text, process bigint)
LANGUAGE plpgsql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT s.source, coalesce(predrel._acting_trigger(s.source, kind.name)::text COLLATE "default",
                              -- A partition can have triggers of its own beside those that it inherits.
                              format('predrel_%s_%s_%s', m.id, CASE WHEN pg_partition_root(s.source) IS NULL
                                     THEN s.process ELSE s.source::oid::bigint END, kind.name)),
           kind.events, s.process
    FROM (SELECT u.source, min(place) FROM unnest(m.sources) WITH ORDINALITY u(source, place)
          WHERE u.source <> 0 GROUP BY u.source) s(source, process)
    JOIN (VALUES ('write', 'INSERT OR UPDATE'), ('move', 'DELETE')) kind(name, events)
        ON kind.name = 'write' OR m.history IS NOT NULL
           OR (SELECT relkind = 'p' OR relispartition FROM pg_class WHERE oid = s.source)
    WHERE m.triggers;
END $$;
COMMENT ON FUNCTION predrel._wanted_triggers IS 'the triggers that a monitor needs';

CREATE FUNCTION predrel._broken_triggers(m predrel._monitor)
RETURNS TABLE (source regclass, name text, events text)
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY
    SELECT w.source, w.name, w.events FROM predrel._wanted_triggers(m) w
    WHERE (SELECT tgfoid FROM pg_trigger WHERE (tgrelid, tgname) = (w.source, w.name::name))
              IS DISTINCT FROM 'predrel._collect'::regproc
       OR EXISTS (SELECT FROM (SELECT w.source UNION SELECT relid FROM pg_partition_tree(w.source)
                               UNION SELECT chunk FROM predrel._chunk WHERE monitor = m.id AND ends NOTNULL) t(part)
                  WHERE (SELECT tgenabled FROM pg_trigger WHERE (tgrelid, tgname) = (part, w.name::name)) <> 'A');
END $$;
COMMENT ON FUNCTION predrel._broken_triggers IS 'those of them that are missing, or do not fire always';

CREATE FUNCTION predrel._unguarded_tables(m predrel._monitor) RETURNS SETOF regclass
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY
    SELECT DISTINCT part
    FROM unnest(m.sources) source, LATERAL (SELECT source UNION SELECT relid FROM pg_partition_tree(source)) t(part)
    WHERE m.triggers AND m.history IS NOT NULL AND (SELECT relkind FROM pg_class WHERE oid = part) = 'r'
      AND (SELECT tgenabled FROM pg_trigger
           WHERE tgrelid = part AND tgname = predrel._acting_trigger(part, 'truncate')) IS DISTINCT FROM 'A';
END $$;
COMMENT ON FUNCTION predrel._unguarded_tables IS 'the tables whose TRUNCATE a maintained monitor would not notice';

-- TimescaleDB copies a hypertable's triggers to its chunks, but not that they fire always.
CREATE FUNCTION predrel._unwatched_parents(m predrel._monitor) RETURNS SETOF regclass
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = ANY (m.sources::oid[])) THEN
        RETURN;
    END IF;
    RETURN QUERY
    SELECT i.inhparent::regclass
    FROM predrel._wanted_triggers(m) w JOIN pg_inherits i ON i.inhparent = w.source
    JOIN pg_class c ON c.oid = i.inhrelid AND NOT c.relispartition
    WHERE (SELECT tgenabled IN ('A', 'O') FROM pg_trigger WHERE (tgrelid, tgname) = (c.oid, w.name::name)) IS NOT TRUE
       OR EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid);
END $$;
COMMENT ON FUNCTION predrel._unwatched_parents IS 'the sources that have a child without a monitor''s triggers';

-- Roles that may see a monitor's status need not see its spec.
CREATE FUNCTION predrel._is_intact(monitor_id integer) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off
BEGIN ATOMIC
    SELECT coalesce(m.definition = predrel._without_sources(stored) AND m.sources = predrel._sources(stored)
                    AND m.owner = predrel._owner_of(m.spec COLLATE "default"), false)
       AND (SELECT count(*) = 4 FROM pg_class c, unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) privilege
            WHERE c.oid = to_regclass(format('predrel_live.%I', m.spec)) AND relowner = m.owner
              AND has_table_privilege(m.owner, c.oid, privilege)
              AND EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (c.oid, 'start')))
       AND NOT EXISTS (SELECT FROM predrel._broken_triggers(m))
       AND NOT EXISTS (SELECT FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
                       WHERE m.triggers AND t.tgrelid = ANY (m.sources::oid[]) AND proname = 'citus_truncate_trigger')
       AND NOT EXISTS (SELECT FROM unnest(m.sources, m.source_names) s(source, name)
                       WHERE m.history IS NOT NULL AND to_regclass(name) <> source)
       AND NOT EXISTS (SELECT FROM predrel._unwatched_parents(m))
       AND NOT EXISTS (SELECT FROM predrel._unguarded_tables(m))
    FROM predrel._monitor m, predrel._definition(m.spec COLLATE "default") stored WHERE m.id = monitor_id;
END;
COMMENT ON FUNCTION predrel._is_intact
    IS 'whether a monitor has its live table and its triggers, and its spec and the names in it are unchanged';

CREATE FUNCTION predrel._history_start(history interval, newest timestamptz, came timestamptz) RETURNS timestamptz
LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'predrel_history_start';
COMMENT ON FUNCTION predrel._history_start IS 'where the history begins by now, if nothing newer has come';

CREATE VIEW predrel._history AS
SELECT m.id AS monitor,
       (SELECT nullif(greatest(max(p.history_from) OVER (),
                               predrel._history_start(coalesce(m.history, '7 days'), p.newest, p.came)), '-infinity')
        FROM predrel._present p WHERE monitor = m.id
        ORDER BY p.newest DESC, p.history_from DESC LIMIT 1) AS history_from
FROM predrel._monitor m;
COMMENT ON VIEW predrel._history IS 'where each monitor''s history begins';
