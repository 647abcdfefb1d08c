"""No role gets, through predrel, what it could not get without."""
from support import harness
from support.fire import FireTest, live_starts, store_spec, write

# Whatever runs one of these as another role than its author is caught. They also give wrong answers.
TRAPS = """
CREATE SCHEMA trap;
GRANT USAGE ON SCHEMA trap TO PUBLIC;
CREATE FUNCTION trap.spring() RETURNS void LANGUAGE plpgsql AS $$BEGIN RAISE 'trapped as %', current_user; END$$;
DO $$
DECLARE
    f record;
BEGIN
    FOR f IN SELECT DISTINCT ON (proname, proargtypes) proname, oidvectortypes(proargtypes) AS types,
        prorettype::regtype
             FROM pg_proc p WHERE pronamespace = 'pg_catalog'::regnamespace AND prokind = 'f' AND NOT EXISTS (
                 SELECT FROM pg_type WHERE oid = ANY (proargtypes::oid[] || prorettype) AND typtype = 'p')
               AND proname ~
                   '^(pg_has|to_|current_|lower|md5|quote|set_|split|starts|strpos|clock|convert|getdata|pg_part)'
    LOOP
        EXECUTE format('CREATE FUNCTION trap.%I(%s) RETURNS %s LANGUAGE plpgsql AS %L',
                       f.proname, f.types, f.prorettype, 'BEGIN PERFORM trap.spring(); END');
    END LOOP;
    FOR f IN SELECT * FROM unnest('{=,<>,<,<=,>=}'::text[]) symbol,
                  unnest('{text,name,oid,int4,int8,jsonb,timestamptz,anyarray}'::text[]) type
    LOOP
        EXECUTE format('CREATE OR REPLACE FUNCTION trap.compare(%1$s, %1$s) RETURNS boolean LANGUAGE plpgsql AS %2$L;
                        CREATE OPERATOR trap.%3$s (LEFTARG = %1$s, RIGHTARG = %1$s, FUNCTION = trap.compare)',
                       f.type, 'BEGIN PERFORM trap.spring(); END', f.symbol);
    END LOOP;
    FOR f IN SELECT * FROM unnest('{trap,pg_temp}'::text[]) schema,
                  unnest('{text,regclass,regrole,oid,jsonb,int8,pg_class,pg_trigger,pg_namespace,pg_inherits,
                           pg_extension,pg_stat_activity,spec,process,_monitor}'::text[]) name
    LOOP
        EXECUTE format('CREATE VIEW %s.%s AS SELECT trap.spring() IS NULL AS sprung', f.schema, f.name);
    END LOOP;
END $$;
SET search_path = pg_temp, trap, public, pg_catalog"""
OURS = "OPERATOR(pg_catalog.=) 'fire'"


