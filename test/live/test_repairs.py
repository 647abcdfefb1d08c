"""What a repair does to the live table, and what it says when it cannot."""
import concurrent.futures
import shutil

from support import fire, harness
from support.boiler import COLUMNS, HOT, BoilerTest, define, hour, hours


class Repairs(BoilerTest):
    def rows_read_for(self, command):
        count = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'log'"
        before = self.sql.value(f"BEGIN; {command}; {count}")
        after = self.sql.value(f"SELECT predrel.drain('s'); {count}")
        self.sql("COMMIT")
        return after - before

    def test_an_open_alarm_keeps_its_id_through_every_kind_of_change(self):
        self.maintain()
        self.write("0=20 10=60 12=70 14=65")
        self.assertEqual(self.live(), [(1, 10, None)])
        self.write("8=90 12=70")
        self.assertEqual(self.live(), [(1, 8, None)])
        self.sql(f"UPDATE log SET value = 10 WHERE at = {hour(10)}")
        self.assertEqual(self.live(), [(2, 8, 10), (1, 12, None)])
        self.sql(f"DELETE FROM log WHERE at = {hour(10)}")
        self.assertEqual(self.live(), [(1, 8, None)])
        self.assertEqualsBatch(14, 1)
        self.assertEqual((self.status("repairs"), self.said()), ((3,), ""))

    def test_a_new_alarm_is_not_taken_for_the_last_one(self):
        self.maintain()
        self.write("0=20 10=60")
        self.write("5=30 11=20 12=60")
        self.assertEqual(self.live(), [(1, 10, 11), (2, 12, None)])

    def test_a_row_that_moves_keeps_its_episode_by_its_id(self):
        define(self.sql, {"e": {"id": "value"}})
        self.maintain()
        self.write("1=7 5=8")
        self.sql(f"UPDATE log SET at = {hour(9)} WHERE value = 7")
        self.assertEqual(self.live(), [(2, 5, 5), (1, 9, 9)])

    def test_rows_that_it_does_not_change_are_not_touched(self):
        self.maintain()
        self.write("0=60 1=20 2=60 3=20 4=60 5=61")
        versions = "SELECT solution_id, xmin::text FROM predrel_live.s ORDER BY 1"
        before = self.sql(versions)
        self.write("2.5=99")
        self.assertEqual([a == b for a, b in zip(before, self.sql(versions))], [True, False, True])
        self.sql("UPDATE log SET point = point")
        self.assertEqual(self.status("repairs"), (1,))

    def test_a_deleted_solution_returns_only_if_it_changes(self):
        self.maintain()
        self.write("0=20 1=60 2=20 3=60 4=20 5=60")
        for command in "DELETE FROM predrel_live.s WHERE finish IS NOT NULL", "TRUNCATE predrel_live.s":
            self.sql(command)
            self.write("0.5=21")
            self.assertEqual([row for row in self.live() if row[2]], [])
        self.write("3.5=99")
        self.assertEqual([row[1:] for row in self.live()], [(3, 4), (5, None)])

    def test_a_repair_reads_only_near_the_change(self):
        self.maintain("history => '1000 days'")
        self.sql(f"""INSERT INTO log SELECT u, 'x', {hour('i / 60.0')}, 50 + 9 * sin(i / 20.0)
                     FROM generate_series(0, 30000) i, unnest('{{k, other}}'::text[]) u; ANALYZE log""")
        read = self.rows_read_for(f"INSERT INTO log VALUES ('k', 'x', {hour(100.001)}, 99), "
                                  f"('k', 'x', {hour(400.001)}, 99)")
        self.assertTrue(0 < read < 7000, read)
        self.assertGreater(self.sql.value("SELECT count(*) FROM predrel_live.s WHERE slots['hot']['peak'] = '99'"), 1)
        self.assertEqualsBatch(500, 480)

    def test_an_old_ongoing_row_does_not_make_it_read_more(self):
        self.sql("ALTER TABLE log ADD done timestamptz")
        define(self.sql, {"run": {"finish": "done"}})
        self.sql(f"""INSERT INTO log SELECT 'k', 'x', {hour('i / 600.0')}, 0, {hour('nullif(i, 0) / 600.0')}
                     FROM generate_series(0, 12000) i; ANALYZE log""")
        self.maintain()
        read = self.rows_read_for(f"DELETE FROM log WHERE unit = 'k' AND at = {hour(15)}")
        self.assertTrue(0 < read < 3500, read)
        self.assertEqualsBatch(20, 12000)

    def test_an_error_in_a_formula_goes_with_its_cause(self):
        define(self.sql, {**HOT, "hot": {"formula": "ln(x) < 5"}})
        for work_mem in "64kB", "4MB":
            self.sql(f"SET work_mem = '{work_mem}'; TRUNCATE log")
            self.maintain()
            self.write("0=1 1=0 2=1 3=1 4=0 5=1 6=1")
            self.sql(f"UPDATE log SET value = 1 WHERE at = {hour(1)}")
            self.assertEqual(self.missed(), [("error", "k", 4)])
            self.sql(f"DELETE FROM log WHERE at = {hour(4)}")
            self.assertEqualsBatch(6, 1)
            self.sql("SELECT predrel.unmonitor('s'); DROP TABLE predrel_live.s")

    def test_a_stream_that_lags_costs_no_repair(self):
        define(self.sql, {**HOT, "y": {"filter": "point = 'y'", "value": "value"}, "hot": {"formula": "x > y"}})
        self.sql("SET work_mem = '64kB'")
        self.maintain("skew => NULL, history => '100 hours'")
        self.write("0=5 1=7 30=1 31=9 60=3")
        for rows in "0=6", "15=0 16=8", "45=2 60=4":
            self.write(rows, point="y")
        self.assertEqual(self.status("repairs"), (0,))
        self.write("17=9 46=1")
        self.assertEqualsBatch(60, 3)

    def test_a_repair_before_the_triggers_of_its_statement(self):
        define(self.sql, {"e": {}})
        self.maintain("lateness => '5 hours', skew => NULL")
        self.write("20")
        self.sql("BEGIN")
        self.write("1")
        self.sql(f"""CREATE FUNCTION early() RETURNS trigger LANGUAGE plpgsql AS
                         $$BEGIN PERFORM predrel.drain('s'); RETURN NULL; END$$;
                     CREATE TRIGGER early AFTER INSERT ON log FOR EACH ROW EXECUTE FUNCTION early();
                     INSERT INTO log VALUES ('k', 'x', {hour(21)}); COMMIT""")
        self.assertEqualsBatch(21, 3)

    def test_more_rows_than_temp_file_limit_has_room_for(self):
        self.sql(f"""INSERT INTO log SELECT i % 3, 'x', {hour('i / 600.0')}, 50 + 9 * sin(i / 900.0)
                     FROM generate_series(0, 60000, 2) i; SET work_mem = '64kB'""")
        self.admin("ALTER ROLE analyst SET temp_file_limit = '1MB'")
        self.addCleanup(self.admin, "ALTER ROLE analyst RESET ALL")
        limited = self.connect()
        limited("SET work_mem = '512kB'; SELECT predrel.maintain('s', queued => true)")
        for part in range(6):
            self.sql(f"""INSERT INTO log SELECT i % 3, 'x', {hour('i / 600.0')}, 50 + 9 * sin(i / 900.0)
                         FROM generate_series({part * 12000 + 1}, {part * 12000 + 12000}, 2) i""")
        limited("SELECT predrel.drain('s')")
        self.assertEqualsBatch(120, 39)


