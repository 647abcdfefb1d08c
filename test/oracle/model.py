"""Specs, rows and solutions as plain values. Durations are microseconds."""
import collections
import dataclasses

# `span` is None for a NULL stamp. `holds` and `releases` count only for readings.
Row = collections.namedtuple("Row", "process key span id holds releases", defaults=(None, None, None))
# A doubtful interval may not exist in this form.
Interval = collections.namedtuple("Interval", "span id doubtful ends_in_instant", defaults=(False, False))
Solution = collections.namedtuple("Solution", "span spans ids verdict")

# An event expression is a process name or one of these.
Sequence = collections.namedtuple("Sequence", "left right valid", defaults=(None,))
Both = collections.namedtuple("Both", "left right")
Either = collections.namedtuple("Either", "left right")
Repeat = collections.namedtuple("Repeat", "body times")
Within = collections.namedtuple("Within", "body limit")

DURATION_OPTIONS = ("max_silence", "merge_gap", "min_duration", "max_duration", "clock_error")
MEASURES = ("gap", "overlap", "lag")
BOUNDS = (*(f"{side}_{measure}" for measure in MEASURES for side in ("min", "max")), "tolerance")


class Brief:
    """Prints as a constructor call without the defaults."""

    def __repr__(self):
        given = (f"{field.name}={getattr(self, field.name)!r}" for field in dataclasses.fields(self)
                 if getattr(self, field.name) is not field.default)
        return f"{type(self).__name__}({', '.join(given)})"


@dataclasses.dataclass(repr=False)
class Process(Brief):
    name: str
    readings: bool = False
    releases: bool = False
    keyed: bool = False
    absent: bool = False
    max_silence: int = None
    merge_gap: int = None
    min_count: int = None
    min_duration: int = None
    max_duration: int = None
    sampled: bool = False
    clock_error: int = None


@dataclasses.dataclass(repr=False)
class Clause(Brief):
    """`a` and `b` are process names or event expressions."""
    a: object
    relations: tuple
    b: object
    min_gap: int = None
    max_gap: int = None
    min_overlap: int = None
    max_overlap: int = None
    min_lag: int = None
    max_lag: int = None
    tolerance: int = None
    pick: str = None


@dataclasses.dataclass(repr=False)
class Spec(Brief):
    """The pattern is `expression` or else `clauses`. `relations` are clauses stored as relation rows."""
    processes: list
    relations: list = ()
    clauses: list = ()
    expression: object = None
    within: int = None
    id_type: str = None
    key_type: str = "integer"

    @property
    def has_alternatives(self):
        return (self.expression is None and self.within is None and not self.clauses and not self.relations
                and len(self.processes) > 1 and not any(process.absent for process in self.processes))

    def process(self, name):
        return next(process for process in self.processes if process.name == name)


def id_order(value):
    return (0,) if value is None else (1, value)
