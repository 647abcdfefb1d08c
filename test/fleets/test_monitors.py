"""After each round, the live table of a fleet is what `episodes` gives as of each group's present."""
import collections
import itertools
import json
import random

from oracle.fleets import Rule
from support import harness

ORIGIN = 1700000000
STEP = 20
OVER = "OVER (PARTITION BY station)"
# These add what the oracle of the queries lacks: steps, measures, lines, and a shared signal.
RULES = [
    {"alarm": {"formula": "x > hi", "measures": {"excess": "max(x) - hi"}}},
    {"alarm": "elapsed(x > hi) > on_delay"},
    {"alarm": "x + outside > 2 * hi"},
    {"alarm": f"x + outside > 5 + avg(x) {OVER}"},
    {"alarm": f"elapsed(x < median(x) {OVER}) > on_delay"},
    {"alarm": {"formula": f"x > avg(x) {OVER} + 1", "releases": f"x < avg(x) {OVER}", "min_duration": "50 s",
               "measures": {"mean": f"time_avg(avg(y) {OVER})"}}},
    {"high": {"formula": "y > 4", "min_duration": "70 s"}, "alarm": f"count(high) {OVER} >= 2"},
    {"high": {"formula": "y > 4", "merge_gap": "50 s", "shift_start": "-30 s"},
     "alarm": f"x > 3 AND count(high) {OVER} < 2"},
    {"down": f"count(x < 3) {OVER}", "alarm": {"formula": "elapsed(down >= 1) > '1 min'",
                                               "measures": {"most": "max(down)"}}},
    {"x": {"interpolation": "linear", "max_silence": "2 min"}, "alarm": "x > max(x) OVER () - 0.5001"},
    {"alarm": f"avg(x, '3 min') > avg(avg(x) {OVER}, '5 min') + 1.001"},
    {"alarm": f"sum(x) {OVER} > sum(hi) {OVER}"}]


def random_definition(chance):
    definition = json.loads(Rule.random(chance).definition(False))
    processes = definition["processes"]
    if chance.random() < 0.6:
        processes = definition["processes"] = {"x": {}, **chance.choice(RULES)}
    if chance.random() < 0.4:
        processes["x"] = {"max_silence": "90 s", **processes["x"]}
    if "outside" in json.dumps(processes):
        processes["outside"] = {"key": None}
    return definition


