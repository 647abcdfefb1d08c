"""Inputs and patterns on which a naive detector is quadratic or exponential."""
from bench import measure
from bench.measure import INTERVALS, PATTERNS, READINGS, detect, ms, race_queries, ratio

SIX = "overlaps|starts|during|finishes|equals|overlapped_by"
TABLES = """
CREATE TABLE short_keys AS SELECT room, sensor, to_timestamp(i) AS at, random() AS value
FROM generate_series(1, 5) i, generate_series(1, 100000) room, generate_series(1, 2) sensor;

CREATE TABLE one_long AS SELECT sensor, min(t0) - interval '1 s' AS t0, max(t1) + interval '1 s' AS t1
FROM iv WHERE sensor = 1 GROUP BY sensor UNION ALL TABLE iv;

-- In no_end, every s1 precedes every later s2, and no s3 is ever inside an s2.
CREATE TABLE no_end AS SELECT sensor, to_timestamp(10 * i + 3 * sensor) AS t0,
                              to_timestamp(10 * i + 3 * sensor + 2) AS t1
FROM generate_series(1, 333334) i, generate_series(1, 3) sensor;
"""
CHAIN = """
CREATE TABLE chain{0} AS SELECT sensor, to_timestamp(at) AS t0, to_timestamp(at + 25 + random() * 10) AS t1
FROM (SELECT sensor, 40 * i + random() * 5 AS at
      FROM generate_series(1, 1000000 / {0}) i, generate_series(1, {0}) sensor) s
"""


def main():
    sql = measure.connect(measure.workload(1))
    sql("SELECT setseed(0.42);" + TABLES)
    shapes = [
        ("100,000 short keys", "s1 intersects s2", {**READINGS, "source": "short_keys"}, "as_of => now()"),
        ("one very long interval", PATTERNS["chain"], {**INTERVALS, "source": "one_long"}, ""),
        ("one very long interval that all are inside", "s1 contains s3", {**INTERVALS, "source": "one_long"}, ""),
        ("unbounded `precedes`, `first`", "s1 precedes s2", INTERVALS, "'first'"),
        ("unbounded `precedes`, `each`", "s1 precedes s2", INTERVALS, "'each'"),
        ("no solution, but 5·10¹⁰ pairs", "s1 precedes s2 and s2 contains s3", {**INTERVALS, "source": "no_end"}, ""),
    ]
    for count in 4, 8, 16, 24:
        sql(CHAIN.format(count))
        shapes.append(
            (
                f"chain of {count}, six relations a pair",
                ", ".join(f"s{n} {SIX} s{n + 1}" for n in range(1, count)),
                {**INTERVALS, "source": f"chain{count}"},
                "",
            )
        )
    sql("VACUUM ANALYZE")

    row = measure.table("Hard shapes, 1 million rows each", "shape", "solutions", "time", "to the floor")
    for title, pattern, columns, arguments in shapes:
        measure.store_spec(sql, "shape", pattern, columns)
        scan = (
            measure.floor("readings" if "holds" in columns else "chain").rsplit("FROM", 1)[0]
            + f"FROM {columns['source']}"
        )
        (base, _), (ours, count) = race_queries(sql, scan, detect("shape", arguments), repeats=3)
        row(title, count, ms(ours), ratio(ours, base))
