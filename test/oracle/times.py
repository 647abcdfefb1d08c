"""Spans, and questions about them answered by trying their true times.

Times are whole microseconds after the epoch. A true interval is (start, end) in half microseconds,
so that an instant t is (2t, 2t + 1): its ε counts in comparisons, and `// 2` drops it from durations.
"""
import collections

INFINITY = 10 ** 18
NO, MAYBE, YES = range(3)
# A range of more values than this is tried only where the answer can change.
WIDE = 12

CONVERSE = {"precedes": "preceded_by", "meets": "met_by", "overlaps": "overlapped_by", "starts": "started_by",
            "during": "contains", "finishes": "finished_by", "equals": "equals"}
RELATIONS = tuple(dict.fromkeys(name for pair in CONVERSE.items() for name in pair))
DISJOINT = ("precedes", "preceded_by", "meets", "met_by")
INTERSECTS = tuple(name for name in RELATIONS if name not in DISJOINT)

DEFINITIONS = {
    "precedes": lambda a, b, same: a[1] < b[0],
    "meets": lambda a, b, same: same(a[1], b[0]),
    "overlaps": lambda a, b, same: a[0] < b[0] < a[1] < b[1],
    "starts": lambda a, b, same: same(a[0], b[0]) and a[1] < b[1],
    "during": lambda a, b, same: b[0] < a[0] and a[1] < b[1],
    "finishes": lambda a, b, same: b[0] < a[0] and same(a[1], b[1]),
    "equals": lambda a, b, same: same(a[0], b[0]) and same(a[1], b[1]),
}
DEFINITIONS.update({CONVERSE[name]: lambda a, b, same, test=test: test(b, a, same)
                    for name, test in DEFINITIONS.items() if name != "equals"})


class Span(collections.namedtuple("Span", "start_lo start_hi end_lo end_hi is_instant")):
    __slots__ = ()

    @property
    def is_exact(self):
        return self.start_lo == self.start_hi and self.end_lo == self.end_hi

    @property
    def is_ongoing(self):
        return self.end_lo < self.end_hi == INFINITY

    @property
    def start_order(self):
        return self.start_hi, self.start_lo

    @property
    def end_order(self):
        return 2 * self.end_hi + self.is_instant, 2 * self.end_lo + self.is_instant

    def shifted(self, by):
        return Span(*(plus(time, by) for time in self[:4]), self.is_instant)

    def __repr__(self):
        def bound(lo, hi):
            return (str(lo) if lo == hi else f"{lo}..{hi}").replace(str(INFINITY), "inf")
        start = bound(self.start_lo, self.start_hi)
        return start if self.is_instant else f"[{start},{bound(self.end_lo, self.end_hi)})"


def plus(time, duration):
    return time if abs(time) == INFINITY else time + duration


def instant(earliest, latest=None):
    latest = earliest if latest is None else latest
    return Span(earliest, latest, earliest, latest, True)


def period(start_lo, start_hi, end_lo, end_hi):
    """Without the times that would put the end at or before the start."""
    return Span(start_lo, min(start_hi, plus(end_hi, -1)), max(end_lo, plus(start_lo, 1)), end_hi, False)


def between(start, finish):
    """What a row with these two columns is."""
    if finish is None:
        return period(start, start, start + 1, INFINITY)
    return instant(start) if start == finish else period(start, start, finish, finish)


def hull(spans):
    """From the first start to the last end."""
    start = min(span.start_lo for span in spans), min(span.start_hi for span in spans)
    end = max(span.end_lo for span in spans), max(span.end_hi for span in spans)
    return instant(*start) if start == end else period(*start, *end)


def true_hull(intervals):
    return intervals[0] if len(intervals) == 1 else (min(s for s, _ in intervals), max(e for _, e in intervals))


# `test` takes the true intervals of `slots`. `durations` are the constants that it compares with.
Condition = collections.namedtuple("Condition", "slots test durations")


def landmarks(spans, durations):
    """The times at which a comparison with a bound of `spans` can flip, directly or by way of other wide bounds."""
    times = {time for span in spans for time in span[:4] if abs(time) != INFINITY}
    steps = {sign * duration + nudge for duration in {0, *durations} for sign in (-1, 1) for nudge in (-1, 0, 1)}
    ranges = [span[:2] for span in spans] + [span[2:4] for span in spans if not span.is_instant]
    for lo, hi in ranges:
        if hi - lo > WIDE:
            times = {time + step for time in times for step in steps}
    return sorted(times)


def true_intervals(span, marks):
    def values(lo, hi):
        return range(lo, hi + 1) if hi - lo <= WIDE else [lo, hi] + [time for time in marks if lo < time < hi]
    starts = values(span.start_lo, span.start_hi)
    if span.is_instant:
        return [(2 * time, 2 * time + 1) for time in starts]
    ends = values(span.end_lo, span.end_hi)
    return [(2 * start, 2 * end) for start in starts for end in ends if start < end]


def some_choice(conditions, spans):
    """Whether one choice of true times for `spans`, a dict by slot, passes all the conditions."""
    slots = list(dict.fromkeys(slot for condition in conditions for slot in condition.slots))
    slots.sort(key=lambda slot: not spans[slot].is_exact)
    marks = landmarks([spans[slot] for slot in slots], {d for condition in conditions for d in condition.durations})
    choices = [true_intervals(spans[slot], marks) for slot in slots]
    due = [[] for _ in slots]
    for condition in conditions:
        due[max(map(slots.index, condition.slots))].append(condition)
    chosen = {}

    def choose(depth):
        if depth == len(slots):
            return True
        for chosen[slots[depth]] in choices[depth]:
            if all(c.test([chosen[slot] for slot in c.slots]) for c in due[depth]) and choose(depth + 1):
                return True
        return False
    return choose(0)


def judge_one(condition, spans):
    involved = [spans[slot] for slot in condition.slots]
    if all(span.is_exact for span in involved):
        truth = [(2 * span.start_lo, 2 * span.end_lo + span.is_instant) for span in involved]
        return YES if condition.test(truth) else NO
    if not some_choice([condition], spans):
        return NO
    return MAYBE if some_choice([condition._replace(test=lambda truth: not condition.test(truth))], spans) else YES


class Judge:
    """Gives verdicts, and remembers those on uncertain spans."""

    def __init__(self):
        self.known = {}

    def one(self, condition, spans):
        question = condition.test, *(spans[slot] for slot in condition.slots)
        if question not in self.known:
            self.known[question] = judge_one(condition, spans)
        return self.known[question]

    def together(self, conditions, spans):
        undecided = []
        for condition in conditions:
            verdict = self.one(condition, spans)
            if verdict == NO:
                return NO
            if verdict == MAYBE:
                undecided.append(condition)
        if not undecided:
            return YES
        return MAYBE if len(undecided) == 1 or some_choice(undecided, spans) else NO
