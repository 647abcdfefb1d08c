"""The changes of a maintained live table, and the call that starts or changes it."""
import select

from support import harness
from support.boiler import HOT, BoilerTest, define, hour, live, write


class Changes(BoilerTest):
    def test_each_kind(self):
        self.maintain()
        for rows, changes in (("0=20 1=60", [("raised", 1)]), ("2=70", []), ("0.5=60", [("revised", 1)]),
                              ("3=20 4=60 5=20", [("cleared", 1), ("raised", 2), ("cleared", 2)]),
                              ("2.5=99", [("revised", 1)]), ("5=60", [("revised", 2)]), ("3=60", [("withdrawn", 1),
                                                                                                  ("revised", 2)])):
            self.write(rows)
            self.assertEqual(self.changes(), changes, rows)

    def test_a_row_does_not_wait_for_its_measures(self):
        define(self.sql, {"y": {"filter": "point = 'y'", "value": "value"},
                          "run": {"filter": "point = 'x'", "holds": "value > 0", "measures": {"top": "max(y)"}}})
        self.maintain("skew => NULL")
        self.write("0=1 5=0")
        self.write("1=7", point="y")
        self.assertEqual(self.changes(), [("raised", 1), ("cleared", 1), ("revised", 1)])
        self.write("4=9 6=99", point="y")
        self.assertEqual(self.sql("SELECT kind, slots['run']['top'] FROM predrel.take_changes('s')"), [("revised", 9)])
        self.write("7=1 9=0")
        self.sql("DELETE FROM predrel_live.s")
        self.write("10=1", point="y")
        self.assertEqual(self.live(), [])

    def test_a_transaction_reports_its_net_effect(self):
        self.maintain()
        self.write("0=60 1=20")
        self.changes()
        self.sql("BEGIN")
        self.write("0.5=99 2=60")
        self.sql("SELECT predrel.drain('s'); DELETE FROM log WHERE value = 99 OR at = %s; COMMIT" % hour(2))
        self.assertEqual(self.changes(), [])

    def test_the_first_catch_up_reports_what_is_open(self):
        self.write("0=60 1=20 2=60")
        self.maintain("changes => false")
        with self.assertFails("55000", "no monitor keeps the changes"):
            self.changes()
        self.maintain()
        self.assertEqual(self.changes(), [("raised", 2)])
        self.sql("SELECT predrel.unmonitor('s'); DROP TABLE predrel_live.s")
        self.maintain()
        self.assertEqual((self.status("changes_waiting"), self.changes()), ((1,), [("raised", 2)]))

    def test_taking_is_part_of_the_transaction_and_skips_nothing(self):
        self.maintain()
        slow = self.connect()
        slow("BEGIN")
        write(slow, "0=60", unit="slow")
        slow("SELECT predrel.drain('s'); SELECT predrel.take_changes('s', 0)")
        slow("PREPARE TRANSACTION 'slow'")
        self.write("0=60 1=20")
        self.sql("COMMIT PREPARED 'slow'")
        self.sql("BEGIN")
        self.assertEqual(len(self.changes()), 3)
        self.sql("ROLLBACK")
        self.assertEqual(self.sql("SELECT key, kind FROM predrel.take_changes('s', 2)"),
                         [("slow", "raised"), ("k", "raised")])
        self.assertEqual((self.changes(), self.changes()), ([("cleared", 2)], []))

    def test_who_can_take_them(self):
        self.maintain()
        self.write("0=60")
        self.admin("DROP ROLE IF EXISTS pager; CREATE ROLE pager LOGIN")
        pager = self.connect("pager")
        with self.assertFails("42501", "permission denied to take"):
            self.changes(pager)
        self.assertEqual(pager("SELECT * FROM predrel._dismissal"), [])
        self.sql("GRANT DELETE ON predrel_live.s TO pager")
        self.assertEqual(self.changes(pager), [("raised", 1)])

    def test_notifications(self):
        self.maintain("notify => true, changes => false")
        listener = self.connect()
        listener("LISTEN s")
        self.write("0=60 1=20")
        self.sql("DELETE FROM log")
        while len(listener.connection.notifies) < 3:
            self.assertTrue(select.select([listener.connection], [], [], 60)[0])
            listener.connection.poll()
        self.assertEqual([note.payload for note in listener.connection.notifies],
                         ["raised 1", "cleared 1", "withdrawn 1"])


