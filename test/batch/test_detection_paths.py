"""The code that small logs never reach: spilling, parallel workers, and detection in stretches."""
import random

from oracle import database
from oracle.checks import MODES, OracleTest
from oracle.join import Answer
from oracle.times import INFINITY
from support.random_specs import EVERYTHING, OPTIONS, PLAIN, Case, Generator
from support.routes import take_random_route

SERIAL = "SET max_parallel_workers_per_gather = 0"
SPILLING = f"{SERIAL}; SET work_mem = '64kB'"
PARALLEL = "SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = 2"
# The leader would be done with a small log before the workers have started.
WORKERS = f"{PARALLEL}; SET parallel_leader_participation = off"
PATHS = (SERIAL, SPILLING, PARALLEL, f"{WORKERS}; SET work_mem = '64kB'")
# The detector takes 2048 intervals at a time.
LONG = 6000


def shifted_solution(solution, by):
    return solution._replace(span=solution.span.shifted(by),
                             spans=tuple(span and span.shifted(by) for span in solution.spans))


class Paths(OracleTest):
    def tearDown(self):
        self.sql("RESET ALL")

    def take(self, path):
        nodes = self.sql.value("SELECT current_setting('predrel.enable_plan_nodes', true)") or "on"
        self.sql(f"RESET ALL; SET predrel.enable_plan_nodes = {nodes}; {path}")

    def load(self, case):
        """Few rows to a block, so that even a small log is shared among workers."""
        database.create_log(self.sql, case.spec, suffix="WITH (fillfactor = 10)" if len(case.rows) < 500 else "")
        database.insert_rows(self.sql, case.rows)
        database.store_spec(self.sql, case.spec, case.rows)

    def compare_on_every_path(self, case, select, as_of=None):
        """`select` gives the right answer for a mode and `maybe`."""
        self.load(case)
        take_random_route(self.sql, case.seed)
        chooser = random.Random(case.seed)
        calls = [dict(mode=mode, maybe=chooser.random() < 0.5) for mode in ("all", *MODES)]
        for path, call in zip(chooser.sample(PATHS, len(PATHS)), calls):
            self.take(path)
            self.assertSame(database.detect(self.sql, as_of=as_of, **call), select(**call), case,
                            f"{path}: {call}, as_of {as_of}")
        return select(mode="all", maybe=True)

    def test_small_logs_with_little_memory(self):
        self.take(SPILLING)
        self.check_random(15, EVERYTHING)

    def test_small_logs_in_parallel(self):
        self.take(WORKERS)
        self.check_random(8, EVERYTHING.but(rows=(3, 6)))

    def test_many_solutions_that_end_together(self):
        """More than can be sorted at once."""
        self.take(SPILLING)
        self.check_random(6, PLAIN.but(processes=(3, 3), grid=3, rows=(12, 15), readings=0, ongoing=0.3, keys=0))

    def check_tiled(self, count, features):
        """A long log made of small ones, so far apart that each has its own solutions."""
        answers = []
        for seed in self.seeds(count):
            generator = Generator(seed, features.but(local=True, ongoing=0, sampled=0, rows=(2, 7)))
            spec = generator.spec()
            keys = generator.keys(spec)[:2]
            tiles = [generator.closed_log(spec, keys) for _ in range(8)]
            tile_answers = [Answer(spec, tile) for tile in tiles]
            size = sum(map(len, tiles)) // len(tiles) // len(keys) + 1
            order = [generator.random.randrange(len(tiles)) for _ in range(LONG // size)]
            pitch = (features.grid + 60) * features.unit
            rows = [row._replace(span=row.span and row.span.shifted(place * pitch))
                    for place, tile in enumerate(order) for row in tiles[tile]]

            def select(mode, maybe):
                parts = [answer.select(mode, maybe=maybe) for answer in tile_answers]
                whole = {}
                for place, tile in enumerate(order):
                    for key, solutions in parts[tile].items():
                        if mode != "first" or key not in whole:
                            whole.setdefault(key, []).extend(shifted_solution(s, place * pitch) for s in solutions)
                return whole
            answers.append(self.compare_on_every_path(Case(seed, spec, generator.arranged(rows)), select))
        self.assertOftenFruitful(answers)

    def test_long_logs(self):
        self.check_tiled(5, PLAIN.but(processes=(2, 4)))

    def test_long_logs_of_cliques(self):
        self.check_tiled(2, PLAIN.but(clique=True, processes=(3, 3), grid=8))

    def test_long_logs_with_options(self):
        self.check_tiled(10, EVERYTHING)

    def check_lopsided(self, count, features, as_of=False):
        """One process has thousands of intervals and the others few, so brute force can look any distance."""
        answers = []
        for seed in self.seeds(count):
            generator = Generator(seed, features)
            spec = generator.spec()
            key = generator.keys(spec)[0]
            dense = generator.random.choice(spec.processes)
            rows = generator.stream(spec, dense, key, LONG, 0, 4 * LONG)
            for process in spec.processes:
                if process is not dense:
                    process.merge_gap = process.min_count = None
                    rows += generator.stream(spec, process, key, 2, 0, 4 * LONG)
                    rows += generator.long_rows(spec, process, key, 1, 4 * LONG)
            rows = [row for row in rows if not row.span or row.span.end_hi < INFINITY or generator.chance(0.002)]
            case = Case(seed, spec, generator.arranged(rows))
            time = generator.units(2 * LONG, 4 * LONG) if as_of else None
            answers.append(self.compare_on_every_path(case, Answer(spec, case.rows, time).select, time))
        self.assertOftenFruitful(answers, 0.1)

    def test_long_logs_with_far_relations(self):
        self.check_lopsided(6, OPTIONS.but(processes=(2, 2), pick=0.5, within=0, bounds=0.1))

    def test_long_logs_as_of(self):
        self.check_lopsided(2, PLAIN.but(processes=(2, 2), absence=0.5, bounds=0.1), as_of=True)

    def test_many_keys(self):
        answers = []
        for seed in self.seeds(4):
            generator = Generator(seed, OPTIONS.but(keys=1, rows=(1, 3), ongoing=0, local=True))
            spec = generator.spec()
            case = Case(seed, spec, generator.log(spec, generator.keys(spec, 1200)))
            answers.append(self.compare_on_every_path(case, Answer(spec, case.rows).select))
        self.assertOftenFruitful(answers)
