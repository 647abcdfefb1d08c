"""A commit to more monitors than the server has locks for."""
import unittest

import psycopg2.errors

from support import harness
from support.boiler import define, threshold


class FewLocks(unittest.TestCase):
    """This server has room for a few hundred locks, where a default one has room for some thousands."""

    RULES = 400
    WRITE = f"INSERT INTO log SELECT %s, 'p' || n, to_timestamp(%s), %s FROM generate_series(1, {RULES}) n"

    @classmethod
    def setUpClass(cls):
        server = harness.Server("few_locks")
        server.start().create_database("plant")
        server.stop()
        server.shell("start_server", server.name, "-o", "-c max_locks_per_transaction=10 -c max_connections=10 "
                     "-c max_worker_processes=2 -c max_wal_senders=0")
        cls.addClassCleanup(server.stop)
        cls.sql = server.connect("plant")
        cls.sql("CREATE TABLE log (unit text, point text, at timestamptz, value float8)")
        for number in range(1, cls.RULES + 1):
            define(cls.sql, threshold(f"p{number}"), f"p{number}")
            cls.sql("SELECT predrel.maintain(%s, clock => false)", f"p{number}")

    def prepare_a_write(self, key):
        self.sql("BEGIN; " + self.WRITE + "; PREPARE TRANSACTION 'scan'", key, 0, 1)
        self.addCleanup(self.sql, "COMMIT PREPARED 'scan'")

    def test_a_commit_does_not_keep_a_lock_for_each_monitor(self):
        self.prepare_a_write("quiet")
        self.assertLess(self.sql.value("SELECT count(*) FROM pg_locks WHERE pid IS NULL"), self.RULES / 10)

    def test_a_call_that_needs_all_keys_still_waits_for_that_commit(self):
        self.prepare_a_write("new")
        with self.assertRaises(psycopg2.errors.LockNotAvailable):
            self.sql("SET LOCAL lock_timeout = '50ms'; SELECT predrel.advance('p7', to_timestamp(0))")

    def test_a_flood_of_alarms_fails_no_write_and_loses_no_alarm(self):
        self.sql(self.WRITE, "flood", 1, 60)
        self.assertIn("too few locks left", self.sql.notices[-1])
        self.assertLess(self.sql.value("SELECT count(*) FROM predrel.status WHERE queue_length > 0"), self.RULES - 20)
        for number in range(1, self.RULES + 1):
            self.sql("SELECT predrel.drain(%s)", f"p{number}")
            self.assertEqual(self.sql(f"SELECT key FROM predrel_live.p{number}"), [("flood",)])
