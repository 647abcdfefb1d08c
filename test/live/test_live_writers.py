"""A monitor neither fails nor stalls the writes of its users."""
import io
import time

from support import fire, harness
from support.fire import FireTest, live_starts, store_spec, write

FILL = ("INSERT INTO reading SELECT r, s, to_timestamp(i), (i / 1000 + length(s)) %% 3 "
        "FROM generate_series(%s, %s) i, generate_series(1, 2) r, unnest('{temp,smoke}'::text[]) s")


class Writers(FireTest):
    def use_events(self, pattern):
        self.sql("UPDATE predrel.spec SET pattern = %s; UPDATE predrel.process SET holds = NULL;"
                 "DELETE FROM predrel.process WHERE name = 'smoky'", pattern)

    def test_a_commit_with_too_many_solutions(self):
        self.use_events("hot{5} within '1 min'")
        self.monitor()
        self.sql("INSERT INTO reading SELECT room, 'temp', to_timestamp(i), 1 "
                 "FROM (VALUES ('lab', 45), ('shed', 5)) v(room, events), generate_series(1, events) i")
        self.assertWarned("more solutions than one commit may write")
        self.assertEqual((self.missed(), live_starts(self.sql)),
                         ([("limit", None, "lab", None)], [("shed", [1, 2, 3, 4, 5])]))
        self.sql("DELETE FROM reading WHERE at > to_timestamp(6)")
        self.assertRefreshCures(7)

    def test_a_trigger_that_feeds_the_source_for_ever(self):
        self.use_events("hot")
        self.monitor()
        self.on_solution("BEGIN INSERT INTO reading VALUES (NEW.key, 'temp', clock_timestamp(), 1); RETURN NULL; END")
        write(self.sql, "lab temp 1 1")
        self.assertEqual((self.missed(), len(live_starts(self.sql))), ([("limit", None, None, None)], 100))

    def test_lastval_is_the_writers_own(self):
        self.sql("ALTER TABLE reading ADD id serial; SELECT setval('reading_id_seq', 40);"
                 "GRANT INSERT ON reading TO PUBLIC; GRANT USAGE ON reading_id_seq TO PUBLIC")
        self.monitor()
        for last, writer in (42, self.sql), (44, self.other_role("sensor")):
            write(writer, f"{last} temp 1 1; {last} smoke 1 1")
            self.assertEqual(writer.value("SELECT lastval()"), last)
        self.assertEqual(self.sql("SELECT solution_id FROM predrel_live.fire"), [(1,), (2,)])

    def test_a_prepared_alarm_is_announced_by_the_next_drain(self):
        self.monitor("notify => true")
        listener = self.connect()
        listener("LISTEN fire")
        for room, outcome in ("hall", "ROLLBACK"), ("lab", "COMMIT"):
            self.sql("BEGIN")
            write(self.sql, f"{room} temp 1 1; {room} smoke 1 1")
            self.sql("PREPARE TRANSACTION 'alarm'")
            self.sql(f"{outcome} PREPARED 'alarm'")
        self.assertEqual((live_starts(self.sql), self.status("stale")), ([("lab", [1, 1])], (False,)))
        for _ in range(2):
            listener("SELECT predrel.drain('fire')")
        self.assertEqual([note.payload for note in listener.connection.notifies], ["2"])

    def test_an_id_that_could_not_be_read_back_is_refused(self):
        self.sql("UPDATE predrel.process SET id = 'ROW(value, ROW(room, sensor))'")
        with self.assertFails("0A000", "ROW inside it"):
            self.monitor()

    def test_stored_keys_and_ids_whose_types_have_changed(self):
        self.sql("""CREATE TYPE kind AS ENUM ('a'); CREATE TYPE tag AS (number int); CREATE TYPE place AS (number int);
                    ALTER TABLE reading ADD kind kind DEFAULT 'a', ADD tag tag DEFAULT ROW(1), ADD place place DEFAULT
                        ROW(1)""")
        forms = [("room", "kind", "kind RENAME VALUE 'a' TO 'b'"), ("room", "tag", "tag ADD ATTRIBUTE more int"),
                 ("place", "NULL::int", "place ADD ATTRIBUTE more int")]
        for number, (key, id_, change) in enumerate(forms):
            for name in f"direct{number}", f"queued{number}":
                store_spec(self.sql, name, key=key)
                self.sql(f"UPDATE predrel.process SET id = '{id_}' WHERE spec = '{name}';"
                         f"SELECT predrel.monitor('{name}', queued => {name[0] == 'q'})")
        write(self.sql, "lab temp 1 1")
        self.sql("ALTER TABLE reading ALTER tag DROP DEFAULT, ALTER place DROP DEFAULT;"
                 + "".join(f"ALTER TYPE {change};" for *_, change in forms))
        self.sql("INSERT INTO reading VALUES ('lab', 'smoke', to_timestamp(2), 1, 'b', '(1,)', '(1,)')")
        self.sql("SELECT predrel.drain(spec) FROM predrel.status")
        self.assertEqual(self.sql("SELECT count(*) FROM predrel.status WHERE stale"), [(6,)])
        for name, in self.sql("SELECT spec FROM predrel.status"):
            self.sql("SELECT predrel.refresh(%s)", name)
            self.assertEqual(fire.assert_live_equals_batch(self, self.sql, 2, name), 1)

    def test_copy_freeze_after_a_monitored_write(self):
        self.monitor()
        self.sql("CREATE TABLE other (n int); COMMIT; BEGIN; TRUNCATE reading, other")
        self.sql.cursor.copy_expert("COPY reading FROM STDIN FREEZE",
                                    io.StringIO("lab\ttemp\tepoch\t1\nlab\tsmoke\tepoch\t1\n"))
        self.sql.cursor.copy_expert("COPY other FROM STDIN FREEZE", io.StringIO("1\n"))
        self.sql("COMMIT")
        self.assertLiveEqualsBatch(1, 1)

    def test_a_refresh_after_an_edit_lets_readers_be(self):
        self.sql("CREATE TABLE door (LIKE reading)")
        self.monitor("skew => '0'")
        write(self.sql, "lab temp 1 1; lab smoke 1 1; lab temp 2 1; lab smoke 2 1")
        reader = self.connect()
        reader("BEGIN; TABLE reading; TABLE door; TABLE predrel_live.fire")
        self.sql("""SET LOCAL lock_timeout = '5 s';
                    INSERT INTO predrel.process (spec, name, source, ordinal, stamp, key, absent)
                    VALUES ('fire', 'door', 'door', 0, 'at', 'room', true);
                    UPDATE predrel.spec SET pattern = pattern || ' and no door starts hot';
                        SELECT predrel.refresh('fire')""")
        reader("COMMIT")
        write(self.sql, "hall temp 1 1; hall smoke 1 1")
        self.assertLiveEqualsBatch(2, 2)
        self.sql("""DELETE FROM predrel.process WHERE name = 'door'; UPDATE predrel.spec SET pattern =
                    'hot intersects smoky';
                    SELECT predrel.refresh('fire')""")
        self.assertEqual(self.sql("SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname ~ '^predrel'"),
                         [("reading",)])

    def test_internal_tables_with_other_columns(self):
        self.monitor()
        write(self.sql, "lab temp 1 1")
        for table in "_state", "_missed", "_monitor":
            self.admin(f"ALTER TABLE predrel.{table} ADD later text; ALTER TABLE predrel.{table} ALTER later SET "
                       "DEFAULT 'new';"
                       f"UPDATE predrel.{table} SET later = 'kept'")
        self.addCleanup(self.admin, "DROP EXTENSION predrel CASCADE; CREATE EXTENSION predrel")
        write(self.sql, "lab smoke 1 1; hall temp 1 1")
        self.assertLiveEqualsBatch(1, 1)
        self.assertEqual(self.admin("SELECT key, later FROM predrel._state ORDER BY 1"), [("hall", "new"),
                                                                                          ("lab", "kept")])
        write(self.sql, "lab temp 0 1")
        self.assertEqual(self.admin("SELECT later FROM predrel._missed"), [("new",)])


