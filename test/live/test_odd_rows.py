"""Times, keys and stamps at the edge of what drivers and indexes take."""
import re

from support import boiler
from support.boiler import hour


class OddRows(boiler.BoilerTest):
    def test_start_and_finish_are_a_time_that_drivers_read_or_null(self):
        self.sql("CREATE TABLE job (unit text, during tstzrange)")
        boiler.define(self.sql, {"down": {}}, source="job", stamp="during")
        self.sql("""INSERT INTO job VALUES ('a', '[2024-03-01Z,)'), ('b', '(,)'),
                                           ('c', '[0001-01-01Z, 9999-12-31 23:59:59Z)')""")
        self.maintain()
        times = "key, extract(year FROM start), finish, slots['down'] ->> 'start' IS NULL, slots['down'] ->> 'finish'"
        for source in "predrel.episodes('s')", "predrel_live.s", "predrel.take_changes('s')":
            self.assertCountEqual(self.sql(f"SELECT {times} FROM {source}"), [
                ("a", 2024, None, False, None), ("b", None, None, True, None), ("c", None, None, True, None)], source)

    def test_a_sampled_log_that_begins_true_has_no_start(self):
        boiler.define(self.sql, {"hot": {"holds": "value > 50", "sampled": True}})
        self.write("1=60 2=20")
        self.assertEqual(self.sql(f"SELECT start, finish = {hour(2)} FROM predrel.episodes('s')"), [(None, True)])

    def test_a_key_that_is_longer_than_an_index_entry(self):
        self.sql("DROP INDEX log_unit_at_idx")
        key = self.sql.value("SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n")
        self.maintain()
        self.write("1=60 3=20 5=60 6=20", unit=key)
        self.sql("DELETE FROM predrel_live.s WHERE solution_id = 2")
        self.write("2=20", unit=key)
        self.assertEqual((self.live(), self.status("stale")), ([(1, 1, 2)], (False,)))

    def advice(self, **fields):
        """Follows the NOTICE, after which there must be none."""
        self.sql("DELETE FROM predrel.spec; DROP INDEX IF EXISTS log_unit_at_idx")
        boiler.define(self.sql, boiler.HOT, **fields)
        self.maintain()
        command, = re.findall("CREATE INDEX.*", self.said())
        self.sql(f"BEGIN; {command}; SELECT predrel.unmonitor('s'), predrel.maintain('s'); ROLLBACK")
        self.assertNotIn("CREATE INDEX", self.said())
        return command.partition("log ")[2]

    def test_the_advised_index_can_be_created(self):
        self.assertEqual(self.advice(stamp="date_trunc('minute', at)"), "(unit, at);")
        self.assertEqual(self.advice(stamp="at + interval '1 day'"), "(unit);")
        self.assertEqual(self.advice(key="ROW(unit, concat(point))"), "(unit, at);")

    def test_the_advised_index_of_a_virtual_column(self):
        self.require_version(18)
        self.sql("ALTER TABLE log ADD device text GENERATED ALWAYS AS (lower(unit)) VIRTUAL")
        self.assertIn("lower(unit)", self.advice(key="device"))

    def test_a_window_on_a_truncated_stamp(self):
        self.sql("INSERT INTO log SELECT 'k', 'x', to_timestamp(n * 1000), n % 7 * 10 FROM generate_series(1, 9000) n;"
                 "ANALYZE log; SET TimeZone = 'Asia/Kathmandu'")
        for unit in "minute", "hour", "day", "week", "month":
            boiler.define(self.sql, {"hot": {"filter": "value > 50"}}, stamp=f"date_trunc('{unit}', at)")
            window = f"since => {hour(1000)}, until => {hour(1200)}"
            self.assertCountEqual(self.sql(f"SELECT span::text FROM predrel.detect('s', {window}, keys => '{{k}}')"),
                                  self.sql(f"SELECT span::text FROM predrel.episodes('s', max_solutions => 9999) "
                                           f"WHERE start >= {hour(1000)} AND start < {hour(1200)}"), unit)
