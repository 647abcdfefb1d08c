"""Each test builds the rare case for which one condition in the code of repairs and refreshes exists."""
import concurrent.futures

from support import harness
from support.boiler import COLUMNS, HOT, BoilerTest, define, hour

X = {"filter": "point = 'x'"}
Y = {"filter": "point = 'y'"}
HOLDS = {"hot": {"holds": "value > 50"}}
X_OVER_Y = {"x": HOT["x"], "y": {**Y, "value": "value"}, "hot": "x > y"}
DOOR_WITHOUT_BADGE = {"processes": {"door": X, "badge": Y}, "pattern": "no badge precedes door gap <= '10 h'"}


class GuardTest(BoilerTest):
    def monitor(self, arguments=""):
        self.sql(f"SELECT predrel.monitor('s' {arguments and ','} {arguments})")

    def set_clock(self, hours):
        self.admin(f"GRANT SET ON PARAMETER predrel.test_clock TO {harness.USER}")
        self.sql(f"SET predrel.test_clock = {hours * 3600}")

    def drain_at(self, hours):
        self.set_clock(hours)
        self.sql("SELECT predrel.drain('s')")

    def advance(self, time):
        self.sql(f"SELECT predrel.advance('s', {hour(time)})")

    def refresh(self):
        self.sql("SELECT predrel.refresh('s')")

    def purge(self, before, point="x"):
        self.sql(f"DELETE FROM log WHERE point = '{point}' AND at < {hour(before)}")

    def add_finish(self):
        self.sql("ALTER TABLE log ADD done timestamptz")

    def write_intervals(self, *intervals, point="x", unit="k"):
        self.sql("INSERT INTO log (unit, point, at, done) VALUES " + ", ".join(
            f"('{unit}', '{point}', {hour(start)}, {hour(finish)})" for start, finish in intervals))

    def assertLive(self, *episodes, name="s"):
        """The monitor has episodes with these starts and finishes, and has missed nothing."""
        self.assertEqual(([row[1:] for row in self.live(name)], self.missed()), (list(episodes), []))


