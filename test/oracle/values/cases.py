"""Seeded random specs and logs."""
import dataclasses
import json
import math
import random

from oracle.times import INTERSECTS
from oracle.values import definition
from oracle.values.answer import episodes
from oracle.values.formula import Const, Field, names, op
from oracle.values.model import Clause, Process, Row, Spec
from oracle.values.random_trees import LABELS, Trees

# Their order as text is not their order as numbers.
KEYS = (9, 10, -1)
VALUES = (-1.0, 0.0, 0.5, 1.0, 1.0, 1.5, 2.0, 2.0, 2.5, 3.0, 3.0, 4.0)
READINGS_OF_METERS = (0.0, 0.0, 0.0, 5.0, 60.0, 95.0, 100.0, 101.0, 102.0, 103.0, 120.0)
NARROW = (("meets",), ("overlaps", "overlapped_by"), ("precedes", "equals"), ("during", "starts", "finishes", "equals"),
          ("contains", "started_by", "finished_by", "equals"), ("meets", "met_by", "equals"))


@dataclasses.dataclass(frozen=True)
class Features:
    """A float is the chance or the weight of a feature, at each place where it can appear. A pair is a range."""
    grid: int = 24  # the last second at which a row starts
    rows: tuple = (2, 6)  # of one stream; twice as many for readings and signals
    aligned: float = 0.0  # every stream has a row at the end of the log, so only shifts set their ends apart
    fruitless: float = 0.1  # the log need not hold a solution
    # Sources
    keys: float = 0.0
    shared: float = 0.3  # a source has no key, though others do
    ids: float = 1.0
    instants: float = 0.0
    ongoing: float = 0.0  # a row without its finish
    texts: float = 0.0
    nulls: float = 0.0  # and NaN
    ties: float = 0.0
    finishes: float = 0.0  # of signals
    max_silence: float = 0.0
    amounts: float = 0.0  # a signal without interpolation
    meters: float = 0.0
    # Formulas
    formulas: tuple = (1, 1)
    depth: int = 2
    signal_formulas: float = 0.0
    constants: float = 0.0  # and the formula true
    conditionals: float = 0.0  # IS NULL, ::int, CASE and coalesce
    history: float = 0.0  # prev, rate and ago
    windows: float = 0.0  # and active
    periods: float = 0.0
    in_place: float = 0.0  # a formula as a function's argument
    # Steps
    releases: float = 0.0
    merge_gap: float = 0.0
    min_count: float = 0.0
    split_by: float = 0.0
    durations: float = 0.0
    shifts: float = 0.0
    measures: float = 0.0
    keep_if: float = 0.0
    cooldown: float = 0.0
    # Patterns
    slots: tuple = (1, 1)  # absent processes too
    signal_slots: float = 0.0
    as_rows: float = 0.0
    bounds: float = 0.0
    pick: float = 0.0
    conditions: float = 0.0
    absence: float = 0.0
    optional: float = 0.0
    within: float = 0.0

    def but(self, **changes):
        return dataclasses.replace(self, **changes)


SOURCES = dict(keys=0.4, ids=0.75, instants=0.45, ongoing=0.06, texts=0.35, nulls=0.07, ties=0.12, finishes=0.15,
               max_silence=0.3, amounts=0.25)
FUNCTIONS = dict(formulas=(1, 3), signal_formulas=0.35, conditionals=0.35, history=0.5, windows=0.5, periods=0.3,
                 in_place=0.25, constants=0.2)
STEPS = dict(releases=0.2, merge_gap=0.25, min_count=0.3, split_by=0.2, durations=0.15, shifts=0.15, cooldown=0.15)
MEASURES = dict(measures=0.6, keep_if=0.2, meters=0.3)
PATTERNS = dict(slots=(2, 3), signal_slots=0.25, as_rows=0.25, bounds=0.4, pick=0.3, conditions=0.4, absence=0.2,
                optional=0.3, within=0.15)

# Each adds to the one before.
ONE_FORMULA = Features()
WITH_SOURCES = ONE_FORMULA.but(**SOURCES)
WITH_FUNCTIONS = WITH_SOURCES.but(**FUNCTIONS)
WITH_STEPS = WITH_FUNCTIONS.but(**STEPS)
WITH_MEASURES = WITH_STEPS.but(**MEASURES)
EVERYTHING = WITH_MEASURES.but(**PATTERNS).but(slots=(1, 3))


@dataclasses.dataclass(repr=False)
class Case:
    seed: object
    spec: Spec
    rows: list

    def __repr__(self):
        def text(row):
            return " ".join(f"{name}={value}" for name, value in row._asdict().items() if value is not None)
        rows = sorted(self.rows, key=lambda row: (row.key or 0, row.process, row.stamp))
        return "\n  ".join([f"seed {self.seed!r}\n{json.dumps(definition.of(self.spec))}", *map(text, rows)])