class Calls(BoilerTest):
    def test_a_second_call_does_nothing(self):
        self.maintain()
        self.write("0=60")
        versions = ("SELECT (SELECT xmin::text FROM predrel._monitor), (SELECT xmin::text FROM predrel._state), "
                    "(SELECT count(*) FROM predrel._change)")
        before = self.admin(versions)
        self.maintain()
        self.assertEqual(self.admin(versions), before)

    def test_it_sets_all_settings_and_takes_up_an_edit(self):
        self.maintain("queued => true, lateness => '1 hour', max_future => NULL")
        self.write("0=55 1=70 5=70")
        self.maintain()
        self.assertEqual(self.status("queued, lateness::text, max_future::text, queue_length, maintained"),
                         (False, "00:00:00", "1 day", 0, True))
        define(self.sql, {**HOT, "hot": {"formula": "x > 60"}})
        self.maintain()
        self.assertEqual((self.live(), self.changes()), ([(1, 1, None)], [("raised", 1), ("revised", 1)]))
        self.assertEqualsBatch(5, 1)

    def test_it_takes_over_in_mid_interval_after_a_purge(self):
        define(self.sql, {"hot": {"holds": "value > 50", "id": "value"}})
        self.sql("SELECT predrel.monitor('s')")
        self.write("0=60 1=20 2=61 3=62 4=63")
        self.sql(f"DELETE FROM log WHERE at < {hour(3)}")
        self.maintain()
        self.assertEqual((self.live(), self.changes()), ([(1, 0, 1), (2, 2, None)], [("raised", 2)]))
        self.assertEqual(self.sql.value("SELECT slots FROM predrel_live.s WHERE solution_id = 1"), {
            "hot": {"id": "60", "start": "1970-01-01T00:00:00+00:00", "finish": "1970-01-01T01:00:00+00:00"}})
        self.write("6=20")
        self.write("5=20")
        self.assertEqual((self.live(), self.status("stale")), ([(1, 0, 1), (2, 2, 5)], (False,)))

    def test_it_follows_define_in_one_statement_to_another_table(self):
        self.sql("CREATE TABLE other (LIKE log)")
        for source in "log", "other":
            self.sql("SELECT predrel.define('t', predrel.definition('s') || jsonb_build_object('processes', "
                     "jsonb_set(predrel.definition('s') -> 'processes', '{x, source}', to_jsonb(%s::text)))), "
                     "predrel.maintain('t', changes => true)", source)
            self.assertEqual(self.sql("SELECT tgrelid::regclass::text, count(*) FROM pg_trigger "
                                      "WHERE tgname ~ '^predrel_[0-9]' GROUP BY 1"), [(source, 3)])

    def test_advice(self):
        self.sql("DROP INDEX log_unit_at_idx")
        self.maintain()
        self.assertIn("CREATE INDEX ON public.log (unit, at);", self.said())
        self.sql("CREATE INDEX ON log (point, unit, at)")
        define(self.sql, {**HOT, "y": {"filter": "point = 'y'", "value": "value"}, "hot": {"formula": "x > y"}}, "two")
        self.maintain(name="two")
        self.assertEqual(self.said(), "")
        self.sql("SELECT predrel.unmonitor('two'), predrel.monitor('two')")
        self.assertIn('process "hot" waits for several streams', self.said())

    def test_bad_calls(self):
        for arguments, state, text in (("history => '0'", "22023", "longer than 0"),
                                       ("history => NULL", "22004", "history must not be NULL"),
                                       ("history => '1 month'", "22023", "month"),
                                       ("max_future => '-1 s'", "22023", "max_future")):
            with self.assertFails(state, text):
                self.maintain(arguments)
        self.sql("SELECT predrel.monitor('s'); ALTER TABLE predrel_live.s DROP start, ALTER slots TYPE text")
        with self.assertFails("42701", "of its own"):
            self.maintain()
        with self.assertFails("22023", "must not be negative"):
            self.sql("SELECT predrel.take_changes('s', -1)")


