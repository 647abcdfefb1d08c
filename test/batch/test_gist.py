"""The GiST index finds what a plain scan finds, and the planner knows when to use it."""
import random

from support.harness import ROUNDS, DatabaseTest
from batch.test_values import OPERATORS, RELATIONS, SET_OPERATORS

FUNCTIONS = [*RELATIONS, "intersects", "covers", "covered_by"]
PLAIN_ONLY = "SET enable_indexscan = off; SET enable_indexonlyscan = off; SET enable_bitmapscan = off"


def random_literal(generator):
    """On a coarse grid, so that ties are common."""
    def bound(low, high):
        return " .. ".join(f"2024-03-01 {time // 60:02}:{time % 60:02}Z" for time in (low, high))

    start = generator.randrange(200)
    end = start + 1 + generator.choice([0, 1, generator.randrange(100)])
    starts = bound(start, start + generator.choice([0, 0, 0, 2]))
    ends = bound(end, end + generator.choice([0, 0, 0, 2]))
    forms = [f"[{starts}, {ends})", starts, f"[{starts}, {ends.split(' .. ')[0]} .. infinity)", f"[{starts}, infinity)",
             f"[-infinity, {ends})", "[-infinity, infinity)", "infinity", "-infinity", "-infinity .. infinity"]
    return generator.choices(forms, [100, 30, 10, 5, 5, 1, 1, 1, 1])[0]


def conditions(generator):
    """Each with {} where the column and the other value go."""
    yield from (f"{{}} {symbol} {{}}" for symbol in [*OPERATORS.values(), *SET_OPERATORS, "="])
    yield from (f"predrel.{name}({{}}, {{}})" for name in FUNCTIONS)
    for size in (1, 1, 2, 3, 6, 12):
        for name in ("certainly", "possibly"):
            yield f"predrel.{name}({{}}, '{'|'.join(generator.sample(RELATIONS, size))}', {{}})"


class Gist(DatabaseTest):
    def compare_scans(self, table, before, after):
        generator = random.Random(table)
        self.sql(f"CREATE TABLE {table} (id bigint, t intervalts); {before}")
        self.sql(f"INSERT INTO {table} SELECT id, t FROM unnest(%s::intervalts[]) WITH ORDINALITY u(t, id)",
                 [None] + [random_literal(generator) for _ in range(3000)])
        self.sql(f"{after}; ANALYZE {table}")
        indexed, plain = self.connect(), self.connect()
        indexed("SET enable_seqscan = off; SET jit = off")
        plain(PLAIN_ONLY)
        for condition in conditions(generator):
            for sides in (("t", "probe"), ("probe", "t")):
                query = f"""SELECT (SELECT ROW(count(*), sum(id)) FROM {table} WHERE {condition.format(*sides)})
                            FROM unnest(%s::intervalts[]) probe"""
                probes = [random_literal(generator) for _ in range(15 * ROUNDS)]
                self.assertIn("Index Cond", str(indexed("EXPLAIN " + query, probes)), query)
                self.assertEqual(indexed(query, probes), plain(query, probes), (query, probes))

    def test_sorted_build(self):
        self.compare_scans("built", "", "CREATE INDEX ON built USING gist (t) WITH (fillfactor = 10)")

    def test_inserts(self):
        self.compare_scans("grown", "CREATE INDEX ON grown USING gist (t) WITH (fillfactor = 10)", "SELECT")

    def test_exclusion_constraint(self):
        self.sql("CREATE TABLE booking (t intervalts, EXCLUDE USING gist (t WITH &&))")
        self.sql("INSERT INTO booking VALUES ('[2024-03-01, 2024-03-02)'), ('[2024-03-02, 2024-03-04 .. infinity)')")
        for literal in ("2024-03-01", "[2024-03-03, 2024-03-09)", "2024-03-02 .. 2024-03-03"):
            with self.subTest(literal), self.assertFails("23P01"):
                self.sql("INSERT INTO booking VALUES (%s)", literal)
        # It only may intersect the ongoing one.
        self.sql("INSERT INTO booking VALUES ('[2024-03-05, 2024-03-06)')")

    def test_estimates_and_plans(self):
        self.sql("""
            CREATE TABLE log AS SELECT intervalts(start, start + (1 + n % 17) * interval '1 min') AS t
            FROM generate_series(1, 20000) n, LATERAL (SELECT timestamptz '2024-03-01' + n * interval '1 min') s(start);
            CREATE INDEX ON log USING gist (t); ANALYZE log""")
        window = "'[2024-03-05, 2024-03-05 02:00)'"
        for condition in ("t && {}", "t <@ {}", "{} @>> t", "t <<< {}", "t >> {}", "t <&< {}", "t |=| {}",
                          "predrel.during(t, {})", "predrel.precedes({}, t)", "predrel.certainly(t, 'disjoint', {})",
                          "predrel.possibly({}, 'covers|overlaps', t)"):
            with self.subTest(condition):
                query = f"SELECT * FROM log WHERE {condition.format(window)}"
                plan = self.sql.value(f"EXPLAIN (ANALYZE, FORMAT json) {query}")[0]["Plan"]
                self.assertAlmostEqual(plan["Plan Rows"], plan["Actual Rows"], delta=5 + plan["Actual Rows"] / 4)
                if plan["Actual Rows"] < 200:
                    self.assertIn("Index Cond", str(plan))

    def test_the_internal_operator_checks_its_argument(self):
        reversed_bounds = bytes([2] * 16 + [1] * 16 + [0] * 3)
        for argument in (b"", reversed_bounds):
            with self.assertFails("22023", "invalid relation test"):
                self.sql("SELECT intervalts '2024-03-01' OPERATOR(predrel.?) %s", argument)
