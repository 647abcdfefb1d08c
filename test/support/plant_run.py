"""A small plant writes a random log, on which many random rules sleep and wake, under a clock that the test sets.

After every commit, each live table must be what `episodes` gives as of each key's present. This module works that
present out for itself.
"""
import collections
import itertools
import json
import random

from oracle.stretches.cases import Case

Reading = collections.namedtuple("Reading", "unit tag time value")
UNITS, TAGS = "ab", "pqr"
ORIGIN = 1700000000
ALARMS = [
    {"formula": "x > {high}"}, {"formula": "x >= {high}", "min_duration": "{short} s"}, {"formula": "x <> {high}"},
    {"formula": "x < {low}", "releases": "x > {low} + 7"}, {"formula": "x IS NULL"}, {"formula": "x < {high}"},
    {"formula": "x > {high}", "measures": {"peak": "max(x)", "other": "avg(y)", "n": "count(x)"}},
    {"formula": "x > {high}", "merge_gap": "{long} s", "measures": {"mean": "avg(x)"}},
    {"formula": "x > {high}", "shift_start": "-{short} s", "measures": {"least": "min(x)", "n": "count(y)"}},
    {"formula": "x > {high}", "keep_if": "max(y) > 52", "cooldown": "{long} s"},
    {"formula": "x < {high}", "min_duration": "{short} s", "measures": {"peak": "max(x)", "then": "at_start(y)"}},
    {"formula": "x > {low}", "merge_gap": "{short} s", "measures": {"least": "min(x - y)", "at": "time_of_max(y)"}},
    {"formula": "x > {low}", "shift_end": "-{short} s", "measures": {"range": "max(x) - min(x)"}},
    {"formula": "x - y > 25"}, {"formula": "abs(x - y) < 30"}, {"formula": "x * 2 > y + {high} OR y < {low}"},
    {"formula": "x / (y + 1) BETWEEN 0.7 AND 1.4"}, {"formula": "x IS NULL AND y IS NOT NULL"},
    {"formula": "NOT (x < {high} AND y > {low})"}, {"formula": "avg(x, '{long} s') > 60"},
    {"formula": "max(x, '{long} s') - min(x, '{long} s') > 20"}, {"formula": "x - ago(x, '{short} s') > 20"},
    {"formula": "x > {high} AND count(y, '{long} s') > 3"}, {"formula": "y > {high} AND prev(x) < 51"},
    {"formula": "hot AND y > {low}"}, {"formula": "NOT hot AND y < {low}"}, {"formula": "hot IS NULL"},
    {"formula": "elapsed(x > {high}) > '{short} s'"}, {"formula": "time_avg(x, '{long} s') > {high}"}]
READINGS = [{"holds": "value > {high}"}, {"holds": "value >= {high}", "releases": "value < 52"},
            {"holds": "value <= {high}", "min_duration": "{short} s"}, {"holds": "value > {high}", "merge_gap": "9 s"}]
PATTERNS = ["hot", "hot", "hot intersects cold", "hot before cold within '40 s'", "no cold intersects hot"]


def rule_with_stretches(chance):
    """Any aggregate over any stretch, also of values with slopes."""
    case = Case(chance.random())
    processes = case.processes()
    for name, tag in zip("xyz", chance.sample(TAGS, 3)):
        processes[name]["filter"] = f"tag = '{tag}'"
    processes["alarm"] = {"formula": f"{case.formula().text} AND (coalesce(x, y, z, 0) < 999 OR p)",
                          "measures": {"some": chance.choice(list(case.measures()))}}
    return json.dumps({"source": "log", "stamp": "at", "key": "unit", "pattern": "alarm", "processes": processes})


