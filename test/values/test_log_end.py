"""To find out whether a log is current costs nothing where the answer can't depend on it."""
import json

from support import harness

READS = """SELECT pg_stat_get_xact_tuples_returned('log'::regclass) + pg_stat_get_xact_tuples_fetched('log'::regclass)
                  + pg_stat_get_xact_blocks_fetched('log_k_at_idx'::regclass)"""


class LogEnd(harness.DatabaseTest):
    def setUp(self):
        self.sql("""DROP TABLE IF EXISTS log; CREATE TABLE log AS
                    SELECT k, to_timestamp(n * 60) AS at, (n % 10 = 5 OR (k, n) = (2, 100))::int AS v
                    FROM generate_series(1, 1000) k, generate_series(1, 100) n;
                    CREATE INDEX ON log (k, at); ANALYZE log""")

    def reads(self, process, arguments):
        self.sql("SELECT predrel.define('s', %s)",
                 json.dumps({"source": "log", "stamp": "at", "key": "k", "processes": {"on": process}}))
        self.sql("BEGIN")
        try:
            before = self.sql.value(READS)
            self.assertTrue(self.sql(f"SELECT * FROM predrel.episodes('s', {arguments})"))
            return self.sql.value(READS) - before
        finally:
            self.sql("ROLLBACK")

    def test_only_an_open_interval_has_the_source_asked(self):
        window = "since => to_timestamp(600), until => to_timestamp(1200)"
        for process in {"holds": "v > 0"}, "v > 0":
            for arguments, asks in ("keys => '{1}'", False), (f"keys => '{{2}}', {window}", False), (
                    "keys => '{2}'", True), ("mode => 'all'", False):
                with self.subTest(process=process, arguments=arguments):
                    extra = self.reads(process, arguments) - self.reads(process, f"{arguments}, ended => true")
                    self.assertEqual(extra > 50, asks, extra)

    def test_a_recent_row_of_a_key_that_is_not_read_shows_a_dead_sensor(self):
        self.sql("SELECT predrel.define('s', %s)", json.dumps({
            "source": "log", "stamp": "at", "key": "k",
            "processes": {"v": {"max_silence": "1 h"}, "dead": "v IS NULL"}}))
        dead = "SELECT date_part('epoch', start), finish FROM predrel.episodes('s', keys => '{1}')"
        self.assertEqual(self.sql(dead), [])
        self.sql("INSERT INTO log VALUES (7, now(), 0)")
        self.assertEqual(self.sql(dead), [(9600, None)])
