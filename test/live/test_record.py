"""What was raised stays on record, through edits of the spec and retention that is shorter than the history."""
from support.boiler import COLUMNS, HOT, BoilerTest, define, hour


class Edits(BoilerTest):
    def edit(self, limit):
        define(self.sql, {**HOT, "hot": {**HOT["hot"], "formula": f"x > {limit}"}})
        self.maintain()

    def test_each_key_is_edited_from_its_own_newest_row(self):
        self.maintain()
        self.write("0=60 1=20 2=60 3=61", unit="a")
        self.write("0=60 5=90 6=91", unit="b")
        self.changes()
        self.edit(80)
        self.assertEqual(self.live(), [(1, 0, 1), (2, 2, 3), (3, 5, None)])
        self.assertEqual(self.changes(), [("cleared", 2), ("revised", 3)])
        self.assertEqual(self.sql("SELECT slots['hot'], span::text, spans[1]::text FROM predrel_live.s "
                                  "WHERE solution_id = 2"),
                         [({"start": "1970-01-01T02:00:00+00:00", "finish": "1970-01-01T03:00:00+00:00", "peak": 61},
                           *["[1970-01-01 02:00:00+00, 1970-01-01 03:00:00+00)"] * 2)])

    def test_neither_a_repair_nor_a_refresh_rewrites_the_time_before_it(self):
        self.maintain()
        self.write("0=40 1=20 2=60 3=20 4=40")
        self.edit(30)
        record = [(1, 2, 3), (2, 4, None)]
        for step in "SELECT", f"INSERT INTO log VALUES ('k', 'x', {hour(1.5)}, 99)", "SELECT predrel.refresh('s')":
            self.sql(step)
            self.assertEqual((self.live(), self.status("stale")), (record, (False,)), step)
        self.sql("SELECT predrel.refresh('s', since => '-infinity')")
        self.assertEqualsBatch(4, 3)

    def test_an_alarm_of_the_newest_row_is_cleared_for_good(self):
        self.maintain()
        self.write("0=20 1=60")
        self.edit(80)
        self.write("0.5=20")
        self.assertEqual(self.changes(), [("raised", 1), ("cleared", 1)])

    def test_a_value_stays_in_force_although_its_row_was_purged(self):
        for limit in "value", "value::text":
            self.sql("DELETE FROM predrel.spec; DELETE FROM log; DROP TABLE IF EXISTS predrel_live.s")

            def edit(margin):
                define(self.sql, {"x": HOT["x"], "top": {"filter": "point = 'top'", "value": limit},
                                  "hot": f"x > top::float8 + {margin}"})
                self.maintain()
            edit(0)
            self.write("0=50", point="top")
            self.write("1=20 300=20 301=20")
            self.sql(f"DELETE FROM log WHERE at < {hour(100)}")
            edit(5)
            edit(10)
            self.write("303=55 304=70")
            self.write("302=70")
            self.assertEqual((self.live(), self.status("stale")), ([(2, 302, 303), (1, 304, None)], (False,)), limit)

    def test_a_key_that_the_edit_leaves_out_is_cleared(self):
        self.maintain()
        self.write("0=60 1=61")
        define(self.sql, HOT, key="point")
        self.maintain()
        self.assertEqual(self.sql("SELECT key, finish IS NULL FROM predrel_live.s ORDER BY key"),
                         [("k", False), ("x", True)])
        define(self.sql, HOT, key="length(point)")
        self.maintain()
        self.assertEqual(self.sql("SELECT key, finish IS NULL FROM predrel_live.s ORDER BY key"),
                         [("1", True), ("k", False), ("x", False)])


class DroppedPartitions(BoilerTest):
    def setUp(self):
        super().setUp()
        self.sql(f"DROP TABLE log CASCADE; CREATE TABLE log ({COLUMNS}) PARTITION BY RANGE (at)")
        for day in range(5):
            self.sql(f"CREATE TABLE day{day} PARTITION OF log "
                     f"FOR VALUES FROM ({hour(24 * day)}) TO ({hour(24 * day + 24)})")
        define(self.sql, HOT)
        self.maintain()
        self.write("0=60 1=20 2=99 " + " ".join(f"{time}=60" for time in range(3, 110)))

    def test_the_oldest_ones_are_retention(self):
        self.sql("DROP TABLE day0, day1")
        self.write("80.5=20")
        self.sql("SELECT predrel.refresh('s')")
        self.assertEqual((self.live(), self.status("stale")), ([(1, 0, 1), (3, 2, 80.5), (2, 81, None)], (False,)))

    def test_any_other_makes_the_monitor_stale(self):
        self.sql("DROP TABLE day2")
        self.assertEqual(self.missed(), [("altered", None, None)])

    def test_a_refresh_after_truncate_keeps_the_record(self):
        self.sql("TRUNCATE log; SELECT predrel.refresh('s')")
        self.assertEqual((self.live(), self.status("stale")), ([(1, 0, 1), (2, 2, None)], (False,)))


class ShortRetention(BoilerTest):
    def setUp(self):
        super().setUp()
        self.maintain()
        self.write("0=60 1=20 2=99 " + " ".join(f"{time}=60" for time in range(3, 40)))
        self.changes()

    def test_the_oldest_rows_withdraw_nothing(self):
        self.sql(f"DELETE FROM log WHERE at < {hour(10)}")
        for step in "SELECT", f"INSERT INTO log VALUES ('k', 'x', {hour(30.5)}, 70)", "SELECT predrel.refresh('s')":
            self.sql(step)
            self.assertEqual(self.live(), [(1, 0, 1), (2, 2, None)], step)
            self.assertEqual(self.sql("SELECT slots['hot']['peak'] FROM predrel_live.s WHERE finish IS NULL"), [(99,)])
        self.assertEqual((self.changes(), self.status("stale")), ([], (False,)))

    def test_the_history_of_that_key_begins_after_them(self):
        self.write("30=20", unit="other")
        self.sql(f"DELETE FROM log WHERE at < {hour(10)}")
        self.write("5=60", unit="other")
        self.write("5=20")
        self.assertEqual(self.missed(), [("late", "k", 5)])

    def test_a_new_key_finds_a_shared_value_whose_row_is_gone(self):
        define(self.sql, {"x": HOT["x"], "top": {"filter": "point = 'top'", "value": "value", "key": None},
                          "hot": "x > top"}, "shared")
        self.maintain(name="shared")
        self.write("40=50 44=100 45=100", point="top")
        self.sql(f"DELETE FROM log WHERE point = 'top' AND at < {hour(41)}")
        self.write("42=60", unit="new")
        self.assertIn((42, 44), [row[1:] for row in self.live("shared")])

    def test_any_other_delete_is_a_correction(self):
        self.sql(f"DELETE FROM log WHERE at = {hour(1)}")
        self.assertEqual([row[1:] for row in self.live()], [(0, None)])
        self.sql("DELETE FROM log")
        self.assertEqual(self.live(), [])

    def test_an_open_episode_without_rows_gets_a_hint(self):
        self.write("50=20", unit="other")
        self.sql("DELETE FROM log WHERE unit = 'k'")
        self.assertRegex(self.said(), r"(?s)stays open.*Its key is k.*predrel\.retire")
        self.sql("SELECT predrel.retire('s', 'k')")
        self.assertEqual(self.live(), [(1, 0, 1), (2, 2, 39)])
