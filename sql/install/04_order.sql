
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
