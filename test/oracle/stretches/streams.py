"""What the rows of one sensor say at each time."""
import dataclasses
from fractions import Fraction


@dataclasses.dataclass
class Signal:
    """The rows are (time, value) in order, with None for NaN."""
    name: str
    rows: list
    is_linear: bool = False
    silence: int = None

    def sql(self):
        return self.name

    @property
    def samples(self):
        return [(time, value) for time, value in self.rows if value is not None]

    @property
    def breaks(self):
        """Between two of these times the value is constant, or on one line."""
        return [time + after for time, _ in self.rows for after in {0, self.silence or 0}]

    def is_joined(self, place):
        """Whether a line leads from this row to the next."""
        if not self.is_linear or not 0 <= place < len(self.rows) - 1:
            return False
        (time, value), (next_time, next_value) = self.rows[place:place + 2]
        return None not in (value, next_value) and next_time - time <= (self.silence or next_time - time)

    def at(self, time, from_before=False):
        """With `from_before`, it is the value that leads up to that time."""
        place = sum(start < time or (start == time and not from_before) for start, _ in self.rows) - 1
        if place < 0:
            return None
        start, value = self.rows[place]
        if self.is_joined(place):
            end, next_value = self.rows[place + 1]
            return value + (next_value - value) * Fraction(time - start) / (end - start)
        is_silent = self.silence and (time - start > self.silence or (time - start == self.silence and not from_before))
        return None if is_silent else value

    def pieces(self, start, end):
        """Yields the length, the first value and the last of each part of that time in which it is not NULL."""
        bounds = sorted({start, end, *(time for time in self.breaks if start < time < end)})
        for first, last in zip(bounds, bounds[1:]):
            if self.at(first) is not None:
                yield last - first, self.at(first), self.at(last, from_before=True)

    def resets(self):
        times = sorted(set(self.breaks))
        return [time for time in times if self.at(time) != self.at(time, from_before=True)]


@dataclasses.dataclass
class Above:
    """A process that holds while a signal of steps is above a limit."""
    name: str
    signal: Signal
    limit: int

    def sql(self):
        return self.name

    def at(self, time, from_before=False):
        value = self.signal.at(time, from_before)
        return None if value is None else value > self.limit

    def resets(self):
        return [time for time, _ in self.signal.rows if self.at(time) and not self.at(time, from_before=True)]

    @property
    def samples(self):
        return [(time, 1) for time in self.resets()]

    def duration(self, start, end):
        return sum(length for length, value, _ in self.signal.pieces(start, end) if value > self.limit)


@dataclasses.dataclass
class Period:
    seconds: int

    def sql(self):
        return f"period('{self.seconds} s', '1970-01-01')"

    def resets(self):
        return range(0, 10 ** 3, self.seconds)
