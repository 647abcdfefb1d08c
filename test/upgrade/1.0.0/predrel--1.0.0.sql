\echo Use "CREATE EXTENSION predrel" to load this file. \quit

-- Others may create functions in the schema that this script runs in. So wherever an overload of
-- theirs could fit the arguments better, a built-in function is called with its schema.

DO $$
BEGIN
    IF pg_catalog.current_schema() OPERATOR(pg_catalog.=) ANY ('{predrel,predrel_live}') THEN
        RAISE 'extension "predrel" cannot be installed in schema "%"', pg_catalog.current_schema()
            USING ERRCODE = 'invalid_schema_name',
                  HINT = 'It creates that schema itself. SCHEMA only says where its types and operators go.';
    END IF;
END $$;

-- Names that start with an underscore are internal, and can change in any release.
CREATE SCHEMA predrel;
COMMENT ON SCHEMA predrel IS 'specs, and the functions that detect them';
CREATE SCHEMA predrel_live;
COMMENT ON SCHEMA predrel_live IS 'the solutions that monitors find: one table for each spec';
GRANT USAGE ON SCHEMA predrel, predrel_live TO PUBLIC;

-- Declares a C function with its comment. The last part of this script drops it again.
CREATE PROCEDURE predrel._declare(signature text, result text, symbol text, comment text,
                                  traits text DEFAULT 'IMMUTABLE STRICT PARALLEL SAFE')
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE pg_catalog.format('CREATE FUNCTION %s RETURNS %s AS %L, %L LANGUAGE c %s',
                              signature, result, 'MODULE_PATHNAME', symbol, traits);
    EXECUTE pg_catalog.format('COMMENT ON FUNCTION %s IS %L',
                              pg_catalog.regexp_replace(signature, ' DEFAULT [^,)]+', '', 'g'), comment);
END $$;

CREATE PROCEDURE predrel._operator(symbol text, left_type text, right_type text, function_name text, comment text,
                                   traits text DEFAULT '')
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE pg_catalog.format('CREATE OPERATOR %s (%s RIGHTARG = %s, FUNCTION = %s %s)', symbol,
                              pg_catalog.regexp_replace(left_type, '.+', 'LEFTARG = \&,'), right_type, function_name,
                              pg_catalog.regexp_replace(traits, '^.', ', \&'));
    EXECUTE pg_catalog.format('COMMENT ON OPERATOR %s (%s, %s) IS %L', symbol, coalesce(left_type, 'NONE'), right_type,
        comment);
END $$;

-- The type intervalts

CREATE TYPE intervalts;
CALL predrel._declare('predrel._intervalts_in(cstring)', 'intervalts', 'intervalts_in', 'text input',
    'STABLE STRICT PARALLEL SAFE');
CALL predrel._declare('predrel._intervalts_out(intervalts)', 'cstring', 'intervalts_out', 'text output',
    'STABLE STRICT PARALLEL SAFE');
CALL predrel._declare('predrel._intervalts_recv(internal)', 'intervalts', 'intervalts_recv', 'binary input');
CALL predrel._declare('predrel._intervalts_send(intervalts)', 'bytea', 'intervalts_send', 'binary output');
CREATE TYPE intervalts (
    INPUT = predrel._intervalts_in, OUTPUT = predrel._intervalts_out,
    RECEIVE = predrel._intervalts_recv, SEND = predrel._intervalts_send,
    INTERNALLENGTH = 32, ALIGNMENT = double, CATEGORY = 'D'
);
COMMENT ON TYPE intervalts IS 'an instant or a period, whose bounds may be uncertain';

CALL predrel._declare('intervalts(start timestamptz, finish timestamptz)', 'intervalts', 'intervalts_from_timestamps',
    'a period; an instant if the bounds are equal; ongoing if finish is NULL', 'IMMUTABLE PARALLEL SAFE');
CALL predrel._declare('intervalts(start intervalts, finish intervalts)', 'intervalts', 'intervalts_from_instants',
    'the period between two instants; ongoing if finish is NULL', 'IMMUTABLE PARALLEL SAFE');
CALL predrel._declare('predrel.instant(earliest timestamptz, latest timestamptz)', 'intervalts', 'intervalts_instant',
    'an uncertain instant');

CALL predrel._declare('predrel.start_earliest(intervalts)', 'timestamptz', 'intervalts_start_earliest',
    'the earliest that it can start');
CALL predrel._declare('predrel.start_latest(intervalts)', 'timestamptz', 'intervalts_start_latest',
    'the latest that it can start');
CALL predrel._declare('predrel.end_earliest(intervalts)', 'timestamptz', 'intervalts_end_earliest',
    'the earliest that it can end');
CALL predrel._declare('predrel.end_latest(intervalts)', 'timestamptz', 'intervalts_end_latest',
    'the latest that it can end');
CALL predrel._declare('predrel.is_instant(intervalts)', 'boolean', 'intervalts_is_instant', 'whether it is an instant');
CALL predrel._declare('predrel.is_exact(intervalts)', 'boolean', 'intervalts_is_exact',
    'whether both bounds are known');
CALL predrel._declare('predrel.is_ongoing(intervalts)', 'boolean', 'intervalts_is_ongoing',
    'whether it has not ended yet');
CALL predrel._declare('predrel.duration(intervalts)', 'interval', 'intervalts_duration',
    'the least that its duration can be; NULL if that is infinite');
CALL predrel._declare('predrel.intersection(intervalts, intervalts)', 'intervalts', 'intervalts_intersection',
    'the part that both certainly share, or NULL');
CALL predrel._declare('predrel.intersection(intervalts[])', 'intervalts', 'intervalts_array_intersection',
    'the part that all certainly share, or NULL');

-- Only the first cast can be implicit: others would make the operators of ranges ambiguous.
DO $$
DECLARE
    c record;
BEGIN
    FOR c IN VALUES ('timestamptz', 'timestamptz', 'IMMUTABLE', 'IMPLICIT', 'an exact instant'),
                    ('timestamp', 'timestamp', 'STABLE', 'ASSIGNMENT', 'an exact instant, in the current time zone'),
                    ('date', 'date', 'STABLE', 'ASSIGNMENT', 'the whole day, in the current time zone'),
                    ('tstzrange', 'range', 'IMMUTABLE', 'ASSIGNMENT', 'the period between the bounds; NULL if empty'),
                    ('tsrange', 'range', 'STABLE', 'ASSIGNMENT',
                        'the period between the bounds, in the current time zone'),
                    ('daterange', 'range', 'STABLE', 'ASSIGNMENT', 'the whole days, in the current time zone')
    LOOP
        CALL predrel._declare(pg_catalog.format('intervalts(%s)', c.column1), 'intervalts',
            pg_catalog.concat('intervalts_from_', c.column2), c.column5,
                              pg_catalog.concat(c.column3, ' STRICT PARALLEL SAFE'));
        EXECUTE pg_catalog.format('CREATE CAST (%1$s AS intervalts) WITH FUNCTION intervalts(%1$s) AS %2$s', c.column1,
            c.column4);
        EXECUTE pg_catalog.format('COMMENT ON CAST (%s AS intervalts) IS %L', c.column1, c.column5);
    END LOOP;
END $$;
CALL predrel._declare('predrel._to_tstzrange(intervalts)', 'tstzrange', 'intervalts_to_tstzrange', 'the widest extent');
CREATE CAST (intervalts AS tstzrange) WITH FUNCTION predrel._to_tstzrange(intervalts) AS ASSIGNMENT;
COMMENT ON CAST (intervalts AS tstzrange) IS 'the widest extent';

-- The types allen and verdict

CREATE TYPE allen;
CALL predrel._declare('predrel._allen_in(cstring)', 'allen', 'allen_in', 'text input');
CALL predrel._declare('predrel._allen_out(allen)', 'cstring', 'allen_out', 'text output');
CALL predrel._declare('predrel._allen_recv(internal)', 'allen', 'allen_recv', 'binary input');
CALL predrel._declare('predrel._allen_send(allen)', 'bytea', 'allen_send', 'binary output');
CREATE TYPE allen (
    INPUT = predrel._allen_in, OUTPUT = predrel._allen_out,
    RECEIVE = predrel._allen_recv, SEND = predrel._allen_send, LIKE = int2
);
COMMENT ON TYPE allen IS 'a set of Allen''s 13 relations between intervals';

