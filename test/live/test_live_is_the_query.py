"""With default settings, the live table has what `episodes` gives as of now, after every commit."""
import collections
import unittest

from oracle.values import cases
from support import harness
from support.clocked_run import ClockedRun
from support.random_specs import MINUTE, OPTIONS
from support.subjects import FormulaSubject, PatternSubject
from support.troubled_run import TroubledRun

PATTERNS = OPTIONS.but(unit=MINUTE, keys=0.5, local=True, grid=24, rows=(3, 8))
GRANT = f"GRANT SET ON PARAMETER predrel.test_clock TO {harness.USER}"


def check(test, sessions, kind, subject, features, count):
    """Returns how often each kind of trouble came."""
    totals = collections.Counter()
    for seed in harness.seeds(count):
        run = kind(test, sessions, subject(seed, features), seed)
        episodes = run.deliver()
        totals.update(run.events, runs=1, fruitful=int(bool(episodes)), writes=run.writes, comparisons=run.comparisons)
    if harness.ROUNDS > 1:
        print(test.id(), dict(totals), flush=True)
    test.assertGreater(totals["fruitful"], totals["runs"] / 6)
    test.assertGreater(totals["comparisons"], totals["writes"])
    return totals


class LiveIsTheQuery(harness.DatabaseTest):
    def check(self, *arguments):
        self.admin(GRANT)
        return check(self, [self.sql, self.connect(), self.connect()], *arguments)

    def test_patterns(self):
        self.check(ClockedRun, PatternSubject, PATTERNS, 8)

    def test_patterns_without_ids(self):
        self.check(ClockedRun, PatternSubject, PATTERNS.but(unit=MINUTE // 4, ids=0), 15)

    def test_formulas(self):
        self.check(ClockedRun, FormulaSubject, cases.EVERYTHING, 8)

    def test_formulas_on_more_rows_than_stay_unsettled(self):
        self.check(ClockedRun, FormulaSubject, cases.EVERYTHING.but(grid=100, rows=(10, 25)), 5)

    def check_trouble(self, subject, features):
        totals = self.check(TroubledRun, subject, features, 25)
        self.assertEqual([event for event in ("chain", "two writers", "edit", "purge") if not totals[event]], [])

    def test_patterns_in_trouble(self):
        self.check_trouble(PatternSubject, PATTERNS)

    def test_formulas_in_trouble(self):
        self.check_trouble(FormulaSubject, cases.EVERYTHING)


class CrashingRun(TroubledRun):
    def interrupt(self, writes_to_come):
        """The server crashes in the middle of a transaction, which is then repeated."""
        if writes_to_come and self.table and "crash" not in self.events and self.random.random() < 0.1:
            self.begin(self.sql, writes_to_come[:1])
            self.say(self.sql, "SELECT predrel.drain('s')")
            self.test.server.stop("immediate")
            self.test.server.start()
            self.sessions[:] = [self.test.connect() for _ in self.sessions]
            for session in self.sessions:
                session("SET TimeZone = 'UTC'")
            self.events.append("crash")
            self.let_time_pass(self.clock)
        return super().interrupt(writes_to_come)


class Crashes(unittest.TestCase):
    maxDiff = None
    server = harness.Server("crashing")

    def connect(self, user=harness.USER):
        session = self.server.connect("plant", user)
        self.addCleanup(session.close)
        return session

    def test_formulas(self):
        self.addCleanup(self.server.start().stop)
        self.server.create_database("plant")
        self.connect(harness.SUPERUSER)(GRANT)
        sessions = [self.connect() for _ in range(3)]
        totals = check(self, sessions, CrashingRun, FormulaSubject, cases.EVERYTHING, 5)
        self.assertGreater(totals["crash"], 1)
