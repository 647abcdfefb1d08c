"""predrel's functions, each computed afresh from all the states and samples of its argument, a world.Track."""
import datetime
import math
import statistics

from oracle.values.formula import timestamp
from oracle.values.moments import EPSILON, SECOND, without_epsilon

# Monday 2001-01-01, in seconds after the epoch.
ORIGIN = 978307200
AGGREGATES = {"count": len, "sum": math.fsum, "avg": statistics.fmean, "min": min, "max": max,
              "stddev": statistics.stdev}


def aggregate(function, track, start, end):
    """Over the samples, or the starts of intervals, in the moments [start, end)."""
    if track.samples is None:
        return sum(start <= interval.start < end for interval in track.intervals)
    values = [value for moment, value in track.samples if start <= moment < end]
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
        return aggregate(call.function, track, moment - call.seconds * SECOND + EPSILON, moment + EPSILON)
    sampled = sorted({time for time, _ in track.samples if time <= moment}, reverse=True)
    back = call.back or 1
    if len(sampled) <= back or any(track.at(time) is None for time in moments if sampled[back] <= time <= moment):
        return None
    before = track.at(sampled[back])
    if call.function == "prev":
        return before
    seconds = sampled[0] // SECOND - sampled[1] // SECOND
    return (track.at(moment) - before) / seconds if seconds else None


def increase(values):
    known = [value for value in values if value is not None]
    return math.fsum(b - a if b >= a else b for a, b in zip(known, known[1:])) if known else None


def over_interval(call, track, start, end, decided, moments):
    """A function of a measure, over the moments [start, end). From `decided` on, states are not known."""
    covered = [moment for moment in moments if start <= moment < end]
    # The state just after a second lasts for that whole second.
    seconds = [moment for moment in covered if moment % SECOND == EPSILON]
    if call.function == "duration":
        return datetime.timedelta(seconds=sum(track is None or track.at(moment) is True for moment in seconds))
    if call.function in AGGREGATES:
        return aggregate(call.function, track, start, end)
    with_end = [track.at(moment) for moment in moments if start <= moment <= without_epsilon(end) and moment < decided]
    if call.function in ("at_start", "at_end"):
        return with_end[0 if call.function == "at_start" else -1] if with_end else None
    if call.function == "increase":
        return increase(with_end)
    values = [track.at(moment) for moment in covered if track.at(moment) is not None]
    lasting = [track.at(moment) for moment in seconds if track.at(moment) is not None]
    if not values:
        return None
    return {"time_min": min(values), "time_max": max(values), "integral": math.fsum(lasting),
            "time_avg": statistics.fmean(lasting) if lasting else values[-1]}[call.function]
