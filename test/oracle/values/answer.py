"""What predrel.episodes returns."""
import dataclasses

from oracle.model import id_order
from oracle.times import YES
from oracle.values import sources
from oracle.values.join import Join
from oracle.values.model import Slot, Solution
from oracle.values.moments import MICROSECOND, NEVER, SECOND
from oracle.values.world import World


def keys_of(spec, rows, as_of):
    return sorted({row.key for process in spec.processes if process.keyed
                   for row in sources.usable_rows(spec, process, rows, as_of)})


def filled(chosen):
    return [interval for interval in chosen.values() if interval]


def end_of(chosen):
    """The latest and the earliest that a solution's span can end."""
    return max(interval.bound for interval in filled(chosen)), max(interval.finish for interval in filled(chosen))


def order_of(chosen, slots):
    return end_of(chosen), [(0, chosen[name].bound, chosen[name].finish, chosen[name].start, id_order(chosen[name].id))
                            if chosen[name] else (1,) for name in slots]


def by_mode(candidates, mode, settled):
    """`candidates` are in order. A solution that isn't among them can end from `settled` on."""
    if mode == "all" or settled == NEVER:
        candidates = [(chosen, verdict) for chosen, verdict in candidates if verdict == YES]
    if mode == "all":
        return [chosen for chosen, _ in candidates]
    if settled != NEVER:
        # One that is ongoing may yet come before any that ends no sooner than it can.
        def earliest_place(candidate):
            latest, earliest = end_of(candidate[0])
            return (earliest, 0) if latest == NEVER else (latest, 1)
        candidates = sorted(candidates, key=earliest_place)
    returned, used, reserved = [], set(), set()
    for chosen, verdict in candidates[:1] if mode == "first" else candidates:
        intervals = set(filled(chosen))
        if intervals & used:
            continue
        if verdict != YES or intervals & reserved or (settled != NEVER and end_of(chosen)[0] >= settled):
            reserved |= intervals
        else:
            returned.append(chosen)
            used |= intervals
    return returned


def slot_of(interval):
    return Slot(interval.start // SECOND, None if interval.ongoing else interval.finish // SECOND,
                None if interval.id is None else str(interval.id), interval.value, interval.measures)


def solution_of(key, chosen, names):
    slots = {name: chosen[name] and slot_of(chosen[name]) for name in names}
    finishes = [slot.finish for slot in filled(slots)]
    return Solution(None if key is None else str(key), min(slot.start for slot in filled(slots)),
                    None if None in finishes else max(finishes), slots)


def last_row(spec, rows, key):
    return max((time // SECOND for process in spec.processes for row in sources.usable_rows(spec, process, rows, None)
                if not process.keyed or row.key == key for time in (row.stamp, row.finish) if time is not None),
               default=0)


def episodes(spec, rows, as_of=None, mode="all", process=None, now=None):
    """The solutions whose verdict is `yes`, key by key, each key's in order. With `now`, the log is current."""
    members = spec.members()
    if process is not None:
        members = [process]
        plain = [dataclasses.replace(other, absent=False, optional=False) for other in spec.processes]
        spec = dataclasses.replace(spec, processes=plain, clauses=(), alone=process, within=None)
    slots = [name for name in members if not spec.process(name).absent]
    solutions = []
    for key in keys_of(spec, rows, as_of) if any(map(spec.is_keyed, members)) else [None]:
        if now is not None:
            as_of = max(now, last_row(spec, rows, key))
        world = World(spec, rows, key, as_of, now is not None)
        tracks = {name: world.shaped(spec.process(name)) for name in members}
        for name in members if now is not None and now < as_of else ():
            if spec.process(name).absent or spec.process(name).optional:
                lead = sum(max(0, -(other.shift_start or 0), -(other.shift_end or 0)) for other in spec.processes)
                tracks[name].unseen_start = min(tracks[name].unseen_start, (now - lead) * SECOND + MICROSECOND)
        candidates = sorted(Join(spec, tracks, as_of is not None).candidates(),
                            key=lambda candidate: order_of(candidate[0], slots))
        settled = NEVER if as_of is None else min(as_of * SECOND + MICROSECOND,
                                                  *(tracks[name].unseen_end for name in slots))
        solutions += [solution_of(key, chosen, slots) for chosen in by_mode(candidates, mode, settled)]
    return solutions
