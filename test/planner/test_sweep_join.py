"""The sweep join gives the rows that PostgreSQL's own joins give, and is chosen where it is faster."""
import random
import threading

from support.harness import ROUNDS, wait_for
from batch.test_values import OPERATORS, RELATIONS
from planner.plans import NO_OTHER_JOINS, PlanTest, explain, nodes, sweeps

NEAR = RELATIONS[2:]
JOINS = {
    "Inner": "SELECT {columns} FROM a JOIN b ON {on}",
    "Left": "SELECT {columns} FROM a LEFT JOIN b ON {on}",
    "Semi": "SELECT a.* FROM a WHERE EXISTS (SELECT FROM b WHERE {on})",
    "Anti": "SELECT a.* FROM a WHERE NOT EXISTS (SELECT FROM b WHERE {on})",
}
FURTHER = ["true", "true", "a.key = b.key", "b.big = a.key", "a.name = b.name AND a.big = b.big", "a.id < b.id",
           "a.key = b.key AND (a.id + b.id) & 1 = 0", "a.key + 1 = b.key AND a.at <= b.at",
           "(a.key - 1)::int2 = b.key - 2", "a.key <> 1 AND b.key <> 2"]
RESULTS = ["a.id, b.id", "a.name, a.span, b.name, b.range, b.id", "a, b", "a.ctid, b.at > a.at OR b.id IS NULL"]
RANGE_CONDITIONS = ["{0}.range && {1}.range", "{0}.range @> {1}.range", "{0}.range <@ {1}.range",
                    "{0}.range -|- {1}.range", "{0}.range @> {1}.at", "{0}.at <@ {1}.range"]
# A query on ranges alone would not load the library.
WITH_RANGES = "SELECT allen 'meets'; SET predrel.enable_range_joins = on"
MINUTES = "generate_series(1, %s) n, LATERAL (SELECT timestamptz '2024-03-01' + n * interval '1 min') s(start)"


def span_conditions(generator):
    """Each with {} for its two values."""
    yield from (f"{{}} {symbol} {{}}" for symbol in [*(OPERATORS[name] for name in NEAR), "&&", "@>", "<@"])
    yield from (f"predrel.{name}({{}}, {{}})" for name in [*NEAR, "intersects", "covers", "covered_by"])
    yield from (f"predrel.possibly({{}}, '{name}', {{}})" for name in NEAR)
    for size in (2, 2, 2, 3, 3, 5, 11):
        for name in ("certainly", "possibly"):
            yield f"predrel.{name}({{}}, '{'|'.join(generator.sample(NEAR, size))}', {{}})"


def random_tree(generator, tables):
    """A FROM item of nested joins, and the names in it that have the columns id, key and span."""
    if len(tables) == 1:
        return f"{tables[0][0]} {tables[0]}", tables
    cut = generator.randrange(1, len(tables))
    (left, left_names), (right, right_names) = (random_tree(generator, part) for part in (tables[:cut], tables[cut:]))
    x, y = generator.choice(left_names), generator.choice(right_names)
    further = generator.choice(["true", f"{x}.key = {y}.key", f"coalesce({x}.key, 1) <= coalesce({y}.key, 1)"])
    join = (f"({left} {generator.choice(['', 'LEFT', 'LEFT', 'RIGHT'])} JOIN {right} "
            f"ON {x}.span {generator.choice(['&&', '@>', '<&<'])} {y}.span AND {further})")
    if generator.random() < 0.6:
        return join, left_names + right_names
    name = "_".join(tables)
    return (f"(SELECT coalesce({x}.id, 0) + coalesce({y}.id, 0) AS id, {generator.choice(['1', f'{x}.key'])} AS key, "
            f"{generator.choice([f'{y}.span', f'coalesce({y}.span, {x}.span)'])} AS span FROM {join} "
            f"WHERE {generator.choice(['true', f'{y}.key IS DISTINCT FROM 1'])}) {name}"), [name]


