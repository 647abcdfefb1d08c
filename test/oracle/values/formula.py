"""Formulas, measures and conditions as trees, which print as SQL and evaluate as PostgreSQL would. NULL is None."""
import contextlib
import dataclasses
import datetime
import operator

UNIX_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
# The last of these is second 0.
EPOCHS = [UNIX_EPOCH]
# Monday 2001-01-01, in seconds after the epoch.
ORIGIN = 978307200
ARITHMETIC = ("+", "-", "*", "/", "negate")
COMPARISONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
               ">=": operator.ge}
LOGIC = ("AND", "OR", "NOT", "IS NULL", "IS NOT NULL")
# The other operators stand between their two arguments.
LAYOUTS = {"negate": "(- {})", "NOT": "(NOT {})", "IS NULL": "({} IS NULL)", "IS NOT NULL": "({} IS NOT NULL)",
           "::int": "{}::int", "CASE": "(CASE WHEN {} THEN {} ELSE {} END)", "coalesce": "coalesce({}, {})",
           "epoch": "extract(epoch FROM {} - timestamptz '{epoch}')::float8"}


def timestamp(seconds):
    return EPOCHS[-1] + datetime.timedelta(seconds=seconds)


@contextlib.contextmanager
def epoch_at(time):
    """For a log that lies around the present."""
    EPOCHS.append(time.astimezone(datetime.timezone.utc))
    try:
        yield
    finally:
        EPOCHS.pop()


def is_nan(value):
    return value != value


def sort_key(value):
    """PostgreSQL takes NaN as equal to itself, and above all numbers."""
    return (1,) if is_nan(value) else (0, value)


class Tree:
    args = ()

    def __repr__(self):
        return self.sql()


@dataclasses.dataclass(frozen=True, repr=False)
class Const(Tree):
    """A number, a text, a timedelta or True."""
    value: object

    def sql(self):
        if isinstance(self.value, datetime.timedelta):
            return f"interval '{self.value.total_seconds():g} s'"
        if isinstance(self.value, str):
            return f"'{self.value}'"
        return f"({self.value})" if self.value < 0 else str(self.value)


@dataclasses.dataclass(frozen=True, repr=False)
class Name(Tree):
    """A process."""
    name: str

    def sql(self):
        return self.name


@dataclasses.dataclass(frozen=True, repr=False)
class Field(Tree):
    """A row's column in `releases`, a measure in `keep_if`, or in a condition a part of the interval of `side`."""
    name: str
    side: str = None

    def sql(self):
        return f"{self.side}.{self.name}" if self.side else self.name


@dataclasses.dataclass(frozen=True, repr=False)
class Op(Tree):
    """One of PostgreSQL's own operations."""
    op: str
    args: tuple = ()

    def sql(self):
        layout = LAYOUTS.get(self.op, f"({{}} {self.op} {{}})")
        return layout.format(*(arg.sql() for arg in self.args), epoch=timestamp(0))


@dataclasses.dataclass(frozen=True, repr=False)
class Call(Tree):
    """One of predrel's functions. `back` is prev's count, and `origin` is period's, in seconds after the epoch."""
    function: str
    of: Tree = None
    seconds: int = None
    back: int = None
    origin: int = None
    wrap: int = None

    @property
    def args(self):
        return (self.of,) if self.of else ()

    def sql(self):
        origin = self.origin
        if origin is None and self.function == "period" and timestamp(0) != UNIX_EPOCH:
            origin = ORIGIN
        parts = (self.of and self.of.sql(), self.seconds and f"'{self.seconds} s'", self.back and str(self.back),
                 origin is not None and f"timestamp '{timestamp(origin):%Y-%m-%d %H:%M:%S.%f}'",
                 self.wrap and f"wrap => {self.wrap}")
        return f"{self.function}({', '.join(filter(None, parts))})"


def op(name, *args):
    """Takes plain values for constants."""
    return Op(name, tuple(arg if isinstance(arg, Tree) else Const(arg) for arg in args))


def nodes(*trees):
    for tree in trees:
        yield tree
        yield from nodes(*tree.args)


def names(*trees):
    return list(dict.fromkeys(node.name for node in nodes(*trees) if isinstance(node, Name)))


def is_boolean(tree, spec):
    if isinstance(tree, Const):
        return tree.value is True
    if isinstance(tree, Name):
        return not spec.is_signal(tree.name)
    if isinstance(tree, Call):
        return tree.function == "ago" and is_boolean(tree.of, spec)
    if isinstance(tree, Op) and tree.op in ("CASE", "coalesce"):
        return is_boolean(tree.args[-1], spec)
    return isinstance(tree, Op) and (tree.op in COMPARISONS or tree.op in LOGIC)


def divide(a, b):
    if b == 0:
        return None
    return int(a / b) if isinstance(a, int) and isinstance(b, int) else a / b


# These give NULL if an argument is NULL.
STRICT = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": divide, "negate": operator.neg,
          "NOT": operator.not_, "::int": lambda a: int(round(a)), "epoch": lambda a: (a - timestamp(0)).total_seconds(),
          **{sign: lambda a, b, test=test: test(sort_key(a), sort_key(b)) for sign, test in COMPARISONS.items()}}
LAX = {"AND": lambda a, b: False if a is False or b is False else None if a is None or b is None else True,
       "OR": lambda a, b: True if a or b else None if a is None or b is None else False,
       "IS NULL": lambda a: a is None,
       "IS NOT NULL": lambda a: a is not None,
       "CASE": lambda test, then, otherwise: then if test else otherwise,
       "coalesce": lambda a, b: b if a is None else a}


def evaluate(tree, leaf):
    """`leaf` gives the value of a Name, a Field or a Call, which depends on where the tree stands."""
    if isinstance(tree, Const):
        return tree.value
    if not isinstance(tree, Op):
        return leaf(tree)
    values = [evaluate(arg, leaf) for arg in tree.args]
    if tree.op in LAX:
        return LAX[tree.op](*values)
    return None if None in values else STRICT[tree.op](*values)
