"""predrel's functions, each computed afresh from all the states and samples of its argument, a world.Track."""
import datetime
import math
import statistics

from oracle.values.formula import ORIGIN, timestamp
from oracle.values.moments import EPSILON, SECOND, without_epsilon

AGGREGATES = {"count": len, "sum": math.fsum, "avg": statistics.fmean, "min": min, "max": max,
              "stddev": statistics.stdev, "time_min": min, "time_max": max}


def aggregate(function, track, start, end, began):
    """Over the samples, or the starts of intervals, in the moments [start, end) of a time that `began` then."""
    if track.samples is None:
        return sum(start <= interval.start < end for interval in track.intervals)
    values = [value for moment, value in track.samples if start <= moment < end]
    if AGGREGATES[function] in (min, max) and not track.discrete and began < end and track.at(began) is not None:
        values.append(track.at(began))
    return None if len(values) < {"count": 0, "stddev": 2}.get(function, 1) else AGGREGATES[function](values)


def period(call, moment):
    second = moment // SECOND
    return timestamp(second - (second - (ORIGIN if call.origin is None else call.origin)) % call.seconds)


def at_moment(call, track, moment, moments):
    """A function of a formula."""
    if call.function == "ago":
        return track.at(moment - call.seconds * SECOND)
    if call.function == "active":
        return sum(interval.contains(moment) for interval in track.intervals)
    if call.function in AGGREGATES:
        began = moment - call.seconds * SECOND
        return aggregate(call.function, track, began + EPSILON, moment + EPSILON, began)
    sampled = sorted({time for time, _ in track.samples if time <= moment and track.at(time) is not None},
                     reverse=True)
    back = call.back or 1
    if len(sampled) <= back or track.at(moment) is None:
        return None
    if not track.discrete and any(track.at(time) is None for time in moments if sampled[back] <= time <= moment):
        return None
    before = track.at(sampled[back])
    if call.function == "prev":
        return before
    seconds = sampled[0] // SECOND - sampled[1] // SECOND
    return (track.at(moment) - before) / seconds if seconds else None


def rises(values, wrap):
    """One for each sample of a counter."""
    found = []
    for place, y in enumerate(values):
        before = values[place - 1] if place else y
        last = max((other for other in range(place) if values[other] != 0), default=place - 1)
        p = values[last] if place else y
        rise_before = next((rise for rise in reversed(found[:last + 1]) if rise > 0), 0)
        if not wrap and last < place - 1 and y >= 0.9 * p > 0 and rise_before < p / 10:
            found.append(y - p)
        elif y >= before or y >= 0.9 * before:
            found.append(y - before)
        else:
            found.append(y - before + wrap if wrap and before - y > wrap / 2 else y)
    return found


def increase(call, track, start, last):
    times = sorted({time for time, _ in track.samples if time <= last and track.at(time) is not None})
    return math.fsum(rise for time, rise in zip(times, rises([track.at(time) for time in times], call.wrap))
                     if time > start)


def over_interval(call, track, start, end, decided, moments):
    """A function of a measure, over the moments [start, end). From `decided` on, states are not known."""
    covered = [moment for moment in moments if start <= moment < end]
    # The state just after a second lasts for that whole second.
    seconds = [moment for moment in covered if moment % SECOND == EPSILON]
    if call.function == "duration":
        return datetime.timedelta(seconds=sum(track is None or track.at(moment) is True for moment in seconds))
    if call.function in AGGREGATES:
        return aggregate(call.function, track, start, end, start)
    with_end = [track.at(moment) for moment in moments if start <= moment <= without_epsilon(end) and moment < decided]
    if call.function in ("at_start", "at_end"):
        return with_end[0 if call.function == "at_start" else -1] if with_end else None
    if call.function == "increase":
        is_known = any(value is not None for value in with_end)
        return increase(call, track, start, min(without_epsilon(end), decided - EPSILON)) if is_known else None
    values = [track.at(moment) for moment in covered if track.at(moment) is not None]
    lasting = [track.at(moment) for moment in seconds if track.at(moment) is not None]
    if not values or track.discrete:
        return None
    return math.fsum(lasting) if call.function == "integral" else statistics.fmean(lasting) if lasting else values[-1]
