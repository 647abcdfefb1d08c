
-- A call on all shards of tables that Citus distributes. Without Citus, no table is one of those.

CREATE FUNCTION predrel._citus_table(source regclass, OUT is_sharded boolean, OUT is_reference boolean,
                                     OUT colocation integer, OUT distribution_column text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        -- The local tables that Citus manages are listed too, in no group.
        SELECT partmethod <> 'n' OR repmodel <> 't' AND colocationid <> 0, repmodel = 't', colocationid,
               CASE partmethod WHEN 'h' THEN column_to_column_name(logicalrelid, partkey) END
        INTO is_sharded, is_reference, colocation, distribution_column
        FROM pg_catalog.pg_dist_partition WHERE logicalrelid = source;
    END IF;
    is_sharded := is_sharded IS TRUE;
    is_reference := is_reference IS TRUE;
END $$;
COMMENT ON FUNCTION predrel._citus_table IS 'how Citus keeps a table; it has a column only if that is hashed';

CREATE FUNCTION predrel._shard_of_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'predrel_shard_of_support';
COMMENT ON FUNCTION predrel._shard_of_support IS 'for the planner';
CREATE FUNCTION predrel._shard_of(alias text, table_name text) RETURNS regclass
LANGUAGE c STABLE STRICT SUPPORT predrel._shard_of_support AS 'MODULE_PATHNAME', 'predrel_shard_of';
COMMENT ON FUNCTION predrel._shard_of
    IS 'on a shard: what Citus has put in the place of a table of the query, which then reads no rows';

CREATE FUNCTION predrel._on_shard(call text, shards regclass[]) RETURNS SETOF predrel._shard_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT *, $1[1]::text FROM %s', call) USING shards;
END $$;
COMMENT ON FUNCTION predrel._on_shard IS 'on a shard: the rows of a call, in which $1 is the shard''s tables';

-- Joined by their distribution columns, tables reach a worker as shards that belong together.
-- Citus sends columns in binary, but a whole row as text. The function is still called once for all columns.
CREATE FUNCTION predrel._citus_query(tables regclass[], call text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT (predrel._on_shard(%L, ARRAY[%s])).* FROM %s WHERE %s', call,
                  string_agg(format('predrel._shard_of(%L, %L)', alias, relname), ', ' ORDER BY place),
                  string_agg(format('%s %s', source, alias), ', ' ORDER BY place),
                  coalesce(string_agg(joined, ' AND ' ORDER BY place), 'true'))
    FROM unnest(tables) WITH ORDINALITY t(source, place) JOIN pg_class c ON c.oid = source
    CROSS JOIN concat('t', place) alias CROSS JOIN predrel._citus_table(source) own
    LEFT JOIN LATERAL (
        SELECT format('t1.%I OPERATOR(%s.=) %s.%I', (predrel._citus_table(tables[1])).distribution_column,
                      coalesce((SELECT min(oprnamespace::regnamespace::text)
                                FROM pg_amop JOIN pg_operator o ON o.oid = amopopr
                                WHERE oprname = '=' AND (oprleft, oprright) = (atttypid, atttypid)), 'pg_catalog'),
                      alias, attname)
        FROM pg_attribute WHERE attrelid = source AND attname = own.distribution_column AND place > 1
    ) equality(joined) ON true
$$;
COMMENT ON FUNCTION predrel._citus_query IS 'the query that has Citus make a call once for each shard';

-- The first table is distributed. The others are co-located with it, or reference tables.
-- A new connection's first shard costs as much as several more on an old one, so Citus is to add them less eagerly.
CREATE FUNCTION predrel._gather_citus(tables regclass[], call text) RETURNS SETOF predrel._shard_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
SET citus.executor_slow_start_interval = '100ms' AS $$
DECLARE
    listed bigint := (SELECT count(*) FROM pg_catalog.pg_dist_shard WHERE logicalrelid = tables[1]);
    answered text[] := '{}';
    answer predrel._shard_row;
BEGIN
    FOR answer IN EXECUTE predrel._citus_query(tables, call) LOOP
        -- Each shard sends one report.
        IF answer.verdict IS NULL AND answer.key IS NOT NULL AND answer.payload IS NOT NULL THEN
            answered := answered || answer.server;
        END IF;
        RETURN NEXT answer;
    END LOOP;
    -- Citus passes over the shards whose rows a policy hides.
    IF cardinality(answered) <> (SELECT count(DISTINCT shard) FROM unnest(answered) shard)
       OR cardinality(answered) <> listed AND NOT (cardinality(tables) = 1 AND row_security_active(tables[1])) THEN
        RAISE '% has % shards, but % answered', tables[1], listed, cardinality(answered)
            USING ERRCODE = 'serialization_failure', DETAIL = 'No shard''s answer is used without the others.',
                  HINT = 'A shard may have been split since this transaction began. Try it again.';
    END IF;
END $$;
COMMENT ON FUNCTION predrel._gather_citus IS 'makes a call on each shard of some tables, all at the same time';
