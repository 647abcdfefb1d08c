"""What the property tests share."""
import itertools
import random

from support import harness
from oracle import database
from oracle.join import Answer
from support.random_specs import fits_match, random_case
from support.routes import take_random_route

MODES = ("all", "first", "each")


def first_difference(found, expected):
    for key in sorted({*found, *expected}, key=str):
        pairs = itertools.zip_longest(found.get(key, []), expected.get(key, []))
        for place, (got, wanted) in enumerate(pairs):
            if got != wanted:
                return (f"key {key} has {len(found.get(key, []))} rows and should have {len(expected.get(key, []))}; "
                        f"row {place}\n  is        {got}\n  should be {wanted}")
    return None


class OracleTest(harness.DatabaseTest):
    def seeds(self, count):
        """Each names its test. PREDREL_SEED=<one that failed> runs only that one."""
        return harness.seeds(count, self.id().rsplit(".", 1)[1])

    def assertSame(self, found, expected, case, call):
        del self.sql.notices[:]
        if found != expected:
            self.fail(f"{call}: {first_difference(found, expected)}\n{case}")

    def assertOftenFruitful(self, answers, share=0.15):
        """Guards against a generator whose cases have nothing to find."""
        if len(answers) >= 10:
            self.assertGreater(sum(map(bool, answers)), share * len(answers))

    def check_calls(self, case, answer, calls, match=False):
        for call in calls:
            expected = answer.select(**call)
            call = dict(call, as_of=answer.as_of)
            self.assertSame(database.detect(self.sql, **call), expected, case, f"detect {call}")
            if match:
                self.assertSame(database.match(self.sql, case.spec, case.rows, **call), expected, case, f"match {call}")

    def check_limit(self, case, answer, limit, **call):
        """Which keys fill the limit is free, but each gives its first solutions."""
        found = database.detect(self.sql, max_solutions=limit, as_of=answer.as_of, **call)
        expected = answer.select(**call)
        self.assertSame(found, {key: expected.get(key, [])[:len(found[key])] for key in found}, case,
                        f"max_solutions {limit} {call}")
        self.assertEqual(sum(map(len, found.values())), min(limit, sum(map(len, expected.values()))), case)

    def check_case(self, case, features, as_of=None):
        """Compares every mode, then a random window and limit. Returns all solutions."""
        chooser = random.Random(case.seed)
        answer = Answer(case.spec, case.rows, as_of)
        calls = [dict(mode=mode, maybe=maybe) for mode in MODES for maybe in (False, True)]
        self.check_calls(case, answer, calls)
        self.check_calls(case, answer, chooser.sample(calls, 2), match=fits_match(case.spec))
        self.check_calls(case, answer, [random_window(chooser, case.spec, features, answer.found)])
        self.check_limit(case, answer, chooser.randint(0, 5), **chooser.choice(calls))
        return answer.select(maybe=True)

    def check_random(self, count, features, as_of=False):
        answers = []
        for seed in self.seeds(count):
            case = random_case(seed, features)
            self.load(case)
            take_random_route(self.sql, seed)
            time = random.Random(seed).randint(features.grid // 3, features.grid + 6) * features.unit
            answers.append(self.check_case(case, features, time if as_of else None))
        self.assertOftenFruitful(answers)

    def load(self, case):
        database.load(self.sql, case.spec, case.rows)


def random_window(chooser, spec, features, keys):
    """Arguments for predrel.detect."""
    since = chooser.randint(0, features.grid + 4)
    until = since + chooser.choice([0, 1, 1, 2, 4, 8, features.grid // 4])
    since, until = chooser.choice([(since, until)] * 3 + [(since, None), (None, until)])
    call = dict(mode=chooser.choice(MODES), maybe=chooser.random() < 0.5,
                since=since and since * features.unit, until=until and until * features.unit)
    if any(process.keyed for process in spec.processes) and chooser.random() < 0.5:
        call["keys"] = [key for key in sorted(keys) if chooser.random() < 0.6] + ["77"]
    return call
