"""Monitors that poll their sources, and have no triggers."""
import concurrent.futures

import psycopg2

from oracle.values import cases
from support import boiler, harness
from support.boiler import hour
from support.messy_run import MessyRun
from support.random_specs import EVERYTHING, MINUTE, OPTIONS
from support.subjects import FormulaSubject, PatternSubject

PERIODS = {"run": {"source": "runs", "finish": "finish", "id": "id"}}


class PolledRun(MessyRun):
    """A wrong row starts up to 3 units from the right one."""
    most_advances = 20

    def make_source(self):
        self.poll = self.most_delay + 4 * self.subject.unit
        self.sql("CREATE VIEW shown AS TABLE log")
        return "shown"


class MessyLogs(harness.DatabaseTest):
    def check(self, subject, features, count):
        sessions = [self.sql, self.connect()]
        counts = [PolledRun(self, sessions, subject(seed, features), seed).deliver()
                  for seed in range(count * harness.ROUNDS)]
        self.assertGreater(sum(map(bool, counts)), len(counts) / 6)

    def test_patterns(self):
        self.check(PatternSubject, OPTIONS.but(unit=MINUTE, keys=0.5, local=True, grid=24, rows=(3, 8)), 10)

    def test_uncertain_times(self):
        self.check(PatternSubject, EVERYTHING.but(unit=MINUTE, keys=0.5, grid=24, local=True, rows=(3, 8)), 8)

    def test_formulas(self):
        self.check(FormulaSubject, cases.EVERYTHING, 13)


