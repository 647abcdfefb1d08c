"""Monitors keep their promises on random specs with formulas, and `maintain` does so on random, messy logs."""
from oracle.values import cases
from support import harness
from support.messy_run import MessyRun
from support.random_specs import EVERYTHING, MINUTE, OPTIONS
from support.subjects import FormulaSubject, PatternSubject


class MessyLogs(harness.DatabaseTest):
    def check(self, subject, features, count, is_maintained=True):
        sessions = [self.sql, self.connect()]
        counts = [MessyRun(self, sessions, subject(seed, features), seed, is_maintained).deliver()
                  for seed in harness.seeds(count)]
        self.assertGreater(sum(map(bool, counts)), len(counts) / 6)

    def test_patterns(self):
        self.check(PatternSubject, OPTIONS.but(unit=MINUTE, keys=0.5, local=True, grid=24, rows=(3, 8)), 20)

    def test_uncertain_times(self):
        self.check(PatternSubject, EVERYTHING.but(unit=MINUTE, keys=0.5, grid=24, local=True, rows=(3, 8)), 15)

    def test_formulas(self):
        self.check(FormulaSubject, cases.EVERYTHING, 25)

    def test_formulas_under_a_plain_monitor(self):
        self.check(FormulaSubject, cases.EVERYTHING, 25, is_maintained=False)
