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
    PRIMARY KEY (spec, name),
    CONSTRAINT source_is_given CHECK (source IS NOT NULL OR dropped_source IS NOT NULL OR formula IS NOT NULL),
    CONSTRAINT stamp_is_given CHECK (stamp IS NOT NULL OR formula IS NOT NULL)
);
COMMENT ON TABLE predrel.process IS 'one stream of a spec: intervals or a signal, from a source or a formula';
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
    pick text CONSTRAINT pick_is_first_or_last CHECK (lower(pick) IN ('first', 'last')),
    condition text
);
CREATE INDEX relation_spec_idx ON predrel.relation (spec);
-- It has no key, and would refuse updates and deletes under a publication for all tables.
ALTER TABLE predrel.relation REPLICA IDENTITY FULL;
COMMENT ON TABLE predrel.relation IS 'one clause of a spec: process a stands in one of the relations to process b';

SELECT pg_catalog.pg_extension_config_dump('predrel.spec', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.process', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.process_ordinal_seq', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.relation', '');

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
-- Any role can lock the spec tables, and must not hold up a DROP. A later one makes up for what is left.
CREATE FUNCTION predrel._forget_dropped_sources() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' AS $$
DECLARE
    gone regclass;
BEGIN
    FOR gone IN SELECT DISTINCT source FROM predrel.process
                WHERE source IS NOT NULL AND NOT EXISTS (SELECT FROM pg_class WHERE oid = source)
    LOOP
        UPDATE predrel.process SET source = NULL, dropped_source = coalesce(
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

-- Detection. STABLE, so that the spec and all its sources are read under one snapshot.

CREATE FUNCTION predrel.detect(spec text, mode text DEFAULT NULL, since timestamptz DEFAULT NULL,
                               until timestamptz DEFAULT NULL, keys text[] DEFAULT NULL, as_of timestamptz DEFAULT NULL,
                               maybe boolean DEFAULT false, max_solutions bigint DEFAULT NULL)
RETURNS TABLE (key text, span intervalts, spans intervalts[], ids text[], verdict predrel.verdict)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_detect';
COMMENT ON FUNCTION predrel.detect IS 'the solutions of a stored spec';
CREATE FUNCTION predrel.match(pattern text, query text, mode text DEFAULT 'all', options jsonb DEFAULT NULL,
                              as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                              max_solutions bigint DEFAULT NULL)
RETURNS TABLE (key text, span intervalts, spans intervalts[], ids text[], verdict predrel.verdict)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_match';
COMMENT ON FUNCTION predrel.match IS 'the solutions of a pattern in the rows of a query';
CREATE FUNCTION predrel.episodes(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                 keys text[] DEFAULT NULL, process text DEFAULT NULL, mode text DEFAULT NULL,
                                 as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                                 max_solutions bigint DEFAULT NULL)
RETURNS TABLE (key text, start timestamptz, finish timestamptz, slots jsonb, span @extschema@.intervalts,
               spans @extschema@.intervalts[], ids text[], verdict predrel.verdict)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_episodes';
COMMENT ON FUNCTION predrel.episodes IS 'the solutions of a stored spec, with their values and measures';
CREATE FUNCTION predrel.match_episodes(pattern text, query text, mode text DEFAULT 'all', options jsonb DEFAULT NULL,
                                       as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                                       max_solutions bigint DEFAULT NULL)
RETURNS TABLE (key text, start timestamptz, finish timestamptz, slots jsonb, span @extschema@.intervalts,
               spans @extschema@.intervalts[], ids text[], verdict predrel.verdict)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_match_episodes';
COMMENT ON FUNCTION predrel.match_episodes IS 'the same as predrel.episodes, for a pattern and a query';
-- It has the planner load the library, which then puts its own plan node in a function's place.
CREATE FUNCTION predrel._detect_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'detect_support';
COMMENT ON FUNCTION predrel._detect_support IS 'for the planner';
ALTER FUNCTION predrel.detect SUPPORT predrel._detect_support;
ALTER FUNCTION predrel.match SUPPORT predrel._detect_support;
ALTER FUNCTION predrel.episodes SUPPORT predrel._detect_support;
ALTER FUNCTION predrel.match_episodes SUPPORT predrel._detect_support;
CREATE FUNCTION predrel.intervals(spec text, process text) RETURNS TABLE (key text, span intervalts, id text)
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
CREATE FUNCTION predrel.create_view(spec text, view_name text) RETURNS regclass
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_create_view';
COMMENT ON FUNCTION predrel.create_view IS 'creates a view of the solutions, with a column for each slot';
CREATE FUNCTION predrel.explain(spec text) RETURNS TABLE (topic text, subject text, finding text, count bigint)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_explain';
COMMENT ON FUNCTION predrel.explain IS 'what a spec means, and what became of its rows in a real run';
CREATE FUNCTION predrel.timeline(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                 key text DEFAULT NULL, format text DEFAULT 'text') RETURNS text
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_timeline';
COMMENT ON FUNCTION predrel.timeline IS 'draws the intervals and solutions, as text or svg';

CREATE FUNCTION predrel._progress() RETURNS TABLE (pid integer, phase text, rows_read bigint, solutions bigint)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'progress_list';
COMMENT ON FUNCTION predrel._progress IS 'implements predrel.progress';
CREATE VIEW predrel.progress AS SELECT * FROM predrel._progress();
COMMENT ON VIEW predrel.progress IS 'the detections that are running now';

-- What monitors keep. C code knows these columns by their places.

-- From here on nothing is created in the extension's schema, so nothing need be looked for there.
SET LOCAL search_path = pg_catalog, pg_temp;

-- A spec fixes its search path, time zone and date style. These can change an expression's value too.
-- An extension's texts are left out, since they can be secrets, and anyone may read the list.
CREATE FUNCTION predrel._session_settings() RETURNS text[] LANGUAGE sql STABLE
RETURN ARRAY(SELECT unnest(ARRAY[name, setting]) FROM pg_settings
             WHERE name = ANY ('{array_nulls, backslash_quote, default_text_search_config, lc_monetary, lc_numeric,
                 lc_time, quote_all_identifiers, timezone_abbreviations, transform_null_equals, xmlbinary, xmloption}')
                OR (name ~ '^(?!plpgsql).*[.]' AND context = 'user' AND vartype <> 'string'));
COMMENT ON FUNCTION predrel._session_settings IS 'the names and values, in turn, of the settings that a monitor pins';

-- depth is kept for dumps of 1.0.0. A monitor with a history is maintained. repairs counts those of keys that are gone.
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
    repairs bigint
) WITH (fillfactor = 50);
COMMENT ON TABLE predrel._monitor IS 'each monitor, with its spec as it was when the monitor last caught up';
COMMENT ON SEQUENCE predrel._monitor_id_seq IS 'numbers the monitors';

CREATE TABLE predrel._state (
    monitor integer,
    identity text COLLATE "C",
    key text,
    horizon timestamptz,
    state bytea,
    repairs bigint,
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

CREATE TABLE predrel._oldest (monitor integer NOT NULL, source regclass NOT NULL, start timestamptz NOT NULL);
CREATE INDEX _oldest_idx ON predrel._oldest (monitor, source, start);
COMMENT ON TABLE predrel._oldest IS 'how far back the rows went that a monitor has taken from each source';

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
COMMENT ON TABLE predrel._checkpoint IS 'earlier states of a maintained monitor''s keys, from which a repair starts';

CREATE TABLE predrel._present (monitor integer NOT NULL, newest timestamptz NOT NULL, came timestamptz NOT NULL,
                               history_from timestamptz NOT NULL);
CREATE INDEX _present_idx ON predrel._present (monitor, newest, history_from);
COMMENT ON TABLE predrel._present IS 'a maintained monitor''s newest row or advance, and when that came';

CREATE TABLE predrel._change (
    monitor integer,
    change_id bigint,
    kind text NOT NULL,
    changed_at timestamptz NOT NULL,
    solution_id bigint NOT NULL,
    key text,
    start timestamptz,
    finish timestamptz,
    slots jsonb,
    PRIMARY KEY (monitor, change_id)
);
COMMENT ON TABLE predrel._change IS 'the changes of live tables that wait for predrel.take_changes';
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
CREATE INDEX _dismissed_idx ON predrel._dismissed (monitor, key, finish);
CREATE INDEX _dismissed_solution_idx ON predrel._dismissed (monitor, solution_id);
COMMENT ON TABLE predrel._dismissed IS 'the finished rows that were deleted from maintained live tables';
CREATE VIEW predrel._dismissal WITH (security_barrier) AS
SELECT d.* FROM predrel._dismissed d JOIN predrel._monitor m ON m.id = d.monitor WHERE pg_has_role(m.owner, 'USAGE');
COMMENT ON VIEW predrel._dismissal IS 'those of your monitors, for their repairs';

-- `ends` is NULL for a table that has been detached, and keeps its triggers. The chunk is 0 for rows that are gone.
CREATE TABLE predrel._chunk (monitor integer NOT NULL, chunk regclass NOT NULL, ends timestamptz);
CREATE INDEX _chunk_idx ON predrel._chunk (monitor, chunk);
COMMENT ON TABLE predrel._chunk IS 'the chunks of hypertables whose rows a monitor has had';

-- src/pg/monitor/marks.h explains it.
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

-- It is not dumped.
CREATE TABLE predrel._restart (database oid PRIMARY KEY, every interval NOT NULL);
COMMENT ON TABLE predrel._restart IS 'has a row while the worker is to come back after a restart';

CREATE INDEX _missed_future_idx ON predrel._missed (monitor, stamp) WHERE reason = 'future';

-- They have no key, and would refuse deletes under a publication for all tables.
ALTER TABLE predrel._queue REPLICA IDENTITY FULL;
ALTER TABLE predrel._missed REPLICA IDENTITY FULL;
ALTER TABLE predrel._oldest REPLICA IDENTITY FULL;
ALTER TABLE predrel._present REPLICA IDENTITY FULL;
ALTER TABLE predrel._dismissed REPLICA IDENTITY FULL;
ALTER TABLE predrel._chunk REPLICA IDENTITY FULL;
ALTER TABLE predrel._mark REPLICA IDENTITY FULL;

SELECT pg_extension_config_dump('predrel._monitor', '');
SELECT pg_extension_config_dump('predrel._monitor_id_seq', '');
SELECT pg_extension_config_dump('predrel._state', '');
SELECT pg_extension_config_dump('predrel._queue', '');
SELECT pg_extension_config_dump('predrel._missed', '');
SELECT pg_extension_config_dump('predrel._oldest', '');
SELECT pg_extension_config_dump('predrel._state_part', '');
SELECT pg_extension_config_dump('predrel._checkpoint', '');
SELECT pg_extension_config_dump('predrel._present', '');
SELECT pg_extension_config_dump('predrel._change', '');
SELECT pg_extension_config_dump('predrel._change_id_seq', '');
SELECT pg_extension_config_dump('predrel._dismissed', '');
SELECT pg_extension_config_dump('predrel._chunk', '');
SELECT pg_extension_config_dump('predrel._mark', '');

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
RETURN (SELECT array_agg(CASE WHEN p ? 'formula' THEN 0 ELSE (p ->> 'source')::oid END::regclass ORDER BY place)
        FROM jsonb_array_elements(definition -> 'processes') WITH ORDINALITY a(p, place));
COMMENT ON FUNCTION predrel._sources IS 'the source of each process of a definition, with 0 for a formula';

CREATE FUNCTION predrel._collect() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_collect';
COMMENT ON FUNCTION predrel._collect IS 'keeps a source row for its monitor until the commit';

-- A plain monitor needs the second kind only for an UPDATE that moves a row to another partition. A trigger that is
-- there keeps its name, since to rename it would lock out readers.
CREATE FUNCTION predrel._wanted_triggers(m predrel._monitor)
RETURNS TABLE (source regclass, name text, events text, process bigint)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT s.source,
           coalesce((SELECT min(tgname::text) FROM pg_trigger
                     WHERE tgrelid = s.source AND tgparentid = 0
                       AND tgname ~ format('^predrel_%s_[0-9]+_%s$', m.id, kind.name)),
                    format('predrel_%s_%s_%s', m.id, s.process, kind.name)),
           kind.events, s.process
    FROM (SELECT source, min(place)
          FROM unnest(m.sources) WITH ORDINALITY u(source, place) WHERE source <> 0 GROUP BY source) s(source, process)
    LEFT JOIN pg_class c ON c.oid = s.source
    JOIN (VALUES ('write', 'INSERT OR UPDATE'), ('move', 'DELETE')) kind(name, events)
        ON kind.name = 'write' OR c.relkind = 'p' OR c.relispartition OR m.history IS NOT NULL
    WHERE m.triggers;
END;
COMMENT ON FUNCTION predrel._wanted_triggers IS 'the triggers that a monitor needs';

CREATE FUNCTION predrel._unguarded_tables(m predrel._monitor) RETURNS SETOF regclass LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT DISTINCT c.oid::regclass
    FROM unnest(m.sources) source, LATERAL (SELECT source UNION SELECT relid FROM pg_partition_tree(source)) t(part)
    JOIN pg_class c ON c.oid = t.part AND c.relkind = 'r'
    WHERE m.triggers AND m.history IS NOT NULL
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled = 'A'
                                               AND tgname = format('predrel_%s_truncate', m.id)::name);
END;
COMMENT ON FUNCTION predrel._unguarded_tables IS 'the tables whose TRUNCATE a maintained monitor would not notice';

-- TimescaleDB copies a hypertable's triggers to its chunks, but not that they fire always.
CREATE FUNCTION predrel._unwatched_parents(m predrel._monitor) RETURNS SETOF regclass LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT i.inhparent::regclass
    FROM predrel._wanted_triggers(m) w JOIN pg_inherits i ON i.inhparent = w.source
    JOIN pg_class c ON c.oid = i.inhrelid AND NOT c.relispartition
    WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname) = (c.oid, w.name::name)
                                               AND tgenabled IN ('A', 'O'))
       OR EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid);