class FormulasUnderAPlainMonitor(BoilerTest):
    def test_a_value_that_changes_is_noticed(self):
        self.sql("SELECT predrel.monitor('s')")
        self.write("0=60 1=20")
        self.sql("UPDATE log SET value = 70 WHERE value = 60")
        self.assertEqual(self.missed(), [("updated", "k", 0)])
        self.sql("SELECT predrel.refresh('s')")
        self.assertEqual(self.sql("SELECT solution_id, slots['hot']['peak'] FROM predrel_live.s"), [(1, 70)])

    def test_an_error_is_null_and_is_listed_once(self):
        define(self.sql, {**HOT, "hot": {"formula": "ln(x) < 5", "measures": {"odd": "ln(count(x) - 1)"}}})
        self.sql("SELECT predrel.monitor('s')")
        for rows in "0=1 0.5=1", "1=0", "2=0", "3=1 3.5=1", "4=0", "5=1 6=200":
            self.write(rows)
        self.assertEqual(self.missed(), [("error", "k", 1), ("error", "k", 4), ("error", "k", 5)])
        self.assertIn("logarithm of zero", self.said())
        self.assertEqual(self.live(), [(1, 0, 1), (2, 3, 4), (3, 5, 6)])
        self.assertEqual(self.sql("SELECT slots['hot']['odd'] FROM predrel_live.s WHERE solution_id = 3"), [(None,)])

    def test_feed_takes_a_value(self):
        define(self.sql, {**HOT, "state": {"value": "point"}, "hot": {"formula": "x > 50 AND state = 'on'"}})
        self.sql("SELECT predrel.monitor('s', triggers => false, skew => '0')")
        feed = "SELECT key FROM predrel.feed('s', '{}', {}, key => 'k', value => {})".format
        self.assertEqual(self.sql(feed("state", hour(0), "'on'")), [])
        self.assertEqual(self.sql(feed("x", hour(0), "NULL::int")), [])
        self.assertEqual(self.sql(feed("x", hour(0), 60)), [("k",)])
        with self.assertFails("22023", "is a formula"):
            self.sql(feed("hot", hour(1), 1))

    def test_a_replaced_function_is_noticed(self):
        self.sql("CREATE FUNCTION limit_of() RETURNS float8 IMMUTABLE RETURN 50")
        define(self.sql, {**HOT, "hot": {"formula": "x > Limit_Of ()"}})
        self.sql("SELECT predrel.monitor('s'); CREATE OR REPLACE FUNCTION limit_of() RETURNS float8 IMMUTABLE RETURN 9")
        self.assertEqual(self.missed(), [("altered", None, None)])

    def test_formulas_are_analysed_and_run_as_the_owner(self):
        self.sql("""CREATE FUNCTION who() RETURNS text IMMUTABLE LANGUAGE plpgsql AS
                    'BEGIN RETURN current_user; END'""")
        define(self.sql, {**HOT, "hot": {"formula": "x > 50", "measures": {"early": "who()", "late": "who() || "
                                                                           "max(x)"}}})
        self.sql("SELECT predrel.monitor('s')")
        write(self.connect(harness.SUPERUSER), "0=60 1=20")
        self.assertEqual(self.sql("SELECT slots['hot']['early'], slots['hot']['late'] FROM predrel_live.s"),
                         [("analyst", "analyst60")])

    def test_a_refresh_after_a_purge_keeps_what_is_over(self):
        self.sql("SELECT predrel.monitor('s')")
        self.write("0=60 1=20 2=99 3=60 4=20 5=60 6=60")
        self.sql(f"DELETE FROM log WHERE at < {hour(3)}; SELECT predrel.refresh('s')")
        self.assertEqual(live(self.sql), [(1, 0, 1), (2, 2, 4), (3, 5, None)])

    def test_damaged_state(self):
        self.sql("SELECT predrel.monitor('s')")
        self.write("0=60")
        self.admin("UPDATE predrel._state SET state = set_byte(state, length(state) - 9, 77)")
        self.write("1=20")
        self.assertEqual(self.missed(), [("monitor broken", "k", None)])
        self.sql("SELECT predrel.refresh('s')")
        self.assertEqualsBatch(1, 1)


class Settings(BoilerTest):
    def test_a_larger_lateness_takes_no_alarm_back(self):
        for start in "monitor('s')", "maintain('s')":
            self.sql(f"TRUNCATE log; SELECT predrel.{start}")
            self.write("0=20 5=60")
            self.maintain("lateness => '3 hours', skew => NULL")
            self.write("1=30")
            self.assertEqual((self.live(), self.changes()), ([(1, 5, None)], [("raised", 1)]), start)
            self.sql("SELECT predrel.unmonitor('s'); DROP TABLE predrel_live.s")

    def test_rows_from_the_future_under_other_settings(self):
        self.maintain()
        self.sql("INSERT INTO log VALUES ('k', 'x', now(), 20), ('k', 'x', now() + '5 hours', 60)")
        self.maintain("max_future => '1 hour'")
        self.maintain("max_future => '1 hour', history => '1 day'")
        self.assertEqual((self.live(), self.status("missed_rows")), ([], (1,)))
        self.sql("DELETE FROM log WHERE value = 60")
        self.assertEqual(self.status("stale"), (False,))

    def test_changes_outlast_the_setting(self):
        self.maintain()
        self.write("1=60")
        self.maintain("changes => false")
        self.write("2=20")
        self.assertEqual(self.changes(), [("raised", 1)])
        with self.assertFails("55000", "no monitor keeps the changes"):
            self.changes()

    def test_an_infinite_finish_clears_nothing(self):
        self.sql("ALTER TABLE log ADD done timestamptz DEFAULT 'infinity'")
        define(self.sql, {"run": {"finish": "done"}})
        self.maintain()
        self.write("1")
        self.assertEqual(self.changes(), [("raised", 1)])
        self.sql(f"UPDATE log SET done = {hour(2)}")
        self.assertEqual(self.changes(), [("cleared", 1)])
