"""Seeded random specs and logs, as values of oracle.model. oracle.database puts them into a database.

    case = random_case(seed, Features(absence=0.5))
    database.load(sql, case.spec, case.rows)
    assert database.detect(sql, mode="each") == Answer(case.spec, case.rows).select("each")
"""
import dataclasses
import itertools
import random

from oracle.join import clause_holds
from oracle.model import Both, Clause, Either, Process, Repeat, Row, Sequence, Spec, Within
from oracle.times import DISJOINT, INFINITY, INTERSECTS, RELATIONS, between, instant, period

SECOND = 10 ** 6
MINUTE = 60 * SECOND
NAMES = "abcde"
# Their order as text is not their order as numbers.
KEYS = (9, 10, -1)
TOUCHES = tuple(relation for relation in RELATIONS if relation not in ("precedes", "preceded_by"))


@dataclasses.dataclass(frozen=True)
class Features:
    """A float is the chance of a feature, at each place where it can appear. A pair is a range."""
    unit: int = 1  # microseconds between two points of the grid
    grid: int = 12  # points at which rows start
    processes: tuple = (2, 3)
    rows: tuple = (1, 6)  # of one stream; twice as many for readings
    local: bool = False  # no solution depends on rows more than 40 units apart
    clique: bool = False  # each process that is not absent must touch every other
    as_rows: float = 0.5  # relation rows instead of a pattern
    keys: float = 0.3
    ids: float = 0.6
    readings: float = 0.4
    nulls: float = 0.04
    ongoing: float = 0.06
    infinite: float = 0.0
    uncertain: float = 0.0
    bounds: float = 0.0
    tolerance: float = 0.0
    pick: float = 0.0
    within: float = 0.0
    absence: float = 0.0
    expressions: float = 0.0
    releases: float = 0.0
    max_silence: float = 0.0
    merge_gap: float = 0.0
    min_count: float = 0.0
    durations: float = 0.0
    sampled: float = 0.0
    clock_error: float = 0.0

    def but(self, **changes):
        return dataclasses.replace(self, **changes)


PLAIN = Features()
OPTIONS = PLAIN.but(bounds=0.25, tolerance=0.15, pick=0.2, within=0.2, absence=0.3, releases=0.3, max_silence=0.25,
                    merge_gap=0.25, min_count=0.3, durations=0.15)
EVERYTHING = OPTIONS.but(expressions=0.15, uncertain=0.15, sampled=0.2, clock_error=0.15)


@dataclasses.dataclass(repr=False)
class Case:
    seed: object
    spec: Spec
    rows: list

    def __repr__(self):
        rows = "".join(f"\n  {row.process} key={row.key} id={row.id} {row.span}"
                       + ("" if row.holds is None else f" holds={row.holds} releases={row.releases}")
                       for row in self.rows[:80])
        return f"seed {self.seed!r}\n{self.spec}\n{len(self.rows)} rows, in microseconds:{rows}"


