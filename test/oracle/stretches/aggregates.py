"""Each aggregate over a given stretch, and the functions that choose a stretch for each time."""
import dataclasses
import math
import statistics
from fractions import Fraction

from oracle.values.functions import rises

OF_SAMPLES = ("count", "sum", "avg", "stddev", "median", "percentile", "slope", "min", "max")
OF_TIME = ("time_avg", "integral", "increase")
FRACTION = Fraction(7, 8)


def percentile(values, fraction):
    place = fraction * (len(values) - 1)
    below, above = sorted(values)[math.floor(place)], sorted(values)[math.ceil(place)]
    return below + (above - below) * (place % 1)


def slope(samples):
    mean_time, mean = (Fraction(sum(column), len(samples)) for column in zip(*samples))
    spread = sum((time - mean_time) ** 2 for time, _ in samples)
    return sum((time - mean_time) * (value - mean) for time, value in samples) / spread if spread else None


def of_samples(function, samples):
    values = [value for _, value in samples]
    if function == "count":
        return len(values)
    if len(values) < (2 if function == "stddev" else 1):
        return None
    return {"sum": sum, "avg": lambda _: Fraction(sum(values), len(values)), "min": min, "max": max,
            "stddev": lambda _: Fraction(statistics.stdev(values)), "slope": lambda _: slope(samples),
            "median": lambda _: percentile(values, Fraction(1, 2)),
            "percentile": lambda _: percentile(values, FRACTION)}[function](values)


def corners(signal, start, end, has_end):
    """The times and values at which a signal can be extreme, in order."""
    found = [(start, signal.at(start))]
    for time in sorted({end, *(time for time in signal.breaks if start < time < end)} - {start}):
        found += [(time, signal.at(time, from_before=True))] * signal.is_linear
        found += [(time, signal.at(time))] * (time < end or has_end)
    return [(time, value) for time, value in found if value is not None]


def increase(signal, start, end):
    total, numbered = 0, [(place, row) for place, row in enumerate(signal.rows) if row[1] is not None]
    for (place, (time, _)), rise in zip(numbered, rises([value for _, (_, value) in numbered], None)):
        if signal.is_joined(place - 1):
            before = signal.rows[place - 1][0]
            total += rise * Fraction(max(0, min(time, end) - max(before, start))) / (time - before)
        elif start < time <= end:
            total += rise
    return total


def over(function, of, start, end, samples, has_end=True):
    """`samples` are those of the stretch."""
    if function == "duration":
        return of.duration(start, end)
    if function.endswith(("min", "max")):
        found = corners(of, start, end, has_end)
        extreme = (min if function.endswith("min") else max)((value for _, value in found), default=None)
        return next((time for time, value in found if value == extreme), None) if "time_of" in function else extreme
    if function in OF_SAMPLES:
        return of_samples(function, samples)
    pieces = list(of.pieces(start, end))
    if not pieces and (of.at(end) is None or not (has_end or function == "increase")):
        return None
    if function == "increase":
        return increase(of, start, end)
    area = sum(length * Fraction(first + last, 2) for length, first, last in pieces)
    return area if function == "integral" else area / sum(piece[0] for piece in pieces) if pieces else of.at(end)


def call_text(function, of, *rest):
    return f"{function}({', '.join([of.sql(), *[str(float(FRACTION))] * (function == 'percentile'), *rest])})"


@dataclasses.dataclass
class Aggregate:
    """It has one of the three stretches of a formula."""
    function: str
    of: object
    seconds: int = None
    count: int = None
    since: object = None

    def sql(self):
        return call_text(self.function, self.of, f"'{self.seconds} s'" if self.seconds else str(self.count)
                         if self.count else f"since => {self.since.sql()}")

    def exactly_at(self, time):
        samples = [sample for sample in self.of.samples if sample[0] <= time]
        if self.count:
            is_full = len(samples) >= self.count or self.function == "count"
            return of_samples(self.function, samples[-self.count:]) if is_full else None
        if self.seconds:
            start = time - self.seconds
            return over(self.function, self.of, start, time, [sample for sample in samples if sample[0] > start])
        start = max([reset for reset in self.since.resets() if reset <= time], default=-1)
        return over(self.function, self.of, start, time, [sample for sample in samples if sample[0] >= start])

    def at(self, time):
        """An integral of a line is held from the last row, silence or reset."""
        if self.function not in ("time_avg", "integral") or not self.of.is_linear or self.exactly_at(time) is None:
            return self.exactly_at(time)
        ends = [row_time + self.of.silence for row_time, _ in self.of.samples
                if self.of.silence and self.of.at(row_time + self.of.silence) is None]
        moments = [row_time for row_time, _ in self.of.rows] + list(self.since.resets() if self.since else [])
        moments += [end for end in ends if self.of.at(end, from_before=True) is not None]
        return self.exactly_at(max(moment for moment in moments if moment <= time))


@dataclasses.dataclass
class Ewma:
    of: object
    seconds: int

    def sql(self):
        return f"ewma({self.of.sql()}, '{self.seconds} s')"

    def at(self, time):
        mean = before = None
        for moment, value in self.of.rows:
            if moment <= time and value is not None:
                is_new = self.of.at(moment, from_before=True) is None
                mean = value if is_new else value + (mean - value) * math.exp((before - moment) / self.seconds)
                before = moment
        return None if self.of.at(time) is None else Fraction(mean)


@dataclasses.dataclass
class Elapsed:
    of: object

    def sql(self):
        return f"elapsed({self.of.sql()})"

    def at(self, time):
        if not self.of.at(time):
            return None if self.of.at(time) is None else 0
        return time - max(start for start in self.of.resets() if start <= time)
