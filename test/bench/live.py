"""Writes to a monitored table, against the same table without a monitor."""
import json
import re
import statistics

from support import harness
from bench import measure
from bench.measure import PATTERNS, READINGS, ms, ratio

COLUMNS = "room int, sensor int, at timestamptz, value float8"
MONITOR = ["monitor('{}')"]
# The calls that start the monitors of a table, each for a spec of its own.
MONITORS = {"no monitor": [], "monitor": MONITOR, "queued": ["monitor('{}', queued => true)"]}
MORE_MONITORS = {**MONITORS, "maintain": ["maintain('{}')"]}
MANY_MONITORS = {"no monitor": [], "ten monitors": 10 * MONITOR, "ten maintained": 10 * MORE_MONITORS["maintain"]}
HOT = {"filter": "sensor = 1", "holds": "value > 0.5"}
# Each writer has 20 rooms of its own. Every sensor is one that the spec reads.
INSERT = r"""
\set step :step + 1
\set room :client_id * 20 + :step % 20
\set sensor 1 + :step / 20 % 3
\set second :step / 60
INSERT INTO {} VALUES (:room, :sensor, to_timestamp(:epoch::int + :second::int),
                       0.5 + sin(:second::int / (5.0 + :sensor::int * 1.7) + :room::int));
"""


def new_table(sql, name, calls, partitioned=False):
    for spec, in sql("DELETE FROM predrel.spec WHERE starts_with(name, %s) RETURNING name", name):
        sql(f"DROP TABLE IF EXISTS predrel_live.{spec}")
    sql(f"DROP TABLE IF EXISTS {name}")
    sql(f"CREATE TABLE {name} ({COLUMNS}) {'PARTITION BY RANGE (at)' * partitioned}")
    if partitioned:
        for number, bounds in enumerate(["MINVALUE) TO ('2023-11-14 22:30+00'", "'2023-11-14 22:30+00') TO (MAXVALUE"]):
            sql(f"CREATE TABLE {name}_{number} PARTITION OF {name} FOR VALUES FROM ({bounds})")
    for number, call in enumerate(calls):
        spec = f"{name}{number or ''}"
        measure.store_spec(sql, spec, PATTERNS["readings"], READINGS, source=name)
        sql(f"SELECT predrel.{call.format(spec)}")


def assert_fresh(sql):
    assert not sql("SELECT spec FROM predrel.status WHERE stale")


def compare(sql, kinds, measurement, partitioned=False, repeats=3):
    """The typical figure that `measurement` gives for a new table, for each kind of monitor."""

    def once(calls):
        new_table(sql, "written", calls, partitioned)
        result = measurement()
        assert_fresh(sql)
        return result

    return measure.typical([[once(calls) for calls in kinds.values()] for _ in range(repeats)])


def transactions_a_second(database, table, writers, seconds=2, first_step=0, epoch=1750000000):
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


def single_rows(sql, database, title, kinds, cases):
    row = measure.table(title, "writers", "commits flushed", *kinds)
    for fsync, writers, repeats in cases:
        set_fsync(sql, fsync)
        plain, *others = compare(
            sql, kinds, lambda: transactions_a_second(database, "written", writers, 1), repeats=repeats
        )
        row(
            writers,
            "yes" if fsync == "on" else "no",
            round(plain),
            *(f"{round(rate):,} ({ratio(plain, rate)})" for rate in others),
        )


def readings(sensor, second, value, count, room=1):
    return (
        f"INSERT INTO written SELECT {room}, {sensor}, to_timestamp(1750000000 + {second}), {value} "
        f"FROM generate_series(1, {count}) i"
    )


def advance(second):
    return f"SELECT predrel.advance('written', to_timestamp(1750000000 + {second}))"


# What is measured; the spec; the monitor's arguments; what comes before; and the command, for the next second.
WAL_CASES = [
    (
        "`advance`, with 20,000 quiet keys",
        {"processes": {"hot": {**HOT, "min_duration": "1 day"}}},
        "skew => NULL",
        readings(1, 0, 1, 20000, room="i"),
        advance,
    ),
    (
        "`advance`, with 20,000 ongoing solutions",
        {"processes": {"hot": HOT}},
        "skew => NULL",
        readings(1, 0, 1, 20000, room="i"),
        advance,
    ),
    (
        "a reading, under a `lateness` of an hour at 10 Hz",
        {"processes": {"hot": HOT}},
        "lateness => '1 hour', skew => NULL",
        readings(1, "i / 10.0 - 7200", "i % 9000 / 9000.0", 72000),
        lambda second: readings(1, second, 1, 1),
    ),
    (
        "an event, beside an open interval with 100,000 partners",
        {
            "processes": {"beat": {"filter": "sensor = 2"}, "hot": HOT},
            "pattern": "beat intersects hot",
        },
        "skew => '0'",
        readings("least(i, 2)", "i / 100.0 - 1000.01", 1, 100001),
        lambda second: readings(2, second, 1, 1),
    ),
    (
        "a shared reading that changes no state, with 20,000 keys",
        {
            "processes": {"hot": HOT, "night": {"filter": "sensor = 2", "holds": "value > 0.5", "key": None}},
            "pattern": "hot intersects night",
        },
        "skew => NULL",
        readings(1, 0, 0, 20000, room="i"),
        lambda second: readings(2, second, 1, 1),
    ),
]


def wal_bytes(sql, command):
    start = sql.value("SELECT pg_current_wal_insert_lsn()")
    sql(command)
    return int(sql.value("SELECT pg_current_wal_insert_lsn() - %s", start))


def writes(sql):
    row = measure.table("Bytes of WAL for one command, the median of five", "command", "monitor", "maintain")
    for title, spec, arguments, past, command in WAL_CASES:
        sizes = []
        for function in "monitor", "maintain":
            new_table(sql, "written", [])
            sql("CREATE INDEX ON written (room, at)")
            sql(
                "SELECT predrel.define('written', %s)",
                json.dumps({"source": "written", "stamp": "at", "key": "room", **spec}),
            )
            sql(past)
            sql(f"SELECT predrel.{function}('written', {arguments})")
            sizes.append(statistics.median([wal_bytes(sql, command(second)) for second in range(1, 8)][2:]))
            assert_fresh(sql)
        row(title, *sizes)


def main():
    database = measure.workload(1)
    sql = measure.connect(database)
    file = harness.SCRATCH / "main" / "readings.txt"
    sql(f"COPY reading TO '{file}'")
    row = measure.table(
        "COPY of 1 million readings, as multiples of the time without a monitor",
        "table",
        *MONITORS,
    )
    for partitioned in False, True:
        plain, *others = compare(
            sql, MONITORS, lambda: measure.timed(lambda: sql(f"COPY written FROM '{file}'"))[0], partitioned
        )
        row("partitioned" if partitioned else "plain", ms(plain), *(ratio(seconds, plain) for seconds in others))
    print(f"\nDraining that queue takes {ms(measure.timed(lambda: sql('SELECT predrel.drain(%s)', 'written'))[0])}.")

    single_rows(
        sql,
        database,
        "Single-row INSERT transactions a second, and how many times slower they are",
        MORE_MONITORS,
        [("on", 1, 3), ("on", 8, 3), ("off", 1, 9), ("off", 2, 3), ("off", 8, 3)],
    )
    single_rows(sql, database, "The same with ten monitors on the table", MANY_MONITORS, [("off", 1, 9)])
    writes(sql)

    row = measure.table("A monitor's past", "rows so far", "transactions a second", "state")
    for rows in 10000, 10000000:
        new_table(sql, "written", MONITOR)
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
