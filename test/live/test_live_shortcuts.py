"""What a session keeps from one commit to the next, and what a commit does without becoming the owner."""
from support import harness
from support.boiler import BoilerTest, define, hour, write

READINGS = {"hot": {"filter": "point = 'x'", "holds": "value > 50"}}


class Shortcuts(BoilerTest):
    def setUp(self):
        super().setUp()
        define(self.sql, READINGS)

    def monitor(self):
        self.sql("SELECT predrel.monitor('s', skew => NULL)")

    def writer(self):
        """It may insert, and nothing else."""
        if not self.admin("SELECT 1 FROM pg_roles WHERE rolname = 'sensor'"):
            self.admin("CREATE ROLE sensor LOGIN")
        self.sql("GRANT INSERT ON log TO sensor")
        return self.connect("sensor")

    def assertEqualsDetect(self, time, count):
        self.sql(f"SELECT predrel.advance('s', {hour(time)})")
        rows = "SELECT key, spans::text, ids FROM"
        found = self.sql(f"{rows} predrel_live.s")
        self.assertCountEqual(found, self.sql(f"{rows} predrel.detect('s', as_of => {hour(time)})"))
        self.assertEqual((len(found), self.missed()), (count, []))

    def test_steady_writes_use_no_index_and_stay_on_their_page(self):
        self.monitor()
        self.write("0=20")
        self.write("1=20")
        counts = ("SELECT sum(idx_scan), sum(n_tup_upd - n_tup_hot_upd) FROM pg_stat_user_tables "
                  "WHERE schemaname = 'predrel' AND relname IN ('_state', '_monitor')")

        def growth(first_time):
            self.sql("SELECT pg_stat_force_next_flush()")
            before = self.sql(counts)[0]
            for time in range(first_time, first_time + 28):
                self.write(f"{time}=20")
            self.sql("SELECT pg_stat_force_next_flush()")
            return tuple(now - then for now, then in zip(self.sql(counts)[0], before))

        # Autovacuum and the transactions of other tests can add to the counts, but never take from them.
        self.assertIn((0, 0), (growth(2 + 28 * attempt) for attempt in range(20)))

    def test_a_state_that_has_moved(self):
        self.monitor()
        other = self.connect()
        moves = [lambda time: write(other, f"{time}=20"),
                 lambda time: self.sql(f"BEGIN; INSERT INTO log VALUES ('k', 'x', {hour(time + 9)}, 60); "
                                       f"SELECT predrel.drain('s'); ROLLBACK") or self.write(f"{time}=20"),
                 lambda time: self.write(f"{time}=20") or self.admin("VACUUM FULL predrel._state"),
                 lambda time: self.write(f"{time}=20") or other("SELECT predrel.refresh('s')")]
        for number, move in enumerate(moves):
            for unit in "abk":
                self.write(f"{3 * number}=60", unit=unit)
            move(3 * number + 1)
            for unit in "kba":
                self.write(f"{3 * number + 2}=20", unit=unit)
        self.assertEqualsDetect(20, 12)

    def test_another_keys_state_in_its_place(self):
        self.monitor()
        self.admin("VACUUM FULL predrel._state")
        self.write("0=20", unit="a")
        self.write("1=20", unit="a")
        place = self.admin.value("SELECT ctid FROM predrel._state WHERE key = 'a'")
        self.connect()("INSERT INTO log SELECT i, 'x', 'epoch', 60 FROM generate_series(1, 5) i")
        # While another test's transaction is open, a vacuum can keep the old versions.
        harness.wait_for(lambda: self.admin("VACUUM FULL predrel._state") or
                         self.admin("SELECT 1 FROM predrel._state WHERE ctid = %s AND key <> 'a'", place))
        self.write("3=60", unit="a")
        self.assertEqualsDetect(5, 6)

    def test_a_state_whose_page_is_gone(self):
        self.monitor()
        self.sql("INSERT INTO log SELECT i, 'x', 'epoch', 20 FROM generate_series(1, 500) i")
        self.write("1=20", unit="99")
        self.admin(f"SELECT predrel.advance('s', {hour(2)}); DELETE FROM predrel._state")
        harness.wait_for(lambda: self.admin("VACUUM predrel._state") or
                         self.admin.value("SELECT pg_relation_size('predrel._state')") == 0)
        self.write("3=60", unit="99")
        self.assertEqualsDetect(4, 1)

    def test_a_state_that_leaves_its_page_can_be_found(self):
        self.monitor()
        reader = self.connect()
        reader("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        for time in range(150):
            self.write(f"{time}=60")
        self.assertNotEqual(self.admin.value("SELECT pg_relation_size('predrel._state')"), 8192)
        write(self.connect(), "150=20")
        self.assertEqualsDetect(151, 1)

    def test_an_advance_is_seen_at_once(self):
        self.monitor()
        other = self.connect()
        for number, (before, advancer) in enumerate([("SELECT", other), ("SELECT", self.sql),
                                                     ("VACUUM FULL predrel._monitor", other)]):
            time = 10 * number
            self.write(f"{time + 1}=20")
            other(f"BEGIN; SELECT predrel.advance('s', {hour(time + 9)}); ROLLBACK")
            self.write(f"{time + 2}=20")
            self.write(f"{time + 3}=20")
            self.admin(before)
            advancer(f"SELECT predrel.advance('s', {hour(time + 5)})")
            self.write(f"{time + 4}=20")
        self.assertEqual(self.missed(), [("late", "k", time) for time in (4, 14, 24)])

    def test_the_extension_is_made_anew(self):
        for _ in range(2):
            self.monitor()
            for text in "0=60", "1=60", "2=20":
                self.write(text)
            self.assertEqualsDetect(3, 1)
            self.admin("DROP EXTENSION predrel CASCADE; CREATE EXTENSION predrel")
            self.sql("TRUNCATE log")
            define(self.sql, READINGS)

    def test_text_ids_are_ordered_in_every_commit(self):
        define(self.sql, {"beat": {"filter": "point <> 'n'", "id": "point"},
                          "stop": {"filter": "point = 'n'", "id": "point"}}, pattern="beat precedes stop", mode="each")
        self.sql("SELECT predrel.monitor('s', lateness => '5 hours', skew => NULL)")
        for time, point in (0, "c"), (0, "a"), (0, "b"), (1, "n"), (2, "e"), (2, "d"):
            self.write(f"{time}=1", point=point)
        self.assertEqualsDetect(9, 1)

    def test_a_writer_without_rights_has_solutions_written_and_repaired(self):
        writer = self.writer()
        self.maintain()
        for text in "0=20", "1=20", "2=60", "3=60", "5=60", "6=20", "4=20":
            write(writer, text)
        self.assertEqualsDetect(7, 2)

    def test_a_repair_does_not_read_as_a_writer_who_sees_no_rows(self):
        writer = self.writer()
        self.sql("GRANT SELECT ON log TO sensor; ALTER TABLE log ENABLE ROW LEVEL SECURITY;"
                 "CREATE POLICY only_writing ON log FOR INSERT WITH CHECK (true)")
        self.maintain()
        self.admin("GRANT ALL ON predrel_live.s, predrel._dismissal TO sensor")
        for text in "0=20", "5=20", "6=20", "2=60":
            write(writer, text)
        self.assertEqualsDetect(7, 1)

    def test_a_miss_is_told_in_the_specs_time_zone(self):
        self.monitor()
        writer = self.writer()
        writer("SET TimeZone = 'Asia/Tokyo'")
        for text in "1=20", "2=20", "0=20":
            write(writer, text)
        self.assertIn("1970-01-01 00:00:00+00", self.sql.value("SELECT detail FROM predrel.missed"))

    def test_expressions_that_heed_a_setting(self):
        writer = self.writer()
        writer("SET quote_all_identifiers = on; SET extra_float_digits = -14; SET TimeZone = 'Asia/Tokyo'")
        for columns in ({"key": "quote_ident(unit)"}, {"key": "value::text"}, {"key": "value"}, {"id": "at"},
                        {"filter": "at::date = date '1970-01-01'"}):
            with self.subTest(columns):
                define(self.sql, {"hot": {**READINGS["hot"], **columns}})
                self.sql("SELECT predrel.monitor('s', lateness => '9 hours', skew => NULL)")
                for text in "19=60.125", "20=60.125", "21=60.125":
                    write(writer, text)
                self.assertEqualsDetect(22, 1)
                self.assertEqual(self.sql(f"SELECT predrel.end_earliest(span) >= {hour(21)} FROM predrel_live.s"),
                                 [(True,)])
                self.sql("SELECT predrel.unmonitor('s'); DROP TABLE predrel_live.s; TRUNCATE log")

    def test_formulas_that_heed_a_setting_or_the_role(self):
        self.sql("CREATE FUNCTION is_owner(float8) RETURNS boolean IMMUTABLE LANGUAGE plpgsql "
                 "AS $$BEGIN RETURN current_user = 'analyst'; END$$")
        writer = self.writer()
        writer("SET TimeZone = 'Asia/Tokyo'")
        for hot, count in (({"formula": "x > 50", "split_by": "period('1 day')"}, 2),
                           ({"formula": "is_owner(x)"}, 1), ({"formula": "x > 50"}, 1)):
            with self.subTest(hot):
                define(self.sql, {"x": {"value": "value"}, "hot": {**hot, "min_duration": "20 h"}})
                self.maintain()
                for time in range(0, 47, 2):
                    write(writer, f"{time}=60")
                self.assertEqualsBatch(47, count)
                self.sql("SELECT predrel.unmonitor('s'); DROP TABLE predrel_live.s; TRUNCATE log")

    def test_a_simple_formula_that_fails(self):
        define(self.sql, {"x": {"value": "value"}, "hot": {"formula": "1e308 / (x + 0.5) > 5e307"}})
        self.maintain()
        writer = self.writer()
        writer("SET TimeZone = 'Asia/Tokyo'")
        for text in "0=20", "1=0", "2=20", "3=1", "4=20":
            write(writer, text)
        self.assertEqual((self.missed(), self.live()), ([("error", "k", 1)], [(1, 3, 4)]))
        self.assertIn("1970-01-01 01:00:00+00", self.sql.value("SELECT detail FROM predrel.missed"))

    def test_a_pinned_setting_that_is_refused_only_when_there_is_a_solution(self):
        self.sql("BEGIN; CREATE TEXT SEARCH CONFIGURATION mine (COPY = simple);"
                 "SET LOCAL default_text_search_config = mine; SELECT predrel.monitor('s'); COMMIT")
        writer = self.writer()
        writer("SET default_text_search_config = mine")
        self.sql("DROP TEXT SEARCH CONFIGURATION mine")
        write(writer, "0=20")
        writer("RESET default_text_search_config")
        write(writer, "1=60 2=20")
        self.assertEqual((self.sql.value("SELECT count(*) FROM log"), self.missed()),
                         (3, [("monitor broken", "k", None)]))
