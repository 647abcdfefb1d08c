"""Aggregates over keys that never report at the same moment, in a query and in the worker."""
import json
import time

from bench import measure
from bench.measure import ms, race, ratio

ROWS = 1000000
FORMULAS = {"a threshold": ("x < 35", None), "the mean": ("x < 0.7 * avg(x) OVER ()", 5),
            "the median": ("x < 0.7 * median(x) OVER ()", 8),
            "a station's median": ("x < share * median(x) OVER (PARTITION BY station)", None)}
# Each pump is weak for about one percent of the time.
VALUE = ("50 + 4 * sin(n * 0.37) + 3 * sin(turn / 40.0 + pump) "
         "- CASE WHEN (turn + 31 * pump) % 1000 < 10 THEN 25 ELSE 0 END")
LIVE_KEYS, PERIOD, ROUNDS = 5000, 10, 150


def define(sql, name, table, formula):
    sql("SELECT predrel.define(%s, %s)", name, json.dumps({
        "source": table, "stamp": "at", "key": "pump", "assets": {"source": "pump", "key": "id"},
        "processes": {"weak": formula}}))
    return lambda: sql.value(f"SELECT count(*) FROM predrel.episodes('{name}')")


def readings(keys, first, last, origin):
    return (f"SELECT pump, to_timestamp({origin}) + n * interval '{PERIOD} s' / {keys} AS at, {VALUE} AS x "
            f"FROM generate_series({first}, {last}) n, LATERAL (SELECT n % {keys} AS pump, n / {keys} AS turn) p")


def share_of_a_core(sql, formula):
    """A call of drain does what a round of the worker would. The clock moves a second for each."""
    origin, per_round = int(time.time()), LIVE_KEYS // PERIOD
    sql("DELETE FROM predrel.spec; DROP TABLE IF EXISTS live, predrel_live.live; CREATE TABLE live (LIKE few); "
        "CREATE INDEX ON live (pump, at)")
    define(sql, "live", "live", formula)
    sql("SELECT predrel.maintain('live')")
    seconds = []
    for second in range(ROUNDS):
        sql(f"SET predrel.test_clock = {origin + second + 1}")
        sql("INSERT INTO live " + readings(LIVE_KEYS, second * per_round, (second + 1) * per_round - 1, origin))
        seconds.append(measure.timed(lambda: sql("SELECT predrel.drain('live')"))[0])
    return sum(seconds[-60:]) / 60


def main():
    sql = measure.new_database("fleets")
    sql("CREATE TABLE pump AS SELECT id, id / 20 AS station, 0.7::float8 AS share FROM generate_series(0, 4999) id")
    for table, keys in ("few", 500), ("many", 5000):
        sql(f"CREATE TABLE {table} AS {readings(keys, 0, ROWS - 1, 1700000000)}")
        sql(f"VACUUM ANALYZE {table}")
    row = measure.table("A million readings of 500 keys", "compared with", "time", "to a threshold", "target",
                        "5,000 keys, to 500", "the worker's share of a core, with 5,000")
    for name, (formula, target) in FORMULAS.items():
        (base, _), (few, _), (many, _) = race(define(sql, "plain", "few", "x < 35"), define(sql, "few", "few", formula),
                                              define(sql, "many", "many", formula))
        row(name, ms(few), ratio(few, base), target or "", ratio(many, few),
            f"{share_of_a_core(sql, formula):.2f}" if "OVER" in formula else "")
