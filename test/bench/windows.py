"""With indexes, since, until and keys cost what they select."""
from bench import measure
from bench.measure import INTERVALS, PATTERNS, READINGS, detect, ms, race, ratio

TABLES = """
CREATE UNLOGGED TABLE indexed_iv AS TABLE iv;
INSERT INTO indexed_iv VALUES (4, to_timestamp(1700000000), to_timestamp(1710000100));
CREATE INDEX ON indexed_iv (t1);
CREATE INDEX ON indexed_iv (t0);
CREATE TABLE indexed_reading (LIKE reading) PARTITION BY HASH (room);
CREATE UNLOGGED TABLE indexed_reading_0 PARTITION OF indexed_reading FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE UNLOGGED TABLE indexed_reading_1 PARTITION OF indexed_reading FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO indexed_reading TABLE reading;
CREATE INDEX ON indexed_reading (at);
CREATE INDEX ON indexed_reading (room, at);
"""


def window(start, seconds):
    return f"since => to_timestamp({start}), until => to_timestamp({start + seconds})"


def main():
    sessions = [measure.connect(measure.workload(millions)) for millions in (1, 10)]
    for sql in sessions:
        sql(TABLES)
        sql("VACUUM ANALYZE indexed_iv, indexed_reading")
        measure.store_spec(sql, "indexed_readings", PATTERNS["readings"], READINGS, source="indexed_reading")
        measure.store_spec(sql, "indexed_chain", PATTERNS["chain"], INTERVALS, source="indexed_iv")
        measure.store_spec(sql, "indexed_long", "s4 contains s3", INTERVALS, source="indexed_iv")
        measure.store_spec(sql, "indexed_bounded", PATTERNS["chain"], INTERVALS, max_duration="1 hour")

    row = measure.table(
        "Windows, with B-tree indexes", "selection", "solutions", "in 1 million rows", "in 10 million rows", "growth"
    )
    for title, name, arguments in [
        ("readings, partitioned: one minute", "indexed_readings", window(1700002000, 60)),
        (
            "readings, partitioned: ten minutes of one key",
            "indexed_readings",
            window(1700001500, 600) + ", keys => '{7}'",
        ),
        ("intervals: one day", "indexed_chain", window(1710000000, 86400)),
        ("intervals: one day, index on the start, `max_duration`", "indexed_bounded", window(1710000000, 86400)),
        ("intervals: one hour, in which a 116-day interval ends", "indexed_long", window(1710000000, 3600)),
        ("readings, partitioned: all of one key", "indexed_readings", "keys => '{7}'"),
    ]:
        (small, count), (large, _) = race(*(lambda sql=sql: sql.value(detect(name, arguments)) for sql in sessions))
        row(title, count, ms(small), ms(large), ratio(large, small))

    sql = sessions[0]
    sql("SELECT predrel.create_view('indexed_readings', 'found')")
    row = measure.table("A condition on a view, in 1 million rows", "condition", "time", "to the argument's")
    (base, expected), (seconds, count) = measure.race_queries(
        sql, detect("indexed_readings", "keys => '{7}'"), "SELECT count(*) FROM found WHERE key = 7", repeats=31)
    assert count == expected
    row("`key = 7`", ms(seconds), ratio(seconds, base))
