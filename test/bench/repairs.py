"""What `maintain` costs beside `monitor`: for rows in order, for a repair, on disk, and for a poll."""
import itertools
import json
import statistics

from bench import live, measure
from bench.measure import PATTERNS, READINGS, ms, ratio
from support import harness

KEYS = 20
START = 1700000000
FORMULA = {"source": "written", "stamp": "at", "key": "room", "processes": {
    **{f"s{n}": {"filter": f"sensor = {n}", "value": "value"} for n in (1, 2, 3)},
    "high": {"formula": "s1 > s2 AND s3 > 0.5", "min_duration": "5 s", "measures": {"peak": "max(s1)"}}}}


def new_table(sql, spec, call):
    sql("DELETE FROM predrel.spec WHERE name = 'written'; DROP TABLE IF EXISTS written, predrel_live.written")
    sql(f"CREATE TABLE written ({live.COLUMNS}); CREATE INDEX ON written (room, at)")
    if spec == "formula":
        sql("SELECT predrel.define('written', %s)", json.dumps(FORMULA))
    else:
        measure.store_spec(sql, "written", PATTERNS["readings"], READINGS, source="written")
    if call:
        sql(f"SELECT predrel.{call}")


def rows(first, last, rooms=KEYS, step=1):
    """One a second for each sensor."""
    return (f"SELECT room, sensor, to_timestamp({START} + i), 0.5 + sin(i / (5.0 + sensor * 1.7) + room) "
            f"FROM generate_series({first}, {last}, {step}) i, generate_series(0, {rooms - 1}) room, "
            "generate_series(1, 3) sensor ORDER BY i")


def require_fresh(sql):
    assert sql("SELECT stale FROM predrel.status WHERE spec = 'written'") == [(False,)]


def in_order(sql, database):
    file = harness.SCRATCH / "main" / "ordered.txt"
    sql(f"COPY ({rows(1, 500000 // 60)}) TO '{file}'")
    works = {"COPY of half a million": lambda: measure.timed(lambda: sql(f"COPY written FROM '{file}'"))[0],
             "single-row INSERT": lambda: 1 / live.transactions_a_second(database, "written", 1, epoch=START)}
    row = measure.table("Rows in order, commits not flushed", "spec", "writes", "maintain, as a multiple of monitor")

    def once(spec, work, start):
        new_table(sql, spec, f"{start}('written', skew => '1 min')")
        seconds = work()
        require_fresh(sql)
        assert sql.value("SELECT repairs FROM predrel.status WHERE spec = 'written'") == 0
        return seconds
    for spec, (name, work) in itertools.product(("readings", "formula"), works.items()):
        pairs = [once(spec, work, "maintain") / once(spec, work, "monitor") for _ in range(5)]
        row(spec, name, ratio(statistics.median(pairs), 1))


def late_rows(sql, spec, count, rooms):
    """Fills the table, and returns the function that writes one more late row."""
    seconds = count // (3 * rooms)
    new_table(sql, spec, None)
    sql(f"INSERT INTO written {rows(1, seconds, rooms)}; ANALYZE written")
    sql("VACUUM FULL predrel._checkpoint")
    sql("SELECT predrel.maintain('written'); ANALYZE predrel_live.written")
    times = (START + seconds * turn // 80 + 0.5 for turn in itertools.count(20))
    return lambda: sql("INSERT INTO written VALUES (0, 1, to_timestamp(%s), 9)", next(times))


def one_repair(sql):
    row = measure.table("One late row, in the middle of the log", "spec", "after 10,000 rows", "after 10 million",
                        "ratio", "checkpoints, as a part of the table")
    small = measure.new_database("few_repairs")
    for spec in "readings", "formula":
        # A key has as many rows between two checkpoints in both.
        (few, _), (many, _) = measure.race(late_rows(small, spec, 10000, 1), late_rows(sql, spec, 10000000, KEYS),
                                           repeats=41)
        part = sql.value("SELECT pg_total_relation_size('predrel._checkpoint') / pg_table_size('written')::float8")
        for session in small, sql:
            require_fresh(session)
        row(spec, f"{few * 1000:.2f} ms", f"{many * 1000:.2f} ms", ratio(many, few), f"{part:.2%}")


def back_fill(sql):
    row = measure.table("A day's back-fill of one key (259,200 rows), between two other days", "spec",
                        "the repair", "a first catch-up with as many rows", "ratio")
    day = 86400
    for spec in "readings", "formula":
        def drained(first, last):
            sql(f"INSERT INTO written {rows(first, last, 1)}; ANALYZE written")
            return measure.timed(lambda: sql("SELECT predrel.drain('written')"))[0]
        new_table(sql, spec, None)
        sql(f"INSERT INTO written {rows(1, day, 1)}; ANALYZE written")
        replay = measure.timed(lambda: sql("SELECT predrel.maintain('written', queued => true)"))[0]
        drained(2 * day + 1, 3 * day)
        repair = drained(day + 1, 2 * day)
        require_fresh(sql)
        row(spec, ms(repair), ms(replay), ratio(repair, replay))


def polling(sql):
    row = measure.table("A poll of ten minutes (36,000 rows), of which ten seconds are new", "rows so far",
                        "an `advance`")
    for count in 100000, 10000000:
        last = count // (3 * KEYS)
        new_table(sql, "readings", None)
        sql(f"INSERT INTO written {rows(1, last)}; CREATE INDEX ON written (at); ANALYZE written")
        sql("SELECT predrel.maintain('written', poll => '10 min')")
        times = []
        for end in range(last + 10, last + 120, 10):
            sql(f"INSERT INTO written {rows(end - 9, end)}")
            times.append(measure.timed(lambda: sql("SELECT predrel.advance('written', to_timestamp(%s))",
                                                   START + end))[0])
        require_fresh(sql)
        row(count, ms(statistics.median(times)))


def main():
    database = "repairs"
    sql = measure.new_database(database)
    live.set_fsync(sql, "off")
    in_order(sql, database)
    one_repair(sql)
    back_fill(sql)
    polling(sql)
