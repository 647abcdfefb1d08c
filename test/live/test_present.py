"""A key's present: passing time, rows ahead of the clock, retiring, and work that is overdue."""
from support import harness
from support.boiler import HOT, BoilerTest, define, hour

SILENT = {"x": {**HOT["x"], "max_silence": "1 h"}, "silent": "x IS NULL"}


class ClockTest(BoilerTest):
    def setUp(self):
        super().setUp()
        self.admin(f"GRANT SET ON PARAMETER predrel.test_clock TO {harness.USER}")
        self.set_clock(10)

    def set_clock(self, hours):
        self.sql(f"SET predrel.test_clock = {hours * 3600}")

    def live_at(self, hours):
        self.set_clock(hours)
        self.sql("SELECT predrel.drain('s')")
        return self.live()


class PassingTime(ClockTest):
    def test_a_gateway_that_lags_is_silent_only_after_as_long_as_any_other(self):
        define(self.sql, SILENT)
        self.maintain()
        self.write("6=1")
        self.assertEqual((self.live_at(10.99), self.live_at(11.01)), ([], [(1, 7, None)]))
        self.write("6.5=1")
        self.assertEqual((self.changes(), self.status("repairs")), ([("raised", 1), ("withdrawn", 1)], (0,)))

    def test_only_the_keys_that_are_due_are_visited(self):
        define(self.sql, SILENT)
        self.maintain()
        self.write("10=1", unit="early")
        self.set_clock(10.5)
        self.write("10.5=1", unit="late")
        versions = "SELECT xmin::text FROM predrel._state WHERE key = 'late'"
        before = self.admin(versions)
        self.assertEqual((self.live_at(11.2), self.admin(versions)), ([(1, 11, None)], before))

    def test_nothing_is_due_for_a_plain_threshold(self):
        self.maintain()
        self.write("10=60")
        self.assertEqual(self.admin("SELECT due FROM predrel._state"), [(None,)])

    def test_a_calendar_turns(self):
        define(self.sql, {**HOT, "hot": {"formula": "x > 50", "split_by": "period('1 h')"}}, time_zone="UTC")
        self.maintain()
        self.write("10=60")
        self.assertEqual(self.live_at(12.5), [(1, 10, 11), (2, 11, 12), (3, 12, None)])

    def test_the_state_of_a_silent_key_does_not_outgrow_the_history(self):
        define(self.sql, {**HOT, "hot": {"formula": "x > 50", "split_by": "period('1 h')"}}, time_zone="UTC")
        self.maintain("history => '10 hours'")
        self.write("10=60")
        sizes = [(len(self.live_at(time)), self.status("state_bytes")[0]) for time in range(20, 200, 2)]
        self.assertLess(sizes[-1][1], 1.5 * sizes[10][1])
        self.write("195.5=20")
        self.assertEqualsBatch(198, 186)

    def test_a_silent_key_with_an_open_alarm_is_not_idle(self):
        define(self.sql, {"hot": {"holds": "value > 50"}})
        self.set_clock(1000)
        self.maintain("history => '10 hours'")
        self.write("0=20 5=60")
        self.write("50=20", unit="other")
        self.sql(f"SELECT predrel.advance('s', {hour(100)})")
        self.write("101=20")
        self.assertEqual(self.live(), [(1, 5, 101)])

    def test_without_the_clock_no_time_passes_and_no_row_waits(self):
        define(self.sql, SILENT)
        self.maintain("clock => false")
        self.write("10=1 12=1")
        self.assertEqual((self.live_at(20), self.status("rows_ahead")), ([(1, 11, 12)], (0,)))
        self.maintain()
        self.assertEqual(self.live(), [(1, 11, 12), (2, 13, None)])

    def test_a_chain_keeps_the_time_of_the_first_monitor(self):
        define(self.sql, {**HOT, "hot": {"formula": "x > 50", "min_duration": "1 h"}})
        self.maintain()
        define(self.sql, {"long": {"finish": "finish", "min_duration": "3 h"}}, "next", source="predrel_live.s",
               stamp="start", key="key")
        self.maintain(name="next")
        self.write("9.5=60")
        for time, escalated in (11.1, []), (12.9, []), (13.1, [(1, 9.5, None)]):
            self.live_at(time)
            self.sql("SELECT predrel.drain('next')")
            self.assertEqual(self.live("next"), escalated, time)

    def test_a_chain_is_advanced_with_its_first_monitor(self):
        self.maintain("clock => false")
        define(self.sql, {"alarm": {"source": "predrel_live.s", "stamp": "start", "finish": "finish", "key": "key",
                                    "min_duration": "2 h"}}, "long")
        self.maintain("clock => false", "long")
        self.write("1=60")
        self.assertEqual(self.live("long"), [])
        self.sql(f"SELECT predrel.advance('s', {hour(4)})")
        self.assertEqual(self.live("long"), [(1, 1, None)])

    def test_an_edit_keeps_the_absences_that_are_running(self):
        pattern = "no ack preceded_by alarm gap <= '2 h'"
        for ack in "point = 'y'", "point IN ('y', 'z')":
            define(self.sql, {"alarm": {"filter": "point = 'x'"}, "ack": {"filter": ack}}, pattern=pattern)
            self.maintain()
            if not self.sql("TABLE log"):
                self.write("5 9 10")
        self.write("4")
        self.assertEqual(self.live_at(12.1), [(1, 5, 5), (2, 9, 9), (3, 10, 10)])

    def test_retention_during_an_outage_keeps_the_alarm(self):
        define(self.sql, SILENT)
        self.maintain()
        self.write("10=1")
        self.live_at(40)
        self.sql("DELETE FROM log")
        self.assertEqual(self.live_at(41), [(1, 11, None)])

    def test_lateness_delays_an_alarm(self):
        define(self.sql, SILENT)
        self.maintain("lateness => '30 min'")
        self.write("10=1")
        self.assertEqual((self.live_at(11.4), self.live_at(11.6)), ([], [(1, 11, None)]))

    def test_sensors_that_overtake_each_other_need_no_repair(self):
        define(self.sql, {**HOT, "y": {"filter": "point = 'y'", "value": "value"}, "hot": "x > 50 AND y > 0"})
        self.maintain()
        for point, row in ("x", "10=60"), ("y", "9.999=1"), ("x", "9.9995=70"), ("y", "10=1"):
            self.write(row, point=point)
        self.assertEqual((self.live(), self.status("repairs")), ([(1, 9.9995, None)], (0,)))
        self.assertEqual(self.changes(), [("raised", 1), ("revised", 1)])

    def test_work_that_waits_for_a_minute_is_overdue(self):
        define(self.sql, SILENT)
        for arguments, overdue_at in ("", 11.02), ("queued => true", 10.02):
            self.set_clock(10)
            self.sql("DELETE FROM log")
            self.maintain(arguments)
            self.write("10=1")
            self.set_clock(overdue_at - 0.01)
            self.assertEqual(self.status("stale"), (False,))
            self.set_clock(overdue_at)
            self.assertEqual((self.status("stale"), self.missed()), ((True,), [("overdue", None, None)]))
            self.live_at(overdue_at)
            self.assertEqual(self.status("stale"), (False,))
            self.sql("SELECT predrel.unmonitor('s'); DROP TABLE predrel_live.s")


