"""GiST on intervalts beside GiST on tstzrange."""
from bench import measure
from bench.measure import ms, race_queries, ratio

TYPES = "intervalts", "tstzrange"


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

    def compare(title, query, repeats):
        (ours, count), (theirs, same) = race_queries(sql, *(query.format(name) for name in TYPES), repeats=repeats)
        assert count == same
        row(title, ms(ours), ms(theirs), ratio(theirs, ours))

    compare("build", "DROP INDEX IF EXISTS {0}_index; CREATE INDEX {0}_index ON as_{0} USING gist (span); SELECT 1", 1)
    for operator in "&&", "<@", "@>":
        compare(
            f"{sql.value('SELECT count(*) FROM probe_intervalts'):,} searches with `{operator}`",
            "SELECT count(*) FROM probe_{0} p, "
            f"LATERAL (SELECT FROM as_{{0}} a WHERE a.span {operator} p.span OFFSET 0) s",
            3,
        )
