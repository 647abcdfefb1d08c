"""Servers, workloads, timing and tables for the parts of the benchmark."""
import functools
import os
import pathlib
import re
import shutil
import statistics
import threading
import time

from support import harness, timescale

HERE = pathlib.Path(__file__).parent
REPEATS = 7
# For what takes seconds, and has no target.
FEW_REPEATS = 2
PATTERNS = {
    "chain": "s1 overlaps s2 and s2 contains s3 and s1 precedes s3",
    "clique": ", ".join(f"s{a} intersects s{b}" for a in range(1, 5) for b in range(a + 1, 5)),
    "readings": "s1 overlaps s2 and s2 intersects s3",
}
INTERVALS = {"source": "iv", "stamp": "t0", "finish": "t1"}
READINGS = {"source": "reading", "stamp": "at", "holds": "value > 0.5", "key": "room"}
SETTINGS = {
    "shared_buffers": "2GB",
    "max_wal_size": "8GB",
    "checkpoint_timeout": "1h",
    "autovacuum": "off",
    "wal_level": "replica",
    "work_mem": "64MB",
    "max_parallel_workers_per_gather": 0,
    "jit": "off",
}


def named_queries(file):
    """The statements of a file, each by the first word of the comment above it."""
    return dict(re.findall(r"^-- (\w+).*\n([^-\n][^;]*);", (HERE / file).read_text(), re.MULTILINE))


BASELINES = named_queries("baselines.sql")


def floor(name):
    return BASELINES["floor_reading" if name == "readings" else "floor_iv"]


def detect(name, arguments=""):
    return f"SELECT count(*) FROM predrel.detect('{name}'{arguments and ', '}{arguments})"


def describe_machine():
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    return f"{harness.pg_config('version')}, {os.cpu_count()} cores, {model[1] if model else 'unknown processor'}"


@functools.cache
def server(name="main"):
    found = harness.MAIN if name == "main" else harness.Server(name).start()
    admin = found.connect("postgres", harness.SUPERUSER)
    for setting, value in SETTINGS.items():
        admin(f"ALTER SYSTEM SET {setting} = '{value}'")
    admin.close()
    found.stop()
    return timescale.start(found) if name == "timescale" else found.start()


def connect(database, on="main"):
    sql = server(on).connect(database, harness.SUPERUSER)
    sql("SET statement_timeout = '10 min'")
    return sql


def new_database(name, on="main"):
    server(on).create_database(name)
    return connect(name, on)


def store_spec(sql, name, pattern, columns, **options):
    """Its processes are s1, s2 and so on: the rows with that number in the column `sensor`."""
    sql("DELETE FROM predrel.spec WHERE name = %s", name)
    sql("INSERT INTO predrel.spec(name, pattern) VALUES (%s, %s)", name, pattern)
    for sensor in sorted(set(map(int, re.findall(r"\bs(\d+)", pattern)))):
        row = {"spec": name, "name": f"s{sensor}", "filter": f"sensor = {sensor}", **columns, **options}
        sql(f"INSERT INTO predrel.process({', '.join(row)}) VALUES %s", tuple(row.values()))


@functools.cache
def workload(millions, on="main"):
    """The name of a database with the tables of workload.sql, and a spec for each pattern."""
    name = f"workload{millions:g}".replace(".", "_")
    sql = new_database(name, on)
    harness.run(
        "psql", "-Xq", "-h", server(on).socket, "-v", f"n={round(millions * 250000)}", "-f", HERE / "workload.sql", name
    )
    for spec, pattern in PATTERNS.items():
        store_spec(sql, spec, pattern, READINGS if spec == "readings" else INTERVALS)
    sql("CHECKPOINT")
    sql.close()
    return name


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def typical(rounds):
    """A figure for each place in the rounds. The machine's speed drifts, so each is compared within its round."""
    base = statistics.median(figures[0] for figures in rounds)
    return [base * statistics.median(figures[place] / figures[0] for figures in rounds)
            for place in range(len(rounds[0]))]


def race(*works, repeats=REPEATS):
    """The typical seconds and the result of each. They take turns, after one round to warm up."""
    rounds = [[timed(work) for work in works] for _ in range(repeats + 1)][1:]
    return list(zip(typical([[seconds for seconds, _ in runs] for runs in rounds]),
                    (result for _, result in rounds[0])))


def race_queries(sql, *queries, repeats=REPEATS):
    return race(*(functools.partial(sql.value, query) for query in queries), repeats=repeats)


def duckdb_times(sql, tables, queries, repeats=3):
    """By query: the median seconds, and the count. `tables` says what to copy under each name."""
    if not shutil.which("duckdb"):
        print("\nDuckDB is skipped: there is no duckdb on the PATH. conda-forge has it as duckdb-cli.")
        return {}
    script = "SET threads = 1; SET memory_limit = '4GB';\n"
    for table, source in tables.items():
        file = harness.SCRATCH / f"{table}.csv"
        with file.open("w") as output:
            sql.cursor.copy_expert(f"COPY {source} TO STDOUT (FORMAT csv, HEADER)", output)
        script += f"CREATE TABLE {table} AS FROM '{file}';\n"
    script += ".timer on\n" + "".join(f"{query};\n" * repeats for query in queries.values())
    runs = re.findall(
        r"^(\d+)\nRun Time \(s\): real (\S+)", harness.run("duckdb", "-csv", "-noheader", input=script), re.M
    )
    groups = (runs[first:first + repeats] for first in range(0, len(runs), repeats))
    return {
        name: (statistics.median(float(seconds) for _, seconds in group), int(group[0][0]))
        for name, group in zip(queries, groups, strict=True)
    }


def peak_megabytes(database, query):
    """How far the private memory of a new backend grows, sampled every millisecond."""
    sql = connect(database)
    status = pathlib.Path(f"/proc/{sql.value('SELECT pg_backend_pid()')}/status")
    sql("SELECT predrel.validate('chain')")

    def kilobytes():
        return int(re.search(r"RssAnon:\s*(\d+)", status.read_text())[1])

    before = peak = kilobytes()
    thread = threading.Thread(target=sql, args=[query])
    thread.start()
    while thread.is_alive():
        peak = max(peak, kilobytes())
        time.sleep(0.001)
    sql.close()
    return (peak - before) / 1024


def ms(seconds):
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def ratio(seconds, base):
    return f"{seconds / base:.{2 if seconds < 10 * base else 0}f}"


def table(title, *columns):
    """Prints the head, and returns the function that prints a row."""

    def row(*cells):
        print("| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else cell for cell in cells) + " |", flush=True)

    print(f"\n{title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))
    return row