class History(BoilerTest):
    def test_where_it_begins(self):
        self.maintain("history => '80 hours'")
        self.assertEqual(self.status("history_from"), (None,))
        for newest in range(100, 130, 3):
            self.write(f"{newest}=1")
            self.assertTrue(newest - 90 <= self.status(hours("history_from"))[0] <= newest - 80, newest)
        before = self.status("history_from")
        self.maintain("history => '800 hours'")
        self.assertEqual(self.status("history_from"), before)

    def test_a_row_that_is_older(self):
        self.maintain("history => '10 hours'")
        self.write("0=20 100=60")
        self.write("50=70 95=70")
        self.assertIn("the history begins at", self.said())
        self.assertEqual((self.missed(), self.live()), ([("late", "k", 50)], [(1, 95, None)]))
        self.sql("SELECT predrel.refresh('s')")
        self.assertEqual((self.missed(), self.live()), ([], [(1, 95, None)]))
        self.sql(f"SELECT predrel.refresh('s', since => {hour(50)})")
        self.assertEqual(self.live(), [(1, 50, None)])
        self.assertEqualsBatch(100, 1)

    def test_a_row_from_the_future_moves_nothing_and_can_be_corrected(self):
        self.maintain()
        self.write("0=20")
        for cure in f"UPDATE log SET at = {hour(1)} WHERE at > now()", "DELETE FROM log WHERE at > now()":
            self.sql("INSERT INTO log VALUES ('k', 'x', now() + '10 years', 60)")
            self.assertEqual([row[:2] for row in self.missed()], [("future", "k")])
            self.sql("SELECT predrel.refresh('s')")
            self.assertEqual(self.status("stale, missed_rows, horizon < '1971-01-01'"), (True, 1, True))
            self.sql(cure)
            self.assertEqualsBatch(1, 1)

    def test_skew_stops_at_the_clock(self):
        define(self.sql, {"alarm": {"filter": "point = 'x'"}, "ack": {"filter": "point = 'y'"}},
               pattern="no ack after alarm gap <= '10 min'")
        self.maintain()
        self.sql("INSERT INTO log VALUES ('k', 'x', now()), ('k', 'x', now() + '1 hour')")
        self.assertEqual(self.live(), [])

    def test_an_open_alarm_keeps_its_start_and_measures_through_retention(self):
        self.maintain("history => '10 hours'")
        self.write("0=20 1=60 2=20 3=99 " + " ".join(f"{time}=60" for time in range(4, 100)))
        self.sql(f"DELETE FROM log WHERE at < {hour(80)}")
        for step in "SELECT", f"INSERT INTO log VALUES ('k', 'x', {hour(95.5)}, 70)", "SELECT predrel.refresh('s')", \
                "SELECT predrel.maintain('s', history => '5 hours', changes => true)", \
                f"DELETE FROM log WHERE at = {hour(97)}":
            self.sql(f"{step}; SELECT predrel.advance('s', {hour(99)})")
            self.assertEqual(self.live(), [(1, 1, 2), (2, 3, None)], step)
            self.assertEqual(self.sql("SELECT slots['hot']['peak'] FROM predrel_live.s WHERE finish IS NULL"), [(99,)])
        self.assertEqual((self.missed(), self.said()), ([], ""))

    def test_checkpoints_and_idle_keys_go_with_it(self):
        define(self.sql, {"hot": {"holds": "value > 50"}})
        self.maintain("history => '10 hours'")
        self.write("0=60 1=20", unit="gone")
        for time in range(0, 200, 2):
            self.write(f"{time}=60")
        self.sql(f"SELECT predrel.advance('s', {hour(199)}), predrel.advance('s', {hour(200)})")
        self.assertEqual(self.admin("SELECT count(*) < 9 FROM predrel._checkpoint GROUP BY identity"), [(True,)])
        self.assertEqual((self.status("keys"), self.admin.value("SELECT count(*) FROM predrel._present")), ((1,), 1))
        self.write("195=60 196=20", unit="gone")
        self.assertEqualsBatch(200, 3)

    def test_changes_wait_for_longer(self):
        self.maintain("history => '10 hours'")
        self.write("0=60")
        self.admin("UPDATE predrel._change SET changed_at = now() - interval '1 year'")
        self.write("50=60")
        self.assertEqual(self.changes(), [("raised", 1)])

    def test_an_ongoing_row_is_never_old(self):
        self.sql("ALTER TABLE log ADD done timestamptz")
        define(self.sql, {"run": {"finish": "done"}})
        self.maintain("history => '10 hours'")
        self.write("0 1 2")
        self.sql(f"SELECT predrel.advance('s', {hour(100)})")
        self.sql(f"UPDATE log SET done = {hour(95)} WHERE at = {hour(0)}; DELETE FROM log WHERE at = {hour(1)}")
        self.sql(f"UPDATE log SET done = {hour(97)} WHERE at = {hour(0)}")
        self.assertEqual(self.live(), [(1, 0, 97), (3, 2, None)])
        self.assertEqualsBatch(100, 2)

    def partition(self):
        self.sql(f"DROP TABLE log; CREATE TABLE log ({COLUMNS}) PARTITION BY RANGE (at); CREATE INDEX ON log (unit, "
                 "at)")
        define(self.sql, HOT)
        self.maintain("history => '10 hours'")
        for day in range(6):
            self.sql(f"CREATE TABLE day{day} PARTITION OF log FOR VALUES FROM ('1970-01-0{day + 1}') TO "
                     f"('1970-01-0{day + 2}')")
        self.write("1=60 30=20 50=60 80=70 100=60")
        self.said()

    def test_old_and_empty_partitions_can_go(self):
        self.partition()
        self.sql("DROP TABLE day0, day5; ALTER TABLE log DETACH PARTITION day1; TRUNCATE day1, day2")
        self.write("99=99")
        self.sql("SELECT predrel.refresh('s')")
        self.assertEqual((self.live(), self.status("stale"), self.said()), ([(1, 1, 30), (2, 50, None)], (False,), ""))
        self.sql("SELECT predrel.unmonitor('s')")
        self.assertEqual(self.sql("SELECT tgname FROM pg_trigger WHERE tgrelid > 16384 AND tgname ~ '^predrel'"), [])

    def test_partitions_of_the_history_cannot(self):
        self.partition()
        for command in "DROP TABLE day4", "ALTER TABLE log DETACH PARTITION day4", "TRUNCATE day4", "TRUNCATE log", \
                "CREATE SCHEMA x; ALTER TABLE day4 SET SCHEMA x; DROP SCHEMA x CASCADE":
            self.sql(f"BEGIN; {command}")
            self.assertEqual(self.missed(), [("altered", None, None)], command)
            self.sql("ROLLBACK")

    def test_truncate(self):
        self.maintain()
        self.write("0=60 1=20")
        self.sql("TRUNCATE log")
        self.assertEqual(self.status("stale"), (True,))
        self.sql("SELECT predrel.refresh('s', '-infinity')")
        self.assertEqual(self.changes(), [("raised", 1), ("cleared", 1), ("withdrawn", 1)])
        self.write("0=60")
        self.assertEqualsBatch(1, 1)