CALL predrel._declare('predrel.converse(allen)', 'allen', 'allen_converse_of',
    'the same relations, seen from the other side');
CALL predrel._declare('predrel.compose(allen, allen)', 'allen', 'allen_composition',
    'how a can relate to c, given a to b and b to c');
CALL predrel._declare('predrel._union(allen, allen)', 'allen', 'allen_union', 'implements |');
CALL predrel._declare('predrel._intersection(allen, allen)', 'allen', 'allen_intersection', 'implements &');
CALL predrel._declare('predrel._complement(allen)', 'allen', 'allen_complement', 'implements ~');
CALL predrel._declare('predrel._includes(allen, allen)', 'boolean', 'allen_includes', 'implements @>');
CALL predrel._declare('predrel._included(allen, allen)', 'boolean', 'allen_included', 'implements <@');
CALL predrel._declare('predrel._shares(allen, allen)', 'boolean', 'allen_shares', 'implements &&');

CALL predrel._operator('|', 'allen', 'allen', 'predrel._union', 'union', 'COMMUTATOR = |');
CALL predrel._operator('&', 'allen', 'allen', 'predrel._intersection', 'intersection', 'COMMUTATOR = &');
CALL predrel._operator('~', NULL, 'allen', 'predrel._complement', 'complement');
CALL predrel._operator('@>', 'allen', 'allen', 'predrel._includes', 'is a superset of',
    'COMMUTATOR = <@, RESTRICT = matchingsel, JOIN = matchingjoinsel');
CALL predrel._operator('<@', 'allen', 'allen', 'predrel._included', 'is a subset of',
    'COMMUTATOR = @>, RESTRICT = matchingsel, JOIN = matchingjoinsel');
CALL predrel._operator('&&', 'allen', 'allen', 'predrel._shares', 'have a relation in common',
    'COMMUTATOR = &&, RESTRICT = matchingsel, JOIN = matchingjoinsel');

CREATE TYPE predrel.verdict AS ENUM ('no', 'maybe', 'yes');
COMMENT ON TYPE predrel.verdict IS 'whether something holds for no, some or every choice of true times';

-- Equality, order and hashing. They compare what is stored, so allen can borrow those of int2.

DO $$
DECLARE
    type_name text;
    f record;
BEGIN
    FOREACH type_name IN ARRAY ARRAY['intervalts', 'allen'] LOOP
        FOR f IN SELECT name, pg_catalog.format(arguments, type_name) AS arguments, result,
            coalesce(borrowed, pg_catalog.concat('int2', name)) AS borrowed
                 FROM (VALUES ('eq', '%1$s, %1$s', 'boolean', NULL), ('ne', '%1$s, %1$s', 'boolean', NULL),
                              ('lt', '%1$s, %1$s', 'boolean', NULL), ('le', '%1$s, %1$s', 'boolean', NULL),
                              ('gt', '%1$s, %1$s', 'boolean', NULL), ('ge', '%1$s, %1$s', 'boolean', NULL),
                              ('cmp', '%1$s, %1$s', 'integer', 'btint2cmp'), ('hash', '%s', 'integer', 'hashint2'),
                              ('hash_extended', '%s, bigint', 'bigint', 'hashint2extended')
                 ) v(name, arguments, result, borrowed)
        LOOP
            EXECUTE pg_catalog.format(
                           'CREATE FUNCTION predrel._%s(%s) RETURNS %s IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE %s',
                           f.name, f.arguments, f.result,
                           CASE type_name WHEN 'allen' THEN pg_catalog.format('LANGUAGE internal AS %L', f.borrowed)
                                          ELSE pg_catalog.format('LANGUAGE c AS %L, %L', 'MODULE_PATHNAME',
                                              pg_catalog.concat('intervalts_', f.name)) END);
            EXECUTE pg_catalog.format('COMMENT ON FUNCTION predrel._%s(%s) IS %L', f.name, f.arguments,
                'for sorting and hashing');
        END LOOP;

        CALL predrel._operator('=', type_name, type_name, 'predrel._eq', 'is the same stored value',
                               'COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES');
        CALL predrel._operator('<>', type_name, type_name, 'predrel._ne', 'is another stored value',
                               'COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel');
        CALL predrel._operator('<', type_name, type_name, 'predrel._lt', 'sorts before',
                               'COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel');
        CALL predrel._operator('<=', type_name, type_name, 'predrel._le', 'does not sort after',
                               'COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel');
        CALL predrel._operator('>', type_name, type_name, 'predrel._gt', 'sorts after',
                               'COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel');
        CALL predrel._operator('>=', type_name, type_name, 'predrel._ge', 'does not sort before',
                               'COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel');
        EXECUTE pg_catalog.format($classes$
            CREATE OPERATOR CLASS %1$s_ops DEFAULT FOR TYPE %1$s USING btree AS
                OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
                FUNCTION 1 predrel._cmp(%1$s, %1$s), FUNCTION 4 btequalimage(oid);
            CREATE OPERATOR CLASS %1$s_ops DEFAULT FOR TYPE %1$s USING hash AS
                OPERATOR 1 =, FUNCTION 1 predrel._hash(%1$s), FUNCTION 2 predrel._hash_extended(%1$s, bigint);
            COMMENT ON OPERATOR CLASS %1$s_ops USING btree IS 'the order of stored values';
            COMMENT ON OPERATOR FAMILY %1$s_ops USING btree IS 'the order of stored values';
            COMMENT ON OPERATOR CLASS %1$s_ops USING hash IS 'the equality of stored values';
            COMMENT ON OPERATOR FAMILY %1$s_ops USING hash IS 'the equality of stored values'
        $classes$, type_name);
    END LOOP;
END $$;

CALL predrel._declare('predrel._sortsupport(internal)', 'void', 'intervalts_sortsupport', 'for sorting intervalts');
ALTER OPERATOR FAMILY intervalts_ops USING btree ADD FUNCTION 2 (intervalts, intervalts) predrel._sortsupport(internal);

-- How two values relate

CALL predrel._declare('predrel._restrict_selectivity(internal, oid, internal, integer)', 'float8',
    'intervalts_restrict_selectivity', 'for the planner', 'STABLE STRICT PARALLEL SAFE');
CALL predrel._declare('predrel._join_selectivity(internal, oid, internal, smallint, internal)', 'float8',
    'intervalts_join_selectivity', 'for the planner', 'STABLE STRICT PARALLEL SAFE');
CALL predrel._declare('predrel._relation_support(internal)', 'internal', 'relation_function_support',
    'for the planner');
CALL predrel._declare('predrel._certainly_support(internal)', 'internal', 'certainly_support', 'for the planner');
CALL predrel._declare('predrel._possibly_support(internal)', 'internal', 'possibly_support', 'for the planner');

DO $$
DECLARE
    r record;