class Growth(FireTest):
    def test_the_state_without_a_key_stays_flat_with_a_skew(self):
        self.sql("""UPDATE predrel.spec SET within = '1 min'; UPDATE predrel.process SET key = NULL WHERE name =
                    'smoky'""")
        self.monitor("skew => '1 min'")
        sizes = []
        for first in range(0, 30000, 1000):
            self.sql("INSERT INTO reading SELECT 'lab', s, to_timestamp(i), i %% 2 * (s = 'smoke' OR i %% 1000 = "
                     "1)::int "
                     "FROM generate_series(%s, %s) i, unnest('{temp,smoke}'::text[]) s", first, first + 999)
            sizes.append(self.status("state_bytes")[0])
        self.assertLess(max(sizes[15:]), 1.2 * max(sizes[:15]))
        write(self.sql, "hall temp 29501 1; hall temp 29502 0")
        self.assertLiveEqualsBatch(30000, 31)

    def test_more_rows_than_temp_file_limit_has_room_for(self):
        self.monitor("queued => true")
        tight = self.connect(harness.SUPERUSER)
        tight("SET work_mem = '256kB'; SET temp_file_limit = '1MB'")
        rows = "SELECT solution_id, key, predrel.start_earliest(span) FROM predrel_live.fire"
        for round, call in enumerate(["drain", "refresh", "unmonitor"]):
            before = set(self.sql(rows))
            self.sql(FILL + " ORDER BY random()", 30000 * round, 30000 * round + 29999)
            tight(f"SELECT predrel.{call}('fire')")
            self.assertLessEqual(before, set(self.sql(rows)))
            self.assertEqual(live_starts(self.sql), sorted(self.sql(f"SELECT {fire.STARTS} FROM "
                                                                    "predrel.detect('fire')")))
            self.assertEqual(self.missed(), [])
        self.assertEqual(len(before), 40)

    def test_a_write_that_temp_file_limit_has_no_room_for(self):
        self.monitor()
        tight = self.connect(harness.SUPERUSER)
        tight("SET work_mem = '64kB'; SET temp_file_limit = '200kB'")
        for first in range(0, 9000, 100):
            tight(("BEGIN;" if first == 0 else "") + FILL, first, first + 99)
        tight("COMMIT")
        self.assertWarned("temp_file_limit", tight)
        self.sql("SELECT predrel.refresh('fire')")
        self.assertGreater(fire.assert_live_equals_batch(self, self.sql, 9000), 5)

    def test_feeding_one_key_reads_no_more_pages_as_the_transaction_goes_on(self):
        self.monitor("triggers => false")

        def pages(first):
            plan = self.sql.value("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT count(*) FROM generate_series(%s, "
                                  "%s) i, "
                                  "predrel.feed('fire', 'hot', to_timestamp(i), holds => i %% 2 = 0, key => 'lab')",
                                  first, first + 1999)
            return plan[0]["Plan"]["Shared Hit Blocks"]
        self.sql("BEGIN; SELECT predrel.feed('fire', 'smoky', now(), holds => false, key => 'lab')")
        counts = [pages(first) for first in range(0, 10000, 2000)]
        self.sql("COMMIT")
        self.assertLess(counts[-1], 1.4 * counts[0], counts)

    def test_more_slots_of_one_process_than_it_has_intervals(self):
        self.sql("INSERT INTO reading SELECT 'lab', 'a', to_timestamp(i * 6) FROM generate_series(1, 40) i")
        crowd = " & ".join(["a"] * 12)
        for pattern, rows in (crowd, 11), (f"{crowd} within '1 min'", 40):
            self.assertEqual(self.sql("SELECT count(*) FROM predrel.match(%s, %s)", pattern,
                                      f"SELECT sensor AS process, at AS stamp FROM reading LIMIT {rows}"), [(0,)])
        self.assertEqual(self.sql.value("SELECT count(*) FROM predrel.match($$a & a & a & a & a & a within '30 s'$$,"
                                        "'SELECT sensor AS process, at AS stamp FROM reading')"), 35 * 720)


