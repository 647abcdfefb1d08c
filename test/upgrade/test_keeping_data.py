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
# The key of each solution of "fire", and the starts of its slots: as stored, and once the hall is smoky.
STORED_FIRES = [("lab", [1, 1]), ("lab", [10, 10])]
ALL_FIRES = [("hall", [11, 15]), *STORED_FIRES]
MISSED = "SELECT spec, process, key, stamp::text, id, reason FROM predrel.missed"
LATE_VISIT = [("busy", "visit", "(1.50,é)", "[1970-01-01 00:00:02+00, 1970-01-01 00:00:03+00)", "late", "late")]


def stored_values(release=FIXTURES / "1.0.0"):
    return [tuple(line.split("\t")[1:]) for line in (release / "values.txt").read_text().splitlines()]


class StoredTest(unittest.TestCase):
    """What is asked of a database that stored.sql has filled."""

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
        self.assertEqual(sql(MISSED), LATE_VISIT)
        self.assertEqual(sql(VALUES), stored_values())
        self.assertEqual(live_starts(sql), STORED_FIRES)
        write(sql, "lab temp 20 0; lab smoke 21 0; hall smoke 15 1")
        sql("UPDATE visit SET t1 = to_timestamp(30) WHERE t1 IS NULL; DELETE FROM visit WHERE badge = 'late'")
        for name in "fire", "queued":
            assert_live_equals_batch(self, sql, 40, name)
            self.assertEqual(live_starts(sql, name), ALL_FIRES)
        self.assertEqual(sql(f"SELECT solution_id, {fire.STARTS} FROM predrel_live.fire ORDER BY 1"),
                         [(1, "lab", [1, 1]), (2, "lab", [10, 10]), (3, "hall", [11, 15])])
        self.assertEqual(sql("SELECT extract(epoch FROM predrel.end_latest(smoky))::int FROM fires "
                             "WHERE key = 'lab' ORDER BY 1"), [(4,), (21,)])
        sql("SELECT predrel.advance('busy', to_timestamp(40))")
        self.assertEqual(sql("SELECT key, span::text, ids FROM predrel_live.busy"),
                         [("(1.50,é)", "[1970-01-01 00:00:01+00, 1970-01-01 00:00:30+00)", ["ann"])])
        self.assertEqual(sql.value("SELECT predrel.refresh('busy')"), 0)

        fire.store_spec(sql, "later")
        self.assertEqual(sql.value("SELECT min(ordinal) FROM predrel.process WHERE spec = 'later'"), 6)
        sql("SET enable_seqscan = off")
        for condition, index, numbers in (("span && to_timestamp(5)", "sample_span_idx", [1, 3, 6]),
                                          ("span = to_timestamp(5)", r"sample_span_idx\d?", [1]),
                                          ("span < to_timestamp(5)", "sample_span_idx2", [3, 6, 7]),
                                          ("relations = 'meets'", "sample_relations_idx", [1])):
            query = f"SELECT number FROM sample WHERE {condition} ORDER BY 1"
            self.assertRegex(str(sql(f"EXPLAIN {query}")), rf"\b{index}\b")
            self.assertEqual([number for number, in sql(query)], numbers)


class KeepingData(StoredTest):
    def restore_with_psql(self, script, *options):
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", "restored", "-f", script, *options)

    def test_a_plain_dump_by_the_owner_of_the_database(self):
        self.fill()
        MAIN.create_database("restored", extension=False)
        run("pg_dump", "-U", USER, "-f", SCRATCH / "plain.sql", "original")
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
        binary = io.BytesIO()
        sql.cursor.copy_expert("COPY sample TO STDOUT (FORMAT binary)", binary)
        self.assertEqual(binary.getvalue(), bytes.fromhex((FIXTURES / "1.0.0" / "values.hex").read_text()))
        sql("TRUNCATE sample")
        sql.cursor.copy_expert("COPY sample FROM STDIN (FORMAT binary)", io.BytesIO(binary.getvalue()))
        self.assertEqual(sql(VALUES), stored_values())

    def test_what_earlier_releases_stored(self):
        releases = sorted(path for path in FIXTURES.iterdir() if path.is_dir())
        self.assertTrue(releases)
        for release in releases:
            MAIN.create_database("restored", extension=False)
            self.restore_with_psql(release / "dump.sql")
            sql = self.session("restored")
            self.assertEqual(sql(VALUES), stored_values(release))
            sql("TRUNCATE sample")
            sql.cursor.copy_expert("COPY sample FROM STDIN (FORMAT binary)",
                                   io.BytesIO(bytes.fromhex((release / "values.hex").read_text())))
            self.assertEqual(sql(VALUES), stored_values(release))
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
        self.assertTrue(sql.value("SELECT pg_is_in_recovery()"))
        self.assertEqual(sorted(sql(f"SELECT {fire.STARTS} FROM predrel.detect('fire')")), STORED_FIRES)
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
        assert_live_equals_batch(self, sql, 30)
        self.assertEqual(live_starts(sql), [*STORED_FIRES, ("lab", [21, 10])])

    def test_a_subscriber_monitors_the_rows_that_it_receives(self):
        original = self.fill()
        MAIN.create_database("restored")
        sql = self.session("restored")
        sql(f"CREATE TABLE reading ({fire.COLUMNS})")
        fire.store_spec(sql)
        sql("SELECT predrel.monitor('fire')")
        with harness.subscription("original", "restored", "TABLE reading"):
            self.assertEqual(live_starts(sql), STORED_FIRES)
            write(original, "hall smoke 15 1")
            harness.wait_for(lambda: len(live_starts(sql)) == 3)
        assert_live_equals_batch(self, sql, 20)
        self.assertEqual(live_starts(sql), ALL_FIRES)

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
        for name in "fire", "queued":
            self.assertEqual(live_starts(sql, name), ALL_FIRES)
        self.assertEqual(sql(MISSED), LATE_VISIT)
