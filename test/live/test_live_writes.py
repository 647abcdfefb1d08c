"""A monitor writes in proportion to what changes."""
from support.boiler import BoilerTest, define, hour

KINDS = "monitor('s', {})", "maintain('s', {})"
READINGS = {"hot": {"filter": "point = 'x'", "holds": "value > 50"}}


class Writes(BoilerTest):
    def kinds(self, arguments="skew => NULL"):
        for kind in KINDS:
            self.sql(f"TRUNCATE log; SELECT predrel.{kind.format(arguments)}")
            yield
            self.sql("SELECT predrel.unmonitor('s'); DROP TABLE predrel_live.s")

    def states_written(self, command):
        self.admin(f"BEGIN; {command}; SELECT predrel.drain('s')")
        count = self.admin.value("SELECT count(*) FROM predrel._state WHERE xmin::text::bigint >= txid_current()")
        self.admin("COMMIT")
        return count

    def bytes_written(self, rows):
        mark = self.admin.value("SELECT coalesce(max(number), 0) FROM predrel._state_part")
        self.write(rows)
        return self.admin.value("SELECT (SELECT sum(length(state)) FROM predrel._state) + coalesce(sum(length(bytes)), "
                                "0) "
                                "FROM predrel._state_part WHERE number > %s", mark)

    def assertEqualsDetect(self, time, count):
        self.sql(f"SELECT predrel.advance('s', {hour(time)})")
        rows = "SELECT key, spans::text FROM"
        found = self.sql(f"{rows} predrel_live.s")
        self.assertCountEqual(found, self.sql(f"{rows} predrel.detect('s', as_of => {hour(time)})"))
        self.assertEqual((len(found), self.status("stale")), (count, (False,)))

    def test_an_advance_leaves_quiet_keys_alone(self):
        define(self.sql, {"hot": {**READINGS["hot"], "min_duration": "5 hours"}})
        for _ in self.kinds():
            self.sql("INSERT INTO log SELECT i, 'x', 'epoch', 60 FROM generate_series(1, 50) i")
            self.assertEqual([self.states_written(f"SELECT predrel.advance('s', {hour(time)})")
                              for time in (1, 2, 6, 7)], [0, 0, 50, 0])
            self.assertEqualsDetect(8, 50)

    def test_ongoing_rows_are_updated_in_place(self):
        self.maintain()
        self.sql("INSERT INTO log SELECT i, 'x', 'epoch', 60 FROM generate_series(1, 300) i")
        self.sql(f"BEGIN; SELECT predrel.advance('s', {hour(1)})")
        self.assertEqual(self.sql("SELECT n_tup_upd, n_tup_hot_upd FROM pg_stat_xact_user_tables WHERE relname = 's'"),
                         [(300, 300)])

    def test_a_shared_reading_without_a_turn_leaves_the_keys_alone(self):
        define(self.sql, {**READINGS, "night": {"filter": "point = 'n'", "holds": "value > 0", "key": None,
                                                "max_silence": "3 hours"}}, pattern="hot intersects night")
        for _ in self.kinds():
            self.sql("INSERT INTO log SELECT i, 'x', 'epoch', 20 FROM generate_series(1, 50) i")
            self.assertEqual([self.states_written(f"INSERT INTO log VALUES (NULL, 'n', {hour(time)}, {value})")
                              for time, value in ((0, 1), (2, 1), (4, 1), (6, 1))], [51, 1, 1, 1])
            self.write("8=60", unit="1")
            self.write("10=60", unit="2")
            self.assertEqualsDetect(12, 1)

    def test_an_insert_rewrites_little_of_a_large_state(self):
        define(self.sql, READINGS)
        for _ in self.kinds("lateness => '1 hour', skew => NULL"):
            self.sql(f"INSERT INTO log SELECT 'k', 'x', {hour('i / 36000.0')}, i % 9000 / 100 "
                     "FROM generate_series(1, 72000) i")
            size = self.status("state_bytes")[0]
            self.assertLess(self.bytes_written("2.0001=60") * 10, size)
            self.assertEqualsDetect(3, 9)
            self.assertEqual(self.admin("TABLE predrel._state_part"), [])

    def test_nor_beside_an_open_interval_with_many_partners(self):
        define(self.sql, {"beat": {"filter": "point = 'x'"}, "on": {"filter": "point = 'n'", "holds": "value > 0"}},
               pattern='beat intersects "on"')
        for _ in self.kinds("skew => '0'"):
            self.sql(f"INSERT INTO log SELECT 'k', CASE i WHEN 0 THEN 'n' ELSE 'x' END, {hour('i / 3600.0')}, 1 "
                     "FROM generate_series(0, 9999) i")
            self.write("3")
            size = self.status("state_bytes")[0]
            self.assertLess(self.bytes_written("4") * 10, size)
            self.assertEqualsDetect(4, 10001)
