"""Writes to a monitored table, against the same table without a monitor."""
import re
import statistics

from support import harness
from bench import measure
from bench.measure import PATTERNS, READINGS, ms, ratio

COLUMNS = "room int, sensor int, at timestamptz, value float8"
MONITORS = {"none": None, "direct": "", "queued": ", queued => true"}
# Each writer has 20 rooms of its own. Every sensor is one that the spec reads.
INSERT = r"""
\set step :step + 1
\set room :client_id * 20 + :step % 20
\set sensor 1 + :step / 20 % 3
\set second :step / 60
INSERT INTO {} VALUES (:room, :sensor, to_timestamp(:epoch::int + :second::int),
                       0.5 + sin(:second::int / (5.0 + :sensor::int * 1.7) + :room::int));
"""


def new_table(sql, name, monitor, partitioned=False):
    sql(f"DELETE FROM predrel.spec WHERE name = '{name}'; DROP TABLE IF EXISTS {name}, predrel_live.{name}")
    sql(f"CREATE TABLE {name} ({COLUMNS}) {'PARTITION BY RANGE (at)' * partitioned}")
    if partitioned:
        for number, bounds in enumerate(["MINVALUE) TO ('2023-11-14 22:30+00'", "'2023-11-14 22:30+00') TO (MAXVALUE"]):
            sql(f"CREATE TABLE {name}_{number} PARTITION OF {name} FOR VALUES FROM ({bounds})")
    if monitor is not None:
        measure.store_spec(sql, name, PATTERNS["readings"], READINGS, source=name)
        sql(f"SELECT predrel.monitor('{name}' {monitor})")


def compare(sql, measurement, partitioned=False, repeats=3):
    """The median of what `measurement` gives for a new table, for each kind of monitor."""

    def once(monitor):
        new_table(sql, "written", monitor, partitioned)
        result = measurement()
        assert monitor is None or not sql.value("SELECT stale FROM predrel.status WHERE spec = 'written'")
        return result

    return [
        statistics.median(runs) for runs in zip(*([once(kind) for kind in MONITORS.values()] for _ in range(repeats)))
    ]


def transactions_a_second(database, table, writers, seconds=2, first_step=0, epoch=1800000000):
    script = harness.SCRATCH / "insert.sql"
    script.write_text(INSERT.format(table))
    output = harness.run(
        "pgbench", "-n", "-Mprepared", f"-c{writers}", f"-T{seconds}", f"-Dstep={first_step}", f"-Depoch={epoch}",
        "-f", script, database
    )
    return float(re.search(r"tps = ([\d.]+)", output)[1])


def set_fsync(sql, value):
    sql(f"ALTER SYSTEM SET fsync = {value}")
    sql("SELECT pg_reload_conf()")


def main():
    database = measure.workload(1)
    sql = measure.connect(database)
    file = harness.SCRATCH / "main" / "readings.txt"
    sql(f"COPY reading TO '{file}'")
    row = measure.table(
        "COPY of 1 million readings, as multiples of the time without a monitor",
        "table",
        "no monitor",
        "monitor",
        "queued",
    )
    for partitioned in False, True:
        plain, *others = compare(
            sql, lambda: measure.timed(lambda: sql(f"COPY written FROM '{file}'"))[0], partitioned, 5
        )
        row("partitioned" if partitioned else "plain", ms(plain), *(ratio(seconds, plain) for seconds in others))
    print(f"\nDraining that queue takes {ms(measure.timed(lambda: sql('SELECT predrel.drain(%s)', 'written'))[0])}.")

    row = measure.table(
        "Single-row INSERT transactions a second, and how many times slower they are",
        "writers",
        "commits flushed",
        "no monitor",
        "monitor",
        "queued",
    )
    for fsync in "on", "off":
        set_fsync(sql, fsync)
        for writers in 1, 2, 8:
            plain, *others = compare(sql, lambda: transactions_a_second(database, "written", writers))
            row(
                writers,
                "yes" if fsync == "on" else "no",
                round(plain),
                *(f"{round(rate):,} ({ratio(plain, rate)})" for rate in others),
            )

    row = measure.table("A monitor's past", "rows so far", "transactions a second", "state")
    for rows in 10000, 10000000:
        new_table(sql, "written", "")
        sql(
            "INSERT INTO written SELECT room, sensor, to_timestamp(1700000000 + i), "
            "0.5 + sin(i / (5.0 + sensor * 1.7) + room) "
            "FROM generate_series(1, %s) i, generate_series(0, 19) room, generate_series(1, 3) sensor",
            rows // 60,
        )
        sql("CHECKPOINT")
        size = sql.value("SELECT state_bytes FROM predrel.status WHERE spec = 'written'")
        row(
            rows,
            round(
                statistics.median(
                    transactions_a_second(database, "written", 1, first_step=run * 10**8) for run in range(3)
                )
            ),
            f"{size:,} bytes",
        )
