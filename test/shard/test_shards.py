"""A coordinator and two shards give exactly the answer of one server."""
import random
import threading

import psycopg2
from psycopg2.extensions import quote_ident

from support import fire, harness
from support.harness import SUPERUSER, USER, Server
from oracle import database
from oracle.checks import OracleTest
from support.random_specs import EVERYTHING, OPTIONS, random_case
from support.routes import detect_node

SHARDS = {"east": Server("east"), "west": Server("west")}


class ShardTest(OracleTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.admin("CREATE SCHEMA links; CREATE EXTENSION dblink SCHEMA links; GRANT USAGE ON SCHEMA links TO PUBLIC;"
                  "CREATE EXTENSION postgres_fdw")
        cls.shards = {}
        for name, server in SHARDS.items():
            cls.addClassCleanup(server.start().stop)
            server.create_database("shard")
            cls.shards[name] = server.connect("shard")
            cls.addClassCleanup(lambda name=name: cls.shards[name].close())
            cls.add_server(name, server, "shard")

    @classmethod
    def add_server(cls, name, server, database_name):
        """dblink lets an ordinary role in only where the other server asks for its password."""
        admin = server.connect("postgres", SUPERUSER)
        if not admin("SELECT 1 FROM pg_roles WHERE rolname = 'remote'"):
            admin(f"CREATE ROLE remote LOGIN PASSWORD 'secret' IN ROLE {USER}; ALTER ROLE remote SET role = {USER}")
            rules = harness.SCRATCH / server.name / "pg_hba.conf"
            rules.write_text("local all remote scram-sha-256\n" + rules.read_text())
            admin("SELECT pg_reload_conf()")
        admin.close()
        cls.admin(f"""CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %s, dbname %s);
                      CREATE USER MAPPING FOR {USER} SERVER {name} OPTIONS (user 'remote', password 'secret');
                      GRANT USAGE ON FOREIGN SERVER {name} TO {USER}""", server.socket, database_name)

    def stop(self, name):
        """Returns the function that starts it again."""
        self.shards[name].close()
        SHARDS[name].stop()
        return lambda: self.shards.update({name: SHARDS[name].start().connect("shard")})

    def setUp(self):
        self.sql("ROLLBACK")
        for session in self.sql, *self.shards.values():
            session("DELETE FROM predrel.spec")
            session("DROP TABLE IF EXISTS reading, log CASCADE")


class RandomShards(ShardTest):
    def compare(self, case, layout, place):
        """`place` gives the shards of a row. The coordinator keeps all rows, for the answer of one server."""
        chooser = random.Random(case.seed)
        database.load(self.sql, case.spec, case.rows)
        for name, shard in self.shards.items():
            database.create_log(shard, case.spec)
            database.insert_rows(shard, [row for row in case.rows if name in place(row)])
        keyed = any(process.keyed for process in case.spec.processes)
        calls = [{}, {"mode": chooser.choice(["first", "each"]), "maybe": True},
                 {"since": chooser.randint(0, 8), "until": chooser.randint(8, 30)},
                 {"as_of": chooser.randint(0, 20), "maybe": chooser.random() < 0.5,
                  "keys": [str(row.key) for row in case.rows[:2] if row.key] if keyed else None}]
        intervals = f"SELECT key, span::text, id FROM predrel.intervals('random', '{case.spec.processes[0].name}')"
        expected = [database.detect(self.sql, **call) for call in calls]
        expected_intervals = self.sql(intervals)
        try:
            self.sql("SELECT predrel.distribute('random', '{east,west}', %s)", layout)
        except psycopg2.Error as error:
            self.assertIn("can never hold", str(error))
            return None
        for call, answer in zip(calls, expected):
            self.assertSame(database.detect(self.sql, **call), answer, case, call)
        self.assertCountEqual(self.sql(intervals), expected_intervals, case)
        self.assertEqual(sum(map(len, database.detect(self.sql, max_solutions=2).values())),
                         min(2, sum(map(len, expected[0].values()))))
        return expected[0]

    def cases(self, count, features):
        for number, seed in enumerate(self.seeds(count)):
            if number == count // 2:
                self.stop("west")()
            yield random_case(seed, features)

    def test_sharded_by_key(self):
        def by_key(case):
            return lambda row: SHARDS if not case.spec.process(row.process).keyed else (
                ["east"] if str(row.key).endswith("9") else ["west"])
        self.assertOftenFruitful([self.compare(case, "key", by_key(case))
                                  for case in self.cases(12, OPTIONS.but(keys=1))
                                  if any(process.keyed for process in case.spec.processes)])

    def test_split_by_time_or_sensor(self):
        def split(case):
            chooser = random.Random(case.seed)
            cuts = {process.name: chooser.choice([-1, 99, *range(4, 16)]) for process in case.spec.processes}
            return lambda row: ["east" if row.span and row.span.start_lo < cuts[row.process] else "west"]
        answers = []
        features = EVERYTHING.but(readings=0.8, rows=(4, 10), grid=20, uncertain=0.05, max_silence=0.5)
        for case in self.cases(20, features):
            answers.append(self.compare(case, "split", split(case)))
            self.assertNotIn("mixed in time", "".join(self.sql.notices))
        self.assertOftenFruitful(answers)

    def test_split_at_random(self):
        self.assertOftenFruitful([self.compare(case, "split", lambda row: [list(SHARDS)[hash(row.span) % 2]])
                                  for case in self.cases(10, OPTIONS.but(readings=0.8, rows=(4, 10)))], 0.1)


class Shards(ShardTest):
    def setUp(self):
        super().setUp()
        self.sql(f"CREATE TABLE reading ({fire.COLUMNS}) PARTITION BY LIST (room)")
        for (name, shard), room in zip(self.shards.items(), ["lab", "hall"]):
            shard(f"CREATE TABLE log ({fire.COLUMNS}); DROP TABLE IF EXISTS predrel_live.fire")
            self.sql(f"CREATE FOREIGN TABLE {room} PARTITION OF reading FOR VALUES IN ('{room}') SERVER {name} "
                     "OPTIONS (table_name 'log')")
            fire.write(shard, f"{room} temp 1 1; {room} smoke 2 1; {room} temp 3 0; {room} smoke 4 0", "log")
        fire.store_spec(self.sql)
        self.sql("SELECT predrel.distribute('fire', '{east,west}')")

    def rooms(self, arguments=""):
        return sorted(key for key, in self.sql(f"SELECT key FROM predrel.detect('fire'{arguments})"))

    def test_copies_follow_the_spec(self):
        self.assertEqual(self.rooms(), ["hall", "lab"])
        self.sql("UPDATE predrel.spec SET pattern = NULL;"
                 "INSERT INTO predrel.relation VALUES ('fire', 'hot', 'during', 'smoky')")
        self.assertEqual((self.rooms(), self.shards["east"]("SELECT relations FROM predrel.relation")),
                         ([], [("during",)]))
        self.sql("UPDATE predrel.spec SET name = 'blaze'")
        self.assertEqual(self.shards["west"]("SELECT name FROM predrel.spec"), [("blaze",)])
        self.sql("SELECT predrel.distribute('blaze', NULL)")
        self.assertEqual(self.shards["west"]("SELECT name FROM predrel.spec"), [])

    def test_a_shard_that_is_down(self):
        start = self.stop("west")
        try:
            for sql in ("SELECT predrel.detect('fire')", "SELECT predrel.explain('fire')",
                        "UPDATE predrel.spec SET mode = 'each'"):
                with self.assertFails("08001", 'shard "west"'):
                    self.sql(sql)
        finally:
            start()
        self.assertEqual(self.rooms(), ["hall", "lab"])
        self.assertIsNone(self.sql.value("SELECT links.dblink_get_connections()"))

    def test_a_shard_with_another_spec(self):
        self.shards["east"]("UPDATE predrel.process SET holds = 'true'")
        with self.assertFails("55000", 'shard "east": its copy of spec "fire" is missing or different'):
            self.rooms()
        self.sql("SELECT predrel.distribute('fire', '{east,west}')")
        self.assertEqual(self.rooms(), ["hall", "lab"])

    def test_a_server_without_predrel(self):
        SHARDS["east"].create_database("plain", extension=False)
        plain = SHARDS["east"].connect("plain")
        self.addCleanup(plain.close)
        plain(f"CREATE TABLE log ({fire.COLUMNS});"
              "INSERT INTO log VALUES ('shed', 'temp', 'epoch', 1), ('shed', 'smoke', 'epoch', 1);"
              "CREATE VIEW shed AS SELECT room, sensor, at, value / (sensor <> 'door')::int AS value FROM log;"
              "INSERT INTO log VALUES ('shed', 'door', 'epoch', 1)")
        self.add_server("plain", SHARDS["east"], "plain")
        self.sql("CREATE FOREIGN TABLE shed PARTITION OF reading FOR VALUES IN ('shed') SERVER plain")
        with self.assertFails("55000", "is on none of the spec's servers"):
            self.rooms()
        with self.assertFails("3F000", 'shard "plain"'):
            self.sql("SELECT predrel.distribute('fire', '{east,west,plain}')")
        # The door's row would divide by zero, were the filters not pushed down.
        for servers in "'{east,west}', 'split'", "NULL":
            self.sql(f"SELECT predrel.distribute('fire', {servers})")
            self.assertEqual(self.rooms(), ["hall", "lab", "shed"])

    def test_a_shard_that_is_not_updated_yet(self):
        SHARDS["east"].create_database("old", extension=False)
        admin = SHARDS["east"].connect("old", SUPERUSER)
        self.addCleanup(admin.close)
        admin(f"CREATE EXTENSION predrel VERSION '1.1.0'; SET ROLE {USER}; CREATE TABLE log ({fire.COLUMNS})")
        fire.write(admin, "shed temp 1 1; shed smoke 2 1; shed temp 3 0; shed smoke 4 0", "log")
        self.add_server("old", SHARDS["east"], "old")
        self.sql("CREATE FOREIGN TABLE shed PARTITION OF reading FOR VALUES IN ('shed') SERVER old "
                 "OPTIONS (table_name 'log')")
        query = "SELECT predrel.distribute('fire', '{east,west,old}'); SELECT key FROM predrel.detect('fire')"
        with self.assertRaisesRegex(psycopg2.Error, '(?s)shard "old".*ALTER EXTENSION predrel UPDATE'):
            self.sql(query)
        admin("RESET ROLE; ALTER EXTENSION predrel UPDATE")
        self.assertCountEqual(self.sql(query), [("hall",), ("lab",), ("shed",)])

    def test_a_window_spares_the_shards_reading(self):
        for shard, room in zip(self.shards.values(), ["lab", "hall"]):
            fire.write(shard, "; ".join(f"{room} {sensor} {n * 10 + offset} {int(offset < 3)}" for n in range(1, 2500)
                                        for offset, sensor in enumerate(["temp", "smoke"] * 2, 1)), "log")
            shard("CREATE INDEX ON log (at); ANALYZE log")
        for query in ("episodes('fire', to_timestamp(9000), to_timestamp(9030), keys => '{lab, hall}')",
                      "episodes('fire') WHERE key IN ('lab', 'hall') "
                      "AND span <@ intervalts(to_timestamp(9000), to_timestamp(9030))",
                      "episodes('fire') WHERE key IN ('lab', 'hall') AND start > to_timestamp(9000) "
                      "AND finish < to_timestamp(9030)"):
            node = detect_node(self.sql, f"SELECT * FROM predrel.{query}")
            self.assertEqual(node["Actual Rows"], 6, query)
            self.assertLess(node["Rows Read"], 500, query)
        fire.write(self.shards["west"], "lab temp 7 0", "log")
        self.sql("UPDATE predrel.process SET holds = NULL")
        for function in "detect", "episodes":
            with self.assertFails("23000", 'key lab is on shard "east" and on shard "west"'):
                self.sql(f"SELECT predrel.{function}('fire', since => to_timestamp(9000), until => to_timestamp(9030))")

    def test_a_key_on_two_shards(self):
        fire.write(self.shards["east"], "shed temp 1 0", "log")
        fire.write(self.shards["west"], "shed temp 90 0", "log")
        for arguments in "", ", max_solutions => 1", ", until => to_timestamp(10)":
            with self.assertFails("23000", 'key shed is on shard "east" and on shard "west"'):
                self.rooms(arguments)
        self.assertEqual(self.rooms(", keys => '{lab}'"), ["lab"])

    def test_notices_are_those_of_one_server(self):
        for shard in self.shards.values():
            shard("INSERT INTO log VALUES (NULL, 'temp', 'epoch', 1)")
        self.shards["east"]("DELETE FROM log WHERE sensor = 'smoke'")
        del self.sql.notices[:]
        self.assertEqual(self.rooms(), ["hall"])
        self.assertEqual([notice.splitlines()[0] for notice in self.sql.notices],
                         ["NOTICE:  skipped 2 rows with a NULL stamp, key or holds"])

    def test_more_solutions_than_one_fetch(self):
        self.shards["east"]("INSERT INTO log SELECT 'lab', s, to_timestamp(i), i % 2 FROM generate_series(11, 24010) i,"
                            " unnest('{temp,smoke}'::text[]) s")
        ends = self.sql("SELECT predrel.end_latest(span) FROM predrel.detect('fire') WHERE key = 'lab'")
        self.assertEqual((len(ends), ends), (12001, sorted(ends)))

    def test_cancelling_stops_the_shards(self):
        self.sql("UPDATE predrel.process SET holds = 'pg_sleep(600) IS NULL'")
        sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        watchers = [server.connect("shard", SUPERUSER) for server in SHARDS.values()]

        def cancel_when_both_sleep():
            harness.wait_for(lambda: all(watcher.value(sleeping) for watcher in watchers))
            self.sql.connection.cancel()
        threading.Thread(target=cancel_when_both_sleep).start()
        with self.assertFails("57014"):
            self.rooms()
        harness.wait_for(lambda: not any(watcher.value(sleeping) for watcher in watchers))
        for watcher in watchers:
            watcher.close()

    def test_monitors_run_on_the_shards(self):
        self.assertEqual(self.sql.value("SELECT predrel.monitor('fire', lateness => '1 s')::text"), "predrel_live.fire")
        fire.write(self.sql, "lab temp 10 1; lab smoke 10 1")
        self.assertEqual(self.sql.value("SELECT predrel.advance('fire', to_timestamp(10))"), 2)
        self.assertEqual(self.sql.value("SELECT predrel.refresh('fire') + predrel.drain('fire')"), 0)
        self.assertEqual(self.sql("SELECT key, shard, solution_id FROM predrel_live.fire ORDER BY 1, 3"),
                         [("hall", "west", 1), ("lab", "east", 1), ("lab", "east", 2)])
        self.shards["west"]("SELECT predrel.unmonitor('fire'), predrel.monitor('fire', queued => true)")
        fire.write(self.sql, "hall temp 9 1")
        self.sql("SELECT predrel.advance('fire', to_timestamp(10))")
        fire.write(self.sql, "hall temp 8 0")
        self.sql("SELECT predrel.drain('fire')")
        self.assertIn('WARNING:  shard "west": the monitor of spec "fire" missed 1 row', self.sql.notices[-1])
        self.sql("SELECT predrel.unmonitor('fire')")
        self.assertEqual(self.shards["east"]("SELECT 1 FROM predrel.status"), [])

    def test_a_polled_monitor_of_the_split_layout(self):
        self.sql("SELECT predrel.maintain('fire'); SELECT predrel.unmonitor('fire');"
                 "SELECT predrel.distribute('fire', '{east,west}', 'split')")
        with self.assertFails("0A000", "poll"):
            self.sql("SELECT predrel.maintain('fire')")
        with self.assertFails("42P07", "is not a table"):
            self.sql("SELECT predrel.maintain('fire', poll => '1 min')")
        self.sql("DROP VIEW predrel_live.fire; SELECT predrel.maintain('fire', poll => '1 min')")
        self.addCleanup(self.sql, "SELECT predrel.unmonitor('fire'); DROP TABLE predrel_live.fire")
        self.assertEqual(fire.assert_live_equals_batch(self, self.sql, 20), 2)
        fire.write(self.shards["east"], "lab temp 10 1; lab smoke 25 1", "log")
        self.shards["west"]("DELETE FROM log WHERE sensor = 'smoke'")
        self.assertEqual(fire.assert_live_equals_batch(self, self.sql, 30), 2)
        self.assertEqual(fire.live_starts(self.sql), [("lab", [1, 2]), ("lab", [10, 25])])

    def test_readings_that_condensing_must_keep(self):
        self.sql("""SELECT predrel.distribute('fire', '{east,west}', 'split');
                    UPDATE predrel.process SET releases = 'value <> 1', id = 'value'""")
        spans = "SELECT span::text, id FROM predrel.intervals('fire', 'hot') WHERE key = 'lab'"
        for east, west in [
                ("lab temp 5 2; lab temp 6 2; lab temp 7 2; lab temp 8 2", "lab temp 9 0"),  # each flips the state
                ("lab temp 11 0; lab temp 12 0", "lab temp 12 1; lab temp 13 1; lab temp 14 1"),  # a tie at the seam
                ("lab temp 11 1; lab temp 12 1", "lab temp 12 0; lab temp 13 0; lab temp 14 0"),
                ("lab temp 12 0; lab temp 13 0; lab temp 14 0", "lab temp 11 1; lab temp 12 1"),
                ("lab temp 21 1; lab temp 22 1; lab temp 23 1", "lab temp 22 3")]:
            for name, readings in ("east", east), ("west", west):
                self.shards[name]("TRUNCATE log")
                fire.write(self.shards[name], readings, "log")
            self.sql("BEGIN; UPDATE predrel.spec SET servers = NULL, layout = NULL")
            expected = self.sql(spans)
            self.sql("ROLLBACK")
            self.assertEqual(self.sql(spans), expected, east)

    def test_odd_names_and_settings_that_differ_everywhere(self):
        name, server = "a\"'; --%s\\", "e'\" ;\\"
        self.admin("ALTER SERVER east RENAME TO " + quote_ident(server, self.admin.connection))
        self.addCleanup(self.admin, f"ALTER SERVER {quote_ident(server, self.admin.connection)} RENAME TO east")
        for shard, zone in zip(self.shards.values(), ["Asia/Kolkata", "America/St_Johns"]):
            for setting in (f"timezone = '{zone}'", "datestyle = 'SQL, DMY'", "intervalstyle = sql_standard",
                            "bytea_output = escape", "extra_float_digits = -9", "array_nulls = off"):
                shard(f"ALTER DATABASE shard SET {setting}")
            self.addCleanup(shard, "ALTER DATABASE shard RESET ALL")
        sql = self.connect()
        sql("SET timezone = 'Asia/Kathmandu'; SET datestyle = German; SET intervalstyle = iso_8601")
        fire.store_spec(sql, name, key="ROW(room, at::date, E'\\\\''\"')")
        sql("""UPDATE predrel.process SET id = $$ROW(at, value / 3, 'NULL')$$, stamp = 'at::timestamp',
                   clock_error = '1 ms', max_silence = '1 day -1 s' WHERE spec = %s""", name)
        detect = (f"SELECT {fire.SOLUTIONS} FROM predrel.detect(%s, since => to_timestamp(1), maybe => true, "
                  "as_of => to_timestamp(86400 * 40)) ORDER BY 1, 2, 3, 4")
        expected = sql(detect, name)
        self.assertEqual(len(expected), 2)
        for layout in "key", "split":
            sql("SELECT predrel.distribute(%s, %s, %s)", name, [server, "west"], layout)
            self.assertEqual(sql(detect, name), expected, layout)

    def test_an_edit_that_is_rolled_back_does_not_reach_the_shards(self):
        edit = "UPDATE predrel.process SET holds = 'false'"
        self.sql(f"BEGIN; {edit}; ROLLBACK")
        self.sql(f"BEGIN; UPDATE predrel.spec SET mode = 'first'; SAVEPOINT s; {edit}; ROLLBACK TO s; COMMIT")
        self.assertEqual(self.rooms(), ["hall", "lab"])
        self.sql(f"BEGIN; {edit}; SELECT predrel.distribute('fire', '{{east,west}}'); ROLLBACK")
        with self.assertFails("55000", "missing or different"):
            self.rooms()

    def test_several_partitions_on_one_server(self):
        east = self.shards["east"]
        east(f"CREATE TABLE more ({fire.COLUMNS})")
        self.addCleanup(east, "DROP TABLE more")
        fire.write(east, "shed temp 1 1; shed smoke 1 1", "more")
        self.sql("CREATE FOREIGN TABLE shed PARTITION OF reading FOR VALUES IN ('shed') SERVER east "
                 "OPTIONS (table_name 'more')")
        self.sql("SELECT predrel.distribute('fire', '{east,west}', 'split')")
        self.assertEqual(self.rooms(), ["hall", "lab", "shed"])

        east(f"""CREATE TABLE reading ({fire.COLUMNS}) PARTITION BY LIST (room);
                 ALTER TABLE reading ATTACH PARTITION log FOR VALUES IN ('lab')""")
        self.sql("SELECT predrel.distribute('fire', '{east,west}')")
        with self.assertFails("55000", 'shard "east": table public.more belongs to public.reading on only one'):
            self.rooms()
        east("ALTER TABLE reading ATTACH PARTITION more DEFAULT")
        self.assertEqual(self.rooms(), ["hall", "lab", "shed"])
        east("CREATE TABLE unseen PARTITION OF reading FOR VALUES IN ('attic')")
        with self.assertFails("55000", "public.unseen"):
            self.rooms()

    def test_bad_calls(self):
        for arguments, state, text in [("'fire', '{east}', 'rooms'", "22023", "rooms"),
                                       ("'fyre', '{east}'", "42704", "fire"),
                                       ("'fire', '{east,west,host=north}'", "42704", 'shard "host=north"')]:
            with self.assertFails(state, text):
                self.sql(f"SELECT predrel.distribute({arguments})")
        self.sql("SELECT predrel.distribute('fire', '{east,west}', 'split')")
        with self.assertFails("0A000", "layout"):
            self.sql("SELECT predrel.monitor('fire')")
        self.sql("UPDATE predrel.process SET key = NULL")
        with self.assertFails("22023", "has no keys"):
            self.sql("SELECT predrel.distribute('fire', '{east,west}')")
