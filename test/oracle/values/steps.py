"""The steps that shape a process's intervals, each from a whole list to a whole list.

A `frontier` is the first moment at which an interval that isn't in the list could start. It is NEVER if the rows
present are all there is and nothing is undecided.
"""
from oracle.values.formula import COMPARISONS, LAX, Call, Const, Field, Op, evaluate
from oracle.values.moments import EPSILON, MICROSECOND, NEVER, SECOND, without_epsilon

# The way in which later rows can move an aggregate.
DIRECTIONS = dict(max=1, time_max=1, count=1, duration=1, min=-1, time_min=-1)


def in_order(intervals):
    return sorted(intervals, key=lambda interval: interval.order)


def merge(process, intervals, frontier):
    """`merge_gap` and `min_count`."""
    if process.merge_gap is None:
        return intervals
    gap, least = process.merge_gap * SECOND, process.min_count or 1
    groups = []
    for interval in in_order(intervals):
        if groups and interval.start - groups[-1].finish <= gap:
            group = groups.pop()
            interval = group.but(end=max(group.end, interval.end), ongoing=group.ongoing or interval.ongoing,
                                 merged=group.merged + 1)
        groups.append(interval)
    kept = []
    for place, group in enumerate(groups):
        growing = group.finish + gap >= frontier
        # An ongoing row may turn out to reach all that follows it.
        may_be_swallowed = any(earlier.ongoing for earlier in groups[:place])
        most = sum(later.merged for later in groups[place:]) if group.ongoing else group.merged
        # An instant that can still become a period may not exist in either form.
        doubtful = may_be_swallowed or group.merged < least or (growing and group.is_instant)
        if growing or most >= least:
            kept.append(group.but(ongoing=group.ongoing or growing, doubtful=doubtful))
    return kept


def split(interval, changes, frontier, stop, last_start):
    """The pieces of one interval. `split_by` takes a new value at each of `changes`, and is undecided from `stop` on.
    No piece starts after `last_start`."""
    if interval.start >= stop:
        return [interval.but(end=interval.start + MICROSECOND, ongoing=True, doubtful=True)]
    if interval.is_instant:
        return [interval]
    reach = interval.finish
    if interval.ongoing and frontier == NEVER:
        # It keeps its state while the rows of `split_by` go on.
        reach, interval = NEVER, interval.but(end=max(interval.end, last_start + MICROSECOND))
    if interval.finish > stop:
        interval = interval.but(end=stop, ongoing=True)
    pieces, start = [], interval.start
    for cut in changes:
        if interval.start < cut < min(reach, stop):
            pieces.append(interval.but(start=without_epsilon(start), end=cut, ongoing=False))
            start = cut
            if cut > last_start:
                return pieces
    return pieces + [interval.but(start=without_epsilon(start))]


def limit_durations(process, intervals):
    least = (process.min_duration or 0) * SECOND
    most = NEVER if process.max_duration is None else process.max_duration * SECOND
    kept = []
    for interval in intervals:
        shortest = interval.finish - interval.start
        longest = NEVER if interval.ongoing else shortest
        if longest >= least and shortest <= most:
            kept.append(interval.but(doubtful=interval.doubtful or shortest < least or longest > most))
    return kept


def shift(process, intervals):
    kept = []
    for interval in intervals:
        start = interval.start + (process.shift_start or 0) * SECOND
        end = interval.finish + process.shift_end * SECOND if process.shift_end else interval.end
        length = without_epsilon(end) - start
        if interval.ongoing:
            # With no length yet, it may still be dropped, or be an instant.
            kept.append(interval.but(start=start, end=end, doubtful=interval.doubtful or length <= 0))
        elif length > 0:
            kept.append(interval.but(start=start, end=end))
        elif length == 0 and interval.is_instant:
            kept.append(interval.but(start=start, end=start + EPSILON))
    return kept


def outcomes(process, tree, aggregate):
    """What a test of the measures can still come to, if `aggregate` gives them so far."""
    def written_out(node):
        if isinstance(node, Field):
            return process.measures[node.name]
        return Op(node.op, tuple(map(written_out, node.args))) if isinstance(node, Op) else node

    def calls(node):
        return [node] if isinstance(node, Call) else [call for arg in node.args for call in calls(arg)]
    tree = written_out(tree)
    if all(call.function == "at_start" for call in calls(tree)):
        return {evaluate(tree, aggregate)}
    if tree.op == "NOT":
        return {value if value is None else not value for value in outcomes(process, tree.args[0], aggregate)}
    if tree.op in ("AND", "OR"):
        left, right = (outcomes(process, arg, aggregate) for arg in tree.args)
        return {LAX[tree.op](a, b) for a in left for b in right}
    call, limit = tree.args
    direction = DIRECTIONS.get(getattr(call, "function", None))
    if not direction or not isinstance(limit, Const) or aggregate(call) is None:
        return {True, False, None}
    sides = {(aggregate(call) > limit.value) - (aggregate(call) < limit.value), direction}
    return {COMPARISONS[tree.op](side, 0) for side in range(min(sides), max(sides) + 1)}


def keep_if(process, interval, aggregate, so_far):
    """The interval or None. `aggregate` gives the value of a function over it. `so_far` does so up to the present,
    and is None if the interval has not begun by then."""
    if process.keep_if is None:
        return interval
    if interval.provisional:
        possible = outcomes(process, process.keep_if, so_far) if so_far else {True, False}
        return interval if possible == {True} else interval.but(doubtful=True) if True in possible else None

    def leaf(node):
        return aggregate(node) if isinstance(node, Call) else interval.measures[node.name]
    return interval if evaluate(process.keep_if, leaf) else None


def cool_down(process, intervals):
    if process.cooldown is None:
        return intervals
    kept = []
    # Each start that the last one kept can have, as doubtful intervals do or don't exist.
    possible = {-NEVER}
    for interval in in_order(intervals):
        too_near = {start for start in possible if interval.start - start < process.cooldown * SECOND}
        if too_near != possible:
            kept.append(interval.but(doubtful=interval.doubtful or bool(too_near)))
            possible = (possible if interval.doubtful else too_near) | {interval.start}
    return kept
