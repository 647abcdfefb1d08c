"""Parallel workers read and detect what one process does, in the same order. test_detection_paths.py has the oracle."""
import json

from support.harness import DatabaseTest
from support.routes import detect_node

WORKERS = "SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = 2"
PROCESSES = {"level": {"filter": "sensor = 0", "value": "value"}, "word": {"filter": "sensor = 1", "value": "word"},
             "high": {"filter": "sensor = 2", "holds": "value > 0.5",
                      "measures": {"peak": "max(level)", "said": "at_start(word)"}},
             "open": {"source": "schedule", "key": None, "finish": "at + '10 min'"}}
QUERY = "SELECT 's' || sensor AS process, at AS stamp, value > 0.5 AS holds, room AS key, id, word FROM log"


class Workers(DatabaseTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.sql("""
            CREATE TABLE log (room text, sensor int, at timestamptz, value float8, word text, id uuid)
                PARTITION BY RANGE (at);
            CREATE TABLE early PARTITION OF log FOR VALUES FROM ('epoch') TO (to_timestamp(300));
            CREATE TABLE empty PARTITION OF log FOR VALUES FROM (to_timestamp(-9)) TO ('epoch');
            CREATE TABLE late PARTITION OF log DEFAULT;
            INSERT INTO log SELECT 'room ' || n % 7, n % 3, to_timestamp(n / 21), random(), 'word ' || n % 11,
                                   md5(n::text)::uuid FROM setseed(0), generate_series(0, 20999) n;
            INSERT INTO log (sensor) VALUES (2);
            CREATE VIEW seen AS TABLE log;
            CREATE MATERIALIZED VIEW schedule AS
                SELECT to_timestamp(n * 700) AS at, 'shift ' || n AS id FROM generate_series(0, 1) n""")

    def define(self, pattern="high during open", source="log", **processes):
        self.sql("SELECT predrel.define('s', %s)", json.dumps(
            {"pattern": pattern, "source": source, "stamp": "at", "key": "room", "id": "id",
             "processes": processes or PROCESSES}))

    def run_with(self, settings, query):
        del self.sql.notices[:]
        return self.sql(f"RESET ALL; {settings}; {query}"), list(self.sql.notices)

    def check(self, query, workers=(2, 2)):
        """`workers` are those that read, and those that detect."""
        wanted = self.run_with("SET max_parallel_workers_per_gather = 0", query)
        self.assertTrue(wanted[0] or wanted[1], query)
        for settings in ("SET max_parallel_workers = 0", "SET work_mem = '64kB'", "SET predrel.enable_plan_nodes = off",
                         "SET parallel_leader_participation = off"):
            self.assertEqual(self.run_with(f"{WORKERS}; {settings}", query), wanted, (settings, query))
        node = detect_node(self.sql, query)
        self.assertEqual((node["Reading Workers"], node["Detecting Workers"]), workers, query)

    def test_partitions_with_text_signals_and_ids(self):
        self.define()
        self.check("SELECT * FROM predrel.episodes('s')")
        self.check("SELECT * FROM predrel.episodes('s', process => 'high', as_of => to_timestamp(500))")

    def test_a_view_and_a_source_that_the_leader_reads_alone(self):
        self.sql("CREATE VIEW shifts AS SELECT DISTINCT * FROM schedule")
        self.define(source="seen", **{**PROCESSES, "open": {**PROCESSES["open"], "source": "shifts"}})
        self.check("SELECT * FROM predrel.episodes('s')")

    def test_keys_of_several_columns(self):
        self.define("high", high={"filter": "sensor = 2", "holds": "value > 0.5", "key": "ROW(room, length(word))"})
        self.check("SELECT * FROM predrel.detect('s')")

    def test_match_and_its_notices(self):
        self.check(f"SELECT * FROM predrel.match('s1 overlaps s2', $${QUERY}$$)")
        self.check(f"SELECT * FROM predrel.match('s1 overlaps s22', $${QUERY} WHERE sensor > 0$$)")
        self.check("""SELECT * FROM predrel.match_episodes('high',
                      'SELECT at AS stamp, room AS key, id, value FROM log',
                          options => '{"high": "avg(value, ''5 s'') > 0.6"}')""")

    def test_a_limit_leaves_the_search_to_the_leader(self):
        self.define()
        self.check("SELECT * FROM predrel.episodes('s') LIMIT 50000", (2, 0))
        self.check("SELECT * FROM predrel.episodes('s', max_solutions => 50)", (2, 0))

    def test_what_workers_must_not_do(self):
        self.sql("""CREATE FUNCTION unsafe(x float8) RETURNS float8 IMMUTABLE LANGUAGE plpgsql
                    AS 'BEGIN RETURN x; EXCEPTION WHEN division_by_zero THEN RETURN 0; END';
                    CREATE TEMP TABLE private AS TABLE log""")
        self.define("odd", level=PROCESSES["level"], odd="unsafe(level) > 0.5")
        self.check("SELECT * FROM predrel.episodes('s')", (2, 0))
        for query in QUERY.replace("value", "unsafe(value)"), QUERY.replace("log", "private"):
            self.check(f"SELECT * FROM predrel.match('s1 overlaps s2', $${query}$$)", (0, 0))

    def test_an_error_before_the_first_row_of_a_formula_is_none(self):
        """To pass over it takes a subtransaction, which parallel mode allows only from PostgreSQL 17 on."""
        self.define("odd", level=PROCESSES["level"], big="ln(coalesce(level, 0)) > -0.5", odd="NOT big")
        self.check("SELECT * FROM predrel.episodes('s')", (2, 2 * (self.sql.connection.server_version >= 170000)))

    def test_a_workers_error_is_the_querys(self):
        self.define("odd", level=PROCESSES["level"], odd="ln(floor(level)) > 0")
        with self.assertFails("2201E", "for key room"):
            self.run_with(f"{WORKERS}; SET parallel_leader_participation = off", "SELECT * FROM predrel.episodes('s')")
