"""With default settings, the live table has what `episodes` gives as of now, after every commit."""
from oracle.values import cases
from support import harness
from support.clocked_run import ClockedRun
from support.random_specs import MINUTE, OPTIONS
from support.subjects import FormulaSubject, PatternSubject


class LiveIsTheQuery(harness.DatabaseTest):
    def check(self, subject, features, count):
        self.admin(f"GRANT SET ON PARAMETER predrel.test_clock TO {harness.USER}")
        sessions = [self.sql, self.connect()]
        runs = [ClockedRun(self, sessions, subject(seed, features), seed) for seed in harness.seeds(count)]
        episodes = [run.deliver() for run in runs]
        self.assertGreater(sum(map(bool, episodes)), len(runs) / 6)
        self.assertGreater(sum(run.comparisons for run in runs), sum(run.writes for run in runs))

    def test_patterns(self):
        self.check(PatternSubject, OPTIONS.but(unit=MINUTE, keys=0.5, local=True, grid=24, rows=(3, 8)), 30)

    def test_patterns_without_ids(self):
        self.check(PatternSubject, OPTIONS.but(unit=MINUTE // 4, keys=0.5, local=True, grid=24, rows=(3, 8), ids=0), 30)

    def test_formulas(self):
        self.check(FormulaSubject, cases.EVERYTHING, 30)

    def test_formulas_on_more_rows_than_stay_unsettled(self):
        self.check(FormulaSubject, cases.EVERYTHING.but(grid=100, rows=(10, 25)), 5)
