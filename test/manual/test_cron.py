"""The manual's job runs on the real pg_cron, as the spec's owner, and raises an alarm although no row arrives."""
import pathlib
import unittest

import psycopg2

from manual.pages import example_with
from support import boiler
from support.harness import SUPERUSER, USER, Server, pg_config, wait_for

SERVER = Server("cron")


class Cron(unittest.TestCase):
    def start(self):
        SERVER.shell("start_server", SERVER.name, "-o",
                     f"-c shared_preload_libraries=pg_cron -c cron.host={SERVER.socket}")

    def connect(self, user=USER):
        session = SERVER.connect("postgres", user)
        self.addCleanup(session.close)
        return session

    def test_the_job_advances_a_monitor(self):
        if not (pathlib.Path(pg_config("sharedir")) / "extension" / "pg_cron.control").exists():
            self.skipTest("pg_cron is not installed")
        self.start()
        self.addCleanup(SERVER.stop)
        admin = self.connect(SUPERUSER)
        admin(f"""CREATE EXTENSION predrel; CREATE EXTENSION pg_cron; CREATE ROLE {USER} LOGIN;
                  GRANT USAGE ON SCHEMA cron TO {USER}; GRANT CREATE ON SCHEMA public TO {USER}""")
        sql = self.connect()
        sql(f"CREATE TABLE log ({boiler.COLUMNS})")
        boiler.define(sql, {"hot": {"holds": "value > 50", "min_duration": "5 min"}}, "overheat")
        sql("SELECT predrel.maintain('overheat')")
        sql("INSERT INTO log VALUES ('long', 'x', now() - interval '1 h', 60), ('short', 'x', now(), 60)")
        self.assertEqual(sql("TABLE predrel_live.overheat"), [])

        job = example_with("cron.schedule")
        if admin.value("SELECT regexp_split_to_array(extversion, '[.-]')::int[] >= '{1,5}' FROM pg_extension "
                       "WHERE extname = 'pg_cron'"):
            sql(job)
        else:
            # It knows no seconds, and the next minute is too long to wait for.
            with self.assertRaisesRegex(psycopg2.Error, "invalid schedule"):
                sql(job)
            sql(job.replace("'5 seconds'", "'@reboot'"))
            SERVER.stop()
            self.start()
            sql = self.connect()

        runs = "SELECT DISTINCT username, status FROM cron.job_run_details WHERE end_time IS NOT NULL"
        wait_for(lambda: sql(runs))
        self.assertEqual(sql(runs), [(USER, "succeeded")])
        self.assertEqual(sql("SELECT key, finish FROM predrel_live.overheat"), [("long", None)])
        self.assertEqual(sql("SELECT stale, now() - advanced BETWEEN '30 s' AND '5 min' FROM predrel.status"),
                         [(False, True)])
