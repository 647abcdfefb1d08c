
-- The chunks of a hypertable come and go without a trigger or an event. So a monitor lists those whose rows it has had,
-- and compares that with the catalog. Any child that has the triggers counts as a chunk.

CREATE FUNCTION predrel._chunk_end(spec text, chunk regclass) RETURNS timestamptz
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_chunk_end';
COMMENT ON FUNCTION predrel._chunk_end IS 'the time before which a chunk''s constraints keep its rows';

CREATE FUNCTION predrel._fire_always(chunk regclass, trigger_name name) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_fire_always';
COMMENT ON FUNCTION predrel._fire_always IS 'ENABLE ALWAYS TRIGGER, on a table that is being written to';

CREATE FUNCTION predrel._lock_if_free(chunk regclass) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_lock_if_free';
COMMENT ON FUNCTION predrel._lock_if_free IS 'takes the lock that CREATE TRIGGER needs, unless it would have to wait';

CREATE FUNCTION predrel._emptied_file(chunk regclass) RETURNS oid
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_emptied_file';
COMMENT ON FUNCTION predrel._emptied_file IS 'the file of a chunk''s rows, if it is empty and has replaced another';

CREATE FUNCTION predrel._load_library() RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'predrel_load_library';
COMMENT ON FUNCTION predrel._load_library IS 'has the planner load the library before a DELETE on a hypertable';

CREATE FUNCTION predrel._dropping_limit(spec text) RETURNS timestamptz
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_dropping_limit';
COMMENT ON FUNCTION predrel._dropping_limit
    IS 'the time by which the oldest chunk must end, if to drop it is retention';

CREATE FUNCTION predrel._note_dropped(spec text, ends timestamptz) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_note_dropped';
COMMENT ON FUNCTION predrel._note_dropped IS 'has a monitor''s history begin after such a chunk';

CREATE VIEW predrel._child AS
SELECT m.id AS monitor, m.spec, i.inhrelid::regclass AS chunk,
       (SELECT max(ends) FROM predrel._chunk WHERE (monitor, chunk) = (m.id, i.inhrelid)) AS listed_end
FROM predrel._monitor m JOIN pg_class p ON p.oid = ANY (m.sources) AND p.relkind = 'r'
JOIN pg_inherits i ON i.inhparent = p.oid
WHERE m.triggers;
COMMENT ON VIEW predrel._child IS 'the chunks that a monitor''s sources have now';

-- Compression empties a chunk's own file, and gives it a new one. A split or a merge moves the end of another chunk.
CREATE VIEW predrel._chunk_change AS
SELECT m.id AS monitor, change.*
FROM predrel._monitor m, LATERAL (
    WITH child AS MATERIALIZED (SELECT * FROM predrel._child WHERE monitor = m.id),
         unlisted AS MATERIALIZED (SELECT chunk, predrel._chunk_end(spec, chunk) AS ends
                                   FROM child WHERE listed_end IS NULL),
         resized AS MATERIALIZED (SELECT listed_end, ends FROM child, predrel._chunk_end(spec, chunk) ends
                                  WHERE listed_end <> ends)
    SELECT chunk, NULL::timestamptz AS ends,
           CASE WHEN pg_relation_filenode(chunk) = chunk AND pg_relation_size(chunk) = 0 THEN NULL
                WHEN EXISTS (SELECT FROM resized r WHERE r.ends < u.ends AND u.ends <= r.listed_end) THEN NULL
                ELSE format('Chunk %s has rows that fired no trigger.', chunk) END AS detail
    FROM unlisted u
    UNION ALL
    SELECT chunk, ends,
           CASE WHEN m.history IS NULL THEN NULL
                WHEN ends <= (SELECT history_from FROM predrel._history WHERE monitor = m.id) THEN NULL
                WHEN chunk <> 0 AND ends <= predrel._dropping_limit(m.spec COLLATE "default")
                     AND NOT EXISTS (SELECT FROM child c WHERE c.chunk = k.chunk OR c.listed_end < k.ends) THEN NULL
                WHEN EXISTS (SELECT FROM resized r WHERE r.listed_end < k.ends AND k.ends <= r.ends) THEN NULL
                ELSE format('The chunk that ends at %s was dropped, detached or truncated, within the history.', ends)
           END
    FROM predrel._chunk k
    WHERE monitor = m.id AND ends IS NOT NULL
      AND (chunk NOT IN (SELECT chunk FROM child) OR predrel._emptied_file(chunk) <> coalesce(emptied, 0))) change;
COMMENT ON VIEW predrel._chunk_change
    IS 'the chunks that have come or gone since a monitor listed them, with a detail if that makes it stale';

-- C code calls the rest as the extension's owner.

