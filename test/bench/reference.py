"""detect beside a bare scan, expert SQL and DuckDB; and with uncertain clocks."""
import re
import shutil
import statistics

from support import harness
from bench import measure
from bench.measure import BASELINES, INTERVALS, PATTERNS, detect, floor, ms, race_queries, ratio


def duckdb_times(sql):
    """By query: the median seconds, and the count."""
    if not shutil.which("duckdb"):
        print("\nDuckDB is skipped: there is no duckdb on the PATH. conda-forge has it as duckdb-cli.")
        return {}
    script = "SET threads = 1; SET memory_limit = '4GB';\n"
    for table in "iv", "reading":
        file = harness.SCRATCH / f"{table}.csv"
        with file.open("w") as output:
            sql.cursor.copy_expert(f"COPY {table} TO STDOUT (FORMAT csv, HEADER)", output)
        script += f"CREATE TABLE {table} AS FROM '{file}';\n"
    queries = {name: re.sub(r"\bat\b", '"at"', BASELINES[name]) for name in PATTERNS} | measure.named_queries(
        "duckdb.sql"
    )
    script += ".timer on\n" + "".join(f"{query};\n" * measure.REPEATS for query in queries.values())
    runs = re.findall(
        r"^(\d+)\nRun Time \(s\): real (\S+)", harness.run("duckdb", "-csv", "-noheader", input=script), re.M
    )
    groups = (runs[first:first + measure.REPEATS] for first in range(0, len(runs), measure.REPEATS))
    return {
        name: (statistics.median(float(seconds) for _, seconds in group), int(group[0][0]))
        for name, group in zip(queries, groups, strict=True)
    }


def main():
    sql = measure.connect(measure.workload(1))
    duckdb = duckdb_times(sql)
    row = measure.table(
        "1 million rows, one thread, as multiples of the floor",
        "query",
        "solutions",
        "floor",
        "`detect`",
        "expert SQL",
        "DuckDB",
    )
    for name in PATTERNS:
        (base, _), (ours, count), (plain, expected) = race_queries(sql, floor(name), detect(name), BASELINES[name])
        assert count == expected == duckdb.get(name, (0, count))[1], name
        row(
            name,
            count,
            ms(base),
            ratio(ours, base),
            ratio(plain, base),
            ratio(duckdb[name][0], base) if duckdb else "-",
        )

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