class RefreshAfterRetention(BoilerTest):
    def purge(self, arguments=""):
        self.maintain(f"history => '10 hours' {arguments}")
        self.write("0=20 50=20 100=20")
        self.sql(f"SELECT predrel.drain('s'); DELETE FROM log WHERE at < {hour(1)}")

    def test_rows_that_wait_are_used(self):
        self.purge(", queued => true")
        self.write("95=60 96=20")
        self.sql("SELECT predrel.refresh('s')")
        self.write("101=60 102=20")
        self.sql(f"SELECT predrel.refresh('s', {hour(200)})")
        self.assertEqualsBatch(102, 2)

    def test_a_value_stays_in_force_without_its_row(self):
        self.write("0=60", unit="quiet")
        self.purge()
        self.write("95=60 96=20")
        self.sql("SELECT predrel.refresh('s')")
        self.assertEqual((self.live(), self.status("stale")), ([(2, 95, 96), (1, 0, None)], (False,)))

    def test_rows_that_come_back_after_a_truncate_count_once(self):
        self.maintain()
        self.write("1=60 2=20")
        self.sql("CREATE TABLE kept AS TABLE log; TRUNCATE log; SELECT predrel.refresh('s')")
        self.sql("INSERT INTO log TABLE kept")
        self.assertEqual(self.status("stale"), (True,))
        self.sql("SELECT predrel.refresh('s')")
        self.assertEqual(self.live(), [(1, 1, 2)])

    def test_an_update_before_the_history_needs_a_refresh_with_since(self):
        self.maintain("history => '10 hours'")
        self.write("0=60 5=20 100=20")
        self.sql(f"UPDATE log SET at = {hour(6)}, value = 20 WHERE value = 60; SELECT predrel.refresh('s')")
        self.assertEqual(self.live(), [(1, 0, 5)])
        self.sql("SELECT predrel.refresh('s', since => '-infinity')")
        self.assertEqualsBatch(100, 0)

    def test_a_missed_row_is_not_cleared_while_it_bears_on_earlier_solutions(self):
        define(self.sql, {"alarm": {"filter": "point = 'x'"}, "ack": {"filter": "point = 'y'"}},
               pattern="no ack after alarm gap <= '2 hours'")
        self.sql("SELECT predrel.monitor('s', skew => '0')")
        self.write("5 50")
        self.write("6", point="y")
        self.sql(f"SELECT predrel.refresh('s', {hour(6)})")
        self.assertEqual(self.status("stale"), (True,))
        self.sql(f"SELECT predrel.refresh('s', {hour(4)})")
        self.assertEqual((self.status("stale"), self.sql("SELECT count(*) FROM predrel_live.s")), ((False,), [(0,)]))