CREATE FUNCTION predrel._arm_chunks(m predrel._monitor, chunks regclass[], may_wait boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    prefix text := format('predrel_%s_', m.id);
    chunk regclass;
    parent record;
BEGIN
    FOR chunk IN SELECT c FROM unnest(chunks) c
                 WHERE EXISTS (SELECT FROM pg_trigger
                               WHERE tgrelid = c AND tgenabled = 'O' AND tgname ~ '^predrel_[0-9]')
                    OR m.history IS NOT NULL AND predrel._acting_trigger(c, 'truncate') IS NULL
                 ORDER BY 1
    LOOP
        CONTINUE WHEN NOT may_wait AND NOT predrel._lock_if_free(chunk);
        IF m.history IS NOT NULL AND predrel._acting_trigger(chunk, 'truncate') IS NULL THEN
            EXECUTE format('CREATE OR REPLACE TRIGGER %I BEFORE TRUNCATE ON %s
                            EXECUTE FUNCTION predrel._note_truncation()', prefix || 'truncate', chunk);
        END IF;
        PERFORM predrel._fire_always(chunk, tgname) FROM pg_trigger
        WHERE tgrelid = chunk AND tgenabled = 'O' AND tgname ~ '^predrel_[0-9]';
    END LOOP;
    -- src/pg/live/watch/bulk_delete.h explains it.
    FOR parent IN SELECT c.oid::regclass, relnamespace::regnamespace,
                         array_position(m.sources, c.oid::regclass) AS place,
                         (SELECT min(attname::text) FROM pg_attribute
                          WHERE attrelid = c.oid AND attnum > 0 AND attnotnull AND NOT attisdropped) AS any_column
                  FROM pg_class c
                  WHERE c.oid = ANY (m.sources) AND m.history IS NOT NULL
                    AND c.oid IN (SELECT inhparent FROM pg_inherits WHERE inhrelid = ANY (chunks))
                    AND NOT EXISTS (SELECT FROM pg_statistic_ext
                                    WHERE stxrelid = c.oid AND stxname ~ '^predrel_[0-9_]+load$')
    LOOP
        CONTINUE WHEN parent.any_column IS NULL OR NOT may_wait AND NOT predrel._lock_if_free(parent.oid);
        EXECUTE format('CREATE STATISTICS IF NOT EXISTS %s.%I ON (predrel._load_library() AND %I IS NULL) FROM %s',
                       parent.relnamespace, prefix || parent.place || '_load', parent.any_column, parent.oid);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._arm_chunks IS 'has a monitor notice TRUNCATE on chunks, and writes in the replica role';

CREATE FUNCTION predrel._review_chunks(monitor_id integer) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    change record;
    has_changed boolean := false;
    misses bigint := 0;
BEGIN
    IF NOT EXISTS (SELECT FROM predrel._chunk WHERE monitor = monitor_id)
       AND NOT EXISTS (SELECT FROM predrel._child WHERE monitor = monitor_id) THEN
        RETURN 0;
    END IF;
    FOR change IN SELECT c.*, m.spec COLLATE "default", m.history
                  FROM predrel._chunk_change c JOIN predrel._monitor m ON m.id = monitor WHERE monitor = monitor_id
    LOOP
        has_changed := true;
        IF change.detail IS NOT NULL THEN
            INSERT INTO predrel._missed (monitor, reason, detail, missed_at)
            VALUES (monitor_id, 'altered', change.detail, clock_timestamp());
            misses := misses + 1;
        ELSIF change.history IS NOT NULL AND change.ends <= predrel._dropping_limit(change.spec) THEN
            PERFORM predrel._note_dropped(change.spec, change.ends);
        END IF;
    END LOOP;
    IF NOT has_changed THEN
        RETURN 0;
    END IF;
    PERFORM predrel._arm_chunks(m, ARRAY(SELECT chunk FROM predrel._child WHERE monitor = monitor_id), false)
    FROM predrel._monitor m WHERE id = monitor_id;
    -- One statement, so that the catalog and the list are of one moment. It waits for no other review.
    WITH wanted AS (SELECT chunk, predrel._chunk_end(spec, chunk) AS ends, predrel._emptied_file(chunk) AS emptied
                    FROM predrel._child WHERE monitor = monitor_id),
         outdated AS (SELECT k.ctid, k.chunk, w.chunk IS NULL AND c.oid IS NOT NULL AS is_detached
                      FROM predrel._chunk k LEFT JOIN wanted w USING (chunk) LEFT JOIN pg_class c ON c.oid = k.chunk
                      WHERE monitor = monitor_id
                        AND ((k.ends, k.emptied) IS DISTINCT FROM (w.ends, w.emptied) OR c.oid IS NULL)
                      FOR UPDATE OF k SKIP LOCKED),
         deleted AS (DELETE FROM predrel._chunk WHERE ctid = ANY (ARRAY(SELECT ctid FROM outdated)))
    INSERT INTO predrel._chunk
    SELECT monitor_id, chunk, NULL::timestamptz, NULL::oid FROM outdated WHERE is_detached
    UNION SELECT monitor_id, * FROM wanted
    EXCEPT SELECT * FROM predrel._chunk WHERE monitor = monitor_id;
    RETURN misses;
END $$;
COMMENT ON FUNCTION predrel._review_chunks
    IS 'lists the chunks that a monitor has now, and counts the changes that make it stale';

CREATE FUNCTION predrel._lose_chunk(regclass) RETURNS boolean LANGUAGE sql
BEGIN ATOMIC
    WITH lost AS (UPDATE predrel._chunk SET chunk = 0 WHERE chunk = $1 AND ends IS NOT NULL RETURNING monitor),
         kept AS (INSERT INTO predrel._chunk SELECT DISTINCT monitor, $1 FROM lost)
    SELECT EXISTS (SELECT FROM predrel._chunk WHERE chunk = $1);
END;
COMMENT ON FUNCTION predrel._lose_chunk IS 'takes the rows of a chunk for gone; false if it never was one';
