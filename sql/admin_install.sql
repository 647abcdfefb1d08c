\i sql/fixtures/begin.sql
\set SHOW_CONTEXT never
DROP EXTENSION predrel;
SELECT nspname FROM pg_namespace WHERE nspname LIKE 'predrel%';
CREATE SCHEMA predrel;
CREATE EXTENSION predrel SCHEMA predrel; \echo :SQLSTATE
DROP SCHEMA predrel;
-- Overloads that someone left in the extension's schema are neither run nor built in.
CREATE SCHEMA "Time types";
DO $$
DECLARE
    name text;
    arguments text;
BEGIN
    FOREACH name IN ARRAY '{format, concat, ltrim, lower, quote_ident, to_regrole, unnest, string_agg, starts_with, split_part, current_setting,
                            regexp_replace, octet_length, pg_has_role, pg_extension_config_dump}'::text[] LOOP
        FOREACH arguments IN ARRAY ARRAY['text', 'name', 'name[]', 'text, text', 'oid, text', 'text, text, text', 'text, text, text, text'] LOOP
            EXECUTE format('CREATE FUNCTION "Time types".%I(%s) RETURNS text LANGUAGE plpgsql AS %L', name, arguments, 'BEGIN RAISE ''trapped''; END');
        END LOOP;
    END LOOP;
END $$;
CREATE EXTENSION predrel SCHEMA "Time types";
SELECT pg_describe_object(classid, objid, objsubid) FROM pg_depend d JOIN pg_proc p ON d.refclassid = 'pg_proc'::regclass AND d.refobjid = p.oid
WHERE p.prosrc LIKE '%trapped%';
-- Specs work although the types are not on the search path.
\i sql/fixtures/fire.sql
SELECT predrel.create_view('fire', 'fires');
SELECT key, pg_typeof(span), hot OPERATOR("Time types".&&) smoky AS intersects, predrel.relate(hot, smoky) FROM fires;
-- The tables can be edited under a publication.
SET LOCAL client_min_messages = error;
CREATE PUBLICATION regress_everything FOR ALL TABLES;
DELETE FROM predrel.spec;
\set VERBOSITY terse
DROP EXTENSION predrel;
DROP EXTENSION predrel CASCADE;
SELECT to_regclass('fires') AS view, count(*) AS readings FROM reading;
ROLLBACK;