class Generator:
    def __init__(self, seed, features):
        self.random = random.Random(seed)
        self.features = features

    def chance(self, probability):
        return self.random.random() < probability

    def units(self, least, most):
        return self.random.randint(least, most) * self.features.unit

    def sometimes(self, probability, least, most):
        return self.units(least, most) if self.chance(probability) else None

    def process(self, name, keyed):
        features = self.features
        process = Process(name, readings=self.chance(features.readings), keyed=keyed)
        if process.readings:
            process.releases = self.chance(features.releases)
            process.max_silence = self.sometimes(features.max_silence, 1, 4)
            process.sampled = self.chance(features.sampled)
        process.merge_gap = self.sometimes(features.merge_gap, 0, 2)
        if process.merge_gap is not None and self.chance(features.min_count):
            process.min_count = self.random.randint(2, 3)
        process.min_duration = self.sometimes(features.durations, 1, 3)
        process.max_duration = self.sometimes(features.durations, 3, 6)
        process.clock_error = self.sometimes(features.clock_error, 1, 1)
        return process

    def relations(self):
        if self.features.clique:
            return self.random.choice([INTERSECTS, TOUCHES, tuple(self.random.sample(TOUCHES, 9))])
        kind = self.random.randrange(8)
        if kind < 4:
            return (INTERSECTS, INTERSECTS, ("precedes", "meets"), self.random.choice([DISJOINT, RELATIONS]))[kind]
        return tuple(self.random.sample(RELATIONS, self.random.choice([1, 1, 2, 3, 5, 8, 11])))

    def clause(self, a, b, model):
        """Most clauses hold for the true intervals in `model`, so that most specs can hold."""
        features = self.features
        for _ in range(self.random.choice([1, 30, 30, 30])):
            clause = Clause(a, self.relations(), b, tolerance=self.sometimes(features.tolerance, 0, 2))
            for measure, least, most in ("gap", 0, 4), ("overlap", 0, 3), ("lag", -4, 4):
                if self.chance(features.bounds):
                    low, high = sorted([self.units(least, most), self.units(least, most)])
                    low, high = self.random.choice([(low, high), (low, None), (None, high)])
                    setattr(clause, f"min_{measure}", low)
                    setattr(clause, f"max_{measure}", high)
            if features.local and clause.max_gap is None and {"precedes", "preceded_by"} & set(clause.relations):
                clause.max_gap = (clause.min_gap or 0) + self.units(1, 4)
            if a in model and b in model and clause_holds(clause, model[a], model[b]):
                break
        if isinstance(b, str) and self.chance(features.pick):
            clause.pick = self.random.choice(["first", "last"])
        return clause

    def expression(self, names, size):
        """With `size` slots."""
        kind = self.random.choice([Sequence, Sequence, Both, Either, Repeat])
        if size == 1:
            expression = self.random.choice(names)
        elif kind is Repeat:
            times = self.random.choice([times for times in range(2, size + 1) if size % times == 0])
            expression = Repeat(self.expression(names, size // times), times)
        else:
            split = self.random.randint(1, size - 1)
            expression = kind(self.expression(names, split), self.expression(names, size - split))
            if kind is Sequence:
                expression = expression._replace(valid=self.sometimes(0.3, 0, 4))
        bounded = self.chance(0.2) or (self.features.local and size > 1)
        return Within(expression, self.units(2, 10)) if bounded else expression

    def clauses(self, present, absent):
        model = {}
        for name in present + absent:
            span = self.exact_span(self.units(0, 5))
            model[name] = 2 * span.start_lo, 2 * span.end_lo + span.is_instant
        pairs = [(name, self.random.choice(present[:place])) for place, name in enumerate(present)
                 if place and (self.features.local or self.chance(0.93))]
        pairs += [pair for pair in itertools.combinations(present, 2) if self.chance(0.2)]
        if self.features.clique:
            pairs = list(itertools.combinations(present, 2))
        counts = [1] * 12 + [2] * 6 + [0] * (not self.features.local)
        pairs += [(name, self.random.choice(present)) for name in absent for _ in range(self.random.choice(counts))]
        self.random.shuffle(pairs)
        clauses = [self.clause(*self.random.sample(pair, 2), model) for pair in pairs]
        # Beside other clauses, a slot needs one too, even if that asks for nothing.
        return clauses + [Clause(name, RELATIONS, next(other for other in present if other != name))
                          for name in present if pairs and not any(name in pair for pair in pairs)
                          and len(present) > 1]

    def spec(self):
        features = self.features
        names = self.random.sample(NAMES, self.random.randint(*features.processes))
        absent = [name for name in names[1:] if self.chance(features.absence)]
        present = [name for name in names if name not in absent]
        keyed = self.chance(features.keys)
        processes = [self.process(name, keyed and (name == names[0] or self.chance(0.7))) for name in names]
        for process in processes:
            process.absent = process.name in absent
        self.random.shuffle(processes)
        spec = Spec(processes, within=self.sometimes(features.within, 0, 10),
                    id_type=self.random.choice(["integer", "bigint", "text"]) if self.chance(features.ids) else None,
                    key_type=self.random.choice(["integer", "text"]))
        clauses = self.clauses(present, absent)
        if not self.chance(features.expressions):
            share = self.random.choice([1, 1, 0.5]) if self.chance(features.as_rows) else 0
            spec.relations = [clause for clause in clauses if self.chance(share)]
            spec.clauses = [clause for clause in clauses if all(clause is not other for other in spec.relations)]
        elif not clauses or (not absent and self.chance(0.5)):
            spec.expression = self.expression(present, self.random.randint(2, 4))
            spec.processes = [process for process in processes if process.name in mentioned(spec)]
        else:
            spec.clauses = clauses[:2]
            clause = self.random.choice(spec.clauses)
            sides = [side for side in ("a" if clause.pick else "ab") if getattr(clause, side) in present]
            for side in self.random.sample(sides, min(len(sides), self.random.choice([1, 1, 1, 2]))):
                setattr(clause, side, self.expression(present, 2))
            if features.local:
                spec.within = self.units(6, 14)
            spec.processes = [process for process in processes if process.name in mentioned(spec)]
        if not any(process.keyed and not process.absent for process in spec.processes):
            for process in spec.processes:
                process.keyed = False
        return spec

    def exact_span(self, start):
        return between(start, start + self.random.choice([0, 0, 1, 1, 2, 2, 3, 4, 6, 9]) * self.features.unit)

    def span(self, process, start):
        features = self.features
        span = instant(start) if process.readings else self.exact_span(start)
        # Merging of uncertain rows has no one right answer: test_detection_shaping checks that it is sound.
        if process.merge_gap is None and self.chance(features.uncertain):
            latest = start + self.units(0, 2)
            return instant(start, latest) if span.is_instant else period(
                start, latest, span.end_lo, span.end_lo + self.units(0, 2))
        if not process.readings and self.chance(features.infinite):
            return self.random.choice([between(start, INFINITY), between(-INFINITY, start)])
        return between(start, None) if not process.readings and self.chance(features.ongoing) else span

    def row(self, spec, process, key, start):
        def nullable(value):
            return None if self.chance(self.features.nulls) else value
        number = self.random.randint(-3, 30)
        row = Row(process.name, nullable(key), nullable(self.span(process, start)),
                  nullable({"text": f"n{number}", "bigint": number << 40}.get(spec.id_type, number)))
        if not process.readings:
            return row
        holds = self.chance(0.55)
        return row._replace(holds=nullable(holds), releases=nullable(self.chance(0.1 if holds else 0.6)))

    def keys(self, spec, count=None):
        keys = KEYS[:self.random.randint(1, 3)] if count is None else range(count)
        return [key if spec.key_type == "integer" else f"k{key}" for key in keys]

    def stream(self, spec, process, key, count, first, last):
        """`count` rows that start at grid points `first` to `last`."""
        return [self.row(spec, process, key, self.units(first, last)) for _ in range(count * (1 + process.readings))]

    def log(self, spec, keys=None):
        rows = []
        keys = keys or self.keys(spec)
        for process in spec.processes:
            for key in keys if process.keyed else keys[:1]:
                count = 0 if self.chance(0.03) else self.random.randint(*self.features.rows)
                rows += self.stream(spec, process, key, count, 0, self.features.grid)
        return self.arranged(rows)

    def closed_log(self, spec, keys):
        """With a last reading that ends each stream's interval."""
        last = instant((self.features.grid + 4) * self.features.unit)
        return self.log(spec, keys) + [Row(process.name, key, last, None, False, True) for process in spec.processes
                                       if process.readings for key in (keys if process.keyed else keys[:1])]

    def long_rows(self, spec, process, key, count, last):
        """Interval rows of any length up to grid point `last`. Readings make long intervals by being few."""
        rows = [] if process.readings else self.stream(spec, process, key, count, 0, 0)
        return [row._replace(span=between(*sorted([self.units(0, last), self.units(0, last)]))) for row in rows]

    def arranged(self, rows):
        """In order of time, or shuffled."""
        self.random.shuffle(rows)
        return rows if self.chance(0.5) else in_order(rows)


def in_order(rows):
    return sorted(rows, key=lambda row: row.span.start_lo if row.span else 0)


def mentioned(spec):
    """The processes that the pattern names."""
    def names(expression):
        if isinstance(expression, str):
            return {expression}
        return set().union(*map(names, expression)) if isinstance(expression, tuple) else set()
    return names((spec.expression, *((clause.a, clause.b) for clause in spec.clauses)))


def fits_match(spec):
    """Whether the pattern says it all, so that predrel.match can do without the stored spec."""
    return not spec.relations and mentioned(spec) == {process.name for process in spec.processes}


def random_case(seed, features):
    generator = Generator(seed, features)
    spec = generator.spec()
    return Case(seed, spec, generator.log(spec))
