"""pg_upgrade from the PostgreSQL in OLD_PG_BIN to the one under test. Only `make test-versions` runs this."""
import os

from support import boiler
from support.harness import ROOT, SCRATCH, SUPERUSER, USER, Server, run, wait_for
from upgrade.test_frozen_rules import RulesTest
from upgrade.test_keeping_data import StoredTest
from upgrade.test_upgrade import EARLIER_RELEASES, FIXTURES, RELEASES, PlantTest

OLD_BIN, NEW_BIN = os.environ["OLD_PG_BIN"], os.environ["PG_BIN"]
PRELOAD = "ALTER SYSTEM SET shared_preload_libraries = predrel"
# An upgrade gives the function another OID.
TOO_HOT = "CREATE FUNCTION too_hot(x float8) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN x > 50"
# Every 6 minutes. Unit "open" is hot from hour 2 on, and peaks at hour 3. Unit "cycling" is hot in each odd hour.
READINGS = """INSERT INTO log SELECT unit, 'x', to_timestamp(step * 360), CASE
                  WHEN unit = 'cycling' THEN 20 + step / 10 %% 2 * 40
                  WHEN step < 20 THEN 20 WHEN step = 30 THEN 99 ELSE 60 END
              FROM generate_series(%s, %s) step, unnest('{open,cycling}'::text[]) unit"""
CHANGES = "SELECT change_id, kind, solution_id, key, start, finish, slots FROM predrel.take_changes('s')"
LIVE = f"SELECT solution_id, {boiler.EPISODE} FROM predrel_live.s ORDER BY 1"


class OldServer(Server):
    def shell(self, *command):
        return run("bash", "-c", '. test/bin/server.sh && "$@"', "bash", *command, cwd=ROOT,
                   env={**os.environ, "PG_BIN": OLD_BIN})


