
-- Detection and monitors for distributed specs

CREATE FUNCTION predrel._shard_detect(spec text, mode text, since timestamptz, until timestamptz, keys text[],
                                      as_of timestamptz, maybe boolean, max_solutions bigint,
                                      ended boolean, options jsonb, now timestamptz)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_shard_detect';
COMMENT ON FUNCTION predrel._shard_detect IS 'on a shard: its solutions and its keys';
-- It has the arguments of predrel.episodes, which are one more.
CREATE FUNCTION predrel._shard_detect(spec text, since timestamptz, until timestamptz, keys text[], process text,
                                      mode text, as_of timestamptz, maybe boolean, max_solutions bigint,
                                      ended boolean, options jsonb, now timestamptz)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_shard_episodes';
COMMENT ON FUNCTION predrel._shard_detect(text, timestamptz, timestamptz, text[], text, text, timestamptz, boolean,
                                          bigint, boolean, jsonb, timestamptz)
    IS 'on a shard: its episodes and its keys';
-- The shards of Citus have no copies. These two are given one, and then the arguments of the two above.
CREATE FUNCTION predrel._shard_detect_given(definition jsonb, sources regclass[], spec text, mode text,
                                            since timestamptz, until timestamptz, keys text[], as_of timestamptz,
                                            maybe boolean, max_solutions bigint,
                                            ended boolean, options jsonb, now timestamptz)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_shard_detect_given';
COMMENT ON FUNCTION predrel._shard_detect_given IS 'on a shard: the solutions of a definition in its tables';
CREATE FUNCTION predrel._shard_detect_given(definition jsonb, sources regclass[], spec text, since timestamptz,
                                            until timestamptz, keys text[], process text, mode text,
                                            as_of timestamptz, maybe boolean, max_solutions bigint,
                                            ended boolean, options jsonb, now timestamptz)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_shard_episodes_given';
COMMENT ON FUNCTION predrel._shard_detect_given(jsonb, regclass[], text, timestamptz, timestamptz, text[], text, text,
                                                timestamptz, boolean, bigint, boolean, jsonb, timestamptz)
    IS 'on a shard: the episodes of a definition in its tables';
CREATE FUNCTION predrel._shard_rows(spec text, definition jsonb, source regclass, keys text[], as_of timestamptz,
                                    condenses boolean)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_shard_rows';
COMMENT ON FUNCTION predrel._shard_rows IS 'on a shard: the rows of one table that intervals begin or end at';

CREATE FUNCTION predrel._check_parts(spec_name text, by_key boolean) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    part record;
    has_rows boolean;
