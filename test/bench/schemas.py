"""The queries that people really run: `episodes`, on their own schemas, and for the last minute of all keys."""
import json

from bench import measure, values
from bench.measure import ms, race, race_queries, ratio
from support import harness, timescale

# By table: the condition of its bare scan, the target, the definition's defaults, and the columns of sensor {n}.
SCHEMAS = {
    "as_numeric": ("sensor = 1 AND value > 0.5", 1.0, {"key": "room"}, {"filter": "sensor = {n}", "value": "value"}),
    "as_json": ("(payload->>'s1')::float8 > 0.5", 1.5, {"key": "room"}, {"value": "(payload->>'s{n}')::float8"}),
    "as_path": ("tag LIKE '%/s1' AND value > 0.5", 1.0, {"key": "split_part(tag, '/', 2)"},
                {"filter": "tag LIKE '%/s{n}'", "value": "value"}),
    "as_join": ("sensor = 1 AND value > 0.5", "", {"key": "room"}, {"filter": "sensor = {n}", "value": "value"}),
}
PLAIN = SCHEMAS["as_numeric"][3]
# By name: whether the table is partitioned, its index, and what the processes need.
LAYOUTS = {"(key, stamp)": (False, "room, at", {}), "(key, tag, stamp)": (False, "room, sensor, at", {}),
           "the stamp, with `max_silence`": (False, "at", {"max_silence": "10 s"}),
           "(key, stamp), in ten partitions": (True, "room, at", {})}


def define(sql, name, source, columns, **defaults):
    """The spec is `measures` of the part `values`."""
    s1, s2, s3 = ({column: text.format(n=n) for column, text in columns.items()} for n in (1, 2, 3))
    value = s1.pop("value")
    high = {**s1, "holds": f"{value} > 0.5", "measures": values.PROCESSES["measures"]["high"]["measures"]}
    sql("SELECT predrel.define(%s, %s)", name, json.dumps(
        {"source": source, "stamp": "at", "key": "room", **defaults, "processes": {"s2": s2, "s3": s3, "high": high}}))
    return f"SELECT count(slots) FROM predrel.episodes('{name}'{{}})"


def last_minute(sql):
    return f", since => '{sql.value('SELECT max(at) FROM reading')}'::timestamptz - interval '1 min'"


def schemas(sql):
    harness.run("psql", "-Xq", "-h", measure.server("main").socket, "-f", measure.HERE / "schemas.sql",
                measure.workload(1))
    row = measure.table("`measures` on other schemas, as multiples of their floors", "table", "episodes", "floor",
                        "`episodes`", "target")
    for table, (condition, target, defaults, columns) in SCHEMAS.items():
        (base, _), (ours, count) = race_queries(sql, f"SELECT count(*) FILTER (WHERE {condition}) FROM {table}",
                                                define(sql, table, table, columns, **defaults).format(""))
        row(f"`{table}`", count, ms(base), ratio(ours, base), f"{target}")


def copy_readings(sql, is_partitioned, index):
    sql("DROP TABLE IF EXISTS copied CASCADE")
    sql("CREATE TABLE copied (LIKE reading) PARTITION BY RANGE (at)" if is_partitioned
        else "CREATE UNLOGGED TABLE copied (LIKE reading)")
    step = sql.value("SELECT count(*) / 4000 + 1 FROM reading")
    for part in range(10 * is_partitioned):
        sql(f"CREATE UNLOGGED TABLE copied_{part} PARTITION OF copied FOR VALUES FROM "
            f"(to_timestamp({1700000000 + part * step})) TO (to_timestamp({1700000000 + (part + 1) * step}))")
    sql(f"INSERT INTO copied TABLE reading; CREATE INDEX ON copied ({index})")
    sql("VACUUM ANALYZE copied")


def windows(sessions):
    row = measure.table("The last minute of all keys", "index", "episodes", "in 1 million rows", "in 10 million rows",
                        "growth", "target")
    for title, (is_partitioned, index, more) in LAYOUTS.items():
        queries = []
        for sql in sessions:
            copy_readings(sql, is_partitioned, index)
            queries.append(define(sql, "copied", "copied", {**PLAIN, **more}).format(last_minute(sql)))
        (small, count), (large, _) = race(*(lambda sql=sql, query=query: sql.value(query)
                                            for sql, query in zip(sessions, queries)))
        row(title, count, ms(small), ms(large), ratio(large, small), "1.5")


def chunks():
    sql = measure.connect(measure.workload(4, "timescale"), "timescale")
    sql("CREATE EXTENSION timescaledb; CREATE TABLE chunked (LIKE reading); "
        "SELECT create_hypertable('chunked', by_range('at', interval '2500 s')); "
        "ALTER TABLE chunked SET (timescaledb.compress, timescaledb.compress_segmentby = 'room, sensor')")
    sql("INSERT INTO chunked TABLE reading; CREATE INDEX ON chunked (room, at)")
    plain, chunked = (define(sql, table, table, PLAIN) for table in ("reading", "chunked"))
    row = measure.table("A hypertable of 4 million rows in five chunks", "compressed chunks",
                        "all, to a plain table", "target", "the last minute")
    for count in 0, 1, 5:
        sql(f"SELECT compress_chunk(c, true) FROM show_chunks('chunked') c LIMIT {count}")
        sql("VACUUM ANALYZE chunked")
        (base, expected), (whole, found), (window, _) = race_queries(
            sql, plain.format(""), chunked.format(""), chunked.format(last_minute(sql)))
        assert found == expected
        row(count, ratio(whole, base), "1.5", ms(window))


def main():
    small = measure.connect(measure.workload(1))
    schemas(small)
    windows([small, measure.connect(measure.workload(10 * values.SMALL))])
    if timescale.is_installed():
        chunks()
