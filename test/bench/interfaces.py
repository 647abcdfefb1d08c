"""Each function that users call, on a thousand readings and on ten million."""
from bench import measure, values
from bench.measure import ms, ratio, timed

QUERIES = {
    "`episodes`": "SELECT count(slots) FROM predrel.episodes('measures')",
    "a view": "SELECT count(measures_view) FROM measures_view",
    "`match_episodes`": "SELECT count(slots) FROM predrel.match_episodes('s1 overlaps s2', $$SELECT 's' || sensor AS "
                        "process, room AS key, at AS stamp, value > 0.5 AS holds FROM reading$$)",
    "`samples`": "SELECT count(value) FROM predrel.samples('measures', 's2')",
    "`explain`": "SELECT count(*) FROM predrel.explain('measures')",
    "`timeline`": "SELECT predrel.timeline('measures')",
}
# These run once each, in this order.
COMMANDS = {
    "the first `maintain`": "SELECT predrel.maintain('measures', clock => false)",
    "`refresh`": "SELECT predrel.refresh('measures')",
    "`status`": "TABLE predrel.status",
}


def measure_all(millions):
    """Returns the floor, and the time of each call."""
    sql = values.prepare(millions)
    sql("BEGIN; SELECT predrel.create_view('measures', 'measures_view')")
    runs = values.race_rows(sql, values.FLOOR, *QUERIES.values(), repeats=measure.FEW_REPEATS)
    times = [seconds for seconds, _ in runs]
    times += [timed(lambda: sql(command))[0] for command in COMMANDS.values()]
    sql("ROLLBACK")
    return times


def main():
    (_, *small), (floor, *large) = measure_all(0.0012), measure_all(10 * values.SMALL)
    row = measure.table(f"The spec `measures` through each function. The larger floor is {ms(floor)}", "call",
                        "1,200 rows", f"{10 * values.SMALL:g} million rows, to the floor")
    for name, few, many in zip([*QUERIES, *COMMANDS], small, large, strict=True):
        row(name, ms(few), ratio(many, floor))