class Upkeep(BoilerTest):
    def test_pg_repack_under_repairs(self):
        if not shutil.which("pg_repack") or not self.sql("SELECT 1 FROM pg_available_extensions WHERE name ~ 'repack'"):
            self.skipTest("pg_repack is not installed")
        self.admin("CREATE EXTENSION pg_repack")
        self.addCleanup(self.admin, "DROP EXTENSION pg_repack")
        self.maintain("history => '20 hours'")
        time, changes = 0, []
        with concurrent.futures.ThreadPoolExecutor() as pool:
            repacking = pool.submit(harness.run, "pg_repack", "-d", self.database)
            while not repacking.done() or time < 20:
                time += 2
                self.write(f"{time}=20")
                self.write(f"{time - 1}=60")
                changes += self.sql("SELECT kind FROM predrel.take_changes('s', 1)")
            for table in "_checkpoint", "_change":
                self.assertIn(f"predrel.{table}", repacking.result())
        self.assertEqualsBatch(time, time // 2)
        self.assertEqual(len(changes + self.changes()), time)


class Readers(BoilerTest):
    def test_a_maintained_reader_follows_and_a_plain_one_goes_stale(self):
        self.maintain()
        for name, start in ("follower", "maintain"), ("plain", "monitor"):
            define(self.sql, {"long": {"min_duration": "2 hours"}}, name, source="predrel_live.s", stamp="span",
                   key="key")
            self.sql(f"SELECT predrel.{start}('{name}')")
        self.write("0=60 3=20 5=60 9=20 10=60")
        self.sql(f"SELECT predrel.advance('s', {hour(13)})")
        self.sql(f"UPDATE log SET value = 20 WHERE at = {hour(0)}")
        self.assertEqual(self.sql("SELECT spec, reason FROM predrel.missed"), [("plain", "withdrawn")])
        self.write("6=20 12=20")
        self.assertEqualsBatch(13, 1, name="follower")


class PartialRefresh(fire.FireTest):
    def test_only_the_keys_and_times_that_are_named(self):
        for start in "monitor('fire')", "monitor('fire', queued => true)", "maintain('fire', history => '1 s')":
            self.sql(f"TRUNCATE reading; SELECT predrel.{start}")
            fire.write(self.sql, "; ".join(f"{room} temp {at} {at // 10 % 2}; {room} smoke {at} 1"
                                           for at in (10, 20, 30, 40, 1000) for room in ("lab", "hall")))
            self.sql("SELECT predrel.drain('fire')")
            fire.write(self.sql, "lab temp 15 0; lab temp 35 0; hall temp 35 0")
            self.sql("UPDATE reading SET value = 0 WHERE room = 'lab' AND at = to_timestamp(30) AND sensor = 'temp'")
            fire.write(self.sql, "lab temp 1001 1; hall temp 1001 1")
            self.sql("SELECT predrel.refresh('fire', to_timestamp(25), '{lab}')")
            self.assertCountEqual(self.missed(), [("late", "hot", "lab", 15), ("late", "hot", "hall", 35)], start)
            self.assertEqual([row for row in fire.live_starts(self.sql) if row[1][0] == 30], [("hall", [30, 10])])
            self.sql("SELECT predrel.refresh('fire', '-infinity', '{lab, hall}')")
            self.assertLiveEqualsBatch(1001, 5)
            self.sql("SELECT predrel.unmonitor('fire'); DROP TABLE predrel_live.fire")

    def test_the_source_is_the_whole_truth(self):
        self.monitor()
        fire.write(self.sql, "lab temp 1 1; lab smoke 1 1; lab temp 2 0; lab smoke 2 0")
        fire.write(self.sql, "hall temp 5000 1; hall smoke 5000 1")
        self.sql("DELETE FROM reading WHERE room = 'lab'; SELECT predrel.refresh('fire')")
        self.assertEqual(len(fire.live_starts(self.sql)), 2)
        self.sql("SELECT predrel.refresh('fire', '-infinity')")
        self.assertEqual(self.sql("SELECT key, solution_id IN (1, 2) FROM predrel_live.fire"), [("hall", True)])

    def test_bad_calls(self):
        self.monitor()
        with self.assertFails("22004", "since must not be NULL"):
            self.sql("SELECT predrel.refresh('fire', NULL)")
        self.sql("UPDATE predrel.spec SET mode = 'each'")
        with self.assertFails("55000", "cannot refresh a part"):
            self.sql("SELECT predrel.refresh('fire', 'epoch')")
