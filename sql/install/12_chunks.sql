
-- The chunks of a hypertable come and go without a trigger or an event. So a monitor lists those whose rows it has had,
-- and compares that with the catalog. Any child that has the triggers counts as a chunk.

CREATE FUNCTION predrel._chunk_end(spec text, chunk regclass) RETURNS timestamptz
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_chunk_end';
COMMENT ON FUNCTION predrel._chunk_end IS 'the time before which a chunk''s constraints keep its rows';

CREATE FUNCTION predrel._fire_always(chunk regclass, trigger_name name) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_fire_always';
COMMENT ON FUNCTION predrel._fire_always IS 'ENABLE ALWAYS TRIGGER, on a table that is being written to';

CREATE VIEW predrel._child AS
SELECT m.id AS monitor, m.spec, i.inhrelid::regclass AS chunk,
       (SELECT max(ends) FROM predrel._chunk WHERE (monitor, chunk) = (m.id, i.inhrelid)) AS listed_end
FROM predrel._monitor m JOIN pg_class p ON p.oid = ANY (m.sources) AND p.relkind = 'r'
JOIN pg_inherits i ON i.inhparent = p.oid
WHERE m.triggers;
COMMENT ON VIEW predrel._child IS 'the chunks that a monitor''s sources have now';

-- Compression empties a chunk's own file, and gives it a new one. A split or a merge moves the end of another chunk.
CREATE VIEW predrel._chunk_change AS
SELECT c.monitor, c.chunk, NULL::timestamptz AS ends,
       CASE WHEN pg_relation_filenode(c.chunk) = c.chunk AND pg_relation_size(c.chunk) = 0 THEN NULL
            WHEN EXISTS (SELECT FROM predrel._child o
                         WHERE o.monitor = c.monitor AND o.listed_end >= predrel._chunk_end(c.spec, c.chunk)
                           AND predrel._chunk_end(o.spec, o.chunk) < predrel._chunk_end(c.spec, c.chunk)) THEN NULL
            ELSE format('Chunk %s has rows that fired no trigger.', c.chunk) END AS detail
FROM predrel._child c WHERE c.listed_end IS NULL
UNION ALL
SELECT k.monitor, k.chunk, k.ends,
       CASE WHEN k.ends <= coalesce(h.history_from, 'infinity') THEN NULL
            WHEN EXISTS (SELECT FROM predrel._child o
                         WHERE o.monitor = k.monitor AND o.listed_end < k.ends
                           AND predrel._chunk_end(o.spec, o.chunk) >= k.ends) THEN NULL
            ELSE format('The chunk that ends at %s was dropped, detached or truncated, within the history.', k.ends) END
FROM predrel._chunk k JOIN predrel._history h USING (monitor)
WHERE k.ends IS NOT NULL
  AND NOT EXISTS (SELECT FROM predrel._child c WHERE (c.monitor, c.chunk) = (k.monitor, k.chunk));
COMMENT ON VIEW predrel._chunk_change
    IS 'the chunks that have come or gone since a monitor listed them, with a detail if that makes it stale';

-- C code calls the rest as the extension's owner.

CREATE FUNCTION predrel._arm_chunks(m predrel._monitor, chunks regclass[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    guard name := format('predrel_%s_truncate', m.id);
    chunk regclass;
BEGIN
    FOR chunk IN SELECT c FROM unnest(chunks) c
                 WHERE m.history IS NOT NULL
                   AND NOT EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname) = (c, guard)) ORDER BY 1
    LOOP
        EXECUTE format('CREATE TRIGGER %I BEFORE TRUNCATE ON %s EXECUTE FUNCTION predrel._note_truncation()',
                       guard, chunk);
    END LOOP;
    PERFORM predrel._fire_always(tgrelid, tgname) FROM unnest(chunks) c JOIN pg_trigger ON tgrelid = c
    WHERE tgenabled = 'O' AND starts_with(tgname::text, format('predrel_%s_', m.id));
END $$;
COMMENT ON FUNCTION predrel._arm_chunks IS 'has a monitor notice TRUNCATE on chunks, and writes in the replica role';

CREATE FUNCTION predrel._review_chunks(monitor_id integer) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    change record;
    has_changed boolean := false;
    misses bigint := 0;
BEGIN
    FOR change IN SELECT c.*, h.history_from FROM predrel._chunk_change c JOIN predrel._history h USING (monitor)
                  WHERE monitor = monitor_id
    LOOP
        has_changed := true;
        IF change.detail IS NOT NULL THEN
            INSERT INTO predrel._missed (monitor, reason, detail, missed_at)
            VALUES (monitor_id, 'altered', change.detail, clock_timestamp());
            misses := misses + 1;
        ELSIF change.ends <= change.history_from THEN
            INSERT INTO predrel._oldest VALUES (monitor_id, 0, change.ends);
        END IF;
    END LOOP;
    IF NOT has_changed THEN
        RETURN 0;
    END IF;
    -- One statement, so that the catalog and the list are of one moment. It waits for no other review.
    WITH wanted AS (SELECT chunk, predrel._chunk_end(spec, chunk) AS ends
                    FROM predrel._child WHERE monitor = monitor_id),
         outdated AS (SELECT k.ctid, k.chunk, w.chunk IS NULL AND c.oid IS NOT NULL AS is_detached
                      FROM predrel._chunk k LEFT JOIN wanted w USING (chunk) LEFT JOIN pg_class c ON c.oid = k.chunk
                      WHERE monitor = monitor_id AND (k.ends IS DISTINCT FROM w.ends OR c.oid IS NULL)
                      FOR UPDATE OF k SKIP LOCKED),
         deleted AS (DELETE FROM predrel._chunk WHERE ctid = ANY (ARRAY(SELECT ctid FROM outdated)))
    INSERT INTO predrel._chunk
    SELECT monitor_id, chunk, NULL::timestamptz FROM outdated WHERE is_detached
    UNION SELECT monitor_id, chunk, ends FROM wanted
    EXCEPT SELECT * FROM predrel._chunk WHERE monitor = monitor_id;
    RETURN misses;
END $$;
COMMENT ON FUNCTION predrel._review_chunks
    IS 'lists the chunks that a monitor has now, and counts the changes that make it stale';

CREATE FUNCTION predrel._lose_chunk(integer, regclass) RETURNS boolean LANGUAGE sql
BEGIN ATOMIC
    WITH lost AS (UPDATE predrel._chunk SET chunk = 0 WHERE monitor = $1 AND chunk = $2 AND ends IS NOT NULL
                  RETURNING monitor),
         kept AS (INSERT INTO predrel._chunk SELECT DISTINCT monitor, $2 FROM lost)
    SELECT EXISTS (SELECT FROM predrel._chunk WHERE monitor = $1 AND chunk = $2);
END;
COMMENT ON FUNCTION predrel._lose_chunk IS 'takes the rows of a chunk for gone; false if it never was one';