END;
COMMENT ON FUNCTION predrel._unwatched_parents IS 'the sources that have a child without a monitor''s triggers';

CREATE FUNCTION predrel._is_intact(m predrel._monitor) RETURNS boolean LANGUAGE sql STABLE
RETURN coalesce(m.definition = predrel._without_sources(predrel._definition(m.spec))
                AND m.sources = predrel._sources(predrel._definition(m.spec))
                AND m.owner = (SELECT owner FROM predrel.spec WHERE name = m.spec COLLATE "default"), false)
   AND (SELECT count(*) = 4 FROM pg_class c, unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) privilege
        WHERE c.oid = to_regclass(format('predrel_live.%I', m.spec)) AND relowner = m.owner
          AND has_table_privilege(m.owner, c.oid, privilege))
   AND NOT EXISTS (SELECT FROM predrel._wanted_triggers(m) w
                   WHERE NOT EXISTS (SELECT FROM pg_trigger t WHERE t.tgrelid = w.source AND t.tgname = w.name::name)
                      OR EXISTS (SELECT FROM pg_trigger t WHERE t.tgname = w.name::name AND t.tgenabled <> 'A'
                                 AND w.source IN (SELECT t.tgrelid UNION SELECT pg_partition_ancestors(t.tgrelid)))
                      OR EXISTS (SELECT FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
                                 WHERE t.tgrelid = w.source AND p.proname = 'citus_truncate_trigger'))
   AND NOT EXISTS (SELECT FROM predrel._unwatched_parents(m))
   AND NOT EXISTS (SELECT FROM predrel._unguarded_tables(m));
