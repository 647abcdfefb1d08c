
-- Where the sources of a distributed spec are, and the copies of the spec on its shards

CREATE FUNCTION predrel._qualified_name(relation regclass) RETURNS text LANGUAGE sql STABLE
RETURN (SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = relation);
COMMENT ON FUNCTION predrel._qualified_name IS 'the name of a table, with its schema';

CREATE FUNCTION predrel._leaves(relation regclass) RETURNS SETOF regclass LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT coalesce(relid, relation) FROM (SELECT) one LEFT JOIN pg_partition_tree(relation) ON isleaf;
END;
COMMENT ON FUNCTION predrel._leaves IS 'the partitions that hold the rows of a table, or else the table itself';

-- A source stands for its foreign tables on the spec's servers; its other partitions have no server.
-- If no source has such a table, each stands for the tables of the same name on all the servers.
-- With Citus, each source is one part without a server.
-- Its callers turn JIT off: the planner expects many rows, and would compile for a second.
CREATE FUNCTION predrel._parts(spec_name text)
RETURNS TABLE (process text, is_keyed boolean, server text, table_name text, leaf regclass)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH leaf AS (
        SELECT p.name, p.key IS NOT NULL AS is_keyed, p.source, t.relid, v.srvname::text AS server,
               (SELECT format('%I.%I',
                              coalesce(min(option_value) FILTER (WHERE option_name = 'schema_name'), n.nspname),
                                       coalesce(min(option_value) FILTER (WHERE option_name = 'table_name'), c.relname))
                FROM pg_options_to_table(f.ftoptions)) AS remote_name
        FROM predrel.process p JOIN predrel.spec s ON s.name = p.spec
        CROSS JOIN predrel._leaves(p.source) t(relid)
        JOIN pg_class c ON c.oid = t.relid JOIN pg_namespace n ON n.oid = c.relnamespace
        LEFT JOIN pg_foreign_table f ON f.ftrelid = c.oid
            AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attfdwoptions IS NOT NULL)
        LEFT JOIN pg_foreign_server v ON v.oid = f.ftserver AND v.srvname::text = ANY (s.servers)
        WHERE p.spec = spec_name AND p.stamp IS NOT NULL
    )
    SELECT name, is_keyed, server,
           CASE WHEN server IS NULL THEN predrel._qualified_name(relid) ELSE remote_name END, relid
    FROM leaf WHERE EXISTS (SELECT FROM leaf WHERE server IS NOT NULL)
    UNION
    SELECT l.name, l.is_keyed, listed.server, predrel._qualified_name(l.source), NULL
    FROM leaf l, predrel.spec s, unnest(s.servers) WITH ORDINALITY listed(server, place)
    WHERE s.name = spec_name AND NOT EXISTS (SELECT FROM leaf WHERE server IS NOT NULL)
        AND (l.is_keyed OR s.layout = 'split' OR listed.place = 1)
    UNION
    SELECT l.name, l.is_keyed, NULL, predrel._qualified_name(l.source), l.source
    FROM leaf l, predrel.spec s WHERE s.name = spec_name AND s.layout = 'citus';
END;
COMMENT ON FUNCTION predrel._parts IS 'the tables that hold the rows of each process of a distributed spec';

-- Several parts on one server are read through the table there that has the name of the source here.
CREATE FUNCTION predrel._copies(spec_name text) RETURNS TABLE (server text, definition jsonb) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH part AS MATERIALIZED (SELECT * FROM predrel._parts(spec_name))
    SELECT listed.server, d - '{servers,layout}'::text[] || jsonb_build_object('processes', (
        SELECT jsonb_agg(p || jsonb_build_object('parts', parts, 'source',
                   CASE cardinality(parts) WHEN 1 THEN parts[1] ELSE predrel._qualified_name((p ->> 'source')::oid) END)
               ORDER BY place)
        FROM jsonb_array_elements(d -> 'processes') WITH ORDINALITY a(p, place),
             LATERAL (SELECT ARRAY(SELECT table_name FROM part
                                   WHERE process = p ->> 'name' AND part.server = listed.server)) there(parts)))
    FROM predrel._definition(spec_name) d, jsonb_array_elements_text(d -> 'servers') listed(server);
