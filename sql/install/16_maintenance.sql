
-- What maintained monitors need beside that. C code calls these as the extension's owner.

CREATE FUNCTION predrel._has_maintenance(text, interval, interval, boolean, boolean, interval, boolean, interval,
                                         interval, interval, boolean) RETURNS boolean LANGUAGE sql STABLE
RETURN (SELECT (lateness, skew, queued, notify, delay, changes, history, max_future, poll, clock)
               IS NOT DISTINCT FROM ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
        FROM predrel._monitor WHERE spec = $1);
COMMENT ON FUNCTION predrel._has_maintenance IS 'whether a monitor has these arguments of predrel.maintain';

CREATE FUNCTION predrel._set_maintenance(text, interval, interval, boolean, boolean, interval, boolean, interval,
                                         interval, interval, boolean) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE predrel._monitor
    SET (lateness, skew, queued, notify, delay, changes, history, max_future, poll, clock, triggers)
        = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $10 IS NULL)
    WHERE spec = $1;
    DELETE FROM predrel._mark WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = $1) AND $10 IS NULL;
    DELETE FROM predrel._old_mark WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = $1) AND $10 IS NULL;
END;
COMMENT ON FUNCTION predrel._set_maintenance IS 'gives a monitor the arguments of predrel.maintain';

CREATE FUNCTION predrel._add_to_old_mark(integer, timestamptz, bigint) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO predrel._old_mark AS m VALUES ($1, $2, $3)
    ON CONFLICT (monitor, at) DO UPDATE SET digest = (m.digest::numeric + $3) % 9223372036854775808;
END;
COMMENT ON FUNCTION predrel._add_to_old_mark IS 'adds to the checksum of one stretch of a polled monitor''s history';

CREATE FUNCTION predrel._make_keys_due(spec_name text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE predrel._state SET due = '-infinity'
    WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = spec_name AND history IS NOT NULL AND poll IS NULL);
END;
COMMENT ON FUNCTION predrel._make_keys_due IS 'has the next round visit all keys of a maintained monitor';

