"""The state of every process of one key, at every moment."""
import dataclasses
import functools

from oracle.values import functions, sources, steps
from oracle.values.formula import ARITHMETIC, Call, Const, Name, Op, evaluate, is_boolean, is_nan, names, nodes
from oracle.values.model import DURATIONS, Process
from oracle.values.moments import EPSILON, MICROSECOND, NEVER, SECOND, Interval, grid, without_epsilon


@dataclasses.dataclass
class Track:
    """All that is known of one process. A signal has `samples`, and any other has `intervals`."""
    at: object  # its state at a moment
    keyed: bool
    first: int  # the first and last rows that it rests on
    last: int
    decided: int  # from this moment on its state is undecided
    samples: list = None  # (moment, value)
    discrete: bool = False
    intervals: list = None
    unseen_start: int = NEVER  # the least bounds of an interval that isn't among them yet
    unseen_end: int = NEVER


def first_of(tracks):
    """Shared rows say nothing of when a key began."""
    keyed = [track for track in tracks if track.keyed]
    return min((track.first for track in keyed or tracks), default=NEVER)


def last_of(tracks):
    return max((track.last for track in tracks), default=-NEVER)


def moments_of(spec, rows, as_of):
    """A grid so wide that every shift, silence and window runs out inside it."""
    def reach(process):
        own = sum(abs(getattr(process, name) or 0) for name in DURATIONS)
        own += sum(node.seconds or 0 for node in nodes(*process.trees) if isinstance(node, Call))
        return own + max((reach(spec.process(name)) for name in spec.uses(process)), default=0)
    slack = 2 + max(map(reach, spec.processes))
    seconds = [time for row in rows for time in (row.stamp, row.finish) if time is not None] + [as_of or 0]
    return grid(min(seconds) - slack, max(seconds) + slack)


