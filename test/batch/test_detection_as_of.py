"""What is known at a time T, while more rows can come."""
import random

from oracle import database
from oracle.checks import MODES, OracleTest
from oracle.join import Answer
from oracle.times import between, instant
from support.random_specs import EVERYTHING, OPTIONS, PLAIN, Case, Generator, random_case


def continuation(generator, case, as_of):
    """The rows up to `as_of` and random later ones, with an end for all that is ongoing."""
    rows = [row for row in case.rows if row.span and row.span.start_lo <= as_of]
    for row in generator.log(case.spec, keys=list({row.key for row in case.rows} - {None}) or None):
        if row.span and generator.chance(0.7):
            rows.append(row._replace(span=row.span.shifted(as_of + 1)))
    rows = [row._replace(span=between(row.span.start_lo, max(row.span.start_lo, as_of) + generator.units(1, 8)))
            if row.span.is_ongoing else row for row in rows]
    last = instant(max((row.span.end_hi for row in rows), default=as_of) + generator.units(1, 5) + as_of)
    closing = {row._replace(span=last, id=None, holds=False, releases=True) for row in rows if row.holds is not None}
    return rows + sorted(closing, key=repr)


def narrows(early, late):
    """Whether a solution can have become the other, as its open ends became known."""
    def same(before, after):
        if before is None or after is None or not before.is_ongoing:
            return before == after
        return before[:2] == after[:2] and before.end_lo <= after.end_lo
    return all(map(same, early.spans, late.spans))


class AsOf(OracleTest):
    def test_relations(self):
        self.check_random(50, PLAIN.but(ongoing=0.2, bounds=0.2, tolerance=0.2, within=0.2), as_of=True)

    def test_readings(self):
        self.check_random(40, PLAIN.but(readings=1, releases=0.3, max_silence=0.6, durations=0.2), as_of=True)

    def test_absence(self):
        self.check_random(60, PLAIN.but(absence=0.7, bounds=0.3, expressions=0.2, uncertain=0.1), as_of=True)

    def test_shaping(self):
        """Of one process, in mode `all`."""
        features = OPTIONS.but(processes=(1, 1), merge_gap=0.7, sampled=0.3, clock_error=0.2, grid=20, within=0)
        for seed in self.seeds(60):
            case = random_case(seed, features)
            self.load(case)
            answer = Answer(case.spec, case.rows, random.Random(seed).randint(4, 26))
            self.check_calls(case, answer, [dict(maybe=False), dict(maybe=True)])

    def check_continuations(self, count, features):
        answers = []
        for seed in self.seeds(count):
            generator = Generator(seed, features)
            spec = generator.spec()
            case = Case(seed, spec, generator.log(spec))
            as_of = generator.units(4, features.grid + 4)
            self.load(case)
            known = {mode: database.detect(self.sql, mode=mode, as_of=as_of) for mode in MODES}
            answers.append(known["all"])
            for _ in range(4 if known["all"] else 0):
                whole = Case(seed, spec, continuation(generator, case, as_of))
                self.check_stays(known, Answer(spec, whole.rows), f"as_of {as_of}\n{case}\ncontinued: {whole}")
        self.assertOftenFruitful(answers)

    def check_stays(self, known, answer, story):
        for mode, solutions_by_key in known.items():
            final = answer.select(mode)
            for key, solutions in solutions_by_key.items():
                for solution in solutions:
                    self.assertTrue(any(narrows(solution, later) for later in final.get(key, [])),
                                    f"mode {mode}, key {key}: {solution} does not stay true\n{story}")

    def test_a_yes_stays_true(self):
        self.check_continuations(100, OPTIONS.but(ongoing=0.15, expressions=0.1))

    def test_a_picked_yes_stays_true(self):
        self.check_continuations(80, PLAIN.but(pick=0.8, ongoing=0.2, absence=0.2, bounds=0.15, merge_gap=0.2))

    def test_an_uncertain_yes_stays_true(self):
        self.check_continuations(80, EVERYTHING.but(sampled=0.4, rows=(1, 4)))

    def test_nothing_waits_longer_than_it_must(self):
        """Long after a log in which all has ended, a pattern that looks only nearby has its final answer."""
        features = OPTIONS.but(local=True, ongoing=0, readings=0, expressions=0.15, clock_error=0.1, pick=0.4)
        for seed in self.seeds(50):
            case = random_case(seed, features)
            self.load(case)
            answer = Answer(case.spec, case.rows)
            for mode in MODES:
                self.assertSame(database.detect(self.sql, mode=mode, as_of=60), answer.select(mode), case, mode)