class Replays(GuardTest):
    def test_a_correction_reaches_the_rows_that_wait_for_a_lagging_stream(self):
        """The first episode stays pending, so the search is equally far with and without the correction."""
        define(self.sql, {**X_OVER_Y, "ack": {"filter": "point = 'z'"}}, pattern="no ack after hot gap <= '50 h'")
        self.maintain("skew => NULL")
        self.write("0=100 1=100 1.5=100", point="y")
        self.write("0=200 1=20 2=60 3=20 4=20 20=20")
        self.sql("UPDATE log SET value = 20 WHERE value = 60")
        self.write("1.8=50", point="y")
        self.assertEqualsBatch(100, 1)

    def test_it_reaches_them_after_an_advance_that_left_the_stored_state_as_it_was(self):
        self.set_clock(20)
        define(self.sql, X_OVER_Y)
        self.maintain("skew => '30 hours'")
        self.write("0=50", point="y")
        self.write("1=20 2=60 3=20 4=20 20=20")
        self.drain_at(60)
        self.assertLive((2, 3))
        self.advance(20)
        self.sql(f"UPDATE log SET value = 20 WHERE value = 60; INSERT INTO log VALUES ('k', 'x', {hour(21)}, 20)")
        self.assertLive()

    def test_it_reaches_the_checkpoints_that_were_taken_while_they_waited(self):
        define(self.sql, X_OVER_Y)
        self.maintain("skew => NULL")
        self.write("0=80", point="y")
        self.write(" ".join(f"{time}={99 if time == 2 else 20}" for time in range(1, 73)))
        self.write("73=80", point="y")
        self.write("74=20")
        self.sql("UPDATE log SET value = 20 WHERE value = 99")
        self.write("60.5=20")
        self.assertEqualsBatch(80, 0)

    def test_an_error_long_after_a_correction_stays_listed(self):
        define(self.sql, {**HOT, "hot": "ln(x) < 5"})
        self.maintain()
        self.write(" ".join(f"{time}={int(time != 50)}" for time in range(0, 60, 2)))
        self.write("1=2")
        self.assertEqual(self.missed(), [("error", "k", 50)])

    def test_the_history_moves_past_a_late_row_while_its_commit_waits(self):
        # Without the skew its keys could sleep, and the commit would wait before it reads the history.
        self.maintain("history => '10 hours', skew => '1 s'")
        self.write("0=60 2=60 4=60 6=60")
        self.sql("BEGIN")
        self.write("7=60")
        self.sql("SELECT predrel.drain('s')")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            late = pool.submit(self.connect(), f"INSERT INTO log VALUES ('k', 'x', {hour(3)}, 20)")
            try:
                harness.wait_for(lambda: self.admin("SELECT 1 FROM pg_locks WHERE NOT granted"))
                self.write("100=60")
                self.sql("SELECT predrel.drain('s')")
                self.purge(50)
            finally:
                self.sql("COMMIT")
            late.result()
        self.assertEqual((self.live(), self.missed()), ([(1, 0, None)], [("limit", "k", None)]))

    def test_a_new_key_that_lags_behind_a_shared_stream_can_be_repaired(self):
        define(self.sql, {**X_OVER_Y, "y": {**X_OVER_Y["y"], "key": None}})
        self.maintain("skew => NULL")
        self.write("0=50 40=70 100=50", point="y")
        self.write("1=60 30=20 60=80 90=20")
        self.write("70=60")
        self.assertEqualsBatch(100, 2)

    def test_a_very_long_backlog_of_one_stream_is_read_from_the_source(self):
        """Without a repair, its rows would all be in memory at once."""
        define(self.sql, {"x": X, "y": Y}, pattern="x precedes y gap <= '1 s'")
        self.maintain("skew => NULL")
        self.write("100", point="y")
        self.sql("INSERT INTO log SELECT 'k', 'x', to_timestamp(i) FROM generate_series(1, 100001) i")
        self.assertEqual(self.status("repairs, stale"), (1, False))


class RowsThatARepairHasRead(GuardTest):
    """A repair reads the source, so it can see rows that the monitor has yet to be given."""

    def test_a_row_in_the_queue_counts_once(self):
        define(self.sql, {"e": {}})
        self.maintain("lateness => '5 hours', skew => NULL")
        self.write("20")
        other = self.connect()
        other("BEGIN; SELECT predrel.refresh('s')")
        self.write("21")
        other("COMMIT")
        self.assertIn("wait in its queue", self.said())
        # Under this isolation level, a writer leaves the queue alone.
        self.sql(f"BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO log VALUES ('k', 'x', {hour(1)}); COMMIT")
        self.assertEqualsBatch(21, 3)

    def test_a_row_in_a_later_piece_of_the_same_transaction_counts_once(self):
        define(self.sql, {**HOT, "hot": {"formula": "x > 50", "measures": {"n": "count(x)"}}})
        self.maintain("lateness => '50 hours', skew => NULL")
        self.write("60=20")
        self.admin(f"GRANT SET ON PARAMETER temp_file_limit TO {harness.USER}")
        self.sql("SET work_mem = '64kB'; SET temp_file_limit = '1MB'")
        self.sql(f"INSERT INTO log SELECT 'k', 'x', {hour(1)}, 60 UNION ALL "
                 f"SELECT 'k', 'x', {hour('(20 + i / 200.0)')}, 60 FROM generate_series(1, 5000) i")
        self.sql("RESET ALL")
        self.assertEqualsBatch(60, 1)


