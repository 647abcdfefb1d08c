"""Monitors of aggregates over stretches: they follow the query, keep long windows in pages, and outlast edits."""
import collections
import random

from support import harness
from support.boiler import BoilerTest, define, hour
from support.plant_run import PlantRun, rule_with_stretches

X = {"filter": "point = 'x'", "value": "value"}


class RandomStretches(harness.DatabaseTest):
    def test_each_live_table_is_its_query_after_every_commit(self):
        self.admin(f"GRANT SET ON PARAMETER predrel.test_clock TO {harness.USER}")
        sessions = [self.sql, self.connect()]
        totals = sum((PlantRun(self, sessions, seed, rule_with_stretches, 12, 60).run() for seed in harness.seeds(3)),
                     collections.Counter())
        self.assertGreater(totals["episodes"], totals["comparisons"] / 4)


class LongWindows(BoilerTest):
    def pages(self):
        return self.admin.value("SELECT count(*) FROM predrel._state_part WHERE number < 0")

    def check(self, formula, signal=X):
        chance, second = random.Random(formula), 0
        define(self.sql, {"x": signal, "alarm": {"formula": formula, "measures": {"n": "count(x)"}}})
        self.maintain("clock => false")
        insert = ("INSERT INTO log SELECT 'k', 'x', to_timestamp(n + %s), round(50 + 40 * sin(n / 150.0) + n %% 3) "
                  "FROM generate_series(%s, %s) n")
        most_pages = 0
        while second < 4000:
            count = chance.choice([1, 1, 2, 40, 300])
            self.sql(insert, 0, second + 1, second + count)
            second += count
            if chance.random() < 0.15:
                self.sql(insert, -0.5, *[chance.randint(1, second)] * 2)
            if chance.random() < 0.05:
                self.sql("SELECT predrel.refresh('s')")
            columns = "SELECT start, finish, slots FROM"
            self.assertCountEqual(self.sql(f"{columns} predrel_live.s"), self.sql(
                f"{columns} predrel.episodes('s', as_of => to_timestamp({second}))"), (formula, second))
            most_pages = max(most_pages, self.pages())
        self.assertTrue(self.live() and 3 <= most_pages <= 20, most_pages)
        self.sql(insert, 5000, second, second)
        self.assertEqual((self.pages(), self.missed()), (0, []))

    def test_mean_and_deviation(self):
        self.check("x > avg(x, '15 min') + stddev(x, '15 min')")

    def test_extreme(self):
        self.check("max(x, '15 min') - x > 30")

    def test_mean_by_time(self):
        self.check("time_avg(x, '15 min') > 50")

    def test_line_some_time_ago(self):
        self.check("x > ago(x, '15 min')", {**X, "interpolation": "linear"})

    def test_texts(self):
        self.check("x < ago(x, '15 min')", {**X, "value": "value::text"})

    def test_a_commit_reads_and_writes_no_page_that_it_does_not_reach(self):
        define(self.sql, {"x": X, "alarm": "x > avg(x, '1 day') + 3 * stddev(x, '1 day')"})
        self.sql("INSERT INTO log SELECT 'k', 'x', to_timestamp(n), n % 7 FROM generate_series(1, 90000) n")
        self.maintain()
        counts = "SELECT idx_tup_fetch + n_tup_ins FROM pg_stat_xact_all_tables WHERE relname = '_state_part'"
        touched = []
        for second in range(90001, 90011):
            self.sql("BEGIN; INSERT INTO log VALUES ('k', 'x', to_timestamp(%s), 3)", second)
            before = self.sql.value(counts)
            self.sql("SELECT predrel.drain('s')")
            touched.append(self.sql.value(counts) - before)
            self.sql("COMMIT")
        # Now and then an end of the window passes from one page to the next.
        self.assertGreaterEqual(touched.count(0), 8, touched)
        self.assertGreater(self.pages(), 1000)


class Edits(BoilerTest):
    def budget(self, limit, since="service"):
        service = {"service": {"filter": "point = 'service'"}} if since == "service" else {}
        define(self.sql, {"x": X, **service, "due": f"sum(x, since => {since}) > {limit}"})
        self.maintain("history => '10 hours'")

    def write_and_purge(self):
        self.write("0", point="service")
        for time in range(1, 41):
            self.write(f"{time}=1")
        self.sql(f"DELETE FROM log WHERE at < {hour(20)}")

    def test_a_running_total_keeps_its_sum_although_its_rows_are_purged(self):
        self.budget(100)
        self.write_and_purge()
        self.budget(41.5)
        self.write("41=1 42=1")
        self.write("43", point="service")
        self.assertEqual((self.live(), self.missed()), ([(1, 42, 43)], []))

    def test_a_late_row_adds_to_that_total(self):
        self.budget(100, "period('30 days', '1970-01-01')")
        self.write_and_purge()
        self.budget(41.5, "period('30 days', '1970-01-01')")
        self.write("41=1")
        self.write("38.5=1")
        self.assertEqual((self.live(), self.missed()), ([(1, 41, None)], []))

    def test_a_total_that_the_edit_has_changed_begins_with_the_rows_that_are_left(self):
        self.budget(100)
        self.write_and_purge()
        self.budget(22.5, "period('30 days', '1970-01-01')")
        self.write("41=1 42=1")
        self.assertEqual(self.live(), [(1, 42, None)])


class Lines(BoilerTest):
    def setUp(self):
        super().setUp()
        define(self.sql, {"x": {**X, "interpolation": "linear"}, "hot": "x > 50"})

    def test_the_next_sample_revises_an_episode_without_a_repair(self):
        self.maintain()
        self.write("0=100")
        self.write("10=0")
        self.assertEqual((self.live(), self.status("repairs")), ([(1, 0, 5)], (0,)))

    def test_a_plain_monitor_waits_for_the_next_sample(self):
        self.sql("SELECT predrel.monitor('s')")
        self.write("0=100")
        self.sql(f"SELECT predrel.advance('s', {hour(8)})")
        self.write("10=0 12=0")
        self.assertEqual((self.live(), self.missed()), ([(1, 0, 5)], []))