COMMENT ON FUNCTION predrel._is_intact
    IS 'whether a monitor has its live table and its triggers, and its spec is unchanged';

CREATE FUNCTION predrel._history_start(history interval, newest timestamptz, came timestamptz) RETURNS timestamptz
LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'predrel_history_start';
COMMENT ON FUNCTION predrel._history_start IS 'where the history begins by now, if nothing newer has come';

CREATE VIEW predrel._history AS
SELECT m.id AS monitor,
       (SELECT nullif(greatest(p.history_from, predrel._history_start(m.history, p.newest, p.came)), '-infinity')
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
                            detected_at timestamptz DEFAULT clock_timestamp())',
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

CREATE FUNCTION predrel._drop_stray_triggers(m predrel._monitor, tables regclass[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM predrel._drop_trigger(oid) FROM pg_trigger
    WHERE (tgfoid = 'predrel._collect'::regproc AND tgparentid = 0 AND tgrelid = ANY (tables)
           AND position(convert_to(m.spec, getdatabaseencoding()) || '\x00'::bytea IN tgargs) = 1
           AND (tgrelid, tgname::text) NOT IN (SELECT source, name FROM predrel._wanted_triggers(m)))
       OR (tgfoid = 'predrel._note_truncation'::regproc AND tgname = format('predrel_%s_truncate', m.id)::name
           AND coalesce(pg_partition_root(tgrelid), tgrelid) IN (
               SELECT unnest(tables) EXCEPT SELECT coalesce(pg_partition_root(s), s) FROM unnest(m.sources) s))
    ORDER BY tgrelid;
END $$;
COMMENT ON FUNCTION predrel._drop_stray_triggers
    IS 'drops the triggers on these tables that name a monitor''s spec, and that it does not need';

CREATE FUNCTION predrel._drop_triggers(spec_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    m predrel._monitor := (SELECT x FROM predrel._monitor x WHERE spec = spec_name);
BEGIN
    m.triggers := false;
    PERFORM predrel._drop_stray_triggers(m, m.sources);
    PERFORM predrel._drop_stray_triggers(m, ARRAY(SELECT chunk FROM predrel._chunk WHERE monitor = m.id));
    PERFORM predrel._drop_guards(m);
END $$;
COMMENT ON FUNCTION predrel._drop_triggers IS 'drops the triggers on a monitor''s sources that name its spec';

CREATE FUNCTION predrel._place_triggers(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
BEGIN
    PERFORM predrel._drop_stray_triggers(m, m.sources);
    FOR t IN SELECT * FROM predrel._wanted_triggers(m) ORDER BY source LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER %s ON %s
                        FOR EACH ROW EXECUTE FUNCTION predrel._collect(%L, %L%s)',
                       t.name, t.events, t.source, m.spec, t.process,
                       CASE WHEN m.history IS NOT NULL THEN ', maintained' END);
        -- Logical replication fires no others.
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', t.source, t.name);
    END LOOP;
    FOR t IN SELECT relname FROM pg_class WHERE oid IN (SELECT predrel._unwatched_parents(m)) LOOP
        RAISE 'cannot monitor spec "%": tables that inherit from "%" would not inherit its triggers', m.spec, t.relname
            USING ERRCODE = 'feature_not_supported', HINT = 'Use partitions instead, or predrel.maintain with poll.';
    END LOOP;
    PERFORM predrel._place_guards(m);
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
    triggers boolean, notify boolean, delay interval, types text, advanced timestamptz,
    earlier_owner regrole DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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
            lateness, skew, queued, triggers, notify, delay, 1, advanced, false)
    RETURNING * INTO m;
    PERFORM predrel._add_live_table(spec_name, m.owner, earlier_owner);
    PERFORM predrel._fit_live_table(m);
    PERFORM predrel._place_triggers(m);
END $$;
COMMENT ON FUNCTION predrel._add_monitor IS 'creates a monitor that has no state yet';

CREATE FUNCTION predrel._remove_monitor(spec_name text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    WITH m AS (DELETE FROM predrel._monitor WHERE spec = spec_name RETURNING id),
         s AS (DELETE FROM predrel._state WHERE monitor = (SELECT id FROM m)),
         o AS (DELETE FROM predrel._oldest WHERE monitor = (SELECT id FROM m)),
         t AS (DELETE FROM predrel._state_part WHERE monitor = (SELECT id FROM m)),
         k AS (DELETE FROM predrel._checkpoint WHERE monitor = (SELECT id FROM m)),
         p AS (DELETE FROM predrel._present WHERE monitor = (SELECT id FROM m)),
         c AS (DELETE FROM predrel._change WHERE monitor = (SELECT id FROM m)),
         d AS (DELETE FROM predrel._dismissed WHERE monitor = (SELECT id FROM m)),
         h AS (DELETE FROM predrel._chunk WHERE monitor = (SELECT id FROM m)),
         r AS (DELETE FROM predrel._mark WHERE monitor = (SELECT id FROM m)),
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
    -- Partitions inherit triggers by name, so within one family the old ones must go first.
    IF EXISTS (SELECT FROM unnest(source_list) added, unnest(earlier.sources) had
               WHERE added <> ALL (earlier.sources) AND pg_partition_root(added) = pg_partition_root(had)) THEN
        PERFORM predrel._drop_triggers(spec_name);
    END IF;
    UPDATE predrel._monitor
    SET owner = (SELECT owner FROM predrel.spec WHERE name = spec_name), types = new_types,
        definition = predrel._without_sources(current_definition), sources = source_list
    WHERE spec = spec_name RETURNING * INTO m;
    PERFORM predrel._add_live_table(spec_name, m.owner, earlier.owner);
    PERFORM predrel._fit_live_table(m);
    PERFORM predrel._place_triggers(m);
END $$;
COMMENT ON FUNCTION predrel._renew_monitor
    IS 'brings a monitor whose spec, triggers or live table have changed up to date, but for its state';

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

CREATE FUNCTION predrel._watch_alterations() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_watch_alterations';
COMMENT ON FUNCTION predrel._watch_alterations IS 'finds the commands that change rows without a trigger';
CREATE EVENT TRIGGER predrel_alter ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER TYPE', 'CREATE FOREIGN TABLE', 'CREATE FUNCTION', 'ALTER FUNCTION', 'ALTER ROUTINE',
             'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER FOREIGN TABLE', 'ALTER SEQUENCE', 'CREATE TABLE',
             'CREATE SCHEMA')
EXECUTE FUNCTION predrel._watch_alterations();
ALTER EVENT TRIGGER predrel_alter ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER predrel_alter IS 'finds the commands that change rows without a trigger';

CREATE FUNCTION predrel._guard_live_schema() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command record;
BEGIN
    FOR command IN
        SELECT * FROM pg_event_trigger_ddl_commands() c
        LEFT JOIN pg_extension e ON c.object_type = 'extension' AND pg_has_role(e.extowner, 'USAGE')
        JOIN pg_namespace n ON n.nspname = c.schema_name OR n.oid = e.extnamespace
        WHERE n.nspname = 'predrel_live' AND NOT pg_has_role(n.nspowner, 'USAGE')
          AND c.object_type NOT IN ('index', 'trigger', 'rule', 'policy', 'table constraint')
          AND (c.classid <> 'pg_class'::regclass OR c.command_tag ~ '^(CREATE|SELECT|IMPORT)')
    LOOP
        RAISE 'permission denied to put % % in schema predrel_live', command.object_type, command.object_identity
            USING ERRCODE = 'insufficient_privilege', HINT = 'It is for live tables and their indexes.';
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._guard_live_schema IS 'keeps schema predrel_live for live tables and their indexes';
CREATE EVENT TRIGGER predrel_live_guard ON ddl_command_end EXECUTE FUNCTION predrel._guard_live_schema();
ALTER EVENT TRIGGER predrel_live_guard ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER predrel_live_guard IS 'keeps schema predrel_live for live tables and their indexes';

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

-- The chunks of a hypertable come and go without a trigger or an event. So a monitor lists those whose rows it has had,
-- and compares that with the catalog. Any child that has the triggers counts as a chunk.

CREATE FUNCTION predrel._chunk_end(spec text, chunk regclass) RETURNS timestamptz
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_chunk_end';
COMMENT ON FUNCTION predrel._chunk_end IS 'the time before which a chunk''s constraints keep its rows';

CREATE FUNCTION predrel._fire_always(chunk regclass, trigger_name name) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'predrel_fire_always';
COMMENT ON FUNCTION predrel._fire_always IS 'ENABLE ALWAYS TRIGGER, on a table that is being written to';

CREATE VIEW predrel._child AS
SELECT m.id AS monitor, m.spec, i.inhrelid::regclass AS chunk,
       (SELECT max(ends) FROM predrel._chunk WHERE (monitor, chunk) = (m.id, i.inhrelid)) AS listed_end
FROM predrel._monitor m JOIN pg_class p ON p.oid = ANY (m.sources) AND p.relkind = 'r'
JOIN pg_inherits i ON i.inhparent = p.oid
WHERE m.triggers;
COMMENT ON VIEW predrel._child IS 'the chunks that a monitor''s sources have now';

-- Compression empties a chunk's own file, and gives it a new one. A split or a merge moves the end of another chunk.
CREATE VIEW predrel._chunk_change AS
SELECT c.monitor, c.chunk, NULL::timestamptz AS ends,
       CASE WHEN pg_relation_filenode(c.chunk) = c.chunk AND pg_relation_size(c.chunk) = 0 THEN NULL
            WHEN EXISTS (SELECT FROM predrel._child o
                         WHERE o.monitor = c.monitor AND o.listed_end >= predrel._chunk_end(c.spec, c.chunk)
                           AND predrel._chunk_end(o.spec, o.chunk) < predrel._chunk_end(c.spec, c.chunk)) THEN NULL
            ELSE format('Chunk %s has rows that fired no trigger.', c.chunk) END AS detail
FROM predrel._child c WHERE c.listed_end IS NULL
UNION ALL
SELECT k.monitor, k.chunk, k.ends,
       CASE WHEN k.ends <= coalesce(h.history_from, 'infinity') THEN NULL
            WHEN EXISTS (SELECT FROM predrel._child o
                         WHERE o.monitor = k.monitor AND o.listed_end < k.ends
                           AND predrel._chunk_end(o.spec, o.chunk) >= k.ends) THEN NULL
            ELSE format('The chunk that ends at %s was dropped, detached or truncated, within the history.', k.ends) END
FROM predrel._chunk k JOIN predrel._history h USING (monitor)
WHERE k.ends IS NOT NULL
  AND NOT EXISTS (SELECT FROM predrel._child c WHERE (c.monitor, c.chunk) = (k.monitor, k.chunk));
COMMENT ON VIEW predrel._chunk_change
    IS 'the chunks that have come or gone since a monitor listed them, with a detail if that makes it stale';

-- C code calls the rest as the extension's owner.

CREATE FUNCTION predrel._arm_chunks(m predrel._monitor, chunks regclass[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    guard name := format('predrel_%s_truncate', m.id);
    chunk regclass;
BEGIN
    FOR chunk IN SELECT c FROM unnest(chunks) c
                 WHERE m.history IS NOT NULL
                   AND NOT EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname) = (c, guard)) ORDER BY 1
    LOOP
        EXECUTE format('CREATE TRIGGER %I BEFORE TRUNCATE ON %s EXECUTE FUNCTION predrel._note_truncation()',
                       guard, chunk);
    END LOOP;
    PERFORM predrel._fire_always(tgrelid, tgname) FROM unnest(chunks) c JOIN pg_trigger ON tgrelid = c
    WHERE tgenabled = 'O' AND starts_with(tgname::text, format('predrel_%s_', m.id));
END $$;
COMMENT ON FUNCTION predrel._arm_chunks IS 'has a monitor notice TRUNCATE on chunks, and writes in the replica role';

CREATE FUNCTION predrel._review_chunks(monitor_id integer) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    change record;
    has_changed boolean := false;
    misses bigint := 0;
BEGIN
    FOR change IN SELECT c.*, h.history_from FROM predrel._chunk_change c JOIN predrel._history h USING (monitor)
                  WHERE monitor = monitor_id
    LOOP
        has_changed := true;
        IF change.detail IS NOT NULL THEN
            INSERT INTO predrel._missed (monitor, reason, detail, missed_at)
            VALUES (monitor_id, 'altered', change.detail, clock_timestamp());
            misses := misses + 1;
        ELSIF change.ends <= change.history_from THEN
            INSERT INTO predrel._oldest VALUES (monitor_id, 0, change.ends);
        END IF;
    END LOOP;
    IF NOT has_changed THEN
        RETURN 0;
    END IF;
    -- One statement, so that the catalog and the list are of one moment. It waits for no other review.
    WITH wanted AS (SELECT chunk, predrel._chunk_end(spec, chunk) AS ends
                    FROM predrel._child WHERE monitor = monitor_id),
         outdated AS (SELECT k.ctid, k.chunk, w.chunk IS NULL AND c.oid IS NOT NULL AS is_detached
                      FROM predrel._chunk k LEFT JOIN wanted w USING (chunk) LEFT JOIN pg_class c ON c.oid = k.chunk
                      WHERE monitor = monitor_id AND (k.ends IS DISTINCT FROM w.ends OR c.oid IS NULL)
                      FOR UPDATE OF k SKIP LOCKED),
         deleted AS (DELETE FROM predrel._chunk WHERE ctid = ANY (ARRAY(SELECT ctid FROM outdated)))
    INSERT INTO predrel._chunk
    SELECT monitor_id, chunk, NULL::timestamptz FROM outdated WHERE is_detached
    UNION SELECT monitor_id, chunk, ends FROM wanted
    EXCEPT SELECT * FROM predrel._chunk WHERE monitor = monitor_id;
    RETURN misses;
END $$;
COMMENT ON FUNCTION predrel._review_chunks
    IS 'lists the chunks that a monitor has now, and counts the changes that make it stale';

CREATE FUNCTION predrel._lose_chunk(integer, regclass) RETURNS boolean LANGUAGE sql
BEGIN ATOMIC
    WITH lost AS (UPDATE predrel._chunk SET chunk = 0 WHERE monitor = $1 AND chunk = $2 AND ends IS NOT NULL
                  RETURNING monitor),
         kept AS (INSERT INTO predrel._chunk SELECT DISTINCT monitor, $2 FROM lost)
    SELECT EXISTS (SELECT FROM predrel._chunk WHERE monitor = $1 AND chunk = $2);
END;
COMMENT ON FUNCTION predrel._lose_chunk IS 'takes the rows of a chunk for gone; false if it never was one';

-- Live detection

CREATE FUNCTION predrel.monitor(spec text, lateness interval DEFAULT '0', skew interval DEFAULT NULL,
                                queued boolean DEFAULT false, triggers boolean DEFAULT true,
                                notify boolean DEFAULT false, delay interval DEFAULT NULL) RETURNS regclass
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_monitor';
COMMENT ON FUNCTION predrel.monitor IS 'detects a spec from now on, into the table that it returns';
CREATE FUNCTION predrel.maintain(spec text, lateness interval DEFAULT '0', skew interval DEFAULT '1 min',
                                 queued boolean DEFAULT false, notify boolean DEFAULT false,
                                 delay interval DEFAULT NULL, changes boolean DEFAULT false,
                                 history interval DEFAULT '7 days', max_future interval DEFAULT '1 day',
                                 poll interval DEFAULT NULL) RETURNS regclass
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_maintain';
COMMENT ON FUNCTION predrel.maintain
    IS 'keeps the table that it returns equal to a spec''s episodes, in whatever order the rows come';
CREATE FUNCTION predrel.take_changes(spec text, max_changes bigint DEFAULT NULL)
RETURNS TABLE (change_id bigint, kind text, changed_at timestamptz, solution_id bigint, key text, start timestamptz,
               finish timestamptz, slots jsonb)
LANGUAGE c VOLATILE ROWS 10 AS 'MODULE_PATHNAME', 'predrel_take_changes';
COMMENT ON FUNCTION predrel.take_changes IS 'returns and removes the changes of a maintained live table';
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
COMMENT ON FUNCTION predrel.drain IS 'works off the rows that wait, and counts the new solutions';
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
    IF EXISTS (SELECT FROM predrel._restart) THEN
        DELETE FROM predrel._restart;
    END IF;
    PERFORM pg_stat_clear_snapshot();
    RETURN coalesce(pg_terminate_backend(predrel._worker(), 10000), false);
END $$;
COMMENT ON FUNCTION predrel.stop_worker IS 'stops this database''s background worker; false if there was none';

-- What maintained monitors need beside that. C code calls these as the extension's owner.

CREATE FUNCTION predrel._has_maintenance(text, interval, interval, boolean, boolean, interval, boolean, interval,
                                         interval, interval) RETURNS boolean LANGUAGE sql STABLE
RETURN (SELECT (lateness, skew, queued, notify, delay, changes, history, max_future, poll)
               IS NOT DISTINCT FROM ($2, $3, $4, $5, $6, $7, $8, $9, $10)
        FROM predrel._monitor WHERE spec = $1);
COMMENT ON FUNCTION predrel._has_maintenance IS 'whether a monitor has these arguments of predrel.maintain';

CREATE FUNCTION predrel._set_maintenance(text, interval, interval, boolean, boolean, interval, boolean, interval,
                                         interval, interval) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE predrel._monitor
    SET (lateness, skew, queued, notify, delay, changes, history, max_future, poll, triggers)
        = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $10 IS NULL)
    WHERE spec = $1;
    DELETE FROM predrel._change WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = $1) AND NOT $7;
    DELETE FROM predrel._mark WHERE monitor = (SELECT id FROM predrel._monitor WHERE spec = $1) AND $10 IS NULL;
