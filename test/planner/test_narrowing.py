"""Conditions on the result of detect and episodes, windows and keys spare reading, and change no answer."""
import json
import random

from support.harness import ROUNDS
from support.routes import detect_node
from batch.test_gist import conditions
from planner.plans import PlanTest

LOG = """SELECT p, k, to_timestamp(n * 10 + random() * 9) AS at,
             sin(n / 9.0 + k + ascii(p)) + random() * (1 + sin(n / 50.0)) / 2 AS v
         FROM generate_series(1, {}) n, unnest('{{a,b}}'::text[]) p, generate_series(1, {}) k"""


def define(sql, pattern="a intersects b", steps=None, **columns):
    processes = {name: {"filter": f"p = '{name}'", "holds": "v > 0.5", **(steps or {})} for name in "ab"}
    if "measures" in processes["a"]:
        processes["x"] = {"filter": "p = 'a'", "value": "v"}
    definition = {"source": "log", "stamp": "at", "key": "k", "pattern": pattern, "processes": processes, **columns}
    sql("SELECT predrel.define('s', %s)", json.dumps(definition))


class Answers(PlanTest):
    def random_condition(self, generator, times, has_bounds):
        first, last = sorted(generator.sample(times, 2) if generator.random() < 0.3
                             else times[generator.randrange(len(times) - 4):][:4:3])
        time = f"timestamptz '{generator.choice([first] * 9 + ['infinity', '-infinity'])}'"
        span = generator.choice([f"intervalts('{first}', '{last}')", f"intervalts('{first}', NULL::timestamptz)", time,
                                 f"predrel.instant('{first}', '{last}')"])
        symbol = generator.choice(["<", "<=", "=", ">=", ">"])
        choices = [generator.choice([*conditions(generator)]).format(*generator.sample(["span", span], 2)),
                   f"span && {span}", f"span <@ {span}",
                   generator.choice(["key = '2'", "key::int = 1", "key IN ('1', '3', NULL)", "key = 'x'", "key = '02'",
                                     "key::bigint = ANY ('{2, 9999999999}')", "key <> '1'", "key = ALL ('{}')"])]
        if has_bounds:
            choices += [f"start {symbol} {time}", f"{time} {symbol} finish", f"finish {symbol} {time}::timestamp",
                        f"coalesce(finish, '{last}') {symbol} {time}", f"(finish {symbol} {time} OR finish IS NULL)"]
        return generator.choice(choices)

    def test_random_conditions(self):
        """The times are bounds of solutions, so that ties are common."""
        self.sql(f"SELECT setseed(0.5); CREATE TABLE log AS {LOG.format(250, 3)}; CREATE INDEX ON log (at)")
        generator = random.Random(0)
        session = self.session("SET enable_seqscan = off")
        fruitful = 0
        for pattern in "a intersects b", "a precedes b gap <= '3 min'", "no b preceded_by a gap <= '2 min'":
            for steps in ({}, {"merge_gap": "30 s", "max_silence": "1 min"}, {"clock_error": "4 s"},
                          {"measures": {"peak": "max(x)"}}):
                define(self.sql, pattern, steps if "no b" not in pattern or "measures" not in steps else {})
                times = [time for time, in self.plain("""SELECT DISTINCT t::text FROM predrel.episodes('s'),
                             unnest(ARRAY[start, finish]) t WHERE t IS NOT NULL ORDER BY 1""")]
                for _ in range(40 * ROUNDS):
                    function = generator.choice(["detect", "episodes"])
                    since, until = sorted(generator.sample(times, 2))
                    arguments = [argument for argument in (
                        f"mode => '{generator.choice(['first', 'each'])}'", f"since => '{since}'",
                        f"until => '{until}'",
                        f"as_of => '{generator.choice(times)}'", "maybe => true", "keys => '{1,2}'")
                        if generator.random() < 0.2]
                    where = " AND ".join(self.random_condition(generator, times, function == "episodes")
                                         for _ in range(generator.choice([1, 1, 2])))
                    call = f"predrel.{function}({', '.join([repr('s'), *arguments])})"
                    fruitful += self.assertSameRows(session, f"SELECT * FROM {call} WHERE {where}") > 0
        self.assertGreater(fruitful, 160 * ROUNDS)

    def test_keys_that_only_look_alike(self):
        self.sql("""CREATE TABLE odd AS SELECT k, to_timestamp(n) AS at
                    FROM unnest('{7,07,8}'::text[]) k, generate_series(1, 3) n""")
        self.sql("""SELECT predrel.define('odd', '{"source": "odd", "stamp": "at", "key": "k", "pattern": "a",
                                                   "processes": {"a": {}}}')""")
        for query, count in (("predrel.detect('odd') WHERE key::int = 7", 6), ("predrel.detect('odd') WHERE key = '7'",
                                                                               3),
                             ("predrel.detect('odd', max_solutions => 3) WHERE key = '8'", 0)):
            self.assertEqual(self.assertSameRows(self.session(), f"SELECT * FROM {query}"), count, query)


