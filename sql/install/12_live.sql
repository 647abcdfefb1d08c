
-- Live detection

CALL predrel._declare(
    'predrel.monitor(spec text, lateness interval DEFAULT ''0'', skew interval DEFAULT NULL,
                     queued boolean DEFAULT false, triggers boolean DEFAULT true, notify boolean DEFAULT false,
                     delay interval DEFAULT NULL)',
    'regclass', 'predrel_monitor', 'detects a spec from now on, into the table that it returns', 'VOLATILE');
CALL predrel._declare('predrel.unmonitor(spec text)', 'void', 'predrel_unmonitor',
                      'removes a monitor''s triggers and state, and keeps its live table', 'VOLATILE');
CALL predrel._declare('predrel.refresh(spec text)', 'bigint', 'predrel_refresh',
                      'recomputes a monitor from its sources, and counts the new solutions', 'VOLATILE');
CALL predrel._declare('predrel.advance(spec text, to_time timestamptz)', 'bigint', 'predrel_advance',
    'promises that every row up to this time is in, and counts the new solutions', 'VOLATILE');
CALL predrel._declare('predrel.drain(spec text)', 'bigint', 'predrel_drain',
                      'works off the rows that wait, and counts the new solutions', 'VOLATILE');
CALL predrel._declare(
    'predrel.feed(spec text, process text, stamp "any", finish "any" DEFAULT NULL::timestamptz,
                  holds boolean DEFAULT NULL, key "any" DEFAULT NULL::text, id "any" DEFAULT NULL::text,
                  releases boolean DEFAULT NULL)',
    'TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[], verdict predrel.verdict,
            solution_id bigint)',
    'predrel_feed', 'gives a monitor without triggers one row, and returns the solutions that it settles',
    'VOLATILE ROWS 1');

CREATE FUNCTION predrel._worker() RETURNS integer LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT min(pid) FROM pg_stat_activity WHERE backend_type = 'predrel worker' AND datname = current_database());
COMMENT ON FUNCTION predrel._worker IS 'the process id of this database''s worker, or NULL';

CALL predrel._declare('predrel.start_worker(every interval DEFAULT ''1 s'')', 'integer', 'predrel_start_worker',
    'starts this database''s background worker unless it is running, and returns its process id', 'VOLATILE');

CREATE FUNCTION predrel.stop_worker() RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    SELECT pg_stat_clear_snapshot();
    SELECT coalesce(pg_terminate_backend(predrel._worker(), 10000), false);
END;
COMMENT ON FUNCTION predrel.stop_worker IS 'stops this database''s background worker; false if there was none';
