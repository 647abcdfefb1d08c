"""The query `readings` over text and uuids, and through predrel.match. All give the same solutions."""
import json

from bench import measure
from bench.measure import PATTERNS, READINGS, detect, floor

SENSORS = ("temperature", "smoke", "door", "humidity")
TABLES = f"""
CREATE UNLOGGED TABLE IF NOT EXISTS named AS
SELECT md5(room::text)::uuid AS room, (ARRAY{list(SENSORS)})[sensor] AS sensor, at, value FROM reading;

CREATE UNLOGGED TABLE IF NOT EXISTS wide AS
SELECT room, at, {", ".join(f"max(value) FILTER (WHERE sensor = {n}) AS v{n}" for n in range(1, 5))}
FROM reading GROUP BY at, room ORDER BY at, room
"""
NAMED_FLOOR = """SELECT count(*) FILTER (WHERE value > 0.5 AND room IS NOT NULL AND sensor <> '' AND at IS NOT NULL)
                 FROM named"""
WIDE_FLOOR = """SELECT count(*) FILTER (WHERE v1 > 0.5 AND v2 > 0.5 AND v3 > 0.5 AND room > 0 AND at IS NOT NULL)
                FROM wide"""
HOLDS = {f"s{n}": f"v{n} > 0.5" for n in range(1, 4)}
COLUMNS = ", ".join(f"{test} AS {name}" for name, test in HOLDS.items())
ROWS = ", ".join(f"('{name}', {test})" for name, test in HOLDS.items())


def match(columns, source, options=None):
    return (f"SELECT count(*) FROM predrel.match('{PATTERNS['readings']}', "
            f"$$SELECT at AS stamp, room AS key, {columns} FROM {source}$$, options => '{json.dumps(options or {})}')")


# The floor, the query, and its target.
QUERIES = {
    "text sensors, uuid keys": (NAMED_FLOOR, detect("named"), 0.8),
    "`match`, long": (floor("readings"), match("'s' || sensor AS process, value > 0.5 AS holds", "reading"), 1.5),
    "`match`, wide": (WIDE_FLOOR, match(COLUMNS, "wide"), 1.5),
    "`match`, wide, with formulas": (WIDE_FLOOR, match("v1, v2, v3", "wide", HOLDS), 1.5),
    "`match`, wide, through `VALUES`": (
        WIDE_FLOOR, match("process, holds", f"wide, LATERAL (VALUES {ROWS}) v(process, holds)"), 1.5),
}


def prepare(sql):
    sql(TABLES)
    sql("VACUUM ANALYZE named, wide")
    measure.store_spec(sql, "named", PATTERNS["readings"], READINGS, source="named")
    sql("UPDATE predrel.process SET filter = format('sensor = %%L', (%s)[right(name, 1)::int]) WHERE spec = 'named'",
        list(SENSORS))
