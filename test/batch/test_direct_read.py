"""Reading the heap's pages gives the rows that a SELECT gives, with the same rights, locks and statistics."""
import json
import random

from support import harness
from support.harness import SUPERUSER, DatabaseTest, wait_for
from support.routes import detect_node, through_the_executor

# A type, and a value of it for the number n.
TYPES = {
    "boolean": "n % 2 = 0", '"char"': "chr(65 + n % 9)", "smallint": "n % 7 - 3", "integer": "n % 11 - 5",
    "bigint": "(n % 5 - 2) * 3e12", "real": "n % 4 / 4.0", "float8": "n % 6 / 3.0", "numeric": "n % 5 * 1e20",
    "date": "date '2000-01-01' + n % 3", "interval": "make_interval(secs => n % 4)", "name": "'name' || n % 3",
    "uuid": "md5((n % 13)::text)", "macaddr": "'08:00:2b:01:02:0' || n % 8", "timetz": "'10:0' || n % 4 || 'Z'",
    "float8[]": "ARRAY[n % 3, 1]", "text": "repeat(chr(97 + n % 2), n % 23) || repeat('z', n % 3)",
    # The ends are alike and the middles differ; then a long header; compressed; and stored apart.
    "varchar": "CASE n % 4 WHEN 0 THEN 'long and alike ' || n % 3 || ' at both ends' WHEN 1 THEN repeat('ab', 90) "
               "WHEN 2 THEN repeat('c', 9000) "
               "ELSE (SELECT string_agg(md5(i::text), '') FROM generate_series(n % 2, 99) i) END",
}


def value(kind, null_share, number="n"):
    expression = TYPES[kind].replace("n %", f"({number}) %")
    return f"CASE WHEN random() >= {null_share} THEN ({expression})::{kind} END"


class RandomTable:
    """Its rows were written under several definitions, and its partitions' columns lie in other places."""

    def __init__(self, sql, seed):
        self.sql, self.chance, self.columns, self.rows = sql, random.Random(seed), {}, 0
        self.null_share = self.chance.choice([0, 0, 0.02, 0.3])
        self.names = (f"c{number}" for number in range(99))
        for _ in range(self.chance.randint(2, 9)):
            self.columns[next(self.names)] = self.chance.choice(list(TYPES))
        is_partitioned = self.chance.random() < 0.4
        sql(f"DROP TABLE IF EXISTS log; SELECT setseed({self.chance.random()});"
            f"CREATE TABLE log ({self.shuffled()}) {'PARTITION BY HASH (at)' * is_partitioned}")
        for part in range(2 * is_partitioned):
            sql(f"CREATE TABLE log{part} ({self.shuffled()});"
                f"ALTER TABLE log ATTACH PARTITION log{part} FOR VALUES WITH (MODULUS 2, REMAINDER {part})")
        for _ in range(4):
            self.insert()
            self.chance.choice([self.add_column, self.add_column, self.drop_column, self.change_rows])()

    def shuffled(self):
        columns = ["at timestamptz", *(f"{name} {kind}" for name, kind in self.columns.items())]
        return ", ".join(self.chance.sample(columns, len(columns)))

    def insert(self):
        values = (value(kind, self.null_share, f"n * {self.chance.randint(1, 5)} / 2")
                  for kind in self.columns.values())
        self.sql(f"INSERT INTO log (at, {', '.join(self.columns)}) SELECT to_timestamp(n), {', '.join(values)} "
                 f"FROM generate_series({self.rows + 1}, {self.rows + 60}) n")
        self.rows += 60

    def add_column(self):
        name, kind = next(self.names), self.chance.choice([kind for kind in TYPES if kind != "varchar"])
        default = f"DEFAULT ({TYPES[kind].replace('n %', '5 %')})::{kind}" * (self.chance.random() < 0.7)
        self.sql(f"ALTER TABLE log ADD {name} {kind} {default}")
        self.columns[name] = kind

    def drop_column(self):
        if len(self.columns) > 1:
            name = self.chance.choice(list(self.columns))
            self.sql(f"ALTER TABLE log DROP {name}")
            del self.columns[name]

    def change_rows(self):
        self.sql("DELETE FROM log WHERE random() < 0.2; UPDATE log SET at = at WHERE random() < 0.2")
        self.sql("BEGIN; UPDATE log SET at = at + '1 day'; ROLLBACK")
        if self.chance.random() < 0.5:
            self.sql("VACUUM log")