def random_rule(chance):
    def stream(tag, **rest):
        silence = {"max_silence": f"{chance.choice([12, 40, 90])} s"} if chance.random() < 0.5 else {}
        return {"filter": f"tag = '{tag}'", **silence, **rest}

    first, second = chance.choice([chance.sample(TAGS, 2)] * 5 + [[TAGS[0]] * 2])
    processes = {"hot": stream(first, **chance.choice(READINGS))}
    pattern = "alarm" if chance.random() < 0.8 else chance.choice(PATTERNS)
    if pattern == "alarm":
        processes.update(alarm=chance.choice(ALARMS), x=stream(first, value="value"), y=stream(second, value="value"))
    else:
        processes["cold"] = stream(second, holds="value < {low}")
    used = json.dumps([pattern, processes.get("alarm")]).replace("(", " ").replace('"', " ").replace(")", " ")
    processes = {name: process for name, process in processes.items() if name in used.replace(",", " ").split()}
    text = json.dumps({"source": "log", "stamp": "at", "key": "unit", "pattern": pattern, "processes": processes})
    for name, choices in {"high": [55, 70, 90], "low": [20, 45], "short": [2, 5], "long": [10, 30]}.items():
        text = text.replace(f"{{{name}}}", str(chance.choice(choices)))
    return text