class NewRowsThatTakeBackAnAlarm(GuardTest):
    def test_a_row_ahead_of_the_clock_does_not_hide_that_the_present_went_back(self):
        self.set_clock(10)
        define(self.sql, {"hot": {**HOLDS["hot"], "min_duration": "1 h"}})
        self.maintain()
        self.write("10=60")
        self.drain_at(12)
        self.write("10.5=60 20=60")
        self.assertEqual((self.changes(), self.missed()), ([("raised", 1), ("withdrawn", 1)], []))

    def test_another_solution_turns_out_to_be_the_first(self):
        self.set_clock(10)
        define(self.sql, {"alarm": X, "ack": Y}, pattern="no ack after alarm gap <= '2 h'", mode="first")
        self.maintain()
        self.write("10")
        self.drain_at(20)
        self.assertLive((10, 10))
        self.sql("BEGIN")
        self.write("11 20", point="y")
        self.write("12 20")
        self.sql("COMMIT")
        self.assertLive((12, 12))


class ModeEach(GuardTest):
    def test_a_solution_that_is_decided_before_an_earlier_one_is_kept(self):
        self.add_finish()
        define(self.sql, {"run": {**X, "finish": "done"}, "alarm": Y, "ack": {"filter": "point = 'z'"}}, mode="each",
               pattern="run contains alarm, no ack after alarm gap <= '10 h'")
        self.maintain()
        self.write_intervals((7, 9), (1, 15))
        self.write("2 8", point="y")
        self.assertEqualsBatch(16, 1)
        self.assertEqualsBatch(17, 1)
        self.assertEqualsBatch(30, 2)


class ChangesBeforeTheHistory(GuardTest):
    def delete_long_row(self, processes, **fields):
        self.add_finish()
        define(self.sql, processes, **fields)
        self.maintain("history => '10 hours'")
        self.write_intervals((0, 1), (2, 99.5), (99.8, 100))
        self.sql(f"DELETE FROM log WHERE at = {hour(2)}")
        self.assertEqual([row[:2] for row in self.missed()], [("updated", "k")])

    def test_a_long_row_that_a_formula_uses_cannot_be_deleted_without_a_trace(self):
        self.delete_long_row({"run": {"finish": "done"}, "busy": "run"})

    def test_nor_can_one_that_merges(self):
        self.delete_long_row({"run": {"finish": "done", "merge_gap": "2 h"}})

    def test_nor_can_one_whose_absence_counts(self):
        self.delete_long_row({"run": {**X, "finish": "done"}, "door": Y}, pattern="no run contains door")

    def test_nor_can_one_that_ended_before_the_history_of_its_key(self):
        self.add_finish()
        define(self.sql, {"a": {**X, "finish": "done"}, "b": {**Y, "finish": "done"}}, pattern="a intersects b")
        self.maintain()
        self.write_intervals((0, 1), (2, 4), (30, 31))
        self.write_intervals((3, 10), (30, 31), point="y")
        self.purge(20, point="y")
        self.sql(f"DELETE FROM log WHERE at = {hour(2)}")
        self.assertEqual([row[:2] for row in self.missed()], [("updated", "k")])

    def test_a_lagging_row_that_comes_with_a_correction_just_after_retention_is_missed(self):
        define(self.sql, X_OVER_Y)
        self.maintain("skew => NULL")
        self.write("0=50", point="y")
        self.write("1=60 8=60 20=60 30=60 40=60")
        self.purge(10)
        self.sql(f"BEGIN; UPDATE log SET value = 61 WHERE at = {hour(30)}")
        self.write("5=90", point="y")
        self.sql("COMMIT")
        self.assertEqual(self.missed(), [("late", "k", 5)])


