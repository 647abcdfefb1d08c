"""Signals, formulas and measures on two shards give exactly the answer of one server."""
import json
import random

from shard import test_shards
from values.plant import TABLE, definition, event, needed, reading, signal

PROCESSES = {
    "x": signal("x", id="id", max_silence="9 s"),
    "state": signal("state", value="CASE WHEN value > 0 THEN 'ön, \"1\"' WHEN value < -1 THEN '' END"),
    "outside": signal("outside", key=None),
    "fan": reading("fan", measures={"n": "count(x)", "state": "at_start(state)"}),
    "ack": event("ack", id="id"),
    "night": reading("night", key=None),
    "warm": {"formula": "avg(x, '4 s') > outside AND state IS DISTINCT FROM ''", "split_by": "night",
             "measures": {"peak": "max(x)", "area": "integral(x - outside)", "fanned": "duration(fan)"}},
}
PATTERNS = ("warm", "warm intersects fan where (warm.peak > fan.n - 2)", "warm precedes first ack? gap <= '5 s'",
            "state precedes first x where (state.value <> '' AND x.id > 0)")
SOLUTIONS = ["episodes('s')", "detect('s', mode => 'first')", "episodes('s', maybe => true, as_of => to_timestamp(30))",
             "episodes('s', to_timestamp(20), to_timestamp(40), keys => '{b}')"]
INTERVALS = ["intervals('s', 'warm')",
             *(f"episodes('s', process => '{name}')" for name in ("warm", "fan", "state", "outside"))]


def rows():
    chooser = random.Random(1)
    streams = [(unit, point) for unit in "ab" for point in ("x", "state", "fan", "ack")]
    streams += [(None, "outside"), (None, "night")]
    found = [(unit, point, at, chooser.uniform(-2, 3)) for at in range(60) for unit, point in streams
             if chooser.random() < 0.4]
    return [(number, *row) for number, row in enumerate(found, 1)]


FLEET_CALLS = ["episodes('s')", "episodes('s', keys => '{a}')", """episodes('s', options => '{"margin": 1}')"""]


def define_fleet(test):
    """Returns the answers to FLEET_CALLS on one server."""
    test.sql("DROP TABLE IF EXISTS asset; CREATE TABLE asset AS SELECT 'a' AS unit, 0 AS margin UNION SELECT 'b', 0.5")
    test.sql("SELECT predrel.define('s', %s)", json.dumps({
        "source": "log", "stamp": "at", "key": "unit", "assets": {"source": "asset"},
        "processes": {"x": {"value": "value"}, "odd": "x > avg(x) OVER () + margin"}}))
    answers = [test.answer(call) for call in FLEET_CALLS]
    test.assertTrue(all(answers))
    return answers