class World:
    def __init__(self, spec, rows, key, as_of, is_current=False):
        self.spec, self.is_current = spec, is_current
        self.rows = {process.name: [row for row in sources.usable_rows(spec, process, rows, as_of)
                                    if not process.keyed or row.key == key] for process in spec.processes}
        self.as_of = None if as_of is None else as_of * SECOND
        # Later rows can start from here on.
        self.frontier = NEVER if as_of is None else self.as_of + MICROSECOND
        self.moments = moments_of(spec, rows, as_of)
        self.track = functools.cache(self.track)

    def track(self, tree):
        """Of a name, or of a formula written in place, which is a process without a name."""
        if not isinstance(tree, Name):
            return self.shaped(Process(None, formula=tree)) if is_boolean(tree, self.spec) else self.computed(tree)
        process = self.spec.process(tree.name)
        if self.spec.is_constant(tree.name):
            value = float(self.value(process.formula, 0, 0))
            return Track(lambda moment: value, False, NEVER, -NEVER, NEVER, samples=[])
        if not self.spec.is_signal(tree.name):
            return self.shaped(process)
        return self.computed(process.formula) if process.formula else self.recorded(process)

    def inputs(self, *trees, but=None):
        return [self.track(Name(name)) for name in names(*trees) if name != but and not self.spec.is_constant(name)]

    def decided(self, tracks):
        return min([self.frontier, *(track.decided for track in tracks)])

    def last_start(self, last, of_cuts=False):
        """In a log that is over, nothing starts after the last row. In a current one, no piece does."""
        return last if self.as_of is None or (of_cuts and self.is_current) else NEVER

    def value(self, tree, moment, last, of_cuts=False):
        def leaf(node):
            if isinstance(node, Name):
                return self.track(node).at(moment)
            if node.function == "period":
                return functions.period(node, min(moment, max(self.last_start(last, of_cuts), self.moments[0])))
            return functions.at_moment(node, self.track(node.of), moment, self.moments)
        return evaluate(tree, leaf)

    def of_rows(self, process, at, **more):
        rows = self.rows[process.name]
        times = [time for row in rows for time in (row.stamp, row.finish) if time is not None]
        return Track(functools.cache(at), process.keyed, min(times, default=NEVER), max(times, default=-NEVER),
                     self.frontier, **more)

    def of_inputs(self, inputs, at):
        return Track(functools.cache(at), any(track.keyed for track in inputs), first_of(inputs), last_of(inputs),
                     self.decided(inputs))

    def recorded(self, process):
        """A signal with a source."""
        rows = self.rows[process.name]
        return self.of_rows(process, lambda moment: sources.value_in_force(process, rows, moment),
                            samples=[(row.stamp, row.value) for row in rows if not is_nan(row.value)],
                            discrete=process.discrete)

    def computed(self, tree):
        """A signal made by a formula."""
        def at(moment):
            value = self.value(tree, moment, track.last) if moment >= track.first else None
            return float(value) if isinstance(value, int) else value
        inputs = self.inputs(tree)
        track = self.of_inputs(inputs, at)
        signals = [other for other in inputs if other.samples is not None]
        plain = all(isinstance(node, (Name, Const)) or (isinstance(node, Op) and node.op in ARITHMETIC)
                    for node in nodes(tree))
        if plain and len(signals) == 1:
            track.samples = [(moment, evaluate(tree, lambda name: self.track(name).at(moment)
                                               if self.spec.is_constant(name.name) else value))
                             for moment, value in signals[0].samples]
        else:
            sampled = {moment for signal in signals for moment, _ in signal.samples}
            track.samples = [(moment, track.at(moment)) for before, moment in zip(self.moments, self.moments[1:])
                             if track.at(moment) is not None
                             and (moment in sampled or track.at(moment) != track.at(before))]
        return track

    def unshaped(self, process):
        """The intervals before `merge_gap`. Here `at` is None where nothing is known, and means nothing elsewhere."""
        if process.formula:
            return self.judged(process)
        rows = self.rows[process.name]
        if not process.readings:
            return self.of_rows(process, lambda moment: False,
                                intervals=[sources.interval_of_row(process, row, self.as_of) for row in rows])
        track = self.of_rows(process, lambda moment: sources.latest_reading(process, rows, moment))
        track.intervals = sources.intervals_of_readings(
            process, rows, [moment for moment in self.moments if moment < self.frontier],
            track.last + MICROSECOND if self.as_of is None else self.frontier)
        return track

    def judged(self, process):
        """A boolean formula."""
        track = self.of_inputs(self.inputs(*process.defining) or self.inputs(*process.trees, but=process.name),
                               lambda moment: self.value(process.formula, moment, track.last))
        track.intervals, start = [], None
        for moment in self.moments:
            if not track.first <= moment < track.decided:
                continue
            holds = track.at(moment)
            releases = self.value(process.releases, moment, track.last) if process.releases else not holds
            if start is not None and (releases or (holds is None and releases is None)):
                track.intervals.append(Interval(start, moment))
                start = None
            elif start is None and holds and not releases and moment <= self.last_start(track.last):
                start = without_epsilon(moment)
        if start is not None:
            known_until = min(track.decided, self.last_start(track.last) + MICROSECOND)
            track.intervals.append(Interval(start, known_until, ongoing=True))
        return track

    def split(self, process, intervals, frontier, last):
        """Returns the pieces and their frontier."""
        if process.split_by is None:
            return intervals, frontier
        inputs = self.inputs(process.split_by)
        last, stop = max(last, last_of(inputs)), self.decided(inputs)
        values = [self.value(process.split_by, moment, last, True) for moment in self.moments]
        changes = [moment for moment, before, value in zip(self.moments[1:], values, values[1:]) if value != before]
        pieces = [piece for interval in intervals
                  for piece in steps.split(interval, changes, frontier, stop, self.last_start(last, True))]
        if min(frontier, stop) == NEVER:
            return pieces, NEVER
        # The next piece can start as soon as an ongoing one can end.
        return pieces, min(frontier, stop, *(piece.finish for piece in pieces if piece.ongoing))

    def measured(self, process, interval, frontier, last):
        """The interval with its measures, or None if `keep_if` drops it."""
        decided = self.decided(self.inputs(*process.measuring, but=process.name))
        provisional = interval.ongoing or interval.finish >= decided
        shift_back = min(process.shift_end or 0, 0) * SECOND
        reaches_now = interval.ongoing and (frontier == NEVER or (
            self.is_current and interval.finish == self.frontier + (process.shift_end or 0) * SECOND))

        def end_at(present):
            if not provisional:
                return interval.end
            end = min(interval.end if frontier != NEVER or not interval.ongoing else NEVER, decided,
                      present + shift_back * reaches_now + EPSILON)
            # To be known just past a time is to contain that time, and none of the second after it.
            return end - EPSILON if end % SECOND == MICROSECOND else end

        def aggregate_until(end):
            def aggregate(call):
                if call.of == Name(process.name) and not process.value:
                    return interval.merged
                return functions.over_interval(call, call.of and self.track(call.of), interval.start, end, decided,
                                               self.moments)
            return aggregate
        now = last if self.as_of is None else self.as_of
        aggregate = aggregate_until(end_at(min(last, now) if self.is_current else now))
        measures = {name: evaluate(tree, aggregate) for name, tree in (process.measures or {}).items()}
        return steps.keep_if(process, interval.but(measures=measures, provisional=provisional), aggregate,
                             aggregate_until(end_at(now)) if end_at(now) > interval.start else None)

    def since_key_began(self, intervals, first, frontier):
        """For a process that is keyed only by its measures or `split_by`."""
        if first == NEVER:
            return [interval.but(doubtful=True) for interval in intervals
                    if self.as_of is not None and (interval.ongoing or interval.end > self.frontier)]
        return [interval.but(doubtful=interval.doubtful or (interval.end <= first and frontier != NEVER))
                for interval in intervals if interval.ongoing or interval.end > first]

    def shaped(self, process):
        """A process as intervals, after all its steps. That includes a signal that the pattern mentions."""
        base = self.unshaped(process)
        extras = self.inputs(*filter(None, [process.split_by]), *process.measuring, but=process.name)
        keyed = base.keyed or any(track.keyed for track in extras)
        last = max(base.last, last_of(extras))
        shift_start, shift_end = (process.shift_start or 0) * SECOND, (process.shift_end or 0) * SECOND

        intervals = steps.merge(process, base.intervals, base.decided)
        intervals, frontier = self.split(process, intervals, base.decided, base.last)
        intervals = steps.shift(process, steps.limit_durations(process, intervals))
        first = first_of([dataclasses.replace(base, first=min([base.first, *(i.start for i in intervals)])), *extras])
        # A shift moves a row, but a bound set by silence or by a window is none.
        shifted = [bound for interval in intervals for bound in (
            min(interval.start, last + shift_start), min(interval.finish - interval.finish % SECOND, last + shift_end))]
        if keyed and not base.keyed:
            intervals = self.since_key_began(intervals, first, frontier)
        if process.measuring:
            intervals = [self.measured(process, interval, frontier, last) for interval in intervals]
        intervals = steps.cool_down(process, [interval for interval in intervals if interval])

        def at(moment):
            if any(interval.contains(moment) for interval in intervals):
                return True
            return None if base.at(moment) is None else False
        undecided = [frontier + min(shift_start, 0), *(interval.start for interval in intervals if interval.doubtful)]
        if frontier != NEVER:
            undecided += [interval.finish for interval in intervals if interval.ongoing]
        return Track(functools.cache(at), keyed, first, max([last, *shifted]), min(undecided), intervals=intervals,
                     unseen_start=frontier + shift_start, unseen_end=frontier + max(shift_start, shift_end))
