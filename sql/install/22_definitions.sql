
-- A spec as one value, in the form that people write

CREATE FUNCTION predrel._check_fields(object jsonb, known text[], subject text) RETURNS void
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_check_fields';
COMMENT ON FUNCTION predrel._check_fields IS 'raises an error unless the value is an object with only these fields';

CREATE FUNCTION predrel._fields(relation regclass) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT attname::text FROM pg_attribute
                 WHERE attrelid = relation AND attnum > 0 AND attname NOT IN ('spec', 'name', 'dropped_source')
                 ORDER BY attnum);
END $$;
COMMENT ON FUNCTION predrel._fields IS 'the columns of a spec table that a definition can give';

CREATE FUNCTION predrel._source_named(source text, path text) RETURNS oid
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    found_source oid;
BEGIN
    IF source ~* '^\s*(\(|(select|with|values|table)\s)' THEN
        RAISE 'a source must be a table or a view, not a query: %', source
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Make the query a view with CREATE VIEW, and name that. To choose rows, use filter.';
    END IF;
    PERFORM set_config('search_path', path, true);
    found_source := pg_catalog.regclassin(pg_catalog.textout(source));
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    RETURN found_source;
END $$;
COMMENT ON FUNCTION predrel._source_named IS 'the table that a name means under a search path';

CREATE FUNCTION predrel._implied_names(definition jsonb, source regclass, assets regclass)
RETURNS TABLE (name text, is_asset boolean)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_implied_names';
COMMENT ON FUNCTION predrel._implied_names IS 'the columns or tags that a definition only names; assets can be 0';

-- In a long table, a process has the rows of its name. In a wide one, it has the column of its name.
CREATE FUNCTION predrel._fields_by_name(definition jsonb, source regclass, process_name text, fields jsonb)
RETURNS jsonb LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tag text := definition ->> 'process';
BEGIN
    -- Such a filter could be meant for the rows of this name, or for those of all names.
    IF NOT fields ? 'source' AND NOT array_remove(regexp_split_to_array(lower(tag), '\W+'), '')
                                     && regexp_split_to_array(lower(fields ->> 'filter'), '\W+') THEN
        RAISE 'the filter of process "%" does not say which names in % it takes', process_name, tag
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('Write "%1$s = %2$L AND (%3$s)". '
                                'To take the rows of all names, write "%1$s IS NOT NULL AND (%3$s)".',
                                tag, process_name, fields ->> 'filter');
    ELSIF fields ?| '{source,filter}' THEN
        RETURN '{}';
    ELSIF tag IS NOT NULL THEN
        RETURN jsonb_build_object(
            'filter', format(CASE WHEN tag ~ '^\w+$' THEN '%s = %L' ELSE '(%s) = %L' END, tag, process_name),
            'value', CASE WHEN NOT fields ?| '{holds,finish}' THEN definition ->> 'value' END);
    ELSIF fields ?| '{holds,value,finish}' OR NOT fields ?| '{is_implied,max_silence,interpolation}' THEN
        RETURN '{}';
    END IF;
    RETURN coalesce((SELECT jsonb_build_object(CASE 'boolean'::regtype WHEN atttypid THEN 'holds'
                                                   WHEN typbasetype THEN 'holds' ELSE 'value' END, quote_ident(attname))
                     FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
                     WHERE attrelid = source AND attnum > 0 AND attname::text = process_name), '{}');
END $$;
COMMENT ON FUNCTION predrel._fields_by_name IS 'the fields that a process of the default source gets from its name';