class ShardValues(test_shards.ShardTest):
    def answer(self, call):
        return sorted(self.sql(f"SELECT r::text FROM predrel.{call} r"))

    def fill(self, is_on):
        for name, session in {None: self.sql, **self.shards}.items():
            session(f"DROP TABLE IF EXISTS log; {TABLE}")
            session("INSERT INTO log SELECT id, unit, point, to_timestamp(at), value "
                    "FROM (VALUES %s) r(id, unit, point, at, value)" % ", ".join(
                        session.cursor.mogrify("%s", [row]).decode() for row in rows()
                        if not name or is_on(name == "east", *row[:4])))

    def compare(self, layout, is_on):
        self.fill(is_on)
        for pattern in PATTERNS:
            self.sql("DELETE FROM predrel.spec")
            self.sql("SELECT predrel.define('s', %s)", json.dumps(definition(needed(PROCESSES, pattern), pattern)))
            expected = {call: self.answer(call) for call in SOLUTIONS + INTERVALS * (pattern == "warm")}
            self.assertTrue(expected[SOLUTIONS[0]], pattern)
            self.sql("SELECT predrel.distribute('s', '{east,west}', %s)", layout)
            for call, answer in expected.items():
                with self.subTest(pattern=pattern, call=call):
                    self.assertEqual(self.answer(call), answer)

    def test_by_key(self):
        self.compare("key", lambda east, id, unit, point, at: unit is None or east == (unit == "a"))

    def test_one_shard_makes_the_log_current_and_primary_keys_decide_ties(self):
        for layout in "key", "split":
            for session in self.sql, *self.shards.values():
                session(f"DROP TABLE IF EXISTS log; {TABLE}")
            for name, unit, age in ("east", "dead", "30 days"), ("west", "well", "1 s"):
                self.shards[name]("""ALTER TABLE log ADD PRIMARY KEY (id); INSERT INTO log (unit, point, at, value)
                                     SELECT %s, 'x', now() - %s::interval, unnest('{9, 1}'::float8[])""", unit, age)
            self.sql("DELETE FROM predrel.spec; SELECT predrel.define('s', %s)", json.dumps(definition(
                {"x": signal("x", max_silence="1 h"), "high": "x > 5", "silent": "x IS NULL"})))
            self.sql("SELECT predrel.distribute('s', '{east,west}', %s)", layout)
            for arguments, wanted in ("", [("dead", True)]), (", keys => '{dead}'", [("dead", True)]), (
                    ", ended => true", []):
                self.assertEqual(self.sql(f"SELECT key, spans[1] IS NULL FROM predrel.episodes('s'{arguments})"),
                                 wanted, layout + arguments)

    def test_maintained_on_the_shards(self):
        def write(chosen):
            for name, session in self.shards.items():
                for row in chosen:
                    if row[1] is None or (name == "east") == (row[1] == "a"):
                        session("INSERT INTO log VALUES (%s, %s, %s, to_timestamp(%s), %s)", *row)
        for session in self.sql, *self.shards.values():
            session(f"DROP TABLE IF EXISTS log; {TABLE}")
        self.sql("SELECT predrel.define('m', %s)",
                 json.dumps(definition(needed(PROCESSES, PATTERNS[1]), PATTERNS[1])))
        self.sql("SELECT predrel.distribute('m', '{east,west}')")
        with self.assertFails("0A000", "cannot keep changes"):
            self.sql("SELECT predrel.maintain('m', changes => true)")
        self.sql("SELECT predrel.maintain('m')")
        self.shards["east"]("SELECT predrel.maintain('m', changes => true)")
        write(random.Random(2).sample(rows(), len(rows())))
        self.sql("SELECT predrel.maintain('m')")
        self.assertEqual([shard("SELECT changes, changes_waiting > 0 FROM predrel.status")
                          for shard in self.shards.values()], [[(True, True)], [(False, False)]])
        self.sql("SELECT predrel.advance('m', to_timestamp(60)), predrel.refresh('m', 'epoch', '{a}')")
        wanted = self.sql("SELECT key, start, finish, slots FROM predrel.episodes('m', as_of => to_timestamp(60))")
        self.assertCountEqual(self.sql("SELECT key, start, finish, slots FROM predrel_live.m"), wanted)
        self.assertEqual({key for key, *_ in wanted}, {"a", "b"})
        self.sql("SELECT predrel.unmonitor('m')")

    def test_split_by_time(self):
        self.compare("split", lambda east, id, unit, point, at: east == (at < 25))

    def test_split_at_random(self):
        self.compare("split", lambda east, id, unit, point, at: east == (id % 3 == 0))

    def test_a_fleet_is_detected_on_the_coordinator(self):
        self.fill(lambda east, id, unit, point, at: unit is None or east == (unit == "a"))
        expected = define_fleet(self)
        with self.assertFails("0A000", "Use the layout 'split'"):
            self.sql("SELECT predrel.distribute('s', '{east,west}', 'key')")
        self.sql("SELECT predrel.distribute('s', '{east,west}', 'split')")
        self.assertEqual([self.answer(call) for call in FLEET_CALLS], expected)
