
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
