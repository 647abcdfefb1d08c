"""What an earlier release left running goes on: under the new library, after the UPDATE, and from a dump."""
import functools
import os
import re
import unittest

from support import fire
from support.fire import SOLUTIONS, without_microseconds
from support.harness import MAIN, ROOT, SCRATCH, SUPERUSER, USER, run
from support.released import COMMITS, written_by

FIXTURES = ROOT / "test" / "upgrade"
RELEASES = sorted(path.name for path in FIXTURES.iterdir() if path.name[0].isdigit())
# A release is frozen before its successor has a version of its own.
EARLIER_RELEASES = [name for name in RELEASES if f"'{name}'" not in (ROOT / "predrel.control").read_text()]
UPDATE = "ALTER EXTENSION predrel UPDATE"
assert_live_equals_batch = functools.partial(fire.assert_live_equals_batch, compared=without_microseconds)


class PlantTest(unittest.TestCase):
    """What is asked of a database that plant.sql has filled."""

    maxDiff = None

    def assertGoesOn(self, sql, first, last):
        """The log of plant.sql is continued in small steps. No row of a live table loses its id."""
        specs = [name for name, in sql("SELECT spec FROM predrel.status WHERE NOT stale")]
        self.assertEqual(len(specs), 9, sql("TABLE predrel.missed"))
        rows = "SELECT solution_id, key, predrel.start_earliest(span)::text, ids::text FROM predrel_live.{}".format
        before = {name: set(sql(rows(name))) for name in specs}
        for time in range(first, last, 5):
            sql("CALL write_log(%s, %s)", time, min(time + 4, last))
        for name in specs:
            self.assertGreater(assert_live_equals_batch(self, sql, last, name), 0, name)
            self.assertLessEqual(before[name], set(sql(rows(name))), name)
        self.assertCountEqual(sql("SELECT key, span::text FROM fires"),
                              sql("SELECT key, span::text FROM predrel.detect('every')"))
        near = "SELECT tag FROM sighting WHERE seen && intervalts(to_timestamp(85), to_timestamp(115))"
        self.assertIn("sighting_seen", str(sql(f"SET enable_seqscan = off; EXPLAIN {near}")))
        self.assertCountEqual(sql(near), [("é90",), ("é100",), ("é110",)])
        sql("RESET enable_seqscan")

    def assertCanBeManaged(self, sql, time):
        before = sql(f"SELECT {SOLUTIONS}, solution_id FROM predrel_live.every")
        self.assertEqual(sql.value("SELECT predrel.refresh('every')"), 0)
        self.assertCountEqual(without_microseconds(sql(f"SELECT {SOLUTIONS}, solution_id FROM predrel_live.every")),
                              without_microseconds(before))
        sql("UPDATE predrel.process SET min_duration = coalesce(min_duration, '0') + '1 s' WHERE spec = 'waiting'")
        sql("SELECT predrel.refresh('waiting'); SELECT predrel.unmonitor('once'), predrel.monitor('once')")
        for name in "waiting", "once":
            assert_live_equals_batch(self, sql, time, name)

    def assertSurvivesTheUpdate(self, sql, admin):
        """`sql` stays connected, with its monitors compiled."""
        rows = sql("TABLE predrel_live.every")
        for time in range(101, 141, 5):
            sql("CALL write_log(%s, %s)", time, time + 4)
        self.assertIn(UPDATE, "".join(sql.notices))
        self.assertEqual(sql("TABLE predrel_live.every"), rows)
        self.assertEqual(sql.value("SELECT count(*) FROM sighting WHERE seen = seen"), 15)
        for call in ("detect('every')", "match('a', 'SELECT')", "validate('every')", "advance('every', now())",
                     "refresh('every')", "monitor('every')", "unmonitor('every')", "explain('every')"):
            with self.assertRaisesRegex(Exception, UPDATE):
                sql(f"SELECT * FROM predrel.{call}")
        definitions = "SELECT name, predrel._definition(name) FROM predrel.spec ORDER BY name"
        before = sql(definitions)
        admin(UPDATE)
        self.assertEqual(sql(definitions), before)
        self.assertEqual(sql("SELECT name FROM predrel.spec WHERE predrel.define(name, predrel.definition(name))"), [])
        self.assertCountEqual(sql("SELECT key, spans::text FROM predrel.episodes('every')"),
                              sql("SELECT key, spans::text FROM predrel.detect('every')"))
        self.assertGoesOn(sql, 141, 170)
        self.assertCanBeManaged(sql, 170)
        self.assertCanBeTakenOver(sql, 170)

    def assertCanBeTakenOver(self, sql, time):
        """In mid-interval. Then a row comes late."""
        names = [name for name, in sql("SELECT spec FROM predrel.status WHERE triggers ORDER BY spec")]
        rows = f"SELECT {SOLUTIONS}, solution_id FROM predrel_live.{{}}".format
        for name in names:
            before = sql(rows(name))
            sql("SELECT predrel.maintain(%s, skew => '1 s')", name)
            self.assertEqual(without_microseconds(sql(rows(name))), without_microseconds(before), name)
        sql("CALL write_log(%s, %s)", time + 11, time + 20)
        sql("CALL write_log(%s, %s)", time + 1, time + 10)
        for name in names:
            self.assertGreater(assert_live_equals_batch(self, sql, time + 20, name), 0, name)
        self.assertGreater(sql.value("SELECT sum(repairs) FROM predrel.status"), 0)


