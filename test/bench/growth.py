"""More rows, less memory, and another order."""
from bench import measure, other_forms
from bench.measure import INTERVALS, PATTERNS, READINGS, detect, floor, race_queries, ratio

LITTLE = "SET work_mem = '4MB'; "


def main():
    small, large = (measure.connect(measure.workload(millions)) for millions in (1, 10))
    row = measure.table(
        "From 1 to 10 million rows, with work_mem at 4 MB",
        "query",
        "1 million, to the floor",
        "10 million, to the floor",
        "growth",
        "peak memory",
    )
    for name in PATTERNS:
        times = [seconds for sql in (small, large)
                 for seconds, _ in race_queries(sql, LITTLE + floor(name), detect(name))]
        row(
            name,
            ratio(times[1], times[0]),
            ratio(times[3], times[2]),
            f"{times[3] / times[1]:.1f}",
            f"{measure.peak_megabytes('workload10', LITTLE + detect(name)):.1f} MB",
        )

    row = measure.table(
        "Shuffled rows, with work_mem at 4 MB",
        "query",
        "1 million, to the floor",
        "10 million, to the floor",
        "peak memory",
    )
    for sql in small, large:
        for table in "iv", "reading":
            sql(f"CREATE UNLOGGED TABLE shuffled_{table} AS SELECT * FROM {table} ORDER BY random()")
            sql(f"VACUUM ANALYZE shuffled_{table}")
    for name, pattern in PATTERNS.items():
        columns = READINGS if name == "readings" else INTERVALS
        ratios = []
        for sql in small, large:
            measure.store_spec(sql, "shuffled", pattern, columns, source=f"shuffled_{columns['source']}")
            (base, _), (ours, count) = race_queries(
                sql, floor(name).replace("FROM ", "FROM shuffled_"), detect("shuffled"), repeats=3
            )
            assert count == sql.value(detect(name))
            ratios.append(ratio(ours, base))
        row(name, *ratios, f"{measure.peak_megabytes('workload10', LITTLE + detect('shuffled')):.1f} MB")

    for sql in small, large:
        sql("DROP TABLE shuffled_iv, shuffled_reading")
    row = measure.table("The readings in other forms: 10 million, with work_mem at 4 MB", "query", "to the floor")
    other_forms.prepare(large)
    for name, (base, query, _) in other_forms.QUERIES.items():
        (base, _), (ours, _) = race_queries(large, base, query, repeats=3)
        row(name, ratio(ours, base))
