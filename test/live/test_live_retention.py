"""A plain monitor's refresh recomputes its history of a week, and leaves alone whatever retention has taken."""
from oracle import database
from oracle.checks import OracleTest
from oracle.text import time_text
from support.boiler import HOT, BoilerTest, define, hour
from support.live_run import ROWS, Run
from support.random_specs import MINUTE, OPTIONS, PLAIN, random_case

HOUR = 60 * MINUTE
BADGE = {"badge": {"filter": "point = 'badge'"}, "door": {"filter": "point = 'door'"}}


class PlainTest(BoilerTest):
    def monitor(self, *writes):
        self.sql("SELECT predrel.monitor('s')")
        for text in writes:
            self.write(text)

    def purge(self, before):
        self.sql(f"DELETE FROM log WHERE at < {hour(before)}")

    def assertRefreshGives(self, *episodes):
        """A second refresh has no missed rows to go by."""
        for _ in range(2):
            self.sql("SELECT predrel.refresh('s')")
            self.assertEqual(([row[1:] for row in self.live()], self.status("stale")), (list(episodes), (False,)))

    def peaks(self):
        return [peak for peak, in self.sql("SELECT slots['hot']['peak'] FROM predrel_live.s ORDER BY start")]


class Retention(PlainTest):
    def test_an_episode_across_the_start_of_the_history_keeps_its_start_and_peak(self):
        self.monitor("0=70 1=20 2=99 100=60 200=60 300=60 400=60", "350=20")
        self.purge(200)
        self.assertRefreshGives((0, 1), (2, 350), (400, None))
        self.assertEqual(self.peaks(), [70, 99, 60])

    def test_so_it_does_with_retention_that_is_shorter(self):
        self.monitor("0=70 1=20 2=99 20=60 40=60 60=60 80=60")
        for before in 1, 30, 70:
            self.purge(before)
            self.assertRefreshGives((0, 1), (2, None))
        self.write("90=20")
        self.assertEqual((self.live(), self.peaks()), ([(1, 0, 1), (2, 2, 90)], [70, 99]))

    def test_a_late_row_is_used_after_that(self):
        self.monitor("0=99 20=60 40=60 60=60 80=20", "50=20")
        self.purge(30)
        self.assertRefreshGives((0, 50), (60, 80))

    def test_also_right_after_the_purged_rows(self):
        self.monitor("0=60 1=20 4=20 6=20", "5=60")
        self.purge(3)
        self.assertRefreshGives((0, 1), (5, 6))

    def test_one_key_can_be_purged_alone(self):
        self.monitor("0=60 1=20 30=20")
        self.write("2=60 3=20", unit="scrapped")
        self.sql("DELETE FROM log WHERE unit = 'scrapped'")
        self.write("29=60")
        self.assertRefreshGives((0, 1), (29, 30), (2, 3))

    def test_an_emptied_source_withdraws_nothing(self):
        self.monitor("0=60 1=20 5=60")
        self.sql("TRUNCATE log")
        self.assertRefreshGives((0, 1), (5, None))

    def test_a_purged_row_is_not_an_absence(self):
        define(self.sql, BADGE, pattern="no badge precedes door gap <= '10 h'")
        self.monitor()
        self.write("0=", point="badge")
        self.write("6= 100=", point="door")
        self.sql(f"SELECT predrel.advance('s', {hour(100)})")
        self.purge(5)
        self.assertRefreshGives((100, 100))

    def test_a_key_that_an_advance_has_cleared(self):
        define(self.sql, {"hot": {"holds": "value > 50"}})
        self.monitor("0=60 1=60 2=20")
        self.sql(f"SELECT predrel.advance('s', {hour(3)})")
        self.assertEqual(self.status("keys"), (0,))
        self.purge(1)
        self.assertRefreshGives((0, 2))
        self.purge(3)
        self.write("5=60 6=20")
        self.assertRefreshGives((0, 2), (5, 6))

    def test_a_stream_that_lags_by_days(self):
        define(self.sql, {**HOT, "y": {"filter": "point = 'y'", "value": "value"}, "hot": "x > y"})
        self.monitor()
        self.write("0=50 20=50 40=50 60=50 100=50", point="y")
        for text in "1=60", "30=20", "50=60 70=20", "55=20":
            self.write(text)
        self.assertRefreshGives((1, 30), (50, 55))

    def test_a_monitor_starts_on_the_live_table_of_an_earlier_one(self):
        for start in "monitor", "maintain":
            self.sql("DROP TABLE IF EXISTS predrel_live.s; DELETE FROM log")
            self.monitor("0=60 1=20 2=60 3=20 300=60 301=60 302=20 400=60")
            self.sql(f"SELECT predrel.unmonitor('s'); DELETE FROM log WHERE at < {hour(301)}")
            self.write("401=20 402=60")
            self.sql(f"SELECT predrel.{start}('s')")
            self.assertEqual(self.live(), [(1, 0, 1), (2, 2, 3), (3, 300, 302), (5, 400, 401), (4, 402, None)])
            self.sql("SELECT predrel.unmonitor('s')")