class FleetRun:
    PERIODS = [STEP, 3 * STEP, 11 * STEP]

    def __init__(self, test, seed):
        self.test, self.seed, self.random = test, seed, random.Random(f"fleet {seed}")
        self.definition = random_definition(self.random)
        self.units = "abcdefg"[:self.random.choice([3, 7])]
        self.stations = {unit: self.random.choice(["north", "north", "south", None]) for unit in self.units}
        self.script, self.clock, self.edited_at = [], 0, -1
        self.newest, self.totals = {}, collections.Counter()

    def say(self, text, *parameters):
        self.script.append(self.test.sql.cursor.mogrify(text, parameters).decode() + ";")
        return self.test.sql(text, *parameters)

    def sensor(self, unit, tag, end):
        """Yields the clock and the row. It can join late, die, lag for good, and deliver a row very late."""
        chance = self.random
        first, last = sorted(chance.choice([bound, bound, chance.randrange(end)]) for bound in (0, end))
        lag, value = chance.choice([0, 0, 0, 15, 200]), 5
        for time in range(first + chance.randrange(STEP), last, chance.choice(self.PERIODS)):
            value = chance.randrange(10) if chance.random() < 0.3 else value
            delay = chance.choice([30, 300]) if chance.random() < 0.03 else 0
            yield (time + lag + delay) // STEP * STEP + STEP, (unit, tag, time, value)

    def group_of(self, unit):
        text = json.dumps(self.definition)
        return self.stations[unit] if "PARTITION" in text else None if "OVER" in text else unit

    def find_presents(self):
        used = self.test.sql("SELECT array_agg(name) FROM predrel.process WHERE stamp IS NOT NULL AND spec = 's' AND "
                             "name NOT IN (SELECT subject FROM predrel.explain('s') WHERE finding ~ 'nothing uses')")
        presents = {}
        for unit, time in self.test.sql(
                "SELECT unit, date_part('epoch', greatest(max(at), (SELECT max(at) FROM log WHERE unit = '' AND "
                "tag = ANY (%s))))::int FROM log WHERE unit <> '' AND tag = ANY (%s) GROUP BY 1", *used[0] * 2):
            before, lag = self.newest.get(unit, (0, 0))
            self.newest[unit] = time, ORIGIN + self.clock - time if time > before else lag
            present = max(time, ORIGIN + self.clock - self.newest[unit][1])
            presents[self.group_of(unit)] = max(present, presents.get(self.group_of(unit), 0))
        return presents

    def compare(self):
        """An edit leaves what lies before it as it was, and an open episode keeps its old measures for a while."""
        columns = "key, start, finish, CASE WHEN finish IS NOT NULL THEN slots::text END"
        after = f"(finish IS NULL OR start > to_timestamp({ORIGIN + self.edited_at}))"
        live = self.test.sql(f"SELECT {columns} FROM predrel_live.s WHERE {after}")
        wanted = [row for group, present in self.find_presents().items()
                  for row in self.test.sql(f"SELECT {columns} FROM predrel.episodes('s', as_of => "
                                           f"to_timestamp({present})) WHERE {after}")
                  if (self.group_of(row[0]) if row[0] in self.stations else row[0]) == group]
        if sorted(map(repr, live)) != sorted(map(repr, wanted)):
            self.test.assertCountEqual(live, wanted, self)
        self.totals.update(rounds=1, episodes=len(live))

    def change_something(self):
        luck, unit = self.random.random(), self.random.choice(self.units)
        old_row = (f"ctid = (SELECT ctid FROM log WHERE unit = '{unit}' ORDER BY at DESC "
                   f"OFFSET {self.random.randrange(2, 9)} LIMIT 1) AND at > to_timestamp({ORIGIN + self.clock - 400})")
        if luck < 0.04:
            self.say(f"UPDATE log SET value = 9 - value WHERE {old_row}")
        elif luck < 0.05:
            self.say("SELECT predrel.refresh('s')")
        elif luck < 0.07:
            self.stations[unit] = self.random.choice(["north", "south", "west", None])
            self.say("DELETE FROM asset WHERE id = %s; INSERT INTO asset VALUES (%s, %s, %s, '45 s')",
                     unit, unit, self.stations[unit], self.random.randrange(2, 8))
            self.edited_at = self.clock

    def run(self, end):
        self.say("DELETE FROM predrel.spec; DROP TABLE IF EXISTS log, asset, predrel_live.s; "
                 "CREATE TABLE log (unit text, tag text, at timestamptz, value float8); "
                 "CREATE INDEX ON log (unit, at); "
                 "CREATE TABLE asset (id text, station text, hi int, on_delay interval)")
        for unit, station in self.stations.items():
            self.say("INSERT INTO asset VALUES (%s, %s, 5, '30 s')", unit, station)
        plan = collections.defaultdict(list)
        for stream in [*itertools.product(self.units, "xy"), ("", "outside")]:
            for clock, row in self.sensor(*stream, end):
                plan[clock].append(row)
        self.say(f"SET predrel.test_clock = {ORIGIN}")
        self.say("SELECT predrel.define('s', %s), predrel.maintain('s', history => %s)", json.dumps(self.definition),
                 self.random.choice(["7 days", "20 min"]))
        for self.clock in range(0, max(plan) + 10 * STEP, STEP):
            self.say(f"SET predrel.test_clock = {ORIGIN + self.clock}")
            self.change_something()
            if plan[self.clock]:
                self.say("INSERT INTO log VALUES " + ", ".join(
                    f"('{unit}', '{tag}', to_timestamp({ORIGIN + time}), {value})"
                    for unit, tag, time, value in plan[self.clock]))
            self.say("SELECT predrel.drain('s')")
            self.compare()
        self.test.assertEqual(self.test.sql("SELECT * FROM predrel.missed"), [], self)
        return self.totals

    def __str__(self):
        return f"seed {self.seed}: {self.definition['processes']}\n" + "\n".join(self.script)


class BusyFleetRun(FleetRun):
    """The mean of all units changes so often that its past takes several stored rows."""
    PERIODS = [1]

    def __init__(self, test, seed):
        super().__init__(test, seed)
        self.units = "abcdefg"
        self.stations = dict.fromkeys(self.units, "north")
        self.definition["processes"] = {"x": {}, "alarm": "x > avg(x) OVER () + 3.001"}


class RandomMonitors(harness.DatabaseTest):
    def check(self, kind, count, end):
        self.admin(f"GRANT SET ON PARAMETER predrel.test_clock TO {harness.USER}")
        totals = collections.Counter()
        for seed in harness.seeds(count):
            with self.subTest(seed):
                totals += kind(self, seed).run(end)
        self.assertGreater(totals["episodes"], totals["rounds"])

    def test_the_live_table_is_the_query_after_each_round(self):
        self.check(FleetRun, 12, 2400)

    def test_late_rows_after_many_changes_of_the_group(self):
        self.check(BusyFleetRun, 1, 1400)
        self.assertGreater(self.admin.value("SELECT count(*) FROM predrel._checkpoint WHERE identity ^@ 'values'"), 1)
