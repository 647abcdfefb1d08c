"""With indexes, since, until and keys read only part of the log. The answer must not show it."""
import random

from oracle import database
from oracle.checks import OracleTest, random_window
from oracle.join import Answer
from oracle.model import Clause, Process, Row, Spec
from oracle.text import time_text
from oracle.times import INTERSECTS, between, instant
from support.random_specs import EVERYTHING, MINUTE, OPTIONS, PLAIN, Case, Generator

HOUR = 60 * MINUTE
# The penalty on sequential scans would make every plan look worth compiling.
USE_INDEXES = "RESET ALL; SET enable_seqscan = off; SET jit = off"
SPREAD = dict(unit=MINUTE, grid=80, rows=(4, 22), processes=(1, 3), ongoing=0.02)


class Windows(OracleTest):
    def setUp(self):
        self.sql(USE_INDEXES)

    def load(self, case, partitioned=False, unit=MINUTE):
        database.create_log(self.sql, case.spec, suffix="PARTITION BY RANGE (at)" if partitioned else "")
        if partitioned:
            self.sql("CREATE TABLE log_rest PARTITION OF log DEFAULT")
            for part in range(3):
                self.sql(f"CREATE TABLE log_{part} PARTITION OF log FOR VALUES FROM (%s) TO (%s)",
                         time_text(20 * part * unit), time_text(20 * (part + 1) * unit))
        database.insert_rows(self.sql, case.rows)
        self.sql("CREATE INDEX ON log (at); CREATE INDEX ON log (key, at); CREATE INDEX ON log USING gist (span)")
        database.store_spec(self.sql, case.spec, case.rows)

    def check_windows(self, count, features, partitioned=False):
        answers = []
        for seed in self.seeds(count):
            generator = Generator(seed, features.but(local=random.Random(seed).random() < 0.8))
            spec = generator.spec()
            rows = generator.log(spec)
            for process in spec.processes:
                rows += generator.long_rows(spec, process, generator.keys(spec)[0], generator.random.randint(0, 1),
                                            features.grid)
            case = Case(seed, spec, rows)
            self.load(case, partitioned, features.unit)
            keys = {str(row.key) for row in rows if row.key is not None}
            calls = [random_window(generator.random, spec, features, keys) for _ in range(12)]
            calls[:5] = [dict(call, as_of=generator.units(features.grid // 2, features.grid)) for call in calls[:5]]
            found = [database.detect(self.sql, **call) for call in calls]
            for call, solutions, expected in zip(calls, found, self.reading_every_row(calls)):
                self.assertSame(solutions, expected, case, call)
            # Uncertainty of minutes has too many true times for brute force.
            if not (features.uncertain or features.sampled or features.clock_error):
                self.check_calls(case, Answer(spec, rows), calls[5:8])
            answers.append(any(found))
        self.assertOftenFruitful(answers)

    def reading_every_row(self, calls):
        self.sql("RESET enable_seqscan; SET enable_indexscan = off; SET enable_bitmapscan = off;"
                 "SET enable_partition_pruning = off")
        answers = [database.detect(self.sql, **call) for call in calls]
        self.sql(USE_INDEXES)
        return answers

    def test_relations(self):
        self.check_windows(25, PLAIN.but(**SPREAD))

    def test_options(self):
        self.check_windows(50, OPTIONS.but(**SPREAD))

    def test_readings_hours_apart(self):
        self.check_windows(30, OPTIONS.but(**SPREAD).but(unit=HOUR, readings=1, sampled=0.3, clock_error=0.1))

    def test_everything(self):
        self.check_windows(30, EVERYTHING.but(**SPREAD).but(rows=(4, 10), grid=50))

    def test_partitioned(self):
        self.check_windows(12, OPTIONS.but(**SPREAD), partitioned=True)

    def test_an_interval_that_began_long_before(self):
        spec = Spec([Process("a", readings=True), Process("b")], relations=[Clause("a", INTERSECTS, "b")])
        for hours in 1, 100, 10 ** 6:
            rows = [Row("a", None, instant(-hours * HOUR), holds=True), Row("a", None, instant(MINUTE), holds=False),
                    Row("b", None, between(-hours * HOUR, (1 - hours) * HOUR))]
            self.load(Case(hours, spec, rows))
            found = database.detect(self.sql, since=0, until=2 * MINUTE)
            self.assertEqual([solution.span for solution in found[None]], [between(-hours * HOUR, MINUTE)])

    def test_an_absent_interval_that_ends_long_after(self):
        rows = [Row("a", None, between(0, 2 * MINUTE)), Row("b", None, instant(MINUTE), holds=True),
                Row("b", None, instant(-MINUTE // 2), holds=False), Row("b", None, instant(100 * HOUR), holds=False)]
        for relation, count in ("overlaps", 0), ("contains", 1):
            spec = Spec([Process("a"), Process("b", readings=True, absent=True)], [Clause("a", (relation,), "b")])
            self.load(Case(None, spec, rows))
            found = database.detect(self.sql, since=0, until=3 * MINUTE, maybe=True).get(None, [])
            self.assertEqual([solution.verdict for solution in found], ["yes"] * count, relation)

    def test_what_is_open_at_as_of_is_in_every_later_window(self):
        for process in Process("a", readings=True, max_silence=HOUR), Process("a", merge_gap=HOUR):
            case = Case(None, Spec([process]), [Row("a", None, instant(0), holds=True)])
            self.load(case)
            for since in 30 * MINUTE, 50 * HOUR:
                found = database.detect(self.sql, since=since, as_of=30 * MINUTE, maybe=True)
                self.assertEqual(len(found.get(None, [])), 1, case)

    def test_a_window_reads_few_rows(self):
        spec = Spec([Process(name, readings=True) for name in "ab"], relations=[Clause("a", INTERSECTS, "b")])
        rows = [Row(name, None, instant(time * MINUTE), holds=time % 3 > 0) for time in range(2000) for name in "ab"]
        self.load(Case(None, spec, rows))
        self.sql("BEGIN")
        self.addCleanup(self.sql, "ROLLBACK")
        count = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'log'"
        before = self.sql.value(count)
        self.assertEqual(len(database.detect(self.sql, since=900 * MINUTE, until=930 * MINUTE)[None]), 10)
        self.assertLess(self.sql.value(count) - before, len(rows) / 10)

    def test_more_keys_to_read_again_than_a_round_remembers(self):
        spec = Spec([Process("a", readings=True, keyed=True)])
        rows = [Row("a", key, instant(time * HOUR), holds=time < 0)
                for key in range(12000) for time in (-1 - key % 50 * (key % 9 > 0), 0)]
        rows += [Row("a", key, instant(-MINUTE // 2), holds=key % 9 > 0) for key in range(12000)]
        case = Case(None, spec, rows)
        self.load(case)
        self.check_calls(case, Answer(spec, rows), [dict(since=0, until=MINUTE)])
