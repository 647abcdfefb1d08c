"""Solutions, by trying every interval in every slot."""
import collections
import functools
import itertools
import operator

from oracle import shaping
from oracle.model import BOUNDS, Both, Either, Repeat, Sequence, Solution, Within, id_order
from oracle.times import DEFINITIONS, INFINITY, MAYBE, NO, YES, Condition, Judge, hull, instant, period, plus, true_hull

# One way for an expression to occur: the slots that it fills, what they must satisfy, and its first and last parts.
Way = collections.namedtuple("Way", "slots conditions firsts lasts", defaults=((), ()))
# Stands for the slot of an absent process.
ABSENT = -1
# Rows after as_of decide.
PENDING = "pending"


def clause_holds(clause, a, b):
    same = operator.eq if not clause.tolerance else lambda x, y: abs(x // 2 - y // 2) <= clause.tolerance
    if not any(DEFINITIONS[name](a, b, same) for name in clause.relations):
        return False
    apart = max(a[0], b[0]) // 2 - min(a[1], b[1]) // 2
    return all((least is None or value >= least) and (most is None or value <= most) for value, least, most in (
        (max(apart, 0), clause.min_gap, clause.max_gap),
        (max(-apart, 0), clause.min_overlap, clause.max_overlap),
        (b[0] // 2 - a[0] // 2, clause.min_lag, clause.max_lag)))


def single(slot):
    return Way((slot,), [], (slot,), (slot,))


def relating(left, right, test, durations):
    slots = left.slots + right.slots

    def extent(way, truth):
        return (min(truth[slots.index(slot)][0] for slot in way.firsts),
                max(truth[slots.index(slot)][1] for slot in way.lasts))
    return Condition(slots, lambda truth: test(extent(left, truth), extent(right, truth)),
                     [duration for duration in durations if duration])


def clause_condition(clause, a, b):
    return relating(a, b, lambda x, y: clause_holds(clause, x, y), [getattr(clause, name) for name in BOUNDS])


def lasting_at_most(slots, limit):
    """First start to last end is at most `limit` if every start to every end is."""
    def test(truth):
        start, end = true_hull(truth)
        return end // 2 - start // 2 <= limit
    return [Condition(pair, test, [limit]) for pair in list(itertools.combinations(slots, 2)) or [slots]]


class Layout:
    """The slots of a spec, and the ways to fill them."""

    def __init__(self, spec):
        self.spec = spec
        self.processes = []
        self.bare = {}
        expression = spec.expression
        if spec.has_alternatives:
            expression = functools.reduce(Either, [process.name for process in spec.processes])
        self.whole = self.ways(expression) if expression is not None else [Way((), [])]
        operands = [(self.operand(clause.a), self.operand(clause.b)) for clause in spec.clauses]
        related = {name for clause in spec.relations for name in (clause.a, clause.b)}
        for process in spec.processes:
            if process.name in related or process.name not in self.processes:
                self.operand(process.name)
        operands += [(self.operand(clause.a), self.operand(clause.b)) for clause in spec.relations]
        self.clauses = [*spec.clauses, *spec.relations]
        self.operands = operands

    def new_slot(self, name):
        self.processes.append(name)
        return len(self.processes) - 1

    def operand(self, expression):
        if not isinstance(expression, str):
            return self.ways(expression)
        if self.spec.process(expression).absent:
            return [single(ABSENT)]
        if expression not in self.bare:
            self.bare[expression] = self.new_slot(expression)
        return [single(self.bare[expression])]

    def ways(self, expression):
        if isinstance(expression, str):
            return [single(self.new_slot(expression))]
        if isinstance(expression, Repeat):
            body, times = expression
            return self.ways(body if times == 1 else Sequence(Repeat(body, times - 1), body))
        if isinstance(expression, Within):
            return [way._replace(conditions=way.conditions + lasting_at_most(way.slots, expression.limit))
                    for way in self.ways(expression.body)]
        lefts, rights = self.ways(expression.left), self.ways(expression.right)
        if isinstance(expression, Either):
            return lefts + rights

        def follows(a, b):
            return a[1] <= b[0] and (expression.valid is None or b[0] // 2 - a[1] // 2 <= expression.valid)

        def combine(left, right):
            slots, conditions = left.slots + right.slots, left.conditions + right.conditions
            if isinstance(expression, Both):
                return Way(slots, conditions, left.firsts + right.firsts, left.lasts + right.lasts)
            conditions.append(relating(left, right, follows, [expression.valid]))
            return Way(slots, conditions, left.firsts, right.lasts)
        return [combine(left, right) for left in lefts for right in rights]

    def joins(self):
        """For each combination of alternatives: its Way, and each clause with those of its operands."""
        for whole, *pairs in itertools.product(self.whole, *(itertools.product(*pair) for pair in self.operands)):
            ways = [whole, *itertools.chain(*pairs)]
            slots = tuple(sorted({*self.bare.values(), *(slot for way in ways for slot in way.slots)} - {ABSENT}))
            conditions = [condition for way in ways for condition in way.conditions]
            if self.spec.within is not None:
                conditions += lasting_at_most(slots, self.spec.within)
            yield Way(slots, conditions), [(clause, *pair) for clause, pair in zip(self.clauses, pairs)]


class Join:
    """One combination of alternatives, for one key."""

    def __init__(self, layout, way, clauses, intervals, as_of):
        self.processes, self.slots, self.intervals, self.as_of = layout.processes, way.slots, intervals, as_of
        self.judge = Judge()
        self.conditions = list(way.conditions)
        self.picks = {}
        self.absences = {process.name: [] for process in layout.spec.processes if process.absent}
        self.picked = {}
        for clause, a, b in clauses:
            condition = clause_condition(clause, a, b)
            if ABSENT in condition.slots:
                self.absences[clause.a if ABSENT in a.slots else clause.b].append(condition)
            else:
                self.conditions.append(condition)
            if clause.pick:
                self.picks[condition.test] = clause

    def future(self):
        """Whatever a row after as_of could be."""
        return [instant(self.as_of + 1, INFINITY), period(self.as_of + 1, INFINITY - 1, self.as_of + 2, INFINITY)]

    def picks_it(self, clause, condition, places, spans):
        """Whether the interval in b's slot is the one that counts."""
        *a, slot = condition.slots
        taken = {places[other] for other in a if other != ABSENT and self.processes[other] == clause.b}
        question = condition.test, *(places[other] for other in a)
        if question not in self.picked:
            def verdict(span):
                return self.judge.one(condition, {**spans, slot: span})
            ranked = sorted(enumerate(self.intervals[clause.b]), reverse=clause.pick == "last", key=lambda item: (
                item[1].span.start_order, item[1].span.end_order, id_order(item[1].id), item[0]))
            place = next((place for place, interval in ranked if not interval.doubtful and place not in taken
                          and verdict(interval.span) == YES), None)
            self.picked[question] = place
        return self.picked[question] == places[slot]

    def passes_picks(self, conditions, places, spans):
        return all(self.picks_it(self.picks[condition.test], condition, places, spans)
                   for condition in conditions if condition.test in self.picks)

    def objections(self, name, places, spans):
        """What the intervals of an absent process make of a solution: NO, MAYBE or PENDING for each that matters."""
        conditions = self.absences[name]
        for place, interval in enumerate(self.intervals[name]):
            more = {**spans, ABSENT: interval.span}
            match = self.judge.together(conditions, more)
            if match == NO or not self.passes_picks(conditions, {**places, ABSENT: place}, more):
                continue
            if match == YES and not interval.doubtful:
                yield NO
            else:
                yield PENDING if self.as_of is not None and interval.span.is_ongoing else MAYBE
        if self.as_of is not None and any(
                self.judge.together(conditions, {**spans, ABSENT: span}) != NO for span in self.future()):
            yield PENDING

    def verdicts(self, places, spans):
        """The set of all that speaks against a candidate."""
        if not self.passes_picks(self.conditions, places, spans):
            return {NO}
        found = {self.judge.together(self.conditions, spans)} - {YES}
        found |= {MAYBE for slot, place in places.items() if self.intervals[self.processes[slot]][place].doubtful}
        for name in self.absences:
            if NO not in found:
                found.update(self.objections(name, places, spans))
        return found

    def solve(self, places, spans):
        """Yields what speaks against each solution, and its intervals' places by slot."""
        if len(places) == len(self.slots):
            doubts = self.verdicts(places, spans)
            if NO not in doubts:
                yield doubts, places
            return
        slot = self.slots[len(places)]
        name = self.processes[slot]
        taken = {place for other, place in places.items() if self.processes[other] == name}
        due = [condition for condition in self.conditions if max(condition.slots) == slot]
        for place, interval in enumerate(self.intervals[name]):
            more = {**spans, slot: interval.span}
            if place not in taken and all(self.judge.one(condition, more) != NO for condition in due):
                yield from self.solve({**places, slot: place}, more)


def containing(intervals):
    """Their hull. As a period leaves out its end, it goes a microsecond past an instant."""
    span = hull([interval.span for interval in intervals])
    for inner in [interval.span for interval in intervals if interval.ends_in_instant and not span.is_instant]:
        span = span._replace(end_lo=max(span.end_lo, plus(inner.end_lo, 1)),
                             end_hi=max(span.end_hi, plus(inner.end_hi, 1)))
    return span


def solutions_of_key(layout, intervals, as_of):
    """Every `yes` and `maybe` in order, each with the intervals that it uses, what speaks against it, and its end."""
    found = []
    for way, clauses in layout.joins():
        for doubts, places in Join(layout, way, clauses, intervals, as_of).solve({}, {}):
            slots = [intervals[name][places[slot]] if slot in places else None
                     for slot, name in enumerate(layout.processes)]
            spans = [interval.span for interval in slots if interval]
            end = max(span.end_order[0] for span in spans), max(span.end_lo for span in spans)
            order = [(0, interval.span.end_order, interval.span.start_order, id_order(interval.id))
                     if interval else (1,) for interval in slots]
            solution = Solution(containing([interval for interval in slots if interval]),
                                tuple(interval and containing([interval]) for interval in slots),
                                tuple(None if not interval or interval.id is None else str(interval.id)
                                      for interval in slots), "maybe" if doubts else "yes")
            uses = {(layout.processes[slot], place) for slot, place in places.items()}
            found.append(((end, order, sorted(places.items())), solution, uses, doubts, hull(spans).end_hi))
    found.sort(key=lambda item: item[0])
    return [item[1:] for item in found]


class Answer:
    """All that a spec finds in a log, from which `select` takes what a call of predrel.detect returns."""

    def __init__(self, spec, rows, as_of=None):
        layout = Layout(spec)
        streams = {process.name: shaping.intervals(spec, process, rows, as_of) for process in spec.processes}
        keyed = [process.name for process in spec.processes if process.keyed]
        self.as_of = as_of
        self.found = {}
        for key in {key for name in keyed for key in streams[name]} if keyed else [None]:
            intervals = {name: by_key.get(key if name in keyed else None, []) for name, by_key in streams.items()}
            self.found[None if key is None else str(key)] = solutions_of_key(layout, intervals, as_of)

    def select(self, mode="all", since=None, until=None, keys=None, maybe=False):
        """A dict from each key that has solutions to the list of them."""
        result = {}
        for key, found in self.found.items():
            if keys is not None and key not in keys:
                continue
            used, reserved = set(), set()
            for solution, uses, doubts, end in found:
                if (since is not None and end < since) or (until is not None and end >= until):
                    continue
                if not maybe and (MAYBE in doubts or (doubts and mode == "all")):
                    continue
                if mode != "all" and (used & uses or (self.as_of is not None and end > self.as_of)):
                    continue
                if mode != "all" and (PENDING in doubts or reserved & uses):
                    reserved |= uses
                else:
                    result.setdefault(key, []).append(solution)
                    used |= uses
                if mode == "first":
                    break
        return result
