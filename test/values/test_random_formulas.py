"""Random formulas, measures, conditions and optional slots, against the oracle in test/oracle/values."""
import contextlib
import json
import random

from oracle.values import answer, cases, definition, results
from oracle.values.formula import epoch_at, timestamp
from support import harness
from support.routes import take_random_route

# The least gives one row to each step of a flow, and one interval to each search.
WORK_MEMS = ("64kB", "128kB", "4MB")
NUMBER_TYPES = ("float8", "float8", "real", "numeric")


class RandomSpecs(harness.DatabaseTest):
    def cases(self, features, count):
        """Yields each with its log and spec in place, and a source of more chance."""
        for seed in harness.seeds(count):
            case = cases.random_case(seed, features)
            if not case.spec.ids and any(p.value and (p.merge_gap is not None or p.cooldown)
                                         for p in case.spec.processes):
                continue  # Nothing says which of two rows with one time is the first.
            self.sql(f"DROP TABLE IF EXISTS log; {definition.TABLE}; SET work_mem = '{WORK_MEMS[seed % 3]}'")
            self.sql(";".join(self.sql.cursor.mogrify(definition.INSERT, row).decode() for row in case.rows)
                     or "SELECT")
            self.sql(f"ALTER TABLE log ALTER value TYPE {NUMBER_TYPES[seed // 3 % 4]}")
            take_random_route(self.sql, seed)
            self.sql("SELECT predrel.define('s', %s)", json.dumps(definition.of(case.spec)))
            self.context = f"seed {seed}: {case}"
            yield case, random.Random(seed)

    @contextlib.contextmanager
    def at_second(self, case, now):
        """Moves the log so that this second is the transaction's now()."""
        self.sql("BEGIN")
        try:
            with epoch_at(self.sql.value("SELECT now() - %s * interval '1 s'", now)):
                self.sql("""UPDATE log SET stamp = %s + extract(epoch FROM stamp) * interval '1 s',
                                           finish = %s + extract(epoch FROM finish) * interval '1 s'""",
                         timestamp(0), timestamp(0))
                self.sql("SELECT predrel.define('s', %s)", json.dumps(definition.of(case.spec)))
                self.context += f"\nnow is second {now}"
                yield
        finally:
            self.sql("ROLLBACK")

    def episodes(self, **arguments):
        for name in {"since", "until", "as_of"} & arguments.keys():
            arguments[name] = timestamp(arguments[name])
        self.context += f"\n{arguments}"
        return [results.from_row(*row) for row in self.sql(
            "SELECT key, start, finish, slots FROM predrel.episodes('s'%s)" % "".join(f", {name} => %s"
                                                                                      for name in arguments),
            *arguments.values())]

    def assertSame(self, found, wanted, ordered):
        # Under a negative shift, what is known "just past" the last row is one microsecond long.
        difference = results.difference(found, wanted, ordered, tolerance=1e-5)
        self.assertIsNone(difference, self.context)


class RandomFormulas(RandomSpecs):
    def check(self, features, count):
        solutions = 0
        for case, chance in self.cases(features, count):
            wanted = answer.episodes(case.spec, case.rows)
            self.assertSame(self.episodes(), wanted, case.spec.ids)
            solutions += len(wanted)
        self.assertGreater(solutions, count)

    def test_one_formula(self):
        self.check(cases.ONE_FORMULA, 20)

    def test_sources(self):
        self.check(cases.WITH_SOURCES, 30)

    def test_functions(self):
        self.check(cases.WITH_FUNCTIONS, 50)

    def test_steps(self):
        self.check(cases.WITH_STEPS, 50)

    def test_measures(self):
        self.check(cases.WITH_MEASURES, 50)

    def test_patterns(self):
        self.check(cases.EVERYTHING, 75)

    def test_the_intervals_of_one_process(self):
        for case, chance in self.cases(cases.EVERYTHING, 40):
            name = chance.choice([p.name for p in case.spec.processes if not (p.formula
                                                                              and case.spec.is_signal(p.name))])
            self.assertSame(self.episodes(process=name), answer.episodes(case.spec, case.rows, process=name),
                            case.spec.ids)

    def test_workers(self):
        self.sql("SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off")
        self.addCleanup(self.sql, "RESET ALL")
        self.check(cases.EVERYTHING, 13)

    def test_modes(self):
        for case, chance in self.cases(cases.EVERYTHING.but(ids=1), 60):
            mode = chance.choice(["first", "each"])
            self.assertSame(self.episodes(mode=mode), answer.episodes(case.spec, case.rows, mode=mode), True)

    def test_as_of(self):
        for case, chance in self.cases(cases.EVERYTHING, 120):
            as_of = chance.randint(3, 30)
            self.assertSame(self.episodes(as_of=as_of), answer.episodes(case.spec, case.rows, as_of), case.spec.ids)

    def test_a_current_log(self):
        """It has rows in the future if the clock is early. Without a past row, it is not current."""
        solutions = 0
        for case, chance in self.cases(cases.EVERYTHING, 150):
            now = chance.choice([chance.randint(0, 24), chance.randint(24, 40)])
            is_current = any(row.stamp <= now for row in case.rows)
            with self.at_second(case, now):
                wanted = answer.episodes(case.spec, case.rows, now=now if is_current else None)
                self.assertSame(self.episodes(), wanted, case.spec.ids)
                self.assertSame(self.episodes(ended=True), answer.episodes(case.spec, case.rows), case.spec.ids)
                if any(map(case.spec.is_keyed, case.spec.members())):
                    self.assertSame(self.episodes(keys=["9"]), [row for row in wanted if row.key == "9"],
                                    case.spec.ids)
            solutions += len(wanted)
        self.assertGreater(solutions, 100)

    def test_what_is_yes_stays_so(self):
        def stays(slot, later):
            """Only an end that is not known, and measures, can still change."""
            return slot is later or (slot and later and (slot.start, slot.id) == (later.start, later.id)
                                     and slot.finish in (None, later.finish))
        seen = 0
        for case, chance in self.cases(cases.EVERYTHING.but(ids=1), 100):
            mode = chance.choice(["all", "all", "first", "each"])
            answers = [self.episodes(as_of=as_of, mode=mode) for as_of in (*range(chance.randint(0, 2), 30, 3), 99)]
            for found, later in zip(answers, answers[1:]):
                seen += len(found)
                for row in found:
                    self.assertTrue(any(row.key == other.key and all(stays(slot, other.slots[name])
                                                                     for name, slot in row.slots.items())
                                        for other in later), f"{row} is undone; {self.context}")
        self.assertGreater(seen, 100)
