"""How rows become intervals."""
import collections
import itertools

from oracle import database, shaping
from oracle.checks import OracleTest
from oracle.join import containing
from oracle.model import Process, Row, Spec
from oracle.text import parse_span
from oracle.times import Span, between, true_intervals
from support.random_specs import OPTIONS, PLAIN, SECOND, Case, Generator, random_case

ALONE = PLAIN.but(processes=(1, 1), grid=30, rows=(1, 14))
READINGS = ALONE.but(readings=1)


def contains_truth(span, truth):
    """No value says "an instant or a period". Such a merge shows as one of them, with bounds that allow for both."""
    end_lo = span.end_lo - (not span.is_instant and truth.span.is_instant)
    return span.start_lo <= truth.span.start_lo <= span.start_hi and any(
        end_lo <= end <= span.end_hi for end in (truth.span.end_lo, containing([truth]).end_lo))


def can_pair(needy, others, fit):
    """Whether each of `needy` can have one of `others` to itself."""
    return any(all(map(fit, needy, chosen)) for chosen in itertools.permutations(others, len(needy)))


class Shaping(OracleTest):
    def check_intervals(self, count, features):
        """predrel.intervals lists them all; a spec of one process also shows which are doubtful."""
        answers = []
        for seed in self.seeds(count):
            case = random_case(seed, features)
            process, = case.spec.processes
            self.load(case)
            found = self.sql("SELECT key, span::text, id FROM predrel.intervals('random', %s)", process.name)
            expected = [(None if key is None else str(key), containing([interval]),
                         None if interval.id is None else str(interval.id))
                        for key, intervals in shaping.intervals(case.spec, process, case.rows).items()
                        for interval in intervals]
            self.assertEqual(collections.Counter((key, parse_span(span), id) for key, span, id in found),
                             collections.Counter(expected), case)
            answers.append(self.check_case(case, features))
        self.assertOftenFruitful(answers)

    def test_releases(self):
        self.check_intervals(20, READINGS.but(releases=1))

    def test_max_silence(self):
        self.check_intervals(20, READINGS.but(max_silence=1))

    def test_merge_gap(self):
        self.check_intervals(30, ALONE.but(merge_gap=1))

    def test_min_count(self):
        self.check_intervals(20, ALONE.but(merge_gap=1, min_count=1))

    def test_durations(self):
        self.check_intervals(20, ALONE.but(durations=0.7, uncertain=0.2))

    def test_sampled(self):
        self.check_intervals(20, READINGS.but(sampled=1, durations=0.3))

    def test_clock_error(self):
        self.check_intervals(15, ALONE.but(clock_error=1, unit=SECOND))

    def test_combined(self):
        self.check_intervals(60, OPTIONS.but(processes=(1, 1), grid=30, rows=(1, 14), readings=0.7, merge_gap=0.5,
                                             sampled=0.3, clock_error=0.2, uncertain=0.1))

    def test_merging_of_uncertain_rows_is_sound(self):
        """For all true times: each `yes` is a true interval, and each true interval is a `yes` or a `maybe`."""
        for seed in self.seeds(100):
            generator = Generator(seed, PLAIN.but(uncertain=0.7, ongoing=0.2))
            process = Process("a", merge_gap=generator.units(0, 2), min_count=generator.random.choice([1, 1, 2]))
            spans = [generator.span(Process("a"), generator.units(0, 6)) for _ in range(generator.random.randint(2, 4))]
            case = Case(seed, Spec([process]), [Row("a", None, span) for span in spans])
            self.load(case)
            found = database.detect(self.sql, maybe=True).get(None, [])
            certain = [solution.span for solution in found if solution.verdict == "yes"]
            choices = [true_intervals(span, range(20)) for span in spans]
            for _ in range(60):
                rows = [Row("a", None, between(start // 2, end // 2))
                        for start, end in map(generator.random.choice, choices)]
                truths = shaping.intervals(case.spec, process, rows)[None]
                self.assertTrue(can_pair(certain, truths, contains_truth)
                                and can_pair(truths, found, lambda truth, got: contains_truth(got.span, truth)),
                                f"{found} does not allow for {truths}, made of {[row.span for row in rows]}\n{case}")

    def test_merging_does_not_make_a_row_without_an_end_last(self):
        spec = Spec([Process("a", merge_gap=0)])
        database.load(self.sql, spec, [Row("a", None, between(0, None)), Row("a", None, between(10, 12))])
        found = [(solution.span, solution.verdict) for solution in database.detect(self.sql, maybe=True)[None]]
        self.assertEqual(found, [(between(10, 12), "maybe"), (between(0, None), "yes")])

    def test_merging_allows_for_an_uncertain_instant_being_the_later_one(self):
        spec = Spec([Process("a", merge_gap=1, min_count=2)])
        database.load(self.sql, spec, [Row("a", None, Span(0, 9, 0, 9, True)), Row("a", None, between(1, 1))])
        self.assertEqual([solution.verdict for solution in database.detect(self.sql, maybe=True)[None]], ["maybe"])
