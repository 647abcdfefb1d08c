
-- Queries on several servers at once, through dblink and the caller's own user mappings

CREATE TYPE predrel._shard_row AS (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
                                   verdict predrel.verdict, payload bytea, server text);
COMMENT ON TYPE predrel._shard_row IS 'a row from a shard, and the name of its server';

CREATE FUNCTION predrel._dblink(call text, connection text, argument text DEFAULT NULL) RETURNS text LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('SELECT %s.%s', (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'dblink'), call)
        INTO result USING connection, argument;
    RETURN result;
END $$;
COMMENT ON FUNCTION predrel._dblink IS 'calls a function of dblink, wherever that is installed';

-- Waiting inside dblink could not be cancelled, so this polls. Nothing is committed on any server
-- until all have answered. A shard notices a closed connection within the check interval.
CREATE FUNCTION predrel._gather(servers text[], queries text[], fetch_size integer DEFAULT 500)
RETURNS SETOF predrel._shard_row LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dblink regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'dblink');
    prefix text := format('predrel %s ', left(gen_random_uuid()::text, 13));
    fetch_sql text := format('FETCH %s FROM answer', fetch_size);
    connected integer := 0;
    waiting integer[] := '{}';
    pause float8 := 0;
    fetched bigint;
    shard integer;
    detail text;
    hint text;
BEGIN
    IF dblink IS NULL THEN
        RAISE 'distributed specs need the extension dblink'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Have a superuser run CREATE EXTENSION dblink.';
    END IF;
    BEGIN
        FOR place IN 1 .. cardinality(servers) LOOP
            shard := place;
            -- dblink would take any other text for a connection string.
            PERFORM has_server_privilege(servers[shard], 'USAGE');
            PERFORM predrel._dblink('dblink_connect($1, $2)', prefix || shard, servers[shard]);
            connected := shard;
            PERFORM predrel._dblink('dblink_exec($1, $2)', prefix || shard,
                'BEGIN ISOLATION LEVEL READ COMMITTED; SET search_path = pg_catalog; SET datestyle = ISO;
                 SET standard_conforming_strings = on; SET client_connection_check_interval = 250;
                 DECLARE answer NO SCROLL CURSOR FOR ' || queries[shard]);
            PERFORM predrel._dblink('dblink_send_query($1, $2)', prefix || shard, fetch_sql);
            waiting := waiting || shard;
        END LOOP;

        WHILE waiting <> '{}' LOOP
            PERFORM pg_sleep(pause);
            pause := least(pause * 1.02 + 0.0001, 0.02);
            FOREACH shard IN ARRAY waiting LOOP
                -- Each call reads only a little of what has arrived.
                CONTINUE WHEN predrel._dblink('dblink_is_busy($1) FROM generate_series(1, 32) ORDER BY 1',
                                              prefix || shard) = '1';
                RETURN QUERY EXECUTE format(
                    'SELECT *, $2 FROM %s.dblink_get_result($1) r(key text, span @extschema@.intervalts,
                         spans @extschema@.intervalts[], ids text[], verdict predrel.verdict, payload bytea)', dblink)
                    USING prefix || shard, servers[shard];
                GET DIAGNOSTICS fetched = ROW_COUNT;
                -- The next query can be sent only after a call that finds no result.
                EXECUTE format('SELECT FROM %s.dblink_get_result($1) r(nothing text)', dblink) USING prefix || shard;
                IF fetched < fetch_size THEN
                    waiting := array_remove(waiting, shard);
                ELSE
                    PERFORM predrel._dblink('dblink_send_query($1, $2)', prefix || shard, fetch_sql);
                    pause := 0;
                END IF;
            END LOOP;
        END LOOP;

        WHILE connected > 0 LOOP
            shard := connected;
            PERFORM predrel._dblink('dblink_exec($1, $2)', prefix || shard, 'COMMIT'),
                predrel._dblink('dblink_disconnect($1)', prefix || shard);
            connected := connected - 1;
        END LOOP;
    EXCEPTION WHEN query_canceled OR OTHERS THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
        PERFORM predrel._dblink('dblink_disconnect($1)', prefix || place) FROM generate_series(1, connected) place;
        IF SQLSTATE = '57014' THEN
            RAISE;
        END IF;
        RAISE 'shard "%": %', servers[shard], SQLERRM USING ERRCODE = SQLSTATE,
            DETAIL = coalesce(nullif(detail, ''), 'No shard''s answer is used without the others.'),
            HINT = CASE WHEN hint <> '' THEN hint
                        WHEN SQLSTATE = '3F000' THEN 'Run CREATE EXTENSION predrel there.'
                        ELSE 'Check the server, and your user mapping for it.' END;
    END;
END $$;
COMMENT ON FUNCTION predrel._gather IS 'runs a query on each server, all at the same time';

CREATE FUNCTION predrel._relay(call text)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_relay';
COMMENT ON FUNCTION predrel._relay
    IS 'on a shard: the result of a call as key, and the level, text, detail and hint of each message as ids';

CREATE FUNCTION predrel._command(servers text[], calls text[]) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    answer record;
BEGIN
    FOR answer IN
        SELECT *, format('shard "%s": %s', server, concat_ws(' ', ids[2] || '.', nullif(ids[3], ''))) AS message,
               coalesce(nullif(ids[4], ''), 'The server''s log may say more.') AS hint
        FROM predrel._gather(servers,
                             ARRAY(SELECT format('SELECT * FROM predrel._relay(%L)', call) FROM unnest(calls) call))
             WITH ORDINALITY
        ORDER BY array_position(servers, server), ordinality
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