class Corrections(PlainTest):
    def test_an_update_of_the_oldest_row_is_no_purge(self):
        self.monitor("0=60 20=20")
        self.sql(f"UPDATE log SET at = {hour(10)} WHERE at = 'epoch'")
        self.assertRefreshGives((10, 20))

    def test_nor_is_a_delete_of_other_rows(self):
        self.monitor("0=20 1=60 2=20 30=20")
        self.sql("DELETE FROM log WHERE value = 60")
        self.assertRefreshGives()

    def test_nor_one_of_rows_of_the_last_hour(self):
        self.monitor("0=60 0.25=20 0.5=20")
        self.purge(0.4)
        self.assertRefreshGives()

    def test_an_edit_applies_from_now_on(self):
        self.monitor("0=60 1=20 2=90 3=20 4=60 5=61")
        define(self.sql, {**HOT, "hot": "x > 80"})
        self.assertRefreshGives((0, 1), (2, 3), (4, 5))
        self.sql("SELECT predrel.refresh('s', '-infinity')")
        self.assertEqualsBatch(5, 1)

    def test_it_loses_no_episode_that_was_waiting_for_late_rows(self):
        self.sql("SELECT predrel.monitor('s', lateness => '10 h')")
        self.write("0=90 1=20 20=90 21=20 22=20")
        define(self.sql, {**HOT, "hot": "x > 80"})
        self.assertRefreshGives((0, 1))
        self.write("40=20")
        self.assertEqual(self.live(), [(1, 0, 1), (2, 20, 21)])


class PurgedRun(Run):
    """The oldest rows move to another table, which only the judge still reads."""
    judge = "whole"

    def start(self, events):
        super().start(events)
        self.sql("DROP TABLE IF EXISTS purged; CREATE TABLE purged (LIKE log);"
                 "CREATE VIEW whole AS TABLE log UNION ALL TABLE purged")
        database.store_spec(self.sql, self.spec, [event.row for event in events], "whole", "whole", self.mode,
                            self.stamp)

    def check_equal_to_batch(self, time):
        super().check_equal_to_batch(time)
        self.sql("""WITH old AS (DELETE FROM log WHERE predrel.end_latest(span) < %s::timestamptz - interval '1 h'
                                 RETURNING *) INSERT INTO purged TABLE old""", time_text(self.random.randint(0, time)))
        self.test.assertEqual(self.sql.value("SELECT predrel.refresh('random')"), 0, self)
        self.test.assertCountEqual(self.sql(f"{ROWS}, solution_id FROM predrel_live.random"),
                                   [(*row, solution_id) for solution_id, row in self.live.items()],
                                   f"purged to {self.sql('SELECT max(at)::text FROM purged')} at {time}\n{self}")


class RandomRetention(OracleTest):
    def check(self, count, features):
        self.sql("ROLLBACK")
        self.assertOftenFruitful([PurgedRun(self, random_case(seed, features), features).deliver(features)
                                  for seed in self.seeds(count)], 0.2)

    def test_purged_relations(self):
        self.check(50, PLAIN.but(unit=3 * HOUR, keys=0.5))

    def test_purged_options(self):
        self.check(80, OPTIONS.but(unit=10 * HOUR, keys=0.5, local=True))
