"""Whatever happens around a monitor, it stays right or says that it is stale."""
import concurrent.futures
import shutil

from support import fire, harness
from support.fire import FireTest, live_starts, write


class Surroundings(FireTest):
    def test_triggers_on_the_internal_tables_fire(self):
        """pg_repack learns of changes that way."""
        self.admin("""CREATE TABLE seen (change text); GRANT ALL ON seen TO PUBLIC;
                      CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS
                          $$BEGIN INSERT INTO public.seen VALUES (TG_OP || ' ' || TG_TABLE_NAME); RETURN NULL; END$$""")
        self.addCleanup(self.admin, "DROP TABLE seen; DROP FUNCTION see CASCADE")
        self.monitor()
        for table in "_state", "_monitor":
            self.admin(f"CREATE TRIGGER see AFTER UPDATE OR DELETE ON predrel.{table} FOR EACH ROW EXECUTE FUNCTION "
                       "see()")
        write(self.sql, "lab temp 1 0")
        self.assertLiveEqualsBatch(2, 0)
        self.assertCountEqual(self.sql("TABLE seen"), [("UPDATE _state",), ("UPDATE _monitor",), ("DELETE _state",)])

    def test_pg_repack_under_writes(self):
        if not shutil.which("pg_repack") or not self.sql("SELECT 1 FROM pg_available_extensions WHERE name = "
                                                         "'pg_repack'"):
            self.skipTest("pg_repack is not installed")
        self.admin("CREATE EXTENSION pg_repack")
        self.addCleanup(self.admin, "DROP EXTENSION pg_repack")
        self.monitor()
        time = 0
        with concurrent.futures.ThreadPoolExecutor() as pool:
            repacking = pool.submit(lambda: [harness.run("pg_repack", "-d", self.database) for _ in range(3)])
            while not repacking.done():
                time += 1
                write(self.sql, f"{time % 7} temp {time} {time // 7 % 2}; {time % 7} smoke {time} {time // 14 % 2}; "
                                f"other temp {time} 0")
            self.assertIn("predrel._state", repacking.result()[0])
        self.assertGreater(fire.assert_live_equals_batch(self, self.sql, time), 3)

    def test_triggers_that_no_longer_fire_in_the_replica_role(self):
        self.monitor()
        self.admin("ALTER TABLE reading DISABLE TRIGGER ALL; ALTER TABLE reading ENABLE TRIGGER ALL")
        self.assertEqual(self.status("stale"), (True,))
        self.sql("SELECT predrel.refresh('fire')")
        replica = self.connect(harness.SUPERUSER)
        replica("SET session_replication_role = replica")
        write(replica, "lab temp 1 1; lab smoke 1 1")
        self.assertLiveEqualsBatch(1, 1)

    def test_a_partition_attached_in_the_replica_role(self):
        self.sql(f"CREATE TABLE parted ({fire.COLUMNS}) PARTITION BY LIST (room); UPDATE predrel.process SET source = "
                 "'parted'")
        self.monitor()
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.admin("SET LOCAL session_replication_role = replica; ALTER TABLE parted ATTACH PARTITION reading DEFAULT")
        self.assertRefreshCures(1)

    def test_columns_and_functions_that_change(self):
        self.sql("""CREATE FUNCTION is_high(v float8) RETURNS boolean IMMUTABLE RETURN v > 0.3;
                    ALTER TABLE reading ADD unused float8; UPDATE predrel.process SET holds = 'is_high(value)'""")
        self.monitor()
        write(self.sql, "lab temp 1 0.4; lab smoke 1 1")
        self.sql("""ALTER TABLE reading ALTER unused TYPE int, ADD IF NOT EXISTS value float8;
                    ALTER TABLE reading DROP unused;
                    CREATE OR REPLACE FUNCTION is_high(v text) RETURNS boolean RETURN true""")
        self.assertEqual(self.status("stale"), (False,))
        for change, count in [("ALTER TABLE reading ALTER value TYPE int", 0),
                              ("ALTER TABLE reading DROP value, ADD value float8 DEFAULT 1", 1),
                              ("ALTER TABLE reading RENAME value TO old; ALTER TABLE reading ADD value float8 "
                               "DEFAULT 0", 0),
                              ("CREATE OR REPLACE FUNCTION is_high(v float8) RETURNS boolean IMMUTABLE RETURN v < 0.3",
                               1)]:
            self.sql(change)
            self.assertWarned("is stale")
            self.assertRefreshCures(count)

    def test_a_generated_column_with_a_new_expression(self):
        self.require_version(17)
        self.sql("""ALTER TABLE reading ADD high boolean GENERATED ALWAYS AS (value > 0.5) STORED;
                    UPDATE predrel.process SET holds = 'high'""")
        self.monitor()
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.sql("ALTER TABLE reading ALTER high SET EXPRESSION AS (value > 5)")
        self.assertRefreshCures(0)

    def test_a_composite_key_whose_type_changes(self):
        self.sql("""CREATE TYPE wing AS ENUM ('east'); CREATE TYPE place AS (wing wing, floor int);
                    ALTER TABLE reading ALTER room TYPE place USING NULL""")
        self.monitor()
        write(self.sql, "(east,1) temp 1 1; (east,1) smoke 1 1")
        for change in "wing RENAME VALUE 'east' TO 'west'", "place ADD ATTRIBUTE door int":
            self.sql(f"ALTER TYPE {change}")
            self.assertRefreshCures(1)

    def test_a_label_that_is_renamed_and_added_again(self):
        self.sql("CREATE TYPE kind AS ENUM ('temp', 'smoke'); ALTER TABLE reading ALTER sensor TYPE kind USING NULL")
        self.monitor()
        writer = self.connect()
        write(writer, "lab temp 1 1")
        self.sql("ALTER TYPE kind RENAME VALUE 'smoke' TO 'haze'; ALTER TYPE kind ADD VALUE 'smoke'")
        write(writer, "lab smoke 1 1")
        self.assertEqual(live_starts(self.sql), [("lab", [1, 1])])
        self.assertRefreshCures(1)

    def test_a_writers_settings_change_nothing(self):
        self.sql("""CREATE TYPE place AS ENUM ('fires'); SET default_text_search_config = english;
                    UPDATE predrel.process SET key = 'room::place', id = 'quote_ident(room)',
                                               holds = $$to_tsvector(room) @@ 'fire'$$""")
        self.monitor()
        writer = self.connect()
        writer("SET default_text_search_config = simple; SET quote_all_identifiers = on")
        write(writer, "fires temp 1 1; fires smoke 1 1")
        self.assertLiveEqualsBatch(1, 1)
        self.sql("UPDATE predrel.process SET holds = $$value > current_setting('my.bound')::float8$$; SET my.bound = 1")
        with self.assertFails("0A000", "current_setting"):
            self.sql("SELECT predrel.refresh('fire')")

    def test_an_empty_search_path_is_not_a_restore(self):
        self.monitor()
        admin = self.connect(harness.SUPERUSER)
        admin("SET search_path = ''; UPDATE predrel.process SET holds = 'value > 5'")
        self.assertWarned("was edited", admin)
        with self.assertFails("42704", "does not exist"):
            admin("INSERT INTO predrel.relation (spec, a, b) VALUES ('orphan', 'a', 'b')")

    def test_only_a_superuser_can_pass_for_a_restore(self):
        self.monitor()
        self.admin("UPDATE predrel._monitor SET restored = true")
        writer = self.connect()
        writer("SELECT set_config('search_path', '', false); SET check_function_bodies = off; SET row_security = off")
        write(writer, "lab temp 1 1; lab smoke 1 1", "public.reading")
        self.assertLiveEqualsBatch(1, 1)

    def test_feed_keeps_an_uncertain_stamp(self):
        self.monitor("triggers => false")
        feed = ("SELECT spans[1]::text FROM predrel.feed('fire', %s, predrel.instant(to_timestamp(%s), "
                "to_timestamp(%s)),"
                "holds => true, key => 'lab')")
        self.assertEqual(self.sql(feed, "hot", 1, 3) + self.sql(feed, "smoky", 2, 2), [])
        self.sql("SELECT predrel.advance('fire', to_timestamp(9))")
        self.assertEqual(self.sql("SELECT predrel.start_latest(spans[1]) = to_timestamp(3) FROM predrel_live.fire"),
                         [(True,)])

    def test_keys_in_two_collations(self):
        if not self.sql("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'"):
            self.skipTest("this PostgreSQL has no ICU")
        self.sql("CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
                 "ALTER TABLE reading ADD loose text COLLATE any_case GENERATED ALWAYS AS (room) STORED")
        write(self.sql, "Pump temp 1 1; pump smoke 1 1")
        for form in "%s", "ROW(%s, 1)":
            for loose in "hot", "smoky":
                self.sql("UPDATE predrel.process SET key = format(%s, CASE name WHEN %s THEN 'loose' ELSE 'room' END)",
                         form, loose)
                self.assertEqual(self.sql.value("SELECT count(*) FROM predrel.detect('fire')"), 1, (form, loose))

    def test_the_hint_for_a_stream_that_the_future_blocks(self):
        self.monitor()
        write(self.sql, "lab temp 9000000000 1")
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.assertWarned("Correct or delete that row")
        self.sql("DELETE FROM reading WHERE at > now()")
        self.assertRefreshCures(1)

    def test_a_reading_of_nan_raises_nothing(self):
        self.monitor()
        write(self.sql, "lab temp 1 NaN; lab temp 2 NaN; lab smoke 3 1; lab temp 4 0; lab smoke 5 0")
        self.assertEqual(self.sql("SELECT count(*) FROM predrel_live.fire"), [(0,)])