BEGIN
    -- To plan a query on such a table can run code, and on a shard nothing would check it.
    FOR part IN
        SELECT owner, leaf FROM predrel.spec s JOIN predrel.process p ON p.spec = s.name, predrel._leaves(source) leaf
        WHERE s.name = spec_name AND NOT (SELECT predrel._trusts(predrel._owner_of(spec_name)))
          AND (row_security_active(leaf) OR (SELECT relkind = 'v' FROM pg_class WHERE oid = leaf) OR EXISTS (
                   SELECT FROM pg_depend own JOIN pg_depend used USING (classid, objid)
                   LEFT JOIN pg_operator o ON (used.refclassid, used.refobjid) = (o.tableoid, o.oid)
                   JOIN pg_proc f ON f.oid = o.oprcode OR (used.refclassid, used.refobjid) = (f.tableoid, f.oid)
                   WHERE (own.refclassid, own.refobjid) = ('pg_class'::regclass, leaf)
                     AND own.classid = ANY ('{pg_class,pg_constraint,pg_statistic_ext}'::regclass[])
                     AND NOT predrel._trusts(f.proowner)))
    LOOP
        RAISE 'spec "%" would run code of role % with your rights', spec_name, part.owner
            USING ERRCODE = 'insufficient_privilege', DETAIL = format('Its source %s is not a plain table.', part.leaf),
                  HINT = format('If you trust that role, call predrel.trust(%L).', pg_get_userbyid(part.owner));
    END LOOP;
    -- Citus gives its shards the policies, and knows where the rows are.
    IF EXISTS (SELECT FROM predrel.spec WHERE name = spec_name AND layout = 'citus') THEN
        RETURN;
    END IF;
    FOR part IN SELECT source FROM predrel.process WHERE spec = spec_name AND row_security_active(source) LOOP
        RAISE 'row security on % applies to you, and the shards would not know of it', part.source
            USING ERRCODE = 'feature_not_supported', HINT = 'Put the policies on the shards'' tables instead.';
    END LOOP;
    IF by_key AND NOT EXISTS (SELECT FROM predrel.process WHERE spec = spec_name AND key IS NOT NULL) THEN
        RAISE 'spec "%" has no keys to be distributed by', spec_name
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Use the layout ''split''.';
    END IF;
    FOR part IN
        SELECT *, count(*) OVER (PARTITION BY process) AS parts
        FROM predrel._parts(spec_name) WHERE by_key AND leaf IS NOT NULL
    LOOP
        IF NOT part.is_keyed AND part.parts > 1 THEN
            RAISE 'process "%" has no key, but its rows are spread over several tables', part.process
                USING ERRCODE = 'invalid_parameter_value',
                      HINT = 'Every shard needs all of them. Or use the layout ''split''.';
        END IF;
        CONTINUE WHEN part.server IS NOT NULL OR NOT part.is_keyed;
        EXECUTE format('SELECT EXISTS (SELECT FROM %s)', part.leaf) INTO has_rows;
        IF has_rows THEN
            RAISE 'table % has rows of process "%", but is on none of the spec''s servers', part.leaf, part.process
                USING ERRCODE = 'object_not_in_prerequisite_state',
                      HINT = 'List its server too, move the rows, or use the layout ''split''.';
        END IF;
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._check_parts
    IS 'raises an error if the shards would not see the rows that the sources here stand for';

CREATE FUNCTION predrel._report_shared_key(key text, servers text[]) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE 'key % is on shard "%" and on shard "%"', key, servers[1], servers[2]
        USING ERRCODE = 'integrity_constraint_violation',
              HINT = 'Keep all rows of a key on one server, or use the layout ''split''.';
END $$;
COMMENT ON FUNCTION predrel._report_shared_key IS 'raises the error for a key that two shards have';

CREATE FUNCTION predrel._tie_column(source regclass) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_tie_column';
COMMENT ON FUNCTION predrel._tie_column IS 'the column that says which of two rows with one time is the later one';

-- A shard's table has another name than the source, which the expressions may use. Nor does it have the sequences.
CREATE FUNCTION predrel._definition_for_shards(spec_name text) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT d - '{servers,layout}'::text[] || jsonb_build_object('processes', (
        SELECT jsonb_agg(p || jsonb_build_object('alias', relname, 'tie_column', predrel._tie_column(oid))
                         ORDER BY place)
        FROM jsonb_array_elements(d -> 'processes') WITH ORDINALITY a(p, place)
        LEFT JOIN pg_class ON oid = (p ->> 'source')::oid))
    FROM predrel._definition_to_run(spec_name) d
$$;
COMMENT ON FUNCTION predrel._definition_for_shards IS 'a spec as it goes with a query';

CREATE FUNCTION predrel._gather_citus_solutions(spec_name text, arguments text) RETURNS SETOF predrel._shard_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    definition jsonb := predrel._definition_for_shards(spec_name);
    sources regclass[] := ARRAY(SELECT (p ->> 'source')::oid FROM jsonb_array_elements(definition -> 'processes') p);
    tables regclass[] := ARRAY(SELECT source FROM unnest(sources) source WHERE source IS NOT NULL GROUP BY source
                               ORDER BY (predrel._citus_table(source)).is_reference, source);