class Reading(PlanTest):
    WINDOW = "since => to_timestamp(5000), until => to_timestamp(5300)"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.sql(f"""SELECT setseed(0.5); CREATE TABLE log AS {LOG.format(1000, 50)} ORDER BY at;
                    CREATE INDEX by_time ON log (at); CREATE INDEX by_key ON log (k, at);
                    CREATE TABLE room AS SELECT n AS id, 'room ' || n AS name FROM generate_series(1, 50) n;
                    ANALYZE log, room""")

    def rows_read(self, session, query):
        return detect_node(session, query)["Rows Read"]

    def test_conditions_on_a_view(self):
        define(self.sql, steps={"max_silence": "1 min"})
        self.sql("SELECT predrel.create_view('s', 'found')")
        session = self.session("""SET plan_cache_mode = force_generic_plan;
                                  PREPARE of_key(int) AS SELECT * FROM found WHERE key = $1""")
        self.assertEqual(self.rows_read(session, "EXECUTE of_key(7)"), 2000)
        for query, most in (("found WHERE key = 7", 2000), ("found WHERE key IN (7, 8)", 4000),
                            ("found WHERE span && intervalts(to_timestamp(5000), to_timestamp(5100))", 30000),
                            ("predrel.episodes('s') WHERE key = '7' AND finish > to_timestamp(9000)", 500),
                            ("room JOIN found ON key = id WHERE name IN ('room 3', 'room 4')", 4000),
                            ("room, LATERAL (SELECT count(*) FROM found WHERE key = id) f", 150000)):
            self.assertLessEqual(self.rows_read(self.session(), f"SELECT * FROM {query}"), most, query)
            self.assertGreater(self.assertSameRows(session, f"SELECT * FROM {query}"), 0)

    def test_a_key_and_a_window_use_the_index_on_both(self):
        define(self.sql)
        session = self.session("BEGIN")
        session("SELECT FROM predrel.detect('s', keys => '{7}', since => to_timestamp(3000), "
                "until => to_timestamp(4000))")
        self.assertEqual(session("""SELECT pg_stat_get_xact_tuples_returned(name::regclass) > 100
                                    FROM unnest('{by_key, by_time}'::text[]) name"""), [(True,), (False,)])

    def test_only_the_partitions_of_a_window_are_locked(self):
        epoch = "extract(epoch FROM at)"
        for column, stamp, bound in (("at", "t", "to_timestamp({})"), ("at::timestamp", "t", "to_timestamp({})"),
                                     (f"{epoch}::int", "to_timestamp(t)", "{}"),
                                     (f"{epoch}::float8", "to_timestamp(t)", "{}"),
                                     (f"({epoch} * 1000)::bigint", "to_timestamp(t / 1000.0)", "{}000")):
            self.sql(f"""DROP TABLE IF EXISTS flat, parted CASCADE;
                         CREATE TABLE flat AS SELECT p, k, {column} AS t, v FROM log WHERE k <= 2;
                         CREATE TABLE parted (LIKE flat) PARTITION BY RANGE (t)""")
            for part in range(3):
                self.sql(f"CREATE TABLE part{part} PARTITION OF parted FOR VALUES FROM ({bound.format(part * 3500)}) "
                         f"TO ({bound.format(part * 3500 + 3500)})")
            self.sql("INSERT INTO parted TABLE flat")
            define(self.sql, source="parted", stamp=stamp)
            session = self.session("BEGIN")
            found = session(f"SELECT key, span FROM predrel.detect('s', {self.WINDOW}) ORDER BY 1, 2")
            self.assertEqual(session("""SELECT DISTINCT relname FROM pg_locks JOIN pg_class ON oid = relation
                                        WHERE pid = pg_backend_pid() AND relname ~ '^part[0-9]'"""), [("part1",)],
                             stamp)
            session("COMMIT")
            self.assertTrue(found)
            self.assertEqual(found, self.plain("""SELECT key, span FROM predrel.detect('s') WHERE
                predrel.end_latest(span) BETWEEN to_timestamp(5000) AND to_timestamp(5299.999999) ORDER BY 1, 2"""))

    def test_windows_lose_no_row_by_rounding_or_when_the_clocks_change(self):
        generator = random.Random(0)
        session = self.session("SET timezone = 'Europe/Paris'; SET enable_seqscan = off")
        session("""CREATE TABLE tick AS SELECT at::timestamp AS local, at::date AS day, n::int AS whole,
                       n * 1000 + 999 AS ms, n + 0.25 AS exact
                   FROM generate_series(0, 400) i, unnest('{1711720000, 1729870000}'::bigint[]) first,
                        LATERAL (SELECT first + i * 601) s(n), to_timestamp(n) at""")
        for stamp in ("local", "day", "to_timestamp(whole)", "to_timestamp(ms / 1000)", "to_timestamp(ms / 1000.0)",
                      "to_timestamp(exact)"):
            session("SELECT predrel.define('tick', %s)",
                    json.dumps(dict(source="tick", stamp=stamp, pattern="a", processes={"a": {}})))
            ends = [end for end, in self.plain("SELECT predrel.end_latest(span) FROM predrel.detect('tick')")]
            for end in generator.sample(ends, 20) + ends[205:215] + ends[610:625]:
                self.assertEqual(session.value("SELECT count(*) FROM predrel.detect('tick', since => %s, "
                                               "until => %s + interval '1 us')", end, end), ends.count(end), stamp)

    def test_explain_says_what_a_window_would_read(self):
        def look_back():
            return self.sql("SELECT subject, finding FROM predrel.explain('s') WHERE topic = 'look-back'")

        define(self.sql)
        self.assertEqual(look_back(), [(None, "bounded")])
        define(self.sql, key="ROW(k)")
        self.assertEqual(look_back(), [(None, "bounded with keys, or detect's until")])
        define(self.sql, steps={"max_silence": "1 min"})
        self.assertEqual(look_back(), [(None, "bounded")])
        define(self.sql, steps={"max_silence": "1 min"}, stamp="at + interval '1 s'")
        self.assertEqual(look_back(), [(None, "bounded"), ("log", "read whole: small, or no index on time")])