class Chains(FireTest):
    def setUp(self):
        super().setUp()
        self.monitor()
        self.sql("""INSERT INTO predrel.spec (name, pattern) VALUES ('after', 'fire intersects door');
                    INSERT INTO predrel.process (spec, name, source, stamp, filter, key) VALUES
                        ('after', 'fire', 'predrel_live.fire', 'span', NULL, 'key'),
                        ('after', 'door', 'reading', 'at', $$sensor = 'door'$$, 'room')""")

    def test_the_order_of_monitors_follows_their_sources_as_they_are_now(self):
        self.sql("SELECT predrel.unmonitor('fire'), predrel.monitor('after', skew => '0'), predrel.monitor('fire')")
        write(self.sql, "lab temp 1 1; lab smoke 1 1; lab temp 5 1; lab smoke 5 1; lab door 2 1")
        self.assertEqual((self.missed(), live_starts(self.sql, "after")), ([], [("lab", [1, 2])]))

    def test_a_withdrawn_solution_makes_its_readers_stale(self):
        self.sql("SELECT predrel.monitor('after')")
        write(self.sql, "lab temp 0 0; lab temp 1 1; lab smoke 1 1; lab temp 5 0; lab smoke 5 0; lab door 2 1")
        self.sql("SELECT predrel.refresh('fire')")
        self.assertEqual(self.missed(), [])
        self.sql("DELETE FROM reading WHERE sensor = 'smoke'; SELECT predrel.refresh('fire')")
        self.assertEqual(self.sql("SELECT spec FROM predrel.status WHERE stale"), [("after",)])
        self.sql("SELECT predrel.refresh('after')")
        self.assertEqual(fire.assert_live_equals_batch(self, self.sql, 9, "after"), 0)

    def test_a_circle_of_live_tables_is_refused(self):
        self.sql("""SELECT predrel.monitor('after');
                    UPDATE predrel.process SET source = 'predrel_live.after', stamp = 'span', key = 'key', holds = NULL,
                                               filter = NULL WHERE (spec, name) = ('fire', 'hot')""")
        for call in "refresh('fire')", "unmonitor('fire'), predrel.monitor('fire')":
            with self.assertFails("42P19", "feeds one of them"):
                self.sql(f"SELECT predrel.{call}")


