"""Monitors on hypertables: on a stand-in, and on TimescaleDB where that is installed."""
import pathlib
import random

from oracle.values import cases
from support import boiler, harness
from support.boiler import hour
from support.messy_run import MessyRun
from support.subjects import FormulaSubject
from support.timescale import OnTimescale

HISTORY = "history => '2 days'"


class ChunkTests:
    """Chunks last a day."""

    def chunk(self, time):
        return self.sql.value(f"SELECT tableoid::regclass::text FROM log WHERE at = {hour(time)}")

    def assertStale(self, detail):
        self.assertEqual(self.status("stale"), (True,))
        self.assertIn(detail, str(self.sql("SELECT detail FROM predrel.missed WHERE reason = 'altered'")))

    def assertRefreshCures(self, time, count):
        self.sql("SELECT predrel.refresh('s', '-infinity')")
        self.assertEqualsBatch(time, count)

    def test_a_plain_monitor_on_old_and_new_chunks(self):
        self.write("1=60 2=20 23=60")
        self.sql("SELECT predrel.monitor('s')")
        self.write("25=20 47=60 49=20")
        self.assertEqual(self.live(), [(1, 1, 2), (2, 23, 25), (3, 47, 49)])
        self.assertEqualsBatch(50, 3)
        self.drop_before(48)
        self.write("73=60")
        self.assertEqual((len(self.live()), self.status("stale"), self.said()), (4, (False,), ""))
        self.sql("SELECT predrel.unmonitor('s')")
        self.assertEqual(self.sql("SELECT tgname FROM pg_trigger WHERE tgname ~ '^predrel_[0-9]'"), [])

    def test_random_back_fills_and_corrections(self):
        chance = random.Random(1)
        self.maintain()
        for step in range(40):
            time, unit = chance.randrange(100), chance.choice("kl")
            self.sql(f"DELETE FROM log WHERE unit = '{unit}' AND at BETWEEN {hour(time)} AND {hour(time + 2)} "
                     f"AND at > (SELECT min(at) FROM log WHERE unit = '{unit}')")
            self.write(f"{time}={chance.choice([20, 60, 70])}", unit=unit)
            self.sql(f"UPDATE log SET value = 90 - value WHERE at = {hour(chance.randrange(100))}")
            if step % 5 == 4:
                self.compress()
                self.assertGreater(boiler.assert_equals_batch(self, self.sql, 100 + step), 0)
        self.assertNotIn("WARNING", self.said())

    def test_dropping_old_chunks_is_retention(self):
        self.maintain(HISTORY)
        self.write("1=60 2=20 3=99 30=60 60=60 100=60")
        self.drop_before(48)
        self.assertEqual(self.status("stale"), (False,))
        self.write("70=20")
        self.sql(f"SELECT predrel.advance('s', {hour(101)}), predrel.refresh('s')")
        self.assertEqual((self.live(), self.status("stale")), ([(1, 1, 2), (3, 3, 70), (2, 100, None)], (False,)))

    def test_so_is_dropping_the_oldest_chunk_of_the_history(self):
        self.maintain()
        self.write("1=60 2=20 3=99 30=60 60=60 100=60")
        self.drop_before(24)
        self.assertEqual(self.status("stale"), (False,))
        self.write("70=20")
        self.sql(f"SELECT predrel.advance('s', {hour(101)}), predrel.refresh('s')")
        self.assertEqual((self.live(), self.status("stale")), ([(1, 1, 2), (3, 3, 70), (2, 100, None)], (False,)))
        self.write("25=20")
        self.assertEqual(self.missed(), [("late", "k", 25)])

    def test_dropping_a_recent_chunk(self):
        self.maintain(HISTORY)
        self.write("1=60 2=20 24.5=20")
        self.drop_before(24)
        self.assertStale("was dropped")
        self.write("24.2=20")
        self.assertIn("come or gone with a chunk", self.said())
        self.sql(f"SELECT predrel.advance('s', {hour(200)})")
        self.assertStale("was dropped")
        self.assertRefreshCures(200, 0)

    def test_truncating_a_chunk_or_all(self):
        self.write("1=60 2=20")
        self.maintain()
        self.write("25=60 26=20 50=60")
        for table, count in (self.chunk(1), 2), (self.chunk(25), 1), ("log", 0):
            self.sql(f"TRUNCATE {table}")
            self.assertStale("truncated")
            self.assertRefreshCures(51, count)

    def test_a_chunk_that_was_created_empty(self):
        self.maintain()
        self.write("1=20")
        for table, time, is_reviewed in ("first", 24, True), ("second", 48, False):
            self.sql(f"CREATE TABLE {table} (LIKE log)")
            self.attach(table, time)
            if is_reviewed:
                self.assertEqualsBatch(2, 0)
            self.write(f"{time + 1}=60 {time + 2}=20", table=table)
            self.admin("SET session_replication_role = replica")
            boiler.write(self.admin, f"{time + 3}=60 {time + 4}=20", table=table)
            self.admin("RESET session_replication_role")
            self.assertEqualsBatch(time + 5, 2)
            self.sql(f"TRUNCATE {table}")
            self.write(f"{time + 6}=20", table=table)
            self.assertStale("truncated")
            self.assertRefreshCures(time + 7, 0)

    def write_60_chunks(self):
        self.sql("INSERT INTO log SELECT 'k', 'x', to_timestamp(n * 43200), 20 FROM generate_series(0, 119) n")

    def test_maintain_looks_at_each_chunk_only_a_few_times(self):
        self.write_60_chunks()
        self.admin("BEGIN; SET LOCAL track_functions = 'all'; SET LOCAL ROLE analyst; SELECT predrel.maintain('s')")
        calls = self.admin.value("SELECT calls FROM pg_stat_xact_user_functions WHERE funcname = '_chunk_end'")
        self.admin("COMMIT")
        self.assertLess(calls, 5 * 60)

    def test_attaching_rows(self):
        self.write("1=60 50=20")
        for start in "monitor", "maintain":
            self.sql(f"SELECT predrel.{start}('s')")
            self.sql("CREATE TABLE more (LIKE log)")
            self.write("25=20 26=60", table="more")
            self.attach("more", 24)
            self.assertStale("more has rows")
            self.compress()
            self.write("30=60")
            self.assertStale("more has rows")
            self.assertRefreshCures(51, 2)
            self.sql("DROP TABLE more")
            self.sql("SELECT predrel.refresh('s', '-infinity')")

    def test_a_detached_chunk_takes_writes(self):
        self.maintain(HISTORY)
        self.write("1=60 2=20 60=20 80=60 81=20 100=20")
        old, recent = self.chunk(1), self.chunk(80)
        self.detach(old)
        self.sql(f"SELECT predrel.advance('s', {hour(100)}); UPDATE {old} SET value = 0")
        self.assertEqual((len(self.live()), self.status("stale"), self.said()), (2, (False,), ""))
        self.detach(recent)
        self.assertStale("detached")
        self.sql(f"UPDATE {recent} SET value = 0")
        self.attach(recent, 72)
        self.assertStale("has rows")
        self.assertRefreshCures(101, 0)
        self.sql(f"SELECT predrel.unmonitor('s'); DELETE FROM {old}")
        self.assertEqual(self.sql("SELECT tgname FROM pg_trigger WHERE tgname ~ '^predrel_[0-9]'"), [])

    def test_the_replica_role(self):
        replica = self.connect(harness.SUPERUSER)
        replica(f"SET session_replication_role = replica; SET ROLE {harness.USER}")
        self.maintain()
        self.write("1=60")
        boiler.write(replica, "2=20")
        self.assertEqualsBatch(3, 1)
        boiler.write(replica, "25=60")
        self.assertStale("has rows")
        self.assertRefreshCures(26, 2)
        boiler.write(replica, "27=20")
        self.assertEqual(self.live(), [(1, 1, 2), (2, 25, 27)])

    def test_splitting_and_merging_chunks(self):
        self.maintain()
        self.write("1=60 13=20 25=60 26=20")
        self.merge(self.chunk(1), self.chunk(25))
        self.assertEqualsBatch(27, 2)
        self.split(self.chunk(1), 12)
        self.write("2=20 3=60 27=60")
        self.assertEqualsBatch(28, 4)