class Answers(PlanTest):
    def setUp(self):
        super().setUp()
        self.swept = self.session(f"{NO_OTHER_JOINS}; {WITH_RANGES}")

    def check(self, query, kind=None):
        joins = sweeps(explain(self.swept, query, "VERBOSE"))
        self.assertTrue(joins, query)
        if kind:
            self.assertEqual([join["Join Type"] for join in joins], [kind], query)
        return self.assertSameRows(self.swept, query)

    def check_joins(self, generator, condition):
        """Returns the number of rows of the inner join."""
        return [self.check(query.format(columns=generator.choice(RESULTS),
                                        on=f"{condition} AND {generator.choice(FURTHER)}"), kind)
                for kind, query in JOINS.items()][0]

    def test_all_operators_and_join_types(self):
        for seed in range(ROUNDS):
            generator = random.Random(seed)
            self.fill("a", generator, 150)
            self.fill("b", generator, 120)
            found = []
            for condition in span_conditions(generator):
                x, y = generator.sample("ab", 2)
                found.append(self.check_joins(generator, condition.format(f"{x}.span", f"{y}.span")))
                self.check_joins(generator, condition.format(*generator.sample([f"{x}.span", f"{y}.at"], 2)))
            self.assertGreater(sum(map(bool, found)), len(found) * 0.8)

    def test_ranges(self):
        for seed in range(ROUNDS):
            generator = random.Random(seed)
            self.fill("a", generator, 120)
            self.fill("b", generator, 150)
            for condition in RANGE_CONDITIONS:
                local = condition.replace("range", "range::text::tsrange").replace(".at", ".at::timestamp")
                for sides in "ab", "ba":
                    self.assertTrue(self.check_joins(generator, condition.format(*sides)))
                self.assertTrue(self.check_joins(generator, local.format(*generator.sample("ab", 2))))

    def test_nested_outer_joins(self):
        generator = random.Random(0)
        for table in "abc":
            self.fill(table, generator, 25)
        joins = 0
        for _ in range(80 * ROUNDS):
            item, names = random_tree(generator, ["a1", "b1", "c1", "a2"][:generator.choice([3, 4, 4])])
            columns = ", ".join(f"{name}.{generator.choice(['id', 'key', 'span'])}" for name in names)
            query = f"SELECT {columns} FROM {item} WHERE {generator.choice(names)}.key IS DISTINCT FROM 2"
            joins += len(sweeps(explain(self.swept, query, "VERBOSE")))
            self.assertSameRows(self.swept, query)
        self.assertGreater(joins, 160 * ROUNDS)

    def test_spilling(self):
        """The rows are wide, so that the sorts need several passes and the open rows don't fit either."""
        generator = random.Random(0)
        self.fill("a", generator, 500)
        self.fill("b", generator, 700)
        self.swept("SET work_mem = '64kB'")
        wide = "(SELECT *, repeat(id::text, CASE id WHEN 7 THEN {1} ELSE 600 END) AS pad FROM {0} OFFSET 0) {0}"
        for largest in 600, 100000:
            tables = {table: wide.format(table, largest) for table in "ab"}
            for condition in ("a.span && b.span", "predrel.possibly(a.span, 'during|meets', b.span) AND a.key = b.key",
                              "a.range @> b.range"):
                for kind, query in JOINS.items():
                    query = query.replace("FROM a", "FROM {a}").replace("FROM b", "FROM {b}")
                    query = query.replace("JOIN b", "JOIN {b}").format(
                        columns="a.id, b.id, left(a.pad, 5), right(b.pad, 5)",
                        on=f"{condition} AND ascii(a.pad) > ascii(b.pad)", **tables)
                    self.check(query, kind)
                self.assertGreater(sweeps(explain(self.swept, query, "ANALYZE"))[0]["Disk Usage"], 1000)

    def test_memory_is_bounded(self):
        self.swept("SET work_mem = '256kB'")
        self.sql(f"""CREATE TABLE long AS SELECT n, intervalts(start, start + '1 year') AS span FROM {MINUTES}
                     ORDER BY md5(n::text)""", 60000)
        query = "SELECT FROM long a WHERE EXISTS (SELECT FROM long b WHERE a.span && b.span AND a.n <> b.n)"
        join, = sweeps(explain(self.swept, query, "ANALYZE"))
        self.assertEqual(join["Actual Rows"], 60000)
        self.assertLessEqual(join["Peak Memory Usage"], 3 * 256 + 1)

    def test_many_rows_in_each_order(self):
        """Enough for several levels of the sort. The bounds are whole minutes, so an equality finds the same pairs."""
        self.sql(f"""CREATE TABLE many AS SELECT n, n %% 1500 AS key, start, intervalts(start, start + '2 min') AS span
                     FROM {MINUTES}""", 20000)
        for memory in "64kB", "64MB":
            self.swept(f"SET work_mem = '{memory}'")
            for order in "n", "n DESC", "md5(n::text)", "n / 3000 DESC, n":
                for further in "true", "a.key = (b.key + 1) % 1500", "a.n / 5000 = b.n / 5000":
                    query = f"""SELECT count(*), sum(a.n::bigint * b.n) FROM (TABLE many ORDER BY {order}) a,
                                (TABLE many ORDER BY {order}) b WHERE {further} AND """
                    self.assertEqual(self.swept(query + "a.span @> b.start"),
                                     self.plain(f"""SELECT sum(count), sum(sum) FROM (
                                         {query} a.n = b.n UNION ALL {query} a.n + 1 = b.n) halves"""), query)

    def test_batches_that_are_merged_in_memory(self):
        self.sql(f"""CREATE TABLE more AS SELECT n %% 3 AS key, start, intervalts(start, start + '1 min') AS span
                     FROM {MINUTES}""", 150000)
        self.swept("SET work_mem = '64MB'")
        for further in "true", "a.key = b.key":
            query = f"SELECT FROM more a JOIN more b ON a.span @> b.start AND {further}"
            join, = sweeps(explain(self.swept, query, "ANALYZE, TIMING OFF"))
            self.assertEqual((join["Actual Rows"], join["Disk Usage"]), (150000, 0))

    def test_tables_that_have_changed(self):
        """Their pages are read without the executor."""
        generator = random.Random(0)
        self.fill("old", generator, 200)
        self.fill("b", generator, 200)
        self.sql("""ALTER TABLE old DROP big, ADD note text DEFAULT 'old',
                                    ADD later intervalts DEFAULT '2024-03-01 1:00';
                    UPDATE old SET note = name, later = span WHERE id % 3 = 0; DELETE FROM old WHERE id % 5 = 0""")
        self.swept("BEGIN ISOLATION LEVEL REPEATABLE READ")
        query = "SELECT note, old.at, b.name FROM old LEFT JOIN b ON later && b.span"
        self.check(query)
        rows = self.swept(query)
        self.sql("DELETE FROM old")
        self.assertEqual(self.swept(query), rows)
        join, = sweeps(explain(self.swept, query, "ANALYZE"))
        self.assertEqual([child["Actual Rows"] for child in join["Plans"]], [160, 200])
        self.swept("COMMIT")

    def test_rescans_and_parameters(self):
        generator = random.Random(0)
        for table, count in ("a", 250), ("b", 300), ("c", 6):
            self.fill(table, generator, count)
        for memory in "64kB", "4MB":
            self.swept(f"SET work_mem = '{memory}'")
            for condition in ("a.span && b.span AND a.key = c.key", "a.span && b.span AND b.key = c.key",
                              "a.span <&< b.span AND a.id + b.id > c.id * 50 AND a.name = b.name",
                              "a.span && b.span AND a.key + c.key = b.key",
                              "a.span @> b.at + c.id * interval '7 min'"):
                for query in JOINS.values():
                    query = query.format(columns="a.id, b.name", on=condition)
                    self.check(f"SELECT id, (SELECT sum(hashtext(j::text)) FROM ({query}) j) FROM c")
                    self.check(f"SELECT id, EXISTS ({query} OFFSET 40) FROM c")
                    self.assertSameRows(self.swept, f"SELECT c.id, j FROM c LEFT JOIN LATERAL ({query}) j ON true")

        self.check("""SELECT c.id, x.id, b.id FROM c LEFT JOIN (LATERAL (SELECT * FROM a WHERE key = c.key OFFSET 0) x
                      JOIN b ON x.span && b.span) ON b.id > x.id + c.id""")
        for session in self.swept, self.plain:
            session("""SET plan_cache_mode = force_generic_plan; PREPARE pairs AS SELECT count(*), sum(a.id * b.id)
                       FROM a JOIN b ON a.span @> b.at + $1::interval AND a.key = b.key + $2""")
        for arguments in "'0', 0", "'5 min', 1", "NULL, 0":
            self.assertTrue(sweeps(explain(self.swept, f"EXECUTE pairs({arguments})")))
            self.assertEqual(self.swept(f"EXECUTE pairs({arguments})"), self.plain(f"EXECUTE pairs({arguments})"))

    def test_odd_places(self):
        generator = random.Random(0)
        self.fill("a", generator, 60)
        self.fill("b", generator, 60)
        self.sql("""
            CREATE TABLE parted (LIKE a) PARTITION BY LIST (key); CREATE TABLE rest PARTITION OF parted DEFAULT;
            CREATE TABLE ones (LIKE a); ALTER TABLE ones DROP big, ADD big bigint;
            ALTER TABLE parted ATTACH PARTITION ones FOR VALUES IN (1); INSERT INTO parted TABLE a;
            CREATE DOMAIN period AS intervalts;
            CREATE FUNCTION expanded(n int) RETURNS int[] LANGUAGE plpgsql
                AS 'DECLARE a int[] := ARRAY[n]; BEGIN a[2] := 1; RETURN a; END';
            CREATE TABLE toasted AS SELECT span, (SELECT string_agg(md5(n || 'x' || id), '')
                                                  FROM generate_series(1, 200) n) AS text FROM a""")
        self.swept("SET enable_partitionwise_join = on")
        for query in ("SELECT x.id, y.name FROM parted x LEFT JOIN parted y ON x.span && y.span AND x.key = y.key",
                      "SELECT x, y FROM parted x JOIN parted y ON x.span && y.span AND x.key = y.key",
                      "SELECT x.list, b.id FROM (SELECT span, expanded(id) AS list FROM a OFFSET 0) x, b "
                      "WHERE x.span && b.span::period",
                      "SELECT t.text, b.id FROM toasted t RIGHT JOIN b ON t.span <@ b.span",
                      "SELECT x.span, y.span FROM a x JOIN a y ON x.span && y.span ORDER BY 1, 2 LIMIT 500",
                      "SELECT a.id FROM a LEFT JOIN b ON a.span && b.span AND b.id < 0",
                      "SELECT a.id FROM a JOIN b ON a.span && b.span WHERE a.id < 0",
                      "SELECT a.id, b.id FROM a LEFT JOIN b ON a.span && b.span WHERE coalesce(b.key, a.key) = 1",
                      "SELECT a.id FROM a JOIN b ON a.span && b.span AND a.id IN (SELECT id FROM b z WHERE id < b.id)",
                      "SELECT a.id FROM a JOIN b ON a.span && b.span AND a.span |<@ b.span FOR SHARE"):
            self.check(query)
        for truth in "true", "false":
            self.assertSameRows(self.swept, f"SELECT a.id, b.id FROM a LEFT JOIN b ON a.span && b.span "
                                            f"AND (SELECT {truth}) WHERE (SELECT true)")

        query = "SELECT a.id, b.id FROM a JOIN b ON a.span && b.span"
        self.swept(f"BEGIN; DECLARE pairs SCROLL CURSOR FOR {query}")
        self.assertEqual(self.swept("FETCH ALL pairs"), self.swept("FETCH BACKWARD ALL pairs")[::-1])
        forced = "force_parallel_mode" if self.sql.connection.server_version < 160000 else "debug_parallel_query"
        self.swept(f"COMMIT; SET {forced} = on")
        self.assertEqual(explain(self.swept, query, "ANALYZE")["Node Type"], "Gather")
        self.check(query)

    def test_a_locked_row_that_has_changed_is_checked_again(self):
        self.sql("""CREATE TABLE shift AS SELECT n, 0 AS hits, intervalts '[2024-03-01, 2024-03-02)' AS span
                    FROM generate_series(1, 3) n;
                    CREATE TABLE alarm AS SELECT timestamptz '2024-03-01 12:00' AS at""")
        self.assertFalse(sweeps(explain(self.swept, "UPDATE shift SET hits = hits + 1 FROM alarm WHERE span @> at")))
        update = """WITH hit AS (SELECT n, hits FROM shift, alarm WHERE span @> at FOR UPDATE OF shift)
                    UPDATE shift SET hits = hit.hits + 1 FROM hit WHERE shift.n = hit.n"""
        self.assertTrue(sweeps(explain(self.swept, update)))
        self.plain("""BEGIN; UPDATE shift SET hits = 10;
                      UPDATE shift SET span = '[2024-03-05, 2024-03-06)' WHERE n = 2""")
        waiter = threading.Thread(target=self.swept, args=[update])
        waiter.start()
        wait_for(lambda: self.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        self.plain("COMMIT")
        waiter.join()
        self.assertEqual(self.sql("SELECT hits FROM shift ORDER BY n"), [(11,), (10,), (11,)])


class Choice(PlanTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.sql(f"""
            CREATE TABLE log AS SELECT n, n %% 10 AS key, intervalts(start, start + '3 min') AS span,
                                       tstzrange(start, start + '3 min') AS range FROM {MINUTES};
            CREATE INDEX ON log USING gist (span); CREATE INDEX ON log USING gist (range);
            CREATE TABLE few AS SELECT * FROM log WHERE n %% 1000 = 0; ANALYZE log, few""", 50000)

    def test_large_joins_sweep_in_the_first_query_of_a_session(self):
        for condition in ("a.span && b.span", "a.span && b.span AND a.key = b.key", "predrel.meets(a.span, b.span)",
                          "predrel.possibly(a.span, 'intersects', b.span)"):
            for query in JOINS.values():
                query = query.replace("FROM a", "FROM log a").replace(" b ", " log b ")
                query = query.format(columns="a.n, b.n", on=condition)
                session = self.connect()
                self.assertTrue(sweeps(explain(session, query)), query)
                session.close()
                self.assertFalse(sweeps(explain(self.plain, query)))

    def test_a_few_probes_use_the_index(self):
        for probes in "few", "(SELECT * FROM few LIMIT 3)", "(VALUES (intervalts '2024-03-02'), ('2024-03-03'))":
            for condition in "a.span && b.span", "predrel.possibly(b.span, 'covers', a.span)":
                named = "a(span)" if "VALUES" in probes else "a"
                plan = explain(self.session(), f"SELECT b.n FROM {probes} {named} JOIN log b ON {condition}")
                self.assertFalse(sweeps(plan), plan)
                self.assertIn("log_span_idx", [node.get("Index Name") for node in nodes(plan)])

    def test_ranges_sweep_only_on_request(self):
        session = self.session("SELECT intervalts '2024-03-01'")
        query = "SELECT a.n FROM log a JOIN log b ON a.range && b.range"
        self.assertFalse(sweeps(explain(session, query)))
        session("SET predrel.enable_range_joins = on")
        self.assertTrue(sweeps(explain(session, query)))
        self.assertFalse(sweeps(explain(session, query.replace("a.range && b.range",
                                                               "int4range(a.n, a.n + 1) && int4range(b.n, b.n + 1)"))))
        session("SET predrel.enable_plan_nodes = off")
        self.assertFalse(sweeps(explain(session, query)))

    def test_what_cannot_be_swept(self):
        session = self.session(NO_OTHER_JOINS)
        for condition in ("a.span << b.span", "predrel.possibly(a.span, 'precedes|meets', b.span)",
                          "NOT a.span && b.span", "a.span && b.span OR a.n = b.n",
                          "a.span && CASE WHEN random() < 2 THEN b.span END",
                          "predrel.certainly(a.span, predrel.relate(a.span, a.span), b.span)"):
            self.assertFalse(sweeps(explain(session, f"SELECT FROM few a JOIN few b ON {condition}")), condition)

    def test_estimates(self):
        for query in ("SELECT FROM log a JOIN log b ON a.span && b.span", "SELECT FROM few a, log b WHERE a.span <&< "
                      "b.span",
                      "SELECT FROM log a JOIN log b ON a.span <|< b.span",
                      "SELECT FROM log a WHERE EXISTS (SELECT FROM few b WHERE a.span && b.span)"):
            plan = explain(self.session(), query, "ANALYZE")
            self.assertAlmostEqual(plan["Plan Rows"], plan["Actual Rows"], delta=plan["Actual Rows"] * 0.6, msg=query)

    def test_cancelling(self):
        """No pair passes, so the node never returns."""
        session = self.session("SET statement_timeout = '300 ms'")
        query = """SELECT FROM log a JOIN log b ON intervalts(lower(a.range), 'infinity') && b.span
                   AND a.n + b.n < 0"""
        session(NO_OTHER_JOINS)
        self.assertTrue(sweeps(explain(session, query)))
        with self.assertFails("57014"):
            session(query)