class StalledWorker(FireTest):
    def start_worker(self, admin=None):
        admin = admin or self.admin
        self.addCleanup(admin, "SELECT predrel.stop_worker()")
        return admin.value("SELECT predrel.start_worker('20 ms')")

    def test_one_locked_monitor_holds_up_nothing_else(self):
        self.sql("CREATE TABLE spare (LIKE reading)")
        store_spec(self.sql, "later", "spare")
        self.sql("SELECT predrel.monitor('fire', delay => '36500 days'), predrel.monitor('later', queued => true)")
        idle = self.connect()
        idle("BEGIN; INSERT INTO reading VALUES ('shed', 'temp', 'epoch', 1); SELECT predrel.drain('fire')")
        self.start_worker()
        for room in "hall", "lab":
            write(self.sql, f"{room} temp 1 1; {room} smoke 1 1", "spare")
            harness.wait_for(lambda: (room, [1, 1]) in live_starts(self.sql, "later"), 20)
            self.sql(f"SET LOCAL lock_timeout = '20 s'; INSERT INTO reading VALUES ('{room}', 'temp', 'epoch', 1)")
        idle("COMMIT")
        harness.wait_for(lambda: self.status("advanced IS NOT NULL") == (True,))

    def test_it_outlives_a_cancel_and_its_databases_settings(self):
        self.monitor("queued => true")
        self.sql(f"ALTER DATABASE {self.database} SET default_transaction_read_only = on;"
                 f"ALTER DATABASE {self.database} SET lock_timeout = 1; ALTER DATABASE {self.database} SET role = "
                 "analyst")
        self.addCleanup(self.admin, f"ALTER DATABASE {self.database} RESET ALL")
        pid = self.start_worker()
        for count in range(1, 6):
            self.admin("SELECT pg_cancel_backend(%s)", pid)
            time.sleep(0.03)
            write(self.sql, f"{count} temp 1 1; {count} smoke 1 1")
            harness.wait_for(lambda: len(live_starts(self.sql)) == count, 20)
        self.assertEqual(self.admin.value("SELECT predrel.start_worker()"), pid)

    def test_it_gives_way_to_commands_on_its_database(self):
        harness.MAIN.create_database("doomed")
        admin = harness.MAIN.connect("doomed", harness.SUPERUSER)
        admin("SELECT predrel.start_worker('1 hour')")
        admin.close()
        workers = """SELECT datname FROM pg_stat_activity
                     WHERE backend_type = 'predrel worker' AND datname IN ('doomed', 'spared')"""
        self.admin("ALTER DATABASE doomed RENAME TO spared")
        harness.wait_for(lambda: self.admin(workers) == [("spared",)])
        self.admin("DROP DATABASE spared")
        self.assertEqual(self.admin(workers), [])