CREATE FUNCTION predrel._defined_processes(spec_name text, definition jsonb, path text) RETURNS predrel.process[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    defaults jsonb := jsonb_build_object('source', definition -> 'source', 'stamp', definition -> 'stamp',
                                         'key', definition -> 'key', 'id', definition -> 'id');
    default_source regclass := predrel._source_named(definition ->> 'source', path);
    assets jsonb := nullif(definition -> 'assets', 'null');
    given jsonb := coalesce(definition -> 'processes', CASE WHEN definition ? 'pattern' THEN '{}'::jsonb END);
    process_name text;
    fields jsonb;
    is_attribute boolean;
    processes predrel.process[] := '{}';
BEGIN
    IF jsonb_typeof(given) IS DISTINCT FROM 'object' THEN
        RAISE 'the definition of spec "%" needs an object "processes"', spec_name
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Write it like {"processes": {"hot": "temp > 50"}}.';
    ELSIF definition ->> 'value' IS NOT NULL AND definition ->> 'process' IS NULL THEN
        RAISE 'the definition of spec "%" has a value, but no process', spec_name
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'For a long table, also name the column of its tags, as in "process": "tag".';
    END IF;
    PERFORM predrel._check_fields(assets, '{source,key,filter}', 'assets');
    IF assets IS NOT NULL AND assets ->> 'source' IS NULL THEN
        RAISE 'the assets of spec "%" have no source', spec_name
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Write them like {"source": "pump", "key": "id"}.';
    END IF;
    assets := jsonb_build_object('key', definition -> 'key', 'stamp', NULL) || assets;
    FOR process_name, fields IN SELECT * FROM jsonb_each(given) LOOP
        IF jsonb_typeof(fields) IN ('string', 'number', 'boolean') THEN
            fields := jsonb_build_object('formula', fields #>> '{}');
        END IF;
        PERFORM predrel._check_fields(fields, predrel._fields('predrel.process'), format('process "%s"', process_name));
        given := given || jsonb_build_object(process_name, fields);
    END LOOP;
    FOR process_name, fields IN
        SELECT * FROM jsonb_each(given) UNION ALL
        SELECT name, CASE WHEN is_asset THEN assets || jsonb_build_object('value', quote_ident(name))
                          ELSE '{"is_implied": true}' END
        FROM predrel._implied_names(definition || jsonb_build_object('processes', given), default_source,
                                    coalesce(predrel._source_named(assets ->> 'source', path), 0))
    LOOP
        IF fields ->> 'formula' IS NULL THEN
            -- A stamp is missing by mistake unless the process declines it, and so is an attribute.
            is_attribute := fields -> 'stamp' = 'null' AND fields ->> 'value' IS NOT NULL;
            fields := CASE WHEN is_attribute THEN defaults - 'id' ELSE defaults END
                      || predrel._fields_by_name(definition, default_source, process_name, fields) || fields;
            IF fields ->> 'source' IS NULL OR fields ->> 'stamp' IS NULL AND is_attribute IS NOT TRUE THEN
                RAISE 'process "%" has no %', process_name,
                    CASE WHEN fields ->> 'source' IS NULL THEN 'source' ELSE 'stamp' END
                    USING ERRCODE = 'invalid_parameter_value',
                          HINT = 'Give it one, or give one at the top of the definition, or give it a formula.';
            END IF;
        END IF;
        processes := processes || jsonb_populate_record(NULL::predrel.process,
            '{"sampled": false, "absent": false}' || jsonb_strip_nulls(fields) || jsonb_build_object(
                'spec', spec_name, 'name', process_name, 'source', predrel._source_named(fields ->> 'source', path)));
    END LOOP;
    RETURN ARRAY(SELECT p FROM unnest(processes) p ORDER BY ordinal, name COLLATE "C");
END $$;
COMMENT ON FUNCTION predrel._defined_processes IS 'the rows of predrel.process that a definition stands for, in order';

-- A monitor of a misspelt tag would stay silent for ever.
CREATE FUNCTION predrel._warn_of_unknown_tags(definition jsonb, processes predrel.process[], path text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named record;
    has_rows boolean;
BEGIN
    FOR named IN
        SELECT name, format('SELECT EXISTS (SELECT FROM %s WHERE %s)', source, filter) AS test FROM unnest(processes) p
        WHERE filter = predrel._fields_by_name(definition, source, name, '{}') ->> 'filter'
    LOOP
        PERFORM set_config('search_path', path, true);
        EXECUTE named.test INTO has_rows;
        PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
        IF NOT has_rows THEN
            RAISE WARNING 'process "%" has no rows', named.name
                USING HINT = format('No row has this name in %s. Letter case counts.', definition ->> 'process');
        END IF;
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._warn_of_unknown_tags IS 'gives a warning for each name that a long table lacks';

CREATE FUNCTION predrel._defined_relations(spec_name text, definition jsonb) RETURNS predrel.relation[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listed jsonb := coalesce(nullif(definition -> 'relations', 'null'), '[]');
BEGIN
    IF jsonb_typeof(listed) <> 'array' THEN
        RAISE 'relations of spec "%" must be a list, not %', spec_name, listed
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Write them like [{"a": "hot", "relations": "overlaps", "b": "smoky"}].';
    END IF;
    PERFORM predrel._check_fields(fields, predrel._fields('predrel.relation'), 'a relation')
    FROM jsonb_array_elements(listed) fields;
    RETURN ARRAY(SELECT jsonb_populate_record(NULL::predrel.relation, '{"relations": "any"}'
                                              || jsonb_strip_nulls(fields) || jsonb_build_object('spec', spec_name))
                 FROM jsonb_array_elements(listed) fields);
END $$;
COMMENT ON FUNCTION predrel._defined_relations IS 'the rows of predrel.relation that a definition stands for';

-- Of the ordinals, only their order counts. A description changes no meaning.
CREATE FUNCTION predrel._has_parts(spec_name text, processes predrel.process[], relations predrel.relation[])
RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT to_jsonb(p) - 'ordinal' - 'description' FROM unnest(processes) p)
           = ARRAY(SELECT to_jsonb(p) - 'ordinal' - 'description' FROM predrel.process p WHERE spec = spec_name
                   ORDER BY ordinal, name COLLATE "C")
       AND ARRAY(SELECT to_jsonb(r) FROM unnest(relations) r ORDER BY 1)
           = ARRAY(SELECT to_jsonb(r) FROM predrel.relation r WHERE spec = spec_name ORDER BY 1);
END $$;
COMMENT ON FUNCTION predrel._has_parts IS 'whether a spec has just these processes and relations';

CREATE FUNCTION predrel._define(spec_name text, definition jsonb, path text, default_path text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stored predrel.spec;
    wanted predrel.spec;
    processes predrel.process[];
    relations predrel.relation[];
    process_row predrel.process;
    last_ordinal bigint;
    has_parts boolean;
    is_described_anew boolean;
BEGIN
    IF spec_name IS NULL OR definition IS NULL THEN
        RAISE '% must not be NULL', CASE WHEN spec_name IS NULL THEN 'spec' ELSE 'definition' END
            USING ERRCODE = 'null_value_not_allowed', HINT = 'To remove a spec, delete its row of predrel.spec.';
    END IF;
    PERFORM predrel._check_fields(definition,
        predrel._fields('predrel.spec') || '{processes,relations,source,stamp,key,id,process,value,assets}'::text[],
        format('spec "%s"', spec_name));
    relations := predrel._defined_relations(spec_name, definition);
    processes := predrel._defined_processes(spec_name, definition, path);

    -- Without a lock, two calls at once would each add their relations.
    PERFORM predrel._lock_spec(spec_name, predrel._owner_of(spec_name));
    SELECT * INTO stored FROM predrel.spec WHERE name = spec_name;
    IF NOT FOUND THEN
        INSERT INTO predrel.spec (name, search_path) VALUES (spec_name, default_path) RETURNING * INTO stored;
    END IF;
    wanted := jsonb_populate_record(stored, '{"pattern": null, "mode": "all", "within": null, "servers": null,
                                              "layout": null, "description": null}' || jsonb_strip_nulls(definition));
    has_parts := predrel._has_parts(spec_name, processes, relations);
    IF NOT has_parts THEN
        DELETE FROM predrel.relation WHERE spec = spec_name;
        DELETE FROM predrel.process WHERE spec = spec_name;
        FOREACH process_row IN ARRAY processes LOOP
            process_row.ordinal := coalesce(process_row.ordinal,
                                            greatest(nextval('predrel.process_ordinal_seq'), last_ordinal + 1));
            last_ordinal := process_row.ordinal;
            INSERT INTO predrel.process SELECT process_row.*;
        END LOOP;
        INSERT INTO predrel.relation SELECT * FROM unnest(relations);
    END IF;
    UPDATE predrel.process p SET description = given.description FROM unnest(processes) given
    WHERE p.spec = spec_name AND p.name = given.name AND p.description IS DISTINCT FROM given.description;
    is_described_anew := FOUND;
    UPDATE predrel.spec s
    SET (pattern, mode, within, owner, search_path, time_zone, date_style, servers, layout, description)
        = (wanted.pattern, wanted.mode, wanted.within, wanted.owner, wanted.search_path, wanted.time_zone,
           wanted.date_style, wanted.servers, wanted.layout, wanted.description)
    WHERE name = spec_name AND to_jsonb(s) <> to_jsonb(wanted);
    PERFORM predrel.validate(spec_name);
    PERFORM predrel._warn_of_unknown_tags(definition, processes, wanted.search_path) WHERE NOT has_parts;
    RETURN NOT has_parts OR is_described_anew OR to_jsonb(stored) <> to_jsonb(wanted);
END $$;
COMMENT ON FUNCTION predrel._define IS 'implements predrel.define, given the caller''s search path in two forms';

CREATE FUNCTION predrel.define(spec text, definition jsonb) RETURNS boolean LANGUAGE sql
RETURN predrel._define(spec, definition, current_setting('search_path'), predrel._search_path());
COMMENT ON FUNCTION predrel.define IS 'makes a spec equal to a definition, and returns whether that changed it';

CREATE FUNCTION predrel.definition(spec text) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET intervalstyle = postgres AS $$
DECLARE
    s predrel.spec := (SELECT x FROM predrel.spec x WHERE name = definition.spec);
BEGIN
    IF s.name IS NULL THEN
        PERFORM predrel._report_unknown_spec(spec);
    END IF;
    RETURN jsonb_strip_nulls(to_jsonb(s) - 'name' || jsonb_build_object(
        'relations', (SELECT jsonb_agg(to_jsonb(r) - 'spec' ORDER BY r::text COLLATE "C")
                      FROM predrel.relation r WHERE r.spec = s.name)))
        || coalesce((
        SELECT jsonb_build_object('processes', jsonb_object_agg(name,
                   jsonb_strip_nulls(fields || jsonb_build_object('ordinal', CASE WHEN NOT go_by_name THEN place END))
                   || CASE WHEN is_attribute THEN jsonb '{"stamp": null}' ELSE '{}' END))
        FROM (SELECT *, bool_and(place = place_by_name) OVER () AS go_by_name
              FROM (SELECT name, row_number() OVER (ORDER BY ordinal, name COLLATE "C") AS place,
                           row_number() OVER (ORDER BY name COLLATE "C") AS place_by_name,
                           stamp IS NULL AND formula IS NULL AS is_attribute,
                           to_jsonb(p) - '{spec,name,dropped_source}'::text[] || jsonb_build_object(
                               'source', coalesce(predrel._qualified_name(source), dropped_source),
                               'sampled', nullif(sampled, false), 'absent', nullif(absent, false)) AS fields
                    FROM predrel.process p WHERE p.spec = s.name) placed) compared
        HAVING count(*) > 0), '{}');
END $$;
COMMENT ON FUNCTION predrel.definition IS 'a spec as one value, from which predrel.define makes it again';
