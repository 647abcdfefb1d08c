-- Does to the table `log` what TimescaleDB does to a hypertable with chunks of a day.

CREATE FUNCTION copy_triggers(chunk regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    command text;
BEGIN
    FOR command IN SELECT pg_get_triggerdef(oid) FROM pg_trigger t
                   WHERE tgrelid = 'public.log'::regclass AND tgfoid = 'predrel._collect'::regproc
                     AND NOT EXISTS (SELECT FROM pg_trigger
                                     WHERE (tgrelid, tgname, tgargs) = (chunk, t.tgname, t.tgargs))
    LOOP
        EXECUTE replace(replace(command, 'public.log', chunk::text), 'CREATE', 'CREATE OR REPLACE');
    END LOOP;
END $$;

CREATE FUNCTION attach(chunk regclass, day timestamptz) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s ADD CHECK (at >= %L AND at < %L), INHERIT log', chunk, day, day + interval '24 h');
    PERFORM copy_triggers(chunk);
END $$;

CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    day timestamptz := date_trunc('day', NEW.at, 'UTC');
    chunk text := format('day_%s', extract(epoch FROM day)::int / 86400);
BEGIN
    IF to_regclass(chunk) IS NULL THEN
        EXECUTE format('CREATE TABLE %I (value float8, at timestamptz, point text, unit text)', chunk);
        PERFORM attach(chunk::regclass, day);
    END IF;
    EXECUTE format('INSERT INTO %I (value, at, point, unit) VALUES ($1.value, $1.at, $1.point, $1.unit)', chunk)
    USING NEW;
    RETURN NULL;
END $$;
CREATE TRIGGER route BEFORE INSERT ON log FOR EACH ROW EXECUTE FUNCTION route();
ALTER TABLE log ENABLE ALWAYS TRIGGER route;

CREATE FUNCTION pass_on_triggers() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM public.copy_triggers(inhrelid) FROM pg_inherits, pg_event_trigger_ddl_commands()
    WHERE inhparent = 'public.log'::regclass AND object_identity LIKE '% on public.log';
END $$;