class Layouts(DatabaseTest):
    def test_random_tables(self):
        found = 0
        for seed in range(50 * harness.ROUNDS):
            table = RandomTable(self.sql, seed)
            key, id, deciding = (table.chance.choice(list(table.columns)) for _ in "abc")
            test = f"hashtext({deciding}::text) % 3 <> 0"
            self.sql("SELECT predrel.define('s', %s)", json.dumps(
                {"pattern": "a", "source": "log", "stamp": "at", "key": key, "id": id,
                 "processes": {"a": {"filter": test}}}))
            # format() prints as the type does, and a cast may not.
            wanted = sorted(self.sql(
                f"SELECT format('%s', {key}), at, CASE WHEN {id} IS NOT NULL THEN format('%s', {id}) END "
                f"FROM log WHERE {test} AND {key} IS NOT NULL"), key=lambda row: row[1])
            named = f"SELECT CASE WHEN {test} THEN 'a' END AS process, at AS stamp, {key} AS key, {id} AS id FROM log"
            chosen = f"SELECT 'a' AS process, at + '0 s' AS stamp, {key} AS key, {id} AS id FROM log WHERE {test}"
            for call in "episodes('s')", *(f"match_episodes('a', $${query}$$)" for query in (named, chosen)):
                query = f"SELECT key, start, ids[1] FROM predrel.{call} ORDER BY start"
                self.assertEqual(self.sql(query), wanted, f"seed {seed}: {call}")
                self.assertEqual(detect_node(self.sql, query)["Read Path"], ["direct"], f"seed {seed}: {call}")
            found += len(wanted)
        self.assertGreater(found, 2000)

    def test_numbers_as_values_and_in_comparisons(self):
        for kind in "smallint", "integer", "bigint", "real", "float8", "numeric":
            nans = ", 'nan'" * (kind in ("real", "float8", "numeric"))
            self.sql(f"""DROP TABLE IF EXISTS log; CREATE TABLE log AS SELECT to_timestamp(n) AS at, level
                         FROM unnest(ARRAY[-32768, 1.1, NULL, 0, 7{nans}]::{kind}[]) WITH ORDINALITY u(level, n)""")
            self.sql("SELECT predrel.define('s', %s)", json.dumps(
                {"source": "log", "stamp": "at",
                 "processes": {"a": {"value": "level"}, "b": {"holds": "level > 0", "key": "at"}}}))
            self.assertEqual(
                self.sql("SELECT start, (slots['a']->>'value')::float8::text FROM predrel.episodes('s', process => "
                         "'a')"),
                self.sql("SELECT at, level::text::float8::text FROM log WHERE level IS NOT NULL"), kind)
            self.assertEqual(self.sql("SELECT start FROM predrel.episodes('s', process => 'b')"),
                             self.sql("SELECT at FROM log WHERE level > 0 AND level::text <> 'NaN'"), kind)

    def test_a_list_of_values_for_each_row(self):
        """Under an OFFSET the executor runs the whole query."""
        self.sql("""CREATE TABLE wide AS SELECT n % 3 AS room, to_timestamp(n) AS at, random() AS x,
                           nullif(round(random() * 9), 0) AS y FROM setseed(0), generate_series(1, 600) n;
                    UPDATE wide SET x = 'nan' WHERE x < 0.01; CREATE TABLE room AS SELECT generate_series(0, 1) AS
                        room""")
        pair = "('a', x > 0.5, room), ('B', y > 4, room + 0)"
        for rows, rest, path in ((pair, "", "direct"), (f"('c', true, 1), {pair}, (NULL, true, 2)", "WHERE x < y",
                                                        "direct"),
                                 (pair, "WHERE room IN (TABLE room)", "executor"), (pair, "WHERE holds", "executor"),
                                 (f"{pair}, ('a', y > 7, 5)", "", "executor"), (pair.replace("B", "bb"), "",
                                                                                "executor"),
                                 (pair.replace("'a'", "chr(97 + room / 2)"), "", "executor")):
            query = f"SELECT process, at AS stamp, holds, key % 2 AS key FROM wide, LATERAL (VALUES {rows}) " \
                    f"v(process, holds, key) {rest}"
            call = "SELECT key, spans FROM predrel.match('a intersects b', %s, maybe => true)"
            answers = []
            for text in query, f"{query} OFFSET length(current_user) * 0":
                del self.sql.notices[:]
                answers.append((self.sql(call, text), list(self.sql.notices)))
            self.assertEqual(*answers, query)
            self.assertTrue(answers[0][0] or "bb" in rows, query)
            self.assertEqual(detect_node(self.sql, call, query)["Read Path"], [path], query)

    def test_many_names_find_their_processes(self):
        """More than the routes that are remembered, of every length that is compared in its own way."""
        self.sql("""CREATE TABLE named AS SELECT to_timestamp(n) AS at,
                           repeat('x', n % 41 / 2) || n % 37 || repeat('x', n % 41 - n % 41 / 2) AS name
                    FROM generate_series(1, 9000) n""")
        self.sql("SELECT predrel.define('s', %s)", json.dumps(
            {"pattern": "a", "source": "named", "stamp": "at", "key": "name",
             "processes": {"a": {"filter": "hashtext(name) % 2 = 0"}}}))
        self.assertEqual(self.sql("SELECT key, start FROM predrel.episodes('s') ORDER BY 2"),
                         self.sql("SELECT name, at FROM named WHERE hashtext(name) % 2 = 0 ORDER BY 2"))