BEGIN
    FOR r IN SELECT *, pg_catalog.concat('predrel.', name) AS function_name FROM (VALUES
        ('precedes', '<<<', '>>>', 'ends before b starts'),
        ('preceded_by', '>>>', '<<<', 'starts after b ends'),
        ('meets', '<|<', '>|>', 'ends just as b starts'),
        ('met_by', '>|>', '<|<', 'starts just as b ends'),
        ('overlaps', '<&<', '>&>', 'starts before b and ends inside it'),
        ('overlapped_by', '>&>', '<&<', 'starts inside b and ends after it'),
        ('starts', '|<@', '|@>', 'starts with b and ends before it'),
        ('started_by', '|@>', '|<@', 'starts with b and ends after it'),
        ('during', '<<@', '@>>', 'starts after b and ends before it'),
        ('contains', '@>>', '<<@', 'starts before b and ends after it'),
        ('finishes', '<@|', '@>|', 'starts after b and ends with it'),
        ('finished_by', '@>|', '<@|', 'starts before b and ends with it'),
        ('equals', '|=|', '|=|', 'starts and ends with b'),
        ('intersects', '&&', '&&', 'shares some time with b'),
        ('covers', '@>', '<@', 'lasts for all of b'),
        ('covered_by', '<@', '@>', 'lies within b'),
        ('_left', '<<', '>>', 'precedes or meets b'),
        ('_right', '>>', '<<', 'is preceded or met by b')) v(name, symbol, commutator, meaning)
    LOOP
        CALL predrel._declare(pg_catalog.concat(r.function_name, '(a intervalts, b intervalts)'), 'boolean',
            pg_catalog.concat('intervalts_', pg_catalog.ltrim(r.name, '_')),
                              pg_catalog.concat('a certainly ', r.meaning),
                                  'IMMUTABLE STRICT PARALLEL SAFE SUPPORT predrel._relation_support');
        CALL predrel._operator(r.symbol, 'intervalts', 'intervalts', r.function_name,
            pg_catalog.concat('a certainly ', r.meaning),
                               pg_catalog.format('COMMUTATOR = %s, RESTRICT = predrel._restrict_selectivity,
                                                  JOIN = predrel._join_selectivity', r.commutator));
    END LOOP;
END $$;

CALL predrel._declare('predrel.relate(a intervalts, b intervalts)', 'allen', 'intervalts_relate',
    'every relation that is possible');
CALL predrel._declare('predrel.certainly(a intervalts, relations allen, b intervalts)', 'boolean',
    'intervalts_certainly',
    'whether one of the relations holds for every choice of true times',
        'IMMUTABLE STRICT PARALLEL SAFE SUPPORT predrel._certainly_support');
CALL predrel._declare('predrel.possibly(a intervalts, relations allen, b intervalts)', 'boolean', 'intervalts_possibly',
    'whether one of the relations holds for some choice of true times',
        'IMMUTABLE STRICT PARALLEL SAFE SUPPORT predrel._possibly_support');
CALL predrel._declare('predrel.judge(a intervalts, relations allen, b intervalts)', 'predrel.verdict',
    'intervalts_judge',
    'whether one of the relations holds: no, maybe or yes');

CALL predrel._declare('predrel.drifted(reading timestamptz, synced_at timestamptz, drift float8)', 'intervalts',
    'intervalts_drifted',
    'the true time of a reading from a clock that was right at synced_at');
CALL predrel._declare('predrel.transfer(stamp intervalts, sent timestamptz, received timestamptz, rtt interval,
                                        sender_drift float8, receiver_drift float8)',
    'intervalts', 'intervalts_transfer', 'a stamp on the sender''s clock, converted to the receiver''s');
CALL predrel._declare('predrel.within(a intervalts, b intervalts, duration interval, drift float8 DEFAULT 0)',
    'predrel.verdict', 'intervalts_within',
    'whether a and b are at most this much real time apart');

-- The GiST index. The planner turns certainly and possibly into the last of its operators.

CALL predrel._declare('predrel._relation_test(allen, intervalts, boolean)', 'bytea', 'relation_test_make',
    'the right side of certainly or possibly, as one value');
CALL predrel._declare('predrel._passes(intervalts, bytea)', 'boolean', 'relation_test_apply',
    'certainly or possibly, as an index sees them');
CALL predrel._declare('predrel._passes_selectivity(internal, oid, internal, integer)', 'float8',
    'relation_test_selectivity', 'for the planner', 'STABLE STRICT PARALLEL SAFE');
CALL predrel._operator('predrel.?', 'intervalts', 'bytea', 'predrel._passes',
    'internal: certainly or possibly, as an index sees them',
                       'RESTRICT = predrel._passes_selectivity, JOIN = areajoinsel');

CALL predrel._declare('predrel._gist_consistent(internal, intervalts, smallint, oid, internal)', 'boolean',
    'intervalts_gist_consistent', 'for GiST');
CALL predrel._declare('predrel._gist_union(internal, internal)', 'intervalts', 'intervalts_gist_union', 'for GiST');
CALL predrel._declare('predrel._gist_penalty(internal, internal, internal)', 'internal', 'intervalts_gist_penalty',
    'for GiST');
CALL predrel._declare('predrel._gist_picksplit(internal, internal)', 'internal', 'intervalts_gist_picksplit',
    'for GiST');
CALL predrel._declare('predrel._gist_same(intervalts, intervalts, internal)', 'internal', 'intervalts_gist_same',
    'for GiST');
CALL predrel._declare('predrel._gist_sortsupport(internal)', 'void', 'intervalts_gist_sortsupport', 'for GiST');

CREATE OPERATOR CLASS intervalts_ops DEFAULT FOR TYPE intervalts USING gist AS
    OPERATOR 1 <<<, OPERATOR 2 >>>, OPERATOR 3 <|<, OPERATOR 4 >|>, OPERATOR 5 <&<, OPERATOR 6 >&>,
    OPERATOR 7 |<@, OPERATOR 8 |@>, OPERATOR 9 <<@, OPERATOR 10 @>>, OPERATOR 11 <@|, OPERATOR 12 @>|,
    OPERATOR 13 |=|, OPERATOR 14 &&, OPERATOR 15 @>, OPERATOR 16 <@, OPERATOR 17 <<, OPERATOR 18 >>,
    OPERATOR 19 =, OPERATOR 20 predrel.? (intervalts, bytea),
    FUNCTION 1 predrel._gist_consistent, FUNCTION 2 predrel._gist_union, FUNCTION 5 predrel._gist_penalty,
    FUNCTION 6 predrel._gist_picksplit, FUNCTION 7 predrel._gist_same, FUNCTION 11 predrel._gist_sortsupport;
COMMENT ON OPERATOR CLASS intervalts_ops USING gist IS 'for all relations between intervalts values';
COMMENT ON OPERATOR FAMILY intervalts_ops USING gist IS 'for all relations between intervalts values';

-- Specs. The tables have no foreign keys, which a parallel restore would trip over.

CREATE FUNCTION predrel._search_path() RETURNS text LANGUAGE sql STABLE PARALLEL RESTRICTED
RETURN (SELECT coalesce(pg_catalog.string_agg(pg_catalog.quote_ident(name), ', ' ORDER BY place), '')
        FROM pg_catalog.unnest(current_schemas(false)) WITH ORDINALITY s(name, place)
            WHERE NOT pg_catalog.starts_with(name::text, 'pg_temp_'));
COMMENT ON FUNCTION predrel._search_path IS 'the search path, with "$user" resolved';

CREATE TABLE predrel.spec (
    name text PRIMARY KEY CONSTRAINT name_has_1_to_63_bytes CHECK (octet_length(name) BETWEEN 1 AND 63),
    pattern text,
    mode text NOT NULL DEFAULT 'all' CONSTRAINT mode_is_all_first_or_each
        CHECK (lower(mode) IN ('all', 'first', 'each')),
    within interval,
    owner regrole NOT NULL DEFAULT to_regrole(pg_catalog.quote_ident(current_user)),
    search_path text NOT NULL DEFAULT predrel._search_path(),
    time_zone text NOT NULL DEFAULT current_setting('TimeZone'),
    date_style text NOT NULL DEFAULT pg_catalog.concat('ISO, ',
        pg_catalog.split_part(current_setting('DateStyle'), ', ', 2))
);
COMMENT ON TABLE predrel.spec IS 'a stored pattern, and the settings that its expressions run under';

CREATE TABLE predrel.process (
    spec text NOT NULL,
    name text NOT NULL CONSTRAINT name_is_not_empty CHECK (name <> ''),
    source regclass,
    ordinal bigserial,
    stamp text NOT NULL,
    finish text,
    filter text,
    holds text,
    key text,
    id text,
    releases text,
    max_silence interval,
    merge_gap interval,
    min_count bigint,
    min_duration interval,
    max_duration interval,
    sampled boolean NOT NULL DEFAULT false,
    clock_error interval,
    absent boolean NOT NULL DEFAULT false,
    dropped_source text,
    PRIMARY KEY (spec, name),
    CONSTRAINT source_is_given CHECK (source IS NOT NULL OR dropped_source IS NOT NULL)
);
COMMENT ON TABLE predrel.process IS 'one stream of a spec: how rows of a source become intervals';
COMMENT ON SEQUENCE predrel.process_ordinal_seq IS 'keeps processes in the order of their insertion';

CREATE TABLE predrel.relation (
    spec text NOT NULL,
    a text NOT NULL,
    relations allen NOT NULL DEFAULT 'any',
    b text NOT NULL,
    min_gap interval,
    max_gap interval,
    min_overlap interval,
    max_overlap interval,
    min_lag interval,
    max_lag interval,
    tolerance interval,
    pick text CONSTRAINT pick_is_first_or_last CHECK (lower(pick) IN ('first', 'last'))
);
CREATE INDEX relation_spec_idx ON predrel.relation (spec);
-- It has no key, and would refuse updates and deletes under a publication for all tables.
ALTER TABLE predrel.relation REPLICA IDENTITY FULL;
COMMENT ON TABLE predrel.relation IS 'one clause of a spec: process a stands in one of the relations to process b';

SELECT pg_catalog.pg_extension_config_dump('predrel.spec', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.process', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.process_ordinal_seq', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.relation', '');
GRANT SELECT, INSERT, UPDATE, DELETE ON predrel.spec, predrel.process, predrel.relation TO PUBLIC;
GRANT SELECT, USAGE ON predrel.process_ordinal_seq TO PUBLIC;

CREATE FUNCTION predrel._definition(spec_name text) RETURNS jsonb LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET intervalstyle = iso_8601 AS $$
BEGIN
    RETURN (SELECT jsonb_strip_nulls(to_jsonb(s) - '{name,owner}'::text[] || jsonb_build_object(
                'processes', (SELECT jsonb_agg(to_jsonb(p) - '{spec,ordinal}'::text[] || jsonb_build_object('source',
                    p.source::oid) ORDER BY p.ordinal, p.name COLLATE "C")
                              FROM predrel.process p WHERE p.spec = s.name),
                'relations', (SELECT jsonb_agg(to_jsonb(r) - 'spec' ORDER BY r.a COLLATE "C", r.b COLLATE "C",
                    r::text COLLATE "C")
                              FROM predrel.relation r WHERE r.spec = s.name)))
            FROM predrel.spec s WHERE s.name = spec_name);
END $$;
COMMENT ON FUNCTION predrel._definition IS 'all rows of a spec, as one value';

-- Only a spec's owner may change it. Row security would say the same, but it blocks COPY FROM.

-- A restore loads the tables in any order. It is told by its empty search path.
CREATE FUNCTION predrel._is_restoring() RETURNS boolean LANGUAGE sql STABLE
RETURN current_setting('search_path') IN ('', '""')
   AND pg_catalog.pg_has_role((SELECT nspowner FROM pg_namespace WHERE nspname = 'predrel'), 'USAGE');
COMMENT ON FUNCTION predrel._is_restoring IS 'whether a dump is being restored';

CREATE FUNCTION predrel._require_owner(spec_name text, owner regrole) RETURNS void LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pg_has_role(owner, 'USAGE') THEN
        RAISE 'must be owner of spec "%"', spec_name
            USING ERRCODE = 'insufficient_privilege', DETAIL = format('Its owner is %s.', owner),
                  HINT = 'Copy its rows under another name to make a spec of your own.';
    END IF;
END $$;
COMMENT ON FUNCTION predrel._require_owner IS 'raises an error unless the current role has the owner''s privileges';

CREATE FUNCTION predrel._guard_spec() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP <> 'INSERT' THEN
        PERFORM predrel._require_owner(OLD.name, OLD.owner);
    END IF;
    IF TG_OP <> 'DELETE' THEN
        PERFORM predrel._require_owner(NEW.name, NEW.owner);
    END IF;
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;
COMMENT ON FUNCTION predrel._guard_spec IS 'lets only the owner change a spec';

CALL predrel._declare('predrel._report_unknown_spec(text)', 'void', 'predrel_report_unknown_spec',
    'raises the error for a spec that does not exist', 'STRICT');

-- It runs after the statement, which may be the one that inserts the spec.
CREATE FUNCTION predrel._guard_part() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM predrel._require_owner(name, owner) FROM predrel.spec WHERE name = OLD.spec;
    IF TG_OP <> 'DELETE' THEN
        -- A lock would not do. A transaction that cannot see this row must fail to delete or rename
        -- the spec, or the row would be left for the next owner of that name to run.
        UPDATE predrel.spec SET owner = owner WHERE name = NEW.spec;
        IF NOT FOUND THEN
            PERFORM predrel._report_unknown_spec(NEW.spec);
        END IF;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION predrel._guard_part IS 'lets only the owner change the processes and relations of a spec';

CREATE FUNCTION predrel._cascade() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_TABLE_NAME = 'spec' AND TG_OP = 'DELETE' THEN
        DELETE FROM predrel.relation WHERE spec = OLD.name;
        DELETE FROM predrel.process WHERE spec = OLD.name;
    ELSIF TG_OP = 'DELETE' THEN
        DELETE FROM predrel.relation WHERE spec = OLD.spec AND OLD.name IN (a, b);
    ELSIF OLD.name = NEW.name THEN
        NULL;
    ELSIF TG_TABLE_NAME = 'spec' THEN
        UPDATE predrel.relation SET spec = NEW.name WHERE spec = OLD.name;
        UPDATE predrel.process SET spec = NEW.name WHERE spec = OLD.name;
    ELSE
        UPDATE predrel.relation SET a = CASE a WHEN OLD.name THEN NEW.name ELSE a END,
                                    b = CASE b WHEN OLD.name THEN NEW.name ELSE b END
        WHERE spec = OLD.spec AND OLD.name IN (a, b);
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION predrel._cascade IS 'renames or deletes the rows that refer to a spec or a process';

CREATE TRIGGER authorize BEFORE INSERT OR UPDATE OR DELETE ON predrel.spec FOR EACH ROW
    EXECUTE FUNCTION predrel._guard_spec();
CREATE TRIGGER authorize AFTER INSERT OR UPDATE OR DELETE ON predrel.process FOR EACH ROW
    WHEN (NOT predrel._is_restoring()) EXECUTE FUNCTION predrel._guard_part();
CREATE TRIGGER authorize AFTER INSERT OR UPDATE OR DELETE ON predrel.relation FOR EACH ROW
    WHEN (NOT predrel._is_restoring()) EXECUTE FUNCTION predrel._guard_part();
CREATE TRIGGER cascade AFTER UPDATE OF name OR DELETE ON predrel.spec FOR EACH ROW EXECUTE FUNCTION predrel._cascade();
CREATE TRIGGER cascade AFTER UPDATE OF name OR DELETE ON predrel.process FOR EACH ROW
    EXECUTE FUNCTION predrel._cascade();

-- A regclass records no dependency, so a dropped source would leave a number that means nothing.
CREATE FUNCTION predrel._forget_dropped_sources() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE predrel.process SET source = NULL, dropped_source = d.object_identity
    FROM pg_event_trigger_dropped_objects() d
    WHERE d.classid = 'pg_class'::regclass AND d.objsubid = 0 AND d.objid = source;
END $$;
COMMENT ON FUNCTION predrel._forget_dropped_sources IS 'notes the name of a source that is dropped';
REVOKE EXECUTE ON FUNCTION predrel._forget_dropped_sources FROM PUBLIC;
CREATE EVENT TRIGGER predrel_drop ON sql_drop EXECUTE FUNCTION predrel._forget_dropped_sources();
COMMENT ON EVENT TRIGGER predrel_drop IS 'notes the name of a source that is dropped';

-- Detection. STABLE, so that the spec and all its sources are read under one snapshot.

CALL predrel._declare(
    'predrel.detect(spec text, mode text DEFAULT NULL, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                    keys text[] DEFAULT NULL, as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                    max_solutions bigint DEFAULT NULL)',
    'TABLE (key text, span intervalts, spans intervalts[], ids text[], verdict predrel.verdict)',
    'predrel_detect', 'the solutions of a stored spec', 'STABLE');
CALL predrel._declare(
    'predrel.match(pattern text, query text, mode text DEFAULT ''all'', options jsonb DEFAULT NULL,
                   as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false, max_solutions bigint DEFAULT NULL)',
    'TABLE (key text, span intervalts, spans intervalts[], ids text[], verdict predrel.verdict)',
    'predrel_match', 'the solutions of a pattern in the rows of a query', 'STABLE');
CALL predrel._declare('predrel.intervals(spec text, process text)', 'TABLE (key text, span intervalts, id text)',
    'predrel_intervals', 'the intervals that one process makes of its rows', 'STABLE');
CALL predrel._declare('predrel.validate(spec text)', 'void', 'predrel_validate',
    'raises an error if the spec cannot be detected, or can never hold', 'STABLE');
-- Users' views call this, so it must stay.
CALL predrel._declare('predrel._slot(spec text, process text, mention integer)', 'integer', 'predrel_slot',
    'the place in spans and ids of one slot of a process', 'STABLE STRICT');
CALL predrel._declare('predrel.create_view(spec text, view_name text)', 'regclass', 'predrel_create_view',
    'creates a view of the solutions, with a column for each slot', 'VOLATILE');
CALL predrel._declare('predrel.explain(spec text)', 'TABLE (topic text, subject text, finding text, count bigint)',
    'predrel_explain', 'what a spec means, and what became of its rows in a real run', 'STABLE');
CALL predrel._declare(
    'predrel.timeline(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                      key text DEFAULT NULL, format text DEFAULT ''text'')',
    'text', 'predrel_timeline', 'draws the intervals and solutions, as text or svg', 'STABLE');

CALL predrel._declare('predrel._progress()', 'TABLE (pid integer, phase text, rows_read bigint, solutions bigint)',
    'progress_list', 'implements predrel.progress', 'VOLATILE');
CREATE VIEW predrel.progress AS SELECT * FROM predrel._progress();
COMMENT ON VIEW predrel.progress IS 'the detections that are running now';
GRANT SELECT ON predrel.progress TO PUBLIC;

-- What monitors keep. C code knows these columns by their places.

-- From here on nothing is created in the extension's schema, so nothing need be looked for there.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE predrel._monitor (
    spec text COLLATE "C" PRIMARY KEY,
    id serial,
    owner regrole NOT NULL,
    definition jsonb NOT NULL,
    sources regclass[] NOT NULL,
    types text NOT NULL,
    lateness interval NOT NULL,
    skew interval,
    queued boolean NOT NULL,
    triggers boolean NOT NULL,
    notify boolean NOT NULL,
    delay interval,
    depth integer NOT NULL,
    advanced timestamptz NOT NULL,
    restored boolean NOT NULL
) WITH (fillfactor = 50);
COMMENT ON TABLE predrel._monitor IS 'each monitor, with its spec as it was when the monitor last caught up';
COMMENT ON SEQUENCE predrel._monitor_id_seq IS 'numbers the monitors';
GRANT SELECT ON predrel._monitor, predrel._monitor_id_seq TO PUBLIC;

