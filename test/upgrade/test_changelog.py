"""Each step that the changelog gives the users of 1.1.0 does what it says."""
import contextlib
import io
import re
import unittest

import psycopg2

from support.harness import ROOT, Server
from support.released import written_by

CHANGELOG = " ".join((ROOT / "debian" / "changelog").read_text().split())


def quoted(text):
    """Returns a step, which the changelog must have in these words."""
    assert text in CHANGELOG, f"the changelog lacks: {text}"
    return text


class Steps(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        stack = contextlib.ExitStack()
        cls.addClassCleanup(stack.close)
        cls.sql, cls.admin = stack.enter_context(written_by("1.1.0", ROOT / "test/upgrade/old_answers.sql"))
        cls.admin("ALTER EXTENSION predrel UPDATE; SELECT predrel.stop_worker()")
        cls.admin("DROP ROLE IF EXISTS colleague; CREATE ROLE colleague LOGIN; GRANT SELECT ON trend TO colleague")

    def setUp(self):
        self.sql("BEGIN")
        self.addCleanup(self.sql, "ROLLBACK")

    def assertRefused(self, sql, statement, message):
        sql("SAVEPOINT refused")
        with self.assertRaisesRegex(psycopg2.Error, message):
            sql(statement)
        sql("ROLLBACK TO refused")

    def answer(self, name, arguments=""):
        return self.sql(f"SELECT key, start, finish, slots FROM predrel.episodes(%s {arguments})", name)

    def old_answer(self, name):
        return self.sql("SELECT key, start, nullif(finish, 'infinity'), slots FROM old_answer WHERE name = %s", name)

    def assertRestores(self, name, step):
        self.assertNotEqual(self.answer(name), self.old_answer(name))
        self.sql(step)
        self.assertEqual(self.answer(name), self.old_answer(name))

    def edit(self, name, process, change):
        return f"UPDATE predrel.process SET {change} WHERE (spec, name) = ('{name}', '{process}')"

    def write(self, time, temp):
        self.sql(f"INSERT INTO trend VALUES ('kiln', {time}, {temp}); SELECT predrel.drain('alarm')")

    def test_a_refresh_mends_what_a_repair_got_wrong(self):
        self.sql("UPDATE predrel_live.alarm SET span = intervalts(to_timestamp(1), to_timestamp(2)) "
                 "WHERE solution_id = 1; ALTER FUNCTION is_hot IMMUTABLE")
        commands = self.sql(re.search(r"SELECT format\(.*? WHERE maintained", CHANGELOG)[0])
        self.assertEqual(len(commands), 4)
        for command, in commands:
            self.sql(command)
        self.assertCountEqual(self.sql("SELECT spans::text, span = spans[1] FROM predrel_live.alarm"),
                              self.sql("SELECT spans::text, true FROM predrel.episodes('alarm')"))

    def test_trust_lets_a_role_run_the_spec_of_another(self):
        self.admin("GRANT CREATE ON SCHEMA public TO colleague")
        with contextlib.closing(Server("released").connect("plant", "colleague")) as colleague:
            colleague("""SELECT predrel.define('theirs', '{"processes": {"hot":
                             {"source": "trend", "stamp": "at", "holds": "temp > (SELECT 80)"}}}')""")
        self.assertRefused(self.sql, "SELECT predrel.episodes('theirs')", "trust")
        self.sql(f"SELECT {quoted('predrel.trust')}('colleague')")
        self.assertEqual(len(self.answer("theirs")), 2)

    def test_the_spec_views_are_written_with_define_and_exported_with_a_query(self):
        self.assertRefused(self.sql, "INSERT INTO predrel.spec (name) VALUES ('nan') ON CONFLICT DO NOTHING",
                           "ON CONFLICT")
        self.assertTrue(self.sql.value(f"SELECT {quoted('predrel.define')}('copy', predrel.definition('nan'))"))
        exported = io.StringIO()
        self.sql.cursor.copy_expert(quoted("COPY (TABLE predrel.spec) TO") + " STDOUT", exported)
        self.assertRegex(exported.getvalue(), "(?m)^copy\t")

    def test_an_open_episode_has_no_finish_and_a_key_can_be_indexed(self):
        self.sql("CREATE INDEX ON predrel_live.alarm (key); SET LOCAL enable_seqscan = off")
        query = f"SELECT solution_id FROM predrel_live.alarm WHERE key = 'kiln' AND finish {quoted('IS NULL')}"
        self.assertEqual(self.sql(query), [(2,)])
        self.assertIn("alarm_key_idx", str(self.sql("EXPLAIN SELECT FROM predrel_live.alarm WHERE key = 'kiln'")))

    def test_a_function_must_be_immutable_or_be_polled(self):
        self.assertRefused(self.sql, "SELECT predrel.refresh('calling')", "IMMUTABLE")
        self.sql("SAVEPOINT polled; SELECT predrel.maintain('calling', poll => '1 h'); ROLLBACK TO polled")
        self.sql(quoted("ALTER FUNCTION ... IMMUTABLE").replace("...", "is_hot"))
        self.assertEqual(self.sql.value("SELECT predrel.refresh('calling')"), 0)

    def test_interpolation_none_leaves_only_the_samples(self):
        self.assertRestores("peak", self.edit("peak", "x", quoted("interpolation = 'none'")))

    def test_a_cast_gives_a_real_its_old_value(self):
        self.assertRestores("typed", self.edit("typed", "share", f"value = 'share{quoted('::float8')}'"))

    def test_a_new_view_has_the_new_types(self):
        column_type = "SELECT DISTINCT pg_typeof(high_began)::text FROM level"
        self.assertEqual(self.sql(column_type), [("text",)])
        self.sql("DROP VIEW level; SELECT predrel.create_view('level', 'level')")
        self.assertEqual(self.sql(column_type), [("boolean",)])

    def test_a_measure_escalates_only_while_it_is_named_severity(self):
        kinds = "SELECT predrel.drain('graded'); SELECT kind FROM predrel.take_changes('graded')"
        self.write("to_timestamp(30)", 95)
        self.assertIn(("escalated",), self.sql(kinds))
        self.sql(self.edit("graded", "hot", """measures = '{"peak": "max(temp)"}'"""))
        self.sql("SELECT predrel.maintain('graded', changes => true)")
        self.write("to_timestamp(40)", 99)
        self.assertNotIn(("escalated",), self.sql(kinds))

    def test_a_condition_can_name_nan(self):
        holds = quoted("x > 5 OR x = 'NaN'").replace("x", "odd")
        self.assertRestores("nan", self.edit("nan", "high", f"holds = $${holds}$$"))

    def test_any_gives_every_combination(self):
        self.assertRestores("slots", f"UPDATE predrel.spec SET pattern = '{quoted('a any b')}' WHERE name = 'slots'")

    def test_an_id_decides_between_rows_with_one_time(self):
        self.assertEqual(self.answer("tied"), [])
        self.sql(self.edit("tied", "on", "id = '-number'"))
        self.assertEqual([row[:3] for row in self.answer("tied")], [row[:3] for row in self.old_answer("tied")])

    def test_ended_keeps_a_recent_log_from_running_on(self):
        self.assertNotEqual(self.answer("current"), self.old_answer("current"))
        self.assertEqual(self.answer("current", ", " + quoted("ended => true")), self.old_answer("current"))

    def test_only_a_refresh_with_since_rewrites_the_past(self):
        for name in "alarm", "plain":
            self.sql(self.edit(name, "hot", "holds = 'temp > 95'"))
            self.sql("SELECT predrel.refresh(%s)", name)
            self.assertEqual(self.sql(f"SELECT count(*) > 0 FROM predrel_live.{name}"), [(True,)])
            self.sql("SELECT predrel.refresh(%s, since => '-infinity')", name)
            self.assertEqual(self.sql(f"TABLE predrel_live.{name}"), [])

    def test_only_a_refresh_with_since_withdraws_what_retention_deleted(self):
        self.write("to_timestamp(86400)", 90)
        self.sql("DELETE FROM trend WHERE at < to_timestamp(15); SELECT predrel.drain('alarm')")
        self.assertEqual(self.sql.value("SELECT count(*) FROM predrel_live.alarm"), 2)
        self.sql("SELECT predrel.refresh('alarm', since => '-infinity')")
        self.assertEqual(self.sql("SELECT solution_id FROM predrel_live.alarm"), [(2,)])

    def test_a_refresh_fills_in_the_new_columns_of_a_plain_monitor(self):
        incomplete = "SELECT count(*) FROM predrel_live.plain WHERE slots IS NULL"
        self.assertEqual(self.sql.value(incomplete), 2)
        self.sql("SELECT predrel.refresh('plain')")
        self.assertEqual(self.sql.value(incomplete), 0)

    def test_the_old_behaviour_of_a_monitor_can_be_chosen(self):
        settings = "SELECT skew::text, clock FROM predrel.status WHERE spec = 'alarm'"
        self.assertEqual(self.sql(settings), [("00:00:00", True)])
        arguments = map(quoted, ["skew => '1 min'", "clock => false"])
        self.sql(f"SELECT predrel.maintain('alarm', {', '.join(arguments)})")
        self.assertEqual(self.sql(settings), [("00:01:00", False)])

    def test_readings_ahead_of_the_clock_can_be_plans(self):
        stale = "SELECT stale FROM predrel.status WHERE spec = 'alarm'"
        for hours in 1, 2:
            self.write(f"now() + interval '{hours} h'", 20)
        self.assertTrue(self.sql.value(stale))
        self.sql(f"SELECT predrel.maintain('alarm', {quoted('max_future => NULL')})")
        self.assertFalse(self.sql.value(stale))

    def test_changes_can_be_turned_off_and_the_last_ones_taken(self):
        self.write("to_timestamp(30)", 20)
        self.sql(f"SELECT predrel.maintain('alarm', {quoted('changes => false')})")
        self.assertEqual(self.sql("SELECT kind FROM predrel.take_changes('alarm')")[-1], ("cleared",))
        self.assertEqual(self.sql.value("SELECT changes_waiting FROM predrel.status WHERE spec = 'alarm'"), 0)

    def test_the_owner_of_the_database_can_be_kept_from_the_tables(self):
        self.admin("BEGIN; " + quoted("REVOKE SELECT ON ALL TABLES IN SCHEMA predrel FROM pg_database_owner"))
        self.addCleanup(self.admin, "ROLLBACK")
        self.admin("SET LOCAL ROLE analyst")
        self.assertRefused(self.admin, "TABLE predrel._state", "permission denied")
        self.assertEqual(self.admin("SELECT count(*) FROM predrel.episodes('alarm')"), [(2,)])