class Generator:
    """Makes one spec, and any number of logs for it."""

    def __init__(self, chooser, features):
        self.random, self.features = chooser, features
        self.trees = Trees(chooser, features)
        self.chance = self.trees.chance
        self.processes = []
        # For each process, the types of what a condition can use.
        self.fields = {}
        self.ids, self.keys = self.chance(features.ids), self.chance(features.keys)

    def sometimes(self, probability, *choices):
        return self.random.choice(choices) if self.chance(probability) else None

    def add(self, process, among):
        self.processes.append(process)
        among.append(process.name)

    def source(self, name, **columns):
        self.fields[name] = {"id": "id"} if self.ids else {}
        return Process(name, keyed=self.keys and not self.chance(self.features.shared), **columns)

    def add_signal(self, name, column):
        features = self.features
        process = self.source(name, value=column, finish=self.chance(features.finishes),
                              max_silence=self.sometimes(features.max_silence, 1, 2, 3, 5))
        self.fields[name]["value"] = "number" if column == "value" else "text"
        self.add(process, self.trees.numbers if column == "value" else self.trees.texts)

    def add_plain(self, name):
        features = self.features
        if self.chance(features.instants):
            process = self.source(name, finish=self.chance(0.35))
            self.trees.flickering.add(name)
        elif self.chance(0.5):
            process = self.source(name, finish=True)
        else:
            process = self.source(name, readings=True, compares=self.chance(4 * features.nulls),
                                  max_silence=self.sometimes(features.max_silence, 1, 2, 3, 5),
                                  releases=self.sometimes(features.releases, op("<", Field("value"), 2)))
        self.add(self.shape(process), self.trees.booleans)

    def add_formula(self, name):
        features, trees = self.features, self.trees
        if self.chance(features.signal_formulas):
            self.add(Process(f"{name}_signal", formula=trees.number(features.depth, smooth=True)), trees.numbers)
        process = Process(name, formula=trees.boolean(features.depth))
        if self.chance(features.releases):
            process.releases = trees.boolean(1)
        if trees.flickers(*process.defining):
            trees.flickering.add(name)
        self.fields[name] = {}
        self.add(self.shape(process), trees.booleans)
        if process.measures and not process.releases and self.chance(features.constants) and any(
                other not in trees.constants + [name] for other in names(*process.measures.values())):
            process.formula = Const(True)

    def shape_bounds(self, process):
        features = self.features
        process.merge_gap = self.sometimes(features.merge_gap, 0, 1, 2, 3)
        if process.merge_gap is not None:
            process.min_count = self.sometimes(features.min_count, 2, 2, 3)
        process.min_duration = self.sometimes(features.durations, 1, 2, 3)
        process.max_duration = self.sometimes(features.durations, 3, 4, 6)
        process.shift_start = self.sometimes(features.shifts, -3, -2, -1, 1, 2)
        process.shift_end = self.sometimes(features.shifts, -2, -1, 1, 2, 3)
        process.cooldown = self.sometimes(features.cooldown, 1, 3, 5, 8)

    def shape(self, process):
        features, trees = self.features, self.trees
        self.shape_bounds(process)
        if self.chance(features.split_by):
            process.split_by = trees.split_by()
        # What a piece of a merged interval counts is not in the contract.
        own = process.name if process.merge_gap is not None and not process.split_by else None
        testable = []
        if self.chance(features.measures):
            process.measures = {}
            for name in ("m1", "m2", "m3")[:self.random.randint(1, 3)]:
                process.measures[name], kind = trees.measure(own)
                self.fields[process.name][name] = kind
                testable.append((Field(name), kind))
        if self.chance(features.keep_if):
            tests = [trees.test_of(*self.random.choice([*testable, trees.measure(own)])) for _ in range(2)]
            process.keep_if = self.random.choice([tests[0], tests[0], op("NOT", tests[0]), op("AND", *tests),
                                                  op("OR", *tests), op("NOT", op("OR", *tests))])
        return process

    def clause(self, a, b, required):
        """Its bounds suit its relations, and that of an absent or optional process is loose, so that none clash."""
        features = self.features
        clause = Clause(a, self.trees.one_of(
            (2, lambda: INTERSECTS), (1, lambda: ("precedes",)), (1, lambda: ("precedes", "meets")),
            (0.5, lambda: ("preceded_by",)), (1.5 * required, lambda: self.random.choice(NARROW))), b)
        if clause.relations == INTERSECTS:
            clause.min_overlap = self.sometimes(features.bounds / 2 * required, 1, 2)
            clause.max_lag = self.sometimes(features.bounds / 2, 0, 1, 3)
        elif clause.relations in NARROW:
            clause.tolerance = self.sometimes(features.bounds / 2, 1, 2)
        else:
            clause.max_gap = self.sometimes(2 * features.bounds, 2, 3, 5, 8)
            clause.min_gap = self.sometimes(features.bounds / 2 * required, 1, 2)
        if self.chance(features.conditions):
            clause.condition = self.trees.condition(a, b, self.fields)
        return clause

    def pattern(self, spec):
        """A tree of clauses. The last formula is always in it."""
        features, trees = self.features, self.trees
        others = trees.booleans[:-1] + [process.name for process in self.processes
                                        if process.value and self.chance(features.signal_slots)]
        count = min(self.random.randint(*features.slots) - 1, len(others))
        members = [trees.booleans[-1], *self.random.sample(others, count)]
        self.random.shuffle(members)
        required, clauses = members[:1], []
        for name in members[1:]:
            process, partner = spec.process(name), self.random.choice(required)
            process.absent = self.chance(features.absence)
            process.optional = not process.absent and self.chance(features.optional)
            sides = (name, partner) if self.chance(0.7 if process.absent else 0.2) else (partner, name)
            clauses.append(self.clause(*sides, required=not (process.absent or process.optional)))
            if sides[1] == name or not (process.absent or process.optional):
                clauses[-1].pick = self.sometimes(features.pick, "first", "first", "last")
            if not (process.absent or process.optional):
                required.append(name)
        for name in members:
            if spec.process(name).value:
                self.shape_bounds(spec.process(name))
        spec.clauses, spec.alone = clauses, None if clauses else members[0]
        spec.as_rows = bool(clauses) and self.chance(features.as_rows)
        spec.within = self.sometimes(features.within, 6, 10, 15)
        return required

    def spec(self):
        features = self.features
        for name in "xyz"[:self.random.randint(1, 3)]:
            self.add_signal(name, "value")
        if self.chance(features.texts):
            self.add_signal("tag", "label")
        if self.chance(features.amounts):
            self.add(self.source("amount", value="value", discrete=True), self.trees.amounts)
            self.trees.flickering.add("amount")
        if self.chance(features.meters):
            self.add(self.source("meter", value="value", max_silence=self.sometimes(features.max_silence, 2, 3)),
                     self.trees.meters)
        if self.chance(features.constants):
            self.add(Process("level", formula=Const(self.trees.level())), self.trees.constants)
        for name in "abc"[:self.random.randint(1, 3)]:
            self.add_plain(name)
        for number in range(self.random.randint(*features.formulas)):
            self.add_formula(f"f{number + 1}")
        spec = Spec(self.processes, ids=self.ids)
        required = self.pattern(spec)
        # One that nothing needs would get a slot.
        needed = set(spec.mentioned())
        for process in reversed(self.processes):
            if process.name in needed:
                needed.update(spec.uses(process))
        spec.processes = [process for process in self.processes if process.name in needed]
        if not any(map(spec.is_keyed, required)):
            for process in spec.processes:
                process.keyed = False
        return spec

    def row(self, process, key, stamp, whole=False):
        """A `whole` one is sure to be read, and ends when it starts unless it must have a length."""
        features = self.features

        def spoilt():
            return not whole and self.chance(features.nulls)
        row = Row(process.name, key, stamp)
        if process.finish and (whole or not self.chance(features.ongoing)):
            instant = process.name in self.trees.flickering and (whole or self.chance(0.5))
            row = row._replace(finish=stamp + (0 if instant else 1 if whole else self.random.choice([1, 2, 3, 5, 8])))
        if process.readings:
            row = row._replace(holds=None if spoilt() else self.chance(0.55))
        if process.value == "label":
            row = row._replace(label=None if spoilt() else self.random.choice(LABELS))
        elif process.value or process.releases or process.compares:
            values = READINGS_OF_METERS if process.name == "meter" else VALUES
            row = row._replace(value=None if spoilt() else math.nan if spoilt() else self.random.choice(values))
        return row

    def stream(self, process, key):
        features = self.features
        count = self.random.randint(*features.rows) * (2 if process.readings or process.value else 1)
        if process.keyed and self.chance(0.05):
            count = 0
        stamps = self.random.sample(range(features.grid + 1), min(count, features.grid + 1))
        # Without ids, two rows of a signal could tie in all that the contract looks at, and differ in `finish`.
        if self.ids or not (process.value and process.finish):
            stamps += [stamp for stamp in stamps if self.chance(features.ties)]
        return [self.row(process, key, stamp) for stamp in stamps]

    def log(self, spec):
        keys = KEYS[:self.random.randint(1, 3)]
        streams = [(process, key) for process in spec.processes if not process.formula
                   for key in (keys if process.keyed else [None])]
        rows = [row for process, key in streams for row in self.stream(process, key)]
        if self.chance(self.features.aligned):
            end = self.features.grid + 10
            for process, key in streams:
                row = self.row(process, key, end, whole=True)
                rows.append(row._replace(stamp=end - 1, finish=end) if row.finish not in (None, end) else row)
        # Ids follow neither time nor the order of storage.
        ids = self.random.sample(range(1, len(rows) + 1), len(rows))
        self.random.shuffle(rows)
        return [row._replace(id=number) for row, number in zip(rows, ids)]


def random_case(seed, features):
    """The spec has a solution in some log, which shows that its clauses don't clash. Most often it is this log."""
    chooser = random.Random(seed)
    while True:
        generator = Generator(chooser, features)
        spec = generator.spec()
        for _ in range(2):
            rows = generator.log(spec)
            if episodes(spec, rows):
                return Case(seed, spec, generator.log(spec) if generator.chance(features.fruitless) else rows)