class Subscribers(FireTest):
    def publisher(self, script):
        harness.MAIN.create_database("publisher")
        session = harness.MAIN.connect("publisher")
        self.addCleanup(session.close)
        session(script)
        return session

    def test_a_finish_that_moves_its_row_to_another_partition(self):
        tables = """CREATE TABLE stay (t0 timestamptz, t1 timestamptz) PARTITION BY LIST (t1);
                    CREATE TABLE current PARTITION OF stay FOR VALUES IN (NULL); ALTER TABLE current REPLICA IDENTITY
                        FULL;
                    CREATE TABLE past PARTITION OF stay DEFAULT; ALTER TABLE past REPLICA IDENTITY FULL;"""
        flat = "CREATE TABLE stay (t0 timestamptz PRIMARY KEY, t1 timestamptz)"
        self.sql(f"""{tables} ALTER TABLE stay REPLICA IDENTITY FULL; ALTER TABLE current ADD PRIMARY KEY (t0);
                     UPDATE predrel.spec SET pattern = 'stay'; DELETE FROM predrel.process;
                     INSERT INTO predrel.process (spec, name, source, stamp, finish)
                     VALUES ('fire', 'stay', 'stay', 't0', 't1')""")
        self.monitor()
        for round, script in enumerate([tables, f"{flat}; ALTER TABLE stay REPLICA IDENTITY FULL"], 1):
            publisher = self.publisher(script)
            with harness.subscription("publisher", self.database, "TABLE stay"):
                publisher("INSERT INTO stay VALUES (to_timestamp(%s), NULL)", 10 * round)
                publisher("UPDATE stay SET t1 = t0 + '5 s'")
                harness.wait_for(lambda: self.sql.value("SELECT count(t1) FROM stay") == round)
            self.assertLiveEqualsBatch(10 * round + 5, round)

    def test_a_two_phase_subscriber_does_not_wait_for_itself(self):
        publisher = self.publisher(f"CREATE TABLE reading ({fire.COLUMNS})")
        self.monitor()
        rows = "SELECT count(*) FROM reading"
        with harness.subscription("publisher", self.database, "TABLE reading", two_phase=True):
            publisher("BEGIN; INSERT INTO reading VALUES ('lab', 'temp', 'epoch', 1); PREPARE TRANSACTION 'first'")
            write(publisher, "lab smoke 2 1")
            harness.wait_for(lambda: self.sql.value(rows) == 1, 20)
            self.assertEqual(self.status("stale, queue_length"), (True, 1))
            publisher("COMMIT PREPARED 'first'")
            write(publisher, "lab temp 3 1")
            harness.wait_for(lambda: self.sql.value(rows) == 3)
        self.assertEqual((self.status("stale"), live_starts(self.sql)), ((False,), [("lab", [0, 2])]))