class Upgrade(PlantTest):
    def session(self, database, user=USER, server=MAIN):
        session = server.connect(database, user)
        self.addCleanup(session.close)
        return session

    def install(self, database, version=None):
        MAIN.create_database(database, extension=False)
        admin = self.session(database, SUPERUSER)
        admin("CREATE EXTENSION predrel" + (f" VERSION '{version}'" if version else ""))
        return admin

    def restore(self, database, dump):
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", database, "-f", dump)
        return self.session(database)

    def test_functions_with_a_new_argument_keep_their_privileges_and_callers(self):
        admin = self.install("plant", "1.0.0")
        admin(f"""GRANT EXECUTE ON FUNCTION predrel.start_worker TO {USER};
                  REVOKE EXECUTE ON FUNCTION predrel.feed FROM PUBLIC;
                  CREATE VIEW fed AS SELECT * FROM predrel.feed('nothing', 'a', now()); {UPDATE}""")
        self.assertEqual(admin("SELECT proname, has_function_privilege(%s, oid, 'EXECUTE') FROM pg_proc "
                               "WHERE proname ~ 'feed|start_worker' ORDER BY 1", USER),
                         [("_feed_of_1_0", False), ("feed", False), ("start_worker", True)])
        run("pg_dump", "-f", SCRATCH / "updated.sql", "plant")
        admin = self.install("restored")
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-U", SUPERUSER, "-d", "restored", "-f", SCRATCH / "updated.sql")
        with self.assertRaisesRegex(Exception, 'spec "nothing" does not exist'):
            admin("TABLE fed")

    def test_what_users_built_on_the_spec_tables(self):
        admin = self.install("plant", "1.1.0")
        sql = self.restore("plant", FIXTURES / "1.1.0" / "plant.sql")
        sql("""CREATE VIEW names WITH (security_barrier) AS SELECT name FROM predrel.spec;
               CREATE FUNCTION parts() RETURNS bigint RETURN (SELECT count(*) FROM predrel.process)""")
        admin(f"REVOKE DELETE ON predrel.relation FROM PUBLIC; {UPDATE}")
        self.assertEqual(sql("SELECT count(*), parts(), has_table_privilege('predrel.relation', 'DELETE') FROM names"),
                         [(9, 18, False)])
        dump = run("pg_dump", "-s", "plant")
        self.assertIn("CREATE VIEW public.names", dump)
        self.assertIn("GRANT SELECT,INSERT,UPDATE ON TABLE predrel.relation TO PUBLIC", dump)

    def test_a_users_column_that_has_the_name_of_a_new_one(self):
        admin = self.install("plant", "1.1.0")
        sql = self.restore("plant", FIXTURES / "1.1.0" / "plant.sql")
        rename = "ALTER TABLE predrel_live.{} RENAME start TO shift".format
        for name in "every", "once":
            sql(f"ALTER TABLE predrel_live.{name} ADD start text DEFAULT 'night'")
        sql(rename("every"))
        admin(UPDATE)
        with self.assertRaisesRegex(Exception, "column start of predrel_live.once"):
            sql("SELECT predrel.refresh('once')")
        sql(f"{rename('once')}; SELECT predrel.refresh('every'), predrel.refresh('once')")
        self.assertGoesOn(sql, 101, 150)
        for name in "every", "once":
            self.assertEqual(sql(f"SELECT DISTINCT shift, start IS NOT NULL FROM predrel_live.{name}"),
                             [("night", True)])

    def test_a_trigger_that_feeds_a_monitor_loses_no_row_before_the_update(self):
        for release in EARLIER_RELEASES:
            admin = self.install("plant", release)
            sql = self.restore("plant", FIXTURES / release / "plant.sql")
            admin("UPDATE predrel._monitor SET triggers = false WHERE spec = 'seen'")
            for process, time in ("cat", 500), ("dog", 510):
                sql("SELECT predrel.feed('seen', %s, to_timestamp(%s), key => 'yard')", process, time)
            admin(UPDATE)
            self.assertEqual(sql.value("SELECT count(*) FROM predrel_live.seen WHERE key = 'yard'"), 1)

    def test_writes_wait_for_the_update(self):
        for release in EARLIER_RELEASES:
            admin = self.install("plant", release)
            self.assertSurvivesTheUpdate(self.restore("plant", FIXTURES / release / "plant.sql"), admin)

    def test_an_update_at_once_and_a_dump_of_its_result(self):
        for release in RELEASES:
            admin = self.install("plant", release)
            sql = self.restore("plant", FIXTURES / release / "plant.sql")
            admin(UPDATE)
            run("pg_dump", "-U", USER, "-f", SCRATCH / "updated.sql", "plant")
            self.assertGoesOn(sql, 101, 150)
            self.install("restored")
            self.assertGoesOn(self.restore("restored", SCRATCH / "updated.sql"), 101, 150)

    def test_an_old_dump_in_a_new_installation(self):
        for release in RELEASES:
            self.install("plant")
            sql = self.restore("plant", FIXTURES / release / "plant.sql")
            self.assertGoesOn(sql, 101, 150)
            self.assertCanBeManaged(sql, 150)

    def test_an_updated_catalog_equals_a_fresh_one(self):
        facts = (FIXTURES / "catalog.sql").read_text()
        fresh = self.install("restored")(facts)
        self.assertGreater(len(fresh), 500)
        self.assertEqual(RELEASES, sorted(path.name for path in (ROOT / "test" / "releases").glob("[0-9]*")))
        for release in RELEASES:
            admin = self.install("plant", release)
            admin(UPDATE)
            self.assertCountEqual(admin(facts), fresh)

    def test_a_released_script_is_not_edited(self):
        scripts = list((ROOT / os.environ["BUILD"] / "sql").glob("predrel--*.sql"))
        self.assertTrue(scripts)
        for script in scripts:
            for frozen in FIXTURES.glob(f"*/{script.name}"):
                self.assertEqual(script.read_text(), frozen.read_text(), "the change needs a new version")

    def test_the_files_that_the_released_library_wrote(self):
        """Indexes and state pages, which a dump would make anew."""
        for release in COMMITS:
            with written_by(release, FIXTURES / "plant.sql") as (sql, admin):
                self.assertSurvivesTheUpdate(sql, admin)

    def test_the_update_keeps_about_one_lock_for_each_monitor(self):
        with written_by("1.1.0", FIXTURES / "many_rules.sql") as (sql, admin):
            sql("INSERT INTO log SELECT 'p' || n, to_timestamp(2), 0 FROM generate_series(1, 100) n")
            admin(f"BEGIN; {UPDATE}")
            locks = admin.value("SELECT count(DISTINCT (relation, classid, objid)) FROM pg_locks "
                                "WHERE pid = pg_backend_pid() AND (locktype = 'object' OR relation IN "
                                "(SELECT oid FROM pg_class WHERE relnamespace = 'predrel_live'::regnamespace)) "
                                "AND classid IS DISTINCT FROM 'pg_proc'::regclass")
            admin("COMMIT")
            self.assertLess(locks, 250)
            self.assertEqual(sql("SELECT kind, count(*) FROM predrel.take_all_changes() GROUP BY 1 ORDER BY 1"),
                             [("cleared", 100), ("raised", 100)])
            self.assertEqual(admin("SELECT count(tags), count(streams) FROM predrel._monitor"), [(100, 100)])
            self.assertEqual(sql("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'log'::regclass"), [(3,)])
            self.assertEqual(sql("SELECT spec FROM predrel.status WHERE stale"), [])

    def test_specs_whose_meaning_changes(self):
        with written_by("1.1.0", FIXTURES / "changed_meanings.sql") as (sql, admin):
            sql("INSERT INTO meter VALUES (to_timestamp(40), 110, 0.2, 'ok')")
            admin(UPDATE)
            said = re.findall(r'spec "(\w+)" (changes: \w+ \w+|is now an error)', "".join(admin.notices))
            self.assertEqual(said, [("forgotten", "is now an error"), ("levels", "changes: its slots"),
                                    ("total", "changes: increase allows"), ("typed", "changes: a signal")])
            sql("INSERT INTO meter VALUES (to_timestamp(50), 109.5, 0.2, 'bad'), (to_timestamp(60), 111, 0.3, 'ok')")
            for name in "total", "typed":
                sql("SELECT predrel.advance(%s, to_timestamp(60))", name)
            self.assertEqual(sql("SELECT solution_id, slots['on'] - '{start,finish}'::text[] FROM predrel_live.total"),
                             [(1, {"used": 11, "again": 11, "peak": 111, "held": 111})])
            self.assertEqual(sql("SELECT date_part('epoch', start) FROM predrel_live.typed ORDER BY 1"), [(10,), (50,)])
            self.assertEqual(sql("SELECT spec FROM predrel.status WHERE stale"), [("forgotten",)])
            self.assertEqual(sql("SELECT count(*) FROM predrel_live.forgotten"), [(1,)])
            sql("UPDATE predrel.spec SET pattern = 'bad any on' WHERE name = 'forgotten'")
            sql("SELECT predrel.maintain('forgotten')")
            self.assertEqual(sql("SELECT solution_id FROM predrel_live.forgotten ORDER BY 1"), [(1,), (2,)])
            self.assertEqual(sql("SELECT spec FROM predrel.status WHERE stale"), [])
