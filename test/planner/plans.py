"""Random tables of times, and ways to look at plans."""
from support.harness import DatabaseTest
from batch.test_gist import random_literal

NO_OTHER_JOINS = "SET enable_nestloop = off; SET enable_hashjoin = off; SET enable_mergejoin = off"
COLUMNS = "id int, key int, big bigint, name text, span intervalts, at timestamptz, range tstzrange"


def random_time(generator):
    """On the grid of random_literal."""
    minute = generator.randrange(220)
    return generator.choices([f"2024-03-01 {minute // 60:02}:{minute % 60:02}Z", "infinity", "-infinity"],
                             [40, 1, 1])[0]


def random_range(generator):
    start = generator.randrange(200)
    lower, upper = (f"2024-03-01 {minute // 60:02}:{minute % 60:02}Z"
                    for minute in (start, start + generator.choice([0, 1, 2, generator.randrange(60)])))
    lower = generator.choices([lower, "", "-infinity"], [20, 1, 1])[0]
    upper = generator.choices([upper, "", "infinity"], [20, 1, 1])[0]
    return f"{generator.choice('[(')}{lower},{upper}{generator.choice(')]')}"


def random_row(generator, number):
    values = (generator.randrange(3), generator.randrange(3), generator.choice(["x", "yy", "z" * 200]),
              random_literal(generator), random_time(generator), random_range(generator))
    return (number, *(None if generator.random() < 0.05 else value for value in values))


def nodes(plan):
    yield plan
    for child in plan.get("Plans", []):
        yield from nodes(child)


def sweeps(plan):
    return [node for node in nodes(plan) if node.get("Custom Plan Provider") == "Sweep Join"]


def explain(session, query, options="COSTS OFF"):
    return session.value(f"EXPLAIN ({options}, FORMAT json) {query}")[0]["Plan"]


class PlanTest(DatabaseTest):
    """`plain` is the oracle: a session in which predrel leaves the plans alone."""

    def setUp(self):
        self.plain = self.session("SET predrel.enable_plan_nodes = off")

    def session(self, settings="SELECT"):
        session = self.connect()
        session(f"SET jit = off; {settings}")
        return session

    def fill(self, table, generator, count):
        self.sql(f"CREATE TABLE IF NOT EXISTS {table} ({COLUMNS}); TRUNCATE {table}")
        rows = [random_row(generator, number) for number in range(count)]
        self.sql(f"INSERT INTO {table} VALUES {', '.join(['%s'] * count)}; ANALYZE {table}", *rows)

    def assertSameRows(self, session, query):
        """Returns how many there are."""
        digest = f"SELECT count(*), sum(hashtextextended(result::text, 0)) FROM ({query} OFFSET 0) result"
        expected = self.plain(digest)
        self.assertEqual(session(digest), expected, query)
        return expected[0][0]