BEGIN
    PERFORM predrel._check_parts(spec_name, false);
    RETURN QUERY SELECT * FROM predrel._gather_citus(tables, format(
        'predrel._shard_detect_given(%L, ARRAY[%s], %s)', definition,
        array_to_string(ARRAY(SELECT format('$1[%s]', coalesce(array_position(tables, source), 1))
                              FROM unnest(sources) source), ', '),
        arguments));
END $$;
COMMENT ON FUNCTION predrel._gather_citus_solutions IS 'the solutions of all shards of Citus, and their reports';

-- Where a window has cut their reading, each shard is then asked for the keys that only others have named.
CREATE FUNCTION predrel._gather_solutions(spec_name text, arguments text, is_cut boolean DEFAULT false)
RETURNS SETOF predrel._shard_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    servers text[];
    queries text[];
BEGIN
    PERFORM predrel._check_parts(spec_name, true);
    SELECT array_agg(server),
        array_agg(format('SELECT * FROM predrel._shard_detect(%s) WHERE (SELECT predrel._require_copy(%L, %L))',
                         arguments, spec_name, definition))
    INTO servers, queries FROM predrel._copies(spec_name);
    RETURN QUERY
        WITH answer AS MATERIALIZED (SELECT * FROM predrel._gather(servers, queries)),
        named AS (SELECT key, server FROM answer WHERE verdict IS NULL AND payload IS NULL),
        probe(asked, questions) AS (
            SELECT array_agg(s), array_agg(format(
                'SELECT * FROM predrel._shard_detect(%L, NULL, NULL, NULL, %L, NULL, false, 0, true, NULL, NULL)',
                spec_name, keys))
            FROM unnest(servers) s, LATERAL (SELECT array_agg(key) FROM named WHERE server <> s) k(keys)
            WHERE is_cut AND keys IS NOT NULL),
        found AS (TABLE named UNION
                  SELECT key, server FROM (SELECT * FROM probe WHERE asked IS NOT NULL OFFSET 0) p,
                                          predrel._gather(asked, questions)
                  WHERE verdict IS NULL AND payload IS NULL)
        SELECT * FROM answer WHERE (verdict IS NOT NULL OR payload IS NOT NULL)
           AND (SELECT count(predrel._report_shared_key(key, named_by)) = 0
                FROM (SELECT key, ARRAY[min(server), max(server)] AS named_by FROM found
                      GROUP BY key HAVING count(*) > 1) shared);
END $$;
COMMENT ON FUNCTION predrel._gather_solutions IS 'the solutions of all shards, and their reports';

-- Each table gets the definition without the pattern, and with a blank for each process that it has no rows of.
-- `cuts` has more fields for each process.
CREATE FUNCTION predrel._gather_rows(spec_name text, processes bigint, keys text[], as_of timestamptz,
                                     condenses boolean, cuts jsonb DEFAULT '[]')
RETURNS SETOF predrel._shard_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET datestyle = ISO SET jit = off AS $$
DECLARE
    definition jsonb := predrel._definition_for_shards(spec_name);
    servers text[];
    queries text[];
    local_query text;