CREATE TABLE predrel._state (
    monitor integer,
    identity text COLLATE "C",
    key text,
    horizon timestamptz,
    state bytea,
    PRIMARY KEY (monitor, identity)
) WITH (fillfactor = 30, toast_tuple_target = 4000);
COMMENT ON TABLE predrel._state IS 'what a monitor still needs of the past, for each key';

CREATE TABLE predrel._queue (monitor integer NOT NULL, row_count integer NOT NULL, batch bytea NOT NULL);
CREATE INDEX _queue_monitor_idx ON predrel._queue (monitor);
COMMENT ON TABLE predrel._queue IS 'rows that wait for a queued monitor';

-- Both are rewritten too often for compression to pay.
ALTER TABLE predrel._state ALTER state SET STORAGE EXTERNAL;
ALTER TABLE predrel._queue ALTER batch SET STORAGE EXTERNAL;

CREATE TABLE predrel._missed (
    monitor integer NOT NULL,
    process text,
    key text,
    stamp @extschema@.intervalts,
    id text,
    reason text NOT NULL,
    detail text NOT NULL,
    missed_at timestamptz NOT NULL
);
CREATE INDEX _missed_monitor_idx ON predrel._missed (monitor);
COMMENT ON TABLE predrel._missed IS 'implements predrel.missed';

