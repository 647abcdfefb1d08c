"""The candidates of one key, by trying every interval in every slot."""
import collections
import dataclasses
import itertools

from oracle.join import clause_condition, lasting_at_most, single
from oracle.times import INFINITY, MAYBE, NO, YES, Judge, instant, period
from oracle.values.formula import Field, evaluate, nodes, timestamp
from oracle.values.model import BOUNDS
from oracle.values.moments import MICROSECOND, NEVER, SECOND

# Stands for an interval that is yet to come, of which only a range of times is known.
Unseen = collections.namedtuple("Unseen", "span")


def in_microseconds(clause):
    given = {name: getattr(clause, name) for name in BOUNDS if getattr(clause, name) is not None}
    return dataclasses.replace(clause, **{name: seconds * 10 ** 6 for name, seconds in given.items()})


def unseen(track):
    if track.unseen_start == NEVER:
        return []
    start = track.unseen_start // MICROSECOND
    return [Unseen(instant(start, INFINITY)), Unseen(period(start, INFINITY - 1, start + 1, INFINITY))]


def where(clause, chosen):
    if clause.condition is None:
        return YES

    def is_undecided(field):
        interval = chosen[field.side]
        return isinstance(interval, Unseen) or (interval.ongoing if field.name == "finish" else
                                                field.name in interval.measures and interval.provisional)

    def leaf(field):
        interval = chosen[field.side]
        if field.name in ("start", "finish"):
            return timestamp(getattr(interval, field.name) // SECOND)
        return getattr(interval, field.name) if field.name in ("id", "value") else interval.measures[field.name]
    if any(is_undecided(node) for node in nodes(clause.condition) if isinstance(node, Field)):
        return MAYBE
    return YES if evaluate(clause.condition, leaf) else NO


def exists(interval):
    return MAYBE if isinstance(interval, Unseen) or interval.doubtful else YES


def may_sort_before(x, y):
    """By (start, end, id), whenever the ongoing ones end."""
    if x.start == y.start and (x.ongoing or y.ongoing):
        return y.ongoing or x.finish <= y.finish
    return x.order < y.order


class Join:
    """`chosen` is always a dict from names of processes to intervals."""

    def __init__(self, spec, tracks, goes_on):
        self.tracks, self.goes_on = tracks, goes_on
        self.judge = Judge()
        self.clauses = [(clause, clause_condition(in_microseconds(clause), single(clause.a), single(clause.b)))
                        for clause in spec.clauses]
        self.absent = [name for name in tracks if spec.process(name).absent]
        self.optional = [name for name in tracks if spec.process(name).optional]
        self.required = [name for name in tracks if name not in self.absent + self.optional]
        self.within = [] if spec.within is None else lasting_at_most(tuple(self.required), spec.within * 10 ** 6)

    def meets(self, clauses, chosen, more=()):
        """Without regard to `first` and `last`."""
        spans = {name: interval.span for name, interval in chosen.items()}
        return min([self.judge.together([*(condition for _, condition in clauses), *more], spans),
                    *(where(clause, chosen) for clause, _ in clauses)])

    def is_picked(self, clause, condition, chosen):
        def verdict(b):
            return min(exists(b), self.meets([(clause, condition)], {**chosen, clause.b: b}))

        def may_beat(x, y):
            return may_sort_before(x, y) if clause.pick == "first" else may_sort_before(y, x)
        b, track = chosen[clause.b], self.tracks[clause.b]
        ranked = sorted(track.intervals, key=lambda interval: interval.order)[::1 if clause.pick == "first" else -1]
        best = next((interval for interval in ranked if verdict(interval) == YES), None)
        if not self.goes_on:
            return YES if b is best else NO
        if b is not best:
            return MAYBE if best is None or may_beat(b, best) else NO
        rivals = [interval for interval in ranked if interval is not b and may_beat(interval, b)]
        if clause.pick == "last" or track.unseen_start <= b.start:
            rivals += unseen(track)
        return MAYBE if any(verdict(rival) != NO for rival in rivals) else YES

    def verdict(self, clauses, chosen, more=()):
        verdict = self.meets(clauses, chosen, more)
        if verdict == NO or any(isinstance(interval, Unseen) for interval in chosen.values()):
            return verdict
        return min([verdict, *(self.is_picked(clause, condition, chosen) for clause, condition in clauses
                               if clause.pick)])

    def partners(self, name, chosen):
        """Each interval of an absent or optional process with its verdict, and then None with that of there being
        no such interval."""
        clauses = [pair for pair in self.clauses if name in (pair[0].a, pair[0].b)]
        track = self.tracks[name]
        found = [(interval, min(exists(interval), self.verdict(clauses, {**chosen, name: interval})))
                 for interval in track.intervals + unseen(track)]
        none = {NO: YES, MAYBE: MAYBE, YES: NO}[max((verdict for _, verdict in found), default=NO)]
        return [pair for pair in found if not isinstance(pair[0], Unseen)] + [(None, none)]

    def candidates(self):
        """Yields (chosen, verdict) for each `yes` and `maybe`."""
        clauses = [pair for pair in self.clauses if pair[0].a in self.required and pair[0].b in self.required]
        for intervals in itertools.product(*(self.tracks[name].intervals for name in self.required)):
            chosen = dict(zip(self.required, intervals))
            verdict = min(self.verdict(clauses, chosen, self.within), *map(exists, intervals))
            if verdict == NO:
                continue
            verdict = min([verdict, *(self.partners(name, chosen)[-1][1] for name in self.absent)])
            for extras in itertools.product(*(self.partners(name, chosen) for name in self.optional)):
                whole = min([verdict, *(verdict for _, verdict in extras)])
                if whole != NO:
                    yield {**chosen, **{name: pair[0] for name, pair in zip(self.optional, extras)}}, whole
