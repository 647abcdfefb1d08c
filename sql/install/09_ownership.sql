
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