-- They have no key, and would refuse deletes under a publication for all tables.
ALTER TABLE predrel._queue REPLICA IDENTITY FULL;
ALTER TABLE predrel._missed REPLICA IDENTITY FULL;

SELECT pg_extension_config_dump('predrel._monitor', '');
SELECT pg_extension_config_dump('predrel._monitor_id_seq', '');
SELECT pg_extension_config_dump('predrel._state', '');
SELECT pg_extension_config_dump('predrel._queue', '');
SELECT pg_extension_config_dump('predrel._missed', '');

CREATE FUNCTION predrel._note_restore() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.restored := true;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION predrel._note_restore
    IS 'marks a monitor that comes from a dump, so that the same dump''s rows are not counted again';
CREATE TRIGGER note_restore BEFORE INSERT ON predrel._monitor
FOR EACH ROW WHEN (predrel._is_restoring()) EXECUTE FUNCTION predrel._note_restore();

-- OIDs do not survive a dump, so a monitor keeps the sources apart from the rest of its spec.
CREATE FUNCTION predrel._without_sources(definition jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN definition || jsonb_build_object('processes',
    (SELECT jsonb_agg(p - 'source' - 'parts' ORDER BY place)
     FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place)));
COMMENT ON FUNCTION predrel._without_sources IS 'a definition without the OIDs of its sources';

CREATE FUNCTION predrel._sources(definition jsonb) RETURNS regclass[] LANGUAGE sql IMMUTABLE
RETURN (SELECT array_agg((p ->> 'source')::oid::regclass ORDER BY place)
        FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place));
COMMENT ON FUNCTION predrel._sources IS 'the source of each process of a definition';

CALL predrel._declare('predrel._collect()', 'trigger', 'predrel_collect',
                      'keeps a source row for its monitor until the commit', '');

-- The second kind is for an UPDATE that moves a row to another partition.
CREATE FUNCTION predrel._wanted_triggers(m predrel._monitor)
RETURNS TABLE (source regclass, name text, events text, process bigint)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT s.source, format('predrel_%s_%s_%s', m.id, s.process, kind.name), kind.events, s.process
    FROM (SELECT source, min(place)
          FROM unnest(m.sources) WITH ORDINALITY u(source, place) GROUP BY source) s(source, process)
    LEFT JOIN pg_class c ON c.oid = s.source
    JOIN (VALUES ('write', 'INSERT OR UPDATE'), ('move', 'DELETE')) kind(name, events)
        ON kind.name = 'write' OR c.relkind = 'p' OR c.relispartition
    WHERE m.triggers;
END;
COMMENT ON FUNCTION predrel._wanted_triggers IS 'the triggers that a monitor needs';

CREATE FUNCTION predrel._is_intact(m predrel._monitor) RETURNS boolean LANGUAGE sql STABLE
RETURN coalesce(m.definition = predrel._without_sources(predrel._definition(m.spec))
                AND m.sources = predrel._sources(predrel._definition(m.spec))
                AND m.owner = (SELECT owner FROM predrel.spec WHERE name = m.spec COLLATE "default"), false)
   AND to_regclass(format('predrel_live.%I', m.spec)) IS NOT NULL
   AND NOT EXISTS (SELECT FROM predrel._wanted_triggers(m) w
                   WHERE NOT EXISTS (SELECT FROM pg_trigger t WHERE t.tgrelid = w.source AND t.tgname = w.name::name)
                      OR EXISTS (SELECT FROM pg_trigger t WHERE t.tgname = w.name::name AND t.tgenabled IN ('D', 'R'))
                      OR EXISTS (SELECT FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid
                                 WHERE i.inhparent = w.source AND NOT c.relispartition));
COMMENT ON FUNCTION predrel._is_intact
    IS 'whether a monitor has its live table and its triggers, and its spec is unchanged';