class Storage(GuardTest):
    def count_checkpoints(self):
        return self.admin.value("SELECT count(*) FROM predrel._checkpoint")

    def test_a_silent_key_does_not_go_through_the_same_periods_again(self):
        define(self.sql, {**HOT, "hot": {"formula": "x > 50", "split_by": "period('1 min')"}})
        self.maintain()
        self.write("0=20")
        self.advance(1)
        self.advance(2)
        before = self.admin("SELECT horizon FROM predrel._state")
        self.advance(10)
        self.assertGreater(self.admin("SELECT horizon FROM predrel._state"), before)

    def test_retention_adds_only_the_checkpoint_where_the_history_then_begins(self):
        define(self.sql, X_OVER_Y)
        self.maintain()
        for point in "xy":
            self.write(" ".join(f"{time}=20" for time in range(1, 40)), point=point)
        # With so little memory, a replay leaves a checkpoint after nearly every row.
        self.sql("SET work_mem = '64kB'")
        self.purge(10)
        self.assertEqual(self.admin.value(f"SELECT count(*) FROM predrel._checkpoint WHERE cut < {hour(10)}"), 1)

    def test_a_plain_monitor_keeps_no_checkpoints_for_a_stream_that_lags_far(self):
        define(self.sql, X_OVER_Y)
        self.monitor()
        self.write("0=50 20=50 40=50 60=50 100=50", point="y")
        self.assertGreater(self.count_checkpoints(), 0)
        self.write("1=60")
        self.assertEqual(self.count_checkpoints(), 0)


class KeysThatOnlySeemIdle(GuardTest):
    """The state of an idle key is deleted. Each of these keys must keep its own."""

    def assertAlarmOutlasts(self, rows, advance):
        """The key is hot from hour 5 on, and silent while another key moves the history."""
        define(self.sql, HOLDS)
        self.maintain("history => '10 hours'")
        self.write(rows)
        self.write("50=20", unit="other")
        self.advance(advance)
        self.write("101=20")
        self.assertLive((5, 101))

    def test_one_whose_last_row_is_in_no_checkpoint(self):
        self.assertAlarmOutlasts("0=20 5=60", advance=5)

    def test_one_without_a_checkpoint_before_the_history(self):
        self.assertAlarmOutlasts("5=60", advance=100)

    def test_one_with_a_row_in_the_history(self):
        define(self.sql, HOLDS)
        self.maintain("history => '10 hours'")
        self.write("0=20 100=60")
        self.advance(100)
        self.write("101=20")
        self.assertLive((100, 101))

    def test_one_that_has_used_up_a_shared_interval(self):
        define(self.sql, {"x": X, "y": {**Y, "key": None}}, pattern="y before x", mode="each")
        self.maintain("history => '10 hours'")
        self.write("0", point="y")
        self.write("1")
        for time in 2, 30, 60:
            self.advance(time)
        self.write("70")
        self.assertEqualsBatch(70, 1)

    def test_one_whose_only_row_is_ahead_of_the_clock_at_a_refresh(self):
        self.set_clock(10)
        self.maintain()
        self.write("12=60")
        self.refresh()
        self.drain_at(12)
        self.assertLive((12, None))

    def test_one_that_an_edit_has_left_without_rows(self):
        self.maintain()
        self.write("0=60 1=20 5=20")
        define(self.sql, {**HOT, "x": {**HOT["x"], **Y}})
        self.maintain()
        self.write("2=60 3=20 6=20", point="y")
        self.write("0.5=20", point="y")
        self.assertLive((0, 1))


class DamagedStates(GuardTest):
    def damage_and_refresh(self):
        self.admin("UPDATE predrel._state SET state = substr(state, 1, 9)")
        self.refresh()

    def test_an_episode_whose_first_rows_are_gone_outlasts_the_refresh_and_later_repairs(self):
        self.maintain()
        self.write("0=60 2=60 3=20 4=20 6=20")
        self.purge(1)
        self.damage_and_refresh()
        self.assertLive((0, 3))
        self.write("5=60")
        self.assertLive((0, 3), (5, 6))

    def test_a_row_from_the_time_of_such_an_episode_is_late(self):
        self.maintain()
        self.write("0=60 1=20")
        self.sql("TRUNCATE log")
        self.damage_and_refresh()
        self.write("5=20")
        self.write("0.5=20")
        self.assertEqual((self.live(), self.missed()), ([(1, 0, 1)], [("late", "k", 0.5)]))