class RowsAhead(ClockTest):
    def test_a_row_takes_effect_when_its_time_comes(self):
        self.maintain()
        self.write("10=60 12=20")
        self.assertEqual((self.live_at(11.9), self.status("rows_ahead, stale")), ([(1, 10, None)], (1, False)))
        self.assertEqual((self.live_at(12), self.status("rows_ahead")), ([(1, 10, 12)], (0,)))

    def test_a_row_waits_through_its_last_minute_while_others_come(self):
        for processes in HOT, {**HOT, "hot": "max(x) OVER () > 50"}:
            self.sql("DELETE FROM predrel.spec; DROP TABLE IF EXISTS predrel_live.s; TRUNCATE log")
            self.set_clock(10)
            define(self.sql, processes)
            self.maintain()
            self.write("10=60 12=20")
            self.live_at(11)
            self.set_clock(11.995)
            self.write("11.995=60")
            self.assertEqual((self.live_at(11.999), self.live_at(12)), ([(1, 10, None)], [(1, 10, 12)]), processes)

    def test_a_finish_waits_through_its_last_minute_while_rows_come(self):
        self.sql("ALTER TABLE log ADD done timestamptz")
        define(self.sql, {"run": {"finish": "done"}, "busy": "run"})
        self.maintain()
        self.sql(f"INSERT INTO log (unit, at, done) VALUES ('k', {hour(9)}, {hour(12)})")
        self.set_clock(11.995)
        self.sql(f"INSERT INTO log (unit, at, done) VALUES ('k', {hour(11.99)}, {hour(11.995)})")
        self.assertEqual((self.live_at(11.999), self.live_at(12)), ([(1, 9, None)], [(1, 9, 12)]))

    def test_two_readings_ahead_are_a_wrong_clock_unless_they_are_plans(self):
        self.maintain()
        self.write("11=60 12=20")
        self.assertEqual(self.missed(), [("future", "k", None)])
        self.maintain("max_future => NULL")
        self.assertEqual((self.status("rows_ahead, stale"), self.live_at(11)), ((2, False), [(1, 11, None)]))

    def test_they_are_counted_again_after_a_correction_or_a_refresh(self):
        self.maintain()
        self.write("9=20 11=60 12=20 13=60")
        for step, counted in (("SELECT predrel.refresh('s')", (3, True)),
                              (f"INSERT INTO log VALUES ('k', 'x', {hour(8)}, 1)", (3, True)),
                              (f"DELETE FROM log WHERE at > {hour(11)}", (1, False)),
                              (f"UPDATE log SET at = {hour(10)} WHERE value = 60", (0, False))):
            self.sql(step)
            self.assertEqual(self.status("rows_ahead, stale"), counted, step)
        self.assertEqual(self.live(), [(1, 10, None)])

    def test_a_shared_row_waits_for_all_keys_and_counts_once(self):
        define(self.sql, {**HOT, "y": {"filter": "point = 'y'", "value": "value", "key": None}, "hot": "x > y"})
        self.maintain()
        self.write("9=60", unit="a")
        self.write("8=90 12=50", point="y")
        self.write("9.5=70", unit="b")
        self.assertEqual((self.live(), self.status("rows_ahead")), ([], (1,)))
        self.assertEqual([row[1:] for row in self.live_at(12)], [(12, None), (12, None)])
        self.write("12=70", unit="c")
        self.assertEqual((len(self.live()), self.status("rows_ahead, stale")), (3, (0, False)))

    def test_an_idle_key_with_a_plan_is_kept(self):
        define(self.sql, {"hot": {"holds": "value > 50"}})
        self.maintain("history => '1 hour'")
        self.write("9.5=20 10=20 30=60")
        for time in range(11, 16):
            self.set_clock(time)
            self.sql(f"SELECT predrel.advance('s', {hour(time)})")
        self.assertEqual(self.live_at(30), [(1, 30, None)])

    def test_a_finish_waits_too(self):
        self.sql("ALTER TABLE log ADD done timestamptz")
        define(self.sql, {"run": {"finish": "done"}, "busy": "run"})
        self.maintain()
        self.sql(f"INSERT INTO log (unit, at, done) VALUES ('k', {hour(9)}, {hour(12)})")
        self.assertEqual((self.live_at(11.9), self.live_at(12)), ([(1, 9, None)], [(1, 9, 12)]))

    def test_bookings_do_not_wait(self):
        self.sql("ALTER TABLE log ADD done timestamptz")
        define(self.sql, {"a": {"finish": "done"}, "b": {"finish": "done"}}, pattern="a overlaps b")
        self.maintain()
        self.sql(f"INSERT INTO log (unit, at, done) VALUES ('k', {hour(900)}, {hour(902)}), "
                 f"('k', {hour(901)}, {hour(903)})")
        self.assertEqual((self.live(), self.status("rows_ahead, stale")), ([(1, 900, 903)], (0, False)))


