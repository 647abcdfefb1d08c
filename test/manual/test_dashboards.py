"""The manual's queries for Grafana give the right rows for any window, and its migration follows a swapped table."""
import datetime
import random

from manual.pages import example_with, expand_macros
from support import harness

MIGRATION = example_with("CREATE TABLE IF NOT EXISTS trend")
UNITS = "dryer", "kiln", "oven"
EPISODES = "predrel.episodes('overheat', since => $__timeFrom(), until => $__timeTo())"


def moment(minute):
    return None if minute is None else datetime.datetime.fromtimestamp(minute * 60, datetime.timezone.utc)


def incidents_in(readings):
    """(unit, start, finish, peak), by walking through the readings."""
    found = []
    for unit in UNITS:
        start, peak = None, 0
        for _, minute, temp in sorted(reading for reading in readings if reading[0] == unit):
            if temp > 80:
                start, peak = minute if start is None else start, max(peak, temp)
            elif start is not None:
                found.append((unit, start, minute, peak))
                start, peak = None, 0
        if start is not None:
            found.append((unit, start, None, peak))
    return found


class TrendTest(harness.DatabaseTest):
    def setUp(self):
        self.admin("DELETE FROM predrel.spec; DROP OWNED BY analyst CASCADE")
        self.sql(MIGRATION)

    def write(self, readings):
        self.sql("INSERT INTO trend (unit, at, temp) VALUES " + ", ".join(["(%s, %s, %s)"] * len(readings)),
                 *(field for unit, minute, temp in readings for field in (unit, moment(minute), temp)))


class Grafana(TrendTest):
    def setUp(self):
        super().setUp()
        # The page's role, under a name that test_docs.py doesn't use.
        self.admin("DROP ROLE IF EXISTS viewer")
        self.admin(example_with("CREATE ROLE grafana").split("INSERT")[0].replace("grafana", "viewer"))
        self.viewer = self.connect("viewer")

    def ask(self, query, since, until):
        return self.viewer(expand_macros(query, *(f"{moment(minute):%FT%T}Z" for minute in (since, until))))

    def assertTimeline(self, rows, incidents, since, until):
        """A lane shows its last row's value, and nothing before its first."""
        self.assertEqual(rows, sorted(rows))
        self.assertTrue(all(moment(since) <= time < moment(until) for time, _, _ in rows), rows)
        for unit in UNITS:
            for minute in range(since, until):
                shown = [0] + [count for time, key, count in rows if key == unit and time <= moment(minute)]
                self.assertEqual(shown[-1], sum(key == unit and start <= minute < (finish or until)
                                                for key, start, finish, _ in incidents), (unit, minute))

    def check_window(self, incidents, since, until):
        shown = [each for each in incidents if each[1] < until and (each[2] or until) > since]
        touching = [each for each in incidents if each[2] == since]
        table = example_with("::float8 AS peak\nFROM predrel_live.overheat")
        self.assertCountEqual(self.ask(table, since, until), [(unit, moment(start), moment(finish), peak)
                                                              for unit, start, finish, peak in shown + touching])
        live_rows = f"(SELECT * {table[table.index('FROM'):table.index('ORDER')]}) live"
        for source, wanted in (EPISODES, shown), (live_rows, shown + touching):
            self.assertCountEqual(self.ask(example_with("AS timeend").replace(EPISODES, source), since, until),
                                  [(moment(start), moment(finish or until), f"peak {peak}", unit)
                                   for unit, start, finish, peak in wanted])
            self.assertTimeline(self.ask(example_with("sum(sum(step))").replace(EPISODES, source), since, until),
                                incidents, since, until)
        self.assertEqual(self.ask(example_with("FILTER (WHERE finish IS NULL"), since, 60),
                         [(unit, sum(key == unit and (finish or 60) >= since for key, _, finish, _ in incidents))
                          for unit in sorted({each[0] for each in incidents})])

    def test_random_windows(self):
        seen = set()
        for seed in range(3 * harness.ROUNDS):
            self.setUp()
            draw = random.Random(seed)
            readings = [(unit, minute, draw.choice([20, draw.randint(81, 99)]))
                        for unit in UNITS for minute in draw.sample(range(40), 12)]
            self.write(readings)
            self.sql("SELECT predrel.advance('overheat', %s)", moment(60))
            incidents = incidents_in(readings)
            for since, until in (sorted(draw.sample(range(50), 2)) for _ in range(12)):
                with self.subTest(seed=seed, since=since, until=until):
                    self.check_window(incidents, since, until)
                seen |= {(start < since, finish and finish > until) for _, start, finish, _ in incidents
                         if start < until and (finish or until) > since}
        self.assertEqual(len(seen), 6, "each may cross the left edge, and cross the right one or be ongoing")

    def test_the_timeline_counts_incidents_that_overlap(self):
        self.sql("UPDATE predrel.process SET shift_end = '10 min' WHERE name = 'hot'")
        self.write([("kiln", 0, 90), ("kiln", 5, 20), ("kiln", 8, 90), ("kiln", 9, 20)])
        self.assertEqual(self.ask(example_with("sum(sum(step))"), 2, 30),
                         [(moment(minute), "kiln", count) for minute, count in ((2, 1), (8, 2), (15, 1), (19, 0))])

    def test_the_rule_for_a_stale_monitor(self):
        rule = example_with("stale::integer")
        self.assertEqual(self.viewer(rule), [("overheat", 0)])
        self.sql("ALTER TABLE trend DISABLE TRIGGER USER")
        self.assertEqual(self.viewer(rule), [("overheat", 1)])


