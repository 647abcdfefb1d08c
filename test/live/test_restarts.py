"""Maintained monitors and the worker, through crashes, restarts and dumps."""
import os
import signal
import unittest

import psycopg2

from oracle.values import cases
from support import boiler, harness
from support.harness import SCRATCH, SUPERUSER, Server, run, wait_for
from support.messy_run import MessyRun
from support.subjects import FormulaSubject

SERVER = Server("restarting")


class CrashingRun(MessyRun):
    crashes = 0

    def interrupt(self):
        if self.crashes < 2 and self.table and self.random.random() < 0.15:
            self.crashes += 1
            self.sql("BEGIN")
            self.write_in_vain(self.sql, "SELECT predrel.drain('messy')", ())
            SERVER.stop("immediate")
            SERVER.start()
            self.sessions[:] = [self.test.connect() for _ in self.sessions]
            self.prepare_sessions()


class Restarts(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.addCleanup(SERVER.start().stop)
        SERVER.create_database("plant")

    def connect(self, user=harness.USER, database="plant"):
        session = SERVER.connect(database, user)
        self.addCleanup(session.close)
        return session

    def test_random_logs_with_crashes(self):
        sessions = [self.connect(), self.connect()]
        runs = [CrashingRun(self, sessions, FormulaSubject(seed, cases.EVERYTHING), seed)
                for seed in range(100, 100 + 4 * harness.ROUNDS)]
        self.assertTrue(any([each.deliver() for each in runs]))
        self.assertGreater(sum(each.crashes for each in runs), 2)

    def test_a_dump_has_checkpoints_and_changes_and_gets_a_worker_at_its_first_write(self):
        sql = self.connect()
        sql(f"CREATE TABLE log ({boiler.COLUMNS})")
        boiler.define(sql, boiler.HOT)
        sql("SELECT predrel.maintain('s', history => '10 hours', changes => true)")
        boiler.write(sql, "0=60 1=20 2=99 50=60 95=60 96=20 97=60 98=20 100=60")
        sql(f"DELETE FROM log WHERE at < {boiler.hour(80)}; DELETE FROM predrel_live.s WHERE start = {boiler.hour(97)}")
        self.connect(SUPERUSER)("SELECT predrel.start_worker(restart => true)")
        run("pg_dump", "-h", SERVER.socket, "-U", SUPERUSER, "-Fc", "-f", SCRATCH / "plant.dump", "plant")
        SERVER.create_database("copy", extension=False)
        run("pg_restore", "-h", SERVER.socket, "-U", SUPERUSER, "-e", "-j2", "-d", "copy", SCRATCH / "plant.dump")
        sql = self.connect(database="copy")
        self.assertEqual(sql("SELECT stale, worker_alive FROM predrel.status"), [(False, False)])
        boiler.write(sql, "94=20")
        self.assertEqual(boiler.live(sql), [(1, 0, 1), (2, 2, 94), (5, 95, 96), (4, 100, None)])
        self.assertEqual(sql("SELECT count(*), count(DISTINCT change_id) FROM predrel.take_changes('s')"), [(10, 10)])
        wait_for(lambda: sql("SELECT stale, worker_alive FROM predrel.status") == [(False, True)])

    def test_each_copied_monitor_stands_still_until_its_own_first_write(self):
        sql = self.connect()
        for name in "first", "second":
            sql(f"CREATE TABLE {name} ({boiler.COLUMNS})")
            boiler.define(sql, {"x": {"value": "value", "max_silence": "1 s"}, "silent": "x IS NULL"}, name,
                          source=name)
            sql(f"SELECT predrel.maintain('{name}'); INSERT INTO {name} VALUES ('k', 'x', now(), 1)")
        sql.close()
        self.connect(SUPERUSER, "postgres")("DROP DATABASE IF EXISTS copy WITH (FORCE)")
        self.connect(SUPERUSER, "postgres")("CREATE DATABASE copy TEMPLATE plant")
        sql = self.connect(database="copy")
        sql("INSERT INTO second VALUES ('other', 'x', now(), 1)")
        wait_for(lambda: len(boiler.live(sql, "second")) == 2)
        self.assertEqual(boiler.live(sql, "first"), [])

    def test_the_worker_comes_back_at_a_query(self):
        sql = self.connect()
        sql(f"CREATE TABLE log ({boiler.COLUMNS})")
        boiler.define(sql, boiler.HOT)
        sql("SELECT predrel.maintain('s')")
        self.connect(SUPERUSER)("SELECT predrel.start_worker()")
        for query in "TABLE predrel.status", "SELECT * FROM predrel.episodes('s')":
            SERVER.stop()
            SERVER.start()
            self.assertFalse(self.worker())
            self.connect()(query)
            wait_for(self.worker)

    def worker(self):
        """None while the server is down."""
        try:
            admin = SERVER.connect("postgres", SUPERUSER)
            found = admin("SELECT pid FROM pg_stat_activity WHERE backend_type = 'predrel worker' AND datname = "
                          "'plant'")
            admin.close()
            return found and found[0][0]
        except psycopg2.OperationalError:
            return None

    def test_the_worker_comes_back_at_the_first_write(self):
        sql = self.connect()
        sql(f"CREATE TABLE log ({boiler.COLUMNS})")
        boiler.define(sql, boiler.HOT)
        sql("SELECT predrel.maintain('s', queued => true)")
        self.connect(SUPERUSER)("SELECT predrel.start_worker('20 ms', restart => true)")
        SERVER.stop("immediate")
        SERVER.start()
        self.assertFalse(self.worker())
        sql = self.connect()
        boiler.write(sql, "0=60")
        wait_for(lambda: boiler.live(sql))
        self.assertEqual(sql("SELECT worker_alive FROM predrel.status"), [(True,)])
        self.connect(SUPERUSER)("SELECT predrel.stop_worker()")
        sql = self.connect()
        sql("SELECT predrel.drain('s')")
        # The write can have started a second worker, which shows for a moment before it leaves.
        wait_for(lambda: sql("SELECT worker_alive FROM predrel.status") == [(False,)])

    def test_maintain_starts_the_worker_for_any_role_and_it_leaves_with_the_last_monitor(self):
        SERVER.create_database("plant", worker=True)
        sql = self.connect()
        sql(f"CREATE TABLE log ({boiler.COLUMNS})")
        boiler.define(sql, boiler.HOT)
        sql("SELECT predrel.maintain('s', clock => false)")
        wait_for(lambda: not self.worker())
        sql("SELECT predrel.maintain('s')")
        wait_for(self.worker)
        self.assertEqual(len([notice for notice in sql.notices if "shared_preload_libraries" in notice]), 1)
        sql("SELECT predrel.unmonitor('s')")
        wait_for(lambda: not self.worker())

    def test_keys_stand_still_for_a_minute_after_a_restart(self):
        admin = self.connect(SUPERUSER)
        admin(f"CREATE TABLE log ({boiler.COLUMNS})")
        boiler.define(admin, {"x": {"value": "value", "max_silence": "5 s"}, "silent": "x IS NULL"})
        admin("SELECT predrel.maintain('s'); INSERT INTO log VALUES ('k', 'x', now(), 1)")
        SERVER.stop()
        SERVER.start()
        admin = self.connect(SUPERUSER)
        started = admin.value("SELECT date_part('epoch', pg_postmaster_start_time())")
        for seconds, raised in (50, 0), (61, 1):
            admin(f"SET predrel.test_clock = {started + seconds}")
            self.assertEqual(admin.value("SELECT predrel.drain('s')"), raised)

    def test_the_worker_comes_back_at_once_if_the_library_is_preloaded(self):
        admin = self.connect(SUPERUSER)
        admin("SELECT predrel.start_worker(restart => true)")
        SERVER.stop()
        SERVER.shell("start_server", SERVER.name, "-o", "-c shared_preload_libraries=predrel")
        wait_for(self.worker)
        first = self.worker()
        os.kill(first, signal.SIGKILL)
        wait_for(lambda: self.worker() not in (None, [], first))
