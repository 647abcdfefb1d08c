"""Severity, acknowledging, shelving, the journal, and the list of alarms."""
import time

from support import harness
from support.boiler import BoilerTest, define, hour, threshold

LEVELS = {"x": {"filter": "point = 'x'", "value": "value"},
          "hot": {"formula": "x > 50", "measures": {"Severity": "floor(at_end(x) / 10) - 4"}}}
LATER = "now() + interval '1 h'"


class OnCall(BoilerTest):
    def setUp(self):
        super().setUp()
        define(self.sql, LEVELS)
        self.maintain("notify => true")

    def alarms(self, sql=None):
        return (sql or self.sql)("SELECT solution_id, state FROM predrel.alarms ORDER BY 1")

    def heard(self, session):
        session("SELECT")
        found = [(each.channel, each.payload) for each in session.connection.notifies]
        del session.connection.notifies[:]
        return found

    def test_only_a_new_high_escalates(self):
        for row in "0=60", "1=80", "2=60", "3=80", "4=85", "5=90", "6=0":
            self.write(row)
        self.assertEqual([kind for kind, _ in self.changes()],
                         ["raised", "escalated", "revised", "revised", "escalated", "cleared"])

    def test_a_peak_under_a_shelf_swallows_no_escalation(self):
        self.write("0=0")
        self.sql(f"SELECT predrel.shelve('s', 'k', {LATER})")
        for row in "1=60", "2=90", "3=60":
            self.write(row)
        self.sql("SELECT predrel.shelve('s', 'k', now())")
        self.changes()
        self.write("4=80")
        self.assertEqual(self.changes(), [("escalated", 1)])

    def test_an_alarm_that_was_acknowledged_under_a_shelf_is_given_as_such(self):
        self.write("0=0")
        self.sql(f"SELECT predrel.shelve('s', 'k', {LATER})")
        self.write("1=60")
        self.sql("SELECT predrel.acknowledge('s', 1)")
        self.assertEqual(self.changes(), [("shelved", None)])
        self.sql("SELECT predrel.shelve('s', 'k', now())")
        self.assertEqual(self.changes(), [("raised", 1), ("acknowledged", 1), ("unshelved", None)])
        self.assertEqual(self.alarms(), [(1, "acknowledged")])

    def test_the_journal_says_that_its_live_table_is_gone(self):
        self.sql("DROP TABLE predrel_live.s")
        with self.assertFails("42P01", "is gone"):
            self.sql("SELECT predrel.journal('s')")

    def test_turning_changes_on_raises_what_is_open(self):
        self.maintain("changes => false")
        self.write("0=60")
        self.maintain()
        self.assertEqual((self.changes(), self.alarms()), ([("raised", 1)], [(1, "unacknowledged")]))

    def test_a_new_key_is_shelved_as_its_column_writes_it(self):
        define(self.sql, LEVELS, "padded", key="unit::char(5)")
        self.maintain(name="padded")
        self.sql(f"SELECT predrel.shelve('padded', 'k', {LATER})")
        self.write("0=60")
        self.assertEqual(self.sql("SELECT state FROM predrel.alarms WHERE spec = 'padded'"), [("shelved",)])

    def test_a_damaged_live_table_hides_no_other_alarms(self):
        define(self.sql, LEVELS, "other")
        self.maintain(name="other")
        self.write("0=60")
        self.sql("ALTER TABLE predrel_live.other RENAME slots TO gone")
        self.assertEqual(self.sql("SELECT spec FROM predrel.alarms"), [("s",)])
        self.assertIn('the alarms of spec "other" are not listed', self.said())

    def test_time_alone_escalates(self):
        self.admin(f"GRANT SET ON PARAMETER predrel.test_clock TO {harness.USER}")
        self.sql("SET predrel.test_clock = 3600")
        define(self.sql, {**LEVELS, "hot": {"formula": "x > 50",
                                            "measures": {"severity": "(duration() > '1 h')::int"}}})
        self.maintain()
        self.write("1=60")
        for minute in range(61, 122):
            self.assertEqual(self.sql.value("SELECT severity FROM predrel.alarms"), 0)
            self.sql(f"SET predrel.test_clock = {60 * minute}; SELECT predrel.drain('s')")
        self.assertEqual(self.changes(), [("raised", 1), ("escalated", 1)])

    def test_an_acknowledgement_survives_repairs_refresh_and_a_dump(self):
        self.write("0=20 2=60")
        self.sql("SELECT predrel.acknowledge('s', 1, %s)", "<b>'; --")
        self.sql(f"SELECT predrel.shelve('s', 'k', {LATER})")
        self.write("1=60")
        self.sql("SELECT predrel.refresh('s')")
        self.assertEqual(self.alarms(), [(1, "acknowledged")])
        self.write("3=0 4=60")
        harness.MAIN.create_database("restored", extension=False)
        harness.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "restored", input=harness.run("pg_dump", self.database))
        restored = harness.MAIN.connect("restored")
        self.addCleanup(restored.close)
        self.assertEqual(self.alarms(restored), [(2, "shelved")])
        self.assertEqual(restored("SELECT actor, note FROM predrel.journal('s') WHERE kind = 'acknowledged'"),
                         [(harness.USER, "<b>'; --")])
        self.assertEqual([kind for kind, _ in self.changes(restored)],
                         ["raised", "acknowledged", "shelved", "revised", "cleared"])

    def test_an_alarm_that_returned_is_listed_until_it_is_acknowledged_or_old(self):
        self.write("0=60 1=0 2=60 3=0")
        self.assertEqual(self.alarms(), [(1, "returned"), (2, "returned")])
        self.assertTrue(self.sql.value("SELECT predrel.acknowledge('s', 1)"))
        self.assertEqual(self.alarms(), [(2, "returned")])
        self.write("900=0")
        self.assertEqual(self.alarms(), [])
        self.assertEqual(self.admin.value("SELECT count(*) FROM predrel._unacknowledged"), 0)

    def test_a_shelf_ends_by_the_clock(self):
        self.sql("SELECT predrel.shelve('s', NULL, clock_timestamp() + interval '1 h')")
        self.write("0=60 1=0 2=60")
        self.write("3=90")
        self.write("0=60", "l")
        self.assertEqual((self.changes(), self.status("changes_waiting")), ([("shelved", None)], (0,)))
        self.assertEqual(self.alarms(), [(2, "shelved"), (3, "shelved")])
        self.admin("UPDATE predrel._shelf SET until = now()")
        self.write("1=0", "l")
        self.assertEqual(self.sql("SELECT kind, solution_id, slots['hot']['Severity'] FROM predrel.take_changes('s')"),
                         [("raised", 2, 5), ("raised", 3, 2), ("cleared", 3, -4)])
        self.assertEqual(self.alarms(), [(2, "unacknowledged"), (3, "returned")])

    def test_listeners_hear_of_a_held_alarm_when_its_shelf_ends(self):
        listener = self.connect()
        listener("LISTEN s; LISTEN predrel")
        self.admin("SELECT predrel.start_worker('50 ms')")
        self.addCleanup(self.admin, "SELECT predrel.stop_worker()")
        self.sql(f"SELECT predrel.shelve('s', NULL, {LATER})")
        self.write("0=60")
        self.write("1=90")
        self.assertCountEqual(self.heard(listener), [("s", "shelved"), ("predrel", "")])
        self.admin("UPDATE predrel._shelf SET until = now()")
        harness.wait_for(lambda: ("s", "raised 1") in self.heard(listener))
        self.write("2=0")
        self.assertCountEqual(self.heard(listener), [("s", "cleared 1"), ("predrel", "")])

    def test_the_journal_forgets_what_is_taken_old_and_gone(self):
        self.write("0=60 1=0 2=60 3=0")
        self.changes()
        self.write("4=60 5=0")
        self.sql("DELETE FROM predrel_live.s WHERE solution_id > 1")
        self.admin("UPDATE predrel._change SET changed_at = now() - interval '8 days'")
        self.assertEqual(self.sql("SELECT DISTINCT solution_id FROM predrel.journal('s') ORDER BY 1"), [(1,), (3,)])
        self.assertEqual(self.sql("SELECT * FROM predrel.journal('s', since => now() - interval '1 day')"), [])
        self.changes()
        self.assertEqual(self.admin("SELECT DISTINCT solution_id FROM predrel._change ORDER BY 1"), [(1,), (3,)])

    def test_each_role_gets_what_it_may(self):
        name = f"operator_{time.time_ns()}"
        self.admin(f"CREATE ROLE {name} LOGIN")
        self.addCleanup(self.admin, f"DROP OWNED BY {name}; DROP ROLE {name}")
        operator = self.connect(name)
        define(self.sql, threshold("y"), "other")
        self.maintain(name="other")
        self.write("0=60")
        self.write("0=60", point="y")
        self.assertEqual((self.alarms(operator), operator("SELECT * FROM predrel.take_all_changes()")), ([], []))
        for call in "journal('s')", "acknowledge('s', 1)", f"shelve('s', NULL, {LATER})", "take_changes('s')":
            with self.subTest(call), self.assertFails("42501", 'spec "s"'):
                operator(f"SELECT predrel.{call}")
        self.sql(f"GRANT SELECT, UPDATE, DELETE ON predrel_live.s TO {name}")
        operator("SELECT predrel.acknowledge('s', 1)")
        self.assertEqual(operator("SELECT spec, state FROM predrel.alarms"), [("s", "acknowledged")])
        self.assertEqual(operator("SELECT actor FROM predrel.journal('s')"), [(None,), (name,)])
        self.assertEqual(operator("SELECT spec, kind FROM predrel.take_all_changes(1)"), [("s", "raised")])
        self.assertEqual(self.sql("SELECT spec, kind FROM predrel.take_all_changes()"),
                         [("other", "raised"), ("s", "acknowledged")])
        self.sql("ALTER TABLE predrel_live.s ENABLE ROW LEVEL SECURITY")
        self.write("1=0")
        self.assertEqual((self.alarms(operator), operator("SELECT * FROM predrel._journal")), ([], []))
        self.assertEqual(operator("SELECT * FROM predrel.take_all_changes()"), [])
        for call in "acknowledge('s', 1)", f"shelve('s', NULL, {LATER})", "take_changes('s')":
            with self.subTest(call), self.assertFails("42501", "without row security"):
                operator(f"SELECT predrel.{call}")

    def test_bad_calls(self):
        for sqlstate, text, call in (
                ("42704", "solution_id 7", "acknowledge('s', 7)"), ("22004", "solution_id", "acknowledge('s', NULL)"),
                ("22004", "until", "shelve('s', 'k', NULL)"), ("42704", "does not exist", "journal('t')"),
                ("22023", "negative", "take_all_changes(-1)")):
            with self.subTest(call), self.assertFails(sqlstate, text):
                self.sql(f"SELECT predrel.{call}")
        self.sql(f"SELECT predrel.shelve('s', 'K ', {LATER})")
        self.assertIn('no row for key "K "', self.said())
        self.maintain("changes => false")
        with self.assertFails("55000", "no monitor keeps the changes"):
            self.sql("SELECT predrel.acknowledge('s', 1)")

    def test_a_view_of_the_live_table_has_typed_columns(self):
        self.sql("SELECT predrel.create_view('s', 'open_alarms', live => true)")
        self.write("0=60")
        self.assertEqual(self.sql(f'SELECT key, "hot_Severity", solution_id, start = {hour(0)}, finish '
                                  "FROM open_alarms"), [("k", 2, 1, True, None)])