CREATE VIEW predrel.missed WITH (security_barrier) AS
SELECT m.spec COLLATE "default", x.process, x.key, x.stamp, x.id, x.reason, x.detail, x.missed_at
FROM predrel._missed x JOIN predrel._monitor m ON m.id = x.monitor
WHERE pg_has_role(m.owner, 'USAGE');
COMMENT ON VIEW predrel.missed IS 'what your monitors could not use since their last refresh';

CREATE VIEW predrel.status WITH (security_barrier) AS
SELECT m.spec COLLATE "default", m.owner, m.lateness, m.skew, m.queued, m.triggers, m.notify, m.delay,
       s.keys, s.state_bytes, nullif(greatest(s.horizon, m.advanced), '-infinity') AS horizon,
       nullif(m.advanced, '-infinity') AS advanced,
       (SELECT coalesce(sum(row_count), 0) FROM predrel._queue WHERE monitor = m.id) AS queue_length,
       x.missed_rows, x.missed_rows > 0 OR NOT predrel._is_intact(m) AS stale
FROM predrel._monitor m,
LATERAL (SELECT count(key) AS keys, coalesce(sum(octet_length(state)), 0) AS state_bytes,
                CASE WHEN count(key) > 0 THEN min(horizon) FILTER (WHERE key IS NOT NULL)
                     ELSE min(horizon) END AS horizon
         FROM predrel._state WHERE monitor = m.id) s,
LATERAL (SELECT count(*) AS missed_rows FROM predrel._missed WHERE monitor = m.id) x
WHERE pg_has_role(m.owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE');
COMMENT ON VIEW predrel.status IS 'your monitors: their settings, size, horizon and health';
GRANT SELECT ON predrel.missed, predrel.status TO PUBLIC;

-- Sets monitors up and takes them down. C code calls these as the extension's owner.

CREATE FUNCTION predrel._claim_spec(spec_name text, caller oid) RETURNS oid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    spec_owner regrole := (SELECT owner FROM predrel.spec WHERE name = spec_name);
BEGIN
    IF spec_owner IS NULL THEN
        PERFORM predrel._report_unknown_spec(spec_name);
    ELSIF NOT pg_has_role(caller, spec_owner, 'USAGE') THEN
        RAISE 'must be owner of spec "%"', spec_name
            USING ERRCODE = 'insufficient_privilege', DETAIL = format('Its owner is %s.', spec_owner),
                  HINT = 'A monitor runs as the owner of its spec.';
    END IF;
    PERFORM FROM predrel.spec WHERE name = spec_name AND owner = spec_owner FOR UPDATE;
    RETURN CASE WHEN FOUND THEN spec_owner::oid ELSE predrel._claim_spec(spec_name, caller) END;
END $$;
COMMENT ON FUNCTION predrel._claim_spec IS 'locks a spec for its owner, and returns that role';

CREATE FUNCTION predrel._add_live_table(spec_name text, owner regrole, earlier_owner regrole) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_name text := format('predrel_live.%I', spec_name);
    table_owner regrole := (SELECT relowner FROM pg_class WHERE oid = to_regclass(table_name));
    helper_name text := concat('_', md5(spec_name), currval('predrel._monitor_id_seq'));
BEGIN
    IF table_owner IS NULL THEN
        -- Default names for the index and the sequence could be those of other specs.
        EXECUTE format('CREATE TABLE %s (
                            key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
                            verdict predrel.verdict,
                            solution_id bigint GENERATED BY DEFAULT AS IDENTITY (SEQUENCE NAME predrel_live.%I)
                                CONSTRAINT %I PRIMARY KEY,
                            detected_at timestamptz DEFAULT clock_timestamp())',
                       table_name, helper_name || '_seq', helper_name || '_pkey');
        EXECUTE format('COMMENT ON TABLE %s IS %L', table_name, 'the solutions that a monitor has found');
    ELSIF NOT pg_has_role(owner, table_owner, 'USAGE') AND table_owner IS DISTINCT FROM earlier_owner THEN
        RAISE 'table % exists, and belongs to %', table_name, table_owner
            USING ERRCODE = 'duplicate_table', HINT = 'Have it dropped or renamed, or give the spec another name.';
    END IF;
    EXECUTE format('ALTER TABLE %s OWNER TO %s', table_name, owner);
END $$;
COMMENT ON FUNCTION predrel._add_live_table IS 'creates a live table, or takes over that of an earlier monitor';

