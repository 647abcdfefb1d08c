"""Fleets by brute force. All times are whole seconds, and it works out each second by itself."""
import dataclasses
import json
import statistics
from fractions import Fraction

SILENCE = 7


def percentile(values, fraction):
    place = fraction * (len(values) - 1)
    below, above = (sorted(values)[rank] for rank in (int(place), min(int(place) + 1, len(values) - 1)))
    return below + (place - int(place)) * (above - below)


AGGREGATES = {
    "avg({})": statistics.mean, "sum({})": sum, "min({})": min, "max({})": max, "median({})": statistics.median,
    "percentile({}, 0.75)": lambda values: percentile(values, Fraction(3, 4)), "count({})": len,
    "stddev({})": lambda values: statistics.stdev(values) if len(values) > 1 else None}


@dataclasses.dataclass
class Fleet:
    rows: dict  # By key and tag, this has the value at each time of a row. None is a NaN.
    assets: dict  # By key, this has the station and the limit.
    has_silence: bool

    def first(self, key, tags):
        return min((time for tag in tags for time in self.rows[key][tag]), default=None)

    def has_begun(self, key, tags, time):
        return self.first(key, tags) is not None and self.first(key, tags) <= time

    def value(self, key, tag, time):
        latest = max((at for at in self.rows[key][tag] if at <= time), default=None)
        if latest is None or (self.has_silence and time - latest >= SILENCE):
            return None
        return self.rows[key][tag][latest]

    def limit(self, key):
        return self.assets.get(key, (None, None))[1]

    def group(self, key, is_partitioned):
        return self.assets.get(key, (None, None))[0] if is_partitioned else None


def apply(function, *values):
    return None if None in values else function(*values)


def samples_since(fleet, key, time, length):
    return [value for at, value in fleet.rows[key]["x"].items() if time - length < at <= time and value is not None]


# By the text of an argument: the tags that it uses, and its value.
ARGUMENTS = {
    "x": ("x", lambda fleet, key, time: fleet.value(key, "x", time)),
    "x + y": ("xy", lambda fleet, key, time: apply(lambda x, y: x + y, *(fleet.value(key, tag, time) for tag in "xy"))),
    "x - hi": ("x", lambda fleet, key, time:
               apply(lambda x, hi: x - hi, fleet.value(key, "x", time), fleet.limit(key))),
    "sum(x, '5 s')": ("x", lambda fleet, key, time:
                      sum(found) if (found := samples_since(fleet, key, time, 5)) else None),
    "(y > 4)::int": ("y", lambda fleet, key, time: apply(lambda y: int(y > 4), fleet.value(key, "y", time))),
}


@dataclasses.dataclass
class Rule:
    aggregate: str
    argument: str
    is_filtered: bool
    is_partitioned: bool
    is_of_group: bool
    is_named: bool
    is_below: bool
    offset: Fraction

    @classmethod
    def random(cls, chance):
        return cls(chance.choice(list(AGGREGATES)), chance.choice(list(ARGUMENTS) + ["x"] * 3),
                   *(chance.random() < share for share in (0.25, 0.6, 0.3, 0.3, 0.5)),
                   chance.randrange(-3, 6) + Fraction(1, 1024))

    def processes(self):
        call = (self.aggregate.format(self.argument) + " FILTER (WHERE y < 7)" * self.is_filtered +
                " OVER (" + "PARTITION BY station" * self.is_partitioned + ")")
        return {**({"figure": call} if self.is_named else {}),
                "alarm": f"{'figure' if self.is_named else call} {'<' if self.is_below else '>'} "
                         f"{'x + ' * (not self.is_of_group)}{float(self.offset)}"}

    def definition(self, has_silence):
        silence = {"max_silence": f"{SILENCE} s"} if has_silence else {}
        return json.dumps({"source": "log", "stamp": "at", "key": "unit", "process": "tag", "value": "value",
                           "assets": {"source": "asset", "key": "id"},
                           "processes": {"x": silence, "y": silence, **self.processes()}})

    def figure(self, fleet, group, time):
        """Returns whether a key of the group has begun, and the aggregate."""
        tags, value_of = ARGUMENTS[self.argument]
        keys = [key for key in fleet.rows if fleet.group(key, self.is_partitioned) == group and
                fleet.has_begun(key, tags + "y" * self.is_filtered, time)]
        values = [value_of(fleet, key, time) for key in keys
                  if not self.is_filtered or apply(lambda y: y < 7, fleet.value(key, "y", time))]
        values = [Fraction(value) for value in values if value is not None]
        has_value = values or (keys and self.aggregate == "count({})")
        return bool(keys), AGGREGATES[self.aggregate](values) if has_value else None

    def episodes(self, fleet, end):
        found = []
        groups = {fleet.group(key, self.is_partitioned) for key in fleet.rows}
        figures = {(group, time): self.figure(fleet, group, time) for group in groups for time in range(end + 1)}
        for subject in groups if self.is_of_group else fleet.rows:
            start = None
            for time in range(end + 1):
                _, figure = figures[subject if self.is_of_group else fleet.group(subject, self.is_partitioned), time]
                base = 0 if self.is_of_group else fleet.value(subject, "x", time)
                holds = apply(lambda figure, base: (figure < base + self.offset) == self.is_below, figure, base)
                if holds and start is None:
                    start = time
                elif not holds and start is not None:
                    found.append((subject, start, time))
                    start = None
            if start is not None:
                found.append((subject, start, None))
        return found