END;
COMMENT ON FUNCTION predrel._set_maintenance IS 'gives a monitor the arguments of predrel.maintain';

CREATE FUNCTION predrel._has_values(definition jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN definition @? '$.processes[*] ? (exists (@.value) || exists (@.measures.*))';
COMMENT ON FUNCTION predrel._has_values IS 'whether a spec has values or measures';

CREATE FUNCTION predrel._note_dismissal() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'predrel_note_dismissal';
COMMENT ON FUNCTION predrel._note_dismissal IS 'keeps a repair from bringing back a deleted row of a live table';

CREATE FUNCTION predrel._fit_live_table(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    live regclass := format('predrel_live.%I', m.spec);
    taken text[] := ARRAY(SELECT format('%s %s', attname, atttypid::regtype) || attgenerated::text FROM pg_attribute
                          WHERE attrelid = live AND attname IN ('start', 'finish', 'slots') ORDER BY attname);
BEGIN
    IF m.history IS NULL AND NOT predrel._has_values(m.definition) THEN
        RETURN;
    ELSIF taken = '{}' THEN
        EXECUTE format('ALTER TABLE %s ADD start timestamptz, ADD finish timestamptz, ADD slots jsonb', live);
    ELSIF taken <> '{finish timestamp with time zone, slots jsonb, start timestamp with time zone}' THEN
        RAISE 'table % has a column start, finish or slots of its own', live
            USING ERRCODE = 'duplicate_column', HINT = 'The monitor adds these three. Rename or drop yours.';
    END IF;
    IF m.history IS NULL THEN
        RETURN;
    END IF;
    IF NOT EXISTS (SELECT FROM pg_index WHERE indrelid = live AND indisvalid AND indpred IS NULL
                   AND pg_get_indexdef(indexrelid, 1, false) = 'key'
                   AND pg_get_indexdef(indexrelid, 2, false) = 'finish') THEN
        -- An advance can rewrite every row of a page, and each finds room there.
        IF (SELECT reloptions IS NULL FROM pg_class WHERE oid = live) THEN
            EXECUTE format('ALTER TABLE %s SET (fillfactor = 45)', live);
        END IF;
        EXECUTE format('CREATE INDEX %I ON %s (key, finish)',
                       concat('_', replace(gen_random_uuid()::text, '-', ''), '_idx'), live);
    END IF;
    EXECUTE format('CREATE OR REPLACE TRIGGER predrel_dismiss AFTER DELETE ON %1$s
                        FOR EACH ROW EXECUTE FUNCTION predrel._note_dismissal();
                    CREATE OR REPLACE TRIGGER predrel_dismiss_all BEFORE TRUNCATE ON %1$s
                        EXECUTE FUNCTION predrel._note_dismissal()', live);
END $$;
COMMENT ON FUNCTION predrel._fit_live_table IS 'gives a live table what values, measures and repairs need';

CREATE FUNCTION predrel._slot_json(name text, span @extschema@.intervalts, id text, has_id boolean) RETURNS jsonb
LANGUAGE sql STABLE SET timezone = 'UTC'
RETURN jsonb_build_object(name, CASE WHEN span IS NOT NULL THEN
    jsonb_build_object('start', predrel.start_earliest(span),
                       'finish', CASE WHEN NOT predrel.is_ongoing(span) THEN predrel.end_latest(span) END)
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
        EXECUTE format('CREATE OR REPLACE TRIGGER predrel_%1$s_truncate BEFORE TRUNCATE ON %2$s
                            EXECUTE FUNCTION predrel._note_truncation();
                        ALTER TABLE %2$s ENABLE ALWAYS TRIGGER predrel_%1$s_truncate', m.id, part);
    END LOOP;
END $$;
COMMENT ON FUNCTION predrel._place_guards IS 'has a maintained monitor notice TRUNCATE, which no partition inherits';

CREATE FUNCTION predrel._drop_guards(m predrel._monitor) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM predrel._drop_trigger(oid) FROM pg_trigger
    WHERE (tgfoid, tgname::text) = ('predrel._note_truncation'::regproc, format('predrel_%s_truncate', m.id))
       OR (tgfoid, tgrelid) = ('predrel._note_dismissal'::regproc, to_regclass(format('predrel_live.%I', m.spec)))
    ORDER BY tgrelid;
END $$;
COMMENT ON FUNCTION predrel._drop_guards IS 'drops those triggers, and the ones on the live table';

CREATE EVENT TRIGGER predrel_purge ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'DROP TABLE', 'DROP SCHEMA', 'DROP OWNED') EXECUTE FUNCTION predrel._watch_alterations();
ALTER EVENT TRIGGER predrel_purge ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER predrel_purge IS 'finds the partitions that are taken out of a maintained monitor''s history';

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

CREATE FUNCTION predrel._prune(monitor_id integer) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM predrel._present WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM predrel._present
        WHERE monitor = monitor_id
          AND (newest, history_from) < (SELECT newest, history_from FROM predrel._present WHERE monitor = monitor_id
                                        ORDER BY newest DESC, history_from DESC LIMIT 1)
        FOR UPDATE SKIP LOCKED));
    DELETE FROM predrel._oldest WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM predrel._oldest WHERE monitor = monitor_id AND source = 0
          AND start < (SELECT max(start) FROM predrel._oldest WHERE monitor = monitor_id AND source = 0)
        FOR UPDATE SKIP LOCKED));
    DELETE FROM predrel._dismissed WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM predrel._dismissed
        WHERE monitor = monitor_id
          AND finish < (SELECT predrel._repairable_from(monitor_id)
                        WHERE EXISTS (SELECT FROM predrel._dismissed WHERE monitor = monitor_id))
        FOR UPDATE SKIP LOCKED));
