"""The functions of formulas beside a bare scan and DuckDB, on ten times the rows, and with longer windows."""
import json

from bench import measure
from bench.measure import ms, race, ratio
from bench.values import FLOOR, SMALL

# By name: the formula, its target, and what DuckDB computes for the same. {d} stands for the length of the window.
SLIDING = "OVER (PARTITION BY room ORDER BY \"at\" RANGE INTERVAL '29 s' PRECEDING)"
FUNCTIONS = {
    "z-score": ("abs(x - avg(x, '{d} s')) > 1.5 * stddev(x, '{d} s')", 1,
                f"abs(value - avg(value) {SLIDING}) > 1.5 * stddev(value) {SLIDING}"),
    "median": ("median(x, '{d} s') > 0.6", 2, f"median(value) {SLIDING} > 0.6"),
    "percentile": ("percentile(x, 0.95, '{d} s') > 0.8", 2, f"quantile_cont(value, 0.95) {SLIDING} > 0.8"),
    "slope": ("slope(x, '{d} s') > 0.001", 1, f"regr_slope(value, epoch(\"at\")) {SLIDING} > 0.001"),
    "last n": ("avg(x, {d}) > 0.6", 1, "avg(value) OVER (PARTITION BY room ORDER BY \"at\" ROWS 29 PRECEDING) > 0.6"),
    "running sum": ("sum(x, since => period('10 min')) > 200", 1,
                    "sum(value) OVER (PARTITION BY room, epoch(\"at\")::bigint // 600 ORDER BY \"at\") > 200"),
    "integral": ("integral(x, '{d} s') > 0.6 * {d}", 1, None),
    "time_avg": ("time_avg(x, '{d} s') > 0.6", 1, None),
    "increase": ("increase(x, '{d} s') > 0.02 * {d}", 1, None),
    "duration": ("duration(x > 0.5, '{d} s') > '20 s'", 1, None),
    "elapsed": ("elapsed(x > 0.5) > '10 s'", 1, None),
    "ewma": ("ewma(x, '{d} s') > 0.6", 1, None),
    "linear": ("line > 0.6", 1, None),
}
SECONDS = 30


def define(sql, name, formula):
    signal = {"filter": "sensor = 1", "value": "value"}
    processes = {"line": {**signal, "interpolation": "linear"}} if formula.startswith("line") else {"x": signal}
    sql("SELECT predrel.define(%s, %s)", name, json.dumps(
        {"source": "reading", "stamp": "at", "key": "room", "processes": {**processes, "alarm": formula}}))
    return lambda: sql(f"SELECT count(*) FROM predrel.episodes('{name}')")


def duckdb_query(condition):
    """It only counts the rows at which the condition begins to hold, which is less than making episodes."""
    return (f"SELECT count(*) FROM (SELECT holds AND NOT coalesce(lag(holds) OVER (PARTITION BY room ORDER BY \"at\"), "
            f"false) AS begins FROM (SELECT room, \"at\", {condition} AS holds FROM reading WHERE sensor = 1)) "
            "WHERE begins")


def main():
    small, large = (measure.connect(measure.workload(millions)) for millions in (SMALL, SMALL * 10))
    peer = measure.duckdb_times(small, {"reading": "reading"}, {
        name: duckdb_query(condition) for name, (_, _, condition) in FUNCTIONS.items() if condition})
    row = measure.table(f"{SMALL:g} million readings and windows of {SECONDS} s, as multiples of the floor", "function",
                        "floor", "`episodes`", "target", "to DuckDB", "100 times the window", "10 times the rows")
    for name, (formula, target, _) in FUNCTIONS.items():
        (base, _), (ours, _), (longer, _) = race(
            lambda: small(FLOOR), define(small, "short", formula.format(d=SECONDS)),
            define(small, "long", formula.format(d=100 * SECONDS)))
        (its_base, _), (more, _) = race(lambda: large(FLOOR), define(large, "short", formula.format(d=SECONDS)),
                                        repeats=measure.FEW_REPEATS)
        row(name, ms(base), ratio(ours, base), target, ratio(ours, peer[name][0]) if name in peer else "",
            ratio(longer, base), ratio(more, its_base))
