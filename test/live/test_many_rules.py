"""Many rules on one table share its triggers, and each hears only of the rows with its tags."""
import itertools
import json
import random
import unittest

import psycopg2.errors

from support import harness
from support.boiler import BoilerTest, define, hour

FILTERS = ["point = '{a}'", "'{a}' = point", "point IN ('{a}', '{b}')", "point = '{a}' OR point = '{b}'",
           "point = '{a}' AND value > 0", "point = '{a}' OR value > 90", "point <> '{a}'", "lower(point) = '{a}'",
           "channel = {n}", "channel = {n}::bigint AND unit = 'k'", "channel IN ({n}, 0) OR point = '{b}'",
           "point::varchar = '{a}'", "NOT point = '{a}'", "point = '{a}' COLLATE \"C\"", "point = NULL", "true"]
POINTS = "pqrs"


def threshold(point):
    return {"x": {"filter": f"point = '{point}'", "value": "value"}, "hot": "x > 50"}


class ManyRules(BoilerTest):
    def start(self, *points):
        for point in points:
            define(self.sql, threshold(point), point)
            self.maintain(name=point)

    def triggers(self):
        return [name for name, in self.sql("SELECT regexp_replace(tgname, '.*_', '') FROM pg_trigger "
                                           "WHERE tgrelid = 'log'::regclass ORDER BY 1")]

    def stale(self):
        return [name for name, in self.sql("SELECT spec FROM predrel.status WHERE stale ORDER BY 1")]

    def test_the_last_monitor_takes_the_triggers_with_it(self):
        self.start("p", "q")
        self.sql("SELECT predrel.monitor('s')")
        self.assertEqual(self.triggers(), ["move", "truncate", "write"])
        self.sql("SELECT predrel.unmonitor('p')")
        self.write("1=60", point="q")
        self.assertEqual((self.live("q"), self.stale()), ([(1, 1, None)], []))
        self.sql("SELECT predrel.unmonitor('q')")
        self.assertEqual((self.triggers(), self.stale()), (["write"], []))
        self.sql("SELECT predrel.unmonitor('s')")
        self.assertEqual(self.triggers(), [])

    def test_a_trigger_that_one_refresh_mends_leaves_the_others_stale(self):
        self.start("p", "q")
        self.sql("ALTER TABLE log DISABLE TRIGGER USER")
        self.write("1=60", point="q")
        self.sql("SELECT predrel.refresh('p')")
        self.assertEqual(self.stale(), ["q"])
        self.sql("SELECT predrel.refresh('q')")
        self.assertEqual((self.live("q"), self.stale()), ([(1, 1, None)], []))

    def test_a_write_compiles_only_the_monitors_of_its_tag(self):
        self.start("p", "q", "r")
        session = self.connect(harness.SUPERUSER)
        session("INSERT INTO log VALUES ('k', 'q', now(), 1)")
        self.assertEqual(session("SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'predrel monitor'"),
                         [(1,)])

    def test_a_session_hears_of_an_edit_and_of_a_new_rule(self):
        self.start("p")
        writer = self.connect()
        writer(f"INSERT INTO log VALUES ('k', 'p', {hour(0)}, 1)")
        define(self.sql, threshold("z"), "p")
        self.maintain(name="p")
        self.start("q")
        writer(f"INSERT INTO log VALUES ('k', 'z', {hour(1)}, 60), ('k', 'q', {hour(2)}, 60)")
        self.assertEqual((self.live("p"), self.live("q")), ([(1, 1, None)], [(1, 2, None)]))

    def test_a_lock_on_one_live_table_queues_the_rows_of_no_other(self):
        self.start("p", "q", "r")
        operator = self.connect()
        operator("BEGIN; LOCK predrel_live.q")
        self.sql("INSERT INTO log SELECT 'k', point, 'epoch', 60 FROM unnest('{p,q,r}'::text[]) point")
        operator("COMMIT")
        self.assertEqual([len(self.live(name)) for name in "pqr"], [1, 0, 1])
        self.assertEqual(self.sql("SELECT spec FROM predrel.status WHERE queue_length > 0"), [("q",)])
        self.assertEqual(self.sql("SELECT kind FROM predrel.take_changes('p')"), [("raised",)])

    def test_a_commit_takes_one_transaction_id_for_all_of_them(self):
        self.start(*(f"p{number}" for number in range(20)))
        write = "INSERT INTO log SELECT 'k', 'p' || n, to_timestamp({}), 1 FROM generate_series(0, 19) n".format
        self.sql(write(0))
        before = self.sql.value("SELECT txid_current()")
        self.sql(write(1))
        self.assertLess(self.sql.value("SELECT txid_current()") - before, 10)

    def check_random_rules(self, seed):
        chance = random.Random(seed)
        self.sql("DELETE FROM predrel.spec; DROP TABLE log CASCADE")
        self.sql("CREATE TABLE log (number int PRIMARY KEY, unit text, point text, channel smallint, "
                 "at timestamptz, value float8)")
        names = [f"rule{seed}_{number}" for number in range(12)]
        for name in names:
            signals = {signal: {"value": "value", "filter": chance.choice(FILTERS).format(
                a=chance.choice(POINTS), b=chance.choice(POINTS), n=chance.randrange(4))} for signal in "xy"}
            self.sql("SELECT predrel.define(%s, %s), predrel.maintain(%s, clock => false)", name, json.dumps(
                {"source": "log", "stamp": "at", "key": "unit", "id": "number",
                 "processes": {**signals, "alarm": "x > 50 OR y > 70"}}), name)
        numbers = itertools.count()
        for step in range(25):
            rows = [(next(numbers), chance.choice("kl"), chance.choice([*POINTS, None]), chance.randrange(4),
                     step - chance.choice([0, 0, 3]), chance.randrange(100)) for _ in range(3)]
            self.sql("INSERT INTO log VALUES " + ", ".join(["(%s, %s, %s, %s, to_timestamp(%s), %s)"] * 3)
                     + "; UPDATE log SET point = %s, channel = 3 - channel WHERE number = %s"
                     + "; DELETE FROM log WHERE number = %s", *sum(rows, ()), chance.choice(POINTS),
                     chance.randrange(3 * step + 1), chance.randrange(6 * step + 1))
        found = 0
        for name in names:
            live = self.sql(f"SELECT key, start, finish FROM predrel_live.{name}")
            self.assertCountEqual(live, self.sql("SELECT key, start, finish FROM predrel.episodes(%s, as_of => "
                                                 "to_timestamp(99))", name), name)
            found += len(live)
        self.assertEqual(self.stale(), [])
        return found

    def test_random_filters(self):
        self.assertGreater(sum(map(self.check_random_rules, harness.seeds(3))), 30)


class FewLocks(unittest.TestCase):
    """This server has room for a few hundred locks, where a default one has room for some thousands."""

    RULES = 400
    WRITE = f"INSERT INTO log SELECT %s, 'p' || n, to_timestamp(%s), %s FROM generate_series(1, {RULES}) n"

    @classmethod
    def setUpClass(cls):
        server = harness.Server("few_locks")
        server.shell("start_server", server.name, "-o", "-c max_locks_per_transaction=10 -c max_connections=10 "
                     "-c max_worker_processes=2 -c max_wal_senders=0")
        cls.addClassCleanup(server.stop)
        server.create_database("plant")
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
        self.assertLess(self.sql.value("SELECT count(*) FROM pg_locks WHERE pid IS NULL"), 20)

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
