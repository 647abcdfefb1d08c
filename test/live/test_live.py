"""What a monitor does with ordinary input."""
import io

from support import fire
from support.fire import FireTest, live_starts, write


class Live(FireTest):
    def test_an_alarm_appears_at_its_commit_and_its_end_follows(self):
        self.monitor()
        write(self.sql, "lab temp 1 1; lab temp 5 1")
        self.sql("BEGIN")
        write(self.sql, "lab smoke 5 1")
        self.assertEqual(live_starts(self.sql), [])
        self.sql("COMMIT")
        ending = "SELECT solution_id, predrel.is_ongoing(span) FROM predrel_live.fire"
        self.assertEqual(self.sql(ending), [(1, True)])
        write(self.sql, "lab temp 7 0; lab smoke 8 0")
        self.assertEqual(self.sql(ending), [(1, False)])
        self.assertLiveEqualsBatch(9, 1)

    def test_copy_and_upserts(self):
        self.sql("ALTER TABLE reading ADD PRIMARY KEY (room, sensor, at)")
        self.monitor()
        self.sql.cursor.copy_from(io.StringIO("lab\ttemp\tepoch\t1\nlab\tsmoke\tepoch\t1\n"), "reading")
        self.sql("INSERT INTO reading VALUES ('lab', 'temp', 'epoch', 2), ('lab', 'temp', to_timestamp(3), 0) "
                 "ON CONFLICT (room, sensor, at) DO UPDATE SET value = excluded.value")
        self.assertLiveEqualsBatch(5, 1)

    def test_a_large_transaction_in_little_memory(self):
        self.monitor()
        self.sql("BEGIN; SET LOCAL work_mem = '64kB'")
        fill = ("INSERT INTO reading SELECT r, s, to_timestamp(i), (i + length(s)) %% 5 / 3 "
                "FROM generate_series(%s, %s) i, generate_series(1, 2) r, unnest('{temp,smoke}'::text[]) s "
                "ORDER BY random()")
        self.sql(fill, 1, 15000)
        self.sql("SAVEPOINT s")
        self.sql(fill, 15001, 30000)
        self.sql("ROLLBACK TO s; COMMIT")
        self.assertLiveEqualsBatch(15000, 6000)

    def test_partitions_old_and_new_in_any_column_order(self):
        self.sql(f"""CREATE TABLE parted ({fire.COLUMNS}) PARTITION BY RANGE (at);
                     CREATE TABLE early PARTITION OF parted FOR VALUES FROM (MINVALUE) TO ('1970-01-01 00:00:10+00');
                     UPDATE predrel.process SET source = 'parted'""")
        self.monitor()
        self.sql("""CREATE TABLE late (value float8, gone int, at timestamptz, sensor text, room text);
                    ALTER TABLE late DROP gone;
                    ALTER TABLE parted ATTACH PARTITION late DEFAULT""")
        write(self.sql, "lab temp 1 1", "parted")
        write(self.sql, "lab smoke 2 0", "early")
        write(self.sql, "lab smoke 11 1; lab temp 12 0", "late")
        self.sql("DELETE FROM parted WHERE sensor = 'smoke' AND value = 0")
        self.assertLiveEqualsBatch(20, 1)
        self.sql("UPDATE parted SET at = to_timestamp(30) WHERE at = to_timestamp(1)")
        self.assertEqual(self.missed(), [("updated", "hot", "lab", 1)])

    def test_a_finish_that_moves_its_row_to_another_partition(self):
        self.sql("""CREATE TABLE stay (t0 timestamptz, t1 timestamptz) PARTITION BY LIST (t1);
                    CREATE TABLE current PARTITION OF stay FOR VALUES IN (NULL);
                    CREATE TABLE past PARTITION OF stay DEFAULT;
                    UPDATE predrel.spec SET pattern = 'stay'; DELETE FROM predrel.process;
                    INSERT INTO predrel.process(spec, name, source, stamp, finish)
                    VALUES ('fire', 'stay', 'stay', 't0', 't1')""")
        self.monitor()
        self.sql("INSERT INTO stay SELECT to_timestamp(i) FROM generate_series(1, 3) i")
        self.sql("UPDATE stay SET t1 = to_timestamp(5) WHERE t0 < to_timestamp(3)")
        self.sql("UPDATE stay SET t1 = t0 WHERE t1 IS NULL")
        self.assertLiveEqualsBatch(5, 3)

    def test_two_sources_and_an_upsert_into_partitions(self):
        self.sql(f"""CREATE TABLE smoke ({fire.COLUMNS}, PRIMARY KEY (room, at)) PARTITION BY LIST (room);
                     CREATE TABLE lab PARTITION OF smoke FOR VALUES IN ('lab');
                     CREATE TABLE others PARTITION OF smoke DEFAULT;
                     UPDATE predrel.process SET source = 'smoke' WHERE name = 'smoky'""")
        self.monitor()
        write(self.sql, "lab temp 1 1; hall temp 1 1; lab smoke 1 1")
        self.sql("INSERT INTO smoke VALUES ('lab', 'smoke', to_timestamp(2), NULL)")
        self.sql("INSERT INTO smoke SELECT room, 'smoke', to_timestamp(2), 1 FROM unnest('{lab,hall}'::text[]) room "
                 "ON CONFLICT (room, at) DO UPDATE SET value = excluded.value")
        self.assertLiveEqualsBatch(3, 2)

    def test_equal_keys_that_print_differently(self):
        for number, (key, first, second) in enumerate([
                ("room::numeric", "1.0", "1.00"), ("room::float8", "0", "-0"), ("ROW(room::numeric, 'x')", "2", "2.0"),
                ("repeat(md5(room), 500)", "a", "a"), ("rpad('x', room::int)::bpchar", "2", "3")]):
            fire.store_spec(self.sql, f"s{number}", key=key)
            self.sql(f"TRUNCATE reading; SELECT predrel.monitor('s{number}')")
            write(self.sql, f"{first} temp 1 1")
            write(self.sql, f"{second} smoke 1 1")
            self.assertEqual(len(live_starts(self.sql, f"s{number}")), 1, key)
            self.sql(f"SELECT predrel.unmonitor('s{number}')")

    def test_state_stays_flat_and_advance_clears_idle_keys(self):
        self.sql("UPDATE predrel.spec SET pattern = $$hot precedes smoky gap <= '5 s'$$")
        self.monitor()
        sizes = []
        for first in range(100000, 130000, 1000):
            self.sql("INSERT INTO reading SELECT r, s, to_timestamp(i), (i + 2 * length(s)) %% 4 / 3 FROM "
                     "generate_series(%s, %s) i, generate_series(1, 3) r, unnest('{temp,smoke}'::text[]) s",
                     first, first + 999)
            sizes.append(self.status("state_bytes")[0])
        self.assertLess(max(sizes), 1.2 * sizes[0])
        self.sql("INSERT INTO reading SELECT DISTINCT room, sensor, to_timestamp(130000), 0 FROM reading")
        self.assertEqual(self.status("keys, extract(epoch FROM horizon)::int"), (3, 130000))
        self.sql("SELECT predrel.advance('fire', to_timestamp(130010))")
        self.assertEqual(self.status("keys, state_bytes, extract(epoch FROM horizon)::int"), (0, 0, 130010))

    def test_advance_keeps_a_key_that_is_ahead_of_it(self):
        self.monitor()
        write(self.sql, "lab temp 10 0")
        self.assertLiveEqualsBatch(5, 0)
        write(self.sql, "lab temp 7 1")
        self.assertEqual(self.missed(), [("late", "hot", "lab", 7)])

    def test_advance_keeps_the_reading_before_a_sampled_change(self):
        self.sql("UPDATE predrel.process SET sampled = true")
        self.monitor()
        write(self.sql, "lab temp 1 0; lab smoke 2 0")
        self.assertLiveEqualsBatch(5, 0)
        write(self.sql, "lab temp 7 1; lab smoke 7 1")
        self.assertLiveEqualsBatch(7, 1)

    def test_advance_keeps_a_key_that_has_used_a_shared_interval(self):
        self.sql("""UPDATE predrel.spec SET pattern = $$hot precedes smoky gap <= '1 min'$$, mode = 'each';
                    UPDATE predrel.process SET key = NULL WHERE name = 'hot'""")
        self.monitor()
        write(self.sql, "x temp 1 1; x temp 2 0; lab smoke 3 1; lab smoke 4 0")
        self.assertLiveEqualsBatch(5, 1)
        write(self.sql, "lab smoke 6 1; lab smoke 7 0; hall smoke 6 1; hall smoke 7 0")
        self.assertLiveEqualsBatch(8, 2)

    def test_solutions_that_overtake_an_undecided_one_appear_once(self):
        self.sql("""UPDATE predrel.spec SET pattern = $$no smoky any hot lag between '-10 s' and '0'$$;
                    UPDATE predrel.process SET holds = NULL, finish = 'to_timestamp(value)'""")
        self.monitor()
        write(self.sql, "lab temp 5 6; lab temp 0 7; lab temp 1 8")
        self.assertLiveEqualsBatch(12, 2)
        self.assertLiveEqualsBatch(20, 3)

    def test_a_write_visits_no_other_key(self):
        self.monitor()
        write(self.sql, "lab temp 1 1; hall temp 1 1")
        hall = "SELECT xmin::text, xmax::text FROM predrel._state WHERE key = 'hall'"
        before = self.admin(hall)
        write(self.sql, "lab temp 2 0")
        self.assertEqual(self.admin(hall), before)

    def test_an_absence_fires_when_its_window_has_run_out(self):
        self.sql("UPDATE predrel.spec SET pattern = $$no smoky preceded_by hot gap <= '10 s'$$")
        self.monitor("skew => '5 s'")
        write(self.sql, "lab temp 1 1; lab temp 2 0; hall temp 1 1; hall temp 2 0; lab temp 17 0")
        self.assertEqual(live_starts(self.sql), [])
        write(self.sql, "lab temp 18 0")
        self.assertEqual(live_starts(self.sql), [("lab", [1])])
        self.assertEqual(self.sql.value("SELECT predrel.advance('fire', to_timestamp(11.999999))"), 0)
        self.assertEqual(self.sql.value("SELECT predrel.advance('fire', to_timestamp(12))"), 1)

    def test_a_queue_waits_for_drain(self):
        self.monitor("queued => true")
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        write(self.sql, "hall temp 1 1")
        self.assertEqual((self.status("queue_length"), live_starts(self.sql)), ((3,), []))
        self.assertEqual(self.sql.value("SELECT predrel.drain('fire')"), 1)
        write(self.sql, "hall smoke 1 1")
        self.sql("SELECT predrel.unmonitor('fire')")
        self.assertEqual(live_starts(self.sql), [("hall", [1, 1]), ("lab", [1, 1])])
        self.assertEqual(self.admin("SELECT 1 FROM predrel._queue UNION ALL SELECT 1 FROM predrel._state UNION ALL "
                                    "SELECT 1 FROM pg_trigger WHERE tgrelid = 'reading'::regclass"), [])

    def test_notify_and_a_trigger_on_the_live_table(self):
        self.monitor("notify => true")
        self.sql("""CREATE TABLE page (room text);
                    CREATE FUNCTION page() RETURNS trigger LANGUAGE plpgsql AS
                        'BEGIN INSERT INTO page VALUES (NEW.key); RETURN NULL; END';
                    CREATE TRIGGER page AFTER INSERT ON predrel_live.fire FOR EACH ROW EXECUTE FUNCTION page();
                    LISTEN fire""")
        write(self.sql, "lab temp 1 1; lab smoke 1 1; hall temp 1 1; hall smoke 1 1")
        self.assertEqual(self.sql("SELECT * FROM page ORDER BY 1"), [("hall",), ("lab",)])
        self.assertEqual([(n.channel, n.payload) for n in self.sql.connection.notifies], [("fire", "1"), ("fire", "2")])

    def test_a_live_table_can_be_monitored_in_turn(self):
        self.monitor()
        self.sql("""INSERT INTO predrel.spec(name, pattern) VALUES ('again', $$fire valid '1 min' ; fire$$);
                    INSERT INTO predrel.process(spec, name, source, stamp, key, id)
                    VALUES ('again', 'fire', 'predrel_live.fire', 'span', 'key', 'solution_id');
                    SELECT predrel.monitor('again')""")
        for time, value in (1, 1), (2, 0), (5, 1):
            write(self.sql, f"lab temp {time} {value}; lab smoke {time} {value}")
        self.assertEqual(live_starts(self.sql, "again"), [("lab", [1, 5])])
        write(self.sql, "lab temp 7 0; lab smoke 8 0")
        self.assertEqual(fire.assert_live_equals_batch(self, self.sql, 9, "again"), 1)

    def test_feed_returns_what_it_settles(self):
        self.sql("CREATE VIEW shown AS SELECT * FROM reading; UPDATE predrel.process SET source = 'shown'")
        write(self.sql, "lab temp 1 1; lab temp 3 1")
        self.monitor("triggers => false")
        feed = f"SELECT {fire.STARTS} FROM predrel.feed('fire', 'smoky', %s, holds => %s, key => 'lab', id => 42)"
        self.assertEqual(self.sql(feed, "1970-01-01 00:00:01+00", False), [])
        self.assertEqual(self.sql(feed, "1970-01-01 00:00:02+00", True), [("lab", [1, 2])])
        self.assertEqual(live_starts(self.sql), [("lab", [1, 2])])
        self.assertEqual(self.sql(feed, "yesteryear", True), [])
        self.assertEqual(self.missed(), [("error", "smoky", None, None)])
        with self.assertFails("42804", "stamp must be intervalts, not integer"):
            self.sql(feed, 3, True)
        with self.assertFails("42704", 'Did you mean "smoky"'):
            self.sql("SELECT predrel.feed('fire', 'smokey', now())")

    def test_feed_finishes_an_ongoing_row(self):
        self.sql("""UPDATE predrel.process SET holds = NULL, finish = 'at', id = 'value::int', key = 'length(room)';
                    UPDATE predrel.spec SET pattern = 'hot contains smoky'""")
        self.monitor("triggers => false")
        feed = "SELECT ids FROM predrel.feed('fire', %s, to_timestamp(%s), to_timestamp(%s), key => 3::int2, id => %s)"
        self.assertEqual(self.sql(feed, "hot", 1, None, 7) + self.sql(feed, "smoky", 2, 3, 8), [])
        self.assertEqual(self.sql(feed, "hot", 1, 5, 7), [(["7", "8"],)])

    def test_a_prepared_transaction(self):
        self.monitor()
        self.sql("BEGIN")
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.sql("PREPARE TRANSACTION 'alarm'")
        self.assertEqual(live_starts(self.sql), [])
        self.sql("COMMIT PREPARED 'alarm'")
        self.assertLiveEqualsBatch(1, 1)

    def test_refresh_keeps_ids_and_solutions_older_than_the_rows(self):
        self.monitor()
        for time in -10 ** 6, 20, 30, 40:
            write(self.sql, f"lab temp {time} 1; lab smoke {time} 1; lab temp {time + 1} 0; lab smoke {time + 1} 0")
        write(self.sql, "lab temp 50 1; lab smoke 50 1")
        self.sql("DELETE FROM reading WHERE at < to_timestamp(15) OR at = to_timestamp(30)")
        write(self.sql, "lab temp 25 1; lab smoke 25 1; lab temp 26 0; lab smoke 26 0")
        self.assertEqual(self.sql.value("SELECT predrel.refresh('fire')"), 1)
        write(self.sql, "lab temp 51 0; lab smoke 52 0")
        self.assertEqual(self.sql("SELECT solution_id, extract(epoch FROM finish)::int FROM predrel_live.fire "
                                  "ORDER BY 1"), [(1, 1 - 10 ** 6), (2, 21), (4, 41), (5, 52), (6, 26)])
        self.assertEqual(self.status("missed_rows, stale"), (0, False))

    def test_any_name_is_only_a_name(self):
        name = "a\"; DROP TABLE reading; --'%s\\"
        fire.store_spec(self.sql, name)
        table = self.sql.value("SELECT predrel.monitor(%s, notify => true)::text", name)
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.sql("SELECT predrel.refresh(%s), predrel.unmonitor(%s), predrel.monitor(%s)", name, name, name)
        self.assertEqual(self.sql(f"SELECT key, solution_id FROM {table}"), [("lab", 1)])