class PlantRun:
    def __init__(self, test, sessions, seed, make_rule=random_rule, rule_count=10, seconds=150):
        self.test, self.sessions, self.seed, self.seconds = test, sessions, seed, seconds
        self.random = random.Random(f"plant {seed}")
        self.rules = {f"rule{number}": make_rule(self.random) for number in range(rule_count)}
        self.rows, self.numbers, self.script = {}, itertools.count(), []
        self.newest, self.advanced = {}, collections.defaultdict(int)
        self.clock = 0
        self.totals = collections.Counter()

    def say(self, text, *parameters, session=None):
        session = session or self.sessions[0]
        self.script.append(session.cursor.mogrify(text, parameters).decode() + ";")
        return session(text, *parameters)

    def set_clock(self, clock):
        self.clock = clock
        for session in self.sessions:
            session(f"SET predrel.test_clock = {ORIGIN + clock}")
        self.script.append(f"SET predrel.test_clock = {ORIGIN + clock};")

    def tags_of(self, name):
        return [tag for tag in TAGS if f"tag = '{tag}'" in self.rules[name]]

    def sensor(self, unit, tag):
        """Yields the clock and the row. It has excursions, falls silent, lags by turns, and loses rows for a while."""
        chance, level, lag, time = self.random, 50, 0, 0
        pause = chance.choice([1, 1, 1, 2, 9])
        while time < self.seconds:
            if chance.random() < (0.03 if level == 50 else 0.15):
                level = chance.choice([10, 70, 90, 95]) if level == 50 else 50
            lag = chance.choice([0, 0, 2, 6]) if chance.random() < 0.02 else lag
            delay = chance.choice([3, 25]) if chance.random() < 0.015 else 0
            value = chance.choice([float("nan"), None, 99] if chance.random() < (0.5 if delay else 0.005)
                                  else [level + step for step in range(-3, 4)])
            yield time + lag + delay, Reading(unit, tag, time, value)
            time += chance.choice([0, 15, 50]) if chance.random() < 0.015 else pause

    def note_newest(self):
        for name, unit in itertools.product(self.rules, UNITS):
            tags = self.tags_of(name)
            time = max((row.time for row in self.rows.values() if row.unit == unit and row.tag in tags and
                        row.value is not None), default=None)
            before, lag = self.newest.get((name, unit), (-1, 0))
            if time is not None:
                self.newest[name, unit] = time, self.clock - time if time > before else lag

    def compare(self, name, unit, has_new_rows):
        if (name, unit) not in self.newest:
            return
        time, lag = self.newest[name, unit]
        present = ORIGIN + max(time, self.clock - lag, self.advanced[name])
        columns = f"start, finish, CASE WHEN {has_new_rows} THEN slots::text END"
        live = self.sessions[0](f"SELECT {columns} FROM predrel_live.{name} WHERE key = %s", unit)
        wanted = self.sessions[0](f"SELECT {columns} FROM predrel.episodes(%s, keys => %s, as_of => to_timestamp(%s))",
                                  name, [unit], present)
        if sorted(map(repr, live)) != sorted(map(repr, wanted)):
            self.test.assertCountEqual(live, wanted, f"{name} of {unit} as of {present}: {self.rules[name]}\n{self}")
        self.totals.update(comparisons=1, episodes=len(live))

    def insert(self, rows, session):
        numbered = {next(self.numbers): row for row in rows}
        self.say("INSERT INTO log VALUES " + ", ".join(["(%s, %s, %s, to_timestamp(%s), %s)"] * len(rows)),
                 *(field for number, row in numbered.items()
                   for field in (number, row.unit, row.tag, ORIGIN + row.time, row.value)), session=session)
        return numbered

    def correct(self, session):
        number = self.random.choice(list(self.rows)[-30:])
        row = self.rows[number]
        if self.random.random() < 0.5 and row.value is not None:
            self.rows[number] = row._replace(value=self.random.choice([10, 50, 95]))
            self.say("UPDATE log SET value = %s WHERE number = %s", self.rows[number].value, number, session=session)
        elif any(other[:2] == row[:2] and other.time > row.time and other.value for other in self.rows.values()):
            del self.rows[number]
            self.say("DELETE FROM log WHERE number = %s", number, session=session)

    def write(self, rows):
        session, luck = self.random.choice(self.sessions), self.random.random()
        blocked = self.random.choice(list(self.rules)) if luck < 0.01 else None
        if blocked:
            holder = next(other for other in self.sessions if other is not session)
            self.say(f"BEGIN; SELECT predrel.advance('{blocked}', to_timestamp({ORIGIN}))", session=holder)
        self.say("BEGIN" + " ISOLATION LEVEL SERIALIZABLE" * (luck > 0.99), session=session)
        self.rows.update(self.insert(rows, session))
        if 0.1 < luck < 0.14:
            self.say("SAVEPOINT mistake", session=session)
            self.insert([rows[0]._replace(time=rows[0].time + 1, value=99)], session)
            self.say("ROLLBACK TO mistake", session=session)
        if 0.13 < luck < 0.16:
            self.correct(session)
        self.say("COMMIT", session=session)
        if blocked:
            self.say("COMMIT", session=holder)
            self.say("SELECT predrel.drain(%s)", blocked)
        self.note_newest()
        for name, unit in itertools.product(self.rules, UNITS):
            if any(row.unit == unit and row.tag in self.tags_of(name) and row.value is not None for row in rows):
                self.compare(name, unit, True)
        self.totals.update(commits=1, sleepers=self.test.admin.value(
            "SELECT count(*) FROM predrel._state WHERE is_asleep"))

    def let_time_pass(self):
        """The calls do what a round of the worker would."""
        for name in self.rules:
            self.say("SELECT predrel.drain(%s)", name)
            for unit in UNITS:
                self.compare(name, unit, False)

    def operate(self):
        name = self.random.choice(list(self.rules))
        if self.random.random() < 0.5:
            self.say("SELECT predrel.refresh(%s)", name)
        else:
            self.advanced[name] = max(self.advanced[name], self.clock - 10)
            self.say("SELECT predrel.advance(%s, to_timestamp(%s))", name, ORIGIN + self.advanced[name])

    def start(self):
        self.set_clock(0)
        self.say("DELETE FROM predrel.spec; DROP TABLE IF EXISTS log CASCADE; DROP TABLE IF EXISTS "
                 + ", ".join(f"predrel_live.{name}" for name in self.rules))
        self.say(f"CREATE TABLE log (number int {self.random.choice(['PRIMARY KEY', '', ''])}, unit text, tag text, "
                 f"at timestamptz, value {self.random.choice(['float8', 'float8', 'real', 'numeric'])}); "
                 "CREATE INDEX ON log (unit, tag, at)")
        for name, definition in self.rules.items():
            self.say("SELECT predrel.define(%s, %s), predrel.maintain(%s, history => %s)", name, definition, name,
                     self.random.choice(["7 days", "7 days", "20 min"]))

    def run(self):
        self.start()
        plan = collections.defaultdict(list)
        for unit, tag in itertools.product(UNITS, TAGS):
            for clock, row in self.sensor(unit, tag):
                plan[clock].append(row)
        for clock in range(max(plan) + 1):
            self.set_clock(clock)
            if self.random.random() < 0.15:
                self.let_time_pass()
            if self.random.random() < 0.03:
                self.operate()
            for rows in [plan[clock]] if self.random.random() < 0.8 else [[row] for row in plan[clock]]:
                if rows:
                    self.write(rows)
        for _ in range(12):
            self.set_clock(self.clock + 9)
            self.let_time_pass()
        self.test.assertEqual(self.sessions[0]("SELECT * FROM predrel.missed"), [], self)
        return self.totals

    def __str__(self):
        return f"seed {self.seed}\n" + "\n".join(line for line in self.script)
