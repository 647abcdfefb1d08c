
-- The journal, acknowledging, shelving, and the list of alarms.
--
-- No operator and no taker ever holds up a writer, since they lock different rows. A writer only adds to _change and to
-- _unacknowledged, and has _ongoing to itself. A taker marks changes as taken. An operator adds changes, deletes from
-- _unacknowledged, and has _shelf.
--
-- A writer marks each change under a shelf with is_shelved. An episode is held back while its change `raised` has that
-- mark. Takers decide what follows from that, since they alone see the changes in order.

CREATE FUNCTION predrel._severity(slots jsonb) RETURNS numeric
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'predrel_severity';
COMMENT ON FUNCTION predrel._severity IS 'the greatest number that a measure named severity has in an episode';

CREATE VIEW predrel._open_shelf AS SELECT * FROM predrel._shelf WHERE until > (SELECT predrel._now());
COMMENT ON VIEW predrel._open_shelf IS 'the shelves that have not ended';

CREATE VIEW predrel._held_back AS SELECT * FROM predrel._change WHERE kind = 'raised' AND is_shelved;
COMMENT ON VIEW predrel._held_back IS 'the changes `raised` that no taker has been given, because of a shelf';

CREATE FUNCTION predrel._announce(m predrel._monitor, payload text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT pg_notify(m.spec, payload), pg_notify('predrel', '') WHERE m.notify;
END;
COMMENT ON FUNCTION predrel._announce IS 'notifies a monitor''s listeners of what an operator has done';

-- The library calls a rise of the severity an escalation. It is one only if it passes all that the journal has.
-- After a shelf, what happened under it does not count, since the takers may never have heard of it.
CREATE FUNCTION predrel._publish(monitor_id integer, kinds text[], solution_ids bigint[], keys text[],
                                 starts timestamptz[], finishes timestamptz[], all_slots jsonb[]) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY
    WITH added AS (
        INSERT INTO predrel._change (monitor, change_id, kind, changed_at, solution_id, key, start, finish, slots,
                                     is_shelved)
        SELECT monitor_id, nextval('predrel._change_id_seq'),
               CASE WHEN kind <> 'escalated' THEN kind
                    WHEN (SELECT max(predrel._severity(c.slots)) FROM predrel._change c
                          WHERE (c.monitor, c.solution_id) = (monitor_id, n.solution_id)
                            AND (shelf.is_open OR NOT c.is_shelved)) >= predrel._severity(slots)
                    THEN 'revised' ELSE kind END,
               clock_timestamp(), solution_id, key, start, finish, slots, shelf.is_open
        FROM unnest(kinds, solution_ids, keys, starts, finishes, all_slots)
             n(kind, solution_id, key, start, finish, slots),
        LATERAL (SELECT EXISTS (SELECT FROM predrel._open_shelf s
                                WHERE monitor = monitor_id AND (s.key IS NULL OR s.key = n.key)) AS is_open) shelf
        RETURNING change_id, kind, solution_id, start, is_shelved, finish IS NULL AND kind <> 'withdrawn' AS is_open),
    opened AS (
        INSERT INTO predrel._ongoing SELECT monitor_id, solution_id FROM added WHERE is_open ON CONFLICT DO NOTHING),
    closed AS (
        DELETE FROM predrel._ongoing
        WHERE monitor = monitor_id AND solution_id = ANY (ARRAY(SELECT solution_id FROM added WHERE NOT is_open))),
    awaiting AS (
        INSERT INTO predrel._unacknowledged
        SELECT monitor_id, solution_id, change_id, coalesce(start, '-infinity') FROM added
        WHERE kind IN ('raised', 'escalated'))
    SELECT kind || ' ' || solution_id FROM added a
    WHERE NOT is_shelved
       OR (SELECT NOT is_shelved FROM predrel._change c
           WHERE (c.monitor, c.solution_id, c.kind) = (monitor_id, a.solution_id, 'raised') AND a.kind <> 'raised'
           ORDER BY change_id DESC LIMIT 1)
    ORDER BY change_id;
END $$;
COMMENT ON FUNCTION predrel._publish IS 'adds a transaction''s changes to the journal, and returns their notifications';

-- The changes under the shelf count as taken. If the episode is open after them, and the shelf has ended, its change
-- `raised` becomes an ordinary one, with the episode as it is by then. Otherwise that waits while the episode is open.
CREATE FUNCTION predrel._release(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off AS $$
DECLARE
    held predrel._change;
    latest predrel._change;
    later predrel._change;
    is_over boolean;
    is_open boolean;
    acknowledged_by bigint;
BEGIN
    FOR held IN
        SELECT DISTINCT ON (change_id) r.* FROM predrel._change w, LATERAL (
            SELECT * FROM predrel._held_back WHERE (monitor, solution_id) = (m.id, w.solution_id) OFFSET 0) r
        WHERE w.monitor = m.id AND NOT w.is_taken
    LOOP
        is_over := NOT EXISTS (SELECT FROM predrel._open_shelf
                               WHERE monitor = m.id AND (key IS NULL OR key = held.key));
        acknowledged_by := NULL;
        FOR later IN SELECT * FROM predrel._change
                     WHERE (monitor, solution_id) = (m.id, held.solution_id) AND change_id >= held.change_id
                     ORDER BY change_id
        LOOP
            IF is_open AND NOT later.is_shelved AND NOT later.is_taken AND later.change_id > held.change_id THEN
                is_over := true;
                EXIT;
            ELSIF later.kind = 'acknowledged' THEN
                acknowledged_by := later.change_id;
            ELSE
                latest := later;
                is_open := later.finish IS NULL AND later.kind <> 'withdrawn';
            END IF;
            UPDATE predrel._change SET is_taken = true
            WHERE (monitor, change_id) = (m.id, later.change_id) AND change_id > held.change_id AND NOT is_taken;
        END LOOP;
        IF is_open AND is_over THEN
            UPDATE predrel._change SET (is_taken, is_shelved, start, finish, slots)
                                       = (false, false, latest.start, NULL, latest.slots)
            WHERE (monitor, change_id) = (m.id, held.change_id);
            PERFORM predrel._announce(m, 'raised ' || held.solution_id);
            -- Otherwise a pager would wait for an acknowledgement that no operator can give again.
            UPDATE predrel._change SET (is_taken, is_shelved) = (false, false)
            WHERE (monitor, change_id) = (m.id, acknowledged_by)
              AND NOT EXISTS (SELECT FROM predrel._unacknowledged
                              WHERE (monitor, solution_id) = (m.id, held.solution_id));
        ELSIF held.is_taken = is_open THEN
            UPDATE predrel._change SET is_taken = NOT is_open WHERE (monitor, change_id) = (m.id, held.change_id);
        END IF;
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._release IS 'decides which held episodes a monitor''s takers get; it needs their lock';

CREATE FUNCTION predrel._lock_takers(monitor_id integer, waits boolean) RETURNS boolean
LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'predrel_lock_takers';
COMMENT ON FUNCTION predrel._lock_takers IS 'keeps other takers from a monitor until the transaction ends';

-- It reads the live table as its owner, whose code that can run.
CREATE FUNCTION predrel._prune_journal(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT DISTINCT solution_id FROM predrel._change
                          WHERE monitor = m.id AND is_taken AND changed_at < now() - m.history);
BEGIN
    ids := predrel._run_as(m.owner, format(
        'SELECT array_agg(id) FROM unnest(%L::bigint[]) id WHERE NOT EXISTS (SELECT FROM predrel_live.%I
                                                                             WHERE solution_id = id)', ids, m.spec))
    WHERE ids <> '{}' AND (SELECT relowner = m.owner AND has_table_privilege(relowner, oid, 'SELECT') FROM pg_class
                           WHERE oid = to_regclass(format('predrel_live.%I', m.spec)));
    DELETE FROM predrel._change WHERE monitor = m.id AND is_taken AND changed_at < now() - m.history
                                  AND ids IS NOT NULL AND (solution_id IS NULL OR solution_id IN (SELECT unnest(ids)));
END $$;
COMMENT ON FUNCTION predrel._prune_journal IS 'deletes the entries that are taken and old, if their episodes are gone';

CREATE FUNCTION predrel._may_take(m predrel._monitor, taker oid) RETURNS boolean LANGUAGE sql STABLE
RETURN pg_has_role(taker, m.owner, 'USAGE')
    OR coalesce((SELECT relowner = m.owner AND has_table_privilege(taker, oid, 'DELETE')
                        AND (NOT relrowsecurity OR (SELECT rolbypassrls FROM pg_roles r WHERE r.oid = taker))
                 FROM pg_class WHERE oid = to_regclass(format('predrel_live.%I', m.spec))), false);
COMMENT ON FUNCTION predrel._may_take IS 'whether a role may take a monitor''s changes';

-- Without a monitor, it takes from all that the role may. It finds them with one look into an index for each.
CREATE FUNCTION predrel._take(monitor_id integer, taker oid, most bigint)
RETURNS TABLE (spec text, change_id bigint, kind text, changed_at timestamptz, solution_id bigint, key text,
               start timestamptz, finish timestamptz, slots jsonb)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    m predrel._monitor;
    chosen integer[] := '{}';
BEGIN
    FOR m IN
        WITH RECURSIVE waiting(id) AS (
            SELECT coalesce(monitor_id, (SELECT min(monitor) FROM predrel._change WHERE NOT is_taken))
            UNION ALL
            SELECT (SELECT min(monitor) FROM predrel._change WHERE NOT is_taken AND monitor > id)
            FROM waiting WHERE monitor_id IS NULL AND id IS NOT NULL)
        SELECT x.* FROM waiting w, LATERAL (SELECT * FROM predrel._monitor WHERE id = w.id OFFSET 0) x
        WHERE predrel._may_take(x, taker) ORDER BY x.id % 256
    LOOP
        PERFORM predrel._lock_takers(m.id, true), predrel._release(m);
        chosen := chosen || m.id;
        -- This is true once in each tenth of the history.
        IF (SELECT date_bin(m.history / 10, changed_at, 'epoch') < date_bin(m.history / 10, now(), 'epoch')
            FROM predrel._change WHERE monitor = m.id AND is_taken AND m.history >= '1 s'
              AND EXISTS (SELECT FROM predrel._change WHERE monitor = m.id AND NOT is_taken AND NOT is_shelved)
              AND change_id < (SELECT min(change_id) FROM predrel._change
                               WHERE monitor = m.id AND NOT is_taken AND NOT is_shelved)
            ORDER BY change_id DESC LIMIT 1) THEN
            PERFORM predrel._prune_journal(m);
        END IF;
    END LOOP;
    RETURN QUERY
    WITH taken AS (
        UPDATE predrel._change SET is_taken = true WHERE ctid = ANY (ARRAY(
            SELECT w.ctid FROM unnest(chosen) id, LATERAL (
                SELECT ctid, change_id FROM predrel._change c
                WHERE monitor = id AND NOT is_taken
                  AND NOT EXISTS (SELECT FROM predrel._held_back h
                                  WHERE (h.monitor, h.solution_id) = (id, c.solution_id) OFFSET 0)
                ORDER BY change_id LIMIT most) w
            ORDER BY change_id LIMIT most))
        RETURNING *)
    -- Release 1.1.0 stored infinite times.
    SELECT (SELECT x.spec::text COLLATE "default" FROM predrel._monitor x WHERE id = monitor), change_id, kind,
           changed_at, solution_id, key, nullif(start, '-infinity'), nullif(finish, 'infinity'), slots
    FROM taken ORDER BY change_id;
END $$;
COMMENT ON FUNCTION predrel._take IS 'implements predrel.take_changes and predrel.take_all_changes';

CREATE FUNCTION predrel._acknowledge(monitor_id integer, episode bigint, actor text, note text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    m predrel._monitor := (SELECT x FROM predrel._monitor x WHERE id = monitor_id);
    c predrel._change := (SELECT x FROM predrel._change x
                          WHERE (monitor, solution_id) = (monitor_id, episode) AND kind <> 'acknowledged'
                          ORDER BY change_id DESC LIMIT 1);
BEGIN
    IF c.change_id IS NULL THEN
        RAISE 'spec "%" has raised no alarm with the solution_id %', m.spec, episode
            USING ERRCODE = 'undefined_object', HINT = 'predrel.alarms lists the alarms.';
    END IF;
    DELETE FROM predrel._unacknowledged
    WHERE (monitor, solution_id) = (monitor_id, episode) AND change_id <= c.change_id;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    c.is_shelved := EXISTS (SELECT FROM predrel._held_back JOIN predrel._open_shelf s USING (monitor)
                            WHERE (monitor, solution_id) = (monitor_id, episode) AND (s.key IS NULL OR s.key = c.key));
    INSERT INTO predrel._change
    VALUES (monitor_id, nextval('predrel._change_id_seq'), 'acknowledged', clock_timestamp(), episode, c.key, c.start,
            c.finish, c.slots, actor, note, false, c.is_shelved);
    PERFORM predrel._announce(m, 'acknowledged ' || episode) WHERE NOT c.is_shelved;
    RETURN true;
END $$;
COMMENT ON FUNCTION predrel._acknowledge IS 'implements predrel.acknowledge';

-- A shelf that has ended stays for a minute, since a writer that began under it may commit later.
CREATE FUNCTION predrel._end_shelves(monitor_id integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    m predrel._monitor;
BEGIN
    FOR m IN SELECT * FROM predrel._monitor WHERE id = coalesce(monitor_id, id)
             AND id IN (SELECT monitor FROM predrel._shelf WHERE until <= predrel._now())
    LOOP
        CONTINUE WHEN NOT predrel._lock_takers(m.id, false);
        PERFORM predrel._release(m);
        DELETE FROM predrel._shelf WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM predrel._shelf WHERE monitor = m.id AND until < predrel._now() - interval '1 min'
            FOR UPDATE SKIP LOCKED));
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._end_shelves IS 'tells listeners of the alarms whose shelves have ended; NULL is for all';

CREATE FUNCTION predrel._shelve(monitor_id integer, shelved_key text, new_end timestamptz, actor text, note text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kind text := CASE WHEN new_end > predrel._now() THEN 'shelved' ELSE 'unshelved' END;
BEGIN
    -- What an earlier shelf has held back must not pass to this one.
    PERFORM predrel._end_shelves(monitor_id);
    DELETE FROM predrel._shelf WHERE monitor = monitor_id AND key IS NOT DISTINCT FROM shelved_key;
    INSERT INTO predrel._shelf VALUES (monitor_id, shelved_key, greatest(new_end, predrel._now()));
    INSERT INTO predrel._change (monitor, change_id, kind, changed_at, key, finish, actor, note)
    VALUES (monitor_id, nextval('predrel._change_id_seq'), kind, clock_timestamp(), shelved_key,
            CASE WHEN isfinite(new_end) THEN new_end END, actor, note);
    PERFORM predrel._announce(m, kind), predrel._end_shelves(monitor_id) FROM predrel._monitor m WHERE id = monitor_id;
END $$;
COMMENT ON FUNCTION predrel._shelve IS 'implements predrel.shelve';

-- Release 1.1.0 kept no change that was taken.
CREATE FUNCTION predrel._adopt_alarms(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    open_rows jsonb := predrel._run_as(m.owner, format(
        'SELECT jsonb_agg(r) FROM (SELECT solution_id, key, start, slots FROM predrel_live.%I WHERE finish IS NULL) r',
        m.spec));
BEGIN
    WITH adopted AS (
        INSERT INTO predrel._ongoing SELECT m.id, solution_id FROM jsonb_to_recordset(open_rows) r(solution_id bigint)
        ON CONFLICT DO NOTHING RETURNING solution_id),
    raised AS (
        INSERT INTO predrel._change (monitor, change_id, kind, changed_at, solution_id, key, start, slots, is_taken)
        SELECT m.id, nextval('predrel._change_id_seq'), 'raised', clock_timestamp(), r.*, true
        FROM jsonb_to_recordset(open_rows) r(solution_id bigint, key text, start timestamptz, slots jsonb)
        JOIN adopted USING (solution_id)
        WHERE NOT EXISTS (SELECT FROM predrel._change c
                          WHERE (c.monitor, c.solution_id, c.kind) = (m.id, r.solution_id, 'raised')))
    INSERT INTO predrel._unacknowledged SELECT m.id, solution_id, 0, '-infinity' FROM adopted ON CONFLICT DO NOTHING;
END $$;
COMMENT ON FUNCTION predrel._adopt_alarms IS 'lists the open episodes of a live table that the journal lacks';

-- A policy on the live table could hide rows that the journal has.
CREATE VIEW predrel._readable_monitor WITH (security_barrier) AS
SELECT id, spec COLLATE "default", history, row_security_active(live) AS has_policy
FROM predrel._monitor m, to_regclass(format('predrel_live.%I', spec)) live
WHERE has_table_privilege(live, 'SELECT') AND (SELECT relowner = m.owner FROM pg_class WHERE oid = live);
COMMENT ON VIEW predrel._readable_monitor IS 'the monitors whose live tables the current role may read';

CREATE VIEW predrel._journal WITH (security_barrier) AS
SELECT c.*, m.spec, is_taken AND changed_at < now() - history AS is_old
FROM predrel._readable_monitor m JOIN predrel._change c ON c.monitor = m.id WHERE NOT has_policy;
COMMENT ON VIEW predrel._journal IS 'implements predrel.journal';

CREATE FUNCTION predrel.journal(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS TABLE (change_id bigint, kind text, changed_at timestamptz, solution_id bigint, key text, start timestamptz,
               finish timestamptz, slots jsonb, actor text, note text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    monitor_id integer := (SELECT id FROM predrel._readable_monitor m WHERE m.spec = journal.spec AND NOT has_policy);
BEGIN
    IF spec IS NULL THEN
        RAISE 'spec must not be NULL' USING ERRCODE = 'null_value_not_allowed', HINT = 'Give it a value.';
    ELSIF NOT EXISTS (SELECT FROM predrel._monitor m WHERE m.spec = journal.spec) THEN
        PERFORM predrel.definition(spec);
        RAISE 'no monitor keeps the changes of spec "%"', spec
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call predrel.maintain with changes => true.';
    ELSIF to_regclass(format('predrel_live.%I', spec)) IS NULL THEN
        RAISE 'the live table of spec "%" is gone', spec
            USING ERRCODE = 'undefined_table', HINT = 'predrel.refresh makes it again.';
    ELSIF monitor_id IS NULL THEN
        RAISE 'permission denied for the journal of spec "%"', spec
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'It needs the SELECT privilege on the live table, without row security.';
    END IF;
    RETURN QUERY EXECUTE format($query$
        SELECT change_id, kind, changed_at, solution_id, key, nullif(start, '-infinity'), nullif(finish, 'infinity'),
               slots, actor, note
        FROM predrel._journal j WHERE monitor = $1 AND changed_at >= $2 AND changed_at < $3
          AND (NOT is_old OR EXISTS (SELECT FROM predrel_live.%I WHERE solution_id = j.solution_id))
        ORDER BY change_id$query$, spec)
    USING monitor_id, coalesce(since, '-infinity'), coalesce(until, 'infinity');
END $$;
COMMENT ON FUNCTION predrel.journal IS 'the changes of a maintained live table, whether they were taken or not';

CREATE FUNCTION predrel._live_rows(spec text, solution_ids bigint[])
RETURNS TABLE (solution_id bigint, key text, start timestamptz, finish timestamptz, slots jsonb)
LANGUAGE plpgsql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT solution_id, key, start, finish, slots FROM predrel_live.%I WHERE solution_id = ANY ($1)', spec)
    USING solution_ids;
EXCEPTION WHEN undefined_column OR datatype_mismatch THEN
    RAISE WARNING 'the alarms of spec "%" are not listed: %', spec, SQLERRM
        USING HINT = 'Give its live table the columns that it had, and call predrel.refresh.';
END $$;
COMMENT ON FUNCTION predrel._live_rows IS 'some rows of a live table, read with the caller''s rights';

CREATE VIEW predrel.alarms WITH (security_barrier) AS
SELECT spec, description, solution_id, key, start, finish, predrel._severity(slots) AS severity, state, slots
FROM (
    SELECT m.spec, m.description, r.*,
           CASE WHEN finish IS NULL THEN
                    CASE WHEN EXISTS (SELECT FROM predrel._held_back h JOIN predrel._open_shelf s USING (monitor)
                                      WHERE (monitor, h.solution_id) = (m.id, r.solution_id)
                                        AND (s.key IS NULL OR s.key = r.key) OFFSET 0) THEN 'shelved'
                         WHEN awaits THEN 'unacknowledged' ELSE 'acknowledged' END
                WHEN awaits AND finish >= coalesce(history_from, '-infinity') AND NOT EXISTS (
                    SELECT FROM predrel._held_back h JOIN predrel._change c USING (monitor, solution_id)
                    WHERE (monitor, solution_id, c.kind) = (m.id, r.solution_id, 'cleared') AND c.is_shelved OFFSET 0)
                THEN 'returned' END AS state
    FROM (SELECT m.id, m.spec, ids, (SELECT description FROM predrel._spec WHERE name = m.spec) AS description,
                 (SELECT history_from FROM predrel._history WHERE monitor = m.id) AS history_from
          FROM (SELECT monitor, array_agg(solution_id) AS ids
                FROM (TABLE predrel._ongoing UNION SELECT monitor, solution_id FROM predrel._unacknowledged) listed
                GROUP BY monitor) l,
          LATERAL (SELECT * FROM predrel._readable_monitor WHERE id = l.monitor OFFSET 0) m
          WHERE (SELECT changes FROM predrel._monitor WHERE id = m.id) OFFSET 0) m,
    predrel._live_rows(m.spec, ids) r,
    LATERAL (SELECT EXISTS (SELECT FROM predrel._unacknowledged u
                            WHERE (u.monitor, u.solution_id) = (m.id, r.solution_id) OFFSET 0) AS awaits) a
    OFFSET 0) a
WHERE state IS NOT NULL;
COMMENT ON VIEW predrel.alarms IS 'the alarms that are open, or have ended without being acknowledged';