END;
COMMENT ON FUNCTION predrel._prune IS 'deletes what a maintained monitor''s history has passed, without waiting';

-- How monitors fare.

CREATE FUNCTION predrel._worker() RETURNS integer LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT min(pid) FROM pg_stat_activity WHERE backend_type = 'predrel worker' AND datname = current_database());
COMMENT ON FUNCTION predrel._worker IS 'the process id of this database''s worker, or NULL';

CREATE VIEW predrel._all_missed AS
SELECT * FROM predrel._missed
UNION ALL
SELECT monitor, NULL, NULL, NULL, NULL, 'altered', detail, now() FROM predrel._chunk_change WHERE detail IS NOT NULL;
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
       nullif(greatest(s.horizon, m.advanced), '-infinity') AS horizon,
       nullif(m.advanced, '-infinity') AS advanced,
       q.queue_length, x.missed_rows,
       x.missed_rows > 0 OR (q.queue_length > 0 AND NOT m.queued) OR NOT predrel._is_intact(m) AS stale,
       m.history IS NOT NULL AS maintained, coalesce(m.changes, false) AS changes, m.history, m.max_future, m.poll,
       (SELECT history_from FROM predrel._history WHERE monitor = m.id) AS history_from,
       coalesce(m.repairs, 0) + s.repairs AS repairs,
       (SELECT count(*) FROM predrel._change WHERE monitor = m.id) AS changes_waiting,
       (SELECT predrel._worker() IS NOT NULL) AS worker_alive