class Retiring(ClockTest):
    def test_it_clears_the_key_until_its_next_row(self):
        self.maintain()
        self.write("10=60")
        self.write("10=60", unit="other")
        self.changes()
        self.set_clock(11)
        self.assertEqual(self.sql("SELECT predrel.retire('s', 'k'), predrel.retire('s', 'nobody')"), [(True, False)])
        self.sql("SELECT predrel.refresh('s'); UPDATE log SET value = 60.0001; UPDATE log SET value = 60")
        self.assertEqual((self.live_at(12), self.changes()), ([(1, 10, 11), (2, 10, None)], [("cleared", 1)]))
        self.write("12=60")
        self.assertEqual((self.live(), self.changes()), ([(1, 10, None), (2, 10, None)], [("revised", 1)]))

    def test_an_advance_passes_the_true_end_of_its_episode(self):
        define(self.sql, {"x": {"value": "value", "max_silence": "2 h"}, "hot": "x > 50"})
        self.maintain()
        self.write("10=60")
        self.set_clock(11)
        self.sql("SELECT predrel.retire('s', 'k')")
        self.set_clock(21)
        self.sql(f"SELECT predrel.advance('s', {hour(20)})")
        self.assertEqual((self.live(), self.status("stale")), ([(1, 10, 11)], (False,)))
        self.write("21=20")
        self.assertEqual((self.live(), self.status("stale")), ([(1, 10, 12)], (False,)))

    def test_its_episode_goes_on_after_an_advance(self):
        define(self.sql, {"hot": {"holds": "value > 50"}})
        self.maintain("clock => false")
        self.write("10=60 13=60")
        self.sql(f"SELECT predrel.retire('s', 'k'), predrel.advance('s', {hour(15)})")
        self.write("16=70")
        self.assertEqual(self.live(), [(1, 10, None)])

    def test_a_retired_key_raises_no_silence(self):
        define(self.sql, SILENT)
        self.maintain()
        self.write("10=1")
        self.sql("SELECT predrel.retire('s', 'k')")
        self.assertEqual((self.live_at(20), self.status("stale")), ([], (False,)))

    def test_a_row_that_was_waiting_is_its_next_row(self):
        self.maintain()
        self.write("10=20 12=60")
        self.sql("SELECT predrel.retire('s', 'k')")
        self.assertEqual(self.live_at(12), [(1, 12, None)])

    def test_bad_calls(self):
        self.sql("SELECT predrel.monitor('s')")
        with self.assertFails("0A000", "plain monitor"):
            self.sql("SELECT predrel.retire('s', 'k')")
        self.maintain()
        with self.assertFails("22004", "key"):
            self.sql("SELECT predrel.retire('s', NULL)")
        self.admin("DROP ROLE IF EXISTS passer_by; CREATE ROLE passer_by LOGIN")
        with self.assertFails("42501"):
            self.connect("passer_by")("SELECT predrel.retire('s', 'k')")


