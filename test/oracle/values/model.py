"""Specs, rows and solutions as plain values. Times and durations are whole seconds."""
import collections
import dataclasses

from oracle.model import Brief
from oracle.values.formula import is_boolean, names

# The columns of the log, in order.
Row = collections.namedtuple("Row", "process key stamp finish holds value label id", defaults=(None,) * 5)
# `finish` is None while it is ongoing. A duration among the `measures` is a timedelta.
Slot = collections.namedtuple("Slot", "start finish id value measures")
# `slots` maps each slot's name to a Slot, or to None if it is empty.
Solution = collections.namedtuple("Solution", "key start finish slots")

LIMIT = 1.5
DURATIONS = ("max_silence", "merge_gap", "min_duration", "max_duration", "shift_start", "shift_end", "cooldown")
BOUNDS = ("min_gap", "max_gap", "min_overlap", "max_overlap", "min_lag", "max_lag", "tolerance")


@dataclasses.dataclass(repr=False)
class Process(Brief):
    """Without a `formula`, it reads the rows of the log that bear its name."""
    name: str
    readings: bool = False
    value: str = None  # the column that makes it a signal: "value" or "label"
    finish: bool = False  # whether it reads that column
    keyed: bool = False  # likewise
    discrete: bool = False  # its interpolation is none
    compares: bool = False  # its readings hold where the column `value` is above LIMIT
    formula: object = None
    releases: object = None  # for readings, a tree whose names are the row's columns
    max_silence: int = None
    merge_gap: int = None
    min_count: int = None
    split_by: object = None
    min_duration: int = None
    max_duration: int = None
    shift_start: int = None
    shift_end: int = None
    measures: dict = None
    keep_if: object = None
    cooldown: int = None
    absent: bool = False
    optional: bool = False

    @property
    def defining(self):
        """The formulas that say when it holds."""
        return [tree for tree in (self.formula, self.releases) if tree and self.formula]

    @property
    def measuring(self):
        return [tree for tree in (*(self.measures or {}).values(), self.keep_if) if tree]

    @property
    def trees(self):
        return [tree for tree in (*self.defining, self.split_by, *self.measuring) if tree]


@dataclasses.dataclass(repr=False)
class Clause(Brief):
    a: str
    relations: tuple
    b: str
    min_gap: int = None
    max_gap: int = None
    min_overlap: int = None
    max_overlap: int = None
    min_lag: int = None
    max_lag: int = None
    tolerance: int = None
    pick: str = None
    condition: object = None


@dataclasses.dataclass(repr=False)
class Spec(Brief):
    """The pattern is `clauses`, or else the one process `alone`."""
    processes: list
    clauses: list = ()
    alone: str = None
    within: int = None
    ids: bool = True
    as_rows: bool = False  # the clauses are relation rows, not text

    def process(self, name):
        return next(process for process in self.processes if process.name == name)

    def uses(self, process):
        """The other processes that its formulas and measures name."""
        return [name for name in names(*process.trees) if name != process.name]

    def is_keyed(self, name):
        process = self.process(name)
        return process.keyed or any(map(self.is_keyed, self.uses(process)))

    def is_signal(self, name):
        process = self.process(name)
        return not is_boolean(process.formula, self) if process.formula else process.value is not None

    def mentioned(self):
        sides = [name for clause in self.clauses for name in (clause.a, clause.b)]
        return list(dict.fromkeys(sides)) or [self.alone]

    def is_constant(self, name):
        process = self.process(name)
        return bool(process.formula) and all(map(self.is_constant, self.uses(process)))

    def members(self):
        """The processes with a slot, in the slots' order, and among them the absent ones."""
        used = {name for process in self.processes for name in self.uses(process)}
        by_name = [name for name in sorted(process.name for process in self.processes)
                   if name in self.mentioned() or not (name in used or self.is_signal(name))]
        return by_name if self.as_rows else list(dict.fromkeys(self.mentioned() + by_name))
