"""The rules that a release stored go on in the middle of their sleep, their windows and their groups."""
import contextlib
import unittest

from support.boiler import EPISODE
from support.harness import MAIN, ROOT, SUPERUSER, run

DUMPS = sorted((ROOT / "test" / "upgrade").glob("*/rules.sql"))
TABLES = "_sleep", "_asset", "_shelf", "_ongoing", "_unacknowledged"


class RulesTest(unittest.TestCase):
    """What is asked of a database that rules.sql has filled."""

    maxDiff = None

    def assertRulesGoOn(self, sql):
        alarms = dict(sql("SELECT solution_id, state FROM predrel.alarms WHERE spec = 'sleepy'"))
        self.assertNotIn(1, alarms)
        self.assertIn("shelved", alarms.values())
        sql("CALL write_flow(119, 200)")
        sql("UPDATE flow SET x = 99 WHERE (pump, at) = ('p1', to_timestamp(50 * 60))")
        specs = sql("SELECT spec FROM predrel.status WHERE NOT stale")
        self.assertEqual(len(specs), 6)
        for name, in specs:
            sql("SELECT predrel.advance(%s, to_timestamp(200 * 60))", name)
            batch = sql(f"SELECT {EPISODE} FROM predrel.episodes(%s, as_of => to_timestamp(200 * 60))", name)
            self.assertGreater(len(batch), 3, name)
            self.assertCountEqual(sql(f"SELECT {EPISODE} FROM predrel_live.{name}"), batch, name)


class FrozenRules(RulesTest):
    def test_after_the_update_and_in_a_new_installation(self):
        self.assertTrue(DUMPS)
        for dump in DUMPS:
            for version in f"VERSION '{dump.parent.name}'", "":
                MAIN.create_database("rules", extension=False)
                run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", "rules", "-c", f"CREATE EXTENSION predrel {version}",
                    "-f", dump, "-c", "ALTER EXTENSION predrel UPDATE; SELECT predrel.stop_worker()")
                with self.subTest(dump=dump, version=version), contextlib.closing(MAIN.connect("rules")) as sql, \
                        contextlib.closing(MAIN.connect("rules", SUPERUSER)) as admin:
                    self.assertEqual([name for name in TABLES if not admin(f"SELECT 1 FROM predrel.{name}")], [])
                    self.assertRulesGoOn(sql)
