
-- Live detection

CREATE FUNCTION predrel.monitor(spec text, lateness interval DEFAULT '0', skew interval DEFAULT NULL,
                                queued boolean DEFAULT false, triggers boolean DEFAULT true,
                                notify boolean DEFAULT false, delay interval DEFAULT NULL) RETURNS regclass
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_monitor';
COMMENT ON FUNCTION predrel.monitor IS 'detects a spec from now on, into the table that it returns';
CREATE FUNCTION predrel.maintain(spec text, lateness interval DEFAULT '0', skew interval DEFAULT '0',
                                 queued boolean DEFAULT false, notify boolean DEFAULT false,
                                 delay interval DEFAULT NULL, changes boolean DEFAULT false,
                                 history interval DEFAULT '7 days', max_future interval DEFAULT '1 day',
                                 poll interval DEFAULT NULL, clock boolean DEFAULT NULL) RETURNS regclass
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_maintain';
COMMENT ON FUNCTION predrel.maintain
    IS 'keeps the table that it returns equal to a spec''s episodes, in whatever order the rows come';
CREATE FUNCTION predrel.take_changes(spec text, max_changes bigint DEFAULT NULL)
RETURNS TABLE (change_id bigint, kind text, changed_at timestamptz, solution_id bigint, key text, start timestamptz,
               finish timestamptz, slots jsonb)
LANGUAGE c VOLATILE ROWS 10 AS 'MODULE_PATHNAME', 'predrel_take_changes';
COMMENT ON FUNCTION predrel.take_changes IS 'returns the changes of a maintained live table that nobody has taken';
CREATE FUNCTION predrel.take_all_changes(max_changes bigint DEFAULT NULL)
RETURNS TABLE (spec text, change_id bigint, kind text, changed_at timestamptz, solution_id bigint, key text,
               start timestamptz, finish timestamptz, slots jsonb)
LANGUAGE c VOLATILE ROWS 10 AS 'MODULE_PATHNAME', 'predrel_take_all_changes';
COMMENT ON FUNCTION predrel.take_all_changes IS 'the same, for all monitors that the caller may take from';
CREATE FUNCTION predrel.acknowledge(spec text, solution_id bigint, note text DEFAULT NULL) RETURNS boolean
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_acknowledge';
COMMENT ON FUNCTION predrel.acknowledge IS 'records that an operator has seen an alarm; false if one had already';
CREATE FUNCTION predrel.shelve(spec text, key text, until timestamptz, note text DEFAULT NULL) RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_shelve';
COMMENT ON FUNCTION predrel.shelve IS 'holds back the alarms that are raised for a key until that time';
CREATE FUNCTION predrel.unmonitor(spec text) RETURNS void LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_unmonitor';
COMMENT ON FUNCTION predrel.unmonitor IS 'removes a monitor''s triggers and state, and keeps its live table';
CREATE FUNCTION predrel.refresh(spec text) RETURNS bigint LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_refresh';
COMMENT ON FUNCTION predrel.refresh(text) IS 'recomputes a monitor from its sources, and counts the new solutions';
CREATE FUNCTION predrel.refresh(spec text, since timestamptz, keys text[] DEFAULT NULL) RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_refresh';
COMMENT ON FUNCTION predrel.refresh(text, timestamptz, text[])
    IS 'recomputes the solutions of some keys from a time on, and counts the new ones';
CREATE FUNCTION predrel.advance(spec text, to_time timestamptz) RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_advance';
COMMENT ON FUNCTION predrel.advance IS 'promises that every row up to this time is in, and counts the new solutions';
CREATE FUNCTION predrel.drain(spec text) RETURNS bigint LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_drain';
COMMENT ON FUNCTION predrel.drain IS 'works off the waiting rows and the due keys, and counts the new solutions';
CREATE FUNCTION predrel.retire(spec text, key text) RETURNS boolean
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_retire';
COMMENT ON FUNCTION predrel.retire IS 'clears a key''s open episodes, and stops its time until its next row';
CREATE FUNCTION predrel.feed(spec text, process text, stamp "any", finish "any" DEFAULT NULL::timestamptz,
                             holds boolean DEFAULT NULL, key "any" DEFAULT NULL::text, id "any" DEFAULT NULL::text,
                             releases boolean DEFAULT NULL, value "any" DEFAULT NULL::text)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, solution_id bigint)
LANGUAGE c VOLATILE ROWS 1 AS 'MODULE_PATHNAME', 'predrel_feed';
COMMENT ON FUNCTION predrel.feed
    IS 'gives a monitor without triggers one row, and returns the solutions that it settles';

CREATE FUNCTION predrel.start_worker(every interval DEFAULT '1 s', restart boolean DEFAULT false) RETURNS integer
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_start_worker';
COMMENT ON FUNCTION predrel.start_worker
    IS 'starts this database''s background worker unless it is running, and returns its process id';

CREATE FUNCTION predrel.stop_worker() RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO predrel._restart SELECT oid, '0' FROM pg_database WHERE datname = current_database()
    ON CONFLICT (database) DO UPDATE SET every = '0';
    PERFORM pg_stat_clear_snapshot();
    RETURN coalesce(pg_terminate_backend(predrel._worker(), 10000), false);
END $$;
COMMENT ON FUNCTION predrel.stop_worker IS 'keeps this database''s worker away until start_worker; false if none ran';
