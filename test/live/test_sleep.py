"""A rule sleeps for a key while the readings stay in a band, and users can't tell."""
import collections
import threading

from support import harness
from support.boiler import BoilerTest, define, hour, hours, live, threshold, write
from support.plant_run import PlantRun


class RandomPlants(harness.DatabaseTest):
    def check(self, seeds, rule_count):
        self.admin(f"GRANT SET ON PARAMETER predrel.test_clock TO {harness.USER}")
        sessions = [self.sql, self.connect()]
        totals = sum((PlantRun(self, sessions, seed, rule_count=rule_count).run() for seed in seeds),
                     collections.Counter())
        if harness.ROUNDS > 1:
            print(self.id(), dict(totals), flush=True)
        self.assertGreater(totals["sleepers"], rule_count / 2 * totals["commits"])
        self.assertGreater(totals["episodes"], totals["comparisons"] / 4)

    def test_each_live_table_is_its_query_after_every_commit(self):
        self.check(harness.seeds(3), 10)

    def test_few_rules(self):
        """Among many rules, one with a window mostly makes a stream keep the readings that the others would drop."""
        self.check(harness.seeds(3, "few"), 2)


class SleepingRules(BoilerTest):
    def setUp(self):
        super().setUp()
        self.write("0=20")
        self.maintain()

    def state(self):
        return self.admin("SELECT xmin::text, is_asleep FROM predrel._state WHERE key = 'k'")

    def test_readings_in_the_band_leave_the_state_alone(self):
        before = self.state()
        for minute in range(1, 9):
            self.write(f"{minute / 60}={20 + minute}")
        self.assertEqual((self.state(), before[0][1]), (before, True))
        self.assertEqual(self.status(hours("horizon")), (8 / 60,))
        self.write("0.25=60")
        self.assertEqual(self.live(), [(1, 0.25, None)])

    def test_an_open_alarm_sleeps_below_its_peak(self):
        define(self.sql, {**threshold("x"), "hot": {"formula": "x > 50", "measures": {"peak": "max(x)"}}})
        self.maintain()
        for reading in "0.01=90", "0.02=70", "0.03=70":
            self.write(reading)
        before = self.state()
        self.write("0.04=85")
        self.assertEqual((self.state(), before[0][1]), (before, True))
        self.write("0.05=90.5")
        self.assertEqual(self.sql.value("SELECT (slots #> '{hot,peak}')::float8 FROM predrel_live.s"), 90.5)

    def test_an_open_alarm_stays_awake_for_a_measure_that_reads_the_clock(self):
        alarm = {"formula": "x > 50", "measures": {"age": "now() - time_of_max(x)"}}
        define(self.sql, {**threshold("x"), "hot": alarm})
        self.maintain()
        ages = set()
        for reading in "0.01=90", "0.02=70", "0.03=70", "0.04=70":
            self.write(reading)
            ages.add(self.sql.value("SELECT slots #>> '{hot,age}' FROM predrel_live.s"))
        self.assertEqual(len(ages), 4)

    def test_a_rule_with_two_sensors_sleeps_as_soon_as_its_alarm_is_open(self):
        define(self.sql, {"x": threshold("x")["x"], "y": threshold("y")["x"], "hot": "x - y > 25"})
        self.maintain()
        self.sql(f"INSERT INTO log VALUES ('k', 'x', {hour(0.001)}, 20), ('k', 'y', {hour(0.001)}, 20)")
        self.sql(f"INSERT INTO log VALUES ('k', 'x', {hour(0.002)}, 60), ('k', 'y', {hour(0.002)}, 20)")
        self.assertEqual((self.live(), self.state()[0][1]), ([(1, 0.002, None)], True))

    def test_an_edit_applies_after_the_skipped_readings(self):
        self.write("0.1=40")
        self.write("0.2=20")
        define(self.sql, {**threshold("x"), "hot": "x > 30"})
        self.maintain()
        self.write("0.3=40")
        self.assertEqual(self.live(), [(1, 0.3, None)])

    def test_a_dump_keeps_the_skipped_readings(self):
        define(self.sql, {**threshold("x"), "hot": "x > 50 AND avg(x, '1 h') < 30"})
        self.maintain()
        for minute in range(1, 9):
            self.write(f"{minute / 60}=10")
        self.assertTrue(self.state()[0][1])
        harness.MAIN.create_database("restored", extension=False)
        harness.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "restored", input=harness.run("pg_dump", self.database))
        restored = harness.MAIN.connect("restored")
        self.addCleanup(restored.close)
        write(restored, "0.25=60")
        self.assertEqual(live(restored), [(1, 0.25, None)])
        self.assertEqual(restored("SELECT stale, repairs FROM predrel.status"), [(False, 0)])

    def test_the_last_monitor_takes_the_records_with_it(self):
        count = "SELECT count(*) FROM predrel._sleep"
        self.assertGreater(self.admin.value(count), 0)
        self.sql("SELECT predrel.unmonitor('s')")
        self.assertEqual(self.admin.value(count), 0)

    def test_writers_of_one_key_lose_no_alarm(self):
        points = "pqr"
        for point in points:
            define(self.sql, threshold(point), point)
            self.maintain(name=point)

        def sensor(session, point):
            for step in range(150):
                session(f"INSERT INTO log VALUES ('k', '{point}', {hour(step / 1000)}, {60 if step % 30 == 9 else 20})")

        threads = [threading.Thread(target=sensor, args=(self.connect(), point)) for point in points]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        for point in points:
            self.assertEqualsBatch(1, 5, name=point)
