"""Every aggregate over every stretch, and values with slopes, against an oracle that knows only single times."""
import datetime
import json
import random
from fractions import Fraction

from oracle.stretches.aggregates import OF_SAMPLES, OF_TIME
from oracle.stretches.cases import END, Case
from support import harness

AS_OF = f"as_of => to_timestamp({END})"
NEAR = Fraction(3, 10 ** 6)
EPISODES = "SELECT extract(epoch FROM start), extract(epoch FROM finish), slots FROM predrel.episodes"


def as_number(value):
    return datetime.datetime.fromisoformat(value).timestamp() if isinstance(value, str) else value


class Stretches(harness.DatabaseTest):
    def load(self, case):
        self.sql("SET TimeZone = 'UTC'; DELETE FROM predrel.spec; DROP TABLE IF EXISTS log; "
                 "CREATE TABLE log (tag text, at timestamptz, value float8); CREATE INDEX ON log (tag, at)")
        rows = [(signal.name, time, "NaN" if value is None else value)
                for signal in (case.x, case.y, case.z) for time, value in signal.rows]
        self.sql("INSERT INTO log VALUES " + ", ".join(["(%s, to_timestamp(%s), %s)"] * len(rows)), *sum(rows, ()))

    def define(self, case, **processes):
        self.sql("SELECT predrel.define('s', %s)", json.dumps(
            {"source": "log", "stamp": "at", "pattern": "alarm", "processes": {**case.processes(), **processes}}))

    def check_formula(self, case, formula, story):
        found = [(Fraction(start), Fraction(finish) if finish is not None else END + 1)
                 for start, finish, _ in self.sql(f"{EPISODES}('s', {AS_OF})")]
        bounds = [bound for interval in found for bound in interval]
        times = [Fraction(step, 4) + Fraction(1, 97) for step in range(4 * END)]
        for time in times + [bound + side for bound in bounds for side in (-NEAR, NEAR) if bound < END]:
            if time >= case.first and all(abs(time - bound) >= NEAR for bound in bounds):
                self.assertEqual(any(start <= time < finish for start, finish in found), bool(formula.holds(time)),
                                 (float(time), [tuple(map(float, each)) for each in found], story))
        return len(found)

    def test_formulas(self):
        seen, episodes = set(), 0
        for seed in harness.seeds(20):
            case = Case(seed)
            self.load(case)
            self.sql(f"SET work_mem = '{random.Random(seed).choice(['64kB', '4MB'])}'")
            for _ in range(12):
                formula = case.formula()
                # The last part makes every formula begin with the first row of the log.
                self.define(case, alarm=f"{formula.text} AND (coalesce(x, y, z, 0) < 999 OR p)")
                episodes += self.check_formula(case, formula, (seed, formula.text, case.x, case.y, case.z))
                seen |= formula.kinds
        wanted = {(function, stretch) for function in (*OF_SAMPLES, *OF_TIME, "duration")
                  for stretch in ("seconds", "since", "count") if stretch != "count" or function in OF_SAMPLES}
        self.assertEqual(wanted - seen, set())
        self.assertGreater(episodes, 300)

    def test_measures(self):
        count = 0
        for seed in harness.seeds(40):
            case = Case(seed)
            self.load(case)
            measures = case.measures()
            self.define(case, alarm={"formula": "p", "measures": {text: text for text in measures}})
            for start, finish, slots in self.sql(f"{EPISODES}('s', as_of => to_timestamp({2 * END})) "
                                                 "WHERE finish IS NOT NULL"):
                for text, wanted in measures.items():
                    found, wanted = as_number(slots["alarm"][text]), wanted(Fraction(start), Fraction(finish))
                    story = seed, text, start, finish, case.x, case.y
                    self.assertEqual(found is None, wanted is None, story)
                    self.assertAlmostEqual(found or 0, float(wanted or 0), 9, story)
                count += 1
        self.assertGreater(count, 40)

    def test_a_window_gives_what_the_whole_log_does(self):
        found = 0
        for seed in harness.seeds(25):
            case, chance = Case(seed), random.Random(seed)
            self.load(case)
            # The log is repeated at random distances, so that a window can leave most of it unread.
            self.sql("INSERT INTO log SELECT tag, at + n * %s * interval '1 s', value "
                     "FROM log, generate_series(1, 40) n; ANALYZE log; SET enable_seqscan = off; SET jit = off",
                     chance.choice([END, 2 * END]))
            for _ in range(8):
                self.define(case, figure=case.number().text, alarm={
                    "formula": f"{case.formula().text} AND (p OR true)",
                    "measures": {"some": chance.choice(list(case.measures()))}})
                since = chance.randrange(30 * END)
                window = f"to_timestamp({since}), to_timestamp({since + chance.choice([5, 90])})"
                story = seed, window, self.sql.value("SELECT predrel.definition('s')")
                part = self.sql(f"{EPISODES}('s', {window}) ORDER BY 1")
                self.assertEqual(part, self.sql(f"{EPISODES}('s') WHERE tstzrange(start, finish) && "
                                                f"tstzrange({window}) ORDER BY 1"), story)
                self.assertEqual(self.sql(f"SELECT * FROM predrel.samples('s', 'figure', {window})"), self.sql(
                    f"SELECT * FROM predrel.samples('s', 'figure') WHERE at <@ tstzrange({window})"), story)
                found += len(part)
        self.sql("RESET enable_seqscan")
        self.assertGreater(found, 100)
