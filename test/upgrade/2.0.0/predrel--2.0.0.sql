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

-- The installer's default privileges are meant for its own work, and would open what monitors keep of everyone's.
CREATE FUNCTION predrel._revoke_defaults(kind text, object text, privileges aclitem[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    role_name text;
BEGIN
    FOR role_name IN
        SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM aclexplode(privileges) a, pg_default_acl d, aclexplode(d.defaclacl) given
        WHERE d.defaclrole = a.grantor AND (given.grantee, given.privilege_type) = (a.grantee, a.privilege_type)
          AND a.grantee <> a.grantor
    LOOP
        EXECUTE format('REVOKE ALL ON %s %s FROM %s', kind, object, role_name);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._revoke_defaults IS 'takes back what default privileges gave on a new object';

-- Creates an operator with its comment. The last part of this script drops it again.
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
CREATE FUNCTION predrel._intervalts_in(cstring) RETURNS intervalts
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_in';
COMMENT ON FUNCTION predrel._intervalts_in IS 'text input';
CREATE FUNCTION predrel._intervalts_out(intervalts) RETURNS cstring
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_out';
COMMENT ON FUNCTION predrel._intervalts_out IS 'text output';
CREATE FUNCTION predrel._intervalts_recv(internal) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_recv';
COMMENT ON FUNCTION predrel._intervalts_recv IS 'binary input';
CREATE FUNCTION predrel._intervalts_send(intervalts) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_send';
COMMENT ON FUNCTION predrel._intervalts_send IS 'binary output';
CREATE TYPE intervalts (
    INPUT = predrel._intervalts_in, OUTPUT = predrel._intervalts_out,
    RECEIVE = predrel._intervalts_recv, SEND = predrel._intervalts_send,
    INTERNALLENGTH = 32, ALIGNMENT = double, CATEGORY = 'D'
);
COMMENT ON TYPE intervalts IS 'an instant or a period, whose bounds may be uncertain';

CREATE FUNCTION intervalts(start timestamptz, finish timestamptz) RETURNS intervalts
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_from_timestamps';
COMMENT ON FUNCTION intervalts(timestamptz, timestamptz)
    IS 'a period; an instant if the bounds are equal; ongoing if finish is NULL';
CREATE FUNCTION intervalts(start intervalts, finish intervalts) RETURNS intervalts
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_from_instants';
COMMENT ON FUNCTION intervalts(intervalts, intervalts) IS 'the period between two instants; ongoing if finish is NULL';
CREATE FUNCTION predrel.instant(earliest timestamptz, latest timestamptz) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_instant';
COMMENT ON FUNCTION predrel.instant IS 'an uncertain instant';

CREATE FUNCTION predrel.start_earliest(intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_start_earliest';
COMMENT ON FUNCTION predrel.start_earliest IS 'the earliest that it can start';
CREATE FUNCTION predrel.start_latest(intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_start_latest';
COMMENT ON FUNCTION predrel.start_latest IS 'the latest that it can start';
CREATE FUNCTION predrel.end_earliest(intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_end_earliest';
COMMENT ON FUNCTION predrel.end_earliest IS 'the earliest that it can end';
CREATE FUNCTION predrel.end_latest(intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_end_latest';
COMMENT ON FUNCTION predrel.end_latest IS 'the latest that it can end';
CREATE FUNCTION predrel.is_instant(intervalts) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_is_instant';
COMMENT ON FUNCTION predrel.is_instant IS 'whether it is an instant';
CREATE FUNCTION predrel.is_exact(intervalts) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_is_exact';
COMMENT ON FUNCTION predrel.is_exact IS 'whether both bounds are known';
CREATE FUNCTION predrel.is_ongoing(intervalts) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_is_ongoing';
COMMENT ON FUNCTION predrel.is_ongoing IS 'whether it has not ended yet';
CREATE FUNCTION predrel.duration(intervalts) RETURNS interval
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_duration';
COMMENT ON FUNCTION predrel.duration IS 'the least that its duration can be; NULL if that is infinite';
CREATE FUNCTION predrel.intersection(intervalts, intervalts) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_intersection';
COMMENT ON FUNCTION predrel.intersection(intervalts, intervalts) IS 'the part that both certainly share, or NULL';
CREATE FUNCTION predrel.intersection(intervalts[]) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_array_intersection';
COMMENT ON FUNCTION predrel.intersection(intervalts[]) IS 'the part that all certainly share, or NULL';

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
        EXECUTE pg_catalog.format($cast$
            CREATE FUNCTION intervalts(%1$s) RETURNS intervalts
            LANGUAGE c %3$s STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_from_%2$s';
            COMMENT ON FUNCTION intervalts(%1$s) IS %5$L;
            CREATE CAST (%1$s AS intervalts) WITH FUNCTION intervalts(%1$s) AS %4$s;
            COMMENT ON CAST (%1$s AS intervalts) IS %5$L
        $cast$, c.column1, c.column2, c.column3, c.column4, c.column5);
    END LOOP;
END $$;
CREATE FUNCTION predrel._to_tstzrange(intervalts) RETURNS tstzrange
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_to_tstzrange';
COMMENT ON FUNCTION predrel._to_tstzrange IS 'the widest extent';
CREATE CAST (intervalts AS tstzrange) WITH FUNCTION predrel._to_tstzrange(intervalts) AS ASSIGNMENT;
COMMENT ON CAST (intervalts AS tstzrange) IS 'the widest extent';

-- The types allen and verdict

CREATE TYPE allen;
CREATE FUNCTION predrel._allen_in(cstring) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_in';
COMMENT ON FUNCTION predrel._allen_in IS 'text input';
CREATE FUNCTION predrel._allen_out(allen) RETURNS cstring
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_out';
COMMENT ON FUNCTION predrel._allen_out IS 'text output';
CREATE FUNCTION predrel._allen_recv(internal) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_recv';
COMMENT ON FUNCTION predrel._allen_recv IS 'binary input';
CREATE FUNCTION predrel._allen_send(allen) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_send';
COMMENT ON FUNCTION predrel._allen_send IS 'binary output';
CREATE TYPE allen (
    INPUT = predrel._allen_in, OUTPUT = predrel._allen_out,
    RECEIVE = predrel._allen_recv, SEND = predrel._allen_send, LIKE = int2
);
COMMENT ON TYPE allen IS 'a set of Allen''s 13 relations between intervals';

CREATE FUNCTION predrel.converse(allen) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_converse_of';
COMMENT ON FUNCTION predrel.converse IS 'the same relations, seen from the other side';
CREATE FUNCTION predrel.compose(allen, allen) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_composition';
COMMENT ON FUNCTION predrel.compose IS 'how a can relate to c, given a to b and b to c';
CREATE FUNCTION predrel._union(allen, allen) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_union';
COMMENT ON FUNCTION predrel._union IS 'implements |';
CREATE FUNCTION predrel._intersection(allen, allen) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_intersection';
COMMENT ON FUNCTION predrel._intersection IS 'implements &';
CREATE FUNCTION predrel._complement(allen) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_complement';
COMMENT ON FUNCTION predrel._complement IS 'implements ~';
CREATE FUNCTION predrel._includes(allen, allen) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_includes';
COMMENT ON FUNCTION predrel._includes IS 'implements @>';
CREATE FUNCTION predrel._included(allen, allen) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_included';
COMMENT ON FUNCTION predrel._included IS 'implements <@';
CREATE FUNCTION predrel._shares(allen, allen) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'allen_shares';
COMMENT ON FUNCTION predrel._shares IS 'implements &&';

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
        FOR f IN SELECT name, pg_catalog.format(arguments, type_name) AS arguments, result, CASE type_name
                     WHEN 'allen' THEN pg_catalog.format('internal AS %L', borrowed)
                     ELSE pg_catalog.format('c AS %L, ''intervalts_%s''', 'MODULE_PATHNAME', name) END AS code
            FROM (VALUES ('eq', '%1$s, %1$s', 'boolean', 'int2eq'), ('ne', '%1$s, %1$s', 'boolean', 'int2ne'),
                         ('lt', '%1$s, %1$s', 'boolean', 'int2lt'), ('le', '%1$s, %1$s', 'boolean', 'int2le'),
                         ('gt', '%1$s, %1$s', 'boolean', 'int2gt'), ('ge', '%1$s, %1$s', 'boolean', 'int2ge'),
                         ('cmp', '%1$s, %1$s', 'integer', 'btint2cmp'), ('hash', '%s', 'integer', 'hashint2'),
                         ('hash_extended', '%s, bigint', 'bigint', 'hashint2extended')
            ) v(name, arguments, result, borrowed)
        LOOP
            EXECUTE pg_catalog.format($function$
                CREATE FUNCTION predrel._%1$s(%2$s) RETURNS %3$s IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE LANGUAGE %4$s;
                COMMENT ON FUNCTION predrel._%1$s(%2$s) IS 'for sorting and hashing'
            $function$, f.name, f.arguments, f.result, f.code);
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

CREATE FUNCTION predrel._sortsupport(internal) RETURNS void
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_sortsupport';
COMMENT ON FUNCTION predrel._sortsupport IS 'for sorting intervalts';
ALTER OPERATOR FAMILY intervalts_ops USING btree ADD FUNCTION 2 (intervalts, intervalts) predrel._sortsupport(internal);

-- How two values relate

CREATE FUNCTION predrel._restrict_selectivity(internal, oid, internal, integer) RETURNS float8
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_restrict_selectivity';
COMMENT ON FUNCTION predrel._restrict_selectivity IS 'for the planner';
CREATE FUNCTION predrel._join_selectivity(internal, oid, internal, smallint, internal) RETURNS float8
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_join_selectivity';
COMMENT ON FUNCTION predrel._join_selectivity IS 'for the planner';
CREATE FUNCTION predrel._relation_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'relation_function_support';
COMMENT ON FUNCTION predrel._relation_support IS 'for the planner';
CREATE FUNCTION predrel._certainly_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'certainly_support';
COMMENT ON FUNCTION predrel._certainly_support IS 'for the planner';
CREATE FUNCTION predrel._possibly_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'possibly_support';
COMMENT ON FUNCTION predrel._possibly_support IS 'for the planner';

DO $$
DECLARE
    r record;
BEGIN
    FOR r IN SELECT *, pg_catalog.concat('predrel.', name) AS function_name,
                    pg_catalog.concat('a certainly ', meaning) AS comment FROM (VALUES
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
        EXECUTE pg_catalog.format($function$
            CREATE FUNCTION %1$s(a intervalts, b intervalts) RETURNS boolean SUPPORT predrel._relation_support
            LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_%2$s';
            COMMENT ON FUNCTION %1$s IS %3$L
        $function$, r.function_name, pg_catalog.ltrim(r.name, '_'), r.comment);
        CALL predrel._operator(r.symbol, 'intervalts', 'intervalts', r.function_name, r.comment, pg_catalog.format(
            'COMMUTATOR = %s, RESTRICT = predrel._restrict_selectivity, JOIN = predrel._join_selectivity',
            r.commutator));
    END LOOP;
END $$;

CREATE FUNCTION predrel.relate(a intervalts, b intervalts) RETURNS allen
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_relate';
COMMENT ON FUNCTION predrel.relate IS 'every relation that is possible';
CREATE FUNCTION predrel.certainly(a intervalts, relations allen, b intervalts) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE SUPPORT predrel._certainly_support
AS 'MODULE_PATHNAME', 'intervalts_certainly';
COMMENT ON FUNCTION predrel.certainly IS 'whether one of the relations holds for every choice of true times';
CREATE FUNCTION predrel.possibly(a intervalts, relations allen, b intervalts) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE SUPPORT predrel._possibly_support AS 'MODULE_PATHNAME', 'intervalts_possibly';
COMMENT ON FUNCTION predrel.possibly IS 'whether one of the relations holds for some choice of true times';
CREATE FUNCTION predrel.judge(a intervalts, relations allen, b intervalts) RETURNS predrel.verdict
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_judge';
COMMENT ON FUNCTION predrel.judge IS 'whether one of the relations holds: no, maybe or yes';

CREATE FUNCTION predrel.drifted(reading timestamptz, synced_at timestamptz, drift float8) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_drifted';
COMMENT ON FUNCTION predrel.drifted IS 'the true time of a reading from a clock that was right at synced_at';
CREATE FUNCTION predrel.transfer(stamp intervalts, sent timestamptz, received timestamptz, rtt interval,
                                 sender_drift float8, receiver_drift float8) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_transfer';
COMMENT ON FUNCTION predrel.transfer IS 'a stamp on the sender''s clock, converted to the receiver''s';
CREATE FUNCTION predrel.within(a intervalts, b intervalts, duration interval, drift float8 DEFAULT 0)
RETURNS predrel.verdict LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_within';
COMMENT ON FUNCTION predrel.within IS 'whether a and b are at most this much real time apart';

-- The GiST index. The planner turns certainly and possibly into the last of its operators.

CREATE FUNCTION predrel._relation_test(allen, intervalts, boolean) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'relation_test_make';
COMMENT ON FUNCTION predrel._relation_test IS 'the right side of certainly or possibly, as one value';
CREATE FUNCTION predrel._passes(intervalts, bytea) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'relation_test_apply';
COMMENT ON FUNCTION predrel._passes IS 'certainly or possibly, as an index sees them';
CREATE FUNCTION predrel._passes_selectivity(internal, oid, internal, integer) RETURNS float8
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'relation_test_selectivity';
COMMENT ON FUNCTION predrel._passes_selectivity IS 'for the planner';
CALL predrel._operator('predrel.?', 'intervalts', 'bytea', 'predrel._passes',
    'internal: certainly or possibly, as an index sees them',
                       'RESTRICT = predrel._passes_selectivity, JOIN = areajoinsel');

CREATE FUNCTION predrel._gist_consistent(internal, intervalts, smallint, oid, internal) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_consistent';
COMMENT ON FUNCTION predrel._gist_consistent IS 'for GiST';
CREATE FUNCTION predrel._gist_union(internal, internal) RETURNS intervalts
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_union';
COMMENT ON FUNCTION predrel._gist_union IS 'for GiST';
CREATE FUNCTION predrel._gist_penalty(internal, internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_penalty';
COMMENT ON FUNCTION predrel._gist_penalty IS 'for GiST';
CREATE FUNCTION predrel._gist_picksplit(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_picksplit';
COMMENT ON FUNCTION predrel._gist_picksplit IS 'for GiST';
CREATE FUNCTION predrel._gist_same(intervalts, intervalts, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_same';
COMMENT ON FUNCTION predrel._gist_same IS 'for GiST';
CREATE FUNCTION predrel._gist_sortsupport(internal) RETURNS void
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'intervalts_gist_sortsupport';
COMMENT ON FUNCTION predrel._gist_sortsupport IS 'for GiST';

CREATE OPERATOR CLASS intervalts_ops DEFAULT FOR TYPE intervalts USING gist AS
    OPERATOR 1 <<<, OPERATOR 2 >>>, OPERATOR 3 <|<, OPERATOR 4 >|>, OPERATOR 5 <&<, OPERATOR 6 >&>,
    OPERATOR 7 |<@, OPERATOR 8 |@>, OPERATOR 9 <<@, OPERATOR 10 @>>, OPERATOR 11 <@|, OPERATOR 12 @>|,
    OPERATOR 13 |=|, OPERATOR 14 &&, OPERATOR 15 @>, OPERATOR 16 <@, OPERATOR 17 <<, OPERATOR 18 >>,
    OPERATOR 19 =, OPERATOR 20 predrel.? (intervalts, bytea),
    FUNCTION 1 predrel._gist_consistent, FUNCTION 2 predrel._gist_union, FUNCTION 5 predrel._gist_penalty,
    FUNCTION 6 predrel._gist_picksplit, FUNCTION 7 predrel._gist_same, FUNCTION 11 predrel._gist_sortsupport;
COMMENT ON OPERATOR CLASS intervalts_ops USING gist IS 'for all relations between intervalts values';
COMMENT ON OPERATOR FAMILY intervalts_ops USING gist IS 'for all relations between intervalts values';

-- From here on nothing is created in the extension's schema, so nothing need be looked for there.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Specs. Users read and edit these tables through the views of the next part. They have no foreign keys, which a
-- parallel restore would trip over.

CREATE FUNCTION predrel._search_path() RETURNS text LANGUAGE sql STABLE PARALLEL RESTRICTED
RETURN (SELECT coalesce(pg_catalog.string_agg(pg_catalog.quote_ident(name), ', ' ORDER BY place), '')
        FROM pg_catalog.unnest(current_schemas(false)) WITH ORDINALITY s(name, place)
            WHERE NOT pg_catalog.starts_with(name::text, 'pg_temp_'));
COMMENT ON FUNCTION predrel._search_path IS 'the search path, with "$user" resolved';

CREATE TABLE predrel._spec (
    name text CONSTRAINT spec_pkey PRIMARY KEY
        CONSTRAINT name_has_1_to_63_bytes CHECK (octet_length(name) BETWEEN 1 AND 63),
    pattern text,
    mode text NOT NULL DEFAULT 'all' CONSTRAINT mode_is_all_first_or_each
        CHECK (lower(mode) IN ('all', 'first', 'each')),
    within interval,
    owner regrole NOT NULL DEFAULT to_regrole(pg_catalog.quote_ident(current_user)),
    search_path text NOT NULL DEFAULT predrel._search_path(),
    time_zone text NOT NULL DEFAULT current_setting('TimeZone'),
    date_style text NOT NULL DEFAULT pg_catalog.concat('ISO, ',
        pg_catalog.split_part(current_setting('DateStyle'), ', ', 2)),
    servers text[] CONSTRAINT servers_are_listed CHECK (cardinality(servers) > 0),
    layout text CONSTRAINT layout_is_key_split_or_citus CHECK (layout IN ('key', 'split', 'citus')),
    description text,
    CONSTRAINT servers_come_with_a_layout CHECK ((servers IS NULL) = (layout IS NULL OR layout = 'citus'))
);
COMMENT ON TABLE predrel._spec IS 'implements predrel.spec';

CREATE SEQUENCE predrel.process_ordinal_seq;
CREATE TABLE predrel._process (
    spec text NOT NULL,
    name text NOT NULL CONSTRAINT name_is_not_empty CHECK (name <> ''),
    source regclass,
    ordinal bigint NOT NULL DEFAULT nextval('predrel.process_ordinal_seq'),
    stamp text,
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
    value text,
    formula text,
    split_by text,
    shift_start interval,
    shift_end interval,
    measures jsonb,
    keep_if text,
    cooldown interval,
    optional boolean,
    interpolation text,
    description text,
    CONSTRAINT process_pkey PRIMARY KEY (spec, name),
    CONSTRAINT source_is_given CHECK (source IS NOT NULL OR dropped_source IS NOT NULL OR formula IS NOT NULL),
    CONSTRAINT stamp_is_given CHECK (stamp IS NOT NULL OR formula IS NOT NULL OR value IS NOT NULL)
);
COMMENT ON TABLE predrel._process IS 'implements predrel.process';
ALTER SEQUENCE predrel.process_ordinal_seq OWNED BY predrel._process.ordinal;
COMMENT ON SEQUENCE predrel.process_ordinal_seq IS 'keeps processes in the order of their insertion';

CREATE TABLE predrel._relation (
    spec text NOT NULL,
    a text NOT NULL,
    relations @extschema@.allen NOT NULL DEFAULT 'any',
    b text NOT NULL,
    min_gap interval,
    max_gap interval,
    min_overlap interval,
    max_overlap interval,
    min_lag interval,
    max_lag interval,
    tolerance interval,
    pick text CONSTRAINT pick_is_first_or_last CHECK (lower(pick) IN ('first', 'last')),
    condition text
);
CREATE INDEX relation_spec_idx ON predrel._relation (spec);
-- It has no key, and would refuse updates and deletes under a publication for all tables.
ALTER TABLE predrel._relation REPLICA IDENTITY FULL;
COMMENT ON TABLE predrel._relation IS 'implements predrel.relation';

SELECT pg_catalog.pg_extension_config_dump('predrel._spec', '');
SELECT pg_catalog.pg_extension_config_dump('predrel._process', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.process_ordinal_seq', '');
SELECT pg_catalog.pg_extension_config_dump('predrel._relation', '');

-- A role sees its own specs, and those whose sources it may read.

-- Whoever may delete from a view may also LOCK it, and with it the table below. But LOCK goes on to every view that a
-- view names, and fails at this one, since it would have to lock pg_roles with the caller's own rights.
CREATE VIEW predrel._caller WITH (security_invoker) AS SELECT oid FROM pg_roles WHERE rolname = current_user;
COMMENT ON VIEW predrel._caller IS 'the current role; it keeps ordinary roles from locking the spec tables';

CREATE VIEW predrel._hidden_spec AS
SELECT name FROM predrel._spec s
WHERE NOT pg_has_role((SELECT oid FROM predrel._caller), owner, 'USAGE')
  AND (SELECT bool_and(has_any_column_privilege(source, 'SELECT'))
       FROM predrel._process WHERE spec = s.name) IS NOT TRUE;
COMMENT ON VIEW predrel._hidden_spec IS 'the specs that the current role may not see';

CREATE VIEW predrel.spec WITH (security_barrier) AS
SELECT * FROM predrel._spec s WHERE NOT EXISTS (SELECT FROM predrel._hidden_spec h WHERE h.name = s.name);
COMMENT ON VIEW predrel.spec IS 'a stored pattern, and the settings that its expressions run under';
CREATE VIEW predrel.process WITH (security_barrier) AS
SELECT * FROM predrel._process p WHERE NOT EXISTS (SELECT FROM predrel._hidden_spec h WHERE h.name = p.spec);
COMMENT ON VIEW predrel.process IS 'one stream of a spec: intervals or a signal, from a source or a formula';
CREATE VIEW predrel.relation WITH (security_barrier) AS
SELECT * FROM predrel._relation r WHERE NOT EXISTS (SELECT FROM predrel._hidden_spec h WHERE h.name = r.spec);
COMMENT ON VIEW predrel.relation IS 'one clause of a spec: process a stands in one of the relations to process b';

-- It keeps the session's search path, by which the tables' triggers know a restore.
CREATE FUNCTION predrel._copy_in() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE pg_catalog.format('INSERT INTO predrel.%I SELECT ($1).*', TG_TABLE_NAME) USING NEW;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION predrel._copy_in IS 'lets COPY, as in the dumps of earlier releases, write to a spec view';

-- COPY needs a trigger on a view. PostgreSQL then no longer turns an INSERT into one on the table, so a rule does.
DO $$
DECLARE
    part text;
    given record;
BEGIN
    FOREACH part IN ARRAY '{spec,process,relation}'::text[] LOOP
        FOR given IN SELECT attname, pg_get_expr(adbin, adrelid) AS value
                     FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
                     WHERE adrelid = ('predrel._' || part)::regclass
        LOOP
            EXECUTE format('ALTER VIEW predrel.%I ALTER %I SET DEFAULT %s', part, given.attname, given.value);
        END LOOP;
        EXECUTE format(
            'CREATE RULE store AS ON INSERT TO predrel.%1$s DO INSTEAD INSERT INTO predrel._%1$s VALUES (NEW.*)
                 RETURNING *;
             CREATE TRIGGER copy_in INSTEAD OF INSERT ON predrel.%1$s FOR EACH ROW EXECUTE FUNCTION predrel._copy_in()',
            part);
    END LOOP;
END $$;

CREATE FUNCTION predrel._owner_of(spec_name text) RETURNS regrole
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT owner FROM predrel._spec WHERE name = spec_name);
END $$;
COMMENT ON FUNCTION predrel._owner_of IS 'the owner of any spec, or NULL if there is none of that name';

CREATE FUNCTION predrel._definition(spec_name text) RETURNS jsonb LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET intervalstyle = iso_8601 AS $$
BEGIN
    RETURN (SELECT jsonb_strip_nulls(to_jsonb(s) - '{name,owner,description}'::text[] || jsonb_build_object(
                'processes', (SELECT jsonb_agg(to_jsonb(p) - '{spec,ordinal,description}'::text[]
                                               || jsonb_build_object('source', p.source::oid)
                                               ORDER BY p.ordinal, p.name COLLATE "C")
                              FROM predrel.process p WHERE p.spec = s.name),
                'relations', (SELECT jsonb_agg(to_jsonb(r) - 'spec' ORDER BY r.a COLLATE "C", r.b COLLATE "C",
                    r::text COLLATE "C")
                              FROM predrel.relation r WHERE r.spec = s.name)))
            FROM predrel.spec s WHERE s.name = spec_name);
END $$;
COMMENT ON FUNCTION predrel._definition IS 'all that a spec''s rows mean, as one value';

-- Only a spec's owner may change it.

-- A restore loads the tables in any order.
CREATE FUNCTION predrel._is_restoring() RETURNS boolean
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_is_restoring';
COMMENT ON FUNCTION predrel._is_restoring IS 'whether a dump is being restored';

CREATE FUNCTION predrel._require_owner(spec_name text, owner regrole) RETURNS void
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_require_owner';
COMMENT ON FUNCTION predrel._require_owner IS 'raises an error unless the current role may act as the owner';

CREATE FUNCTION predrel._lock_spec(spec_name text, owner regrole) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_lock_spec';
COMMENT ON FUNCTION predrel._lock_spec IS 'keeps others from editing or monitoring a spec of the current role';

CREATE FUNCTION predrel._guard_spec() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP <> 'INSERT' THEN
        PERFORM predrel._lock_spec(OLD.name, OLD.owner);
    END IF;
    IF TG_OP <> 'DELETE' THEN
        PERFORM predrel._require_owner(NEW.name, NEW.owner);
    END IF;
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;
COMMENT ON FUNCTION predrel._guard_spec IS 'lets only the owner change a spec';

CREATE FUNCTION predrel._report_unknown_spec(text) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_report_unknown_spec';
COMMENT ON FUNCTION predrel._report_unknown_spec IS 'raises the error for a spec that does not exist';

-- It runs after the statement, which may be the one that inserts the spec.
CREATE FUNCTION predrel._guard_part() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM predrel._require_owner(name, predrel._owner_of(name)) FROM unnest(ARRAY[OLD.spec, NEW.spec]) name;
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
    IF TG_TABLE_NAME = '_spec' AND TG_OP = 'DELETE' THEN
        DELETE FROM predrel.relation WHERE spec = OLD.name;
        DELETE FROM predrel.process WHERE spec = OLD.name;
    ELSIF TG_OP = 'DELETE' THEN
        DELETE FROM predrel.relation WHERE spec = OLD.spec AND OLD.name IN (a, b);
    ELSIF OLD.name = NEW.name THEN
        NULL;
    ELSIF TG_TABLE_NAME = '_spec' THEN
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

CREATE TRIGGER authorize BEFORE INSERT OR UPDATE OR DELETE ON predrel._spec FOR EACH ROW
    EXECUTE FUNCTION predrel._guard_spec();
CREATE TRIGGER authorize AFTER INSERT OR UPDATE OR DELETE ON predrel._process FOR EACH ROW
    WHEN (NOT predrel._is_restoring()) EXECUTE FUNCTION predrel._guard_part();
CREATE TRIGGER authorize AFTER INSERT OR UPDATE OR DELETE ON predrel._relation FOR EACH ROW
    WHEN (NOT predrel._is_restoring()) EXECUTE FUNCTION predrel._guard_part();
CREATE TRIGGER cascade AFTER UPDATE OF name OR DELETE ON predrel._spec FOR EACH ROW
    EXECUTE FUNCTION predrel._cascade();
CREATE TRIGGER cascade AFTER UPDATE OF name OR DELETE ON predrel._process FOR EACH ROW
    EXECUTE FUNCTION predrel._cascade();

-- A regclass records no dependency, so a dropped source would leave a number that means nothing.
-- A lock on a spec's row must not hold up a DROP. A later one makes up for what is left.
CREATE FUNCTION predrel._forget_dropped_sources() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' AS $$
DECLARE
    gone regclass;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_event_trigger_dropped_objects()
                   WHERE classid = 'pg_class'::regclass AND objsubid = 0 AND object_type <> 'index') THEN
        RETURN;
    END IF;
    FOR gone IN SELECT DISTINCT source FROM predrel._process
                WHERE source IS NOT NULL AND NOT EXISTS (SELECT FROM pg_class WHERE oid = source)
    LOOP
        UPDATE predrel._process SET source = NULL, dropped_source = coalesce(
            (SELECT object_identity FROM pg_event_trigger_dropped_objects()
             WHERE classid = 'pg_class'::regclass AND objid = gone AND objsubid = 0), gone::text)
        WHERE source = gone;
    END LOOP;
EXCEPTION WHEN lock_not_available OR serialization_failure THEN
    NULL;
END $$;
COMMENT ON FUNCTION predrel._forget_dropped_sources IS 'notes the name of a source that is dropped';
CREATE EVENT TRIGGER predrel_drop ON sql_drop EXECUTE FUNCTION predrel._forget_dropped_sources();
ALTER EVENT TRIGGER predrel_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER predrel_drop IS 'notes the name of a source that is dropped';

-- Whose code may run with whose rights: see src/pg/catalog/trust.h.

CREATE TABLE predrel.trusted_owner (role regrole, owner regrole, PRIMARY KEY (role, owner));
COMMENT ON TABLE predrel.trusted_owner IS 'the roles whose specs a role trusts; role - stands for all roles';
-- The number of a dropped role could be another role's where the dump is restored.
SELECT pg_catalog.pg_extension_config_dump('predrel.trusted_owner',
    'WHERE owner IN (SELECT oid FROM pg_catalog.pg_roles) '
    'AND role IN (SELECT oid FROM pg_catalog.pg_roles UNION SELECT 0)');

CREATE FUNCTION predrel.trust(owner name, trusted boolean DEFAULT true, role name DEFAULT current_user) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_trust';
COMMENT ON FUNCTION predrel.trust IS 'lets the specs of an owner run any code with the rights of a role';

CREATE FUNCTION predrel._trusts(owner regrole) RETURNS boolean
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_trusts';
COMMENT ON FUNCTION predrel._trusts IS 'whether the current role lets that role''s code run with its rights';

-- The mark goes with the definition to parallel workers and to shards.
CREATE FUNCTION predrel._definition_to_run(spec_name text) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    spec_owner regrole := (SELECT owner FROM predrel.spec WHERE name = spec_name);
BEGIN
    RETURN predrel._definition(spec_name) || CASE WHEN predrel._trusts(spec_owner) THEN '{}'
        ELSE jsonb_build_object('distrusted_owner', pg_get_userbyid(spec_owner)) END;
END $$;
COMMENT ON FUNCTION predrel._definition_to_run IS 'a definition, marked if the current role does not trust its owner';

-- A view finds its spec by name. So a name that a view reads is kept for the role that last had it.

CREATE TABLE predrel._last_owner (spec text PRIMARY KEY, owner regrole NOT NULL);
COMMENT ON TABLE predrel._last_owner IS 'who had a spec that is gone, and that a view still names';
SELECT pg_catalog.pg_extension_config_dump('predrel._last_owner',
                                           'WHERE owner IN (SELECT oid FROM pg_catalog.pg_roles)');

CREATE FUNCTION predrel._names_spec(query pg_node_tree, spec text) RETURNS boolean
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_names_spec';
COMMENT ON FUNCTION predrel._names_spec IS 'whether a stored query passes this name to a function of predrel';

CREATE FUNCTION predrel._views_of(spec_name text) RETURNS TABLE (view regclass, owner regrole)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT c.oid::regclass, c.relowner::regrole FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class
    WHERE r.oid = ANY (ARRAY(
              SELECT objid FROM pg_depend
              WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_proc'::regclass
                AND refobjid = ANY ('{predrel.detect,predrel.episodes,predrel.intervals}'::regproc[])))
      AND predrel._names_spec(r.ev_action, spec_name);
END $$;
COMMENT ON FUNCTION predrel._views_of IS 'the views that read a spec';

CREATE FUNCTION predrel._guard_name() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    last_owner regrole;
    reader record;
BEGIN
    IF OLD.name = NEW.name THEN
        RETURN NULL;
    END IF;
    IF TG_OP <> 'INSERT' AND EXISTS (SELECT FROM predrel._views_of(OLD.name)) THEN
        INSERT INTO predrel._last_owner VALUES (OLD.name, OLD.owner) ON CONFLICT (spec) DO UPDATE SET owner = OLD.owner;
    END IF;
    IF TG_OP = 'DELETE' THEN
        RETURN NULL;
    END IF;
    DELETE FROM predrel._last_owner WHERE spec = NEW.name RETURNING owner INTO last_owner;
    FOR reader IN SELECT * FROM predrel._views_of(NEW.name) v
                  WHERE NOT pg_has_role(NEW.owner, coalesce(last_owner, v.owner), 'USAGE')
                    AND NOT pg_has_role(NEW.owner, v.owner, 'USAGE')
                    AND NOT pg_has_role(NEW.owner, 'pg_database_owner', 'USAGE')
    LOOP
        RAISE 'the name "%" is kept for view %, which reads a spec of that name', NEW.name, reader.view
            USING ERRCODE = 'insufficient_privilege',
                  HINT = format('Choose another name, or have role %s drop the view.', reader.owner);
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION predrel._guard_name IS 'keeps other roles from the name of a spec that a view reads';
CREATE TRIGGER guard_name AFTER INSERT OR UPDATE OF name OR DELETE ON predrel._spec FOR EACH ROW
    WHEN (NOT predrel._is_restoring()) EXECUTE FUNCTION predrel._guard_name();

-- Detection. STABLE, so that the spec and all its sources are read under one snapshot.

-- It has the planner load the library, which then puts its own plan node in a function's place.
CREATE FUNCTION predrel._detect_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'detect_support';
COMMENT ON FUNCTION predrel._detect_support IS 'for the planner';
CREATE FUNCTION predrel.detect(spec text, mode text DEFAULT NULL, since timestamptz DEFAULT NULL,
                               until timestamptz DEFAULT NULL, keys text[] DEFAULT NULL, as_of timestamptz DEFAULT NULL,
                               maybe boolean DEFAULT false, max_solutions bigint DEFAULT NULL,
                               ended boolean DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict)
LANGUAGE c STABLE SUPPORT predrel._detect_support AS 'MODULE_PATHNAME', 'predrel_detect';
COMMENT ON FUNCTION predrel.detect IS 'the solutions of a stored spec';
CREATE FUNCTION predrel.match(pattern text, query text, mode text DEFAULT 'all', options jsonb DEFAULT NULL,
                              as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                              max_solutions bigint DEFAULT NULL, ended boolean DEFAULT NULL)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict)
LANGUAGE c STABLE SUPPORT predrel._detect_support AS 'MODULE_PATHNAME', 'predrel_match';
COMMENT ON FUNCTION predrel.match IS 'the solutions of a pattern in the rows of a query';
CREATE FUNCTION predrel.episodes(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                 keys text[] DEFAULT NULL, process text DEFAULT NULL, mode text DEFAULT NULL,
                                 as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                                 max_solutions bigint DEFAULT NULL, ended boolean DEFAULT NULL,
                                 options jsonb DEFAULT NULL)
RETURNS TABLE (key text, start timestamptz, finish timestamptz, slots jsonb, span @extschema@.intervalts,
               spans @extschema@.intervalts[], ids text[], verdict predrel.verdict)
LANGUAGE c STABLE SUPPORT predrel._detect_support AS 'MODULE_PATHNAME', 'predrel_episodes';
COMMENT ON FUNCTION predrel.episodes IS 'the solutions of a stored spec, with their values and measures';
CREATE FUNCTION predrel.match_episodes(pattern text, query text, mode text DEFAULT 'all', options jsonb DEFAULT NULL,
                                       as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                                       max_solutions bigint DEFAULT NULL, ended boolean DEFAULT NULL)
RETURNS TABLE (key text, start timestamptz, finish timestamptz, slots jsonb, span @extschema@.intervalts,
               spans @extschema@.intervalts[], ids text[], verdict predrel.verdict)
LANGUAGE c STABLE SUPPORT predrel._detect_support AS 'MODULE_PATHNAME', 'predrel_match_episodes';
COMMENT ON FUNCTION predrel.match_episodes IS 'the same as predrel.episodes, for a pattern and a query';
CREATE FUNCTION predrel.intervals(spec text, process text)
RETURNS TABLE (key text, span @extschema@.intervalts, id text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_intervals';
COMMENT ON FUNCTION predrel.intervals IS 'the intervals that one process makes of its rows';
CREATE FUNCTION predrel.validate(spec text) RETURNS void LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_validate';
COMMENT ON FUNCTION predrel.validate IS 'raises an error if the spec cannot be detected, or can never hold';
-- Users' views call these two, so they must stay.
CREATE FUNCTION predrel._slot(spec text, process text, mention integer) RETURNS integer
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_slot';
COMMENT ON FUNCTION predrel._slot IS 'the place in spans and ids of one slot of a process';
CREATE FUNCTION predrel._field(spec text, process text, mention integer, field text) RETURNS text[]
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_field';
COMMENT ON FUNCTION predrel._field IS 'the path in slots to the value or a measure of one slot of a process';
CREATE FUNCTION predrel.create_view(spec text, view_name text, live boolean DEFAULT false) RETURNS regclass
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_create_view';
COMMENT ON FUNCTION predrel.create_view IS 'creates a view of the solutions, with a column for each slot';
CREATE FUNCTION predrel.explain(spec text) RETURNS TABLE (topic text, subject text, finding text, count bigint)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_explain';
COMMENT ON FUNCTION predrel.explain IS 'what a spec means, and what became of its rows in a real run';
CREATE FUNCTION predrel.timeline(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                 key text DEFAULT NULL, format text DEFAULT 'text') RETURNS text
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_timeline';
COMMENT ON FUNCTION predrel.timeline IS 'draws the intervals and solutions, as text or svg';
CREATE FUNCTION predrel.samples(spec text, process text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                keys text[] DEFAULT NULL, as_of timestamptz DEFAULT NULL)
RETURNS TABLE (key text, at timestamptz, value float8) LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_samples';
COMMENT ON FUNCTION predrel.samples IS 'the samples of a signal or a formula of numbers';

CREATE FUNCTION predrel.number(value text) RETURNS float8
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'predrel_number';
COMMENT ON FUNCTION predrel.number IS 'the number that a text says, or NaN if it says none';

CREATE FUNCTION predrel._progress() RETURNS TABLE (pid integer, phase text, rows_read bigint, solutions bigint)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'progress_list';
COMMENT ON FUNCTION predrel._progress IS 'implements predrel.progress';
CREATE VIEW predrel.progress AS SELECT * FROM predrel._progress();
COMMENT ON VIEW predrel.progress IS 'the detections that are running now';

-- What monitors keep. C code knows these columns by their places.

CREATE FUNCTION predrel._session_settings() RETURNS text[]
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_session_settings';
COMMENT ON FUNCTION predrel._session_settings IS 'the names and values, in turn, of the settings that a monitor pins';

-- depth is kept for dumps of 1.0.0. A monitor with a history is maintained. repairs counts those of keys that are gone.
-- In src/pg/live/catalog, tags.h explains tags, plain_streams.h streams, and monitor_row.h wakings.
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
    restored boolean NOT NULL,
    settings text[] DEFAULT predrel._session_settings(),
    history interval,
    max_future interval,
    changes boolean,
    poll interval,
    repairs bigint,
    clock boolean,
    source_names text[],
    tags jsonb,
    streams jsonb,
    wakings integer
) WITH (fillfactor = 50);
CREATE INDEX _monitor_id_idx ON predrel._monitor (id);
COMMENT ON TABLE predrel._monitor IS 'each monitor, with its spec as it was when the monitor last caught up';
COMMENT ON SEQUENCE predrel._monitor_id_seq IS 'numbers the monitors';

-- src/core/live/key_present.h explains `present`, and src/pg/live/store/state_pages.h the last two columns. `due` is
-- what the clock will show when the key must be visited without a new row, and is NULL for never.
CREATE TABLE predrel._state (
    monitor integer,
    identity text COLLATE "C",
    key text,
    horizon timestamptz,
    state bytea,
    repairs bigint,
    present bytea,
    due timestamptz,
    rows_ahead bigint,
    has_fast_clock boolean,
    is_asleep boolean,
    last_page bigint,
    pages_checksum bigint,
    PRIMARY KEY (monitor, identity)
) WITH (fillfactor = 30, toast_tuple_target = 4000);
CREATE INDEX _state_due_idx ON predrel._state (monitor, due) WHERE due IS NOT NULL;
COMMENT ON TABLE predrel._state IS 'what a monitor still needs of the past, for each key';

-- src/pg/live/store/sleep_record.h explains it. The key's column is '' for specs without keys.
CREATE TABLE predrel._sleep (
    source regclass,
    key_column text COLLATE "C",
    identity text COLLATE "C",
    page integer,
    page_count integer NOT NULL,
    streams bytea NOT NULL,
    PRIMARY KEY (source, key_column, identity, page)
) WITH (fillfactor = 20, toast_tuple_target = 8000);
ALTER TABLE predrel._sleep ALTER streams SET STORAGE EXTERNAL;
COMMENT ON TABLE predrel._sleep IS 'the monitors that sleep for each key, and the last readings that they have skipped';

-- src/pg/live/store/asset_copy.h explains it.
CREATE TABLE predrel._asset (
    monitor integer,
    identity text COLLATE "C",
    key text,
    texts text[] NOT NULL,
    is_repeated boolean NOT NULL,
    PRIMARY KEY (monitor, identity)
);
COMMENT ON TABLE predrel._asset IS 'the attributes of each key, as a monitor last read them';

CREATE VIEW predrel._known_key WITH (security_barrier) AS
SELECT monitor, key FROM predrel._state JOIN predrel._monitor m ON m.id = monitor WHERE pg_has_role(m.owner, 'USAGE');
COMMENT ON VIEW predrel._known_key IS 'the keys that your monitors have a state for';

CREATE TABLE predrel._queue (monitor integer NOT NULL, row_count integer NOT NULL, batch bytea NOT NULL,
                             queued_at timestamptz);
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

CREATE TABLE predrel._oldest (monitor integer NOT NULL, source regclass NOT NULL, start timestamptz NOT NULL);
COMMENT ON TABLE predrel._oldest IS 'takes rows from the dumps of release 1.1.0, and is never read';

CREATE TABLE predrel._state_part (
    monitor integer,
    identity text COLLATE "C",
    number bigint,
    bytes bytea NOT NULL,
    PRIMARY KEY (monitor, identity, number)
) WITH (toast_tuple_target = 8160);
COMMENT ON TABLE predrel._state_part IS 'the parts of the states that are too large to be rewritten whole';

CREATE TABLE predrel._checkpoint (
    monitor integer,
    identity text COLLATE "C",
    cut timestamptz,
    final_before timestamptz NOT NULL,
    state bytea NOT NULL,
    PRIMARY KEY (monitor, identity, cut)
);
COMMENT ON TABLE predrel._checkpoint
    IS 'earlier states of a monitor''s keys and the values of its groups, from which a repair starts';

CREATE TABLE predrel._present (monitor integer NOT NULL, newest timestamptz NOT NULL, came timestamptz NOT NULL,
                               history_from timestamptz NOT NULL);
CREATE INDEX _present_idx ON predrel._present (monitor, newest, history_from);
COMMENT ON TABLE predrel._present IS 'a monitor''s newest row or advance, and when that came';

-- sql/install/23_on_call.sql explains the next four.
CREATE TABLE predrel._change (
    monitor integer,
    change_id bigint,
    kind text NOT NULL,
    changed_at timestamptz NOT NULL,
    solution_id bigint,
    key text,
    start timestamptz,
    finish timestamptz,
    slots jsonb,
    actor text,
    note text,
    is_taken boolean NOT NULL DEFAULT false,
    is_shelved boolean NOT NULL DEFAULT false,
    PRIMARY KEY (monitor, change_id)
);
CREATE INDEX _change_waiting_idx ON predrel._change (monitor, change_id) WHERE NOT is_taken;
CREATE INDEX _change_solution_idx ON predrel._change (monitor, solution_id, change_id);
CREATE INDEX _change_time_idx ON predrel._change (monitor, changed_at);
COMMENT ON TABLE predrel._change IS 'the journal: the changes of live tables, and what operators have done';

CREATE TABLE predrel._ongoing (monitor integer, solution_id bigint, PRIMARY KEY (monitor, solution_id));
COMMENT ON TABLE predrel._ongoing IS 'the episodes that were raised, and have not ended';

CREATE TABLE predrel._unacknowledged (monitor integer, solution_id bigint, change_id bigint, start timestamptz NOT NULL,
                                      PRIMARY KEY (monitor, solution_id, change_id));
CREATE INDEX _unacknowledged_start_idx ON predrel._unacknowledged (monitor, start);
COMMENT ON TABLE predrel._unacknowledged IS 'the changes that have raised or escalated an alarm, and await an operator';

CREATE TABLE predrel._shelf (monitor integer NOT NULL, key text, until timestamptz NOT NULL);
CREATE INDEX _shelf_idx ON predrel._shelf (monitor);
COMMENT ON TABLE predrel._shelf IS 'the keys whose new alarms are held back; a NULL key stands for all';

CREATE SEQUENCE predrel._change_id_seq;
COMMENT ON SEQUENCE predrel._change_id_seq IS 'numbers the changes';

-- The key is '' for none.
CREATE TABLE predrel._dismissed (
    monitor integer NOT NULL,
    key text NOT NULL,
    finish timestamptz NOT NULL,
    solution_id bigint NOT NULL,
    span @extschema@.intervalts,
    spans @extschema@.intervalts[],
    ids text[],
    slots jsonb
);
CREATE INDEX _dismissed_idx ON predrel._dismissed (monitor, hashtext(key), finish);
CREATE INDEX _dismissed_solution_idx ON predrel._dismissed (monitor, solution_id);
COMMENT ON TABLE predrel._dismissed IS 'the finished rows that were deleted from maintained live tables';
CREATE VIEW predrel._dismissal WITH (security_barrier) AS
SELECT d.*, hashtext(d.key) AS key_hash
FROM predrel._dismissed d JOIN predrel._monitor m ON m.id = d.monitor WHERE pg_has_role(m.owner, 'USAGE');
COMMENT ON VIEW predrel._dismissal IS 'those of your monitors, for their repairs';

-- `ends` is NULL for a table that has been detached, and keeps its triggers. The chunk is 0 for rows that are gone.
-- `emptied` is what predrel._emptied_file gave when the chunk was listed.
CREATE TABLE predrel._chunk (monitor integer NOT NULL, chunk regclass NOT NULL, ends timestamptz, emptied oid);
CREATE INDEX _chunk_idx ON predrel._chunk (monitor, chunk);
COMMENT ON TABLE predrel._chunk IS 'the chunks of hypertables whose rows a monitor has had';

-- src/pg/live/store/marks.h explains it.
CREATE TABLE predrel._mark (
    monitor integer NOT NULL,
    process integer NOT NULL,
    key text COLLATE "C" NOT NULL,
    at timestamptz NOT NULL,
    row_hash bigint NOT NULL,
    digest bigint NOT NULL,
    ends timestamptz NOT NULL,
    row_count bigint NOT NULL
);
CREATE INDEX _mark_idx ON predrel._mark (monitor, process);
COMMENT ON TABLE predrel._mark IS 'digests of the rows that a polled monitor last read';

-- src/pg/live/store/old_marks.h explains it.
CREATE TABLE predrel._old_mark (monitor integer, at timestamptz, digest bigint NOT NULL, PRIMARY KEY (monitor, at));
COMMENT ON TABLE predrel._old_mark IS 'checksums of the history that lies before a polled monitor''s window';

-- The next two are not dumped, and name their database, so a restored or copied monitor stands still until it is used.
CREATE TABLE predrel._in_use (monitor integer NOT NULL, database oid NOT NULL);
CREATE INDEX _in_use_idx ON predrel._in_use (monitor, database);
COMMENT ON TABLE predrel._in_use IS 'the monitors that have been started or written to in this database';

-- `every` is 0 after predrel.stop_worker. An automatic worker runs only while a monitor needs it.
CREATE TABLE predrel._restart (database oid PRIMARY KEY, every interval NOT NULL,
                               is_automatic boolean NOT NULL DEFAULT false);
COMMENT ON TABLE predrel._restart IS 'says whether this database is to have a worker';

CREATE INDEX _missed_future_idx ON predrel._missed (monitor, stamp) WHERE reason = 'future';

-- They have no key, and would refuse deletes under a publication for all tables.
ALTER TABLE predrel._queue REPLICA IDENTITY FULL;
ALTER TABLE predrel._missed REPLICA IDENTITY FULL;
ALTER TABLE predrel._oldest REPLICA IDENTITY FULL;
ALTER TABLE predrel._present REPLICA IDENTITY FULL;
ALTER TABLE predrel._dismissed REPLICA IDENTITY FULL;
ALTER TABLE predrel._chunk REPLICA IDENTITY FULL;
ALTER TABLE predrel._mark REPLICA IDENTITY FULL;
ALTER TABLE predrel._shelf REPLICA IDENTITY FULL;
ALTER TABLE predrel._in_use REPLICA IDENTITY FULL;

SELECT pg_extension_config_dump('predrel._monitor', '');
SELECT pg_extension_config_dump('predrel._monitor_id_seq', '');
SELECT pg_extension_config_dump('predrel._state', '');
SELECT pg_extension_config_dump('predrel._sleep', '');
SELECT pg_extension_config_dump('predrel._asset', '');
SELECT pg_extension_config_dump('predrel._queue', '');
SELECT pg_extension_config_dump('predrel._missed', '');
SELECT pg_extension_config_dump('predrel._oldest', 'WHERE false');
SELECT pg_extension_config_dump('predrel._state_part', '');
SELECT pg_extension_config_dump('predrel._checkpoint', '');
SELECT pg_extension_config_dump('predrel._present', '');
SELECT pg_extension_config_dump('predrel._change', '');
SELECT pg_extension_config_dump('predrel._change_id_seq', '');
SELECT pg_extension_config_dump('predrel._ongoing', '');
SELECT pg_extension_config_dump('predrel._unacknowledged', '');
SELECT pg_extension_config_dump('predrel._shelf', '');
SELECT pg_extension_config_dump('predrel._dismissed', '');
SELECT pg_extension_config_dump('predrel._chunk', '');
SELECT pg_extension_config_dump('predrel._mark', '');
SELECT pg_extension_config_dump('predrel._old_mark', '');

CREATE FUNCTION predrel._names_of(sources regclass[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT (SELECT relnamespace::regnamespace || '.' || quote_ident(relname)
                         FROM pg_class WHERE oid = source)
                 FROM unnest(sources) WITH ORDINALITY s(source, place) ORDER BY place);
END $$;
COMMENT ON FUNCTION predrel._names_of IS 'the names that a monitor''s sources have now';

CREATE FUNCTION predrel._with_clock(m predrel._monitor) RETURNS predrel._monitor
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF m.history IS NULL OR m.clock IS NOT NULL THEN
        RETURN m;
    END IF;
    m.source_names := predrel._names_of(m.sources);
    m.clock := m.delay IS NOT NULL OR (m.poll IS NULL AND m.advanced = '-infinity');
    IF m.skew = '1 min' THEN
        m.skew := '0';
        RAISE WARNING 'the monitor of spec "%" gets the new default skew, 0', m.spec
            USING HINT = 'Its alarms no longer wait for other streams. To keep the wait, call predrel.maintain.';
    END IF;
    IF NOT m.clock AND m.poll IS NULL THEN
        RAISE WARNING 'the monitor of spec "%" gets clock => false, since it has been advanced', m.spec
            USING HINT = 'To have time pass without predrel.advance, call predrel.maintain.';
    END IF;
    RETURN m;
END $$;
COMMENT ON FUNCTION predrel._with_clock IS 'gives a monitor of release 1.1.0 the settings that it has since 2.0.0';

CREATE FUNCTION predrel._note_restore() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.restored := true;
    NEW.wakings := coalesce(NEW.wakings, 0) % 2147483647 + 1;
    RETURN predrel._with_clock(NEW);
END $$;
COMMENT ON FUNCTION predrel._note_restore
    IS 'marks a monitor that comes from a dump, so that the same dump''s rows are not counted again';
CREATE TRIGGER note_restore BEFORE INSERT ON predrel._monitor
FOR EACH ROW WHEN (predrel._is_restoring()) EXECUTE FUNCTION predrel._note_restore();

-- OIDs do not survive a dump, so a monitor keeps the sources apart from the rest of its spec.
CREATE FUNCTION predrel._without_sources(definition jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN definition || jsonb_build_object('processes',
        (SELECT jsonb_agg(p - 'source' - 'parts' ORDER BY place)
         FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place)));
END $$;
COMMENT ON FUNCTION predrel._without_sources IS 'a definition without the OIDs of its sources';

CREATE FUNCTION predrel._sources(definition jsonb) RETURNS regclass[]
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT array_agg(CASE WHEN p ? 'formula' THEN 0 ELSE (p ->> 'source')::oid END::regclass ORDER BY place)
            FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place));
END $$;
COMMENT ON FUNCTION predrel._sources IS 'the source of each process of a definition, with 0 for a formula';

CREATE FUNCTION predrel._collect() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_collect';
COMMENT ON FUNCTION predrel._collect IS 'keeps a source row for its monitors until the commit';

-- src/pg/live/catalog/watched.h explains it. pg_trigger grows with each live table, so this function and those below
-- must not keep a plan that reads all of it. PostgreSQL 18 may hash an EXISTS under OR even so, but no scalar subquery.
CREATE FUNCTION predrel._acting_trigger(source regclass, suffix text) RETURNS name LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT tgname FROM pg_trigger WHERE tgrelid = source AND tgparentid = 0
              AND tgname ~ format('^predrel_[0-9][0-9_]*%s$', suffix) ORDER BY tgname LIMIT 1);
END $$;
COMMENT ON FUNCTION predrel._acting_trigger IS 'the trigger of one kind that serves all monitors of a table, or NULL';

-- A plain monitor needs the second kind only for an UPDATE that moves a row to another partition. A trigger is named
-- after the first monitor that needed it.
CREATE FUNCTION predrel._wanted_triggers(m predrel._monitor)
RETURNS TABLE (source regclass, name text, events text, process bigint)
LANGUAGE plpgsql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT s.source, coalesce(predrel._acting_trigger(s.source, kind.name)::text COLLATE "default",
                              -- A partition can have triggers of its own beside those that it inherits.
                              format('predrel_%s_%s_%s', m.id, CASE WHEN pg_partition_root(s.source) IS NULL
                                     THEN s.process ELSE s.source::oid::bigint END, kind.name)),
           kind.events, s.process
    FROM (SELECT u.source, min(place) FROM unnest(m.sources) WITH ORDINALITY u(source, place)
          WHERE u.source <> 0 GROUP BY u.source) s(source, process)
    JOIN (VALUES ('write', 'INSERT OR UPDATE'), ('move', 'DELETE')) kind(name, events)
        ON kind.name = 'write' OR m.history IS NOT NULL
           OR (SELECT relkind = 'p' OR relispartition FROM pg_class WHERE oid = s.source)
    WHERE m.triggers;
END $$;
COMMENT ON FUNCTION predrel._wanted_triggers IS 'the triggers that a monitor needs';

CREATE FUNCTION predrel._broken_triggers(m predrel._monitor)
RETURNS TABLE (source regclass, name text, events text)
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY
    SELECT w.source, w.name, w.events FROM predrel._wanted_triggers(m) w
    WHERE (SELECT tgfoid FROM pg_trigger WHERE (tgrelid, tgname) = (w.source, w.name::name))
              IS DISTINCT FROM 'predrel._collect'::regproc
       OR EXISTS (SELECT FROM (SELECT w.source UNION SELECT relid FROM pg_partition_tree(w.source)
                               UNION SELECT chunk FROM predrel._chunk WHERE monitor = m.id AND ends NOTNULL) t(part)
                  WHERE (SELECT tgenabled FROM pg_trigger WHERE (tgrelid, tgname) = (part, w.name::name)) <> 'A');
END $$;
COMMENT ON FUNCTION predrel._broken_triggers IS 'those of them that are missing, or do not fire always';

CREATE FUNCTION predrel._unguarded_tables(m predrel._monitor) RETURNS SETOF regclass
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY
    SELECT DISTINCT part
    FROM unnest(m.sources) source, LATERAL (SELECT source UNION SELECT relid FROM pg_partition_tree(source)) t(part)
    WHERE m.triggers AND m.history IS NOT NULL AND (SELECT relkind FROM pg_class WHERE oid = part) = 'r'
      AND (SELECT tgenabled FROM pg_trigger
           WHERE tgrelid = part AND tgname = predrel._acting_trigger(part, 'truncate')) IS DISTINCT FROM 'A';
END $$;
COMMENT ON FUNCTION predrel._unguarded_tables IS 'the tables whose TRUNCATE a maintained monitor would not notice';

-- TimescaleDB copies a hypertable's triggers to its chunks, but not that they fire always.
CREATE FUNCTION predrel._unwatched_parents(m predrel._monitor) RETURNS SETOF regclass
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = ANY (m.sources::oid[])) THEN
        RETURN;
    END IF;
    RETURN QUERY
    SELECT i.inhparent::regclass
    FROM predrel._wanted_triggers(m) w JOIN pg_inherits i ON i.inhparent = w.source
    JOIN pg_class c ON c.oid = i.inhrelid AND NOT c.relispartition
    WHERE (SELECT tgenabled IN ('A', 'O') FROM pg_trigger WHERE (tgrelid, tgname) = (c.oid, w.name::name)) IS NOT TRUE
       OR EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid);
END $$;
COMMENT ON FUNCTION predrel._unwatched_parents IS 'the sources that have a child without a monitor''s triggers';

-- Roles that may see a monitor's status need not see its spec.
CREATE FUNCTION predrel._is_intact(monitor_id integer) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off
BEGIN ATOMIC
    SELECT coalesce(m.definition = predrel._without_sources(stored) AND m.sources = predrel._sources(stored)
                    AND m.owner = predrel._owner_of(m.spec COLLATE "default"), false)
       AND (SELECT count(*) = 4 FROM pg_class c, unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) privilege
            WHERE c.oid = to_regclass(format('predrel_live.%I', m.spec)) AND relowner = m.owner
              AND has_table_privilege(m.owner, c.oid, privilege)
              AND EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (c.oid, 'start')))
       AND NOT EXISTS (SELECT FROM predrel._broken_triggers(m))
       AND NOT EXISTS (SELECT FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
                       WHERE m.triggers AND t.tgrelid = ANY (m.sources::oid[]) AND proname = 'citus_truncate_trigger')
       AND NOT EXISTS (SELECT FROM unnest(m.sources, m.source_names) s(source, name)
                       WHERE m.history IS NOT NULL AND to_regclass(name) <> source)
       AND NOT EXISTS (SELECT FROM predrel._unwatched_parents(m))
       AND NOT EXISTS (SELECT FROM predrel._unguarded_tables(m))
    FROM predrel._monitor m, predrel._definition(m.spec COLLATE "default") stored WHERE m.id = monitor_id;
END;
COMMENT ON FUNCTION predrel._is_intact
    IS 'whether a monitor has its live table and its triggers, and its spec and the names in it are unchanged';

CREATE FUNCTION predrel._history_start(history interval, newest timestamptz, came timestamptz) RETURNS timestamptz
LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'predrel_history_start';
COMMENT ON FUNCTION predrel._history_start IS 'where the history begins by now, if nothing newer has come';

CREATE VIEW predrel._history AS
SELECT m.id AS monitor,
       (SELECT nullif(greatest(max(p.history_from) OVER (),
                               predrel._history_start(coalesce(m.history, '7 days'), p.newest, p.came)), '-infinity')
        FROM predrel._present p WHERE monitor = m.id
        ORDER BY p.newest DESC, p.history_from DESC LIMIT 1) AS history_from
FROM predrel._monitor m;
COMMENT ON VIEW predrel._history IS 'where each monitor''s history begins';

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
    PERFORM predrel._lock_spec(spec_name, spec_owner);
    PERFORM FROM predrel.spec WHERE name = spec_name AND owner = spec_owner;
    RETURN CASE WHEN FOUND THEN spec_owner::oid ELSE predrel._claim_spec(spec_name, caller) END;
END $$;
COMMENT ON FUNCTION predrel._claim_spec IS 'locks a spec for its owner, and returns that role';

CREATE FUNCTION predrel._add_live_table(spec_name text, owner regrole, earlier_owner regrole) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_name text := format('predrel_live.%I', spec_name);
    table_owner regrole := (SELECT relowner FROM pg_class WHERE oid = to_regclass(table_name));
    helper_name text := concat('_', replace(gen_random_uuid()::text, '-', ''));
BEGIN
    IF table_owner IS NULL THEN
        -- Default names for the index and the sequence could be those of other specs.
        EXECUTE format('CREATE TABLE %s (
                            key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
                            verdict predrel.verdict,
                            solution_id bigint GENERATED BY DEFAULT AS IDENTITY (SEQUENCE NAME predrel_live.%I)
                                CONSTRAINT %I PRIMARY KEY,
                            detected_at timestamptz DEFAULT clock_timestamp(),
                            start timestamptz, finish timestamptz, slots jsonb)',
                       table_name, helper_name || '_seq', helper_name || '_pkey');
        EXECUTE format('COMMENT ON TABLE %s IS %L', table_name, 'the solutions that a monitor has found');
        PERFORM predrel._revoke_defaults('TABLE', oid::regclass::text, relacl) FROM pg_class
        WHERE oid IN (table_name::regclass, format('predrel_live.%I', helper_name || '_seq')::regclass);
    ELSIF (SELECT relkind NOT IN ('r', 'p') FROM pg_class WHERE oid = table_name::regclass) THEN
        RAISE '% exists, and is not a table', table_name
            USING ERRCODE = 'duplicate_table', HINT = 'Drop or rename it. A monitor on shards leaves such a view.';
    -- Another role's table could bring triggers, which would run as this owner.
    ELSIF table_owner <> owner AND table_owner IS DISTINCT FROM earlier_owner THEN
        RAISE 'table % exists, and belongs to %', table_name, table_owner
            USING ERRCODE = 'duplicate_table',
                  HINT = 'Have it dropped or renamed, or give the spec another name. '
                         'If you trust what is in it, make the spec''s owner its owner.';
    END IF;
    IF table_owner IS DISTINCT FROM owner THEN
        EXECUTE format('ALTER TABLE %s OWNER TO %s', table_name, owner);
    END IF;
END $$;
COMMENT ON FUNCTION predrel._add_live_table IS 'creates a live table, or takes over that of an earlier monitor';

CREATE FUNCTION predrel._drop_trigger(trigger_id oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
BEGIN
    FOR t IN SELECT tgname, tgrelid::regclass FROM pg_trigger WHERE oid = trigger_id LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', t.tgname, t.tgrelid);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._drop_trigger IS 'drops a trigger, unless it has gone with that of its hypertable';

-- The monitor is given as it is to be. A chunk, also a detached one, keeps its triggers while a monitor lists it.
CREATE FUNCTION predrel._stray_triggers(m predrel._monitor, tables regclass[]) RETURNS TABLE (id oid, part regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT t.oid, t.tgrelid::regclass
    FROM (SELECT oid, tgrelid, tgname, substring(tgname FROM '[a-z]+$') AS kind FROM pg_trigger
          WHERE tgrelid = ANY (tables::oid[] || ARRAY(SELECT relid::oid FROM unnest(tables) s, pg_partition_tree(s)))
            AND tgparentid = 0 AND tgfoid IN ('predrel._collect'::regproc, 'predrel._note_truncation'::regproc)
          OFFSET 0) t
    WHERE t.tgname IS DISTINCT FROM predrel._acting_trigger(t.tgrelid, t.kind)
       OR NOT EXISTS (
           SELECT FROM (SELECT m.* UNION ALL SELECT * FROM predrel._monitor WHERE id <> m.id) o
           WHERE o.triggers AND (t.kind <> 'truncate' OR o.history IS NOT NULL)
             AND (t.tgrelid = ANY (o.sources::oid[]) AND (t.kind <> 'move' OR o.history IS NOT NULL OR EXISTS (
                      SELECT FROM pg_class WHERE oid = t.tgrelid AND (relkind = 'p' OR relispartition)))
                  OR t.kind = 'truncate' AND o.sources && ARRAY(SELECT pg_partition_ancestors(t.tgrelid))
                  OR EXISTS (SELECT FROM predrel._chunk WHERE (monitor, chunk) = (o.id, t.tgrelid))
                  OR EXISTS (SELECT FROM predrel._child WHERE (monitor, chunk) = (o.id, t.tgrelid))))
    ORDER BY t.tgrelid;
END $$;
COMMENT ON FUNCTION predrel._stray_triggers IS 'the triggers on these tables that no monitor needs';

-- Another monitor can start while this waits for a lock, so it looks again then.
CREATE FUNCTION predrel._drop_stray_triggers(m predrel._monitor, tables regclass[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Citus can turn a source into a shard, which it hides from pg_class and lets nobody lock.
    parts regclass[] := ARRAY(SELECT oid FROM pg_class
                              WHERE oid = ANY (ARRAY(SELECT part FROM predrel._stray_triggers(m, tables))) ORDER BY 1);
BEGIN
    IF parts <> '{}' THEN
        EXECUTE format('LOCK ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', array_to_string(parts, ', ONLY '));
    END IF;
    PERFORM predrel._drop_trigger(id) FROM predrel._stray_triggers(m, tables);
END $$;
COMMENT ON FUNCTION predrel._drop_stray_triggers IS 'drops those triggers';

CREATE FUNCTION predrel._drop_triggers(spec_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    m predrel._monitor := (SELECT x FROM predrel._monitor x WHERE spec = spec_name);
    source regclass;
BEGIN
    -- This lock keeps out those who start or end other monitors, so it is clear which triggers can go. To drop one
    -- needs the strongest lock, which could deadlock with a writer if the lock that stops writers came before it.
    FOR source IN SELECT oid FROM pg_class WHERE oid = ANY (m.sources) AND m.triggers ORDER BY oid LOOP
        EXECUTE format('LOCK %s IN SHARE UPDATE EXCLUSIVE MODE', source);
    END LOOP;
    m.triggers := false;
    PERFORM predrel._drop_stray_triggers(m, m.sources);
    PERFORM predrel._stop_writers(spec_name);
    PERFORM predrel._drop_stray_triggers(m, ARRAY(
        SELECT chunk FROM predrel._chunk WHERE monitor = m.id
        UNION SELECT chunk FROM predrel._child WHERE monitor = m.id
        -- A partition that was detached has lost its row triggers, but not its guard.
        UNION SELECT tgrelid FROM pg_trigger WHERE tgfoid = 'predrel._note_truncation'::regproc
                AND tgrelid NOT IN (SELECT inhrelid FROM pg_inherits)
                AND predrel._acting_trigger(tgrelid, 'write') IS NULL));
    PERFORM predrel._drop_guards(m);
END $$;
COMMENT ON FUNCTION predrel._drop_triggers IS 'drops the triggers that only this monitor needs';

CREATE FUNCTION predrel._place_triggers(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
BEGIN
    PERFORM predrel._stop_writers(m.spec COLLATE "default");
    FOR t IN SELECT inhrelid::regclass, inhparent::regclass FROM pg_inherits JOIN pg_class c ON c.oid = inhparent
             WHERE m.triggers AND inhrelid = ANY (m.sources::oid[]) AND relkind = 'r'
               AND predrel._acting_trigger(inhparent, 'write') = predrel._acting_trigger(inhrelid, 'write')
    LOOP
        RAISE 'cannot monitor spec "%": its source % is a chunk of %', m.spec, t.inhrelid, t.inhparent
            USING ERRCODE = 'feature_not_supported', HINT = 'Make the hypertable the source.';
    END LOOP;
    -- Once the triggers are mended, nothing else would show that the other monitors may have missed rows.
    IF EXISTS (SELECT FROM predrel._broken_triggers(m)) OR EXISTS (SELECT FROM predrel._unguarded_tables(m)) THEN
        INSERT INTO predrel._missed (monitor, reason, detail, missed_at)
        SELECT id, 'altered', 'A trigger on its source was missing or disabled.', clock_timestamp()
        FROM predrel._monitor o
        WHERE id <> m.id
          AND EXISTS (SELECT FROM unnest(o.sources) theirs, unnest(m.sources) ours WHERE ours <> 0
                      AND coalesce(pg_partition_root(theirs), theirs) = coalesce(pg_partition_root(ours), ours))
          AND (EXISTS (SELECT FROM predrel._broken_triggers(o)) OR EXISTS (SELECT FROM predrel._unguarded_tables(o)));
        FOR t IN SELECT * FROM predrel._broken_triggers(m) ORDER BY source LOOP
            EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER %s ON %s
                            FOR EACH ROW EXECUTE FUNCTION predrel._collect()', t.name, t.events, t.source);
            -- Logical replication fires no others.
            EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', t.source, t.name);
        END LOOP;
        PERFORM predrel._place_guards(m);
    END IF;
    FOR t IN SELECT relname FROM pg_class WHERE oid IN (SELECT predrel._unwatched_parents(m)) LOOP
        RAISE 'cannot monitor spec "%": tables that inherit from "%" would not inherit its triggers', m.spec, t.relname
            USING ERRCODE = 'feature_not_supported', HINT = 'Use partitions instead, or predrel.maintain with poll.';
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._place_triggers IS 'gives a monitor''s sources the triggers that it needs';

CREATE FUNCTION predrel._stop_writers(spec_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source regclass;
BEGIN
    FOR source IN SELECT c.oid FROM predrel._monitor m JOIN pg_class c ON c.oid = ANY (m.sources)
                  WHERE m.spec = spec_name AND m.triggers ORDER BY c.oid
    LOOP
        EXECUTE format('LOCK %s IN SHARE ROW EXCLUSIVE MODE', source);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._stop_writers IS 'waits for those who write to a monitor''s sources, and keeps others out';

CREATE FUNCTION predrel._add_monitor(spec_name text, lateness interval, skew interval, queued boolean,
    triggers boolean, notify boolean, delay interval, types text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    current_definition jsonb := predrel._definition(spec_name);
    source_list regclass[] := predrel._sources(current_definition);
    m predrel._monitor;
BEGIN
    IF EXISTS (SELECT FROM predrel._monitor WHERE spec = spec_name) THEN
        RAISE 'spec "%" already has a monitor', spec_name
            USING ERRCODE = 'duplicate_object',
                  HINT = 'predrel.refresh applies changes of the spec. '
                         'For other settings, call predrel.unmonitor first.';
    END IF;
    INSERT INTO predrel._monitor
    VALUES (spec_name, DEFAULT, (SELECT owner FROM predrel.spec WHERE name = spec_name),
            predrel._without_sources(current_definition), source_list, types,
            lateness, skew, queued, triggers, notify, delay, 1, '-infinity', false)
    RETURNING * INTO m;
    INSERT INTO predrel._in_use SELECT m.id, oid FROM pg_database WHERE datname = current_database();
END $$;
COMMENT ON FUNCTION predrel._add_monitor IS 'adds the row of a monitor, which predrel._renew_monitor then sets up';

CREATE FUNCTION predrel._forget_sleep(tables regclass[]) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM predrel._sleep WHERE (source, key_column, identity) IN (
        SELECT source, key_column, identity FROM predrel._sleep r
        WHERE source = ANY (tables) AND page = 0
          AND NOT EXISTS (SELECT FROM predrel._monitor m
                          WHERE r.source = ANY (m.sources)
                            AND (SELECT true FROM predrel._state s WHERE (monitor, s.identity) = (m.id, r.identity)))
        FOR UPDATE SKIP LOCKED);
END;
COMMENT ON FUNCTION predrel._forget_sleep IS 'deletes the sleep records of the keys that no monitor knows any more';

CREATE FUNCTION predrel._forget_groups(monitor_id integer, kept text[]) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM predrel._state
    WHERE monitor = monitor_id AND identity >= 'group' AND identity NOT IN (SELECT unnest(kept));
    DELETE FROM predrel._state_part
    WHERE monitor = monitor_id AND identity >= 'group' AND identity NOT IN (SELECT unnest(kept));
    DELETE FROM predrel._checkpoint
    WHERE monitor = monitor_id AND identity >= 'group' AND identity NOT IN (SELECT unnest(kept));
END;
COMMENT ON FUNCTION predrel._forget_groups IS 'deletes the states and the values of the groups that are gone';

CREATE FUNCTION predrel._remove_monitor(spec_name text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM predrel._state WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = spec_name);
    SELECT predrel._forget_sleep(sources) FROM predrel._monitor WHERE spec = spec_name;
    WITH m AS (DELETE FROM predrel._monitor WHERE spec = spec_name RETURNING id),
         o AS (DELETE FROM predrel._oldest WHERE monitor = (SELECT id FROM m)),
         a AS (DELETE FROM predrel._asset WHERE monitor = (SELECT id FROM m)),
         t AS (DELETE FROM predrel._state_part WHERE monitor = (SELECT id FROM m)),
         k AS (DELETE FROM predrel._checkpoint WHERE monitor = (SELECT id FROM m)),
         p AS (DELETE FROM predrel._present WHERE monitor = (SELECT id FROM m)),
         c AS (DELETE FROM predrel._change WHERE monitor = (SELECT id FROM m)),
         g AS (DELETE FROM predrel._ongoing WHERE monitor = (SELECT id FROM m)),
         n AS (DELETE FROM predrel._unacknowledged WHERE monitor = (SELECT id FROM m)),
         s AS (DELETE FROM predrel._shelf WHERE monitor = (SELECT id FROM m)),
         d AS (DELETE FROM predrel._dismissed WHERE monitor = (SELECT id FROM m)),
         h AS (DELETE FROM predrel._chunk WHERE monitor = (SELECT id FROM m)),
         r AS (DELETE FROM predrel._mark WHERE monitor = (SELECT id FROM m)),
         l AS (DELETE FROM predrel._old_mark WHERE monitor = (SELECT id FROM m)),
         u AS (DELETE FROM predrel._in_use WHERE monitor = (SELECT id FROM m)),
         q AS (DELETE FROM predrel._queue WHERE monitor = (SELECT id FROM m))
    DELETE FROM predrel._missed WHERE monitor = (SELECT id FROM m);
END;
COMMENT ON FUNCTION predrel._remove_monitor IS 'deletes all rows of a monitor';

CREATE FUNCTION predrel._renew_monitor(spec_name text, new_types text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    earlier predrel._monitor := (SELECT x FROM predrel._monitor x WHERE spec = spec_name);
    current_definition jsonb := predrel._definition(spec_name);
    source_list regclass[] := predrel._sources(current_definition);
    m predrel._monitor;
BEGIN
    -- Keys of another type are other keys.
    IF split_part(earlier.types, ';', 1) <> split_part(new_types, ';', 1) THEN
        DELETE FROM predrel._state WHERE monitor = earlier.id;
        DELETE FROM predrel._state_part WHERE monitor = earlier.id;
        DELETE FROM predrel._checkpoint WHERE monitor = earlier.id;
    END IF;
    UPDATE predrel._monitor
    SET owner = (SELECT owner FROM predrel.spec WHERE name = spec_name), types = new_types,
        definition = predrel._without_sources(current_definition), sources = source_list,
        source_names = predrel._names_of(source_list), tags = NULL, streams = NULL
    WHERE spec = spec_name RETURNING * INTO m;
    DELETE FROM predrel._asset WHERE monitor = m.id AND (earlier.definition, earlier.types) <> (m.definition, m.types);
    PERFORM predrel._forget_sleep(earlier.sources) WHERE earlier.sources <> m.sources;
    PERFORM predrel._add_live_table(spec_name, m.owner, earlier.owner);
    PERFORM predrel._fit_live_table(m);
    PERFORM predrel._place_triggers(m);
END $$;
COMMENT ON FUNCTION predrel._renew_monitor
    IS 'brings a monitor whose spec, triggers or live table have changed up to date, but for its state';

CREATE FUNCTION predrel._is_edited(spec_name text) RETURNS boolean LANGUAGE sql STABLE
RETURN (SELECT (definition, sources) <> (predrel._without_sources(stored), predrel._sources(stored))
        FROM predrel._monitor, predrel._definition(spec_name) stored WHERE spec = spec_name);
COMMENT ON FUNCTION predrel._is_edited IS 'whether a spec differs from the one that its monitor runs';

CREATE FUNCTION predrel._first_misses(monitor_id integer, since timestamptz) RETURNS jsonb LANGUAGE sql STABLE
RETURN (SELECT coalesce(jsonb_object_agg(key, extract(epoch FROM earliest - '2000-01-01Z') * 1e6), '{}')
        FROM (SELECT coalesce(key, ''), min(start) FROM predrel._missed, predrel.start_earliest(stamp) start
              WHERE monitor = monitor_id AND start >= since AND isfinite(start) GROUP BY 1) m(key, earliest));
COMMENT ON FUNCTION predrel._first_misses
    IS 'the start of the first missed row of each key, in microseconds as C code counts them';

CREATE FUNCTION predrel._clear_missed(spec_name text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE predrel._monitor SET restored = false, settings = DEFAULT WHERE spec = spec_name;
    DELETE FROM predrel._missed WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = spec_name);
    DELETE FROM predrel._dismissed WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = spec_name);
END;
COMMENT ON FUNCTION predrel._clear_missed IS 'forgets why a monitor was stale';

CREATE FUNCTION predrel._clear_covered(monitor_id integer, since timestamptz, keys text[]) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM predrel._missed
    WHERE monitor = monitor_id AND (keys IS NULL OR key = ANY (keys))
      AND coalesce(predrel.start_earliest(stamp), '-infinity') >= since;
    DELETE FROM predrel._dismissed
    WHERE monitor = monitor_id AND (keys IS NULL OR key = ANY (keys)) AND finish >= since;
END;
COMMENT ON FUNCTION predrel._clear_covered IS 'forgets the missed rows that a refresh of some keys and times covers';

CREATE FUNCTION predrel._note_edit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name_column text := CASE TG_TABLE_NAME WHEN '_spec' THEN 'name' ELSE 'spec' END;
    m predrel._monitor;
BEGIN
    FOR m IN
        SELECT * FROM predrel._monitor x
        WHERE spec IN (to_jsonb(OLD) ->> name_column, to_jsonb(NEW) ->> name_column) AND NOT predrel._is_intact(x.id)
          AND NOT EXISTS (SELECT FROM predrel._missed WHERE monitor = x.id AND reason = 'spec edited')
    LOOP
        INSERT INTO predrel._missed (monitor, reason, detail, missed_at)
        VALUES (m.id, 'spec edited', 'The monitor goes on with the spec as it was.', clock_timestamp());
        IF EXISTS (SELECT FROM predrel._process WHERE spec = m.spec COLLATE "default" AND dropped_source NOTNULL) THEN
            RAISE WARNING 'a source of spec "%" was dropped, and its monitor is stale', m.spec
                USING HINT = 'Call predrel.define and predrel.maintain with the new table, or predrel.unmonitor.';
        ELSE
            RAISE WARNING 'spec "%" was edited, and its monitor is stale', m.spec
                USING DETAIL = 'It goes on with the spec as it was.',
                      HINT = 'Call predrel.refresh to apply the change.';
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION predrel._note_edit IS 'marks the monitor of an edited spec as stale';

CREATE FUNCTION predrel._watch_alterations() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_watch_alterations';
COMMENT ON FUNCTION predrel._watch_alterations IS 'finds the commands that change rows without a trigger';
CREATE EVENT TRIGGER predrel_alter ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER TYPE', 'CREATE FOREIGN TABLE', 'CREATE FUNCTION', 'ALTER FUNCTION', 'ALTER ROUTINE',
             'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER FOREIGN TABLE', 'ALTER SEQUENCE', 'CREATE TABLE',
             'CREATE SCHEMA', 'CREATE INDEX', 'ALTER INDEX')
EXECUTE FUNCTION predrel._watch_alterations();
ALTER EVENT TRIGGER predrel_alter ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER predrel_alter IS 'finds the commands that change rows without a trigger';

-- PostgreSQL installs a trusted extension as a superuser, without asking for the CREATE privilege on its schema.
CREATE FUNCTION predrel._guard_live_schema() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_event_trigger_ddl_commands() c JOIN pg_extension e ON e.oid = c.objid
               JOIN pg_namespace n ON n.oid = e.extnamespace
               WHERE n.nspname = 'predrel_live' AND NOT pg_has_role(n.nspowner, 'USAGE')) THEN
        RAISE 'permission denied for schema predrel_live'
            USING ERRCODE = 'insufficient_privilege', HINT = 'It is for live tables and their indexes.';
    END IF;
END $$;
COMMENT ON FUNCTION predrel._guard_live_schema IS 'keeps other extensions out of schema predrel_live';
CREATE EVENT TRIGGER predrel_live_guard ON ddl_command_end WHEN TAG IN ('CREATE EXTENSION')
EXECUTE FUNCTION predrel._guard_live_schema();
ALTER EVENT TRIGGER predrel_live_guard ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER predrel_live_guard IS 'keeps other extensions out of schema predrel_live';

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

CREATE TRIGGER release BEFORE UPDATE OF name OR DELETE ON predrel._spec
FOR EACH ROW EXECUTE FUNCTION predrel._release_spec();
CREATE TRIGGER note_edit AFTER UPDATE ON predrel._spec FOR EACH ROW EXECUTE FUNCTION predrel._note_edit();
CREATE TRIGGER note_edit AFTER INSERT OR UPDATE OR DELETE ON predrel._process
FOR EACH ROW WHEN (NOT predrel._is_restoring()) EXECUTE FUNCTION predrel._note_edit();
CREATE TRIGGER note_edit AFTER INSERT OR UPDATE OR DELETE ON predrel._relation
FOR EACH ROW WHEN (NOT predrel._is_restoring()) EXECUTE FUNCTION predrel._note_edit();

-- The chunks of a hypertable come and go without a trigger or an event. So a monitor lists those whose rows it has had,
-- and compares that with the catalog. Any child that has the triggers counts as a chunk.

CREATE FUNCTION predrel._chunk_end(spec text, chunk regclass) RETURNS timestamptz
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_chunk_end';
COMMENT ON FUNCTION predrel._chunk_end IS 'the time before which a chunk''s constraints keep its rows';

CREATE FUNCTION predrel._fire_always(chunk regclass, trigger_name name) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_fire_always';
COMMENT ON FUNCTION predrel._fire_always IS 'ENABLE ALWAYS TRIGGER, on a table that is being written to';

CREATE FUNCTION predrel._lock_if_free(chunk regclass) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_lock_if_free';
COMMENT ON FUNCTION predrel._lock_if_free IS 'takes the lock that CREATE TRIGGER needs, unless it would have to wait';

CREATE FUNCTION predrel._emptied_file(chunk regclass) RETURNS oid
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_emptied_file';
COMMENT ON FUNCTION predrel._emptied_file IS 'the file of a chunk''s rows, if it is empty and has replaced another';

CREATE FUNCTION predrel._load_library() RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'predrel_load_library';
COMMENT ON FUNCTION predrel._load_library IS 'has the planner load the library before a DELETE on a hypertable';

CREATE FUNCTION predrel._dropping_limit(spec text) RETURNS timestamptz
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_dropping_limit';
COMMENT ON FUNCTION predrel._dropping_limit
    IS 'the time by which the oldest chunk must end, if to drop it is retention';

CREATE FUNCTION predrel._note_dropped(spec text, ends timestamptz) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_note_dropped';
COMMENT ON FUNCTION predrel._note_dropped IS 'has a monitor''s history begin after such a chunk';

CREATE VIEW predrel._child AS
SELECT m.id AS monitor, m.spec, i.inhrelid::regclass AS chunk,
       (SELECT max(ends) FROM predrel._chunk WHERE (monitor, chunk) = (m.id, i.inhrelid)) AS listed_end
FROM predrel._monitor m JOIN pg_class p ON p.oid = ANY (m.sources) AND p.relkind = 'r'
JOIN pg_inherits i ON i.inhparent = p.oid
WHERE m.triggers;
COMMENT ON VIEW predrel._child IS 'the chunks that a monitor''s sources have now';

-- Compression empties a chunk's own file, and gives it a new one. A split or a merge moves the end of another chunk.
CREATE VIEW predrel._chunk_change AS
SELECT m.id AS monitor, change.*
FROM predrel._monitor m, LATERAL (
    WITH child AS MATERIALIZED (SELECT * FROM predrel._child WHERE monitor = m.id),
         unlisted AS MATERIALIZED (SELECT chunk, predrel._chunk_end(spec, chunk) AS ends
                                   FROM child WHERE listed_end IS NULL),
         resized AS MATERIALIZED (SELECT listed_end, ends FROM child, predrel._chunk_end(spec, chunk) ends
                                  WHERE listed_end <> ends)
    SELECT chunk, NULL::timestamptz AS ends,
           CASE WHEN pg_relation_filenode(chunk) = chunk AND pg_relation_size(chunk) = 0 THEN NULL
                WHEN EXISTS (SELECT FROM resized r WHERE r.ends < u.ends AND u.ends <= r.listed_end) THEN NULL
                ELSE format('Chunk %s has rows that fired no trigger.', chunk) END AS detail
    FROM unlisted u
    UNION ALL
    SELECT chunk, ends,
           CASE WHEN m.history IS NULL THEN NULL
                WHEN ends <= (SELECT history_from FROM predrel._history WHERE monitor = m.id) THEN NULL
                WHEN chunk <> 0 AND ends <= predrel._dropping_limit(m.spec COLLATE "default")
                     AND NOT EXISTS (SELECT FROM child c WHERE c.chunk = k.chunk OR c.listed_end < k.ends) THEN NULL
                WHEN EXISTS (SELECT FROM resized r WHERE r.listed_end < k.ends AND k.ends <= r.ends) THEN NULL
                ELSE format('The chunk that ends at %s was dropped, detached or truncated, within the history.', ends)
           END
    FROM predrel._chunk k
    WHERE monitor = m.id AND ends IS NOT NULL
      AND (chunk NOT IN (SELECT chunk FROM child) OR predrel._emptied_file(chunk) <> coalesce(emptied, 0))) change;
COMMENT ON VIEW predrel._chunk_change
    IS 'the chunks that have come or gone since a monitor listed them, with a detail if that makes it stale';

-- C code calls the rest as the extension's owner.

CREATE FUNCTION predrel._arm_chunks(m predrel._monitor, chunks regclass[], may_wait boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    prefix text := format('predrel_%s_', m.id);
    chunk regclass;
    parent record;
BEGIN
    FOR chunk IN SELECT c FROM unnest(chunks) c
                 WHERE EXISTS (SELECT FROM pg_trigger
                               WHERE tgrelid = c AND tgenabled = 'O' AND tgname ~ '^predrel_[0-9]')
                    OR m.history IS NOT NULL AND predrel._acting_trigger(c, 'truncate') IS NULL
                 ORDER BY 1
    LOOP
        CONTINUE WHEN NOT may_wait AND NOT predrel._lock_if_free(chunk);
        IF m.history IS NOT NULL AND predrel._acting_trigger(chunk, 'truncate') IS NULL THEN
            EXECUTE format('CREATE OR REPLACE TRIGGER %I BEFORE TRUNCATE ON %s
                            EXECUTE FUNCTION predrel._note_truncation()', prefix || 'truncate', chunk);
        END IF;
        PERFORM predrel._fire_always(chunk, tgname) FROM pg_trigger
        WHERE tgrelid = chunk AND tgenabled = 'O' AND tgname ~ '^predrel_[0-9]';
    END LOOP;
    -- src/pg/live/watch/bulk_delete.h explains it.
    FOR parent IN SELECT c.oid::regclass, relnamespace::regnamespace,
                         array_position(m.sources, c.oid::regclass) AS place,
                         (SELECT min(attname::text) FROM pg_attribute
                          WHERE attrelid = c.oid AND attnum > 0 AND attnotnull AND NOT attisdropped) AS any_column
                  FROM pg_class c
                  WHERE c.oid = ANY (m.sources) AND m.history IS NOT NULL
                    AND c.oid IN (SELECT inhparent FROM pg_inherits WHERE inhrelid = ANY (chunks))
                    AND NOT EXISTS (SELECT FROM pg_statistic_ext
                                    WHERE stxrelid = c.oid AND stxname ~ '^predrel_[0-9_]+load$')
    LOOP
        CONTINUE WHEN parent.any_column IS NULL OR NOT may_wait AND NOT predrel._lock_if_free(parent.oid);
        EXECUTE format('CREATE STATISTICS IF NOT EXISTS %s.%I ON (predrel._load_library() AND %I IS NULL) FROM %s',
                       parent.relnamespace, prefix || parent.place || '_load', parent.any_column, parent.oid);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._arm_chunks IS 'has a monitor notice TRUNCATE on chunks, and writes in the replica role';

CREATE FUNCTION predrel._review_chunks(monitor_id integer) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    change record;
    has_changed boolean := false;
    misses bigint := 0;
BEGIN
    IF NOT EXISTS (SELECT FROM predrel._chunk WHERE monitor = monitor_id)
       AND NOT EXISTS (SELECT FROM predrel._child WHERE monitor = monitor_id) THEN
        RETURN 0;
    END IF;
    FOR change IN SELECT c.*, m.spec COLLATE "default", m.history
                  FROM predrel._chunk_change c JOIN predrel._monitor m ON m.id = monitor WHERE monitor = monitor_id
    LOOP
        has_changed := true;
        IF change.detail IS NOT NULL THEN
            INSERT INTO predrel._missed (monitor, reason, detail, missed_at)
            VALUES (monitor_id, 'altered', change.detail, clock_timestamp());
            misses := misses + 1;
        ELSIF change.history IS NOT NULL AND change.ends <= predrel._dropping_limit(change.spec) THEN
            PERFORM predrel._note_dropped(change.spec, change.ends);
        END IF;
    END LOOP;
    IF NOT has_changed THEN
        RETURN 0;
    END IF;
    PERFORM predrel._arm_chunks(m, ARRAY(SELECT chunk FROM predrel._child WHERE monitor = monitor_id), false)
    FROM predrel._monitor m WHERE id = monitor_id;
    -- One statement, so that the catalog and the list are of one moment. It waits for no other review.
    WITH wanted AS (SELECT chunk, predrel._chunk_end(spec, chunk) AS ends, predrel._emptied_file(chunk) AS emptied
                    FROM predrel._child WHERE monitor = monitor_id),
         outdated AS (SELECT k.ctid, k.chunk, w.chunk IS NULL AND c.oid IS NOT NULL AS is_detached
                      FROM predrel._chunk k LEFT JOIN wanted w USING (chunk) LEFT JOIN pg_class c ON c.oid = k.chunk
                      WHERE monitor = monitor_id
                        AND ((k.ends, k.emptied) IS DISTINCT FROM (w.ends, w.emptied) OR c.oid IS NULL)
                      FOR UPDATE OF k SKIP LOCKED),
         deleted AS (DELETE FROM predrel._chunk WHERE ctid = ANY (ARRAY(SELECT ctid FROM outdated)))
    INSERT INTO predrel._chunk
    SELECT monitor_id, chunk, NULL::timestamptz, NULL::oid FROM outdated WHERE is_detached
    UNION SELECT monitor_id, * FROM wanted
    EXCEPT SELECT * FROM predrel._chunk WHERE monitor = monitor_id;
    RETURN misses;
END $$;
COMMENT ON FUNCTION predrel._review_chunks
    IS 'lists the chunks that a monitor has now, and counts the changes that make it stale';

CREATE FUNCTION predrel._lose_chunk(regclass) RETURNS boolean LANGUAGE sql
BEGIN ATOMIC
    WITH lost AS (UPDATE predrel._chunk SET chunk = 0 WHERE chunk = $1 AND ends IS NOT NULL RETURNING monitor),
         kept AS (INSERT INTO predrel._chunk SELECT DISTINCT monitor, $1 FROM lost)
    SELECT EXISTS (SELECT FROM predrel._chunk WHERE chunk = $1);
END;
COMMENT ON FUNCTION predrel._lose_chunk IS 'takes the rows of a chunk for gone; false if it never was one';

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

-- What maintained monitors need beside that. C code calls these as the extension's owner.

CREATE FUNCTION predrel._has_maintenance(text, interval, interval, boolean, boolean, interval, boolean, interval,
                                         interval, interval, boolean) RETURNS boolean LANGUAGE sql STABLE
RETURN (SELECT (lateness, skew, queued, notify, delay, changes, history, max_future, poll, clock)
               IS NOT DISTINCT FROM ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
        FROM predrel._monitor WHERE spec = $1);
COMMENT ON FUNCTION predrel._has_maintenance IS 'whether a monitor has these arguments of predrel.maintain';

CREATE FUNCTION predrel._set_maintenance(text, interval, interval, boolean, boolean, interval, boolean, interval,
                                         interval, interval, boolean) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE predrel._monitor
    SET (lateness, skew, queued, notify, delay, changes, history, max_future, poll, clock, triggers)
        = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $10 IS NULL)
    WHERE spec = $1;
    DELETE FROM predrel._mark WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = $1) AND $10 IS NULL;
    DELETE FROM predrel._old_mark WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = $1) AND $10 IS NULL;
END;
COMMENT ON FUNCTION predrel._set_maintenance IS 'gives a monitor the arguments of predrel.maintain';

CREATE FUNCTION predrel._add_to_old_mark(integer, timestamptz, bigint) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO predrel._old_mark AS m VALUES ($1, $2, $3)
    ON CONFLICT (monitor, at) DO UPDATE SET digest = (m.digest::numeric + $3) % 9223372036854775808;
END;
COMMENT ON FUNCTION predrel._add_to_old_mark IS 'adds to the checksum of one stretch of a polled monitor''s history';

CREATE FUNCTION predrel._make_keys_due(spec_name text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE predrel._state SET due = '-infinity'
    WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = spec_name AND history IS NOT NULL AND poll IS NULL);
END;
COMMENT ON FUNCTION predrel._make_keys_due IS 'has the next round visit all keys of a maintained monitor';

CREATE FUNCTION predrel._has_values(definition jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN definition @? '$.processes[*] ? (exists (@.value) || exists (@.measures.*))';
COMMENT ON FUNCTION predrel._has_values IS 'whether a spec has values or measures';

CREATE FUNCTION predrel._note_dismissal() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_note_dismissal';
COMMENT ON FUNCTION predrel._note_dismissal IS 'keeps a repair from bringing back a deleted row of a live table';

-- A key can be longer than an index entry.
CREATE FUNCTION predrel._index_live_table(live regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_index WHERE indrelid = live AND indisvalid AND indpred IS NULL
                   AND pg_get_indexdef(indexrelid, 1, false) = 'hashtext(key)'
                   AND pg_get_indexdef(indexrelid, 2, false) = 'finish') THEN
        EXECUTE format('CREATE INDEX %I ON %s (hashtext(key), finish)',
                       concat('_', replace(gen_random_uuid()::text, '-', ''), '_idx'), live);
    END IF;
END $$;
COMMENT ON FUNCTION predrel._index_live_table IS 'gives a live table the index by which a repair finds a key''s rows';

CREATE FUNCTION predrel._readable_start(span @extschema@.intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'predrel_readable_start';
COMMENT ON FUNCTION predrel._readable_start IS 'the column start of an episode with this span';
CREATE FUNCTION predrel._readable_finish(span @extschema@.intervalts) RETURNS timestamptz
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'predrel_readable_finish';
COMMENT ON FUNCTION predrel._readable_finish IS 'the column finish of an episode with this span';

CREATE FUNCTION predrel._run_as(role regrole, command text) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_run_as';
COMMENT ON FUNCTION predrel._run_as IS 'runs a command as a role, and returns the first value of its result, if any';

-- Release 1.1.0 indexed the key itself, stored infinite times, and gave some live tables three columns fewer.
CREATE FUNCTION predrel._update_live_table(live regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old_index regclass;
BEGIN
    IF (SELECT array_agg(attname::text ORDER BY attname) = '{solution_id, span}' FROM pg_attribute
        WHERE attrelid = live AND attname IN ('solution_id', 'span', 'start', 'finish', 'slots'))
       AND (SELECT relkind IN ('r', 'p') AND NOT relispartition FROM pg_class WHERE oid = live) THEN
        EXECUTE format('ALTER TABLE %s ADD start timestamptz, ADD finish timestamptz, ADD slots jsonb', live);
        RETURN;
    ELSIF (SELECT count(*) < 4 FROM pg_attribute
        WHERE attrelid = live AND (attname, atttypid) IN (('span', '@extschema@.intervalts'::regtype),
              ('start', 'timestamptz'::regtype), ('finish', 'timestamptz'::regtype), ('slots', 'jsonb'::regtype))) THEN
        RETURN;
    END IF;
    PERFORM predrel._run_as(relowner, format($update$
        UPDATE %s SET start = predrel._readable_start(span), finish = predrel._readable_finish(span),
            slots = regexp_replace(slots::text, '("start": )"-infinity"|("finish": )"infinity"', '\1\2null', 'g')::jsonb
        WHERE (start, finish) IS DISTINCT FROM (predrel._readable_start(span), predrel._readable_finish(span))
          AND slots IS NOT NULL$update$, live))
    FROM pg_class WHERE oid = live AND relkind = 'r' AND has_table_privilege(relowner, oid, 'UPDATE');
    FOR old_index IN SELECT indexrelid FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                     WHERE indrelid = live AND relname ~ '^_[0-9a-f]{32}_idx$'
                       AND pg_get_indexdef(indexrelid, 1, false) = 'key'
    LOOP
        EXECUTE format('DROP INDEX %s', old_index);
        PERFORM predrel._index_live_table(live);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._update_live_table IS 'brings the live table of an earlier release up to date';

CREATE FUNCTION predrel._fit_live_table(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    live regclass := format('predrel_live.%I', m.spec);
    taken text[] := ARRAY(SELECT format('%s %s', attname, atttypid::regtype) || attgenerated::text FROM pg_attribute
                          WHERE attrelid = live AND attname IN ('start', 'finish', 'slots') ORDER BY attname);
BEGIN
    IF taken = '{}' THEN
        EXECUTE format('ALTER TABLE %s ADD start timestamptz, ADD finish timestamptz, ADD slots jsonb', live);
    ELSIF taken <> '{finish timestamp with time zone, slots jsonb, start timestamp with time zone}' THEN
        RAISE 'table % has a column start, finish or slots of its own', live
            USING ERRCODE = 'duplicate_column', HINT = 'The monitor adds these three. Rename or drop yours.';
    END IF;
    IF m.history IS NULL THEN
        RETURN;
    END IF;
    -- An advance can rewrite every row of a page, and each finds room there.
    IF (SELECT reloptions IS NULL FROM pg_class WHERE oid = live) THEN
        EXECUTE format('ALTER TABLE %s SET (fillfactor = 45)', live);
    END IF;
    PERFORM predrel._index_live_table(live);
    EXECUTE format('CREATE OR REPLACE TRIGGER predrel_dismiss AFTER DELETE ON %1$s
                        FOR EACH ROW EXECUTE FUNCTION predrel._note_dismissal();
                    CREATE OR REPLACE TRIGGER predrel_dismiss_all BEFORE TRUNCATE ON %1$s
                        EXECUTE FUNCTION predrel._note_dismissal()', live);
END $$;
COMMENT ON FUNCTION predrel._fit_live_table IS 'gives a live table what values, measures and repairs need';

CREATE FUNCTION predrel._slot_json(name text, span @extschema@.intervalts, id text, has_id boolean) RETURNS jsonb
LANGUAGE sql STABLE SET timezone = 'UTC'
RETURN jsonb_build_object(name, CASE WHEN span IS NOT NULL THEN
    jsonb_build_object('start', predrel._readable_start(span), 'finish', predrel._readable_finish(span))
    || CASE WHEN has_id THEN jsonb_build_object('id', id) ELSE '{}' END END);
COMMENT ON FUNCTION predrel._slot_json IS 'one slot of a row that a live table got before it had the column slots';

CREATE FUNCTION predrel._note_truncation() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_note_truncation';
COMMENT ON FUNCTION predrel._note_truncation IS 'makes a maintained monitor stale if its history is truncated';

CREATE FUNCTION predrel._place_guards(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    part regclass;
BEGIN
    FOR part IN SELECT * FROM predrel._unguarded_tables(m) ORDER BY 1 LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER %1$I BEFORE TRUNCATE ON %2$s
                            EXECUTE FUNCTION predrel._note_truncation();
                        ALTER TABLE %2$s ENABLE ALWAYS TRIGGER %1$I',
                       coalesce(predrel._acting_trigger(part, 'truncate'), format('predrel_%s_truncate', m.id)), part);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._place_guards IS 'has a maintained monitor notice TRUNCATE, which no partition inherits';

CREATE FUNCTION predrel._drop_guards(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    loader text;
BEGIN
    FOR loader IN SELECT format('%s.%I', stxnamespace::regnamespace, stxname) FROM pg_statistic_ext
                  WHERE stxname ~ '^predrel_[0-9_]+load$' AND stxrelid = ANY (m.sources)
                    AND predrel._acting_trigger(stxrelid, 'truncate') IS NULL
    LOOP
        EXECUTE format('DROP STATISTICS %s', loader);
    END LOOP;
    PERFORM predrel._drop_trigger(oid) FROM pg_trigger
    WHERE (tgfoid, tgrelid) = ('predrel._note_dismissal'::regproc, to_regclass(format('predrel_live.%I', m.spec)));
END $$;
COMMENT ON FUNCTION predrel._drop_guards IS 'drops what a maintained monitor has beside the triggers on its sources';

CREATE EVENT TRIGGER predrel_purge ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'DROP TABLE', 'DROP SCHEMA', 'DROP OWNED', 'CREATE INDEX', 'ALTER INDEX')
EXECUTE FUNCTION predrel._watch_alterations();
ALTER EVENT TRIGGER predrel_purge ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER predrel_purge
    IS 'finds the partitions that leave a monitor''s history, and lets the owner of a live table index it';

CREATE FUNCTION predrel._cure_miss(integer, text, text, @extschema@.intervalts, text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM predrel._missed WHERE ctid = (
        SELECT ctid FROM predrel._missed
        WHERE monitor = $1 AND reason = 'future' AND stamp OPERATOR(@extschema@.=) $4
          AND (process, key, id) IS NOT DISTINCT FROM ($2, $3, $5)
        LIMIT 1 FOR UPDATE SKIP LOCKED);
    DELETE FROM predrel._missed
    WHERE $2 IS NULL AND monitor = $1 AND reason = 'error' AND key IS NOT DISTINCT FROM $3
      AND predrel.start_earliest(stamp) > predrel.start_earliest($4);
END;
COMMENT ON FUNCTION predrel._cure_miss
    IS 'takes a row from the future off the list; without a process, the errors of formulas after that time';

-- A key without a checkpoint is repaired from the start of the history.
CREATE FUNCTION predrel._repairable_from(monitor_id integer) RETURNS timestamptz LANGUAGE sql STABLE
RETURN least((SELECT min(final_before) FROM predrel._checkpoint WHERE monitor = monitor_id),
             (SELECT coalesce(min(history_from), '-infinity') FROM predrel._present WHERE monitor = monitor_id));
COMMENT ON FUNCTION predrel._repairable_from IS 'no repair touches a solution that ends before this';

CREATE FUNCTION predrel._prune(monitor_id integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM predrel._present WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM predrel._present p
        WHERE monitor = monitor_id
          AND EXISTS (SELECT FROM predrel._present later
                      WHERE later.monitor = monitor_id AND later.history_from >= p.history_from
                        AND (later.newest, later.history_from) > (p.newest, p.history_from))
        FOR UPDATE SKIP LOCKED));
    DELETE FROM predrel._dismissed WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM predrel._dismissed
        WHERE monitor = monitor_id
          AND finish < (SELECT predrel._repairable_from(monitor_id)
                        WHERE EXISTS (SELECT FROM predrel._dismissed WHERE monitor = monitor_id))
        FOR UPDATE SKIP LOCKED));
    DELETE FROM predrel._unacknowledged WHERE ctid = ANY (ARRAY(
        SELECT u.ctid FROM predrel._unacknowledged u,
             (SELECT max(history_from) FROM predrel._present WHERE monitor = monitor_id) h(history_from)
        WHERE monitor = monitor_id AND start < history_from
          AND NOT EXISTS (SELECT FROM predrel._ongoing o WHERE (o.monitor, o.solution_id) = (monitor_id, u.solution_id))
          AND NOT EXISTS (SELECT FROM predrel._change c WHERE (c.monitor, c.solution_id) = (monitor_id, u.solution_id)
                                                          AND finish >= history_from)
        FOR UPDATE OF u SKIP LOCKED));
END $$;
COMMENT ON FUNCTION predrel._prune IS 'deletes what a monitor''s history has passed, without waiting';

-- How monitors fare.

CREATE FUNCTION predrel._worker() RETURNS integer LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT min(pid) FROM pg_stat_activity WHERE backend_type = 'predrel worker' AND datname = current_database());
COMMENT ON FUNCTION predrel._worker IS 'the process id of this database''s worker, or NULL';

CREATE FUNCTION predrel._now() RETURNS timestamptz LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_now';
COMMENT ON FUNCTION predrel._now IS 'the clock as monitors see it';

CREATE FUNCTION predrel._sleeping_horizon(spec text, identity text) RETURNS timestamptz
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_sleeping_horizon';
COMMENT ON FUNCTION predrel._sleeping_horizon IS 'how far the skipped readings move the horizon of a sleeping key';

-- Nothing is due for a restored or copied monitor before it is used.
CREATE VIEW predrel._overdue AS
SELECT m.id AS monitor, since
FROM predrel._monitor m, predrel._restart r JOIN pg_database d ON d.oid = r.database AND datname = current_database(),
least((SELECT min(due) FROM predrel._state WHERE monitor = m.id AND due > '-infinity'),
      (SELECT min(queued_at) FROM predrel._queue WHERE monitor = m.id AND row_count > 0),
      CASE WHEN m.clock AND r.every > '0' THEN nullif(m.advanced, '-infinity') + m.delay + r.every END) since
WHERE m.history IS NOT NULL AND since < (SELECT predrel._now()) - interval '1 min'
  AND EXISTS (SELECT FROM predrel._in_use u WHERE (u.monitor, u.database) = (m.id, d.oid));
COMMENT ON VIEW predrel._overdue IS 'the maintained monitors whose work has waited for more than a minute';

CREATE VIEW predrel._all_missed AS
SELECT * FROM predrel._missed
UNION ALL
SELECT monitor, NULL, NULL, NULL, NULL, 'altered', detail, now() FROM predrel._chunk_change WHERE detail IS NOT NULL
UNION ALL
SELECT monitor, NULL, NULL, NULL, NULL, 'overdue',
       format('Its work has waited since %s. See whether the worker runs, or call predrel.drain.', since), now()
FROM predrel._overdue
UNION ALL
SELECT monitor, NULL, key, NULL, NULL, 'repeated',
       'An attribute has several rows for this key, and keeps its old value until it has one.', now()
FROM predrel._asset WHERE is_repeated
UNION ALL
SELECT monitor, NULL, key, NULL, NULL, 'future',
       format('%s rows wait for their time, so a sensor''s clock seems to be ahead.', rows_ahead), now()
FROM predrel._state s JOIN predrel._monitor m ON m.id = s.monitor WHERE has_fast_clock AND max_future IS NOT NULL;
COMMENT ON VIEW predrel._all_missed IS 'what monitors have listed as missed, and what they have yet to';

CREATE VIEW predrel.missed WITH (security_barrier) AS
SELECT m.spec COLLATE "default", x.process, x.key, x.stamp, x.id, x.reason, x.detail, x.missed_at
FROM predrel._all_missed x JOIN predrel._monitor m ON m.id = x.monitor
WHERE pg_has_role(m.owner, 'USAGE');
COMMENT ON VIEW predrel.missed IS 'what your monitors could not use since their last refresh';

CREATE VIEW predrel.status WITH (security_barrier) AS
SELECT m.spec COLLATE "default", m.owner, m.lateness, m.skew, m.queued, m.triggers, m.notify, m.delay,
       s.keys, s.state_bytes + (SELECT coalesce(sum(octet_length(bytes)), 0) FROM predrel._state_part
                                WHERE monitor = m.id) AS state_bytes,
       nullif(nullif(greatest(s.horizon, m.advanced), '-infinity'), 'infinity') AS horizon,
       nullif(m.advanced, '-infinity') AS advanced,
       q.queue_length, x.missed_rows,
       x.missed_rows > 0 OR (q.queue_length > 0 AND NOT m.queued AND m.history IS NULL)
           OR NOT predrel._is_intact(m.id) AS stale,
       m.history IS NOT NULL AS maintained, coalesce(m.changes, false) AS changes, m.history, m.max_future, m.poll,
       (SELECT history_from FROM predrel._history WHERE monitor = m.id) AS history_from,
       coalesce(m.repairs, 0) + s.repairs AS repairs,
       (SELECT count(*) FROM predrel._change WHERE monitor = m.id AND NOT is_taken AND NOT is_shelved)
           AS changes_waiting,
       (SELECT predrel._worker() IS NOT NULL) AS worker_alive, coalesce(m.clock, false) AS clock, s.rows_ahead
FROM predrel._monitor m,
LATERAL (SELECT count(key) AS keys, coalesce(sum(octet_length(state)), 0) AS state_bytes,
                CASE WHEN count(key) > 0 THEN min(horizon) FILTER (WHERE key IS NOT NULL)
                     ELSE min(horizon) END AS horizon,
                coalesce(sum(repairs), 0)::bigint AS repairs, coalesce(sum(rows_ahead), 0)::bigint AS rows_ahead
         FROM (SELECT key, state, repairs, rows_ahead,
                      greatest(horizon, CASE WHEN is_asleep THEN predrel._sleeping_horizon(m.spec, identity) END)
                          AS horizon
               FROM predrel._state WHERE monitor = m.id) k) s,
LATERAL (SELECT coalesce(sum(row_count), 0) AS queue_length FROM predrel._queue WHERE monitor = m.id) q,
LATERAL (SELECT count(*) AS missed_rows FROM predrel._all_missed WHERE monitor = m.id) x
WHERE pg_has_role(m.owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE');
COMMENT ON VIEW predrel.status IS 'your monitors: their settings, size, horizon and health';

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

-- The journal, acknowledging, shelving, and the list of alarms.
--
-- No operator and no taker ever holds up a writer, since they lock different rows. A writer only adds to _change and to
-- _unacknowledged, and has _ongoing to itself. A taker marks changes as taken. An operator adds changes, deletes from
-- _unacknowledged, and has _shelf.
--
-- A writer marks each change under a shelf with is_shelved. An episode is held back while its change `raised` has that
-- mark. Takers decide what follows from that, since they alone see the changes in order.

CREATE FUNCTION predrel._severity(slots jsonb) RETURNS numeric
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'predrel_severity';
COMMENT ON FUNCTION predrel._severity IS 'the greatest number that a measure named severity has in an episode';

CREATE VIEW predrel._open_shelf AS SELECT * FROM predrel._shelf WHERE until > (SELECT predrel._now());
COMMENT ON VIEW predrel._open_shelf IS 'the shelves that have not ended';

CREATE VIEW predrel._held_back AS SELECT * FROM predrel._change WHERE kind = 'raised' AND is_shelved;
COMMENT ON VIEW predrel._held_back IS 'the changes `raised` that no taker has been given, because of a shelf';

CREATE FUNCTION predrel._announce(m predrel._monitor, payload text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT pg_notify(m.spec, payload), pg_notify('predrel', '') WHERE m.notify;
END;
COMMENT ON FUNCTION predrel._announce IS 'notifies a monitor''s listeners of what an operator has done';

-- The library calls a rise of the severity an escalation. It is one only if it passes all that the journal has.
-- After a shelf, what happened under it does not count, since the takers may never have heard of it.
CREATE FUNCTION predrel._publish(monitor_id integer, kinds text[], solution_ids bigint[], keys text[],
                                 starts timestamptz[], finishes timestamptz[], all_slots jsonb[]) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY
    WITH added AS (
        INSERT INTO predrel._change (monitor, change_id, kind, changed_at, solution_id, key, start, finish, slots,
                                     is_shelved)
        SELECT monitor_id, nextval('predrel._change_id_seq'),
               CASE WHEN kind <> 'escalated' THEN kind
                    WHEN (SELECT max(predrel._severity(c.slots)) FROM predrel._change c
                          WHERE (c.monitor, c.solution_id) = (monitor_id, n.solution_id)
                            AND (shelf.is_open OR NOT c.is_shelved)) >= predrel._severity(slots)
                    THEN 'revised' ELSE kind END,
               clock_timestamp(), solution_id, key, start, finish, slots, shelf.is_open
        FROM unnest(kinds, solution_ids, keys, starts, finishes, all_slots)
             n(kind, solution_id, key, start, finish, slots),
        LATERAL (SELECT EXISTS (SELECT FROM predrel._open_shelf s
                                WHERE monitor = monitor_id AND (s.key IS NULL OR s.key = n.key)) AS is_open) shelf
        RETURNING change_id, kind, solution_id, start, is_shelved, finish IS NULL AND kind <> 'withdrawn' AS is_open),
    opened AS (
        INSERT INTO predrel._ongoing SELECT monitor_id, solution_id FROM added WHERE is_open ON CONFLICT DO NOTHING),
    closed AS (
        DELETE FROM predrel._ongoing
        WHERE monitor = monitor_id AND solution_id = ANY (ARRAY(SELECT solution_id FROM added WHERE NOT is_open))),
    awaiting AS (
        INSERT INTO predrel._unacknowledged
        SELECT monitor_id, solution_id, change_id, coalesce(start, '-infinity') FROM added
        WHERE kind IN ('raised', 'escalated'))
    SELECT kind || ' ' || solution_id FROM added a
    WHERE NOT is_shelved
       OR (SELECT NOT is_shelved FROM predrel._change c
           WHERE (c.monitor, c.solution_id, c.kind) = (monitor_id, a.solution_id, 'raised') AND a.kind <> 'raised'
           ORDER BY change_id DESC LIMIT 1)
    ORDER BY change_id;
END $$;
COMMENT ON FUNCTION predrel._publish IS 'adds a transaction''s changes to the journal, and returns their notifications';

-- The changes under the shelf count as taken. If the episode is open after them, and the shelf has ended, its change
-- `raised` becomes an ordinary one, with the episode as it is by then. Otherwise that waits while the episode is open.
CREATE FUNCTION predrel._release(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off AS $$
DECLARE
    held predrel._change;
    latest predrel._change;
    later predrel._change;
    is_over boolean;
    is_open boolean;
    acknowledged_by bigint;
BEGIN
    FOR held IN
        SELECT DISTINCT ON (change_id) r.* FROM predrel._change w, LATERAL (
            SELECT * FROM predrel._held_back WHERE (monitor, solution_id) = (m.id, w.solution_id) OFFSET 0) r
        WHERE w.monitor = m.id AND NOT w.is_taken
    LOOP
        is_over := NOT EXISTS (SELECT FROM predrel._open_shelf
                               WHERE monitor = m.id AND (key IS NULL OR key = held.key));
        acknowledged_by := NULL;
        FOR later IN SELECT * FROM predrel._change
                     WHERE (monitor, solution_id) = (m.id, held.solution_id) AND change_id >= held.change_id
                     ORDER BY change_id
        LOOP
            IF is_open AND NOT later.is_shelved AND NOT later.is_taken AND later.change_id > held.change_id THEN
                is_over := true;
                EXIT;
            ELSIF later.kind = 'acknowledged' THEN
                acknowledged_by := later.change_id;
            ELSE
                latest := later;
                is_open := later.finish IS NULL AND later.kind <> 'withdrawn';
            END IF;
            UPDATE predrel._change SET is_taken = true
            WHERE (monitor, change_id) = (m.id, later.change_id) AND change_id > held.change_id AND NOT is_taken;
        END LOOP;
        IF is_open AND is_over THEN
            UPDATE predrel._change SET (is_taken, is_shelved, start, finish, slots)
                                       = (false, false, latest.start, NULL, latest.slots)
            WHERE (monitor, change_id) = (m.id, held.change_id);
            PERFORM predrel._announce(m, 'raised ' || held.solution_id);
            -- Otherwise a pager would wait for an acknowledgement that no operator can give again.
            UPDATE predrel._change SET (is_taken, is_shelved) = (false, false)
            WHERE (monitor, change_id) = (m.id, acknowledged_by)
              AND NOT EXISTS (SELECT FROM predrel._unacknowledged
                              WHERE (monitor, solution_id) = (m.id, held.solution_id));
        ELSIF held.is_taken = is_open THEN
            UPDATE predrel._change SET is_taken = NOT is_open WHERE (monitor, change_id) = (m.id, held.change_id);
        END IF;
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._release IS 'decides which held episodes a monitor''s takers get; it needs their lock';

CREATE FUNCTION predrel._lock_takers(monitor_id integer, waits boolean) RETURNS boolean
LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'predrel_lock_takers';
COMMENT ON FUNCTION predrel._lock_takers IS 'keeps other takers from a monitor until the transaction ends';

-- It reads the live table as its owner, whose code that can run.
CREATE FUNCTION predrel._prune_journal(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT DISTINCT solution_id FROM predrel._change
                          WHERE monitor = m.id AND is_taken AND changed_at < now() - m.history);
BEGIN
    ids := predrel._run_as(m.owner, format(
        'SELECT array_agg(id) FROM unnest(%L::bigint[]) id WHERE NOT EXISTS (SELECT FROM predrel_live.%I
                                                                             WHERE solution_id = id)', ids, m.spec))
    WHERE ids <> '{}' AND (SELECT relowner = m.owner AND has_table_privilege(relowner, oid, 'SELECT') FROM pg_class
                           WHERE oid = to_regclass(format('predrel_live.%I', m.spec)));
    DELETE FROM predrel._change WHERE monitor = m.id AND is_taken AND changed_at < now() - m.history
                                  AND ids IS NOT NULL AND (solution_id IS NULL OR solution_id IN (SELECT unnest(ids)));
END $$;
COMMENT ON FUNCTION predrel._prune_journal IS 'deletes the entries that are taken and old, if their episodes are gone';

CREATE FUNCTION predrel._may_take(m predrel._monitor, taker oid) RETURNS boolean LANGUAGE sql STABLE
RETURN pg_has_role(taker, m.owner, 'USAGE')
    OR coalesce((SELECT relowner = m.owner AND has_table_privilege(taker, oid, 'DELETE')
                        AND (NOT relrowsecurity OR (SELECT rolbypassrls FROM pg_roles r WHERE r.oid = taker))
                 FROM pg_class WHERE oid = to_regclass(format('predrel_live.%I', m.spec))), false);
COMMENT ON FUNCTION predrel._may_take IS 'whether a role may take a monitor''s changes';

-- Without a monitor, it takes from all that the role may. It finds them with one look into an index for each.
CREATE FUNCTION predrel._take(monitor_id integer, taker oid, most bigint)
RETURNS TABLE (spec text, change_id bigint, kind text, changed_at timestamptz, solution_id bigint, key text,
               start timestamptz, finish timestamptz, slots jsonb)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    m predrel._monitor;
    chosen integer[] := '{}';
BEGIN
    FOR m IN
        WITH RECURSIVE waiting(id) AS (
            SELECT coalesce(monitor_id, (SELECT min(monitor) FROM predrel._change WHERE NOT is_taken))
            UNION ALL
            SELECT (SELECT min(monitor) FROM predrel._change WHERE NOT is_taken AND monitor > id)
            FROM waiting WHERE monitor_id IS NULL AND id IS NOT NULL)
        SELECT x.* FROM waiting w, LATERAL (SELECT * FROM predrel._monitor WHERE id = w.id OFFSET 0) x
        WHERE predrel._may_take(x, taker) ORDER BY x.id % 256
    LOOP
        PERFORM predrel._lock_takers(m.id, true), predrel._release(m);
        chosen := chosen || m.id;
        -- This is true once in each tenth of the history.
        IF (SELECT date_bin(m.history / 10, changed_at, 'epoch') < date_bin(m.history / 10, now(), 'epoch')
            FROM predrel._change WHERE monitor = m.id AND is_taken AND m.history >= '1 s'
              AND EXISTS (SELECT FROM predrel._change WHERE monitor = m.id AND NOT is_taken AND NOT is_shelved)
              AND change_id < (SELECT min(change_id) FROM predrel._change
                               WHERE monitor = m.id AND NOT is_taken AND NOT is_shelved)
            ORDER BY change_id DESC LIMIT 1) THEN
            PERFORM predrel._prune_journal(m);
        END IF;
    END LOOP;
    RETURN QUERY
    WITH taken AS (
        UPDATE predrel._change SET is_taken = true WHERE ctid = ANY (ARRAY(
            SELECT w.ctid FROM unnest(chosen) id, LATERAL (
                SELECT ctid, change_id FROM predrel._change c
                WHERE monitor = id AND NOT is_taken
                  AND NOT EXISTS (SELECT FROM predrel._held_back h
                                  WHERE (h.monitor, h.solution_id) = (id, c.solution_id) OFFSET 0)
                ORDER BY change_id LIMIT most) w
            ORDER BY change_id LIMIT most))
        RETURNING *)
    -- Release 1.1.0 stored infinite times.
    SELECT (SELECT x.spec::text COLLATE "default" FROM predrel._monitor x WHERE id = monitor), change_id, kind,
           changed_at, solution_id, key, nullif(start, '-infinity'), nullif(finish, 'infinity'), slots
    FROM taken ORDER BY change_id;
END $$;
COMMENT ON FUNCTION predrel._take IS 'implements predrel.take_changes and predrel.take_all_changes';

CREATE FUNCTION predrel._acknowledge(monitor_id integer, episode bigint, actor text, note text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    m predrel._monitor := (SELECT x FROM predrel._monitor x WHERE id = monitor_id);
    c predrel._change := (SELECT x FROM predrel._change x
                          WHERE (monitor, solution_id) = (monitor_id, episode) AND kind <> 'acknowledged'
                          ORDER BY change_id DESC LIMIT 1);
BEGIN
    IF c.change_id IS NULL THEN
        RAISE 'spec "%" has raised no alarm with the solution_id %', m.spec, episode
            USING ERRCODE = 'undefined_object', HINT = 'predrel.alarms lists the alarms.';
    END IF;
    DELETE FROM predrel._unacknowledged
    WHERE (monitor, solution_id) = (monitor_id, episode) AND change_id <= c.change_id;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    c.is_shelved := EXISTS (SELECT FROM predrel._held_back JOIN predrel._open_shelf s USING (monitor)
                            WHERE (monitor, solution_id) = (monitor_id, episode) AND (s.key IS NULL OR s.key = c.key));
    INSERT INTO predrel._change
    VALUES (monitor_id, nextval('predrel._change_id_seq'), 'acknowledged', clock_timestamp(), episode, c.key, c.start,
            c.finish, c.slots, actor, note, false, c.is_shelved);
    PERFORM predrel._announce(m, 'acknowledged ' || episode) WHERE NOT c.is_shelved;
    RETURN true;
END $$;
COMMENT ON FUNCTION predrel._acknowledge IS 'implements predrel.acknowledge';

-- A shelf that has ended stays for a minute, since a writer that began under it may commit later.
CREATE FUNCTION predrel._end_shelves(monitor_id integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    m predrel._monitor;
BEGIN
    FOR m IN SELECT * FROM predrel._monitor WHERE id = coalesce(monitor_id, id)
             AND id IN (SELECT monitor FROM predrel._shelf WHERE until <= predrel._now())
    LOOP
        CONTINUE WHEN NOT predrel._lock_takers(m.id, false);
        PERFORM predrel._release(m);
        DELETE FROM predrel._shelf WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM predrel._shelf WHERE monitor = m.id AND until < predrel._now() - interval '1 min'
            FOR UPDATE SKIP LOCKED));
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._end_shelves IS 'tells listeners of the alarms whose shelves have ended; NULL is for all';

CREATE FUNCTION predrel._shelve(monitor_id integer, shelved_key text, new_end timestamptz, actor text, note text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kind text := CASE WHEN new_end > predrel._now() THEN 'shelved' ELSE 'unshelved' END;
BEGIN
    -- What an earlier shelf has held back must not pass to this one.
    PERFORM predrel._end_shelves(monitor_id);
    DELETE FROM predrel._shelf WHERE monitor = monitor_id AND key IS NOT DISTINCT FROM shelved_key;
    INSERT INTO predrel._shelf VALUES (monitor_id, shelved_key, greatest(new_end, predrel._now()));
    INSERT INTO predrel._change (monitor, change_id, kind, changed_at, key, finish, actor, note)
    VALUES (monitor_id, nextval('predrel._change_id_seq'), kind, clock_timestamp(), shelved_key,
            CASE WHEN isfinite(new_end) THEN new_end END, actor, note);
    PERFORM predrel._announce(m, kind), predrel._end_shelves(monitor_id) FROM predrel._monitor m WHERE id = monitor_id;
END $$;
COMMENT ON FUNCTION predrel._shelve IS 'implements predrel.shelve';

-- Release 1.1.0 kept no change that was taken.
CREATE FUNCTION predrel._adopt_alarms(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    open_rows jsonb := predrel._run_as(m.owner, format(
        'SELECT jsonb_agg(r) FROM (SELECT solution_id, key, start, slots FROM predrel_live.%I WHERE finish IS NULL) r',
        m.spec));
BEGIN
    WITH adopted AS (
        INSERT INTO predrel._ongoing SELECT m.id, solution_id FROM jsonb_to_recordset(open_rows) r(solution_id bigint)
        ON CONFLICT DO NOTHING RETURNING solution_id),
    raised AS (
        INSERT INTO predrel._change (monitor, change_id, kind, changed_at, solution_id, key, start, slots, is_taken)
        SELECT m.id, nextval('predrel._change_id_seq'), 'raised', clock_timestamp(), r.*, true
        FROM jsonb_to_recordset(open_rows) r(solution_id bigint, key text, start timestamptz, slots jsonb)
        JOIN adopted USING (solution_id)
        WHERE NOT EXISTS (SELECT FROM predrel._change c
                          WHERE (c.monitor, c.solution_id, c.kind) = (m.id, r.solution_id, 'raised')))
    INSERT INTO predrel._unacknowledged SELECT m.id, solution_id, 0, '-infinity' FROM adopted ON CONFLICT DO NOTHING;
END $$;
COMMENT ON FUNCTION predrel._adopt_alarms IS 'lists the open episodes of a live table that the journal lacks';

-- A policy on the live table could hide rows that the journal has.
CREATE VIEW predrel._readable_monitor WITH (security_barrier) AS
SELECT id, spec COLLATE "default", history, row_security_active(live) AS has_policy
FROM predrel._monitor m, to_regclass(format('predrel_live.%I', spec)) live
WHERE has_table_privilege(live, 'SELECT') AND (SELECT relowner = m.owner FROM pg_class WHERE oid = live);
COMMENT ON VIEW predrel._readable_monitor IS 'the monitors whose live tables the current role may read';

CREATE VIEW predrel._journal WITH (security_barrier) AS
SELECT c.*, m.spec, is_taken AND changed_at < now() - history AS is_old
FROM predrel._readable_monitor m JOIN predrel._change c ON c.monitor = m.id WHERE NOT has_policy;
COMMENT ON VIEW predrel._journal IS 'implements predrel.journal';

CREATE FUNCTION predrel.journal(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS TABLE (change_id bigint, kind text, changed_at timestamptz, solution_id bigint, key text, start timestamptz,
               finish timestamptz, slots jsonb, actor text, note text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    monitor_id integer := (SELECT id FROM predrel._readable_monitor m WHERE m.spec = journal.spec AND NOT has_policy);
BEGIN
    IF spec IS NULL THEN
        RAISE 'spec must not be NULL' USING ERRCODE = 'null_value_not_allowed', HINT = 'Give it a value.';
    ELSIF NOT EXISTS (SELECT FROM predrel._monitor m WHERE m.spec = journal.spec) THEN
        PERFORM predrel.definition(spec);
        RAISE 'no monitor keeps the changes of spec "%"', spec
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call predrel.maintain with changes => true.';
    ELSIF to_regclass(format('predrel_live.%I', spec)) IS NULL THEN
        RAISE 'the live table of spec "%" is gone', spec
            USING ERRCODE = 'undefined_table', HINT = 'predrel.refresh makes it again.';
    ELSIF monitor_id IS NULL THEN
        RAISE 'permission denied for the journal of spec "%"', spec
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'It needs the SELECT privilege on the live table, without row security.';
    END IF;
    RETURN QUERY EXECUTE format($query$
        SELECT change_id, kind, changed_at, solution_id, key, nullif(start, '-infinity'), nullif(finish, 'infinity'),
               slots, actor, note
        FROM predrel._journal j WHERE monitor = $1 AND changed_at >= $2 AND changed_at < $3
          AND (NOT is_old OR EXISTS (SELECT FROM predrel_live.%I WHERE solution_id = j.solution_id))
        ORDER BY change_id$query$, spec)
    USING monitor_id, coalesce(since, '-infinity'), coalesce(until, 'infinity');
END $$;
COMMENT ON FUNCTION predrel.journal IS 'the changes of a maintained live table, whether they were taken or not';

CREATE FUNCTION predrel._live_rows(spec text, solution_ids bigint[])
RETURNS TABLE (solution_id bigint, key text, start timestamptz, finish timestamptz, slots jsonb)
LANGUAGE plpgsql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT solution_id, key, start, finish, slots FROM predrel_live.%I WHERE solution_id = ANY ($1)', spec)
    USING solution_ids;
EXCEPTION WHEN undefined_column OR datatype_mismatch THEN
    RAISE WARNING 'the alarms of spec "%" are not listed: %', spec, SQLERRM
        USING HINT = 'Give its live table the columns that it had, and call predrel.refresh.';
END $$;
COMMENT ON FUNCTION predrel._live_rows IS 'some rows of a live table, read with the caller''s rights';

CREATE VIEW predrel.alarms WITH (security_barrier) AS
SELECT spec, description, solution_id, key, start, finish, predrel._severity(slots) AS severity, state, slots
FROM (
    SELECT m.spec, m.description, r.*,
           CASE WHEN finish IS NULL THEN
                    CASE WHEN EXISTS (SELECT FROM predrel._held_back h JOIN predrel._open_shelf s USING (monitor)
                                      WHERE (monitor, h.solution_id) = (m.id, r.solution_id)
                                        AND (s.key IS NULL OR s.key = r.key) OFFSET 0) THEN 'shelved'
                         WHEN awaits THEN 'unacknowledged' ELSE 'acknowledged' END
                WHEN awaits AND finish >= coalesce(history_from, '-infinity') AND NOT EXISTS (
                    SELECT FROM predrel._held_back h JOIN predrel._change c USING (monitor, solution_id)
                    WHERE (monitor, solution_id, c.kind) = (m.id, r.solution_id, 'cleared') AND c.is_shelved OFFSET 0)
                THEN 'returned' END AS state
    FROM (SELECT m.id, m.spec, ids, (SELECT description FROM predrel._spec WHERE name = m.spec) AS description,
                 (SELECT history_from FROM predrel._history WHERE monitor = m.id) AS history_from
          FROM (SELECT monitor, array_agg(solution_id) AS ids
                FROM (TABLE predrel._ongoing UNION SELECT monitor, solution_id FROM predrel._unacknowledged) listed
                GROUP BY monitor) l,
          LATERAL (SELECT * FROM predrel._readable_monitor WHERE id = l.monitor OFFSET 0) m
          WHERE (SELECT changes FROM predrel._monitor WHERE id = m.id) OFFSET 0) m,
    predrel._live_rows(m.spec, ids) r,
    LATERAL (SELECT EXISTS (SELECT FROM predrel._unacknowledged u
                            WHERE (u.monitor, u.solution_id) = (m.id, r.solution_id) OFFSET 0) AS awaits) a
    OFFSET 0) a
WHERE state IS NOT NULL;
COMMENT ON VIEW predrel.alarms IS 'the alarms that are open, or have ended without being acknowledged';

-- Privileges

DO $$
BEGIN
    PERFORM predrel._revoke_defaults('SCHEMA', nspname, nspacl)
    FROM pg_namespace WHERE nspname IN ('predrel', 'predrel_live');
    PERFORM predrel._revoke_defaults('TABLE', oid::regclass::text, relacl)
    FROM pg_class WHERE relnamespace = 'predrel'::regnamespace;
    PERFORM predrel._revoke_defaults('FUNCTION', oid::regprocedure::text, proacl)
    FROM pg_proc WHERE pronamespace = 'predrel'::regnamespace AND proname IN ('start_worker', 'stop_worker');
END $$;

GRANT USAGE ON SCHEMA predrel, predrel_live TO PUBLIC;
REVOKE ALL ON predrel._spec, predrel._process, predrel._relation, predrel._monitor FROM PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON predrel.spec, predrel.process, predrel.relation TO PUBLIC;
GRANT SELECT, USAGE ON predrel.process_ordinal_seq TO PUBLIC;
GRANT SELECT ON predrel.progress, predrel.missed, predrel.status, predrel.trusted_owner, predrel._caller,
    predrel._monitor_id_seq, predrel._dismissal, predrel._known_key, predrel._readable_monitor,
    predrel._journal, predrel.alarms TO PUBLIC;
GRANT SELECT (spec) ON predrel._monitor TO PUBLIC;

-- pg_dump reads these tables with the rights of the role that runs it. The database's owner must be able to dump it.
DO $$
BEGIN
    EXECUTE format('GRANT SELECT ON %s TO pg_database_owner', array_to_string(extconfig::regclass[], ', '))
    FROM pg_extension WHERE extname = 'predrel';
END $$;

REVOKE EXECUTE ON FUNCTION predrel.start_worker, predrel.stop_worker, predrel._forget_dropped_sources,
    predrel._claim_spec, predrel._add_live_table, predrel._add_live_view, predrel._drop_triggers,
    predrel._drop_stray_triggers, predrel._place_triggers, predrel._stop_writers, predrel._add_monitor,
    predrel._remove_monitor, predrel._renew_monitor, predrel._clear_missed, predrel._note_edit, predrel._note_restore,
    predrel._revoke_defaults, predrel._place_live_view, predrel._clear_covered, predrel._set_maintenance,
    predrel._fit_live_table, predrel._place_guards, predrel._drop_guards, predrel._cure_miss, predrel._prune,
    predrel._fire_always, predrel._arm_chunks, predrel._review_chunks, predrel._lose_chunk, predrel._drop_trigger,
    predrel._guard_name, predrel._index_live_table, predrel._run_as, predrel._update_live_table, predrel._lock_if_free,
    predrel._make_keys_due, predrel._note_dropped, predrel._add_to_old_mark, predrel._forget_sleep,
    predrel._forget_groups, predrel._announce, predrel._publish, predrel._release, predrel._lock_takers,
    predrel._prune_journal, predrel._take, predrel._acknowledge, predrel._end_shelves, predrel._shelve,
    predrel._adopt_alarms
FROM PUBLIC;

DROP PROCEDURE predrel._operator;
