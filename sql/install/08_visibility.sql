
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
