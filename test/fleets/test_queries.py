"""Attributes and OVER in queries, against an oracle that works out each second by itself."""
import random

from oracle.fleets import Fleet, Rule
from support import harness

END = 60
EPISODES = "SELECT key, date_part('epoch', start), date_part('epoch', finish) FROM predrel.episodes"


def random_fleet(chance):
    """Its keys join late, die, report seldom or at the same moments, and may have no row among the assets."""
    rows = {}
    for key in "abcdefghijkl"[:chance.choice([2, 5, 12])]:
        first, last = sorted(chance.choice([bound, bound, chance.randrange(END)]) for bound in (0, END))
        level, rate = chance.randrange(10), chance.choice([0.1, 0.3, 1])
        rows[key] = {tag: {time: None if chance.random() < 0.05 else chance.choice([level] * 3 + [chance.randrange(10)])
                           for time in range(first, last + 1) if chance.random() < rate} for tag in "xy"}
    rows["a"]["x"][0] = rows["a"]["y"][0] = 5
    assets = {key: (chance.choice(["north", "north", "south", None]), chance.choice([None, 2, 3, 5]))
              for key in [*rows, "spare"] if chance.random() < 0.85}
    return Fleet(rows, assets, chance.random() < 0.5)


class RandomFleets(harness.DatabaseTest):
    def load(self, fleet):
        self.sql("DELETE FROM predrel.spec; DROP TABLE IF EXISTS log, asset; "
                 "CREATE TABLE log (unit text, tag text, at timestamptz, value float8); "
                 "CREATE TABLE asset (id varchar, station text, hi int)")
        rows = [(key, tag, time, "NaN" if value is None else value)
                for key, tags in fleet.rows.items() for tag, values in tags.items() for time, value in values.items()]
        self.sql("INSERT INTO log VALUES " + ", ".join(["(%s, %s, to_timestamp(%s), %s)"] * len(rows)), *sum(rows, ()))
        for key, asset in fleet.assets.items():
            self.sql("INSERT INTO asset VALUES (%s, %s, %s)", key, *asset)

    def test_episodes(self):
        count = 0
        for seed in harness.seeds(30):
            chance = random.Random(seed)
            fleet = random_fleet(chance)
            self.load(fleet)
            self.sql(f"SET work_mem = '{chance.choice(['64kB', '4MB'])}'")
            for _ in range(6):
                rule = Rule.random(chance)
                self.sql("SELECT predrel.define('s', %s)", rule.definition(fleet.has_silence))
                wanted = rule.episodes(fleet, END)
                story = seed, rule.processes(), fleet
                self.assertCountEqual(self.sql(f"{EPISODES}('s', as_of => to_timestamp({END}))"), wanted, story)
                key, since = chance.choice(["a", "b", "north"]), chance.randrange(END)
                part = [each for each in wanted if each[0] == key and (each[2] is None or each[2] > since)]
                window = f"since => to_timestamp({since}), as_of => to_timestamp({END})"
                self.assertCountEqual(self.sql(f"{EPISODES}('s', {window}, keys => %s)", [key]), part, story)
                self.assertCountEqual(self.sql(f"{EPISODES}('s', {window}) WHERE key = %s", key), part, story)
                count += len(wanted)
        self.assertGreater(count, 500)