class AcrossVersions(StoredTest, PlantTest, RulesTest):
    def setUp(self):
        self.old = OldServer(f"old{len(list(SCRATCH.glob('old*')))}").start()
        self.new = Server(self.old.name.replace("old", "new")).start()

    def upgrade(self):
        """Sessions with the old server end."""
        admins = [self.session("postgres", server, SUPERUSER) for server in (self.old, self.new)]
        self.assertLess(*(admin.connection.server_version // 10000 for admin in admins))
        # From 18 on, initdb turns them on.
        drops_checksums = len({admin.value("SHOW data_checksums") for admin in admins}) > 1
        self.old.stop()
        self.new.stop()
        if drops_checksums:
            self.new.shell("as_server", f"{NEW_BIN}/pg_checksums", "--disable", "--no-sync", self.new.socket)
        self.new.shell("as_server", "env", "-C", self.new.socket, f"{NEW_BIN}/pg_upgrade", "--no-sync", "-U", SUPERUSER,
                       "-b", OLD_BIN, "-B", NEW_BIN, "-d", self.old.socket, "-D", self.new.socket, "-s", SCRATCH)
        self.addCleanup(self.new.start().stop)

    def create_boiler(self, arguments):
        self.old.create_database("boiler")
        sql = self.session("boiler", self.old)
        sql(f"CREATE TABLE log ({boiler.COLUMNS}); CREATE INDEX ON log (unit, at); {TOO_HOT}")
        boiler.define(sql, {**boiler.HOT, "hot": {**boiler.HOT["hot"], "formula": "too_hot(x)"}})
        sql(f"SELECT predrel.maintain('s', {arguments})")
        return sql

    def test_stored_values_indexes_and_specs(self):
        definitions = "SELECT name, predrel.definition(name) FROM predrel.spec ORDER BY name"
        before = self.fill(server=self.old)(definitions)
        self.upgrade()
        sql = self.session("original", self.new)
        self.assertEqual(sql(definitions), before)
        self.assertCarriesOn(sql)

    def test_the_monitors_of_each_release_are_updated_afterwards(self):
        databases = {release: f"plant_{release.replace('.', '_')}" for release in RELEASES}
        for release, database in databases.items():
            self.old.create_database(database, extension=False)
            run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-h", self.old.socket, "-d", database,
                "-c", f"CREATE EXTENSION predrel VERSION '{release}'", "-f", FIXTURES / release / "plant.sql")
        self.upgrade()
        for release, database in databases.items():
            admin = self.session(database, self.new, SUPERUSER)
            self.assertEqual(admin.value("SELECT extversion FROM pg_extension WHERE extname = 'predrel'"), release)
            if release in EARLIER_RELEASES:
                self.assertSurvivesTheUpdate(self.session(database, self.new), admin)
            else:
                self.assertGoesOn(self.session(database, self.new), 101, 150)

    def test_rules_go_on_in_the_middle_of_their_sleep(self):
        self.old.create_database("rules")
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-h", self.old.socket, "-U", USER, "-d", "rules",
            "-f", FIXTURES / "rules.sql")
        self.assertGreater(self.session("rules", self.old, SUPERUSER).value("SELECT count(*) FROM predrel._sleep"), 0)
        self.upgrade()
        self.assertRulesGoOn(self.session("rules", self.new))

    def test_a_maintained_monitor_goes_on_in_mid_interval(self):
        sql = self.create_boiler("history => '10 hours', changes => true")
        for step in range(0, 1000, 10):
            sql(READINGS, step, step + 9)
        # Now only the checkpoints know when the open interval began, and its peak.
        sql(f"DELETE FROM log WHERE at < {boiler.hour(80)}; DELETE FROM predrel_live.s WHERE start = {boiler.hour(95)}")
        sql("BEGIN")
        changes = sql(CHANGES)
        sql("ROLLBACK")
        live = sql(LIVE)
        (open_id,), = sql("SELECT solution_id FROM predrel_live.s WHERE key = 'open'")
        self.assertEqual((len(changes), len(live)), (100, 50))
        self.assertGreater(self.session("boiler", self.old, SUPERUSER).value(
            "SELECT count(*) FROM predrel._checkpoint"), 8)
        self.upgrade()

        sql = self.session("boiler", self.new)
        self.assertEqual(sql(LIVE), live)
        boiler.write(sql, "94.05=20", "open")
        boiler.write(sql, "94.05=20", "cycling")
        sql(READINGS, 1000, 1010)
        self.assertEqual(sql(f"""SELECT solution_id = %s, {boiler.hours('start')}, {boiler.hours('finish')},
                                        slots['hot']['peak'] FROM predrel_live.s WHERE key = 'open' ORDER BY start""",
                             open_id), [(False, 2, 94.05, 99), (True, 94.1, None, 60)])
        self.assertEqual([(start, finish) for _, start, finish in boiler.live(sql)][:-2],
                         [(hour, hour + 1) for hour in range(1, 100, 2) if hour != 95] + [(101, None)])
        taken = sql(CHANGES)
        self.assertEqual(taken[:100], changes)
        self.assertGreater(min(change[0] for change in taken[100:]), changes[-1][0])
        self.assertCountEqual([(change[3], change[1]) for change in taken[100:]],
                              [("open", "revised"), ("open", "raised"), ("open", "cleared"),
                               ("cycling", "cleared"), ("cycling", "raised")])
        self.assertEqual(sql("SELECT stale, repairs, changes_waiting FROM predrel.status"), [(False, 2, 0)])
        self.assertEqual(sql.notices, [])

    def test_a_preloaded_worker_rests_during_the_upgrade_and_then_comes_back(self):
        # pg_upgrade starts both servers, and neither may write by itself.
        sql = self.create_boiler("queued => true")
        for server in self.old, self.new:
            self.session("postgres", server, SUPERUSER)(PRELOAD)
        admin = self.session("boiler", self.old, SUPERUSER)
        admin("SELECT predrel.start_worker('1 h', restart => true)")
        # Without the worker's first round in between, these wait for an hour.
        wait_for(lambda: admin("SELECT 1 FROM pg_stat_activity WHERE pid = predrel._worker() "
                               "AND wait_event_type = 'Extension'"))
        sql(READINGS, 0, 35)
        self.assertEqual(sql("SELECT queue_length FROM predrel.status"), [(72,)])
        self.upgrade()

        sql = self.session("boiler", self.new)
        wait_for(lambda: sql.value("SELECT worker_alive AND queue_length = 0 FROM predrel.status"))
        self.assertEqual([row[1:] for row in boiler.live(sql)], [(1, 2), (3, None), (2, None)])
        self.assertEqual(boiler.assert_equals_batch(self, sql, 4), 3)
        self.old.shell("start_server", self.old.name, "-o", "-c shared_preload_libraries=")
        self.addCleanup(self.old.stop)
        self.assertEqual(self.session("boiler", self.old)("SELECT queue_length FROM predrel.status"), [(72,)])
