"""What attributes, OVER and options refuse, and how a monitor follows the table of the assets."""
import json

from support import harness
from support.boiler import BoilerTest, define, hour, hours

X = {"filter": "point = 'x'", "value": "value"}
ASSETS = {"source": "asset", "key": "id"}
EPISODES = f"SELECT key, {hours('start')}, {hours('finish')} FROM "


class FleetTest(BoilerTest):
    def setUp(self):
        super().setUp()
        self.sql("CREATE TABLE asset (id text, station int, hi numeric, is_on boolean); "
                 "INSERT INTO asset VALUES ('k', 1, 50, true), ('l', 1, 80, true), ('m', 2, 80, false)")

    def define(self, **processes):
        define(self.sql, {"x": X, **processes}, assets=ASSETS)

    def episodes(self, source="predrel.episodes('s')"):
        return self.sql(f"{EPISODES}{source} ORDER BY 1, 2")


class Queries(FleetTest):
    def test_an_attribute_serves_as_a_constant_does(self):
        for unit in "klmn":
            self.write("0=60 1=90 2=0", unit)
        self.define(limit_="hi + 5", hot={"formula": "is_on AND x > limit_", "keep_if": "max(x) > hi",
                                          "measures": {"over": "max(x) - limit_"}})
        self.assertEqual(self.episodes(), [("k", 0, 2), ("l", 1, 2)])
        self.assertEqual(self.sql("SELECT slots['hot']['over'] FROM predrel.episodes('s') ORDER BY key"), [(35,), (5,)])
        self.assertEqual(self.sql("SELECT count FROM predrel.explain('s') WHERE subject = 'hi'"), [(1,)])
        self.assertFalse(self.sql.value("SELECT predrel.define('s', predrel.definition('s'))"))

    def test_an_attribute_without_a_key_is_shared(self):
        self.write("0=60 1=90 2=0")
        self.define(top={"source": "asset", "stamp": None, "key": None, "filter": "id = 'l'", "value": "hi"},
                    hot="x > top")
        self.assertEqual(self.episodes(), [("k", 1, 2)])

    def test_an_interval_in_measures(self):
        self.write("0=60 1=0 2=60 5=0")
        self.sql("ALTER TABLE asset ADD delay interval DEFAULT '2 h'")
        self.define(hot={"formula": "x > 50", "keep_if": "duration() > delay",
                         "measures": {"a": "delay", "b": "at_start(delay)"}})
        self.assertEqual(self.sql("SELECT slots #>> '{hot,a}', slots #>> '{hot,b}' FROM predrel.episodes('s')"),
                         [("02:00:00", "02:00:00")])
        self.sql("UPDATE asset SET delay = '1 month'")
        with self.assertFails("22023", "month"):
            self.episodes()

    def test_equal_values_are_one_group(self):
        self.write("0=60")
        self.write("0=0", "l")
        self.sql("UPDATE asset SET hi = CASE id WHEN 'k' THEN 1.0 ELSE 1.00 END")
        self.define(hot="x > avg(x) OVER (PARTITION BY hi)")
        self.assertEqual(self.episodes(), [("k", 0, None)])

    def test_two_rows_for_a_key(self):
        self.write("0=60")
        self.define(hot="x > hi")
        self.sql("INSERT INTO asset VALUES ('l', 1, 70)")
        with self.assertFails("21000", "several rows for key l"):
            self.episodes()

    def test_episodes_of_groups_in_views_and_charts(self):
        for unit in "klm":
            self.write("0=60 1=0", unit)
        self.define(hot_ones="count(x > 50) OVER (PARTITION BY station)", many="hot_ones >= 2")
        self.sql("SELECT predrel.create_view('s', 'many')")
        self.assertEqual(self.sql("SELECT key FROM many"), [("1",)])
        self.assertEqual(self.sql("SELECT key, value FROM predrel.samples('s', 'hot_ones') ORDER BY key, at"),
                         [("1", 2), ("1", 0), ("2", 1), ("2", 0)])
        self.assertIn("hot_ones", self.sql.value("SELECT predrel.timeline('s', key => '1')"))
        self.assertEqual(self.sql("SELECT count FROM predrel.explain('s') WHERE finding = 'groups'"), [(2,)])

    def test_options(self):
        self.write("0=60 1=90 2=0 3=60 3.1=0")
        self.define(hot="x > hi")
        for options, wanted in ({"HI": 70}, [("k", 1, 2)]), ({"hot": {"min_duration": "1 h"}}, [("k", 0, 2)]):
            self.assertEqual(self.episodes(f"predrel.episodes('s', options => '{json.dumps(options)}')"), wanted)
        self.assertEqual(self.sql.value("""SELECT count(*) FROM predrel.detect('s', options => '{"hi": 99}')"""), 0)
        for sqlstate, text, options in (("42704", 'Did you mean "hot"', {"hott": "x > 1"}),
                                        ("22023", "unknown option", {"hot": {"source": "asset"}}),
                                        ("22023", "must be an object", {"hot": [1]})):
            with self.subTest(options), self.assertFails(sqlstate, text):
                self.sql("SELECT FROM predrel.episodes('s', options => %s)", json.dumps(options))

    def test_refusals(self):
        for sqlstate, text, formula in (
                ("0A000", "same PARTITION BY", "avg(x) OVER () > avg(x) OVER (PARTITION BY station)"),
                ("0A000", "rests on another", "max(x - avg(x) OVER ()) OVER () > 1"),
                ("22023", "one attribute", "avg(x) OVER (PARTITION BY x) > 1"),
                ("22023", "one attribute", "avg(x) OVER (PARTITION BY station, hi) > 1"),
                ("42601", "only PARTITION BY", "avg(x) OVER (ORDER BY x) > 1"),
                ("0A000", "over keys", "rank() OVER () > 1"),
                ("22023", "no stretch", "avg(x, '1 h') OVER () > 1"), ("22023", "over keys", "rate(x) OVER () > 1"),
                ("42601", "FILTER needs OVER", "avg(x, '1 h') FILTER (WHERE x > 0) > 1"),
                ("42804", "needs numbers", "max(x::text) OVER () > 'a'"),
                ("0A000", "make it an attribute", "x > (SELECT 1)"), ("42704", '"station"', "x > statoin")):
            with self.subTest(formula), self.assertFails(sqlstate, text):
                self.define(hot=formula)
        with self.assertFails("22023", "has no stamp"):
            define(self.sql, {"x": X}, stamp=None)
        with self.assertFails("42804", "the other keys have type"):
            define(self.sql, {"x": X, "hot": "x > hi"}, key="length(unit)", assets=ASSETS)


