"""The plan node gives what the functions give, wherever a query uses them, and searches no further than it is asked."""
import json
import random

from support.harness import DatabaseTest
from support.routes import detect_node

SPEC = {"pattern": "a overlaps b", "source": "log", "stamp": "at", "key": "room", "id": "id", "time_zone": "Asia/Tokyo",
        "processes": {"a": {"filter": "id % 2 = 0", "finish": "at + '15 s'"},
                      "b": {"filter": "id % 2 = 1", "finish": "at + '15 s'"}}}
ENDLESS = "predrel.match('a{5}', $$SELECT 'a' AS process, to_timestamp(generate_series(1, 5000)) AS stamp$$)"
ALL = "SELECT key, ids FROM predrel.detect('s')"


class PlanNode(DatabaseTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.sql("""CREATE TABLE log AS SELECT n / 400 AS room, n AS id, to_timestamp(n % 400 * 10) AS at
                   FROM generate_series(0, 1999) n;
                   CREATE TABLE room AS SELECT n::text AS name, 0::bigint AS total FROM generate_series(0, 5) n""")
        cls.sql("SELECT predrel.define('s', %s); SELECT predrel.create_view('s', 'pairs')", json.dumps(SPEC))
        cls.rows = cls.sql(f"SET predrel.enable_plan_nodes = off; {ALL}")

    def setUp(self):
        self.sql("ROLLBACK")
        self.sql("RESET ALL")
        del self.sql.notices[:]

    def test_the_first_query_of_a_session_uses_it(self):
        for call in "detect('s')", "episodes('s')", *(
                f"{name}('a', 'SELECT true AS a, now() AS stamp')" for name in ("match", "match_episodes")):
            self.assertIsNotNone(detect_node(self.connect(), f"SELECT * FROM predrel.{call}"), call)
        self.sql("SET predrel.enable_plan_nodes = off")
        self.assertIsNone(detect_node(self.sql, ALL))

    def test_queries_give_the_same_without_it(self):
        per_room = "predrel.detect('s', keys => ARRAY[name])"
        queries = {
            "TABLE pairs": True,
            "SELECT * FROM predrel.episodes('s', since => to_timestamp(3000))": True,
            "SELECT z, y::text, x FROM predrel.detect('s') d(x, y, z) WHERE x <> '2' AND ids[1] LIKE '%8'": True,
            "SELECT 1 FROM predrel.detect('s') WHERE now() > 'epoch' OFFSET 990": True,
            f"SELECT name, ids FROM room LEFT JOIN LATERAL (SELECT * FROM {per_room} LIMIT 2) d ON true": True,
            f"SELECT name, ids FROM room JOIN {per_room} d ON ids[1]::int < total + 9 + 400 * name::int": True,
            f"SELECT (SELECT count(*) FROM {per_room}) FROM room": True,
            "SELECT (SELECT count(*) FROM predrel.detect('s', keys => (SELECT array_agg(name) FROM room "
            "WHERE name <= r.name))) FROM room r": True,
            "SELECT (SELECT min(ids) FROM predrel.detect('s') WHERE key = name) FROM room": True,
            "SELECT (SELECT max(ids || name) FROM predrel.detect('s')) FROM room": True,
            "SELECT name FROM room WHERE EXISTS (SELECT FROM predrel.detect('s') WHERE key > name)": True,
            "SELECT name, flag, ids FROM room LEFT JOIN (SELECT coalesce(key, '') AS flag, * FROM predrel.detect('s')) "
            "d "
            "ON key = name AND ids[1] LIKE '%00' ORDER BY 1": True,
            "SELECT key FROM predrel.detect('s', 'first') UNION ALL SELECT key FROM predrel.episodes('s', "
            "mode => 'first')":
                True,
            "WITH RECURSIVE r(n) AS (SELECT 0 UNION SELECT key::int FROM r JOIN predrel.detect('s') ON key::int = n + "
            "1) "
            "TABLE r": True,
            "SELECT d::text FROM predrel.detect('s') d": False,
            "SELECT * FROM predrel.detect('s') WITH ORDINALITY": False,
            "SELECT name FROM room JOIN predrel.detect('s', 'first') ON key = name FOR UPDATE OF room": False,
        }
        for query, has_node in queries.items():
            wanted = self.sql(f"SET predrel.enable_plan_nodes = off; {query}")
            self.assertTrue(wanted, query)
            self.assertEqual(self.sql(f"RESET ALL; {query}"), wanted, query)
            self.assertEqual(detect_node(self.sql, query) is not None, has_node, query)

    def test_the_same_call_is_not_made_for_every_outer_row(self):
        for inner, passes in ("count(*) FROM predrel.detect('s') WHERE key >= name", 1), \
                             ("count(*) FROM predrel.detect('s') WHERE key = name", 2), \
                             ("max(key || name) FROM predrel.detect('s')", 2):
            node = detect_node(self.sql, f"SELECT (SELECT {inner}) FROM room")
            self.assertEqual((node["Actual Loops"], node["Read Passes"]), (6, passes), inner)

    def test_figures(self):
        def figures(query):
            node = detect_node(self.sql, query)
            return [node[name] for name in ("Actual Rows", "Read Path", "Read Passes", "Rows Read", "Keys",
                                            "Intervals")]
        self.assertEqual(figures(ALL), [1000, ["direct"], 1, 2000, 5, 2000])
        self.assertEqual(figures(f"{ALL} LIMIT 3"), [3, ["direct"], 1, 2000, 1, 400])
        self.assertIn("Function Call: predrel.detect('s'::text", str(self.sql(f"EXPLAIN (VERBOSE) {ALL}")).replace("\\",
                                                                                                                   ""))

    def test_limit_and_cursors_stop_the_search(self):
        self.sql("SET statement_timeout = '20 s'")
        self.assertEqual(len(self.sql(f"SELECT * FROM {ENDLESS} LIMIT 3000")), 3000)
        for kind in "", "NO SCROLL":
            self.assertEqual(len(self.sql(f"BEGIN; DECLARE c {kind} CURSOR FOR SELECT * FROM {ENDLESS}; FETCH 99 c")),
                             99)
            self.sql("ROLLBACK")

    def test_a_cursor_moves_like_one_on_the_function(self):
        for seed in range(10):
            chance = random.Random(seed)
            self.sql(f"BEGIN; DECLARE ours CURSOR WITH HOLD FOR {ALL}; SET LOCAL predrel.enable_plan_nodes = off;"
                     f"DECLARE plain CURSOR WITH HOLD FOR {ALL}")
            for step in range(20):
                move = chance.choice(["FORWARD {}", "FORWARD {}", "BACKWARD {}", "ABSOLUTE {}", "RELATIVE -{}"]).format(
                    chance.choice([0, 1, 2, 40, 300, 1001]))
                self.assertEqual(self.sql(f"FETCH {move} ours"), self.sql(f"FETCH {move} plain"), (seed, step))
                if step == 15:
                    self.sql("COMMIT")
            self.sql("CLOSE ALL")

    def test_a_suspended_cursor_keeps_to_itself(self):
        """With a window, it reads again for some keys, long after it was opened."""
        query = "SELECT key, ids FROM predrel.detect('s', since => to_timestamp(3000), keys => '{0,1,2}')"
        wanted = self.sql(query)
        self.sql(f"""BEGIN; SET LOCAL work_mem = '64kB'; SET LOCAL enable_seqscan = off; CREATE INDEX ON log (at);
                     DECLARE c NO SCROLL CURSOR FOR {query}""")
        found = self.sql("SAVEPOINT s; FETCH 1 c")
        self.assertEqual(self.sql("SHOW timezone"), [("UTC",)])
        self.assertEqual(self.sql(ALL), self.rows)
        with self.assertFails("55006", "being used by active queries"):
            self.sql("ALTER TABLE log ALTER id TYPE text")
        self.sql("ROLLBACK TO s; DELETE FROM log; DELETE FROM predrel.spec")
        self.assertEqual(found + self.sql("FETCH ALL c"), wanted)
        self.sql("CLOSE c")
        self.assertEqual(self.sql.notices, [])

    def test_the_rest_of_the_query_runs_under_the_sessions_settings(self):
        self.assertEqual(self.sql("SELECT DISTINCT current_setting('timezone') || left(key, 0) FROM "
                                  "predrel.detect('s')"),
                         [("UTC",)])

    def test_notices_come_after_a_limit_too(self):
        self.sql("""SELECT * FROM predrel.match('a', $$SELECT 'a' AS process, nullif(at, 'epoch') AS stamp FROM log$$)
                    LIMIT 1""")
        self.assertEqual([notice.splitlines()[0] for notice in self.sql.notices],
                         ["NOTICE:  skipped 5 rows with a NULL stamp, key or holds"])

    def test_what_is_done_to_the_function_counts(self):
        self.admin("REVOKE EXECUTE ON FUNCTION predrel.detect FROM PUBLIC")
        self.addCleanup(self.admin, "GRANT EXECUTE ON FUNCTION predrel.detect TO PUBLIC")
        with self.assertFails("42501", "function detect"):
            self.sql(ALL)
        self.admin("BEGIN; ALTER FUNCTION predrel.detect SET work_mem = '1MB'")
        self.addCleanup(self.admin, "ROLLBACK")
        self.assertIsNone(detect_node(self.admin, ALL))
