"""Random formulas, measures and conditions that are well typed, and whose value no rounding can change.

Sums and products of halves are exact. A mean or a rate is one division of exact numbers, so it is only ever compared
or shown, never summed. A standard deviation is compared only with a number that it can't hit.
"""
import datetime

from oracle.values.formula import COMPARISONS, Call, Const, Field, Name, names, op

LABELS = ("off", "idle", "busy")
ORDERINGS = ("<", "<=", ">", ">=")


class Trees:
    """Draws on the processes that are in its lists, so a process can only use earlier ones."""

    def __init__(self, random, features):
        self.random, self.features = random, features
        self.numbers, self.texts, self.booleans = [], [], []
        self.amounts, self.meters, self.constants = [], [], []
        # These can be true for just an ε. The contract doesn't say what samples a signal made of them has, so they
        # are left out wherever a tree must be `smooth`.
        self.flickering = set()

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *choices):
        """Each choice is a weight and a function to call."""
        return self.random.choices([make for _, make in choices], [float(weight) for weight, _ in choices])[0]()

    def name(self, among):
        # Later processes are formulas, which are worth using.
        return Name(self.random.choices(among, range(2, len(among) + 2))[0])

    def seconds(self):
        return self.random.randint(1, 6)

    def level(self):
        return self.random.choice([0, 1, 1, 1.5, 2, 2, 2.5, 3, 4])

    def compared(self, tree, other=None):
        if getattr(tree, "function", None) == "stddev":
            return op(self.random.choice(ORDERINGS), tree, self.random.choice([0.37, 0.91, 1.37]))
        return op(self.random.choice([*COMPARISONS, *ORDERINGS]), tree, self.level() if other is None else other)

    def period(self):
        return Call("period", seconds=self.random.randint(3, 8),
                    origin=self.random.randint(0, 30) if self.chance(0.4) else None)

    def signal(self, depth):
        """The argument of a function."""
        return self.number(depth, True) if self.chance(self.features.in_place) else self.name(self.numbers)

    def process(self, depth, smooth):
        """Likewise."""
        usable = [name for name in self.booleans if not (smooth and name in self.flickering)]
        return self.boolean(depth, smooth) if not usable or self.chance(self.features.in_place) else self.name(usable)

    def text(self):
        name, history = self.name(self.texts), self.features.history
        return self.one_of((1, lambda: name), (history, lambda: Call("prev", name)),
                           (history, lambda: Call("ago", name, self.seconds())))

    def number(self, depth, smooth=False):
        if depth <= 0:
            return self.name(self.numbers)
        features, less = self.features, depth - 1

        def number():
            return self.number(less, smooth)

        def operand():
            if self.chance(0.6):
                return number()
            return self.name(self.constants) if self.constants and self.chance(0.5) else Const(self.level())

        def boolean():
            return self.boolean(less, smooth)
        return self.one_of(
            (1, lambda: self.name(self.numbers)),
            (1, lambda: op(self.random.choice("+--*"), number(), operand())),
            (0.1, lambda: op("negate", number())),
            (0.1, lambda: op("/", self.name(self.numbers), 2)),
            (features.conditionals, lambda: op("+", op("::int", boolean()), op("::int", boolean()))),
            (features.conditionals, lambda: op("CASE", boolean(), number(), operand())),
            (features.conditionals, lambda: op("coalesce", number(), operand())),
            (features.history, lambda: Call("prev", self.signal(less), back=self.random.choice([None, None, 1, 2, 3]))),
            (features.history, lambda: Call("ago", self.signal(less), self.seconds())),
            (2 * features.windows, lambda: Call(self.random.choice(["count", "sum", "min", "max"]), self.signal(less),
                                                self.seconds())),
            (features.windows * bool(self.amounts), lambda: Call(self.random.choice(["count", "sum", "min", "max"]),
                                                                 self.name(self.amounts), self.seconds())),
            (features.windows, lambda: Call("count", self.process(less, False), self.seconds())),
            (features.windows / 2, lambda: Call("active", self.process(less, smooth))),
            (features.windows / 4 * bool(self.texts), lambda: Call("count", self.name(self.texts), self.seconds())))

    def boolean(self, depth, smooth=False):
        features, less = self.features, depth - 1
        usable = [name for name in self.booleans if not (smooth and name in self.flickering)]

        def boolean():
            return self.boolean(less, smooth)

        def is_null():
            anything = self.name(usable + self.texts + self.numbers)
            return op(self.random.choice(["IS NULL", "IS NOT NULL"]), self.one_of(
                (2, lambda: anything), (1, lambda: self.number(depth, smooth)), (depth > 0, boolean)))

        def label():
            return op(self.random.choice(["=", "<>"]), self.text(),
                      self.text() if self.chance(0.2) else self.random.choice(LABELS))

        def amount():
            name = self.name(self.amounts)
            return self.compared(self.random.choice([name, name, Call("prev", name)]))

        def late():
            return op(">=", op("epoch", self.period()), self.random.randint(0, features.grid))
        deep = depth > 0
        return self.one_of(
            (1.5 * bool(usable), lambda: self.name(usable)),
            (1.5, lambda: self.compared(self.number(depth, smooth))),
            (0.5 * deep, lambda: self.compared(self.number(depth, smooth), self.number(less, smooth))),
            (0.6 * bool(self.texts), label),
            (features.conditionals, is_null),
            (bool(self.amounts and not smooth), amount),
            (features.conditionals / 2, lambda: self.compared(op("/", self.name(self.numbers),
                                                                 self.name(self.numbers)))),
            (2 * deep, lambda: op(self.random.choice(["AND", "OR"]), boolean(), boolean())),
            (0.7 * deep, lambda: op("NOT", boolean())),
            (features.conditionals / 2 * deep, lambda: op("coalesce", boolean(), boolean())),
            (features.history * deep, lambda: Call("ago", self.process(less, smooth), self.seconds())),
            (features.history * deep, lambda: self.compared(Call("rate", self.signal(less)),
                                                            self.random.choice([-0.5, 0, 0.5]))),
            (features.windows * deep, lambda: self.compared(Call(self.random.choice(["avg", "avg", "stddev"]),
                                                                 self.signal(less), self.seconds()))),
            (features.periods / 2 * deep, lambda: op(self.random.choice(["AND", "OR"]), boolean(), late())))

    def flickers(self, *trees):
        return bool(self.flickering.intersection(names(*trees)))

    def split_by(self):
        return self.one_of((1, lambda: self.number(self.random.randint(0, 1), True)),
                           (0.5, lambda: self.boolean(0, True)), (bool(self.texts), lambda: self.name(self.texts)),
                           (3 * self.features.periods, self.period))

    def measure(self, own):
        """A tree and its type. `own` is the process's name if it can count what was merged into it."""
        def call(*functions):
            return Call(self.random.choice(functions), self.signal(1))

        def exact():
            return call("count", "sum", "min", "max", "time_min", "time_max", "integral", "at_start", "at_end",
                        "increase")
        return self.one_of(
            (5, lambda: (exact(), "number")),
            (4 * bool(self.meters), lambda: (Call("increase", self.name(self.meters),
                                                  wrap=self.random.choice([None, None, 128])), "number")),
            (2 * bool(self.amounts), lambda: (Call(self.random.choice(["sum", "min", "max", "integral", "time_avg",
                                                                       "at_start", "increase"]),
                                                   self.name(self.amounts)), "number")),
            (1, lambda: (call("avg", "time_avg"), "number")),
            (0.5, lambda: (call("stddev"), "deviation")),
            (0.7, lambda: (op(self.random.choice(["-", "+", "coalesce"]), exact(), exact()), "number")),
            (1, lambda: (Call("count", self.process(1, False)), "number")),
            (2 * bool(own), lambda: (Call("count", Name(own)), "number")),
            (1, lambda: (Call("duration", self.process(1, False)), "duration")),
            (0.5, lambda: (Call("duration"), "duration")),
            (0.3 * bool(self.texts), lambda: (Call("count", self.name(self.texts)), "number")),
            (bool(self.texts), lambda: (Call(self.random.choice(["at_start", "at_end"]), self.text()), "text")))

    def test_of(self, tree, kind):
        """Compares a tree of that type with a constant."""
        if kind == "text":
            return op(self.random.choice(["=", "<>"]), tree, self.random.choice(LABELS))
        if kind == "duration":
            return self.compared(tree, datetime.timedelta(seconds=self.random.randint(0, 4)))
        if kind == "deviation":
            return op(self.random.choice(ORDERINGS), tree, 0.91)
        return self.compared(tree, self.random.randint(1, 30) if kind == "id" else None)

    def condition(self, a, b, fields):
        """`fields` has, for each side, the types of what it carries beside `start` and `finish`."""
        def time(side):
            return Field(self.random.choice(["start", "finish"]), side)
        single = [(Field(name, side), kind) for side in (a, b) for name, kind in fields[side].items()]
        pairs = [(x, y, kind) for x, kind in single for y, other in single
                 if x.side == a and y.side == b and kind == other != "deviation"]

        def pair():
            x, y, kind = self.random.choice(pairs)
            return op(self.random.choice(["=", "<>"]), x, y) if kind == "text" else self.compared(x, y)
        return self.one_of((1, lambda: self.test_of(op("-", time(b), time(a)), "duration")),
                           (3 * bool(pairs), pair),
                           (1.5 * bool(single), lambda: self.test_of(*self.random.choice(single))))