CREATE FUNCTION predrel._drop_triggers(spec_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
BEGIN
    FOR t IN SELECT tgname, tgrelid::regclass FROM pg_trigger
             WHERE tgfoid = 'predrel._collect'::regproc AND tgparentid = 0
               AND position(convert_to(spec_name, getdatabaseencoding()) || '\x00'::bytea IN tgargs) = 1
               AND tgrelid IN (SELECT unnest(sources) FROM predrel._monitor WHERE spec = spec_name)
             ORDER BY tgrelid
    LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', t.tgname, t.tgrelid);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._drop_triggers IS 'drops the triggers on a monitor''s sources that name its spec';

CREATE FUNCTION predrel._add_monitor(spec_name text, lateness interval, skew interval, queued boolean, triggers boolean,
                                     notify boolean, delay interval, types text, advanced timestamptz,
                                     earlier_owner regrole DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    current_definition jsonb := predrel._definition(spec_name);
    source_list regclass[] := predrel._sources(current_definition);
    m predrel._monitor;
    t record;
BEGIN
    IF EXISTS (SELECT FROM predrel._monitor WHERE spec = spec_name) THEN
        RAISE 'spec "%" already has a monitor', spec_name
            USING ERRCODE = 'duplicate_object',
                  HINT = 'predrel.refresh applies changes of the spec. '
                         'For other settings, call predrel.unmonitor first.';
    ELSIF to_regclass(format('predrel_live.%I', spec_name)) = ANY (source_list) THEN
        RAISE 'cannot monitor spec "%": its own live table is among its sources', spec_name
            USING ERRCODE = 'invalid_recursion', HINT = 'Let a second spec read the live table.';
    END IF;
    INSERT INTO predrel._monitor
    VALUES (spec_name, DEFAULT, (SELECT owner FROM predrel.spec WHERE name = spec_name),
            predrel._without_sources(current_definition), source_list, types,
            lateness, skew, queued, triggers, notify, delay,
            (SELECT coalesce(max(depth), 0) + 1 FROM predrel._monitor
             WHERE to_regclass(format('predrel_live.%I', spec)) = ANY (source_list)), advanced, false)
    RETURNING * INTO m;

    PERFORM predrel._add_live_table(spec_name, m.owner, earlier_owner);
    PERFORM predrel._drop_triggers(spec_name);
    FOR t IN SELECT * FROM predrel._wanted_triggers(m) ORDER BY source LOOP
        EXECUTE format('CREATE TRIGGER %I AFTER %s ON %s FOR EACH ROW EXECUTE FUNCTION predrel._collect(%L, %L)',
                       t.name, t.events, t.source, spec_name, t.process);
        -- Logical replication fires no others.
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', t.source, t.name);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._add_monitor IS 'creates a monitor that has no state yet';

CREATE FUNCTION predrel._remove_monitor(spec_name text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    WITH m AS (DELETE FROM predrel._monitor WHERE spec = spec_name RETURNING id),
         s AS (DELETE FROM predrel._state WHERE monitor = (SELECT id FROM m)),
         q AS (DELETE FROM predrel._queue WHERE monitor = (SELECT id FROM m))
    DELETE FROM predrel._missed WHERE monitor = (SELECT id FROM m);
END;
COMMENT ON FUNCTION predrel._remove_monitor IS 'deletes all rows of a monitor';

CREATE FUNCTION predrel._renew_monitor(spec_name text, new_types text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    m predrel._monitor := (SELECT x FROM predrel._monitor x WHERE spec = spec_name);
BEGIN
    PERFORM predrel._remove_monitor(spec_name);
    PERFORM predrel._add_monitor(spec_name, m.lateness, m.skew, m.queued, m.triggers, m.notify, m.delay, new_types,
                                 m.advanced, m.owner);
END $$;
COMMENT ON FUNCTION predrel._renew_monitor IS 'replaces a monitor whose spec, triggers or live table have changed';

CREATE FUNCTION predrel._clear_missed(spec_name text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE predrel._monitor SET restored = false WHERE spec = spec_name;
    DELETE FROM predrel._missed WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = spec_name);
END;
COMMENT ON FUNCTION predrel._clear_missed IS 'forgets why a monitor was stale';

CREATE FUNCTION predrel._note_edit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name_column text := CASE TG_TABLE_NAME WHEN 'spec' THEN 'name' ELSE 'spec' END;
    m predrel._monitor;
BEGIN
    FOR m IN
        SELECT * FROM predrel._monitor x
        WHERE spec IN (to_jsonb(OLD) ->> name_column, to_jsonb(NEW) ->> name_column) AND NOT predrel._is_intact(x)
          AND NOT EXISTS (SELECT FROM predrel._missed WHERE monitor = x.id AND reason = 'spec edited')
    LOOP
        INSERT INTO predrel._missed (monitor, reason, detail, missed_at)
        VALUES (m.id, 'spec edited', 'The monitor goes on with the spec as it was.', clock_timestamp());
        RAISE WARNING 'spec "%" was edited, and its monitor is stale', m.spec
            USING DETAIL = 'It goes on with the spec as it was.', HINT = 'Call predrel.refresh to apply the change.';
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION predrel._note_edit IS 'marks the monitor of an edited spec as stale';

CREATE FUNCTION predrel._note_alteration(kind text, object oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables regclass[] := ARRAY(SELECT object::regclass UNION SELECT relid FROM pg_partition_tree(object)
                               UNION SELECT relid FROM pg_partition_ancestors(object));
    detail text := CASE kind WHEN 'attached' THEN format('Partition %s was attached with rows in it.', object::regclass)
                             WHEN 'converted' THEN format('A column of %s was converted.', object::regclass)
                             ELSE format('A label of %s was renamed.', object::regtype) END;
    m predrel._monitor;
BEGIN
    -- A foreign table's rows can't be seen from here, so it counts as having some.
    IF kind = 'attached' AND NOT EXISTS (SELECT FROM pg_partition_tree(object) JOIN pg_class ON oid = relid
                                         WHERE relkind = 'f' OR pg_relation_size(relid) > 0) THEN
        RETURN;
    END IF;
    FOR m IN SELECT * FROM predrel._monitor
             WHERE CASE kind WHEN 'relabelled' THEN strpos(types, object::regtype::text) > 0
                             ELSE triggers AND sources && tables END
    LOOP
        INSERT INTO predrel._missed (monitor, reason, detail, missed_at)
        VALUES (m.id, 'altered', detail, clock_timestamp());
        RAISE WARNING 'the monitor of spec "%" is stale', m.spec USING DETAIL = detail, HINT = 'Call predrel.refresh.';
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._note_alteration IS 'marks the monitors whose past a command has changed as stale';

CALL predrel._declare('predrel._watch_alterations()', 'event_trigger', 'predrel_watch_alterations',
    'finds the commands that change rows without a trigger', '');
CREATE EVENT TRIGGER predrel_alter ON ddl_command_end WHEN TAG IN ('ALTER TABLE', 'ALTER TYPE')
EXECUTE FUNCTION predrel._watch_alterations();
COMMENT ON EVENT TRIGGER predrel_alter IS 'finds the commands that change rows without a trigger';

REVOKE EXECUTE ON FUNCTION predrel._note_alteration FROM PUBLIC;
REVOKE EXECUTE ON FUNCTION predrel._claim_spec, predrel._add_live_table, predrel._drop_triggers, predrel._add_monitor,
    predrel._remove_monitor, predrel._renew_monitor, predrel._clear_missed, predrel._note_edit, predrel._note_restore
FROM PUBLIC;

CREATE FUNCTION predrel._release_spec() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM predrel._monitor WHERE spec = OLD.name) THEN
        NULL;
    ELSIF TG_OP = 'DELETE' THEN
        PERFORM predrel.unmonitor(OLD.name);
    ELSIF OLD.name <> NEW.name THEN
        RAISE 'cannot rename spec "%" while it has a monitor', OLD.name
            USING ERRCODE = 'object_in_use', HINT = 'Call predrel.unmonitor first.';
    END IF;
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;
COMMENT ON FUNCTION predrel._release_spec IS 'removes the monitor of a spec that is deleted';

CREATE TRIGGER release BEFORE UPDATE OF name OR DELETE ON predrel.spec
FOR EACH ROW EXECUTE FUNCTION predrel._release_spec();
CREATE TRIGGER note_edit AFTER UPDATE ON predrel.spec FOR EACH ROW EXECUTE FUNCTION predrel._note_edit();
CREATE TRIGGER note_edit AFTER INSERT OR UPDATE OR DELETE ON predrel.process
FOR EACH ROW WHEN (NOT predrel._is_restoring()) EXECUTE FUNCTION predrel._note_edit();
CREATE TRIGGER note_edit AFTER INSERT OR UPDATE OR DELETE ON predrel.relation
FOR EACH ROW WHEN (NOT predrel._is_restoring()) EXECUTE FUNCTION predrel._note_edit();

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
REVOKE EXECUTE ON FUNCTION predrel.start_worker, predrel.stop_worker FROM PUBLIC;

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

CREATE FUNCTION predrel._command(servers text[], calls text[]) RETURNS SETOF text LANGUAGE sql
BEGIN ATOMIC
    SELECT key FROM predrel._gather(servers,
        ARRAY(SELECT format('SELECT (%s)::text, NULL, NULL, NULL, NULL, NULL', call) FROM unnest(calls) call));
END;
COMMENT ON FUNCTION predrel._command IS 'calls a function on each server, and returns the results';

-- Where the sources of a distributed spec are, and the copies of the spec on its shards

ALTER TABLE predrel.spec
    ADD servers text[] CONSTRAINT servers_are_listed CHECK (cardinality(servers) > 0),
    ADD layout text CONSTRAINT layout_is_key_or_split CHECK (layout IN ('key', 'split')),
    ADD CONSTRAINT servers_come_with_a_layout CHECK ((servers IS NULL) = (layout IS NULL));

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
        WHERE p.spec = spec_name
    )
    SELECT name, is_keyed, server,
           CASE WHEN server IS NULL THEN predrel._qualified_name(relid) ELSE remote_name END, relid
    FROM leaf WHERE EXISTS (SELECT FROM leaf WHERE server IS NOT NULL)
    UNION
    SELECT l.name, l.is_keyed, listed.server, predrel._qualified_name(l.source), NULL
    FROM leaf l, predrel.spec s, unnest(s.servers) WITH ORDINALITY listed(server, place)
    WHERE s.name = spec_name AND NOT EXISTS (SELECT FROM leaf WHERE server IS NOT NULL)
        AND (l.is_keyed OR s.layout = 'split' OR listed.place = 1);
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
             (SELECT array_agg(to_regclass(p ->> 'source'))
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
        INSERT INTO predrel.spec (name, pattern, mode, within, search_path, time_zone, date_style)
        VALUES (spec_name, s.pattern, s.mode, s.within, s.search_path, s.time_zone, s.date_style)
        ON CONFLICT (name) DO UPDATE SET (pattern, mode, within, search_path, time_zone, date_style)
            = (s.pattern, s.mode, s.within, s.search_path, s.time_zone, s.date_style);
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

CREATE FUNCTION predrel._has_copies(spec_name text) RETURNS boolean LANGUAGE sql STABLE
RETURN NOT predrel._is_restoring() AND EXISTS (SELECT FROM predrel.spec WHERE name = spec_name AND layout = 'key');
COMMENT ON FUNCTION predrel._has_copies IS 'whether a spec is distributed by key';

CREATE FUNCTION predrel._keep_copies_in_step() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name_column text := CASE TG_TABLE_NAME WHEN 'spec' THEN 'name' ELSE 'spec' END;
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
          AND NOT EXISTS (SELECT FROM predrel.process WHERE spec = spec.name AND source IS NULL)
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
        EXECUTE format('CREATE CONSTRAINT TRIGGER %I AFTER %s ON predrel.%I INITIALLY DEFERRED
                        FOR EACH ROW WHEN (%s) EXECUTE FUNCTION predrel._keep_copies_in_step()',
                       concat('copy_', lower(t.column2)), t.column2, t.column1, t.column3);
    END LOOP;
END $$;

-- Detection and monitors for distributed specs

CALL predrel._declare(
    'predrel._shard_detect(spec text, mode text, since timestamptz, until timestamptz, keys text[],
                           as_of timestamptz, maybe boolean, max_solutions bigint)',
    'TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[], verdict predrel.verdict,
            payload bytea)',
    'predrel_shard_detect', 'on a shard: its solutions and its keys', 'STABLE');
CALL predrel._declare(
    'predrel._shard_rows(spec text, definition jsonb, source regclass, keys text[], as_of timestamptz,
                         condenses boolean)',
    'TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[], verdict predrel.verdict,
            payload bytea)',
    'predrel_shard_rows', 'on a shard: the rows of one table that intervals begin or end at', 'STABLE');

