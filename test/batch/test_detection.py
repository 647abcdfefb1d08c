"""predrel.detect and predrel.match against the brute-force oracle, on small random logs."""
import itertools

from oracle import database
from oracle.checks import MODES, OracleTest
from oracle.join import Answer
from oracle.model import BOUNDS, Clause, Process, Row, Sequence, Spec
from oracle.times import RELATIONS, between, instant
from support.random_specs import EVERYTHING, OPTIONS, PLAIN, SECOND, Case, Generator

UNCERTAIN = PLAIN.but(uncertain=0.5, rows=(1, 4))
EXPRESSIONS = PLAIN.but(expressions=1, processes=(1, 3), rows=(2, 5))


class Joins(OracleTest):
    def test_two_or_three_processes(self):
        self.check_random(60, PLAIN)

    def test_four_or_five_processes(self):
        self.check_random(40, PLAIN.but(processes=(4, 5), grid=8, rows=(2, 5)))

    def test_cliques(self):
        self.check_random(40, PLAIN.but(clique=True, processes=(3, 4), rows=(3, 8)))

    def test_ties(self):
        self.check_random(40, PLAIN.but(grid=3, unit=SECOND))

    def test_readings_only(self):
        self.check_random(40, PLAIN.but(readings=1, grid=24, rows=(4, 12), processes=(2, 5)))

    def test_intervals_that_touch(self):
        """Pruning must know that a process's next interval can start where its last one ends."""
        for seed, relation in zip(self.seeds(52), itertools.cycle(RELATIONS)):
            chooser = Generator(seed, PLAIN).random
            cuts = {name: sorted(chooser.sample(range(8), 6)) for name in "ab"}
            case = Case(seed, Spec([Process(name) for name in cuts], relations=[Clause("a", (relation,), "b")]),
                        [Row(name, None, between(*pair)) for name in cuts for pair in zip(cuts[name], cuts[name][1:])])
            self.load(case)
            self.check_calls(case, Answer(case.spec, case.rows), [dict(mode=mode) for mode in MODES])

    def test_infinite_bounds(self):
        self.check_random(30, PLAIN.but(infinite=0.2, absence=0.2, pick=0.2))


class Options(OracleTest):
    def test_each_bound_on_every_pair_of_a_grid(self):
        spans = [between(*pair) for pair in itertools.combinations_with_replacement(range(6), 2)]
        rows = [Row(name, None, span) for name in "ab" for span in spans]
        clauses = [Clause("a", RELATIONS, "b", **{bound: limit}) for bound in BOUNDS for limit in (0, 2)]
        clauses += [Clause("a", (relation,), "b", tolerance=limit) for relation in RELATIONS for limit in (0, 1)]
        for clause in clauses:
            case = Case(None, Spec([Process("a"), Process("b")], relations=[clause]), rows)
            self.load(case)
            self.check_calls(case, Answer(case.spec, rows), [{}])

    def test_bounds(self):
        self.check_random(40, PLAIN.but(bounds=0.5))

    def test_tolerance(self):
        self.check_random(40, PLAIN.but(tolerance=0.9))

    def test_pick(self):
        self.check_random(40, PLAIN.but(pick=0.7))

    def test_within(self):
        self.check_random(20, PLAIN.but(within=1))

    def test_absence(self):
        self.check_random(40, PLAIN.but(absence=0.7, processes=(2, 4)))

    def test_combined(self):
        self.check_random(100, OPTIONS.but(processes=(2, 4), rows=(3, 8), grid=20))

    def test_combined_in_seconds(self):
        self.check_random(30, OPTIONS.but(unit=SECOND))


class Uncertainty(OracleTest):
    def test_relations(self):
        self.check_random(50, UNCERTAIN.but(processes=(2, 4)))

    def test_bounds(self):
        self.check_random(40, UNCERTAIN.but(bounds=0.3, tolerance=0.3, within=0.3))

    def test_absence_and_pick(self):
        self.check_random(50, UNCERTAIN.but(absence=0.5, pick=0.3, bounds=0.2))

    def test_sampled_and_clock_error(self):
        self.check_random(40, OPTIONS.but(sampled=0.6, clock_error=0.4, rows=(1, 4)))

    def test_cliques(self):
        self.check_random(30, EVERYTHING.but(clique=True, processes=(3, 4), expressions=0, bounds=0.05, rows=(2, 5)))

    def test_everything(self):
        self.check_random(80, EVERYTHING)


class Expressions(OracleTest):
    def test_exact(self):
        self.check_random(80, EXPRESSIONS)

    def test_with_options(self):
        self.check_random(50, EXPRESSIONS.but(absence=0.3, pick=0.3, bounds=0.2, tolerance=0.2, within=0.2))

    def test_uncertain(self):
        self.check_random(40, EXPRESSIONS.but(uncertain=0.4, absence=0.2, bounds=0.15, rows=(1, 4)))

    def test_a_composite_starts_with_its_first_part(self):
        rows = [Row(name, None, instant(time)) for time, name in enumerate("abc")]
        for expression, count in (Sequence("b", Sequence("a", "c")), 0), (Sequence("a", Sequence("b", "c")), 1):
            database.load(self.sql, Spec([Process(name) for name in "abc"], expression=expression), rows)
            self.assertEqual(len(database.detect(self.sql, maybe=True).get(None, [])), count, expression)