FROM predrel._monitor m,
LATERAL (SELECT count(key) AS keys, coalesce(sum(octet_length(state)), 0) AS state_bytes,
                CASE WHEN count(key) > 0 THEN min(horizon) FILTER (WHERE key IS NOT NULL)
                     ELSE min(horizon) END AS horizon,
                coalesce(sum(repairs), 0)::bigint AS repairs
         FROM predrel._state WHERE monitor = m.id) s,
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

ALTER TABLE predrel.spec
    ADD servers text[] CONSTRAINT servers_are_listed CHECK (cardinality(servers) > 0),
    ADD layout text;
ALTER TABLE predrel.spec
    ADD CONSTRAINT layout_is_key_split_or_citus CHECK (layout IN ('key', 'split', 'citus')),
    ADD CONSTRAINT servers_come_with_a_layout CHECK ((servers IS NULL) = (layout IS NULL OR layout = 'citus'));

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
        WHERE p.spec = spec_name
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
        EXECUTE format('CREATE CONSTRAINT TRIGGER %I AFTER %s ON predrel.%I INITIALLY DEFERRED
                        FOR EACH ROW WHEN (%s) EXECUTE FUNCTION predrel._keep_copies_in_step()',
                       concat('copy_', lower(t.column2)), t.column2, t.column1, t.column3);
    END LOOP;