class Polls(boiler.BoilerTest):
    def poll(self, arguments="poll => '8 h'"):
        self.maintain(arguments)

    def advance(self, time):
        return self.sql.value(f"SELECT predrel.advance('s', {hour(time)})")

    def triggers(self):
        return self.sql.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'log'::regclass")

    def define_runs(self):
        self.sql("CREATE TABLE runs (unit text, at timestamptz, finish timestamptz, id text);"
                 f"INSERT INTO runs VALUES ('k', {hour(0)}, NULL, 'a'), ('k', {hour(0)}, {hour(1)}, 'b')")
        boiler.define(self.sql, PERIODS)

    def test_rows_in_order_need_no_repair(self):
        self.write("0=20 1=60")
        self.poll()
        self.assertEqual((self.triggers(), self.live(), self.changes()), (0, [(1, 1, None)], [("raised", 1)]))
        for time in range(2, 30):
            self.write(f"{time}={60 if time % 10 < 5 else 20} {time + 0.5}=")
            self.advance(time)
        self.assertEqualsBatch(30, 3)
        self.assertEqual(self.status("repairs, triggers, poll::text"), (0, False, "08:00:00"))

    def test_rows_after_the_advance_wait(self):
        self.poll()
        self.write("1=60 3=20 20=70 90000000=70")
        self.assertEqual((self.advance(2), self.live()), (1, [(1, 1, None)]))
        self.write("0=70")
        self.assertEqual((self.advance(2), self.live()), (0, [(1, 0, None)]))
        self.sql("SELECT predrel.refresh('s')")
        self.assertEqual(self.live(), [(1, 0, None)])
        self.assertEqualsBatch(25, 2)

    def test_older_changes_are_found_within_two_rounds_of_the_history(self):
        self.write("0=20 1=60 2=20 " + " ".join(f"{time}=20" for time in range(3, 100)))
        self.poll()
        for change, episodes in (("DELETE FROM log WHERE value = 60", []),
                                 (f"UPDATE log SET value = 70 WHERE at = {hour(50)}", [(50, 51)]),
                                 (f"INSERT INTO log VALUES ('k', 'x', {hour(50.5)}, 1)", [(50, 50.5)])):
            self.advance(100)
            self.sql(change)
            for _ in range(2 * 7 * 24 // 8):
                self.advance(100)
            self.assertEqual(([row[1:] for row in self.live()], self.status("stale")), (episodes, (False,)), change)

    def test_a_history_that_does_not_change_is_not_rebuilt(self):
        self.define_runs()
        self.poll()
        checkpoints = set()
        for time in range(2, 120, 2):
            self.sql(f"INSERT INTO runs VALUES ('k', {hour(time)}, {hour(time + time % 13)}, 'c')")
            self.advance(time)
            checkpoints |= set(self.admin("SELECT xmin::text FROM predrel._checkpoint ORDER BY cut LIMIT 1"))
        self.assertEqual(len(checkpoints), 1)

    def test_short_retention_withdraws_nothing(self):
        self.write("0=60 1=20 2=99 " + " ".join(f"{time}=60" for time in range(3, 100)))
        self.write("5=60 6=20", unit="scrapped")
        self.poll()
        self.sql(f"DELETE FROM log WHERE at < {hour(50)}")
        for _ in range(50):
            self.advance(100)
        self.assertEqual((self.live(), self.status("stale")), ([(1, 0, 1), (2, 2, None), (3, 5, 6)], (False,)))
        self.assertEqual(self.sql("SELECT slots['hot']['peak'] FROM predrel_live.s WHERE finish IS NULL"), [(99,)])

    def test_a_key_whose_rows_are_all_deleted(self):
        self.poll()
        self.write("1=60")
        self.advance(2)
        self.sql("TRUNCATE log")
        self.assertEqualsBatch(3, 0)
        self.assertEqual(self.changes(), [("raised", 1), ("withdrawn", 1)])

    def test_a_row_that_only_a_refresh_of_its_key_has_seen(self):
        self.poll()
        self.advance(5)
        self.write("1=60")
        self.sql("SELECT predrel.refresh('s', 'epoch', '{k}')")
        self.assertEqual(len(self.live()), 1)
        self.sql("DELETE FROM log")
        self.assertEqualsBatch(6, 0)

    def test_a_change_of_one_column(self):
        signal = {"x": {"value": "value"}, "hot": {"formula": "x > 50", "measures": {"peak": "max(x)"}}}
        text = {"x": {"value": "point"}, "hot": {"formula": "x = 'x'"}}
        for processes, change in [(signal, "value = 61"), (signal, "at = at + '1 us'"), (signal, "unit = 'l'"),
                                  (text, "point = 'y'"), ({"hot": {"holds": "value > 50"}}, "value = 1"),
                                  ({"beat": {"id": "point"}}, "point = 'y'"),
                                  ({"beat": {"id": "value::int"}}, "value = 1")]:
            with self.subTest(processes=processes, change=change):
                self.setUp()
                boiler.define(self.sql, processes)
                self.write("1=60")
                self.poll()
                self.advance(2)
                self.sql(f"UPDATE log SET {change}")
                boiler.assert_equals_batch(self, self.sql, 2)
                self.assertEqual(self.status("repairs > 0"), (True,))

    def test_a_late_row_before_the_since_of_a_refresh(self):
        self.write("0=20 9=20")
        self.poll()
        self.advance(10)
        self.write("5=60 6=20")
        self.sql(f"SELECT predrel.refresh('s', {hour(8)})")
        self.assertEqualsBatch(11, 1)

    def test_a_first_advance_to_a_time_long_before_the_newest_row(self):
        self.write("0=20 30=20")
        self.poll()
        self.write("10=60 11=20")
        for time in 12, 20:
            self.advance(time)
        self.assertEqualsBatch(31, 1)

    def test_a_table_behind_the_source_is_truncated_and_loaded_meanwhile(self):
        loader, watcher = self.connect(), self.connect()
        for call in f"advance('s', {hour(15)})", "refresh('s')", f"refresh('s', {hour(1)}, '{{k}}')":
            with self.subTest(call), concurrent.futures.ThreadPoolExecutor() as threads:
                self.setUp()
                self.sql(f"CREATE TABLE parent ({boiler.COLUMNS}) PARTITION BY RANGE (at);"
                         "ALTER TABLE parent ATTACH PARTITION log DEFAULT;"
                         "CREATE VIEW inner_view AS TABLE parent; CREATE VIEW shown AS TABLE inner_view")
                boiler.define(self.sql, boiler.HOT, source="shown")
                self.write("0=20 3=60 4=20 8=60 9=20")
                self.poll()
                self.advance(10)
                self.changes()
                loader("BEGIN; CREATE TEMP TABLE copy ON COMMIT DROP AS TABLE log; TRUNCATE log;"
                       "INSERT INTO log TABLE copy")
                polling = threads.submit(self.sql, f"SELECT predrel.{call}")
                harness.wait_for(lambda: watcher("SELECT 1 FROM pg_locks WHERE NOT granted"))
                loader("COMMIT")
                polling.result()
                self.assertEqual((self.live(), self.changes()), ([(1, 3, 4), (2, 8, 9)], []))

    def test_a_refresh_after_a_purge_that_an_ongoing_row_hides(self):
        self.define_runs()
        self.sql(f"INSERT INTO runs VALUES ('k', {hour(2)}, {hour(3)}, 'c'), ('k', {hour(40)}, {hour(41)}, 'd')")
        self.poll("poll => '2 h', history => '20 h'")
        self.advance(50)
        before = self.live()
        self.sql(f"DELETE FROM runs WHERE finish < {hour(20)}; SELECT predrel.refresh('s')")
        self.assertCountEqual(self.live(), before)
        self.assertEqual(len(before), 4)

    def test_ongoing_rows_are_read_again(self):
        for history in "7 days", "20 h":
            for change, count in [(f"UPDATE runs SET finish = {hour(49)} WHERE id = 'a'", 2),
                                  (f"UPDATE runs SET finish = {hour(35)} WHERE id = 'a'", 2),
                                  ("UPDATE runs SET id = 'c' WHERE id = 'a'", 2),
                                  ("DELETE FROM runs WHERE id = 'a'", 1)]:
                with self.subTest(history=history, change=change):
                    self.setUp()
                    self.define_runs()
                    self.poll(f"poll => '2 h', history => '{history}'")
                    for time in 1, 15, 30, 45, 50:
                        self.advance(time)
                    self.sql(change)
                    self.assertEqualsBatch(51, count)

    def test_a_finish_before_the_history_is_said(self):
        self.define_runs()
        self.poll("poll => '2 h', history => '20 h'")
        self.advance(50)
        self.sql(f"UPDATE runs SET finish = {hour(5)} WHERE id = 'a'")
        self.advance(51)
        self.assertEqual(self.missed(), [("updated", "k", 5)])

    def fall_behind(self):
        """The history begins at 30, and the next advance compares the rows from 25.25 on."""
        self.write("25.5=20 26=60 27=20 29.8=20 30.2=20 40=20")
        self.poll("poll => '14 h', history => '20 h'")
        self.advance(40)
        self.admin(f"UPDATE predrel._present SET newest = {hour(51)}, came = now()")
        self.assertEqual(self.status(f"history_from = {hour(30)}"), (True,))

    def test_a_change_that_the_history_has_passed_is_said(self):
        for change in (f"INSERT INTO log VALUES ('k', 'x', {hour(29.9)}, 60)",
                       f"INSERT INTO log VALUES ('k', 'x', {hour(28)}, 60); DELETE FROM log WHERE at < {hour(28)}",
                       f"INSERT INTO log VALUES ('k', 'x', {hour(26.9)}, 99); DELETE FROM log WHERE at < {hour(26.5)}",
                       f"INSERT INTO log VALUES ('k', 'x', {hour(29)}, 99); DELETE FROM log WHERE at < {hour(30)}",
                       f"UPDATE log SET value = 20 WHERE at = {hour(26)}"):
            with self.subTest(change):
                self.setUp()
                self.fall_behind()
                self.sql(change)
                self.advance(51)
                self.assertIn("came, changed or were purged unread", self.said())
                self.assertEqual([miss[:2] for miss in self.missed()], [("late", "k")])
                self.assertEqual(self.status("stale"), (True,))
                self.sql("SELECT predrel.refresh('s')")
                self.assertEqual(self.status("stale"), (False,))

    def test_retention_and_a_late_row_at_the_edge_of_the_history(self):
        for purged_before in 0, 25.4:
            with self.subTest(purged_before):
                self.setUp()
                self.fall_behind()
                self.sql(f"DELETE FROM log WHERE at < {hour(purged_before)}")
                self.write("30.1=60")
                self.advance(51)
                self.assertEqual((self.missed(), self.live()), ([], [(1, 26, 27), (2, 30.1, 30.2)]))

    def test_another_history_after_falling_behind(self):
        self.fall_behind()
        self.poll("poll => '14 h', history => '33 h'")
        self.assertEqualsBatch(51, 1)

    def test_an_advance_reads_what_poll_covers(self):
        self.sql("INSERT INTO log SELECT 'k' || n % 10, 'x', to_timestamp(n * 36), n % 97 "
                 "FROM generate_series(1, 20000) n")
        self.poll("poll => '1 h'")
        self.assertIn("CREATE INDEX ON public.log (at);", self.said())
        self.sql("CREATE INDEX ON log (at); ANALYZE log")
        self.advance(200)
        self.write("200.5=99")
        self.sql("BEGIN")
        read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'log'"
        before = self.sql.value(read)
        self.advance(201)
        self.assertLess(self.sql.value(read) - before, 2 * 150)
        self.sql("COMMIT")

    def test_sources_that_cannot_be_read(self):
        self.sql("CREATE VIEW shown AS SELECT unit, point, at, 1000 / value AS value FROM log")
        boiler.define(self.sql, boiler.HOT, source="shown")
        self.poll()
        self.write("1=10 2=0")
        for _ in range(2):
            self.assertEqual(self.advance(3), 0)
            self.assertIn("division by zero", self.said())
            self.assertEqual(self.missed(), [("unreadable", None, None)])
            self.assertEqual(self.status("stale, advanced"), (True, None))
        self.sql("UPDATE log SET value = 100 WHERE value = 0")
        self.assertEqualsBatch(3, 1)

    def test_from_triggers_to_polling_and_back(self):
        self.maintain()
        self.write("0=20 1=60")
        self.poll()
        self.assertEqual(self.triggers(), 0)
        self.write("0.5=70")
        self.assertEqualsBatch(2, 1)
        self.poll("poll => '3 h'")
        self.write("1.5=90 5=99")
        self.assertEqualsBatch(5, 1)
        self.write("6=20")
        self.maintain()
        self.assertEqual((self.triggers(), self.live()), (3, [(1, 0.5, 6)]))
        self.assertEqual([kind for kind, _ in self.changes()], ["raised", "revised", "revised", "cleared"])
        self.assertEqual(self.admin("TABLE predrel._mark"), [])

    def test_the_worker_polls(self):
        self.poll("poll => '1 h', delay => '0'")
        self.admin("SELECT predrel.start_worker('20 ms')")
        self.addCleanup(self.admin, "SELECT predrel.stop_worker()")
        harness.wait_for(lambda: self.status("advanced") != (None,))
        self.sql("INSERT INTO log VALUES ('k', 'x', now() - interval '5 min', 60)")
        harness.wait_for(self.live)

    def test_it_survives_a_dump(self):
        self.write("0=20 1=60")
        self.poll()
        self.advance(2)
        harness.MAIN.create_database("polls_copy", extension=False)
        dump = harness.run("pg_dump", self.database)
        harness.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "polls_copy", input=dump)
        copy = harness.MAIN.connect("polls_copy")
        self.addCleanup(copy.close)
        boiler.write(copy, "3=20")
        self.assertEqual(boiler.assert_equals_batch(self, copy, 4), 1)
        self.assertEqual(copy("SELECT repairs FROM predrel.status"), [(0,)])

    def test_two_advances_under_repeatable_read(self):
        other = self.connect()
        self.poll()
        self.advance(5)
        other("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        self.write("1=60")
        self.advance(5)
        self.sql("DELETE FROM log")
        try:
            other(f"SELECT predrel.advance('s', {hour(5)})")
        except psycopg2.errors.SerializationFailure:
            pass
        other("COMMIT")
        self.assertEqualsBatch(6, 0)

    def test_refusals(self):
        with self.assertFails("22023", "must not be longer than history"):
            self.poll("poll => '8 days'")
        with self.assertFails("22023", "poll"):
            self.poll("poll => '-1 h'")
        self.poll()
        with self.assertFails("55000", "by polling"):
            self.sql("SELECT predrel.feed('s', 'x', now(), key => 'k'::text, value => 1)")

    def test_tables_of_citus_need_it(self):
        """The stand-in has the trigger by which they are known."""
        self.maintain()
        self.sql("CREATE FUNCTION citus_truncate_trigger() RETURNS trigger LANGUAGE plpgsql "
                 "AS 'BEGIN RETURN NULL; END';"
                 "CREATE TRIGGER truncate_trigger AFTER TRUNCATE ON log EXECUTE FUNCTION citus_truncate_trigger()")
        self.assertEqual(self.status("stale"), (True,))
        self.write("1=60")
        with self.assertFails("0A000", "with poll"):
            self.maintain()
        self.poll()
        self.assertEqualsBatch(2, 1)
