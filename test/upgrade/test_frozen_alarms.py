"""The maintained monitors that a release stored go on, and can repair their past."""
import unittest

from support.boiler import EPISODE
from support.harness import MAIN, ROOT, SUPERUSER, run

DUMPS = sorted((ROOT / "test" / "upgrade").glob("*/alarms.sql"))
SPECS = "direct", "patient", "polled", "queued"
# The states of 1.1.0 have rounded sums, so the mean of an episode that was open can differ in its last digit.
ROUNDED = EPISODE.replace("slots::text", r"regexp_replace(slots::text, '(\.\d{10})\d+', '\1', 'g')")
TABLES = "_checkpoint", "_state_part", "_present", "_change", "_dismissed", "_queue", "_mark"


class FrozenAlarms(unittest.TestCase):
    maxDiff = None

    def restore(self, dump, version):
        MAIN.create_database("alarms", extension=False)
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", "alarms", "-c", f"CREATE EXTENSION predrel {version}",
            "-f", dump, "-c", "ALTER EXTENSION predrel UPDATE; SELECT predrel.stop_worker()")
        sql, admin = MAIN.connect("alarms"), MAIN.connect("alarms", SUPERUSER)
        self.addCleanup(sql.close)
        self.addCleanup(admin.close)
        self.assertEqual([table for table in TABLES if not admin(f"SELECT 1 FROM predrel.{table} LIMIT 1")], [])
        return sql

    def assertGoOn(self, sql):
        self.assertEqual(sql("SELECT count(*) FROM pg_indexes WHERE indexdef ~ 'predrel_live.*hashtext'"), [(4,)])
        ongoing = "SELECT solution_id FROM predrel_live.{} WHERE finish IS NULL".format
        open_ids = {name: sql(ongoing(name)) for name in SPECS}
        self.assertTrue(open_ids["direct"] and open_ids["polled"])
        # The first lies before a checkpoint, and the second after it.
        sql("UPDATE trend SET value = 0 WHERE (unit, point, at) = ('kiln', 'temp', to_timestamp(900 * 60))")
        sql("INSERT INTO trend VALUES ('kiln', 'temp', to_timestamp(1410.5 * 60), 77)")
        sql("CALL write_trend(1421, 1600)")
        for name in SPECS:
            sql("SELECT predrel.advance(%s, to_timestamp(1600 * 60))", name)
            batch = sql(f"SELECT {ROUNDED} FROM predrel.episodes(%s, as_of => to_timestamp(1600 * 60)) "
                        "ORDER BY finish, key", name)
            self.assertGreater(len(batch), 10)
            dismissed = 1 if name == "direct" else 0
            self.assertCountEqual(sql(f"SELECT {ROUNDED} FROM predrel_live.{name}"), batch[dismissed:], name)
            ids = sql(f"SELECT solution_id FROM predrel_live.{name}")
            self.assertLessEqual(set(open_ids[name]), set(ids), name)
            kinds = dict(sql("SELECT solution_id, kind FROM predrel.take_changes(%s) ORDER BY change_id", name))
            self.assertLessEqual({id for id, in ids}, {id for id, kind in kinds.items() if kind != "withdrawn"}, name)
        self.assertEqual(sql("SELECT spec FROM predrel.status WHERE stale"), [])

    def test_they_get_the_new_defaults(self):
        for version in "VERSION '1.1.0'", "":
            sql = self.restore(ROOT / "test" / "upgrade" / "1.1.0" / "alarms.sql", version)
            self.assertEqual(sql("SELECT spec, skew::text, clock FROM predrel.status ORDER BY spec"),
                             [("direct", "00:00:00", False), ("patient", None, True), ("polled", "00:00:00", False),
                              ("queued", "00:00:00", False)])

    def test_a_refresh_lists_the_open_alarms_of_a_restored_dump(self):
        sql = self.restore(ROOT / "test" / "upgrade" / "1.1.0" / "alarms.sql", "")
        sql("SELECT predrel.refresh('direct')")
        listed = sql("SELECT solution_id FROM predrel.alarms WHERE spec = 'direct' AND finish IS NULL")
        self.assertTrue(listed)
        self.assertCountEqual(listed, sql("SELECT solution_id FROM predrel_live.direct WHERE finish IS NULL"))

    def test_after_the_update_and_in_a_new_installation(self):
        self.assertTrue(DUMPS)
        for dump in DUMPS:
            for version in f"VERSION '{dump.parent.name}'", "":
                with self.subTest(dump=dump, version=version):
                    self.assertGoOn(self.restore(dump, version))

    def test_infinite_times_of_earlier_releases_become_null(self):
        MAIN.create_database("alarms", extension=False)
        row = """(SELECT '[-infinity, infinity)'::intervalts AS span, '-infinity'::timestamptz AS start,
                  'infinity'::timestamptz AS finish,
                  '{"a": {"start": "-infinity", "finish": "infinity"}}'::jsonb AS slots)"""
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", "alarms", "-c", "CREATE EXTENSION predrel VERSION '1.1.0'",
            "-f", DUMPS[0], "-c", f"""SET search_path = public;
                UPDATE predrel_live.direct SET (span, start, finish, slots) = {row} WHERE solution_id = 2;
                UPDATE predrel._change SET start = '-infinity', finish = 'infinity'""",
            "-c", "ALTER EXTENSION predrel UPDATE")
        sql = MAIN.connect("alarms")
        self.addCleanup(sql.close)
        self.assertEqual(sql("SELECT start, finish, slots FROM predrel_live.direct WHERE solution_id = 2"),
                         [(None, None, {"a": {"start": None, "finish": None}})])
        self.assertEqual(sql("SELECT DISTINCT start, finish FROM predrel.take_changes('direct')"), [(None, None)])