class LongCommits(BoilerTest):
    def test_long_repairs_go_to_the_queue(self):
        self.sql("""CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql
                    AS 'BEGIN PERFORM pg_sleep(0.011); RETURN NULL; END'""")
        define(self.sql, {**HOT, "y": {"filter": "point = 'y'", "value": "value", "key": None}, "hot": "x > y"})
        self.sql(f"INSERT INTO log SELECT n, 'x', {hour('time')}, 60 FROM generate_series(1, 120) n, "
                 "generate_series(1, 5) time")
        self.maintain()
        self.sql("CREATE TRIGGER slowly AFTER INSERT ON predrel_live.s FOR EACH ROW EXECUTE FUNCTION slowly()")
        self.write("2=50", point="y")
        self.assertIn("wait in its queue", self.said())
        self.sql("DROP TRIGGER slowly ON predrel_live.s")
        self.assertEqual((self.live(), self.sql.value("SELECT predrel.drain('s')")), ([], 120))

    def test_a_commit_does_not_count_the_periods_since_1970(self):
        define(self.sql, {**HOT, "hot": {"formula": "x > 50", "split_by": "period('20 min')"}})
        self.maintain()
        self.write("0=20")
        self.sql("INSERT INTO log VALUES ('k', 'x', now(), 20)")
        self.assertEqual(self.missed(), [("limit", "k", None)])
        self.sql("DELETE FROM log WHERE at = 'epoch'; SELECT predrel.refresh('s')")
        self.assertEqual(self.status("stale"), (False,))
