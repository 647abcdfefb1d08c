"""Specs, indexes and a monitor in mid-interval survive dumps, upgrades and replication."""
import io
import os
import unittest

from support import fire, harness
from support.fire import assert_live_equals_batch, live_starts, write
from support.harness import MAIN, ROOT, SCRATCH, SUPERUSER, USER, run

FIXTURES = ROOT / "test" / "releases"
STORED = (FIXTURES / "stored.sql").read_text()
VALUES = "SELECT span::text, relations::text FROM sample ORDER BY number"


class KeepingData(unittest.TestCase):
    def session(self, database, server=MAIN, user=USER):
        session = server.connect(database, user)
        self.addCleanup(session.close)
        return session

    def fill(self, database="original", server=MAIN):
        server.create_database(database)
        sql = self.session(database, server)
        sql(STORED)
        return sql

    def assertCarriesOn(self, sql):
        """The monitors of stored.sql finish the intervals that they were in."""
        self.assertEqual(sql("SELECT spec, stale, queue_length FROM predrel.status ORDER BY 1"),
                         [("busy", True, 0), ("fire", False, 0), ("queued", False, 1)])
        self.assertEqual(sql("SELECT reason FROM predrel.missed"), [("late",)])
        write(sql, "lab temp 20 0; lab smoke 21 0; hall smoke 15 1")
        sql("UPDATE visit SET t1 = to_timestamp(30) WHERE t1 IS NULL; DELETE FROM visit WHERE badge = 'late'")
        for name in "fire", "queued":
            self.assertEqual(assert_live_equals_batch(self, sql, 40, name), 3)
        self.assertEqual(sql("SELECT solution_id FROM predrel_live.fire ORDER BY 1"), [(1,), (2,), (3,)])
        sql("SELECT predrel.advance('busy', to_timestamp(40))")
        self.assertEqual(sql("SELECT key, ids FROM predrel_live.busy"), [("(1.50,é)", ["ann"])])
        self.assertEqual(sql.value("SELECT predrel.refresh('busy')"), 0)

        fire.store_spec(sql, "later")
        self.assertEqual(sql.value("SELECT min(ordinal) FROM predrel.process WHERE spec = 'later'"), 6)
        sql("SET enable_seqscan = off")
        for condition in "span && to_timestamp(5)", "span = to_timestamp(5)", "relations = 'meets'":
            self.assertEqual(len(sql(f"SELECT 1 FROM sample WHERE {condition}")), 3 if "&&" in condition else 1)

    def restore_with_psql(self, script, *options):
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", "restored", "-f", script, *options)

    def test_a_plain_dump(self):
        self.fill()
        MAIN.create_database("restored", extension=False)
        self.session("original", user=SUPERUSER)(
            "DROP ROLE IF EXISTS backup; CREATE ROLE backup LOGIN IN ROLE pg_read_all_data")
        run("pg_dump", "-U", "backup", "-f", SCRATCH / "plain.sql", "original")
        self.restore_with_psql(SCRATCH / "plain.sql")
        self.assertCarriesOn(self.session("restored"))

    def test_a_parallel_dump_and_restore(self):
        self.fill()
        MAIN.create_database("restored", extension=False)
        directory = SCRATCH / f"dump{os.getpid()}"
        run("pg_dump", "-Fd", "-j3", "-f", directory, "original")
        run("pg_restore", "-j3", "--exit-on-error", "-d", "restored", directory)
        self.assertCarriesOn(self.session("restored"))

    def test_data_restored_after_the_triggers_is_not_counted_twice(self):
        self.fill()
        MAIN.create_database("restored", extension=False)
        for part in "schema", "data":
            run("pg_dump", f"--{part}-only", "-f", SCRATCH / "part.sql", "original")
            self.restore_with_psql(SCRATCH / "part.sql")
        self.assertCarriesOn(self.session("restored"))

    def test_binary_copy(self):
        sql = self.fill()
        before = sql(VALUES)
        binary = io.BytesIO()
        sql.cursor.copy_expert("COPY sample TO STDOUT (FORMAT binary)", binary)
        sql("TRUNCATE sample")
        sql.cursor.copy_expert("COPY sample FROM STDIN (FORMAT binary)", io.BytesIO(binary.getvalue()))
        self.assertEqual(sql(VALUES), before)

    def test_what_earlier_releases_stored(self):
        releases = sorted(path for path in FIXTURES.iterdir() if path.is_dir())
        self.assertTrue(releases)
        for release in releases:
            MAIN.create_database("restored", extension=False)
            self.restore_with_psql(release / "dump.sql")
            sql = self.session("restored")
            texts = [tuple(line.split("\t")[1:]) for line in (release / "values.txt").read_text().splitlines()]
            self.assertEqual(sql(VALUES), texts)
            sql("TRUNCATE sample")
            sql.cursor.copy_expert("COPY sample FROM STDIN (FORMAT binary)",
                                   io.BytesIO(bytes.fromhex((release / "values.hex").read_text())))
            self.assertEqual(sql(VALUES), texts)
            self.assertCarriesOn(sql)

    def test_pg_upgrade(self):
        old, new = harness.Server("old").start(), harness.Server("new").start()
        self.fill(server=old).close()
        old.stop()
        new.stop()
        programs = os.environ["PG_BIN"]
        new.shell("as_server", "env", "-C", new.socket, f"{programs}/pg_upgrade", "--no-sync", "-U", SUPERUSER, "-b",
                  programs, "-B", programs, "-d", old.socket, "-D", new.socket, "-s", SCRATCH)
        self.addCleanup(new.start().stop)
        self.assertCarriesOn(self.session("original", new))

    def test_a_standby_detects_and_its_monitors_go_on_after_promotion(self):
        self.fill()
        standby = harness.Server("standby")
        programs = os.environ["PG_BIN"]
        standby.shell("as_server", f"{programs}/pg_basebackup", "-R", "--no-sync", "-c", "fast", "-D", standby.socket)
        os.remove(f"{standby.socket}/.s.PGSQL.5432.lock")
        with open(f"{standby.socket}/postgresql.conf", "a") as settings:
            settings.write(f"unix_socket_directories = '{standby.socket}'\n")
        self.addCleanup(standby.start().stop)
        sql = self.session("original", standby)
        self.assertEqual(sql("SELECT pg_is_in_recovery(), count(*) FROM predrel.detect('fire')"), [(True, 2)])
        self.session("original", standby, SUPERUSER)("SELECT pg_promote()")
        self.assertCarriesOn(sql)

    def test_drop_extension_leaves_the_sources_working(self):
        sql = self.fill()
        sql("BEGIN")
        write(sql, "lab temp 20 0")
        sql("ROLLBACK")
        admin = self.session("original", user=SUPERUSER)
        admin("BEGIN")
        write(admin, "lab temp 20 0")
        admin("DROP EXTENSION predrel CASCADE; COMMIT")
        write(sql, "lab temp 21 1")
        self.assertEqual(sql("SELECT tgname FROM pg_trigger WHERE NOT tgisinternal UNION ALL "
                             "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'predrel%%'"), [])
        admin("CREATE EXTENSION predrel")
        fire.store_spec(sql)
        sql("SELECT predrel.monitor('fire')")
        self.assertEqual(assert_live_equals_batch(self, sql, 30), 3)

    def test_a_subscriber_monitors_the_rows_that_it_receives(self):
        original = self.fill()
        MAIN.create_database("restored")
        sql = self.session("restored")
        sql(f"CREATE TABLE reading ({fire.COLUMNS})")
        fire.store_spec(sql)
        sql("SELECT predrel.monitor('fire')")
        with harness.subscription("original", "restored", "TABLE reading"):
            self.assertEqual(live_starts(sql), live_starts(original))
            write(original, "hall smoke 15 1")
            harness.wait_for(lambda: len(live_starts(sql)) == 3)
        self.assertEqual(assert_live_equals_batch(self, sql, 20), 3)

    def test_a_replica_of_everything_does_not_detect_again(self):
        original = self.fill()
        MAIN.create_database("restored", extension=False)
        run("pg_dump", "--schema-only", "-f", SCRATCH / "part.sql", "original")
        self.restore_with_psql(SCRATCH / "part.sql")
        sql = self.session("restored")
        with harness.subscription("original", "restored", "ALL TABLES"):
            write(original, "hall smoke 15 1")
            original("SELECT predrel.drain('queued')")
            harness.wait_for(lambda: len(live_starts(sql, "queued")) == 3 and
                             sql.value("SELECT sum(queue_length) FROM predrel.status") == 0)
        self.assertEqual(live_starts(sql), live_starts(original))
        self.assertEqual(sql("SELECT reason FROM predrel.missed"), [("late",)])