CREATE FUNCTION predrel._check_parts(spec_name text, by_key boolean) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    part record;
    has_rows boolean;
BEGIN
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

CREATE FUNCTION predrel._gather_solutions(spec_name text, arguments text) RETURNS SETOF predrel._shard_row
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
        WITH answer AS MATERIALIZED (SELECT * FROM predrel._gather(servers, queries))
        SELECT * FROM answer WHERE (verdict IS NOT NULL OR payload IS NOT NULL)
           AND (SELECT count(predrel._report_shared_key(key, named_by)) = 0
                FROM (SELECT key, ARRAY[min(server), max(server)] AS named_by FROM answer
                      WHERE verdict IS NULL AND payload IS NULL
                      GROUP BY key HAVING count(*) > 1) shared);
END $$;
COMMENT ON FUNCTION predrel._gather_solutions IS 'the solutions of all shards, and their reports';

-- Each table gets the definition without the pattern, and with a blank for each process that it has no rows of.
CREATE FUNCTION predrel._gather_rows(spec_name text, processes bigint, keys text[], as_of timestamptz,
                                     condenses boolean)
RETURNS SETOF predrel._shard_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET datestyle = ISO SET jit = off AS $$
DECLARE
    definition jsonb := predrel._definition(spec_name);
    servers text[];
    queries text[];
    local_query text;
BEGIN
    PERFORM predrel._check_parts(spec_name, false);
    WITH part AS (SELECT server, table_name, array_agg(process) AS names
                  FROM predrel._parts(spec_name) GROUP BY server, table_name),
    request AS (
        SELECT server, string_agg(format(
            'SELECT * FROM predrel._shard_rows(%L, %L, %L, %L, %L, %L)', concat(spec_name, ' in ', table_name),
            definition - '{pattern,relations,within,servers,layout}'::text[] || jsonb_build_object('processes', list),
            table_name, keys, as_of, condenses), ' UNION ALL ') AS query
        FROM part, LATERAL (
            SELECT bool_or(is_own), jsonb_agg(CASE WHEN is_own THEN p - 'absent' ELSE blank END ORDER BY place)
            FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place),
                 jsonb_build_object('name', p -> 'name', 'stamp', 'NULL::timestamptz', 'filter', 'false') blank,
                 LATERAL (SELECT p ->> 'name' = ANY (names) AND processes >> (place - 1)::integer & 1 = 1) o(is_own)
        ) own(is_needed, list)
        WHERE own.is_needed GROUP BY server
    )
    SELECT coalesce(array_agg(server) FILTER (WHERE server IS NOT NULL), '{}'),
        array_agg(query) FILTER (WHERE server IS NOT NULL), min(query) FILTER (WHERE server IS NULL)
    INTO servers, queries, local_query FROM request;
    RETURN QUERY SELECT * FROM predrel._gather(servers, queries, 2);
    IF local_query IS NOT NULL THEN
        RETURN QUERY EXECUTE format('SELECT *, %L::text FROM (%s) r', 'the coordinator', local_query);
    END IF;
END $$;
COMMENT ON FUNCTION predrel._gather_rows
    IS 'the condensed rows of all tables that the sources of a distributed spec stand for';

CREATE FUNCTION predrel._forward(spec_name text, function_name text, arguments text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    s predrel.spec := (SELECT x FROM predrel.spec x WHERE name = spec_name);
BEGIN
    IF s.layout IS NULL THEN
        RETURN NULL;
    END IF;
    PERFORM predrel._require_owner(s.name, s.owner);
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE 'cannot execute predrel.% in a read-only transaction', function_name
            USING ERRCODE = 'read_only_sql_transaction';
    END IF;
    IF s.layout <> 'key' THEN
        RAISE 'spec "%" has the layout ''split'', and monitors need the layout ''key''', spec_name
            USING ERRCODE = 'feature_not_supported', HINT = 'Send the readings to one server, and monitor them there.';
    END IF;
    PERFORM predrel._check_parts(spec_name, true) WHERE function_name = 'monitor';
    RETURN (SELECT coalesce(sum(result::bigint) FILTER (WHERE function_name NOT IN ('monitor', 'unmonitor')), 0)
            FROM (SELECT array_agg(server),
                         array_agg(format('SELECT predrel.%I(%s) WHERE predrel._require_copy(%L, %L)',
                                          function_name, arguments, spec_name, definition))
                  FROM predrel._copies(spec_name)) c(servers, calls), predrel._command(servers, calls) result);
END $$;
COMMENT ON FUNCTION predrel._forward IS 'calls a function for monitors on all shards of a spec; NULL if it has none';

CREATE FUNCTION predrel._add_live_view(spec_name text) RETURNS oid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s predrel.spec := (SELECT x FROM predrel.spec x WHERE name = spec_name);
    view_name text := format('predrel_live.%I', spec_name);
    server text;
    table_name text;
    selects text[];
BEGIN
    IF EXISTS (SELECT FROM pg_class WHERE oid = to_regclass(view_name)
                                      AND (relkind <> 'v' OR NOT pg_has_role(s.owner, relowner, 'USAGE'))) THEN
        RAISE '% exists already', view_name USING ERRCODE = 'duplicate_table', HINT = 'Have it dropped or renamed.';
    END IF;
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
            EXECUTE format('ALTER FOREIGN TABLE %s OWNER TO %s', table_name, s.owner);
        END IF;
        selects := selects || format('SELECT *, %L::text AS shard FROM %s', server, table_name);
    END LOOP;
    EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', view_name, array_to_string(selects, ' UNION ALL '));
    EXECUTE format('ALTER VIEW %s OWNER TO %s', view_name, s.owner);
    RETURN to_regclass(view_name);
END $$;
COMMENT ON FUNCTION predrel._add_live_view IS 'creates the view of the live tables on all shards';
REVOKE EXECUTE ON FUNCTION predrel._add_live_view FROM PUBLIC;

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
            USING ERRCODE = 'invalid_parameter_value', HINT = 'The layouts are key and split.';
    ELSIF listed IS NOT NULL AND EXISTS (SELECT FROM predrel._monitor m WHERE m.spec = distribute.spec) THEN
        RAISE 'spec "%" has a monitor on this server', spec
            USING ERRCODE = 'object_in_use', HINT = 'Call predrel.unmonitor first.';
    END IF;
    PERFORM predrel.validate(spec) WHERE listed IS NOT NULL;
    UPDATE predrel.spec s SET servers = listed, layout = CASE WHEN listed IS NOT NULL THEN lower(distribute.layout) END
    WHERE s.name = distribute.spec;
    IF NOT FOUND THEN
        PERFORM predrel._report_unknown_spec(spec);
    ELSIF listed IS NOT NULL THEN
        PERFORM predrel._check_parts(spec, lower(layout) = 'key');
        PERFORM predrel._send_copies(spec) WHERE lower(layout) = 'key';
        PERFORM predrel._command(listed, array_fill(format(probe, spec), ARRAY[cardinality(listed)]));
    END IF;
END $$;
COMMENT ON FUNCTION predrel.distribute
    IS 'has foreign servers do the work of a spec; with no servers, it is local again';

DROP PROCEDURE predrel._declare, predrel._operator;