class StandIn(ChunkTests, boiler.BoilerTest):
    def setUp(self):
        super().setUp()
        self.sql((pathlib.Path(__file__).parent / "chunk_stand_in.sql").read_text())
        self.admin("CREATE EVENT TRIGGER pass_on ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER') "
                   "EXECUTE FUNCTION pass_on_triggers()")

    def drop_before(self, time):
        self.sql("DROP TABLE IF EXISTS " + ", ".join(f"day_{day}" for day in range(time // 24)))

    def compress(self):
        self.sql("VACUUM FULL")
        del self.sql.notices[:]

    def attach(self, table, time):
        self.sql(f"SELECT attach(%s, {hour(time)})", table)

    def detach(self, table):
        self.sql(f"ALTER TABLE {table} NO INHERIT log")

    def move_rows(self, source, target, condition, end):
        self.admin(f"""BEGIN; SET LOCAL session_replication_role = replica;
            ALTER TABLE day_0 DROP CONSTRAINT day_0_at_check, DISABLE TRIGGER USER;
            ALTER TABLE day_1 DISABLE TRIGGER USER;
            WITH gone AS (DELETE FROM {source} WHERE {condition} RETURNING *) INSERT INTO {target} TABLE gone;
            ALTER TABLE day_0 ADD CHECK (at < '{self.sql.value(f"SELECT {hour(end)}")}'), ENABLE TRIGGER USER;
            ALTER TABLE day_1 ENABLE TRIGGER USER; COMMIT""")

    def merge(self, first, second):
        self.move_rows(second, first, "true", 48)
        self.sql(f"DROP TABLE {second}")

    def split(self, table, time):
        self.sql(f"CREATE TABLE day_1 (LIKE {table})")
        self.move_rows(table, "day_1", f"at >= {hour(time)}", time)
        self.sql("ALTER TABLE day_1 ADD CHECK (at < '1970-01-03Z'), INHERIT log; SELECT copy_triggers('day_1')")

    def test_a_check_of_the_hypertable_is_no_range(self):
        self.sql("ALTER TABLE log ADD built date CHECK (built < '1960-01-01');"
                 "CREATE TABLE day_0 (LIKE log INCLUDING CONSTRAINTS); SELECT attach('day_0', 'epoch')")
        self.maintain(HISTORY)
        self.write("1=60 2=20")
        self.drop_before(24)
        self.assertStale("was dropped")

    def test_a_child_without_the_triggers(self):
        self.maintain()
        self.sql("CREATE TABLE heir () INHERITS (log)")
        self.assertEqual(self.status("stale"), (True,))
        self.write("1=60", table="heir")
        self.admin("DROP EVENT TRIGGER pass_on")
        with self.assertFails("0A000", "would not inherit its triggers"):
            self.sql("SELECT predrel.refresh('s')")


class CompressedRun(MessyRun):
    """Its chunks go by the rows' numbers, since an UPDATE cannot move a row to another chunk."""
    second_writer = 0  # it would wait for the first to commit a new chunk

    def make_source(self):
        self.sql("SELECT create_hypertable('log', by_range('number', 16));"
                 "ALTER TABLE log SET (timescaledb.compress, timescaledb.compress_segmentby = 'process')")
        return "log"

    def interrupt(self):
        if self.random.random() < 0.2:
            self.say(self.sql, "SELECT count(compress_chunk(c)) FROM show_chunks('log') c")


class Timescale(OnTimescale, ChunkTests, boiler.BoilerTest):
    def setUp(self):
        super().setUp()
        self.make_hypertable()

    def drop_before(self, time):
        self.sql(f"SELECT drop_chunks('log', {hour(time)})")

    def attach(self, table, time):
        self.sql(f"CALL attach_chunk('log', %s, jsonb_build_object('at', ARRAY[{hour(time)}, {hour(time + 24)}]))",
                 table)

    def detach(self, table):
        self.sql("CALL detach_chunk(%s)", table)

    def merge(self, first, second):
        self.sql("CALL merge_chunks(%s, %s)", first, second)

    def split(self, table, time):
        self.sql(f"CALL split_chunk(%s, {hour(time)})", table)

    def test_messy_logs(self):
        sessions = [self.sql, self.connect()]
        counts = [CompressedRun(self, sessions, FormulaSubject(seed, cases.EVERYTHING), seed).deliver()
                  for seed in range(15 * harness.ROUNDS)]
        self.assertGreater(sum(map(bool, counts)), len(counts) / 6)

    def test_truncating_a_compressed_chunk(self):
        self.write("1=60 2=20 25=60 26=20 50=60")
        self.maintain()
        self.compress()
        for time, count, then in (1, 2, "SELECT"), (25, 1, "SELECT decompress_chunk('{}')"):
            chunk = self.chunk(time)
            self.assertEqual(self.status("stale"), (False,))
            self.sql(f"TRUNCATE {chunk}; {then.format(chunk)}")
            self.assertStale("truncated")
            self.assertRefreshCures(51, count)

    def test_a_large_deletion_of_compressed_rows_in_a_new_session(self):
        self.sql("INSERT INTO log SELECT 'k', 'x', to_timestamp(n * 60), 20 FROM generate_series(1, 6000) n")
        self.compress()
        self.maintain("history => '1 day'")
        session = self.connect()
        session("SET timescaledb.max_tuples_decompressed_per_dml_transaction = 1000")
        session(f"DELETE FROM log WHERE at < {hour(48)}")
        self.assertEqual((session.cursor.rowcount, self.status("stale")), (2879, (False,)))
        self.sql("SELECT predrel.unmonitor('s')")
        self.assertEqual(self.sql("SELECT stxname FROM pg_statistic_ext"), [])

    def test_a_window_and_a_repair_lock_only_the_chunks_that_they_read(self):
        self.write_60_chunks()
        self.maintain()
        for command in (f"SELECT predrel.episodes('s', since => {hour(1420)}, keys => '{{k}}')",
                        f"UPDATE {self.chunk(1416)} SET value = 60; SELECT predrel.drain('s')"):
            self.sql(f"BEGIN; {command}")
            chunks = self.sql.value("SELECT count(*) FROM pg_locks JOIN pg_inherits ON inhrelid = relation")
            self.sql("ROLLBACK")
            self.assertLess(chunks, 10, command)

    def test_ways_around_the_heap(self):
        self.maintain()
        self.sql("SET timescaledb.enable_direct_compress_insert = on")
        self.sql("INSERT INTO log SELECT 'k', 'x', to_timestamp(n * 60), n % 100 FROM generate_series(1, 3000) n")
        self.assertEqualsBatch(50, 30)
        self.compress()
        self.sql("DELETE FROM log WHERE unit = 'k'")
        self.assertEqualsBatch(51, 0)

    def test_a_monitored_table_becomes_a_hypertable(self):
        self.sql(f"CREATE TABLE later ({boiler.COLUMNS})")
        boiler.define(self.sql, boiler.HOT, source="later")
        self.maintain()
        self.write("1=60 2=20", table="later")
        self.sql("SELECT create_hypertable('later', 'at', migrate_data => true)")
        self.sql("SELECT predrel.refresh('s')")
        self.write("3=60", table="later")
        self.assertEqualsBatch(4, 2)

    def test_chunks_by_a_number(self):
        self.sql("CREATE TABLE raw (unit text, point text, at bigint, value float8);"
                 "SELECT create_hypertable('raw', by_range('at', 86400000))")
        boiler.define(self.sql, boiler.HOT, source="raw", stamp="to_timestamp(at / 1000.0)")
        self.maintain(HISTORY)
        self.sql("INSERT INTO raw SELECT 'k', 'x', n * 3600000, 60 FROM generate_series(1, 100) n")
        for days, is_stale in (1, False), (3, False), (5, True):
            self.sql(f"SELECT drop_chunks('raw', {days} * 86400000)")
            self.assertEqual(self.status("stale"), (is_stale,))

    def test_polling_a_continuous_aggregate(self):
        self.sql("CREATE MATERIALIZED VIEW hourly WITH (timescaledb.continuous) AS "
                 "SELECT unit, point, time_bucket('1 h', at) AS at, avg(value) AS value FROM log GROUP BY 1, 2, 3")
        boiler.define(self.sql, boiler.HOT, source="hourly")
        with self.assertFails("0A000", "with poll"):
            self.maintain()
        self.maintain("poll => '5 h'")
        for rows, time, count in ("1=70 1.5=40 2=20", 3, 1), ("1.2=0 3=80 4=90", 5, 1), ("3.5=0 4.5=0", 6, 0):
            self.write(rows)
            self.sql("CALL refresh_continuous_aggregate('hourly', NULL, NULL)")
            self.assertEqualsBatch(time, count)
        self.sql("DROP MATERIALIZED VIEW hourly")