END $$;

-- Detection and monitors for distributed specs

CREATE FUNCTION predrel._shard_detect(spec text, mode text, since timestamptz, until timestamptz, keys text[],
                                      as_of timestamptz, maybe boolean, max_solutions bigint)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_shard_detect';
COMMENT ON FUNCTION predrel._shard_detect IS 'on a shard: its solutions and its keys';
-- It has the arguments of predrel.episodes, which are one more.
CREATE FUNCTION predrel._shard_detect(spec text, since timestamptz, until timestamptz, keys text[], process text,
                                      mode text, as_of timestamptz, maybe boolean, max_solutions bigint)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_shard_episodes';
COMMENT ON FUNCTION predrel._shard_detect(text, timestamptz, timestamptz, text[], text, text, timestamptz, boolean,
                                          bigint) IS 'on a shard: its episodes and its keys';
-- The shards of Citus have no copies. These two are given one, and then the arguments of the two above.
CREATE FUNCTION predrel._shard_detect_given(definition jsonb, sources regclass[], spec text, mode text,
                                            since timestamptz, until timestamptz, keys text[], as_of timestamptz,
                                            maybe boolean, max_solutions bigint)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_shard_detect_given';
COMMENT ON FUNCTION predrel._shard_detect_given IS 'on a shard: the solutions of a definition in its tables';
CREATE FUNCTION predrel._shard_detect_given(definition jsonb, sources regclass[], spec text, since timestamptz,
                                            until timestamptz, keys text[], process text, mode text,
                                            as_of timestamptz, maybe boolean, max_solutions bigint)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict, payload bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_shard_episodes_given';
COMMENT ON FUNCTION predrel._shard_detect_given(jsonb, regclass[], text, timestamptz, timestamptz, text[], text, text,
                                                timestamptz, boolean, bigint)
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

