"""Measures, a formula and a window: episodes beside a bare scan and expert SQL, and on ten times the rows."""
import json
import math
import os

from bench import measure
from bench.growth import LITTLE
from bench.measure import BASELINES, ms, race, ratio

# PREDREL_MILLIONS=0.02 gives a quick trial.
SMALL = float(os.environ.get("PREDREL_MILLIONS", "1"))
FLOOR = measure.floor("readings")
TARGET = 1.0


def signal(sensor):
    return {"filter": f"sensor = {sensor}", "value": "value"}


PROCESSES = {
    "measures": {
        "s2": signal(2),
        "s3": signal(3),
        "high": {"filter": "sensor = 1", "holds": "value > 0.5",
                 "measures": {"peak": "max(s2)", "area": "integral(s3)"}},
    },
    "formula": {"s1": signal(1), "s2": signal(2), "high": {"formula": "s1 - s2 > 0.2", "min_duration": "5 s"}},
    "window": {"s1": signal(1), "high": "avg(s1, '30 s') > 0.6"},
}
EPISODES = {
    "measures": "SELECT count(*), sum((slots['high']['peak'])::float8), sum((slots['high']['area'])::float8) "
                "FROM predrel.episodes('measures')",
    "formula": "SELECT count(*) FROM predrel.episodes('formula')",
    "window": "SELECT count(*) FROM predrel.episodes('window')",
}


def prepare(millions):
    sql = measure.connect(measure.workload(millions))
    for name, processes in PROCESSES.items():
        definition = {"pattern": "high", "source": "reading", "stamp": "at", "key": "room", "processes": processes}
        sql("SELECT predrel.define(%s, %s)", name, json.dumps(definition))
    return sql


def race_rows(sql, *queries, **options):
    return race(*(lambda query=query: sql(query)[0] for query in queries), **options)


def main():
    small, large = prepare(SMALL), prepare(SMALL * 10)
    row = measure.table(f"{SMALL:g} million readings, one thread, as multiples of the floor",
                        "query", "episodes", "floor", "`episodes`", "target", "expert SQL")
    small("BEGIN; CREATE INDEX ON reading (room, sensor, at) INCLUDE (value)")
    for name, query in EPISODES.items():
        (base, _), (ours, answer) = race_rows(small, FLOOR, query)
        (its_base, _), (plain, expected) = race_rows(small, FLOOR, BASELINES[name], repeats=measure.FEW_REPEATS)
        assert all(math.isclose(a, b, rel_tol=0, abs_tol=0.001) for a, b in zip(answer, expected, strict=True)), (
            name, answer, expected)
        row(name, answer[0], ms(base), ratio(ours, base), f"{TARGET}", ratio(plain, its_base))
    # Only the expert SQL needs the index, and the other parts must not find it.
    small("ROLLBACK")

    row = measure.table("The same with other types of column, as multiples of the floor on that type",
                        "type", "floor", "readings", *EPISODES)
    for column_type in "float8", "real", "numeric(7, 4)":
        small(f"BEGIN; ALTER TABLE reading ALTER value TYPE {column_type}; ANALYZE reading")
        (base, _), *times = race_rows(small, FLOOR, measure.detect("readings"), *EPISODES.values())
        row(f"`{column_type}`", ms(base), *(ratio(time, base) for time, _ in times))
        small("ROLLBACK")

    row = measure.table(f"From {SMALL:g} to {SMALL * 10:g} million readings, with work_mem at 4 MB",
                        "query", "time", "to the floor", "growth", "peak memory")
    for sql in small, large:
        sql(LITTLE)
    for name, query in EPISODES.items():
        (base, _), (after, _), (before, _) = race(
            lambda: large(FLOOR), lambda: large(query), lambda: small(query), repeats=5)
        megabytes = measure.peak_megabytes(measure.workload(SMALL * 10), LITTLE + query)
        row(name, ms(after), ratio(after, base), f"{after / before:.1f}", f"{megabytes:.1f} MB")
