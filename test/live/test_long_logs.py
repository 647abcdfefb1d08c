"""Repairs in logs of many days, whose streams are sparse, lag, or are shared, and so cross many checkpoints."""
import random

from support import boiler, harness

SIGNAL = {"value": "value"}
SHARED = {"key": None, "value": "value"}
SPECS = [
    ({"x": SIGNAL, "y": SHARED, "hot": {"formula": "x > y", "measures": {"peak": "max(x)"}}}, None),
    ({"x": SIGNAL, "y": SIGNAL, "hot": "x > 50 AND y > 30"}, None),
    ({"x": SIGNAL, "y": SIGNAL, "hot": {"formula": "x > 50", "measures": {"mean": "time_avg(y)"}}}, None),
    ({"x": SIGNAL, "y": SHARED, "hot": {"formula": "avg(x, '5 h') > y", "min_duration": "2 h"}}, None),
    ({"x": {"holds": "value > 50"}, "y": {"key": None, "holds": "value > 30"}}, "x intersects y"),
    ({"x": {"holds": "value > 50"}, "y": {"holds": "value > 30"}}, "no y after x gap <= '6 h'")]
LAST_HOUR = 150


class LongRun:
    """One seeded log. Stream x reports every few hours, and y every few days and with a lag."""

    def __init__(self, test, seed, kept_hours=None):
        """With `kept_hours`, retention moves older rows to an archive, and no correction goes further back."""
        self.test, self.seed, self.chance, self.kept_hours = test, seed, random.Random(seed), kept_hours
        self.processes, self.pattern = SPECS[seed % len(SPECS)]
        self.script = []

    def say(self, text):
        self.script.append(text + ";")
        self.test.sql(text)

    def insert(self, point, unit, hour):
        value = self.chance.choice([20, 20, 40, 60, 99])
        self.say(f"INSERT INTO log VALUES ('{unit}', '{point}', {boiler.hour(hour)}, {value}) ON CONFLICT DO NOTHING")

    def arrivals(self):
        """The rows that come in order, each as (arrival, point, unit, hour)."""
        chance = self.chance
        for unit in "kl":
            for hour in range(1, LAST_HOUR, chance.choice([2, 5, 13])):
                yield hour, "x", unit, hour
        for unit in ["all"] if "key" in self.processes["y"] else "kl":
            lag = 0 if self.kept_hours else chance.choice([0, 0, 40])
            for hour in range(0, LAST_HOUR, chance.choice([30, 73, 200])):
                yield hour + lag, "y", unit, hour

    def correct(self, now):
        chance = self.chance
        earliest = max(0, now - self.kept_hours + 0.1) if self.kept_hours else 0
        hour, unit = chance.uniform(earliest, min(now, LAST_HOUR)), chance.choice("kl")
        near = (f"ctid = (SELECT ctid FROM log WHERE (unit, point) = ('{unit}', 'x') AND at >= {boiler.hour(hour)} "
                "ORDER BY at LIMIT 1)")
        # To delete a stream's first row is retention.
        is_not_first = f"at > (SELECT min(at) FROM log WHERE (unit, point) = ('{unit}', 'x'))"
        chance.choice([lambda: self.insert("x", unit, round(hour, 1)),
                       lambda: self.say(f"UPDATE log SET value = 119 - value WHERE {near}"),
                       lambda: self.say(f"DELETE FROM log WHERE {near} AND {is_not_first}")])()

    def run(self):
        processes = {name: {**fields, "filter": f"point = '{name}'"} if name in "xy" else fields
                     for name, fields in self.processes.items()}
        self.test.setUp()
        self.say("CREATE UNIQUE INDEX ON log (unit, point, at)")
        boiler.define(self.test.sql, processes, pattern=self.pattern)
        self.say("CREATE TABLE archive (LIKE log); CREATE VIEW everything AS TABLE log UNION ALL TABLE archive")
        boiler.define(self.test.sql, processes, "judge", pattern=self.pattern, source="everything")
        self.test.maintain()
        for arrival, *row in sorted(self.arrivals()):
            self.insert(*row)
            if self.chance.random() < 0.2:
                self.correct(arrival)
            if self.kept_hours and self.chance.random() < 0.3:
                self.say(f"WITH gone AS (DELETE FROM log WHERE at < {boiler.hour(arrival - self.kept_hours)} "
                         "RETURNING *) INSERT INTO archive TABLE gone")
        for _ in range(12):
            self.correct(LAST_HOUR)
        with self.test.subTest(seed=self.seed):
            return boiler.assert_equals_batch(self.test, self.test.sql, LAST_HOUR + 10, judge="judge")


class LongLogs(boiler.BoilerTest):
    def test_random_corrections(self):
        counts = [LongRun(self, seed).run() for seed in harness.seeds(36)]
        self.assertGreater(sum(map(bool, counts)), len(counts) * 0.7)

    def test_random_corrections_under_retention_that_is_shorter_than_the_history(self):
        counts = [LongRun(self, seed, kept_hours=30).run() for seed in harness.seeds(18)]
        self.assertGreater(sum(map(bool, counts)), len(counts) * 0.7)

    def test_a_later_repair_does_not_bring_back_a_corrected_alarm(self):
        boiler.define(self.sql, {"x": {**SIGNAL, "filter": "point = 'x'"}, "y": {**SHARED, "filter": "point = 'y'"},
                                 "hot": "x > y"})
        self.maintain()
        self.write("0=80", point="y")
        self.write(" ".join(f"{hour}={99 if hour == 2 else 20}" for hour in range(1, 73)))
        self.write("73=80", point="y")
        self.write("74=20")
        self.sql("UPDATE log SET value = 20 WHERE value = 99")
        self.assertEqual(self.changes(), [("raised", 1), ("cleared", 1), ("withdrawn", 1)])
        self.write("60.5=20")
        self.assertEqual(self.changes(), [])
        self.assertEqualsBatch(80, 0)
