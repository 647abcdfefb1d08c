"""Joins in plain SQL: the sweep beside a scan of both tables, GiST and DuckDB; and joins that an index serves."""
import functools

from support import harness
from bench import measure
from bench.measure import ms, race, race_queries, ratio

CONDITIONS = {"plain": "a.span && b.span", "keyed": "a.span && b.span AND a.key = b.key"}
TITLES = {"plain": "`&&`", "keyed": "`&&` and a key"}
VARIANTS = {"": "", "shuffled_": ", in random order", "range_": ", `tstzrange`"}


def prepare(millions, compares):
    """Two sessions: one with predrel's plan nodes, and one without."""
    database = measure.workload(millions)
    harness.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-v", f"compares={compares}",
                "-f", measure.HERE / "join_tables.sql", database)
    ours, plain = measure.connect(database), measure.connect(database)
    ours("LOAD 'predrel'; SET predrel.enable_range_joins = on")
    plain("SET predrel.enable_plan_nodes = off")
    return ours, plain


def join(kind, variant=""):
    return f"SELECT count(*) FROM {variant}{kind}_a a JOIN {variant}{kind}_b b ON {CONDITIONS[kind]}"


def floor(kind, variant=""):
    return f"SELECT (SELECT count(span) FROM {variant}{kind}_a) + (SELECT count(span) FROM {variant}{kind}_b)"


def duckdb_times(sql):
    tables = {f"{kind}_{side}": f"(SELECT key, lower(span) AS t0, upper(span) AS t1 FROM range_{kind}_{side})"
              for kind in CONDITIONS for side in "ab"}
    return measure.duckdb_times(sql, tables, measure.named_queries("duckdb_joins.sql"))


def compare_with_peers(ours, plain):
    duckdb = duckdb_times(ours)
    row = measure.table("Two tables of 250,000 periods, as multiples of the floor",
                        "join", "pairs", "floor", "sweep", "GiST", "DuckDB", "DuckDB, rewritten")
    for variant, remark in VARIANTS.items():
        for kind in CONDITIONS:
            query = join(kind, variant)
            (base, _), (swept, count) = race_queries(ours, floor(kind, variant), query)
            plain(f"CREATE INDEX ON {variant}{kind}_b USING gist ({'key, ' * (kind == 'keyed')}span)")
            indexed, same = measure.timed(functools.partial(plain.value, query))
            peers = [duckdb.get(name) if not variant else None for name in (kind, f"{kind}_rewritten")]
            assert {same, *(peer[1] for peer in peers if peer)} == {count}
            row(TITLES[kind] + remark, count, ms(base), ratio(swept, base), ratio(indexed, base),
                *(ratio(peer[0], base) if peer else "-" for peer in peers))


def compare_with_indexes(ours, plain):
    row = measure.table("Joins that an index serves", "join", "pairs", "time", "compared with", "ratio")
    probes = "SELECT count(*) FROM probe a JOIN plain_b b ON a.span && b.span"
    periods = "SELECT {} FROM period JOIN stamped ON {}"
    for title, query, other_title, other in (
        ("100 periods `&&` 250,000, GiST", probes, "plan nodes off", probes),
        *((f"50 periods `@>` a B-tree's column, `{result}`", periods.format(result, "span @> at"),
           "`at >= t0 AND at < t1`", periods.format(result, "at >= t0 AND at < t1"))
          for result in ("count(value)", "count(*)")),
    ):
        (seconds, count), (base, same) = race(functools.partial(ours.value, query),
                                              functools.partial(plain.value, other), repeats=31)
        assert count == same
        row(title, count, ms(seconds), other_title, ratio(seconds, base))


def show_growth(ours):
    row = measure.table("Two tables of 2.5 million periods, as multiples of the floor",
                        "join", "pairs", "floor", "sweep", "with 4 MB", "peak memory with 4 MB")
    for variant in "", "shuffled_":
        for kind in CONDITIONS:
            query = join(kind, variant)
            small = f"SET LOCAL work_mem = '4MB'; {query}"
            (base, _), (swept, count), (spilled, same) = race_queries(ours, floor(kind, variant), query, small,
                                                                      repeats=3)
            assert count == same
            row(TITLES[kind] + VARIANTS[variant], count, ms(base), ratio(swept, base), ratio(spilled, base),
                f"{measure.peak_megabytes(measure.workload(10), small):.1f} MB")


def main():
    ours, plain = prepare(1, compares=True)
    compare_with_peers(ours, plain)
    compare_with_indexes(ours, plain)
    show_growth(prepare(10, compares=False)[0])