END;
COMMENT ON FUNCTION predrel._copies
    IS 'a spec as each of its shards should have it, with the names of the sources there';

CREATE FUNCTION predrel._is_copy(spec_name text, definition jsonb) RETURNS boolean LANGUAGE sql STABLE
RETURN (SELECT coalesce(predrel._without_sources(own) = predrel._without_sources(definition)
                        AND predrel._sources(own) = sources, false)
        FROM predrel._definition(spec_name) own,
             (SELECT array_agg(CASE WHEN p ? 'formula' THEN 0::regclass ELSE to_regclass(p ->> 'source') END)
              FROM jsonb_array_elements(definition -> 'processes') p) listed(sources));
COMMENT ON FUNCTION predrel._is_copy IS 'on a shard: whether its spec is the coordinator''s';

CREATE FUNCTION predrel._require_copy(spec_name text, definition jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    source regclass;
    parts regclass[];
    stray regclass;
BEGIN
    IF NOT predrel._is_copy(spec_name, definition) THEN
        RAISE 'its copy of spec "%" is missing or different', spec_name
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'Call predrel.distribute on the coordinator again.';
    END IF;
    FOR source, parts IN
        SELECT p ->> 'source', ARRAY(SELECT jsonb_array_elements_text(p -> 'parts')::regclass)
        FROM jsonb_array_elements(definition -> 'processes') p WHERE jsonb_array_length(p -> 'parts') > 1
    LOOP
        SELECT leaf INTO stray
        FROM predrel._leaves(source) here(leaf)
        FULL JOIN (SELECT predrel._leaves(part) FROM unnest(parts) part) listed(leaf) USING (leaf)
        WHERE here.leaf IS NULL OR listed.leaf IS NULL ORDER BY here.leaf NULLS FIRST;
        IF FOUND THEN
            RAISE 'table % belongs to % on only one of the shard and the coordinator', stray, source
                USING ERRCODE = 'object_not_in_prerequisite_state',
                      HINT = format('On the shard, the partitions of %s must be exactly %s.', source, parts);
        END IF;
    END LOOP;
    RETURN true;
END $$;
COMMENT ON FUNCTION predrel._require_copy IS 'on a shard: raises an error unless its spec is the coordinator''s';

CREATE FUNCTION predrel._store_copy(spec_name text, definition jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s predrel.spec := jsonb_populate_record(NULL::predrel.spec, definition);
BEGIN
    IF definition IS NULL THEN
        DELETE FROM predrel.spec WHERE name = spec_name;
    ELSIF NOT predrel._is_copy(spec_name, definition) THEN
        INSERT INTO predrel.spec (name) SELECT spec_name WHERE predrel._owner_of(spec_name) IS NULL;
        PERFORM predrel._lock_spec(spec_name, predrel._owner_of(spec_name));
        UPDATE predrel.spec SET (pattern, mode, within, search_path, time_zone, date_style)
            = (s.pattern, s.mode, s.within, s.search_path, s.time_zone, s.date_style)
        WHERE name = spec_name;
        DELETE FROM predrel.relation WHERE spec = spec_name;
        DELETE FROM predrel.process WHERE spec = spec_name;
        INSERT INTO predrel.process
        SELECT r.*
        FROM (SELECT p || jsonb_build_object('spec', spec_name, 'ordinal', nextval('predrel.process_ordinal_seq'))
              FROM jsonb_array_elements(nullif(definition -> 'processes', 'null')) p) numbered(fields),
             jsonb_populate_record(NULL::predrel.process, fields) r;
        INSERT INTO predrel.relation
        SELECT r.* FROM jsonb_array_elements(definition -> 'relations') p,
            jsonb_populate_record(NULL::predrel.relation, p || jsonb_build_object('spec', spec_name)) r;
    END IF;
END $$;
COMMENT ON FUNCTION predrel._store_copy IS 'on a shard: replaces a spec by the coordinator''s, or deletes it';

CREATE FUNCTION predrel._send_copies(spec_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM predrel._command(array_agg(server), array_agg(format('predrel._store_copy(%L, %L)', spec_name, definition)))
        FROM predrel._copies(spec_name);
    -- One transaction can edit many rows of a spec.
    PERFORM set_config('predrel.sent', md5(spec_name || predrel._definition(spec_name)::text), true);
END $$;
COMMENT ON FUNCTION predrel._send_copies IS 'gives every shard its copy of a spec';

CREATE FUNCTION predrel._layout_of(spec_name text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT layout FROM predrel.spec WHERE name = spec_name);
END $$;
COMMENT ON FUNCTION predrel._layout_of IS 'how a spec is distributed, or NULL';

CREATE FUNCTION predrel._has_copies(spec_name text) RETURNS boolean LANGUAGE sql STABLE
RETURN NOT predrel._is_restoring() AND coalesce(predrel._layout_of(spec_name) = 'key', false);
COMMENT ON FUNCTION predrel._has_copies IS 'whether a spec is distributed by key';

CREATE FUNCTION predrel._keep_copies_in_step() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name_column text := CASE TG_TABLE_NAME WHEN '_spec' THEN 'name' ELSE 'spec' END;
    spec_name text;
    server text;
BEGIN
    FOR server IN SELECT jsonb_array_elements_text(to_jsonb(OLD) -> 'servers') WHERE to_jsonb(OLD) ->> 'layout' = 'key'
                  EXCEPT SELECT unnest(servers) FROM predrel.spec
                      WHERE name = to_jsonb(OLD) ->> name_column AND layout = 'key'
    LOOP
        BEGIN
            PERFORM predrel._command(ARRAY[server], ARRAY[format('predrel._store_copy(%L, NULL)', OLD.name)]);
        EXCEPTION WHEN OTHERS THEN
            RAISE WARNING 'a copy of spec "%" is left on %', OLD.name, SQLERRM USING HINT = 'Delete it there.';
        END;
    END LOOP;
    FOR spec_name IN
        SELECT name FROM predrel.spec
        WHERE name IN (to_jsonb(OLD) ->> name_column, to_jsonb(NEW) ->> name_column) AND layout = 'key'
          AND NOT EXISTS (SELECT FROM predrel.process WHERE spec = spec.name AND source IS NULL AND formula IS NULL)
    LOOP
        IF md5(spec_name || predrel._definition(spec_name)::text)
           IS DISTINCT FROM current_setting('predrel.sent', true) THEN
            PERFORM predrel._send_copies(spec_name);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION predrel._keep_copies_in_step
    IS 'at commit: sends an edited spec to its shards, and takes it from those that it has left';

DO $$
DECLARE
    t record;
BEGIN
    FOR t IN VALUES ('spec', 'INSERT', 'NEW.layout = ''key'' AND NOT predrel._is_restoring()'),
                    ('spec', 'UPDATE', '''key'' IN (OLD.layout, NEW.layout)'),
                    ('spec', 'DELETE', 'OLD.layout = ''key''')
             UNION ALL SELECT part, event, condition FROM unnest('{process,relation}'::text[]) part,
             (VALUES ('INSERT', 'predrel._has_copies(NEW.spec)'),
              ('UPDATE', 'predrel._has_copies(OLD.spec) OR predrel._has_copies(NEW.spec)'),
              ('DELETE', 'predrel._has_copies(OLD.spec)')) v(event, condition)
    LOOP
        EXECUTE format('CREATE CONSTRAINT TRIGGER %I AFTER %s ON predrel._%s INITIALLY DEFERRED
                        FOR EACH ROW WHEN (%s) EXECUTE FUNCTION predrel._keep_copies_in_step()',
                       concat('copy_', lower(t.column2)), t.column2, t.column1, t.column3);
    END LOOP;
END $$;
