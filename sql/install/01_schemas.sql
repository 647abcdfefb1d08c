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
