"""Time as the oracle walks it.

Rows and durations are whole seconds, so a state can change only at a second t or at t + ε, where an instant ends.
A moment counts half microseconds, as in oracle.times: t is even, and t + ε is the odd number after it.
"""
import dataclasses
import math

from oracle import times
from oracle.model import id_order

EPSILON = 1
MICROSECOND = 2
SECOND = 10 ** 6 * MICROSECOND
NEVER = math.inf


def grid(first, last):
    """The moments from one second to another."""
    return [second * SECOND + after for second in range(first, last + 1) for after in (0, EPSILON)]


def without_epsilon(moment):
    return moment - moment % 2


@dataclasses.dataclass(frozen=True, eq=False)
class Interval:
    """`end` is odd if it ends in an instant. If `ongoing`, `end` is the least that it can be."""
    start: int
    end: int
    ongoing: bool = False
    doubtful: bool = False  # it may not exist in this form
    id: int = None
    value: object = None
    merged: int = 1
    measures: dict = dataclasses.field(default_factory=dict)
    provisional: bool = False

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    @property
    def is_instant(self):
        return self.end == self.start + EPSILON and not self.ongoing

    @property
    def finish(self):
        return without_epsilon(self.end)

    @property
    def bound(self):
        """The end of its half-open span."""
        return NEVER if self.ongoing else self.end if self.is_instant else self.finish

    @property
    def order(self):
        return self.start, self.bound, self.finish, id_order(self.id)

    @property
    def span(self):
        start, finish = self.start // MICROSECOND, self.finish // MICROSECOND
        if self.is_instant:
            return times.instant(start)
        return times.period(start, start, finish, times.INFINITY if self.ongoing else finish)

    def contains(self, moment):
        return self.start <= moment < self.bound