-- A shard's table has another name than the source, which the expressions may use.
CREATE FUNCTION predrel._definition_for_shards(spec_name text) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT d - '{servers,layout}'::text[] || jsonb_build_object('processes', (
        SELECT jsonb_agg(p || jsonb_build_object('alias', relname) ORDER BY place)
        FROM jsonb_array_elements(d -> 'processes') WITH ORDINALITY a(p, place)
        LEFT JOIN pg_class ON oid = (p ->> 'source')::oid))
    FROM predrel._definition(spec_name) d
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
                'SELECT * FROM predrel._shard_detect(%L, NULL, NULL, NULL, %L, NULL, false, 0)', spec_name, keys))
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
    RETURN (SELECT coalesce(sum(result::bigint) FILTER (WHERE function_name IN ('advance', 'drain', 'refresh')), 0)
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
        PERFORM predrel._check_parts(spec, lower(layout) = 'key');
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

CREATE FUNCTION predrel._fields(relation regclass) RETURNS text[] LANGUAGE sql STABLE
RETURN ARRAY(SELECT attname::text FROM pg_attribute
             WHERE attrelid = relation AND attnum > 0 AND attname NOT IN ('spec', 'name', 'dropped_source')
             ORDER BY attnum);
COMMENT ON FUNCTION predrel._fields IS 'the columns of a spec table that a definition can give';

CREATE FUNCTION predrel._source_named(source text, path text) RETURNS oid
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    unused text := set_config('search_path', path, true);
    found_source pg_catalog.oid := pg_catalog.regclassin(pg_catalog.textout(source));
BEGIN
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    RETURN found_source;
END $$;
COMMENT ON FUNCTION predrel._source_named IS 'the table that a name means under a search path';

CREATE FUNCTION predrel._defined_processes(spec_name text, definition jsonb, path text) RETURNS predrel.process[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    defaults jsonb := jsonb_build_object('source', definition -> 'source', 'stamp', definition -> 'stamp',
                                         'key', definition -> 'key', 'id', definition -> 'id');
    process_name text;
    fields jsonb;
    processes predrel.process[] := '{}';
BEGIN
    IF jsonb_typeof(definition -> 'processes') IS DISTINCT FROM 'object' THEN
        RAISE 'the definition of spec "%" needs an object "processes"', spec_name
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Write it like {"processes": {"hot": {"holds": "temp > 50"}}}.';
    END IF;
    FOR process_name, fields IN SELECT * FROM jsonb_each(definition -> 'processes') LOOP
        fields := CASE jsonb_typeof(fields) WHEN 'string' THEN jsonb_build_object('formula', fields) ELSE fields END;
        PERFORM predrel._check_fields(fields, predrel._fields('predrel.process'), format('process "%s"', process_name));
        IF fields ->> 'formula' IS NULL THEN
            fields := defaults || fields;
            IF fields ->> 'source' IS NULL OR fields ->> 'stamp' IS NULL THEN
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

-- Of the ordinals, only their order counts.
CREATE FUNCTION predrel._has_parts(spec_name text, processes predrel.process[], relations predrel.relation[])
RETURNS boolean LANGUAGE sql STABLE
RETURN ARRAY(SELECT to_jsonb(p) - 'ordinal' FROM unnest(processes) p)
       = ARRAY(SELECT to_jsonb(p) - 'ordinal' FROM predrel.process p WHERE spec = spec_name
               ORDER BY ordinal, name COLLATE "C")
   AND ARRAY(SELECT to_jsonb(r) FROM unnest(relations) r ORDER BY 1)
       = ARRAY(SELECT to_jsonb(r) FROM predrel.relation r WHERE spec = spec_name ORDER BY 1);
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
BEGIN
    IF spec_name IS NULL OR definition IS NULL THEN
        RAISE '% must not be NULL', CASE WHEN spec_name IS NULL THEN 'spec' ELSE 'definition' END
            USING ERRCODE = 'null_value_not_allowed', HINT = 'To remove a spec, delete its row of predrel.spec.';
    END IF;
    PERFORM predrel._check_fields(definition,
        predrel._fields('predrel.spec') || '{processes,relations,source,stamp,key,id}'::text[],
        format('spec "%s"', spec_name));
    processes := predrel._defined_processes(spec_name, definition, path);
    relations := predrel._defined_relations(spec_name, definition);

    -- Without a lock, two calls at once would each add their relations.
    PERFORM predrel._lock_spec(name, owner) FROM predrel.spec WHERE name = spec_name;
    SELECT * INTO stored FROM predrel.spec WHERE name = spec_name;
    IF NOT FOUND THEN
        INSERT INTO predrel.spec (name, search_path) VALUES (spec_name, default_path) RETURNING * INTO stored;
    END IF;
    wanted := jsonb_populate_record(stored, '{"pattern": null, "mode": "all", "within": null, "servers": null,
                                              "layout": null}' || jsonb_strip_nulls(definition));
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
    UPDATE predrel.spec s
    SET (pattern, mode, within, owner, search_path, time_zone, date_style, servers, layout)
        = (wanted.pattern, wanted.mode, wanted.within, wanted.owner, wanted.search_path, wanted.time_zone,
           wanted.date_style, wanted.servers, wanted.layout)
    WHERE name = spec_name AND to_jsonb(s) <> to_jsonb(wanted);
    PERFORM predrel.validate(spec_name);
    RETURN NOT has_parts OR to_jsonb(stored) <> to_jsonb(wanted);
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
        'processes', (SELECT jsonb_object_agg(name, fields || jsonb_build_object(
                          'ordinal', CASE WHEN NOT go_by_name THEN place END))
                      FROM (SELECT *, bool_and(place = place_by_name) OVER () AS go_by_name
                            FROM (SELECT name, row_number() OVER (ORDER BY ordinal, name COLLATE "C") AS place,
                                         row_number() OVER (ORDER BY name COLLATE "C") AS place_by_name,
                                         to_jsonb(p) - '{spec,name,dropped_source}'::text[] || jsonb_build_object(
                                             'source', coalesce(predrel._qualified_name(source), dropped_source),
                                             'sampled', nullif(sampled, false),
                                             'absent', nullif(absent, false)) AS fields
                                  FROM predrel.process p WHERE p.spec = s.name) placed) compared),
        'relations', (SELECT jsonb_agg(to_jsonb(r) - 'spec' ORDER BY r::text COLLATE "C")
                      FROM predrel.relation r WHERE r.spec = s.name)));
END $$;
COMMENT ON FUNCTION predrel.definition IS 'a spec as one value, from which predrel.define makes it again';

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
-- CREATE INDEX needs it. The event trigger predrel_live_guard allows nothing more.
GRANT CREATE ON SCHEMA predrel_live TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON predrel.spec, predrel.process, predrel.relation TO PUBLIC;
GRANT SELECT, USAGE ON predrel.process_ordinal_seq TO PUBLIC;
GRANT SELECT ON predrel.progress, predrel.missed, predrel.status, predrel._monitor, predrel._monitor_id_seq,
    predrel._dismissal TO PUBLIC;

REVOKE EXECUTE ON FUNCTION predrel.start_worker, predrel.stop_worker, predrel._forget_dropped_sources,
    predrel._claim_spec, predrel._add_live_table, predrel._add_live_view, predrel._drop_triggers,
    predrel._drop_stray_triggers, predrel._place_triggers, predrel._stop_writers, predrel._add_monitor,
    predrel._remove_monitor, predrel._renew_monitor, predrel._clear_missed, predrel._note_edit, predrel._note_restore,
    predrel._revoke_defaults, predrel._place_live_view, predrel._clear_covered, predrel._set_maintenance,
    predrel._fit_live_table, predrel._place_guards, predrel._drop_guards, predrel._cure_miss, predrel._prune,
    predrel._fire_always, predrel._arm_chunks, predrel._review_chunks, predrel._lose_chunk, predrel._drop_trigger
FROM PUBLIC;

DROP PROCEDURE predrel._operator;