class RefreshesOfPlainMonitors(GuardTest):
    def partition(self):
        """The rows of the point "z" go to a table that is not yet attached."""
        self.sql(f"""DROP TABLE log CASCADE; CREATE TABLE log ({COLUMNS}) PARTITION BY LIST (point);
                     CREATE TABLE usual PARTITION OF log FOR VALUES IN ('x', 'y'); CREATE TABLE extra (LIKE log)""")

    def attach(self, text):
        self.write(text, point="z", table="extra")
        self.sql("ALTER TABLE log ATTACH PARTITION extra FOR VALUES IN ('z')")

    def test_a_row_that_was_withdrawn_from_a_live_table_is_no_retention(self):
        self.maintain()
        define(self.sql, {"alarm": {}}, "reader", source="predrel_live.s", stamp="span", key="key")
        self.sql("SELECT predrel.monitor('reader')")
        self.write("0=60 1=20 30=60 31=20 40=60 41=20")
        self.sql("UPDATE log SET value = 20 WHERE at = 'epoch'")
        self.sql("SELECT predrel.refresh('reader')")
        self.assertLive((30, 31), (40, 41), name="reader")

    def test_attached_rows_are_used_although_older_ones_were_purged(self):
        self.partition()
        define(self.sql, HOLDS)
        self.monitor()
        self.write("0=60 1=20 4=20 8=20")
        self.purge(3)
        self.attach("5=60 6=20")
        self.refresh()
        self.assertLive((0, 1), (5, 6))

    def test_attached_rows_can_show_an_absence_before_the_last_advance(self):
        self.partition()
        define(self.sql, {"door": {"filter": "point <> 'y'"}, "badge": Y}, pattern=DOOR_WITHOUT_BADGE["pattern"])
        self.monitor()
        self.advance(100)
        self.write("101", unit="other", point="y")
        self.attach("50 80")
        self.refresh()
        self.assertIn((80, 80), [row[1:] for row in self.live()])

    def test_purged_badges_are_no_absence_for_a_key_that_an_advance_has_cleared(self):
        define(self.sql, **DOOR_WITHOUT_BADGE)
        self.monitor()
        self.write("20", point="y")
        self.write("0 26")
        self.advance(100)
        self.assertEqual(self.status("keys"), (0,))
        self.purge(50, point="y")
        self.refresh()
        self.assertLive((0, 0))

    def test_nor_for_one_with_a_missed_row(self):
        define(self.sql, **DOOR_WITHOUT_BADGE)
        self.monitor("skew => '0'")
        self.write("0", point="y")
        self.write("6 12 13")
        self.write("11")
        self.purge(5, point="y")
        self.refresh()
        self.assertLive((11, 11), (12, 12), (13, 13))

    def test_a_purged_row_that_ended_after_the_last_start_keeps_its_finish(self):
        self.add_finish()
        define(self.sql, {"run": {"finish": "done"}})
        self.monitor()
        self.write_intervals((0, 5))
        self.write_intervals((10, 11), unit="other")
        self.purge(1)
        self.refresh()
        self.advance(20)
        self.assertLive((0, 5), (10, 11))

    def test_a_missed_row_can_show_an_absence_for_a_key_that_an_advance_has_cleared(self):
        define(self.sql, **DOOR_WITHOUT_BADGE)
        self.monitor()
        self.write("0")
        self.advance(100)
        self.write("60")
        self.refresh()
        self.assertLive((0, 0), (60, 60))

    def test_a_purge_is_noticed_after_the_checkpoints_were_given_up(self):
        define(self.sql, X_OVER_Y)
        self.monitor()
        self.write("0=50 20=50 40=50 60=50 100=50", point="y")
        self.write("1=60 30=20 100=20")
        self.purge(10, point="y")
        self.refresh()
        self.assertLive((1, 30))
