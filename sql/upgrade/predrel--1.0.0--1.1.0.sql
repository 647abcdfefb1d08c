\echo Use "ALTER EXTENSION predrel UPDATE" to load this file. \quit

-- sql/install/ explains each object. A test checks that both scripts give the same catalog.
SET LOCAL search_path = pg_catalog, pg_temp;

DROP EVENT TRIGGER predrel_alter;
DROP FUNCTION predrel._note_alteration;

CREATE FUNCTION predrel._revoke_defaults(kind text, object text, privileges aclitem[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    role_name text;
BEGIN
    FOR role_name IN
        SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM aclexplode(privileges) a, pg_default_acl d, aclexplode(d.defaclacl) given
        WHERE d.defaclrole = a.grantor AND (given.grantee, given.privilege_type) = (a.grantee, a.privilege_type)
          AND a.grantee <> a.grantor
    LOOP
        EXECUTE format('REVOKE ALL ON %s %s FROM %s', kind, object, role_name);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._revoke_defaults IS 'takes back what default privileges gave on a new object';

ALTER TABLE predrel.process
    ALTER stamp DROP NOT NULL,
    ADD value text, ADD formula text, ADD split_by text, ADD shift_start interval, ADD shift_end interval,
    ADD measures jsonb, ADD keep_if text, ADD cooldown interval, ADD optional boolean,
    DROP CONSTRAINT source_is_given,
    ADD CONSTRAINT source_is_given CHECK (source IS NOT NULL OR dropped_source IS NOT NULL OR formula IS NOT NULL),
    ADD CONSTRAINT stamp_is_given CHECK (stamp IS NOT NULL OR formula IS NOT NULL);
COMMENT ON TABLE predrel.process IS 'one stream of a spec: intervals or a signal, from a source or a formula';

ALTER TABLE predrel.relation ADD condition text;

CREATE OR REPLACE FUNCTION predrel._is_restoring() RETURNS boolean
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_is_restoring';

CREATE OR REPLACE FUNCTION predrel._require_owner(spec_name text, owner regrole) RETURNS void
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_require_owner';
COMMENT ON FUNCTION predrel._require_owner IS 'raises an error unless the current role may act as the owner';

CREATE FUNCTION predrel._lock_spec(spec_name text, owner regrole) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_lock_spec';
COMMENT ON FUNCTION predrel._lock_spec IS 'keeps others from editing or monitoring a spec of the current role';

CREATE OR REPLACE FUNCTION predrel._guard_spec() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP <> 'INSERT' THEN
        PERFORM predrel._lock_spec(OLD.name, OLD.owner);
    END IF;
    IF TG_OP <> 'DELETE' THEN
        PERFORM predrel._require_owner(NEW.name, NEW.owner);
    END IF;
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;

CREATE OR REPLACE FUNCTION predrel._forget_dropped_sources() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' AS $$
DECLARE
    gone regclass;
BEGIN
    FOR gone IN SELECT DISTINCT source FROM predrel.process
                WHERE source IS NOT NULL AND NOT EXISTS (SELECT FROM pg_class WHERE oid = source)
    LOOP
        UPDATE predrel.process SET source = NULL, dropped_source = coalesce(
            (SELECT object_identity FROM pg_event_trigger_dropped_objects()
             WHERE classid = 'pg_class'::regclass AND objid = gone AND objsubid = 0), gone::text)
        WHERE source = gone;
    END LOOP;
EXCEPTION WHEN lock_not_available OR serialization_failure THEN
    NULL;
END $$;
ALTER EVENT TRIGGER predrel_drop ENABLE ALWAYS;

CREATE FUNCTION predrel.episodes(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                 keys text[] DEFAULT NULL, process text DEFAULT NULL, mode text DEFAULT NULL,
                                 as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                                 max_solutions bigint DEFAULT NULL)
RETURNS TABLE (key text, start timestamptz, finish timestamptz, slots jsonb, span @extschema@.intervalts,
               spans @extschema@.intervalts[], ids text[], verdict predrel.verdict)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_episodes';
COMMENT ON FUNCTION predrel.episodes IS 'the solutions of a stored spec, with their values and measures';

CREATE FUNCTION predrel.match_episodes(pattern text, query text, mode text DEFAULT 'all', options jsonb DEFAULT NULL,
                                       as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                                       max_solutions bigint DEFAULT NULL)
RETURNS TABLE (key text, start timestamptz, finish timestamptz, slots jsonb, span @extschema@.intervalts,
               spans @extschema@.intervalts[], ids text[], verdict predrel.verdict)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_match_episodes';
COMMENT ON FUNCTION predrel.match_episodes IS 'the same as predrel.episodes, for a pattern and a query';

CREATE FUNCTION predrel._detect_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'detect_support';
COMMENT ON FUNCTION predrel._detect_support IS 'for the planner';
ALTER FUNCTION predrel.detect SUPPORT predrel._detect_support;
ALTER FUNCTION predrel.match SUPPORT predrel._detect_support;
ALTER FUNCTION predrel.episodes SUPPORT predrel._detect_support;
ALTER FUNCTION predrel.match_episodes SUPPORT predrel._detect_support;

CREATE FUNCTION predrel._field(spec text, process text, mention integer, field text) RETURNS text[]
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_field';
COMMENT ON FUNCTION predrel._field IS 'the path in slots to the value or a measure of one slot of a process';

CREATE FUNCTION predrel._session_settings() RETURNS text[] LANGUAGE sql STABLE
RETURN ARRAY(SELECT unnest(ARRAY[name, setting]) FROM pg_settings
             WHERE name = ANY ('{array_nulls, backslash_quote, default_text_search_config, lc_monetary, lc_numeric,
                 lc_time, quote_all_identifiers, timezone_abbreviations, transform_null_equals, xmlbinary, xmloption}')
                OR (name ~ '^(?!plpgsql).*[.]' AND context = 'user' AND vartype <> 'string'));
COMMENT ON FUNCTION predrel._session_settings IS 'the names and values, in turn, of the settings that a monitor pins';

ALTER TABLE predrel._monitor ADD settings text[];
ALTER TABLE predrel._monitor ALTER settings SET DEFAULT predrel._session_settings();
UPDATE predrel._monitor SET settings = DEFAULT;

CREATE TABLE predrel._oldest (monitor integer NOT NULL, source regclass NOT NULL, start timestamptz NOT NULL);
CREATE INDEX _oldest_idx ON predrel._oldest (monitor, source, start);
COMMENT ON TABLE predrel._oldest IS 'how far back the rows went that a monitor has taken from each source';
ALTER TABLE predrel._oldest REPLICA IDENTITY FULL;
SELECT pg_extension_config_dump('predrel._oldest', '');

CREATE OR REPLACE FUNCTION predrel._wanted_triggers(m predrel._monitor)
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

CREATE OR REPLACE FUNCTION predrel._is_intact(m predrel._monitor) RETURNS boolean LANGUAGE sql STABLE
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

CREATE OR REPLACE VIEW predrel.status WITH (security_barrier) AS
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

CREATE OR REPLACE FUNCTION predrel._claim_spec(spec_name text, caller oid) RETURNS oid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    spec_owner regrole := (SELECT owner FROM predrel.spec WHERE name = spec_name);
BEGIN
    IF spec_owner IS NULL THEN
        PERFORM predrel._report_unknown_spec(spec_name);
    ELSIF NOT pg_has_role(caller, spec_owner, 'USAGE') THEN
        RAISE 'must be owner of spec "%"', spec_name
            USING ERRCODE = 'insufficient_privilege', DETAIL = format('Its owner is %s.', spec_owner),
                  HINT = 'A monitor runs as the owner of its spec.';
    END IF;
    PERFORM predrel._lock_spec(spec_name, spec_owner);
    PERFORM FROM predrel.spec WHERE name = spec_name AND owner = spec_owner;
    RETURN CASE WHEN FOUND THEN spec_owner::oid ELSE predrel._claim_spec(spec_name, caller) END;
END $$;

CREATE OR REPLACE FUNCTION predrel._add_live_table(spec_name text, owner regrole, earlier_owner regrole) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_name text := format('predrel_live.%I', spec_name);
    table_owner regrole := (SELECT relowner FROM pg_class WHERE oid = to_regclass(table_name));
    helper_name text := concat('_', replace(gen_random_uuid()::text, '-', ''));
BEGIN
    IF table_owner IS NULL THEN
        -- Default names for the index and the sequence could be those of other specs.
        EXECUTE format('CREATE TABLE %s (
                            key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
                            verdict predrel.verdict,
                            solution_id bigint GENERATED BY DEFAULT AS IDENTITY (SEQUENCE NAME predrel_live.%I)
                                CONSTRAINT %I PRIMARY KEY,
                            detected_at timestamptz DEFAULT clock_timestamp())',
                       table_name, helper_name || '_seq', helper_name || '_pkey');
        EXECUTE format('COMMENT ON TABLE %s IS %L', table_name, 'the solutions that a monitor has found');
        PERFORM predrel._revoke_defaults('TABLE', oid::regclass::text, relacl) FROM pg_class
        WHERE oid IN (table_name::regclass, format('predrel_live.%I', helper_name || '_seq')::regclass);
    -- Another role's table could bring triggers, which would run as this owner.
    ELSIF table_owner <> owner AND table_owner IS DISTINCT FROM earlier_owner THEN
        RAISE 'table % exists, and belongs to %', table_name, table_owner
            USING ERRCODE = 'duplicate_table',
                  HINT = 'Have it dropped or renamed, or give the spec another name. '
                         'If you trust what is in it, make the spec''s owner its owner.';
    END IF;
    IF table_owner IS DISTINCT FROM owner THEN
        EXECUTE format('ALTER TABLE %s OWNER TO %s', table_name, owner);
    END IF;
END $$;

CREATE FUNCTION predrel._drop_stray_triggers(m predrel._monitor, tables regclass[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
BEGIN
    FOR t IN SELECT tgname, tgrelid::regclass FROM pg_trigger
             WHERE tgfoid = 'predrel._collect'::regproc AND tgparentid = 0 AND tgrelid = ANY (tables)
               AND position(convert_to(m.spec, getdatabaseencoding()) || '\x00'::bytea IN tgargs) = 1
               AND (tgrelid, tgname::text) NOT IN (SELECT source, name FROM predrel._wanted_triggers(m))
             ORDER BY tgrelid
    LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', t.tgname, t.tgrelid);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._drop_stray_triggers
    IS 'drops the triggers on these tables that name a monitor''s spec, and that it does not need';

CREATE OR REPLACE FUNCTION predrel._drop_triggers(spec_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    m predrel._monitor := (SELECT x FROM predrel._monitor x WHERE spec = spec_name);
BEGIN
    m.triggers := false;
    PERFORM predrel._drop_stray_triggers(m, m.sources);
END $$;

CREATE FUNCTION predrel._place_triggers(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
BEGIN
    PERFORM predrel._drop_stray_triggers(m, m.sources);
    FOR t IN SELECT * FROM predrel._wanted_triggers(m) ORDER BY source LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER %s ON %s
                        FOR EACH ROW EXECUTE FUNCTION predrel._collect(%L, %L)',
                       t.name, t.events, t.source, m.spec, t.process);
        -- Logical replication fires no others.
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', t.source, t.name);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._place_triggers IS 'gives a monitor''s sources the triggers that it needs';

CREATE FUNCTION predrel._stop_writers(spec_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source regclass;
BEGIN
    FOR source IN SELECT c.oid FROM predrel._monitor m JOIN pg_class c ON c.oid = ANY (m.sources)
                  WHERE m.spec = spec_name AND m.triggers ORDER BY c.oid
    LOOP
        EXECUTE format('LOCK %s IN SHARE ROW EXCLUSIVE MODE', source);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._stop_writers IS 'waits for those who write to a monitor''s sources, and keeps others out';

CREATE OR REPLACE FUNCTION predrel._add_monitor(spec_name text, lateness interval, skew interval, queued boolean,
    triggers boolean, notify boolean, delay interval, types text, advanced timestamptz,
    earlier_owner regrole DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    current_definition jsonb := predrel._definition(spec_name);
    source_list regclass[] := predrel._sources(current_definition);
    m predrel._monitor;
BEGIN
    IF EXISTS (SELECT FROM predrel._monitor WHERE spec = spec_name) THEN
        RAISE 'spec "%" already has a monitor', spec_name
            USING ERRCODE = 'duplicate_object',
                  HINT = 'predrel.refresh applies changes of the spec. '
                         'For other settings, call predrel.unmonitor first.';
    END IF;
    INSERT INTO predrel._monitor
    VALUES (spec_name, DEFAULT, (SELECT owner FROM predrel.spec WHERE name = spec_name),
            predrel._without_sources(current_definition), source_list, types,
            lateness, skew, queued, triggers, notify, delay, 1, advanced, false)
    RETURNING * INTO m;
    PERFORM predrel._add_live_table(spec_name, m.owner, earlier_owner);
    PERFORM predrel._place_triggers(m);
END $$;

CREATE OR REPLACE FUNCTION predrel._remove_monitor(spec_name text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    WITH m AS (DELETE FROM predrel._monitor WHERE spec = spec_name RETURNING id),
         s AS (DELETE FROM predrel._state WHERE monitor = (SELECT id FROM m)),
         o AS (DELETE FROM predrel._oldest WHERE monitor = (SELECT id FROM m)),
         q AS (DELETE FROM predrel._queue WHERE monitor = (SELECT id FROM m))
    DELETE FROM predrel._missed WHERE monitor = (SELECT id FROM m);
END;

CREATE OR REPLACE FUNCTION predrel._renew_monitor(spec_name text, new_types text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    earlier predrel._monitor := (SELECT x FROM predrel._monitor x WHERE spec = spec_name);
    current_definition jsonb := predrel._definition(spec_name);
    source_list regclass[] := predrel._sources(current_definition);
    m predrel._monitor;
BEGIN
    -- Partitions inherit triggers by name, so within one family the old ones must go first.
    IF EXISTS (SELECT FROM unnest(source_list) added, unnest(earlier.sources) had
               WHERE added <> ALL (earlier.sources) AND pg_partition_root(added) = pg_partition_root(had)) THEN
        PERFORM predrel._drop_triggers(spec_name);
    END IF;
    UPDATE predrel._monitor
    SET owner = (SELECT owner FROM predrel.spec WHERE name = spec_name), types = new_types,
        definition = predrel._without_sources(current_definition), sources = source_list
    WHERE spec = spec_name RETURNING * INTO m;
    PERFORM predrel._add_live_table(spec_name, m.owner, earlier.owner);
    PERFORM predrel._place_triggers(m);
END $$;
COMMENT ON FUNCTION predrel._renew_monitor
    IS 'brings a monitor whose spec, triggers or live table have changed up to date, but for its state';

CREATE OR REPLACE FUNCTION predrel._clear_missed(spec_name text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE predrel._monitor SET restored = false, settings = DEFAULT WHERE spec = spec_name;
    DELETE FROM predrel._missed WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = spec_name);
END;

CREATE EVENT TRIGGER predrel_alter ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER TYPE', 'CREATE FOREIGN TABLE', 'CREATE FUNCTION', 'ALTER FUNCTION', 'ALTER ROUTINE',
             'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER FOREIGN TABLE', 'ALTER SEQUENCE')
EXECUTE FUNCTION predrel._watch_alterations();
ALTER EVENT TRIGGER predrel_alter ENABLE ALWAYS;

COMMENT ON EVENT TRIGGER predrel_alter IS 'finds the commands that change rows without a trigger';

CREATE FUNCTION predrel._guard_live_schema() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command record;
BEGIN
    FOR command IN
        SELECT * FROM pg_event_trigger_ddl_commands() c
        LEFT JOIN pg_extension e ON c.object_type = 'extension' AND pg_has_role(e.extowner, 'USAGE')
        JOIN pg_namespace n ON n.nspname = c.schema_name OR n.oid = e.extnamespace
        WHERE n.nspname = 'predrel_live' AND NOT pg_has_role(n.nspowner, 'USAGE')
          AND c.object_type NOT IN ('index', 'trigger', 'rule', 'policy', 'table constraint')
          AND (c.classid <> 'pg_class'::regclass OR c.command_tag ~ '^(CREATE|SELECT|IMPORT)')
    LOOP
        RAISE 'permission denied to put % % in schema predrel_live', command.object_type, command.object_identity
            USING ERRCODE = 'insufficient_privilege', HINT = 'It is for live tables and their indexes.';
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._guard_live_schema IS 'keeps schema predrel_live for live tables and their indexes';

CREATE EVENT TRIGGER predrel_live_guard ON ddl_command_end EXECUTE FUNCTION predrel._guard_live_schema();
ALTER EVENT TRIGGER predrel_live_guard ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER predrel_live_guard IS 'keeps schema predrel_live for live tables and their indexes';

CREATE FUNCTION predrel._relay(call text)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_relay';
COMMENT ON FUNCTION predrel._relay
    IS 'on a shard: the result of a call as key, and the level, text, detail and hint of each message as ids';

CREATE OR REPLACE FUNCTION predrel._command(servers text[], calls text[]) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    answer record;
BEGIN
    FOR answer IN
        SELECT *, format('shard "%s": %s', server, concat_ws(' ', ids[2] || '.', nullif(ids[3], ''))) AS message,
               coalesce(nullif(ids[4], ''), 'The server''s log may say more.') AS hint
        FROM predrel._gather(servers,
                             ARRAY(SELECT format('SELECT * FROM predrel._relay(%L)', call) FROM unnest(calls) call))
    LOOP
        IF answer.ids IS NULL THEN
            RETURN NEXT answer.key;
        ELSIF answer.ids[1] = 'warning' THEN
            RAISE WARNING '%', answer.message USING HINT = answer.hint;
        ELSE
            RAISE NOTICE '%', answer.message USING HINT = answer.hint;
        END IF;
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._command IS 'calls a function on each server, and passes on the results and the warnings';

CREATE OR REPLACE FUNCTION predrel._keep_copies_in_step() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name_column text := CASE TG_TABLE_NAME WHEN 'spec' THEN 'name' ELSE 'spec' END;
    spec_name text;
    server text;
BEGIN
    FOR server IN SELECT jsonb_array_elements_text(to_jsonb(OLD) -> 'servers') WHERE to_jsonb(OLD) ->> 'layout' = 'key'
                  EXCEPT SELECT unnest(servers) FROM predrel.spec
                      WHERE name = to_jsonb(OLD) ->> name_column AND layout = 'key'
    LOOP
        BEGIN
            PERFORM predrel._command(ARRAY[server], ARRAY[format('predrel._store_copy(%L, NULL)', OLD.name)]);
        EXCEPTION WHEN OTHERS THEN
            RAISE WARNING 'a copy of spec "%" is left on %', OLD.name, SQLERRM USING HINT = 'Delete it there.';
        END;
    END LOOP;
    FOR spec_name IN
        SELECT name FROM predrel.spec
        WHERE name IN (to_jsonb(OLD) ->> name_column, to_jsonb(NEW) ->> name_column) AND layout = 'key'
          AND NOT EXISTS (SELECT FROM predrel.process WHERE spec = spec.name AND source IS NULL AND formula IS NULL)
    LOOP
        IF md5(spec_name || predrel._definition(spec_name)::text)
           IS DISTINCT FROM current_setting('predrel.sent', true) THEN
            PERFORM predrel._send_copies(spec_name);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

CREATE FUNCTION predrel._shard_detect(spec text, since timestamptz, until timestamptz, keys text[], process text,
                                      mode text, as_of timestamptz, maybe boolean, max_solutions bigint)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_shard_episodes';
COMMENT ON FUNCTION predrel._shard_detect(text, timestamptz, timestamptz, text[], text, text, timestamptz, boolean,
                                          bigint) IS 'on a shard: its episodes and its keys';

CREATE OR REPLACE FUNCTION predrel._add_live_view(spec_name text) RETURNS oid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s predrel.spec := (SELECT x FROM predrel.spec x WHERE name = spec_name);
    view_name text := format('predrel_live.%I', spec_name);
    is_new boolean := to_regclass(view_name) IS NULL;
    server text;
    table_name text;
    selects text[];
BEGIN
    IF EXISTS (SELECT FROM pg_class WHERE oid = to_regclass(view_name)
                                      AND (relkind <> 'v' OR relowner <> s.owner)) THEN
        RAISE '% exists already', view_name USING ERRCODE = 'duplicate_table', HINT = 'Have it dropped or renamed.';
    END IF;
    FOREACH server IN ARRAY s.servers LOOP
        table_name := format('predrel_live.%I', concat('_', md5(ARRAY[spec_name, server, s.owner::text]::text)));
        IF to_regclass(table_name) IS NULL THEN
            EXECUTE format('CREATE FOREIGN TABLE %s (
                                key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
                                verdict predrel.verdict, solution_id bigint, detected_at timestamptz)
                            SERVER %I OPTIONS (schema_name %L, table_name %L, async_capable %L, fetch_size %L)',
                           table_name, server, 'predrel_live', spec_name, 'true', '5000');
            EXECUTE format('COMMENT ON FOREIGN TABLE %s IS %L', table_name,
                           format('the part of %s on server %I', view_name, server));
            PERFORM predrel._revoke_defaults('TABLE', table_name, relacl)
            FROM pg_class WHERE oid = table_name::regclass;
            EXECUTE format('ALTER FOREIGN TABLE %s OWNER TO %s', table_name, s.owner);
        ELSIF (SELECT relowner FROM pg_class WHERE oid = table_name::regclass) <> s.owner THEN
            RAISE '% exists already', table_name USING ERRCODE = 'duplicate_table', HINT = 'Have it dropped.';
        END IF;
        selects := selects || format('SELECT *, %L::text AS shard FROM %s', server, table_name);
    END LOOP;
    EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', view_name, array_to_string(selects, ' UNION ALL '));
    PERFORM predrel._revoke_defaults('TABLE', view_name, relacl)
    FROM pg_class WHERE oid = view_name::regclass AND is_new;
    EXECUTE format('ALTER VIEW %s OWNER TO %s', view_name, s.owner);
    RETURN to_regclass(view_name);
END $$;

CREATE FUNCTION predrel._check_fields(object jsonb, known text[], subject text) RETURNS void
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_check_fields';
COMMENT ON FUNCTION predrel._check_fields IS 'raises an error unless the value is an object with only these fields';

CREATE FUNCTION predrel._fields(relation regclass) RETURNS text[] LANGUAGE sql STABLE
RETURN ARRAY(SELECT attname::text FROM pg_attribute
             WHERE attrelid = relation AND attnum > 0 AND attname NOT IN ('spec', 'name', 'dropped_source')
             ORDER BY attnum);
COMMENT ON FUNCTION predrel._fields IS 'the columns of a spec table that a definition can give';

CREATE FUNCTION predrel._source_named(source text, path text) RETURNS oid
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    unused text := set_config('search_path', path, true);
    found_source pg_catalog.oid := pg_catalog.regclassin(pg_catalog.textout(source));
BEGIN
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    RETURN found_source;
END $$;
COMMENT ON FUNCTION predrel._source_named IS 'the table that a name means under a search path';

CREATE FUNCTION predrel._defined_processes(spec_name text, definition jsonb, path text) RETURNS predrel.process[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    defaults jsonb := jsonb_build_object('source', definition -> 'source', 'stamp', definition -> 'stamp',
                                         'key', definition -> 'key', 'id', definition -> 'id');
    process_name text;
    fields jsonb;
    processes predrel.process[] := '{}';
BEGIN
    IF jsonb_typeof(definition -> 'processes') IS DISTINCT FROM 'object' THEN
        RAISE 'the definition of spec "%" needs an object "processes"', spec_name
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Write it like {"processes": {"hot": {"holds": "temp > 50"}}}.';
    END IF;
    FOR process_name, fields IN SELECT * FROM jsonb_each(definition -> 'processes') LOOP
        fields := CASE jsonb_typeof(fields) WHEN 'string' THEN jsonb_build_object('formula', fields) ELSE fields END;
        PERFORM predrel._check_fields(fields, predrel._fields('predrel.process'), format('process "%s"', process_name));
        IF fields ->> 'formula' IS NULL THEN
            fields := defaults || fields;
            IF fields ->> 'source' IS NULL OR fields ->> 'stamp' IS NULL THEN
                RAISE 'process "%" has no %', process_name,
                    CASE WHEN fields ->> 'source' IS NULL THEN 'source' ELSE 'stamp' END
                    USING ERRCODE = 'invalid_parameter_value',
                          HINT = 'Give it one, or give one at the top of the definition, or give it a formula.';
            END IF;
        END IF;
        processes := processes || jsonb_populate_record(NULL::predrel.process,
            '{"sampled": false, "absent": false}' || jsonb_strip_nulls(fields) || jsonb_build_object(
                'spec', spec_name, 'name', process_name, 'source', predrel._source_named(fields ->> 'source', path)));
    END LOOP;
    RETURN ARRAY(SELECT p FROM unnest(processes) p ORDER BY ordinal, name COLLATE "C");
END $$;
COMMENT ON FUNCTION predrel._defined_processes IS 'the rows of predrel.process that a definition stands for, in order';

CREATE FUNCTION predrel._defined_relations(spec_name text, definition jsonb) RETURNS predrel.relation[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listed jsonb := coalesce(nullif(definition -> 'relations', 'null'), '[]');
BEGIN
    IF jsonb_typeof(listed) <> 'array' THEN
        RAISE 'relations of spec "%" must be a list, not %', spec_name, listed
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Write them like [{"a": "hot", "relations": "overlaps", "b": "smoky"}].';
    END IF;
    PERFORM predrel._check_fields(fields, predrel._fields('predrel.relation'), 'a relation')
    FROM jsonb_array_elements(listed) fields;
    RETURN ARRAY(SELECT jsonb_populate_record(NULL::predrel.relation, '{"relations": "any"}'
                                              || jsonb_strip_nulls(fields) || jsonb_build_object('spec', spec_name))
                 FROM jsonb_array_elements(listed) fields);
END $$;
COMMENT ON FUNCTION predrel._defined_relations IS 'the rows of predrel.relation that a definition stands for';

CREATE FUNCTION predrel._has_parts(spec_name text, processes predrel.process[], relations predrel.relation[])
RETURNS boolean LANGUAGE sql STABLE
RETURN ARRAY(SELECT to_jsonb(p) - 'ordinal' FROM unnest(processes) p)
       = ARRAY(SELECT to_jsonb(p) - 'ordinal' FROM predrel.process p WHERE spec = spec_name
               ORDER BY ordinal, name COLLATE "C")
   AND ARRAY(SELECT to_jsonb(r) FROM unnest(relations) r ORDER BY 1)
       = ARRAY(SELECT to_jsonb(r) FROM predrel.relation r WHERE spec = spec_name ORDER BY 1);
COMMENT ON FUNCTION predrel._has_parts IS 'whether a spec has just these processes and relations';

CREATE FUNCTION predrel._define(spec_name text, definition jsonb, path text, default_path text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stored predrel.spec;
    wanted predrel.spec;
    processes predrel.process[];
    relations predrel.relation[];
    process_row predrel.process;
    last_ordinal bigint;
    has_parts boolean;
BEGIN
    IF spec_name IS NULL OR definition IS NULL THEN
        RAISE '% must not be NULL', CASE WHEN spec_name IS NULL THEN 'spec' ELSE 'definition' END
            USING ERRCODE = 'null_value_not_allowed', HINT = 'To remove a spec, delete its row of predrel.spec.';
    END IF;
    PERFORM predrel._check_fields(definition,
        predrel._fields('predrel.spec') || '{processes,relations,source,stamp,key,id}'::text[],
        format('spec "%s"', spec_name));
    processes := predrel._defined_processes(spec_name, definition, path);
    relations := predrel._defined_relations(spec_name, definition);

    -- Without a lock, two calls at once would each add their relations.
    PERFORM predrel._lock_spec(name, owner) FROM predrel.spec WHERE name = spec_name;
    SELECT * INTO stored FROM predrel.spec WHERE name = spec_name;
    IF NOT FOUND THEN
        INSERT INTO predrel.spec (name, search_path) VALUES (spec_name, default_path) RETURNING * INTO stored;
    END IF;
    wanted := jsonb_populate_record(stored, '{"pattern": null, "mode": "all", "within": null, "servers": null,
                                              "layout": null}' || jsonb_strip_nulls(definition));
    has_parts := predrel._has_parts(spec_name, processes, relations);
    IF NOT has_parts THEN
        DELETE FROM predrel.relation WHERE spec = spec_name;
        DELETE FROM predrel.process WHERE spec = spec_name;
        FOREACH process_row IN ARRAY processes LOOP
            process_row.ordinal := coalesce(process_row.ordinal,
                                            greatest(nextval('predrel.process_ordinal_seq'), last_ordinal + 1));
            last_ordinal := process_row.ordinal;
            INSERT INTO predrel.process SELECT process_row.*;
        END LOOP;
        INSERT INTO predrel.relation SELECT * FROM unnest(relations);
    END IF;
    UPDATE predrel.spec s
    SET (pattern, mode, within, owner, search_path, time_zone, date_style, servers, layout)
        = (wanted.pattern, wanted.mode, wanted.within, wanted.owner, wanted.search_path, wanted.time_zone,
           wanted.date_style, wanted.servers, wanted.layout)
    WHERE name = spec_name AND to_jsonb(s) <> to_jsonb(wanted);
    PERFORM predrel.validate(spec_name);
    RETURN NOT has_parts OR to_jsonb(stored) <> to_jsonb(wanted);
END $$;
COMMENT ON FUNCTION predrel._define IS 'implements predrel.define, given the caller''s search path in two forms';

CREATE FUNCTION predrel.define(spec text, definition jsonb) RETURNS boolean LANGUAGE sql
RETURN predrel._define(spec, definition, current_setting('search_path'), predrel._search_path());
COMMENT ON FUNCTION predrel.define IS 'makes a spec equal to a definition, and returns whether that changed it';

CREATE FUNCTION predrel.definition(spec text) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET intervalstyle = postgres AS $$
DECLARE
    s predrel.spec := (SELECT x FROM predrel.spec x WHERE name = definition.spec);
BEGIN
    IF s.name IS NULL THEN
        PERFORM predrel._report_unknown_spec(spec);
    END IF;
    RETURN jsonb_strip_nulls(to_jsonb(s) - 'name' || jsonb_build_object(
        'processes', (SELECT jsonb_object_agg(name, fields || jsonb_build_object(
                          'ordinal', CASE WHEN NOT go_by_name THEN place END))
                      FROM (SELECT *, bool_and(place = place_by_name) OVER () AS go_by_name
                            FROM (SELECT name, row_number() OVER (ORDER BY ordinal, name COLLATE "C") AS place,
                                         row_number() OVER (ORDER BY name COLLATE "C") AS place_by_name,
                                         to_jsonb(p) - '{spec,name,dropped_source}'::text[] || jsonb_build_object(
                                             'source', coalesce(predrel._qualified_name(source), dropped_source),
                                             'sampled', nullif(sampled, false),
                                             'absent', nullif(absent, false)) AS fields
                                  FROM predrel.process p WHERE p.spec = s.name) placed) compared),
        'relations', (SELECT jsonb_agg(to_jsonb(r) - 'spec' ORDER BY r::text COLLATE "C")
                      FROM predrel.relation r WHERE r.spec = s.name)));
END $$;
COMMENT ON FUNCTION predrel.definition IS 'a spec as one value, from which predrel.define makes it again';

-- What an administrator has granted or revoked on the public objects stays as it is.
SELECT predrel._revoke_defaults('TABLE', oid::regclass::text, relacl)
FROM pg_class WHERE relnamespace = 'predrel'::regnamespace AND starts_with(relname::text, '_');
GRANT SELECT ON predrel._monitor, predrel._monitor_id_seq TO PUBLIC;
GRANT CREATE ON SCHEMA predrel_live TO PUBLIC;
REVOKE EXECUTE ON FUNCTION predrel._drop_stray_triggers, predrel._place_triggers, predrel._stop_writers,
    predrel._revoke_defaults
FROM PUBLIC;