BEGIN
    PERFORM predrel._check_parts(spec_name, false);
    WITH part AS (SELECT server, table_name, array_agg(process) AS names,
                         min(leaf::oid) FILTER (WHERE server IS NULL AND (predrel._citus_table(leaf)).is_sharded)
                             AS sharded
                  FROM predrel._parts(spec_name) GROUP BY server, table_name),
    request AS (
        SELECT server, string_agg(
            CASE WHEN sharded IS NOT NULL
                 THEN format('SELECT * FROM predrel._gather_citus(%L, %L)', ARRAY[sharded], call)
                 WHEN server IS NULL THEN format('SELECT *, %L::text FROM %s', 'the coordinator', call)
                 ELSE 'SELECT * FROM ' || call END, ' UNION ALL ') AS query
        FROM part, LATERAL (
            SELECT bool_or(is_own), jsonb_agg(CASE WHEN is_own THEN p - 'absent' || cut ELSE blank END ORDER BY place)
            FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place),
                 jsonb_build_object('name', p -> 'name', 'stamp', 'NULL::timestamptz', 'filter', 'false') blank,
                 coalesce(cuts -> (place - 1)::integer, '{}') cut,
                 LATERAL (SELECT p ->> 'name' = ANY (names) AND processes >> (place - 1)::integer & 1 = 1) o(is_own)
        ) own(is_needed, list),
        format('predrel._shard_rows(%L, %L, %s, %L, %L, %L)', concat(spec_name, ' in ', table_name),
               definition - '{pattern,relations,within}'::text[] || jsonb_build_object('processes', list),
               CASE WHEN sharded IS NULL THEN quote_literal(table_name) ELSE '$1[1]' END, keys, as_of, condenses) call
        WHERE own.is_needed GROUP BY server
    )
    SELECT array_agg(server) FILTER (WHERE server IS NOT NULL), array_agg(query) FILTER (WHERE server IS NOT NULL),
        min(query) FILTER (WHERE server IS NULL)
    INTO servers, queries, local_query FROM request;
    IF servers IS NOT NULL THEN
        RETURN QUERY SELECT * FROM predrel._gather(servers, queries, 2);
    END IF;
    IF local_query IS NOT NULL THEN
        RETURN QUERY EXECUTE local_query;
    END IF;
END $$;
COMMENT ON FUNCTION predrel._gather_rows
    IS 'the condensed rows of all tables that the sources of a distributed spec stand for';

CREATE FUNCTION predrel._forward(spec_name text, function_name text, arguments text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    s predrel.spec := (SELECT x FROM predrel.spec x WHERE name = spec_name);
BEGIN
    IF s.servers IS NULL THEN
        RETURN NULL;
    END IF;
    PERFORM predrel._require_owner(s.name, s.owner);
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE 'cannot execute predrel.% in a read-only transaction', function_name
            USING ERRCODE = 'read_only_sql_transaction';
    END IF;
    IF s.layout <> 'key' THEN
        RAISE 'spec "%" has the layout ''split'', in which only a polled monitor can run', spec_name
            USING ERRCODE = 'feature_not_supported', HINT = 'Start one with predrel.maintain and its argument poll.';
    END IF;
    PERFORM predrel._check_parts(spec_name, true) WHERE function_name IN ('monitor', 'maintain');
    RETURN (SELECT coalesce(sum(CASE WHEN function_name = 'retire' THEN result::boolean::int
                                     WHEN function_name IN ('advance', 'drain', 'refresh') THEN result::bigint END), 0)
            FROM (SELECT array_agg(server),
                         array_agg(format('SELECT predrel.%I(%s) WHERE predrel._require_copy(%L, %L)',
                                          function_name, arguments, spec_name, definition))
                  FROM predrel._copies(spec_name)) c(servers, calls), predrel._command(servers, calls) result);
END $$;
COMMENT ON FUNCTION predrel._forward IS 'calls a function for monitors on all shards of a spec; NULL if it has none';

CREATE FUNCTION predrel._place_live_view(spec_name text, has_episodes boolean) RETURNS oid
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
    has_episodes := has_episodes OR predrel._has_values(predrel._definition(spec_name))
        OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass(view_name) AND attname = 'slots');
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
        IF has_episodes AND NOT EXISTS (SELECT FROM pg_attribute
                                        WHERE attrelid = table_name::regclass AND attname = 'slots') THEN
            EXECUTE format('ALTER FOREIGN TABLE %s ADD start timestamptz, ADD finish timestamptz, ADD slots jsonb',
                           table_name);
        END IF;
        selects := selects || format(
            'SELECT key, span, spans, ids, verdict, solution_id, detected_at, %L::text AS shard%s FROM %s',
            server, CASE WHEN has_episodes THEN ', start, finish, slots' END, table_name);
    END LOOP;
    EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', view_name, array_to_string(selects, ' UNION ALL '));
    PERFORM predrel._revoke_defaults('TABLE', view_name, relacl)
    FROM pg_class WHERE oid = view_name::regclass AND is_new;
    EXECUTE format('ALTER VIEW %s OWNER TO %s', view_name, s.owner);
    RETURN to_regclass(view_name);
