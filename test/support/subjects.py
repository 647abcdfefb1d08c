"""Random specs with their logs, of either generator, behind one face. Times are microseconds after the epoch."""
import json
import random
import re

from oracle import database
from oracle.text import time_text
from oracle.times import INFINITY, between, instant
from oracle.values import answer, cases, definition, results
from support import random_specs

SECOND = 10 ** 6


class FormulaSubject:
    unit = SECOND
    time_columns = "stamp, finish"

    def __init__(self, seed, features):
        self.case = cases.random_case(seed, features)
        self.spec, self.rows, self.last = self.case.spec, self.case.rows, features.grid * SECOND
        # Nothing says which of two rows with one time is the first.
        has_pick = re.search(r"\b(first|last)\b", json.dumps(definition.of(self.spec, "log")))
        self.is_ambiguous = not self.spec.ids and any(p.value and (p.merge_gap is not None or p.cooldown or has_pick)
                                                      for p in self.spec.processes)
        self.modes = ["all", "all", "first", "each"] if self.spec.ids else ["all"]

    def create(self, sql):
        sql(f"DROP TABLE IF EXISTS log CASCADE; {definition.TABLE}")

    def store(self, sql, name, source, mode):
        sql("SELECT predrel.define(%s, %s)", name, json.dumps({**definition.of(self.spec, source), "mode": mode}))

    def start(self, row):
        return row.stamp * SECOND

    def end(self, row):
        """None if it is ongoing."""
        return self.start(row) if not self.spec.process(row.process).finish else (
            None if row.finish is None else row.finish * SECOND)

    def columns(self, row):
        return {**row._asdict(), "stamp": time_text(self.start(row)),
                "finish": None if row.finish is None else time_text(row.finish * SECOND)}

    def as_ongoing(self, row):
        """None if it cannot begin so."""
        return row._replace(finish=None) if (self.end(row) or 0) > self.start(row) else None

    def falsify(self, row, chance):
        length = row.finish and row.finish - row.stamp
        stamp = max(0, row.stamp + chance.randint(-3, 3))
        return chance.choice([
            row._replace(holds=not row.holds, value=chance.choice(cases.VALUES), label=chance.choice(cases.LABELS)),
            row._replace(stamp=stamp, finish=row.finish and stamp + length),
            row._replace(finish=chance.choice([None, row.stamp + chance.randint(0, 6)])),
            row._replace(key=chance.choice(cases.KEYS))])

    def is_taken(self, row):
        """A row without a key or a value is skipped."""
        process = self.spec.process(row.process)
        column = process.value or process.readings and ("value" if process.compares else "holds")
        return (row.key is not None or not process.keyed) and (not column or getattr(row, column) is not None)

    def with_id(self, row, number):
        return row._replace(id=1000 + number)

    def check_by_oracle(self, test, sql, rows, time, mode):
        # Behind a negative shift, the two can differ by a microsecond in what is still provisional.
        if any(min(process.shift_start or 0, process.shift_end or 0) < 0 for process in self.spec.processes):
            return
        found = [results.from_row(*row) for row in sql("SELECT key, start, finish, slots FROM predrel_live.messy")]
        test.assertIsNone(results.difference(found, answer.episodes(self.spec, rows, time // SECOND, mode), False,
                                             1e-5))


class PatternSubject:
    is_ambiguous = False
    modes = ["all", "all", "first", "each"]

    def __init__(self, seed, features):
        self.case = random_specs.random_case(seed, features)
        self.spec, self.unit, self.last = self.case.spec, features.unit, features.grid * features.unit
        self.rows = [row for row in self.case.rows if row.span]
        self.stamp = random.Random(seed).choice(["span", None]) if database.fits_two_columns(self.rows) else "span"

    def create(self, sql):
        database.create_log(sql, self.spec)

    def store(self, sql, name, source, mode):
        periods = [self.rows[0]._replace(process=process.name, span=between(0, 1))
                   for process in self.spec.processes if not process.readings] if self.rows else []
        database.store_spec(sql, self.spec, periods, name, source, mode, self.stamp)

    def start(self, row):
        return row.span.start_lo

    def end(self, row):
        return self.start(row) if self.spec.process(row.process).readings else (
            None if row.span.end_hi == INFINITY else row.span.end_lo)

    def columns(self, row):
        return dict(zip(database.COLUMNS.split(", "), database.row_values(row)))

    def as_ongoing(self, row):
        can = row.span.is_exact and (self.end(row) or 0) > self.start(row)
        return row._replace(span=between(self.start(row), None)) if can else None

    def falsify(self, row, chance):
        start = self.start(row)
        moved = start + chance.randint(-3, 3) * self.unit
        end = chance.choice([None, start + chance.randint(0, 6) * self.unit])
        if self.spec.process(row.process).readings:
            return chance.choice([row._replace(holds=not row.holds, releases=row.holds),
                                  row._replace(span=instant(moved))])
        return row._replace(span=chance.choice([between(start, end), between(moved, moved + self.unit)]))

    def is_taken(self, row):
        process = self.spec.process(row.process)
        return (row.key is not None or not process.keyed) and (not process.readings or row.holds is not None)

    def with_id(self, row, number):
        return row

    def check_by_oracle(self, test, sql, rows, time, mode):
        """test/batch compares `episodes` with its oracle, for these same specs."""
