"""GiST on intervalts beside GiST on tstzrange."""
import functools

from bench import measure
from bench.measure import ms, race_queries, ratio

TYPES = "intervalts", "tstzrange"
BUILD = "CREATE INDEX ON as_{} USING gist (span); SELECT 1"


def main():
    sql = measure.connect(measure.workload(1))
    for name in TYPES:
        sql(
            f"CREATE TABLE as_{name} AS SELECT {name}(t0, t1) AS span FROM iv ORDER BY md5(t0::text);"
            f"CREATE TABLE probe_{name} AS SELECT {name}(t0, t1 + '2 min') AS span "
            "FROM iv WHERE sensor = 2 AND t1 - t0 < '10 s'"
        )
    sql("VACUUM ANALYZE")
    row = measure.table("GiST on 1 million stored values", "task", "`intervalts`", "`tstzrange`", "speed-up")

    def compare(title, runs):
        (ours, count), (theirs, same) = runs
        assert count == same
        row(title, ms(ours), ms(theirs), ratio(theirs, ours))

    compare("build", [measure.timed(functools.partial(sql.value, BUILD.format(name))) for name in TYPES])
    for operator in "&&", "<@", "@>":
        queries = (f"SELECT count(*) FROM probe_{name} p, "
                   f"LATERAL (SELECT FROM as_{name} a WHERE a.span {operator} p.span OFFSET 0) s" for name in TYPES)
        compare(f"{sql.value('SELECT count(*) FROM probe_intervalts'):,} searches with `{operator}`",
                race_queries(sql, *queries, repeats=measure.FEW_REPEATS))