END $$;
COMMENT ON FUNCTION predrel._place_live_view IS 'creates the view of the live tables on all shards';

CREATE FUNCTION predrel._add_live_view(spec_name text) RETURNS oid LANGUAGE sql
RETURN predrel._place_live_view(spec_name, false);
COMMENT ON FUNCTION predrel._add_live_view IS 'the same, for a plain monitor';

CREATE FUNCTION predrel._refuse_monitored(spec_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM predrel._monitor WHERE spec = spec_name) THEN
        RAISE 'spec "%" has a monitor on this server', spec_name
            USING ERRCODE = 'object_in_use', HINT = 'Call predrel.unmonitor first.';
    END IF;
END $$;
COMMENT ON FUNCTION predrel._refuse_monitored IS 'raises an error if the spec has a monitor here';

CREATE FUNCTION predrel.distribute(spec text, servers text[], layout text DEFAULT 'key') RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listed text[] := (SELECT array_agg(server ORDER BY place)
                      FROM (SELECT server, min(place) FROM unnest(servers) WITH ORDINALITY u(server, place)
                            WHERE server IS NOT NULL GROUP BY server) u(server, place));
    probe text := CASE lower(layout) WHEN 'key' THEN 'predrel.validate(%L)' ELSE 'predrel._definition(%L)' END;
BEGIN
    IF lower(layout) IS NULL OR lower(layout) NOT IN ('key', 'split') THEN
        RAISE 'unknown layout "%"', layout
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'The layouts are key and split. For Citus, give only the spec.';
    END IF;
    PERFORM predrel._refuse_monitored(spec), predrel.validate(spec) WHERE listed IS NOT NULL;
    UPDATE predrel.spec s SET servers = listed, layout = CASE WHEN listed IS NOT NULL THEN lower(distribute.layout) END
    WHERE s.name = distribute.spec;
    IF NOT FOUND THEN
        PERFORM predrel._report_unknown_spec(spec);
    ELSIF listed IS NOT NULL THEN
        PERFORM predrel.validate(spec), predrel._check_parts(spec, lower(layout) = 'key');
        PERFORM predrel._send_copies(spec) WHERE lower(layout) = 'key';
        PERFORM predrel._command(listed, array_fill(format(probe, spec), ARRAY[cardinality(listed)]));
    END IF;
END $$;
COMMENT ON FUNCTION predrel.distribute
    IS 'has foreign servers do the work of a spec; with no servers, it is local again';

CREATE FUNCTION predrel.distribute(spec text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM predrel.validate(spec);
    IF NOT EXISTS (SELECT FROM predrel.process p, predrel._citus_table(p.source) t
                   WHERE p.spec = distribute.spec AND t.is_sharded) THEN
        RAISE 'no source of spec "%" is a table that Citus distributes', spec
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'Call create_distributed_table first; a view does not count. Without Citus, list the servers.';
    ELSIF EXISTS (SELECT FROM predrel.spec s WHERE s.name = distribute.spec AND s.layout IS DISTINCT FROM 'citus') THEN
        PERFORM predrel._refuse_monitored(spec);
        UPDATE predrel.spec s SET servers = NULL, layout = 'citus' WHERE s.name = distribute.spec;
    END IF;
END $$;
COMMENT ON FUNCTION predrel.distribute(text) IS 'has the shards of Citus do the work of a spec';