class Migrations(TrendTest):
    RENAME = "ALTER TABLE trend RENAME TO backup; ALTER TABLE fresh RENAME TO trend"

    def setUp(self):
        super().setUp()
        self.write([("kiln", 1, 90), ("kiln", 2, 20), ("oven", 3, 85)])
        self.sql("CREATE TABLE fresh AS SELECT 0 AS index, temp, at, unit FROM trend")
        self.assertEqual(self.changes(), [("raised", 1), ("cleared", 1), ("raised", 2)])

    def changes(self):
        return self.sql("SELECT kind, solution_id FROM predrel.take_changes('overheat')")

    def is_stale(self):
        return self.sql.value("SELECT stale FROM predrel.status")

    def assertMovesOver(self):
        """With a row that the new table got meanwhile. The open alarm doesn't page again."""
        self.write([("kiln", 4, 99)])
        self.assertEqual(self.changes(), [])
        self.sql(MIGRATION)
        self.assertEqual(self.changes(), [("raised", 3)])
        self.write([("oven", 5, 20), ("kiln", 3, 81)])
        self.assertCountEqual(self.changes(), [("cleared", 2), ("revised", 3)])
        wanted = [("kiln", moment(1), moment(2)), ("oven", moment(3), moment(5)), ("kiln", moment(3), None)]
        self.assertEqual(self.sql("SELECT key, start, finish FROM predrel_live.overheat ORDER BY solution_id"), wanted)
        self.assertCountEqual(self.sql("SELECT key, start, finish FROM predrel.episodes('overheat')"), wanted)
        self.assertFalse(self.is_stale())

    def test_a_second_run_changes_nothing(self):
        versions = "SELECT ctid::text, xmin::text FROM predrel_live.overheat UNION ALL " \
                   "SELECT ctid::text, xmin::text FROM predrel._process"
        before = self.admin(versions)
        self.sql(MIGRATION)
        self.assertEqual((self.admin(versions), self.changes(), self.is_stale()), (before, [], False))

    def test_a_rename_that_keeps_the_old_table(self):
        self.sql(self.RENAME)
        self.assertEqual(self.sql("SELECT source::text FROM predrel.process WHERE name = 'temp'"), [("backup",)])
        self.assertTrue(self.is_stale())
        self.assertMovesOver()
        self.sql("INSERT INTO backup VALUES ('press', %s, 99); TRUNCATE backup; DROP TABLE backup", moment(6))
        self.assertEqual((self.changes(), self.is_stale()), ([], False))

    def test_a_rename_and_a_drop(self):
        self.sql(f"{self.RENAME}; DROP TABLE backup CASCADE")
        self.assertTrue(self.is_stale())
        self.assertMovesOver()

    def test_a_replacement(self):
        self.sql("DROP TABLE trend; CREATE TABLE trend AS TABLE fresh")
        self.assertTrue(self.is_stale())
        with self.assertRaisesRegex(Exception, "public.trend .* was dropped"):
            self.sql("SELECT predrel.episodes('overheat')")
        self.assertMovesOver()

    def test_a_new_table_that_begins_later(self):
        for drop in "", "DROP TABLE backup;":
            self.setUp()
            self.sql(f"DELETE FROM fresh WHERE unit = 'kiln'; {self.RENAME}; {drop} {MIGRATION}")
            self.assertEqual((self.changes(), self.is_stale()), ([], False))
            self.assertEqual(self.sql.value("SELECT count(*) FROM predrel_live.overheat"), 2)

    def test_a_swap_and_the_migration_in_one_transaction(self):
        self.sql(f"""BEGIN; {self.RENAME}; INSERT INTO trend VALUES (0, 20, %s, 'oven'); {MIGRATION}
                     DROP TABLE backup; COMMIT""", moment(5))
        self.assertEqual((self.changes(), self.is_stale()), ([("cleared", 2)], False))