class LikeASelect(DatabaseTest):
    COUNT = "SELECT count(*) FROM predrel.detect('s')"

    def setUp(self):
        self.sql("""RESET ALL; DROP TABLE IF EXISTS log CASCADE;
                    CREATE TABLE log AS SELECT to_timestamp(n) AS at, n AS secret FROM generate_series(1, 1000) n""")
        self.define("log")

    def define(self, source, **more):
        self.sql("SELECT predrel.define('s', %s)",
                 json.dumps({"pattern": "a", "source": source, "stamp": "at", "processes": {"a": {}}, **more}))

    def path(self, query=COUNT):
        return detect_node(self.sql, query)["Read Path"]

    def test_what_goes_through_the_executor(self):
        self.assertEqual(self.path(), ["direct"])
        self.sql("CREATE VIEW seen AS TABLE log")
        for source, more in ("seen", {}), ("log", {"id": "ctid"}), ("log", {"key": "(SELECT secret % 2)"}):
            self.define(source, **more)
            self.assertEqual((self.path(), self.sql.value(self.COUNT)), (["executor"], 1000))
        self.define("log")
        through_the_executor(self.sql, "log")
        self.sql("ALTER POLICY everything ON log USING (secret <= 10)")
        match = "SELECT count(*) FROM predrel.match('a', $$SELECT 'a' AS process, at AS stamp FROM log$$)"
        for query in self.COUNT, match:
            self.assertEqual((self.path(query), self.sql.value(query)), (["executor"], 10))

    def test_a_union_of_tables(self):
        query = """SELECT count(*) FROM predrel.match('a equals b', $$SELECT 'a' AS process, at AS stamp FROM log
                   UNION ALL SELECT 'b', at FROM log WHERE secret % 10 = 0 UNION ALL SELECT 'c', at FROM log$$)"""
        self.assertEqual((self.path(query), self.sql.value(query)), (["direct"], 100))

    def test_the_snapshot_holds(self):
        reader, writer = self.connect(), self.connect()
        reader("BEGIN ISOLATION LEVEL REPEATABLE READ; DELETE FROM log WHERE secret <= 10")
        self.sql("DELETE FROM log WHERE secret > 900")
        self.sql("VACUUM log")
        writer("BEGIN; INSERT INTO log SELECT at + '1 day' FROM log")
        self.assertEqual([session.value(self.COUNT) for session in (reader, self.sql, writer)], [990, 900, 1800])

    def test_serializable_finds_write_skew(self):
        for settings in "SET max_parallel_workers_per_gather = 0", "SET min_parallel_table_scan_size = 0":
            first, second = self.connect(), self.connect()
            for session in first, second:
                session(f"{settings}; SET parallel_leader_participation = off")
                session(f"BEGIN ISOLATION LEVEL SERIALIZABLE; {self.COUNT}")
            first("INSERT INTO log VALUES (now())")
            second("INSERT INTO log VALUES (now())")
            first("COMMIT")
            with self.assertFails("40001"):
                second("COMMIT")

    def test_column_grants(self):
        self.admin("ALTER TABLE log OWNER TO postgres; GRANT SELECT (at) ON log TO PUBLIC")
        self.addCleanup(self.admin, "DROP TABLE log")
        self.assertEqual((self.path(), self.sql.value(self.COUNT)), (["direct"], 1000))
        self.sql("UPDATE predrel.process SET id = 'secret'")
        with self.assertFails("42501", "log"):
            self.sql(self.COUNT)
        with self.assertFails("42501", "log"):
            self.sql("SELECT * FROM predrel.match('a', $$SELECT 'a' AS process, at AS stamp FROM log WHERE secret = "
                     "1$$)")

    def test_statistics(self):
        reader = self.connect(SUPERUSER)
        reader(self.COUNT)
        reader.close()
        statistics = "SELECT seq_scan, seq_tup_read FROM pg_stat_user_tables WHERE relname = 'log'"
        wait_for(lambda: self.sql(statistics) != [(0, 0)])
        self.assertEqual(self.sql(statistics), [(1, 1000)])
