
-- Live detection

CREATE FUNCTION predrel.monitor(spec text, lateness interval DEFAULT '0', skew interval DEFAULT NULL,
                                queued boolean DEFAULT false, triggers boolean DEFAULT true,
                                notify boolean DEFAULT false, delay interval DEFAULT NULL) RETURNS regclass
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_monitor';
COMMENT ON FUNCTION predrel.monitor IS 'detects a spec from now on, into the table that it returns';
CREATE FUNCTION predrel.unmonitor(spec text) RETURNS void LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_unmonitor';
COMMENT ON FUNCTION predrel.unmonitor IS 'removes a monitor''s triggers and state, and keeps its live table';
CREATE FUNCTION predrel.refresh(spec text) RETURNS bigint LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_refresh';
COMMENT ON FUNCTION predrel.refresh IS 'recomputes a monitor from its sources, and counts the new solutions';
CREATE FUNCTION predrel.advance(spec text, to_time timestamptz) RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_advance';
COMMENT ON FUNCTION predrel.advance IS 'promises that every row up to this time is in, and counts the new solutions';
CREATE FUNCTION predrel.drain(spec text) RETURNS bigint LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_drain';
COMMENT ON FUNCTION predrel.drain IS 'works off the rows that wait, and counts the new solutions';
CREATE FUNCTION predrel.feed(spec text, process text, stamp "any", finish "any" DEFAULT NULL::timestamptz,
                             holds boolean DEFAULT NULL, key "any" DEFAULT NULL::text, id "any" DEFAULT NULL::text,
                             releases boolean DEFAULT NULL)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, solution_id bigint)
LANGUAGE c VOLATILE ROWS 1 AS 'MODULE_PATHNAME', 'predrel_feed';
COMMENT ON FUNCTION predrel.feed
    IS 'gives a monitor without triggers one row, and returns the solutions that it settles';

CREATE FUNCTION predrel._worker() RETURNS integer LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT min(pid) FROM pg_stat_activity WHERE backend_type = 'predrel worker' AND datname = current_database());
COMMENT ON FUNCTION predrel._worker IS 'the process id of this database''s worker, or NULL';

CREATE FUNCTION predrel.start_worker(every interval DEFAULT '1 s') RETURNS integer
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_start_worker';
COMMENT ON FUNCTION predrel.start_worker
    IS 'starts this database''s background worker unless it is running, and returns its process id';

CREATE FUNCTION predrel.stop_worker() RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    SELECT pg_stat_clear_snapshot();
    SELECT coalesce(pg_terminate_backend(predrel._worker(), 10000), false);
END;
COMMENT ON FUNCTION predrel.stop_worker IS 'stops this database''s background worker; false if there was none';