class Monitors(FleetTest):
    def setUp(self):
        super().setUp()
        self.define(hot="x > hi")
        self.maintain()

    def live(self):
        return self.episodes("predrel_live.s")

    def test_each_kind_of_write_applies_from_now_on(self):
        self.write("0=60 1=0 2=60")
        for command, open_alarms in (("UPDATE asset SET hi = 70", 0), ("UPDATE asset SET hi = 55", 1),
                                     ("DELETE FROM asset", 0), ("INSERT INTO asset VALUES ('k', 1, 10)", 1),
                                     ("TRUNCATE asset", 0)):
            self.sql(command)
            self.assertEqual(sum(finish is None for _, _, finish in self.live()), open_alarms, command)
            self.assertEqual((self.live()[0], self.status("stale")), (("k", 0, 1), (False,)))

    def test_a_new_asset_and_its_rows_in_one_transaction(self):
        self.sql("BEGIN")
        self.write("0=60 1=0", "new")
        self.sql("INSERT INTO asset VALUES ('new', 1, 50); COMMIT")
        self.assertEqual(self.live(), [("new", 0, 1)])

    def test_a_second_row_makes_it_stale_until_it_is_gone(self):
        self.sql("INSERT INTO asset VALUES ('k', 1, 99)")
        self.write("0=60")
        self.assertEqual((self.live(), self.missed()), ([("k", 0, None)], [("repeated", "k", None)]))
        self.sql("DELETE FROM asset WHERE hi = 50")
        self.write("1=60")
        self.assertEqual(([row for row in self.live() if row[2] is None], self.status("stale")), ([], (False,)))

    def test_a_row_that_cannot_be_read_makes_it_stale_until_it_is_corrected(self):
        self.define(top={"source": "asset", "stamp": None, "key": "id", "value": "hi / station"}, hot="x > top")
        self.maintain()
        self.sql("UPDATE asset SET station = 0 WHERE id = 'm'")
        self.write("0=60")
        self.assertEqual((self.live(), self.missed()), ([("k", 0, None)], [("attribute", None, None)]))
        self.sql("UPDATE asset SET station = 1, hi = 70")
        self.assertEqual(([row for row in self.live() if row[2] is None], self.status("stale")), ([], (False,)))

    def test_retention_in_a_replay(self):
        self.write("0=60")
        self.write("1.5=70")
        self.sql("DELETE FROM log WHERE value = 60")
        self.assertEqual(self.live(), [("k", 0, None)])

    def watch_siblings(self):
        self.define(hot="x > avg(x) OVER (PARTITION BY station) + 2")
        self.maintain()
        for unit in "klm":
            self.write("0=1", unit)
        self.sql("SELECT predrel.drain('s')")

    def test_a_retired_key_does_not_hold_up_its_group(self):
        self.watch_siblings()
        self.sql("SELECT predrel.retire('s', 'l')")
        for readings in "1=1", "2=20":
            self.write(readings)
            self.sql("SELECT predrel.drain('s')")
        self.assertEqual(self.live(), [("k", 2, None)])

    def test_a_change_applies_to_a_lagging_sibling_from_its_own_newest_row(self):
        self.watch_siblings()
        self.write("3=1", "l")
        self.sql("SELECT predrel.drain('s'); UPDATE asset SET station = 1")
        self.sql("SELECT predrel.drain('s')")
        self.write("1=9 2=1")
        self.sql("SELECT predrel.drain('s')")
        self.assertEqual(self.live(), [("k", 1, 2)])

    def test_a_refresh_of_groups_that_lacks_room_fails(self):
        self.watch_siblings()
        self.sql("INSERT INTO log SELECT unit, point, at + n * interval '1 s', n * ascii(unit) % 10 "
                 "FROM log, generate_series(1, 10000) n")
        self.sql("SELECT predrel.drain('s')")
        self.admin(f"GRANT SET ON PARAMETER temp_file_limit TO {harness.USER}")
        with self.assertFails("53400", "temp_file_limit"):
            self.sql("SET work_mem = '64kB'; SET temp_file_limit = '200kB'; "
                     "SELECT predrel.refresh('s', since => '-infinity')")

    def test_a_change_under_a_fixed_snapshot_waits_in_the_queue(self):
        self.write("0=40")
        self.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; UPDATE asset SET hi = 30; COMMIT; SELECT predrel.drain('s')")
        self.sql("SELECT predrel.drain('s')")
        self.assertEqual(self.live(), [("k", 0, None)])

    def test_a_polled_monitor_reads_the_attributes_too(self):
        self.maintain("poll => '1 day'")
        self.write("0=40")
        self.sql(f"SELECT predrel.advance('s', {hour(1)}); UPDATE asset SET hi = 30")
        self.sql(f"SELECT predrel.advance('s', {hour(2)})")
        self.assertEqual(self.live(), [("k", 0, None)])

    def test_over_comes_and_goes_with_edits_and_survives_a_dump(self):
        self.write("0=60", "l")
        self.define(many="count(x > 50) OVER (PARTITION BY station) >= 2")
        self.maintain()
        self.assertEqual(self.status("queued"), (True,))
        self.write("1=60")
        self.sql("SELECT predrel.drain('s')")
        self.assertEqual(self.live(), [("1", 1, None)])

        harness.MAIN.create_database("restored", extension=False)
        harness.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "restored", input=harness.run("pg_dump", self.database))
        restored = harness.MAIN.connect("restored")
        self.addCleanup(restored.close)
        restored(f"INSERT INTO log VALUES ('l', 'x', {hour(2)}, 0)")
        restored("SELECT predrel.drain('s')")
        self.assertEqual(restored(f"{EPISODES}predrel_live.s"), [("1", 1, 2)])

        self.define(hot="x > hi")
        self.maintain()
        self.assertEqual([row for row in self.live() if row[2] is None], [("k", 1, None)])
        self.assertEqual(self.admin.value("SELECT count(*) FROM predrel._checkpoint WHERE identity ~ 'group'"), 0)

    def test_refusals(self):
        self.sql("SELECT predrel.unmonitor('s')")
        with self.assertFails("0A000", "need repairs"):
            self.sql("SELECT predrel.monitor('s')")
        self.sql("CREATE FUNCTION limit_of(text) RETURNS numeric STABLE RETURN (SELECT hi FROM asset WHERE id = $1)")
        define(self.sql, {"hot": {"holds": "value > limit_of(unit)"}})
        with self.assertFails("0A000", "limit_of(text) is not immutable"):
            self.maintain()
        self.maintain("poll => '1 h'")
