"""Reads rows of predrel.episodes into the oracle's form, and compares them."""
import datetime
import itertools
import json
import math
import re

from oracle.values.formula import is_nan, timestamp
from oracle.values.model import Slot, Solution

# An interval in style `postgres`.
INTERVAL = re.compile(r"(?:([-+]?\d+) days? ?)?(?:([-+]?)(\d+):(\d\d):(\d\d(?:\.\d+)?))?")


def seconds(time):
    """After the epoch. Takes a datetime with its zone, ISO 8601 text, or seconds."""
    if isinstance(time, str):
        time = datetime.datetime.fromisoformat(time)
    if isinstance(time, datetime.datetime):
        return (time - timestamp(0)).total_seconds()
    return None if time is None else float(time)


def plain(value):
    """Undoes the texts that JSON needs. The generator's labels look like none of them."""
    if value in ("NaN", "Infinity", "-Infinity"):
        return float(value)
    match = isinstance(value, str) and value and INTERVAL.fullmatch(value)
    if not match:
        return value
    days, sign, hours, minutes, rest = (part or "0" for part in match.groups())
    clock = datetime.timedelta(hours=int(hours), minutes=int(minutes), seconds=float(rest))
    return datetime.timedelta(days=int(days)) + (-clock if sign == "-" else clock)


def slot_from(fields):
    measures = {name: plain(value) for name, value in fields.items() if name not in Slot._fields[:4]}
    return Slot(seconds(fields["start"]), seconds(fields["finish"]), fields.get("id"), plain(fields.get("value")),
                measures)


def from_row(key, start, finish, slots):
    """`slots` is JSON text, or what a driver has made of it."""
    slots = json.loads(slots) if isinstance(slots, str) else slots
    return Solution(key, seconds(start), seconds(finish),
                    {name: None if fields is None else slot_from(fields) for name, fields in slots.items()})


def same_value(a, b, tolerance):
    if not all(type(value) in (int, float) for value in (a, b)):
        return type(a) is type(b) and a == b
    return (is_nan(a) and is_nan(b)) or math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)


def same_slot(a, b, tolerance):
    if a is None or b is None:
        return a is b
    return (a[:3] == b[:3] and same_value(a.value, b.value, tolerance) and a.measures.keys() == b.measures.keys()
            and all(same_value(a.measures[name], b.measures[name], tolerance) for name in a.measures))


def same(a, b, tolerance=1e-9):
    """Times must be equal. Only values and measures get the tolerance."""
    return (a[:3] == b[:3] and a.slots.keys() == b.slots.keys()
            and all(same_slot(a.slots[name], b.slots[name], tolerance) for name in a.slots))


def difference(found, expected, ordered=True, tolerance=1e-9):
    """None if two lists of solutions agree, and otherwise the first difference in words. Keys can come in any order.
    Without ids the order of repeated rows is free, so `ordered` can be turned off."""
    for key in sorted({solution.key for solution in (*found, *expected)}, key=str):
        got, wanted = ([solution for solution in solutions if solution.key == key] for solutions in (found, expected))
        heading = f"key {key} has {len(got)} rows and should have {len(wanted)}"
        if ordered:
            for place, (a, b) in enumerate(itertools.zip_longest(got, wanted)):
                if a is None or b is None or not same(a, b, tolerance):
                    return f"{heading}; row {place}\n  is        {a}\n  should be {b}"
            continue
        for b in wanted:
            place = next((place for place, a in enumerate(got) if same(a, b, tolerance)), None)
            if place is None:
                return f"{heading}; it lacks\n  {b}"
            del got[place]
        if got:
            return f"{heading}; it should not have\n  {got[0]}"
    return None
