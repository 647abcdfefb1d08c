"""A monitor runs as its spec's owner, with that role's rights and the spec's settings."""
from support.fire import FireTest, live_starts, store_spec, write


class LivePrivileges(FireTest):
    def setUp(self):
        super().setUp()
        self.other = self.other_role("sensor")

    def test_a_writer_needs_only_insert_and_lends_no_rights(self):
        self.sql("""CREATE FUNCTION is_high(float8) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
                        SELECT $1 > 0.5 AND current_user = 'analyst' AND set_config('work_mem', '1MB', false) <> '' $$;
                    UPDATE predrel.process SET holds = 'is_high(value)', id = $$at::date$$;
                    GRANT INSERT ON reading TO sensor; CREATE SCHEMA trap; GRANT USAGE ON SCHEMA trap TO sensor;
                    CREATE FUNCTION trap.is_high(float8) RETURNS boolean LANGUAGE sql RETURN false""")
        self.monitor()
        self.other("SET search_path = trap, public; SET timezone = 'Etc/GMT+5'; SET datestyle = German")
        write(self.other, "lab temp 1 1; lab smoke 1 1")
        self.assertLiveEqualsBatch(1, 1)
        self.assertEqual(self.other("SHOW work_mem"), [("4MB",)])

    def test_others_can_neither_steer_nor_read_it(self):
        self.monitor()
        write(self.sql, "lab temp 2 1")
        write(self.sql, "lab temp 1 1")
        for call in ("refresh('fire')", "unmonitor('fire')", "monitor('fire')", "drain('fire')",
                     "advance('fire', now())", "feed('fire', 'hot', now())", "_remove_monitor('fire')",
                     "start_worker()", "stop_worker()"):
            with self.assertFails("42501"):
                self.other(f"SELECT predrel.{call}")
        for table in "predrel_live.fire", "predrel._state", "predrel._missed", "predrel._queue":
            with self.assertFails("42501"):
                self.other(f"TABLE {table}")
        self.assertEqual(self.other("SELECT 1 FROM predrel.missed UNION ALL SELECT 1 FROM predrel.status"), [])

    def test_a_warning_shows_a_writer_no_values(self):
        self.sql("UPDATE predrel.process SET holds = '1 / value > 0.5'; GRANT UPDATE (value) ON reading TO sensor")
        self.monitor()
        write(self.sql, "vault temp 1 1")
        self.other("UPDATE reading SET value = 0")
        self.assertNotIn("vault", "".join(self.other.notices))
        self.assertWarned("is stale", self.other)
        self.assertIn("vault", self.sql.value("SELECT detail FROM predrel.missed"))

    def test_its_trigger_does_not_work_on_another_table(self):
        self.monitor()
        name = self.sql.value("SELECT tgname FROM pg_trigger WHERE tgrelid = 'reading'::regclass")
        self.other(f"""CREATE TEMP TABLE mine (room text, sensor text, at timestamptz, value float8);
                       CREATE TRIGGER {name} AFTER INSERT ON mine FOR EACH ROW
                       EXECUTE FUNCTION predrel._collect('fire', '1')""")
        write(self.other, "lab temp 1 1", "mine")
        self.assertEqual(self.sql("SELECT keys, stale FROM predrel.status"), [(0, False)])
        self.other("BEGIN; LOCK mine")
        self.sql("SET LOCAL lock_timeout = '10 s'; SELECT predrel.unmonitor('fire')")
        self.assertEqual(self.other("SELECT tgname FROM pg_trigger WHERE tgrelid = 'mine'::regclass"), [(name,)])

    def test_the_owner_sees_no_more_than_it_could_select(self):
        store_spec(self.other, "theirs")
        start = "SELECT predrel.monitor('theirs')"
        self.sql("GRANT SELECT (room, sensor, at) ON reading TO sensor")
        with self.assertFails("42501", "reading"):
            self.other(start)
        self.sql("GRANT SELECT (value) ON reading TO sensor")
        with self.assertFails("42501", "TRIGGER"):
            self.other(start)
        self.sql("GRANT TRIGGER ON reading TO sensor")
        self.other(start)
        self.addCleanup(self.other, "DELETE FROM predrel.spec WHERE name = 'theirs'; DROP TABLE predrel_live.theirs")
        write(self.sql, "lab temp 1 1; lab smoke 1 1")

        for room, change, undo in [
                ("hall", "REVOKE SELECT (value) ON reading FROM sensor", "GRANT SELECT (value) ON reading TO sensor"),
                ("shed", "ALTER TABLE reading ENABLE ROW LEVEL SECURITY", "SELECT")]:
            self.sql(change)
            write(self.sql, f"{room} temp 1 1; {room} smoke 1 1")
            self.assertWarned("is stale")
            self.sql(undo)
            self.assertNotIn(room, str(self.other("TABLE predrel.missed")))
        self.assertEqual(live_starts(self.other, "theirs"), [("lab", [1, 1])])
        with self.assertFails("0A000", "row security"):
            self.other("SELECT predrel.refresh('theirs')")

    def test_a_dropped_owner(self):
        self.admin("CREATE ROLE leaver; GRANT ALL ON reading TO leaver; UPDATE predrel.spec SET owner = 'leaver';"
                   "SELECT predrel.monitor('fire'); ALTER ROLE leaver RENAME TO left_already")
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.admin("REASSIGN OWNED BY left_already TO analyst; DROP OWNED BY left_already; DROP ROLE left_already")
        write(self.sql, "hall temp 1 1; hall smoke 1 1")
        self.assertWarned("is stale")
        self.assertIn("no longer exists", self.admin.value("SELECT detail FROM predrel.missed"))
        self.admin("UPDATE predrel.spec SET owner = 'analyst'")
        self.assertEqual(self.sql.value("SELECT predrel.refresh('fire')"), 1)
        self.assertLiveEqualsBatch(1, 2)