CREATE FUNCTION predrel._has_values(definition jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN definition @? '$.processes[*] ? (exists (@.value) || exists (@.measures.*))';
COMMENT ON FUNCTION predrel._has_values IS 'whether a spec has values or measures';

CREATE FUNCTION predrel._note_dismissal() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_note_dismissal';
COMMENT ON FUNCTION predrel._note_dismissal IS 'keeps a repair from bringing back a deleted row of a live table';

-- A key can be longer than an index entry.
CREATE FUNCTION predrel._index_live_table(live regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_index WHERE indrelid = live AND indisvalid AND indpred IS NULL
                   AND pg_get_indexdef(indexrelid, 1, false) = 'hashtext(key)'
                   AND pg_get_indexdef(indexrelid, 2, false) = 'finish') THEN
        EXECUTE format('CREATE INDEX %I ON %s (hashtext(key), finish)',
                       concat('_', replace(gen_random_uuid()::text, '-', ''), '_idx'), live);
    END IF;
END $$;
COMMENT ON FUNCTION predrel._index_live_table IS 'gives a live table the index by which a repair finds a key''s rows';

CREATE FUNCTION predrel._readable_start(span @extschema@.intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'predrel_readable_start';
COMMENT ON FUNCTION predrel._readable_start IS 'the column start of an episode with this span';
CREATE FUNCTION predrel._readable_finish(span @extschema@.intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'predrel_readable_finish';
COMMENT ON FUNCTION predrel._readable_finish IS 'the column finish of an episode with this span';

CREATE FUNCTION predrel._run_as(role regrole, command text) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_run_as';
COMMENT ON FUNCTION predrel._run_as IS 'runs a command as a role, and returns the first value of its result, if any';

-- Release 1.1.0 indexed the key itself, stored infinite times, and gave some live tables three columns fewer.
CREATE FUNCTION predrel._update_live_table(live regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old_index regclass;
BEGIN
    IF (SELECT array_agg(attname::text ORDER BY attname) = '{solution_id, span}' FROM pg_attribute
        WHERE attrelid = live AND attname IN ('solution_id', 'span', 'start', 'finish', 'slots'))
       AND (SELECT relkind IN ('r', 'p') AND NOT relispartition FROM pg_class WHERE oid = live) THEN
        EXECUTE format('ALTER TABLE %s ADD start timestamptz, ADD finish timestamptz, ADD slots jsonb', live);
        RETURN;
    ELSIF (SELECT count(*) < 4 FROM pg_attribute
        WHERE attrelid = live AND (attname, atttypid) IN (('span', '@extschema@.intervalts'::regtype),
              ('start', 'timestamptz'::regtype), ('finish', 'timestamptz'::regtype), ('slots', 'jsonb'::regtype))) THEN
        RETURN;
    END IF;
    PERFORM predrel._run_as(relowner, format($update$
        UPDATE %s SET start = predrel._readable_start(span), finish = predrel._readable_finish(span),
            slots = regexp_replace(slots::text, '("start": )"-infinity"|("finish": )"infinity"', '\1\2null', 'g')::jsonb
        WHERE (start, finish) IS DISTINCT FROM (predrel._readable_start(span), predrel._readable_finish(span))
          AND slots IS NOT NULL$update$, live))
    FROM pg_class WHERE oid = live AND relkind = 'r' AND has_table_privilege(relowner, oid, 'UPDATE');
    FOR old_index IN SELECT indexrelid FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                     WHERE indrelid = live AND relname ~ '^_[0-9a-f]{32}_idx$'
                       AND pg_get_indexdef(indexrelid, 1, false) = 'key'
    LOOP
        EXECUTE format('DROP INDEX %s', old_index);
        PERFORM predrel._index_live_table(live);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._update_live_table IS 'brings the live table of an earlier release up to date';

CREATE FUNCTION predrel._fit_live_table(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    live regclass := format('predrel_live.%I', m.spec);
    taken text[] := ARRAY(SELECT format('%s %s', attname, atttypid::regtype) || attgenerated::text FROM pg_attribute
                          WHERE attrelid = live AND attname IN ('start', 'finish', 'slots') ORDER BY attname);
BEGIN
    IF taken = '{}' THEN
        EXECUTE format('ALTER TABLE %s ADD start timestamptz, ADD finish timestamptz, ADD slots jsonb', live);
    ELSIF taken <> '{finish timestamp with time zone, slots jsonb, start timestamp with time zone}' THEN
        RAISE 'table % has a column start, finish or slots of its own', live
            USING ERRCODE = 'duplicate_column', HINT = 'The monitor adds these three. Rename or drop yours.';
    END IF;
    IF m.history IS NULL THEN
        RETURN;
    END IF;
    -- An advance can rewrite every row of a page, and each finds room there.
    IF (SELECT reloptions IS NULL FROM pg_class WHERE oid = live) THEN
        EXECUTE format('ALTER TABLE %s SET (fillfactor = 45)', live);
    END IF;
    PERFORM predrel._index_live_table(live);
    EXECUTE format('CREATE OR REPLACE TRIGGER predrel_dismiss AFTER DELETE ON %1$s
                        FOR EACH ROW EXECUTE FUNCTION predrel._note_dismissal();
                    CREATE OR REPLACE TRIGGER predrel_dismiss_all BEFORE TRUNCATE ON %1$s
                        EXECUTE FUNCTION predrel._note_dismissal()', live);
END $$;
COMMENT ON FUNCTION predrel._fit_live_table IS 'gives a live table what values, measures and repairs need';

CREATE FUNCTION predrel._slot_json(name text, span @extschema@.intervalts, id text, has_id boolean) RETURNS jsonb
LANGUAGE sql STABLE SET timezone = 'UTC'
RETURN jsonb_build_object(name, CASE WHEN span IS NOT NULL THEN
    jsonb_build_object('start', predrel._readable_start(span), 'finish', predrel._readable_finish(span))
    || CASE WHEN has_id THEN jsonb_build_object('id', id) ELSE '{}' END END);
COMMENT ON FUNCTION predrel._slot_json IS 'one slot of a row that a live table got before it had the column slots';

CREATE FUNCTION predrel._note_truncation() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_note_truncation';
COMMENT ON FUNCTION predrel._note_truncation IS 'makes a maintained monitor stale if its history is truncated';

CREATE FUNCTION predrel._place_guards(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    part regclass;
BEGIN
    FOR part IN SELECT * FROM predrel._unguarded_tables(m) ORDER BY 1 LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER %1$I BEFORE TRUNCATE ON %2$s
                            EXECUTE FUNCTION predrel._note_truncation();
                        ALTER TABLE %2$s ENABLE ALWAYS TRIGGER %1$I',
                       coalesce(predrel._acting_trigger(part, 'truncate'), format('predrel_%s_truncate', m.id)), part);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._place_guards IS 'has a maintained monitor notice TRUNCATE, which no partition inherits';

CREATE FUNCTION predrel._drop_guards(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    loader text;
BEGIN
    FOR loader IN SELECT format('%s.%I', stxnamespace::regnamespace, stxname) FROM pg_statistic_ext
                  WHERE stxname ~ '^predrel_[0-9_]+load$' AND stxrelid = ANY (m.sources)
                    AND predrel._acting_trigger(stxrelid, 'truncate') IS NULL
    LOOP
        EXECUTE format('DROP STATISTICS %s', loader);
    END LOOP;
    PERFORM predrel._drop_trigger(oid) FROM pg_trigger
    WHERE (tgfoid, tgrelid) = ('predrel._note_dismissal'::regproc, to_regclass(format('predrel_live.%I', m.spec)));
END $$;
COMMENT ON FUNCTION predrel._drop_guards IS 'drops what a maintained monitor has beside the triggers on its sources';

CREATE EVENT TRIGGER predrel_purge ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'DROP TABLE', 'DROP SCHEMA', 'DROP OWNED', 'CREATE INDEX', 'ALTER INDEX')
EXECUTE FUNCTION predrel._watch_alterations();
ALTER EVENT TRIGGER predrel_purge ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER predrel_purge
    IS 'finds the partitions that leave a monitor''s history, and lets the owner of a live table index it';

CREATE FUNCTION predrel._cure_miss(integer, text, text, @extschema@.intervalts, text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM predrel._missed WHERE ctid = (
        SELECT ctid FROM predrel._missed
        WHERE monitor = $1 AND reason = 'future' AND stamp OPERATOR(@extschema@.=) $4
          AND (process, key, id) IS NOT DISTINCT FROM ($2, $3, $5)
        LIMIT 1 FOR UPDATE SKIP LOCKED);
    DELETE FROM predrel._missed
    WHERE $2 IS NULL AND monitor = $1 AND reason = 'error' AND key IS NOT DISTINCT FROM $3
      AND predrel.start_earliest(stamp) > predrel.start_earliest($4);
END;
COMMENT ON FUNCTION predrel._cure_miss
    IS 'takes a row from the future off the list; without a process, the errors of formulas after that time';

-- A key without a checkpoint is repaired from the start of the history.
CREATE FUNCTION predrel._repairable_from(monitor_id integer) RETURNS timestamptz LANGUAGE sql STABLE
RETURN least((SELECT min(final_before) FROM predrel._checkpoint WHERE monitor = monitor_id),
             (SELECT coalesce(min(history_from), '-infinity') FROM predrel._present WHERE monitor = monitor_id));
COMMENT ON FUNCTION predrel._repairable_from IS 'no repair touches a solution that ends before this';

CREATE FUNCTION predrel._prune(monitor_id integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM predrel._present WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM predrel._present p
        WHERE monitor = monitor_id
          AND EXISTS (SELECT FROM predrel._present later
                      WHERE later.monitor = monitor_id AND later.history_from >= p.history_from
                        AND (later.newest, later.history_from) > (p.newest, p.history_from))
        FOR UPDATE SKIP LOCKED));
    DELETE FROM predrel._dismissed WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM predrel._dismissed
        WHERE monitor = monitor_id
          AND finish < (SELECT predrel._repairable_from(monitor_id)
                        WHERE EXISTS (SELECT FROM predrel._dismissed WHERE monitor = monitor_id))
        FOR UPDATE SKIP LOCKED));
    DELETE FROM predrel._unacknowledged WHERE ctid = ANY (ARRAY(
        SELECT u.ctid FROM predrel._unacknowledged u,
             (SELECT max(history_from) FROM predrel._present WHERE monitor = monitor_id) h(history_from)
        WHERE monitor = monitor_id AND start < history_from
          AND NOT EXISTS (SELECT FROM predrel._ongoing o WHERE (o.monitor, o.solution_id) = (monitor_id, u.solution_id))
          AND NOT EXISTS (SELECT FROM predrel._change c WHERE (c.monitor, c.solution_id) = (monitor_id, u.solution_id)
                                                          AND finish >= history_from)
        FOR UPDATE OF u SKIP LOCKED));
END $$;
COMMENT ON FUNCTION predrel._prune IS 'deletes what a monitor''s history has passed, without waiting';
