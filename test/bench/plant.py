"""Many rules on one table, many keys, a long window, and an old snapshot."""
import collections
import functools
import itertools
import json
import pathlib
import re
import statistics
import time

from bench import measure
from bench.measure import ms, ratio
from support import harness, timescale

DATABASE = "plant"
Case = collections.namedtuple("Case", "rules percent_out_of_range layout", defaults=[1, "direct"])
CASES = [Case(10), Case(100), Case(1000), Case(1000, 10), Case(1000, layout="queued"), Case(1000, layout="wide"),
         Case(1000, layout="hypertable"), Case(5000)]
ROWS_IN_TURN = 200


def private_megabytes(sql):
    status = pathlib.Path(f"/proc/{sql.value('SELECT pg_backend_pid()')}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) // 1024


def start_rules(sql, rules, is_queued):
    for name, definition in sql("SELECT name, definition::text FROM rule WHERE number <= %s", rules):
        sql("SELECT predrel.define(%s, %s), predrel.maintain(%s, queued => %s)", name, definition, name, is_queued)


def race_writes(write, repeats):
    """Returns the seconds without rules and with them. `write` gets the table, and how often it has had that one."""
    def work(table):
        turns = itertools.count()
        return lambda: write(table, next(turns))
    return [seconds for seconds, _ in measure.race(work("bare"), work("plant"), repeats=repeats)]


def new_plant(tags, layout):
    """Returns the name of the server, or None if it lacks TimescaleDB."""
    server = "timescale" if layout == "hypertable" else "main"
    if server == "timescale" and not timescale.is_installed():
        return None
    admin = measure.new_database(DATABASE, server)
    harness.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-v", f"tags={tags}", "-h", measure.server(server).socket,
                "-f", measure.HERE / "plant.sql", *["-f", measure.HERE / "wide_plant.sql"] * (layout == "wide"),
                DATABASE)
    if server == "timescale":
        admin("CREATE EXTENSION timescaledb; SELECT create_hypertable(name, by_range('at')) "
              "FROM unnest('{plant, bare}'::regclass[]) name")
    return server


def measure_plant(rules, percent, layout):
    server = new_plant(max(200, rules // 5), layout)
    if not server:
        return ["TimescaleDB is not installed"]
    admin = measure.connect(DATABASE, server)
    # The log must be younger than the rules' max_silence, or each sensor would begin as a dead one.
    origin = f"to_timestamp({time.time() - 60})"

    def scan(table, turn):
        sql(f"INSERT INTO {table} SELECT * FROM scan({turn + 2}, {origin}, {percent})")

    def single_rows(table, turn):
        for number in range(ROWS_IN_TURN):
            tag = f"tag{number % (rules // 5) + 1}"
            columns, values = (tag, "50") if layout == "wide" else ("tag, value", f"'{tag}', 50")
            sql(f"INSERT INTO {table} (unit, at, {columns}) VALUES ({number % 20 + 1}, "
                f"{origin} + interval '{20 + turn + number / ROWS_IN_TURN} s', {values})")

    sql = admin
    scan("plant", -2)
    starting, _ = measure.timed(lambda: start_rules(admin, rules, layout == "queued"))
    sql = measure.connect(DATABASE, server)
    first, _ = measure.timed(lambda: scan("plant", -1))
    bare_scan, scanning = race_writes(scan, 5)
    bare_rows, rows = race_writes(single_rows, 3)
    megabytes = private_megabytes(sql)
    listing, stale = measure.timed(lambda: admin("SELECT spec FROM predrel.status WHERE stale"))
    assert not stale
    dumping, _ = measure.timed(lambda: harness.run("pg_dump", "-h", measure.server(server).socket, DATABASE))
    return (ratio(scanning, bare_scan), ratio(rows, bare_rows), f"{megabytes} MB", ratio(first, bare_scan),
            f"{starting:.1f} s", ms(listing), f"{dumping:.1f} s")


def one_rule(sql, name, formula):
    sql("SELECT predrel.define(%s, %s), predrel.maintain(%s)", name, json.dumps(
        {"source": name, "stamp": "at", "key": "unit", "processes": {"x": {"value": "value"}, "alarm": formula}}), name)


def tables_for_one_rule(rows):
    sql = measure.new_database(DATABASE)
    for table in "bare", "plant":
        sql(f"CREATE TABLE {table} (unit int, at timestamptz, value float8); CREATE INDEX ON {table} (unit, at)")
        sql(f"INSERT INTO {table} SELECT 1, now() - n * interval '1 s', 20 + random() "
            f"FROM generate_series({rows}, 1, -1) n")
    return sql


def many_keys():
    sql = tables_for_one_rule(0)
    one_rule(sql, "plant", "x > 80")
    return race_writes(
        lambda table, _: sql(f"INSERT INTO {table} SELECT n, now(), 20 FROM generate_series(1, 5000) n"), 9)


def long_window():
    sql = tables_for_one_rule(2 * 86400)
    for table, length in ("bare", "1 min"), ("plant", "1 day"):
        one_rule(sql, table, f"x > avg(x, '{length}') + 3 * stddev(x, '{length}')")
    return race_writes(lambda table, _: sql(f"INSERT INTO {table} VALUES (1, now(), 20.5)"), 19)


def quiet_keys():
    """`drain` does for one monitor what a round of the worker does."""
    sql = tables_for_one_rule(0)
    for table, keys in ("bare", 100), ("plant", 100000):
        sql(f"INSERT INTO {table} SELECT n, now(), 20 FROM generate_series(1, {keys}) n")
        one_rule(sql, table, "x > 80")
    return race_writes(lambda table, _: sql("SELECT predrel.drain(%s)", table), 19)


@functools.cache
def seconds_beside_old_snapshot():
    """200 open alarms get a reading a second. Returns the times of each command before and after 15 such minutes."""
    sql, reader, seconds = tables_for_one_rule(0), measure.connect(DATABASE), itertools.count()
    one_rule(sql, "plant", "x > 80")
    commands = {"write": "INSERT INTO plant SELECT n, to_timestamp(%s), 90 FROM generate_series(1, 200) n",
                "advance": "SELECT predrel.advance('plant', to_timestamp(%s))"}

    def at_the_end_of(count):
        rounds = [[measure.timed(lambda: sql(command, second))[0] for command in commands.values()]
                  for second in itertools.islice(seconds, count)]
        return [statistics.mean(times) for times in zip(*rounds[-30:])]

    before = at_the_end_of(100)
    reader("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM bare")
    after = at_the_end_of(900)
    reader.close()
    return dict(zip(commands, zip(before, after)))


def main():
    row = measure.table("Rules on one table. Writes are multiples of the same write without a rule", "rules",
                        "out of range", "layout", "a scan", "a single row", "private memory", "the first scan",
                        "to start all", "status", "pg_dump")
    row("target for 1,000", "", "", "3", "3", "80 MB", "3", "10 s", "", "")
    for case in CASES:
        row(case.rules, f"{case.percent_out_of_range}%", case.layout, *measure_plant(*case))
    row = measure.table("One rule", "case", "time", "ratio", "target")
    for name, case in (("5,000 keys in each commit, against no rule", many_keys),
                       ("a window of a day at 1 Hz, against one of a minute", long_window),
                       ("a round with 100,000 quiet keys, against one with 100", quiet_keys),
                       ("a write to 200 open alarms, after 15 minutes beside an old snapshot",
                        lambda: seconds_beside_old_snapshot()["write"]),
                       ("an `advance` of those alarms", lambda: seconds_beside_old_snapshot()["advance"])):
        base, seconds = case()
        row(name, ms(seconds), ratio(seconds, base), "2")