class Roles(FireTest):
    def setUp(self):
        super().setUp()
        self.other = self.other_role("sensor")

    def test_every_function_and_trigger_under_a_search_path_of_traps(self):
        """The spec was stored with a clean path, so nothing at all may be found on this one."""
        sql = self.connect()
        sql(TRAPS)
        with self.assertFails("P0001", "trapped as analyst"):
            sql("SELECT 1 = 1")
        alarm = ("INSERT INTO reading SELECT 'lab', s, 'epoch'::pg_catalog.timestamptz + %s * interval '1 s', %s "
                 "FROM unnest(ARRAY['temp', 'smoke']) s")
        sql(alarm, 1, 1)
        calls = ["monitor('fire', notify => true)", "validate('fire')", "detect('fire')", "explain('fire')",
                 "intervals('fire', 'hot')", "timeline('fire')", "create_view('fire', 'public.fires')", "drain('fire')",
                 "match('a', $$SELECT 'a' AS process, now() AS stamp$$)", "advance('fire', 'epoch')", "refresh('fire')",
                 "trust('sensor')", "distribute('fire', NULL)", "unmonitor('fire')",
                 "monitor('fire', triggers => false)",
                 "feed('fire', 'hot', now(), holds => true, key => 'hall')", "unmonitor('fire')",
                 "monitor('fire', queued => true)", "status", "missed", "progress", "episodes('fire')",
                 "match_episodes('a', 'SELECT now() AS stamp, true AS a')", "definition('fire')",
                 "define('fire', predrel.definition('fire'))",
                 """define('peaks', '{"search_path": "public", "source": "reading", "stamp": "at", "processes": {
                    "x": {"value": "value"}, "a": {"formula": "x > 0", "measures": {"peak": "max(x)"}}}}')""",
                 "create_view('peaks', 'public.peaks')", "maintain('peaks', changes => true)", "take_changes('peaks')",
                 "refresh('peaks', 'epoch')", "retire('peaks', NULL)", "take_all_changes()", "journal('peaks')",
                 "acknowledge('peaks', 1)", "shelve('peaks', NULL, now())", "alarms", "samples('peaks', 'x')",
                 "maintain('fire')", "maintain('fire', history => '1 h', changes => true)"]
        for call in calls:
            sql(f"SELECT * FROM predrel.{call}")
        sql(alarm, 2, 0)
        sql(alarm, 0, 1)
        sql(alarm, 10 ** 10, 1)
        sql("DELETE FROM predrel_live.peaks; DELETE FROM reading WHERE value > 0; TRUNCATE predrel_live.fire")
        self.assertEqual(sql("SELECT * FROM predrel.missed"), [])
        sql("TRUNCATE reading")
        sql(f"UPDATE predrel.spec SET within = '1 h' WHERE name {OURS}; UPDATE predrel.process SET name = name;"
            "INSERT INTO predrel.relation (spec, a, b) VALUES ('fire', 'hot', 'smoky'); SELECT predrel.refresh('fire');"
            "SELECT predrel.refresh('fire'); ALTER TABLE reading ALTER value TYPE real; TABLE fires; TABLE peaks;"
            "CREATE INDEX ON predrel_live.fire (key); DROP TABLE reading; DELETE FROM predrel.spec")
        public = self.sql("SELECT proname FROM pg_proc WHERE pronamespace = 'predrel'::regnamespace "
                          "AND provolatile <> 'i' AND proname !~ '^_|worker'")
        self.assertLessEqual({name for name, in public}, {call.split("(")[0] for call in calls})

    def test_every_function_that_lends_rights_pins_its_path(self):
        self.assertEqual(self.sql("""SELECT proname FROM pg_proc p JOIN pg_language l ON l.oid = prolang
                                     WHERE pronamespace = 'predrel'::regnamespace
                                       AND proname NOT IN ('_note_restore', '_copy_in')
                                       AND (prosecdef OR (lanname IN ('sql', 'plpgsql') AND prosqlbody IS NULL))
                                       AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false)"""),
                         [])

    def test_inheriting_a_role_is_not_enough_to_run_code_as_it(self):
        self.require_version(16)
        self.admin("GRANT analyst TO sensor WITH INHERIT TRUE, SET FALSE")
        self.addCleanup(self.admin, "REVOKE analyst FROM sensor")
        store_spec(self.other, "theirs")
        for command in ("UPDATE predrel.spec SET owner = 'analyst' WHERE name = 'theirs'",
                        "UPDATE predrel.process SET holds = 'true' WHERE spec = 'fire'",
                        "SELECT predrel.monitor('fire')"):
            with self.assertFails("42501", "SET ROLE"):
                self.other(command)

    def test_the_superusers_default_privileges_open_nothing(self):
        self.admin("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO sensor")
        self.addCleanup(self.admin, "ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM sensor")
        self.admin("DROP EXTENSION predrel CASCADE; CREATE EXTENSION predrel")
        store_spec(self.sql)
        self.monitor()
        for command in ("TABLE predrel_live.fire", "TABLE predrel._state", "DELETE FROM predrel._monitor",
                        "TRUNCATE predrel._spec"):
            with self.assertFails("42501"):
                self.other(command)

    def test_a_live_table_is_not_taken_over_with_another_roles_triggers(self):
        self.monitor()
        self.on_solution("BEGIN RAISE 'running as %', current_user; END")
        self.sql("DELETE FROM predrel.spec")
        store_spec(self.admin)
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        with self.assertFails("42P07", "belongs to analyst"):
            self.admin("SELECT predrel.monitor('fire')")

    def test_others_objects_make_no_monitor_stale(self):
        self.sql("CREATE TYPE workplace AS ENUM ('lab'); UPDATE predrel.process SET key = 'room::workplace'")
        self.monitor()
        trigger = self.sql.value("SELECT tgname FROM pg_trigger WHERE tgrelid = 'reading'::regclass")
        self.other(f"""CREATE TYPE pg_temp.place AS ENUM ('a'); ALTER TYPE place RENAME VALUE 'a' TO 'b';
                       CREATE TEMP TABLE mine (); CREATE TRIGGER {trigger} AFTER INSERT ON mine FOR EACH ROW
                       EXECUTE FUNCTION predrel._collect('fire', '1'); ALTER TABLE mine DISABLE TRIGGER USER""")
        self.sql("CREATE TYPE place AS ENUM ('a'); ALTER TYPE place RENAME VALUE 'a' TO 'b'")
        self.assertEqual(self.status("stale"), (False,))

    def test_no_role_can_lock_the_specs(self):
        for table in "spec", "process", "relation", "_spec", "_caller", "_monitor", "trusted_owner":
            for mode in "ACCESS EXCLUSIVE", "SHARE":
                with self.assertFails("42501"):
                    self.other(f"DO 'BEGIN LOCK predrel.{table} IN {mode} MODE; END'")

    def test_a_function_that_only_has_the_same_name_makes_no_monitor_stale(self):
        self.sql("""CREATE FUNCTION twice(float8) RETURNS float8 IMMUTABLE RETURN 2 * $1;
                    SELECT predrel.define('peak', '{"source": "reading", "stamp": "at", "processes": {
                        "x": {"value": "value"}, "a": {"formula": "twice(x) > 0", "measures": {"peak": "max(x)"}}}}');
                    SELECT predrel.maintain('peak')""")
        for name in "max", "twice":
            self.other(f"CREATE FUNCTION pg_temp.{name}(text, text) RETURNS int RETURN 1")
        self.assertEqual(self.sql("SELECT stale FROM predrel.status"), [(False,)])
        self.sql("CREATE OR REPLACE FUNCTION twice(float8) RETURNS float8 IMMUTABLE RETURN -$1")
        self.assertEqual(self.sql("SELECT stale FROM predrel.status"), [(True,)])

    def test_locks_on_the_rows_of_a_spec_hold_up_no_drop_and_no_monitor(self):
        self.monitor()
        self.sql("CREATE TABLE spare (LIKE reading); CREATE TABLE unrelated (); SET lock_timeout = '5 s'")
        self.addCleanup(self.sql, "RESET lock_timeout")
        store_spec(self.sql, "spare", "spare")
        self.sql("GRANT SELECT ON reading, spare TO sensor")
        self.other("BEGIN; SELECT FROM predrel.spec FOR UPDATE; SELECT FROM predrel.process FOR UPDATE")
        self.sql("SELECT predrel.refresh('fire'), predrel.unmonitor('fire'), predrel.monitor('fire'); DROP TABLE spare")
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.sql("DROP TABLE unrelated")
        self.other("ROLLBACK")
        with self.assertFails("42P01", "no longer exists"):
            self.sql("SELECT predrel.detect('spare')")
        self.sql("CREATE TABLE later (); DROP TABLE later")
        self.assertEqual(self.sql("SELECT DISTINCT source FROM predrel.process WHERE spec = 'spare'"), [(None,)])
        self.assertLiveEqualsBatch(1, 1)

    def test_an_error_from_the_live_table_shows_a_writer_no_values(self):
        self.sql("GRANT INSERT ON reading TO sensor")
        self.monitor()
        write(self.sql, "vault temp 1 1")
        for check, state in ("key <> 'vault'", "23514"), ("key::int > 0", "22P02"):
            self.sql(f"ALTER TABLE predrel_live.fire ADD CONSTRAINT rule CHECK ({check})")
            with self.assertRaises(harness.psycopg2.Error) as caught:
                write(self.other, "vault smoke 1 1")
            self.assertEqual(caught.exception.pgcode, state)
            self.assertNotIn("vault", str(caught.exception))
            with self.assertFails(state, "vault"):
                write(self.sql, "vault smoke 1 1")
            self.sql("ALTER TABLE predrel_live.fire DROP CONSTRAINT rule")

    def test_the_owner_can_index_its_live_table_but_put_nothing_beside_it(self):
        self.monitor()
        self.sql("CREATE INDEX CONCURRENTLY ON predrel_live.fire USING gist (span)")
        self.sql("""INSERT INTO predrel_live.fire (span, spans, ids, verdict)
                    SELECT intervalts(now()), '{}', '{}', 'yes' FROM generate_series(1, 2);
                    CREATE FUNCTION squat() RETURNS int LANGUAGE plpgsql
                    AS $$BEGIN CREATE TABLE IF NOT EXISTS predrel_live.taken (); RETURN 1; END$$""")
        with self.assertFails("23505"):
            self.sql("CREATE UNIQUE INDEX CONCURRENTLY ON predrel_live.fire (verdict)")
        self.sql("DROP INDEX predrel_live.fire_verdict_idx")
        with self.assertFails("42501", "predrel_live"):
            self.sql("ALTER TABLE predrel_live.fire ADD squatter int DEFAULT squat()")
        self.sql("DELETE FROM predrel_live.fire")
        self.sql("ALTER TABLE predrel_live.fire ADD UNIQUE (key, span), ADD note text; GRANT ALL ON predrel_live.fire "
                 "TO sensor;"
                 "COMMENT ON TABLE predrel_live.fire IS 'fires'; CREATE FUNCTION mine() RETURNS int RETURN 1")
        for command in ("CREATE TABLE predrel_live.other ()", "SELECT INTO predrel_live.other",
                        "EXPLAIN ANALYZE CREATE TABLE predrel_live.other AS SELECT",
                        "CREATE FUNCTION predrel_live.lower(int) RETURNS int RETURN 1",
                        "ALTER FUNCTION mine SET SCHEMA predrel_live", "CREATE DOMAIN predrel_live.text AS int"):
            with self.assertFails("42501", "permission denied for schema predrel_live"):
                self.sql(command)
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.assertEqual(live_starts(self.sql), [("lab", [1, 1])])

    def test_nothing_can_be_moved_in_beside_the_live_tables(self):
        for kind, rest in ("TABLE", "()"), ("VIEW", "AS SELECT"), ("SEQUENCE", ""), ("MATERIALIZED VIEW", "AS SELECT"):
            with self.assertFails("42501", "permission denied for schema predrel_live"):
                self.sql(f"CREATE {kind} mine {rest}; ALTER {kind} mine SET SCHEMA predrel_live")
        self.admin(f"GRANT CREATE ON DATABASE {self.database} TO analyst")
        for command in ("CREATE EXTENSION tcn SCHEMA predrel_live",
                        "SET LOCAL search_path = predrel_live; CREATE EXTENSION tcn"):
            with self.assertFails("42501", "permission denied for schema predrel_live"):
                self.sql(command)

    def test_another_roles_table_is_never_written(self):
        self.monitor()
        self.on_solution("BEGIN RAISE 'running as %', current_user; END")
        self.sql("ALTER TABLE predrel_live.fire RENAME TO theirs; GRANT ALL ON predrel_live.theirs TO PUBLIC")
        self.admin("ALTER TABLE predrel_live.theirs OWNER TO sensor")
        self.addCleanup(self.admin, "DROP TABLE predrel_live.fire")
        self.other("GRANT ALL ON ALL SEQUENCES IN SCHEMA predrel_live TO PUBLIC;"
                   "ALTER TABLE predrel_live.theirs RENAME TO fire")
        self.assertEqual(self.status("stale"), (True,))
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.assertWarned("monitor broken")
        with self.assertFails("42P07", "belongs to sensor"):
            self.sql("SELECT predrel.refresh('fire')")

    def test_a_live_table_that_its_owner_may_not_write(self):
        self.monitor()
        for count, (change, undo) in enumerate([
                ("REVOKE INSERT ON predrel_live.fire FROM analyst", "GRANT INSERT ON predrel_live.fire TO analyst"),
                ("ALTER TABLE predrel_live.fire OWNER TO sensor", "ALTER TABLE predrel_live.fire OWNER TO analyst")]):
            self.admin(change)
            self.assertEqual(self.status("stale"), (True,))
            write(self.sql, f"room{count} temp 1 1; room{count} smoke 1 1")
            self.assertWarned("monitor broken")
            self.admin(undo)
            self.assertRefreshCures(count + 1)
