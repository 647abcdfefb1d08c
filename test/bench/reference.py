"""episodes and detect beside a bare scan, expert SQL and DuckDB; and with uncertain clocks."""
import re

from bench import measure, other_forms
from bench.measure import BASELINES, FEW_REPEATS, INTERVALS, PATTERNS, detect, floor, ms, race_queries, ratio

TARGETS = {"chain": 0.6, "clique": 1.3, "readings": 0.5}


def duckdb_times(sql):
    queries = {name: re.sub(r"\bat\b", '"at"', BASELINES[name]) for name in PATTERNS}
    return measure.duckdb_times(sql, {"iv": "iv", "reading": "reading"}, queries | measure.named_queries("duckdb.sql"))


def main():
    sql = measure.connect(measure.workload(1))
    duckdb = duckdb_times(sql)
    row = measure.table(
        "1 million rows, one thread, as multiples of the floor",
        "query",
        "solutions",
        "floor",
        "`episodes`",
        "target",
        "with `slots` read",
        "`detect`",
        "expert SQL",
        "DuckDB",
    )
    for name in PATTERNS:
        (base, _), (ours, count), (with_slots, _), (detected, _) = race_queries(
            sql, floor(name), *(f"SELECT count({column}) FROM predrel.episodes('{name}')"
                                for column in ("start", "slots")), detect(name))
        (its_base, _), (plain, expected) = race_queries(sql, floor(name), BASELINES[name], repeats=FEW_REPEATS)
        assert count == expected == duckdb.get(name, (0, count))[1], name
        row(
            name,
            count,
            ms(base),
            ratio(ours, base),
            f"{TARGETS[name]}",
            ratio(with_slots, base),
            ratio(detected, base),
            ratio(plain, its_base),
            ratio(duckdb[name][0], base) if duckdb else "-",
        )

    row = measure.table("The readings in other forms, as multiples of their floors", "query", "floor", "time", "target")
    other_forms.prepare(sql)
    for name, (base, query, target) in other_forms.QUERIES.items():
        (base, _), (ours, count) = race_queries(sql, base, query)
        assert count == sql.value(detect("readings")), name
        row(name, ms(base), ratio(ours, base), f"{target}")

    row = measure.table(
        "With a clock_error of half a second, as multiples of the exact query",
        "query",
        "yes",
        "time",
        "yes and maybe",
        "time",
    )
    for name in "chain", "clique":
        measure.store_spec(sql, "uncertain", PATTERNS[name], INTERVALS, clock_error="0.5 s")
        (exact, _), *runs = race_queries(sql, detect(name), detect("uncertain"), detect("uncertain", "maybe => true"))
        row(name, *(cell for seconds, count in runs for cell in (count, ratio(seconds, exact))))
