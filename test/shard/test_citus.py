"""Tables that Citus distributes give exactly the answer of one server. Most tests also run on a stand-in."""
import concurrent.futures
import contextlib
import json
import random
import re
import threading
import unittest

import psycopg2

from support import citus, fire, harness
from support.harness import SUPERUSER, USER
from oracle import database
from oracle.checks import OracleTest, random_window
from shard import test_shard_values
from support.random_specs import EVERYTHING, MINUTE, OPTIONS, fits_match, random_case
from support.routes import detect_node, through_the_executor
from values import plant

CLUSTER = citus.Cluster()
DETECTS, THINS = "each detects its own keys", "each thins its rows, and the coordinator detects"
ROOMS = [f"room{number}" for number in range(8)]


def setUpModule():
    if citus.is_installed():
        unittest.addModuleCleanup(CLUSTER.start().stop)


class DistributedTest(OracleTest):
    def setUp(self):
        self.sql("ROLLBACK")
        self.sql("RESET ALL")
        self.sql("DELETE FROM predrel.spec")
        self.sql("DROP TABLE IF EXISTS reading, log, other, shared CASCADE")
        del self.sql.notices[:]

    def spread(self, table, column):
        """Without a column, every worker gets all rows."""
        if column:
            self.sql("SELECT create_distributed_table(%s, %s)", table, column)
        else:
            self.sql("SELECT create_reference_table(%s)", table)

    def division(self, spec="fire"):
        return self.sql.value("SELECT min(finding) FROM predrel.explain(%s) WHERE topic = 'shards'", spec)

    def write_fires(self, count=1):
        """In each room, one every ten seconds, and twice as many rows of a door."""
        self.sql(f"CREATE TABLE reading ({fire.COLUMNS}, PRIMARY KEY (room, sensor, at))")
        self.sql("""INSERT INTO reading
                    SELECT room, sensor, to_timestamp(n * 10 + second), (second < 3)::int
                    FROM generate_series(0, %s - 1) n, unnest(%s) room, (VALUES ('temp', 1), ('smoke', 2), ('temp', 3),
                        ('smoke', 4), ('door', 5), ('door', 6), ('door', 7), ('door', 8)) v(sensor, second)""",
                 count, ROOMS)
        self.sql("CREATE INDEX ON reading (at); ANALYZE reading")
        fire.store_spec(self.sql)

    def answer(self, call="detect('fire')"):
        return sorted(self.sql(f"SELECT r::text FROM predrel.{call} r"))

    def rows_read(self, call):
        return detect_node(self.sql, f"SELECT * FROM predrel.{call}")["Rows Read"]


class OnStandIn(DistributedTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.admin(citus.STAND_IN)

    def rows_read(self, call):
        """Read directly, a page's rows would all count."""
        if not self.sql("SELECT 1 FROM pg_policy"):
            through_the_executor(self.sql, "reading")
        return super().rows_read(call)


@unittest.skipUnless(citus.is_installed(), citus.MISSING)
class OnCitus(DistributedTest):
    @classmethod
    def setUpClass(cls):
        cls.database = cls.__name__.lower()
        CLUSTER.create_database(cls.database)
        cls.sql = CLUSTER.coordinator.connect(cls.database)
        cls.admin = CLUSTER.coordinator.connect(cls.database, SUPERUSER)
        cls.addClassCleanup(cls.sql.close)
        cls.addClassCleanup(cls.admin.close)

    def connect(self, user=USER, node=CLUSTER.coordinator):
        session = node.connect(self.database, user)
        self.addCleanup(session.close)
        return session

    def move_shard(self, room, target, mode):
        self.admin("""SELECT citus_move_shard_placement(shardid, nodename, nodeport, %s, 5432, %s) FROM citus_shards
                      WHERE shardid = get_shard_id_for_distribution_column('reading', %s) AND nodename <> %s""",
                   target.socket, mode, room, target.socket)

    def rearrange_shards(self):
        """Moves, a split, and a tenant's own shard. Returns how many there are then."""
        for worker, mode in zip(CLUSTER.workers * 2, ["block_writes", "force_logical", "block_writes"]):
            self.move_shard("room1", worker, mode)
        # A split by logical replication can stall on an UPDATE, for which Citus sends no replica identity.
        self.admin("""SELECT citus_split_shard_by_split_points(
                          shardid, ARRAY[(shardminvalue::int + 500000000)::text],
                          ARRAY(SELECT nodeid FROM pg_dist_node WHERE groupid > 0), 'block_writes')
                      FROM pg_dist_shard WHERE shardid = get_shard_id_for_distribution_column('reading', 'room2')""")
        self.admin("SELECT isolate_tenant_to_new_shard('reading', 'room3', shard_transfer_mode => 'block_writes')")
        self.admin("CALL citus_cleanup_orphaned_resources()")
        return self.admin.value("SELECT count(*) FROM pg_dist_shard WHERE logicalrelid = 'reading'::regclass")

    def start_rearranging(self):
        threads = concurrent.futures.ThreadPoolExecutor()
        self.addCleanup(threads.shutdown)
        return threads.submit(self.rearrange_shards)

    @contextlib.contextmanager
    def unless_a_shard_is_split(self):
        """The last two errors are those that any query can get then."""
        try:
            yield
        except psycopg2.Error as error:
            self.assertRegex(str(error), r"answered|valid entry for shard|reading_\d+. does not exist")


class Answers:
    """For Citus and for the stand-in."""

    def compare(self, case, features, arrange, division):
        chooser = random.Random(case.seed)
        self.sql("DROP TABLE IF EXISTS other, shared CASCADE")
        database.load(self.sql, case.spec, case.rows)
        keys = {str(row.key) for row in case.rows if row.key is not None}
        as_of = chooser.randint(4, features.grid) * features.unit
        calls = [{"maybe": True}, {"mode": chooser.choice(["first", "each"]), "as_of": as_of},
                 *(random_window(chooser, case.spec, features, keys) for _ in range(2))]
        intervals = f"intervals('random', '{case.spec.processes[0].name}')"

        def ask():
            return [database.detect(self.sql, **call) for call in calls], self.answer(intervals)

        def match():
            return fits_match(case.spec) and database.match(self.sql, case.spec, case.rows, as_of=as_of, maybe=True)

        def check():
            answers, found_intervals = ask()
            for call, found, wanted in zip(calls, answers, expected):
                self.assertSame(found, wanted, case, call)
            self.assertEqual(found_intervals, expected_intervals, case)

        expected, expected_intervals = ask()
        arrange(case, chooser)
        matched = match()
        self.spread("log", "key" if division == DETECTS else "part")
        self.assertEqual(match(), matched, case)
        check()
        try:
            self.sql("SELECT predrel.distribute('random')")
        except psycopg2.Error as error:
            self.assertIn("can never hold", str(error))
            return None
        self.assertEqual(self.division("random"), division, case)
        check()
        self.assertEqual(sum(map(len, database.detect(self.sql, max_solutions=2, maybe=True).values())),
                         min(2, sum(map(len, expected[0].values()))), case)
        return expected[0]

    def move_process(self, process, table):
        self.sql(f"""CREATE TABLE IF NOT EXISTS {table} (LIKE log);
                     WITH moved AS (DELETE FROM log WHERE process = %s RETURNING *) INSERT INTO {table} TABLE moved;
                     UPDATE predrel.process SET source = '{table}' WHERE name = %s""", process, process)

    def test_distributed_by_key(self):
        def arrange(case, chooser):
            keyed = [process.name for process in case.spec.processes if process.keyed]
            self.sql("DELETE FROM log WHERE process = ANY (%s) AND key IS NULL", keyed)
            shared = [process.name for process in case.spec.processes if not process.keyed]
            for name in shared:
                self.move_process(name, "shared")
            if shared:
                self.spread("shared", None)
            if len(keyed) > 1 and chooser.random() < 0.5:
                self.move_process(keyed[0], "other")
                self.spread("other", "key")
        features = OPTIONS.but(keys=1, unit=MINUTE)
        cases = [random_case(seed, features) for seed in self.seeds(12)]
        self.assertOftenFruitful([self.compare(case, features, arrange, DETECTS) for case in cases
                                  if any(process.keyed for process in case.spec.processes)])

    def test_distributed_by_something_else(self):
        def arrange(case, chooser):
            part = chooser.choice(["process", "at < to_timestamp(1800)", "span"])
            self.sql(f"ALTER TABLE log ADD part text; UPDATE log SET part = concat({part})")
            if chooser.random() < 0.3:
                self.move_process(case.spec.processes[0].name, "other")
        features = EVERYTHING.but(readings=0.8, rows=(6, 15), unit=MINUTE, grid=60, local=True, uncertain=0.05,
                                  max_silence=0.5)
        self.assertOftenFruitful([self.compare(random_case(seed, features), features, arrange, THINS)
                                  for seed in self.seeds(12)])

    def test_formulas_and_measures(self):
        values = test_shard_values
        processes = {name: {**fields, "source": "shared"} if fields.get("key", "") is None else fields
                     for name, fields in values.PROCESSES.items()}
        calls = [(pattern, call) for pattern in values.PATTERNS[:2]
                 for call in values.SOLUTIONS + values.INTERVALS * (pattern == "warm")]

        def ask(**fields):
            for pattern, call in calls:
                whole = plant.definition(plant.needed(processes, pattern), pattern, **fields)
                self.sql("SELECT predrel.define('s', %s)", json.dumps(whole))
                yield self.answer(call)

        for column, division in ("unit", DETECTS), ("point", THINS):
            self.setUp()
            self.sql(f"{plant.TABLE}; CREATE TABLE shared (LIKE log)")
            for table, is_shared in ("log", False), ("shared", True):
                self.sql(f"INSERT INTO {table} SELECT id, unit, point, to_timestamp(at), value FROM (VALUES "
                         + ", ".join(self.sql.cursor.mogrify("%s", [row]).decode() for row in values.rows())
                         + ") r(id, unit, point, at, value) WHERE (unit IS NULL) = %s", is_shared)
            expected = list(ask())
            self.assertTrue(all(expected))
            self.spread("log", column)
            self.spread("shared", None)
            self.assertEqual(list(ask(layout="citus")), expected, column)
            self.assertEqual(self.division("s"), division)

    def test_a_fleet_is_detected_on_the_coordinator(self):
        self.sql(f"{plant.TABLE}; INSERT INTO log SELECT id, unit, point, to_timestamp(at), value FROM (VALUES "
                 + ", ".join(self.sql.cursor.mogrify("%s", [row]).decode() for row in test_shard_values.rows())
                 + ") r(id, unit, point, at, value) WHERE unit IS NOT NULL")
        expected = test_shard_values.define_fleet(self)
        self.spread("log", "unit")
        self.sql("SELECT predrel.distribute('s')")
        self.assertEqual(self.division("s"), THINS)
        self.assertEqual([self.answer(call) for call in test_shard_values.FLEET_CALLS], expected)

    def test_which_keys_let_the_shards_detect(self):
        self.write_fires()
        self.sql("CREATE TABLE other AS TABLE reading")
        self.spread("reading", "room")
        self.sql("SELECT create_distributed_table('other', 'room', colocate_with => 'none')")
        for hot, smoky, source, division in [
                ("reading.room", '("room")', "reading", DETECTS),
                ("ROW(1, room)", "(1, room)", "reading", DETECTS),
                ("ROW(room, 'room1')", "ROW('room1', room)", "reading", THINS),
                ("left(room, 4)", "left(room, 4)", "reading", THINS),
                ("room", "'room1'", "reading", THINS),
                ("room", None, "reading", THINS),
                ("room", "room", "other", THINS)]:
            self.sql("SELECT predrel.distribute('fire', NULL); UPDATE predrel.process SET key = %s WHERE name = 'hot';"
                     "UPDATE predrel.process SET key = %s, source = %s WHERE name = 'smoky'", hot, smoky, source)
            expected = self.answer()
            self.assertEqual((bool(expected), self.division()), (True, None))
            self.sql("SELECT predrel.distribute('fire')")
            self.assertEqual((self.answer(), self.division()), (expected, division), (hot, smoky))

    def test_filters_keys_and_windows_reach_the_shards(self):
        self.write_fires(300)
        self.spread("reading", "room")
        self.sql("ANALYZE reading")
        match = ("match('Temp intersects smoke', "
                 "'SELECT sensor AS process, at AS stamp, value > 0.5 AS holds, room AS key FROM reading'")
        self.assertEqual(self.rows_read(f"{match})"), 9600)
        self.assertEqual(self.rows_read(f"{match}, as_of => to_timestamp(100))"), 320)
        for key, layout in ("room", None), ("room", "citus"), ("room || ''", "citus"):
            self.sql("UPDATE predrel.process SET key = %s; UPDATE predrel.spec SET layout = %s", key, layout)
            self.assertEqual(self.rows_read("detect('fire')"), 9600)
            self.assertEqual(self.rows_read("detect('fire', keys => '{room1}')"), 1200)
            self.assertLess(self.rows_read("detect('fire', NULL, to_timestamp(2000), to_timestamp(2030))"), 500)

    def test_a_filter_means_the_same_on_a_worker(self):
        self.write_fires(2)
        self.sql("SET citus.enable_ddl_propagation = off")
        self.sql("CREATE OR REPLACE FUNCTION is_here(text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE "
                 "AS 'BEGIN RETURN true; END'")
        self.sql("RESET citus.enable_ddl_propagation")
        self.sql("UPDATE predrel.spec SET time_zone = 'Asia/Tokyo'; UPDATE predrel.process SET filter = filter || "
                 "$$ AND extract(hour FROM at) = 9 AND at < date '1970-01-01' + interval '9:00:10'$$")
        expected = self.answer()
        self.assertEqual(len(expected), 8)
        self.spread("reading", "room")
        self.sql("SELECT predrel.distribute('fire')")
        self.assertEqual(self.answer(), expected)
        self.sql("SELECT predrel.distribute('fire', NULL); UPDATE predrel.process SET filter = filter || "
                 "' AND is_here(room)'")
        self.assertEqual(self.answer(), expected)
        self.assertEqual(self.rows_read("detect('fire')"), 64)

    def test_a_policy_on_one_of_two_tables(self):
        self.write_fires()
        self.sql("CREATE TABLE other AS TABLE reading; UPDATE predrel.spec SET pattern = 'hot intersects smoky?';"
                 "UPDATE predrel.process SET source = 'other' WHERE name = 'smoky'")
        self.spread("reading", "room")
        self.spread("other", "room")
        self.sql("ALTER TABLE other ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
        self.sql("CREATE POLICY one ON other USING (room = 'room2')")
        self.sql("SELECT predrel.distribute('fire')")
        self.assertEqual((len(self.answer("detect('fire', as_of => now())")), self.division()), (8, THINS))

    def test_notices_are_those_of_one_server(self):
        self.write_fires()
        self.sql("UPDATE reading SET value = NULL WHERE sensor = 'temp' AND at > to_timestamp(2)")
        self.answer()
        expected = [notice.splitlines()[0] for notice in self.sql.notices]
        self.assertIn("NOTICE:  skipped 8 rows with a NULL stamp, key or holds", expected)
        self.spread("reading", "room")
        self.sql("SELECT predrel.distribute('fire')")
        del self.sql.notices[:]
        self.answer()
        self.assertEqual([notice.splitlines()[0] for notice in self.sql.notices], expected)

    def test_the_manual(self):
        """The manual's own test passes over the examples that are marked for Citus."""
        examples = re.findall(r"^```sql citus\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?",
                              (harness.ROOT / "doc/guides/scale-out.md").read_text(), re.MULTILINE | re.DOTALL)
        self.assertTrue(any(shown for _, shown in examples))
        for code, shown in examples:
            output = harness.run("psql", "-Xq", "-P", "footer=off", "-v", "ON_ERROR_STOP=1", "-U", USER,
                                 "-h", self.sql.connection.info.host, self.database, input=code)
            if shown:
                self.assertEqual([line.rstrip() for line in output.rstrip().splitlines()], shown.splitlines())

    def test_bad_calls(self):
        self.write_fires()
        with self.assertFails("55000", 'no source of spec "fire" is a table that Citus distributes'):
            self.sql("SELECT predrel.distribute('fire')")
        with self.assertFails("42704", "fire"):
            self.sql("SELECT predrel.distribute('fyre')")
        with self.assertFails("22023", "For Citus, give only the spec"):
            self.sql("SELECT predrel.distribute('fire', '{east}', 'citus')")
        self.spread("reading", "room")
        self.sql("SELECT predrel.distribute('fire'); UPDATE predrel.process SET holds = '1 / (value - 1) > 0'")
        with self.assertFails("22012", "division by zero"):
            self.answer()

    def test_an_ordinary_role_needs_the_table(self):
        self.write_fires()
        self.spread("reading", "room")
        self.sql("SELECT predrel.distribute('fire')")
        if not self.admin("SELECT 1 FROM pg_roles WHERE rolname = 'visitor'"):
            self.admin("CREATE ROLE visitor LOGIN")
        visitor = self.connect("visitor")
        with self.assertFails("42501", "SELECT privilege"):
            visitor("SELECT predrel.detect('fire')")
        self.sql("GRANT SELECT ON reading TO visitor")
        self.assertEqual(visitor.value("SELECT count(*) FROM predrel.detect('fire')"), 8)
        with self.assertFails("42501", "must be owner"):
            visitor("SELECT predrel.distribute('fire', NULL)")


class StandIn(Answers, OnStandIn):
    def test_a_shard_that_does_not_answer(self):
        self.write_fires()
        self.spread("reading", "room")
        self.sql("SELECT predrel.distribute('fire')")
        self.admin("INSERT INTO pg_dist_shard VALUES ('reading', 4)")
        for call in "detect('fire')", "intervals('fire', 'hot')":
            with self.assertFails("40001", "public.reading has 5 shards, but 4 answered"):
                self.answer(call)

    def test_no_other_query_loses_its_tables(self):
        self.write_fires()
        shard = "predrel._shard_of('r', 'whole')"
        self.assertEqual(self.sql(f"SELECT unnest(ARRAY[{shard}])::text FROM reading r"), [("reading",)])
        for query in (f"SELECT {shard} FROM reading r", f"SELECT unnest(ARRAY[{shard}]), room FROM reading r",
                      f"SELECT unnest(ARRAY[{shard}]), count(*) FROM reading r",
                      f"SELECT unnest(ARRAY[{shard}]) FROM reading r, generate_series(1, 2)",
                      f"SELECT ARRAY(SELECT unnest(ARRAY[{shard}]) FROM reading r)",
                      "SELECT unnest(ARRAY[predrel._shard_of('r', 'reading')]) FROM reading r"):
            with self.assertFails("55000", "Citus did not send the work"):
                self.sql(query)


class Citus(Answers, OnCitus):
    def distributed_fires(self, count=3):
        """Returns the answer of one server. The spec `thin` has the same, but is not seen to have the same key."""
        self.write_fires(count)
        fire.store_spec(self.sql, "thin", key="room || ''")
        expected = self.answer()
        self.spread("reading", "room")
        self.sql("SELECT predrel.distribute('fire'), predrel.distribute('thin')")
        self.assertEqual((self.division(), self.division("thin")), (DETECTS, THINS))
        return expected

    def assertBothGive(self, expected):
        self.assertEqual(self.answer(), expected)
        self.assertEqual(self.answer("detect('thin')"), expected)

    def test_shards_that_move_and_split_meanwhile(self):
        expected = self.distributed_fires()
        changes = self.start_rearranging()
        while not changes.done():
            self.sql("INSERT INTO reading VALUES ('room1', 'door', clock_timestamp(), 1)")
            with self.unless_a_shard_is_split():
                self.assertBothGive(expected)
        self.assertEqual(changes.result(), 7)
        self.assertBothGive(expected)

    def test_a_split_since_the_snapshot(self):
        expected = self.distributed_fires()
        self.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        self.admin("SELECT isolate_tenant_to_new_shard('reading', 'room1', shard_transfer_mode => 'block_writes')")
        with self.assertFails("40001", "has 4 shards, but 6 answered"):
            self.answer()
        self.sql("ROLLBACK")
        self.assertBothGive(expected)

    def test_a_shard_on_the_coordinator(self):
        expected = self.distributed_fires()
        self.admin("SELECT citus_set_node_property(%s, 5432, 'shouldhaveshards', true)", CLUSTER.coordinator.socket)
        self.addCleanup(self.admin, "SELECT citus_set_node_property(%s, 5432, 'shouldhaveshards', false)",
                        CLUSTER.coordinator.socket)
        self.move_shard("room1", CLUSTER.coordinator, "block_writes")
        self.assertBothGive(expected)
        self.sql("BEGIN; DELETE FROM reading WHERE room = 'room1'")
        self.assertBothGive([row for row in expected if "room1" not in row[0]])

    def test_own_writes_and_row_security_count(self):
        expected = self.distributed_fires()
        self.sql("BEGIN; DELETE FROM reading WHERE room = 'room1'")
        self.assertBothGive([row for row in expected if "room1" not in row[0]])
        self.sql("ROLLBACK")
        self.sql("ALTER TABLE reading ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
        self.sql("CREATE POLICY one ON reading USING (room = 'room2')")
        self.sql("BEGIN READ ONLY")
        self.assertBothGive([row for row in expected if "room2" in row[0]])

    def test_a_table_without_partitions(self):
        self.distributed_fires()
        self.sql("CREATE TABLE other (LIKE reading) PARTITION BY RANGE (at)")
        self.spread("other", "room")
        self.sql("UPDATE predrel.spec SET pattern = 'hot intersects smoky?';"
                 "UPDATE predrel.process SET source = 'other' WHERE name = 'smoky'")
        found = [self.answer(f"detect('{spec}', as_of => now())") for spec in ("fire", "thin")]
        self.assertEqual(list(map(len, found)), [24, 24])

    def test_all_shards_work_at_once_until_a_cancel(self):
        self.distributed_fires()
        self.sql("UPDATE predrel.process SET holds = 'pg_sleep(600) IS NULL'")
        sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        watchers = [self.connect(SUPERUSER, worker) for worker in CLUSTER.workers]
        self.sql("INSERT INTO reading SELECT n, 'temp', 'epoch', 1 FROM generate_series(1, 40) n")
        self.sql("SET statement_timeout = '20 s'")

        def cancel_when_all_sleep():
            harness.wait_for(lambda: sum(watcher.value(sleeping) for watcher in watchers) == 4, 20)
            self.sql.connection.cancel()
        for spec in "fire", "thin":
            threading.Thread(target=cancel_when_all_sleep).start()
            with self.assertFails("57014", "user request"):
                self.answer(f"detect('{spec}')")
            harness.wait_for(lambda: not any(watcher.value(sleeping) for watcher in watchers))

    def test_a_filter_with_a_subquery(self):
        expected = [row for row in self.distributed_fires() if "room1" in row[0]]
        self.sql("CREATE TABLE shared AS SELECT 'room1' AS name; CREATE TABLE other AS TABLE shared")
        self.spread("shared", None)
        filters = self.sql("SELECT filter, spec, name FROM predrel.process")
        for table in "shared", "other":
            for row in filters:
                self.sql(f"UPDATE predrel.process SET filter = %s || ' AND room IN (SELECT name FROM {table})' "
                         "WHERE (spec, name) = (%s, %s)", *row)
            self.sql("SELECT predrel.distribute('fire')")
            with self.assertRaisesRegex(psycopg2.Error, "query on a shard|does not exist"):
                self.answer()
            self.sql("SELECT predrel.distribute('fire', NULL)")
            self.assertEqual(self.answer(), expected)

    def test_a_worker_that_refuses(self):
        self.distributed_fires()
        keeper = CLUSTER.workers[1].connect("postgres", SUPERUSER)
        self.addCleanup(keeper.close)
        keeper(f"ALTER DATABASE {self.database} ALLOW_CONNECTIONS false")
        self.addCleanup(keeper, f"ALTER DATABASE {self.database} ALLOW_CONNECTIONS true")
        for spec in "fire", "thin":
            with self.assertFails("08006", CLUSTER.workers[1].socket):
                self.connect()("SELECT predrel.detect(%s)", spec)

    def test_other_kinds_of_table(self):
        expected = self.distributed_fires()
        self.admin("CREATE EXTENSION IF NOT EXISTS citext; CREATE EXTENSION IF NOT EXISTS citus_columnar")
        for name, shape, distribution, division in [
                ('"Log ""%s"""', f"({fire.COLUMNS}) PARTITION BY RANGE (at)", "'room'", DETECTS),
                ("x" * 63, f"({fire.COLUMNS}) USING columnar", "'room', shard_count => 1", DETECTS),
                ("log", f"(gone int, {fire.COLUMNS.replace('text', 'citext')})", "'room'", DETECTS),
                ("log", f"({fire.COLUMNS.replace('text', 'varchar(9)')})", "'room'", DETECTS),
                ("log", f"({fire.COLUMNS})", "NULL", THINS)]:
            with self.subTest(shape):
                for table, sensor in (name, "temp"), ("other", "smoke"):
                    self.sql(f"CREATE TABLE {table} {shape}; ALTER TABLE {table} DROP IF EXISTS gone")
                    if "PARTITION" in shape:
                        self.sql(f"""CREATE TABLE old_{sensor} PARTITION OF {table}
                                         FOR VALUES FROM (MINVALUE) TO ('1970-01-01 00:00:12Z') USING columnar;
                                     CREATE TABLE new_{sensor} PARTITION OF {table} DEFAULT""")
                    self.sql(f"SELECT create_distributed_table('{table}', {distribution})")
                    self.sql(f"INSERT INTO {table} TABLE reading")
                    self.sql("UPDATE predrel.process SET source = %s WHERE filter ~ %s", table, sensor)
                self.sql("SELECT update_distributed_table_colocation('other', %s)", name)
                self.assertBothGive(expected)
                self.assertEqual(self.division(), division)
            self.sql(f"DROP TABLE {name}, other")

    def test_tables_that_citus_makes_anew(self):
        expected = self.distributed_fires()
        for change, division in [
                ("alter_distributed_table('reading', shard_count => 3, cascade_to_colocated => false)", DETECTS),
                ("alter_distributed_table('reading', 'sensor')", THINS),
                ("undistribute_table('reading')", None)]:
            self.sql(f"SELECT {change}")
            with self.assertRaisesRegex(psycopg2.Error, "source public.reading of process .* was dropped") as caught:
                self.answer()
            self.sql(re.search("UPDATE .*", caught.exception.diag.message_hint)[0])
            self.assertBothGive(expected)
            self.assertEqual(self.division(), division)

    def test_text_arrives_whole_for_a_client_in_another_encoding(self):
        def answers():
            return self.answer(), self.answer("""match('temp', $$
                SELECT sensor AS process, at AS stamp, value > 0 AS holds, room AS key FROM reading$$)""")
        self.write_fires()
        self.sql("UPDATE reading SET room = room || chr(252); UPDATE predrel.process SET id = 'room'")
        expected = answers()
        self.assertEqual(list(map(len, expected)), [8, 8])
        self.spread("reading", "room")
        self.sql = self.connect()
        self.sql.connection.set_client_encoding("LATIN1")
        self.assertEqual(answers(), expected)
        self.sql("SELECT predrel.maintain('fire', poll => '1 h')")
        for seconds in 50, 100:
            fire.assert_live_equals_batch(self, self.sql, seconds)
        self.sql("SELECT predrel.unmonitor('fire'); SELECT predrel.distribute('fire')")
        self.assertEqual((answers(), self.division()), (expected, DETECTS))

    def test_nothing_is_kept_on_the_workers(self):
        def objects():
            return [session("SELECT count(*) FROM pg_dist_partition UNION ALL SELECT count(*) FROM predrel.spec")
                    for session in sessions]
        sessions = [self.connect(USER, worker) for worker in CLUSTER.workers]
        self.sql("CREATE TABLE other (room text); SELECT create_distributed_table('other', 'room')")
        self.sql("DROP TABLE other")
        before = objects()
        expected = self.distributed_fires()
        self.sql("SELECT predrel.distribute('fire', NULL)")
        self.assertEqual((self.answer(), self.division()), (expected, None))
        self.sql("DELETE FROM predrel.spec; DROP TABLE reading")
        self.assertEqual(objects(), before)

    def test_a_dump_and_a_new_cluster(self):
        """Citus dumps a distributed table as a plain one. Here the workers get predrel when they are added."""
        expected = self.distributed_fires()
        host = CLUSTER.coordinator.socket
        dump = harness.run("pg_dump", "-h", host, self.database)
        CLUSTER.create_database("restored", extension=False, hosts=[CLUSTER.workers[0].socket])
        harness.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-h", host, "restored", input=dump)
        admin, self.sql = (CLUSTER.coordinator.connect("restored", user) for user in (SUPERUSER, USER))
        self.addCleanup(admin.close)
        self.addCleanup(self.sql.close)
        self.assertBothGive(expected)
        admin("SELECT citus_add_node(%s, 5432)", CLUSTER.workers[1].socket)
        self.spread("reading", "room")
        self.assertBothGive(expected)
        self.assertEqual((self.division(), self.sql.value("SELECT count(DISTINCT nodename) FROM citus_shards")),
                         (DETECTS, 2))
        admin("DROP EXTENSION predrel")
        self.sql("INSERT INTO reading VALUES ('room1', 'door', now(), 1)")


class Columnar(OnCitus):
    def test_a_monitor_is_pointed_to_polling(self):
        self.admin("CREATE EXTENSION IF NOT EXISTS citus_columnar")
        self.sql(f"CREATE TABLE reading ({fire.COLUMNS}) USING columnar")
        fire.store_spec(self.sql)
        with self.assertFails("0A000", "with poll"):
            self.sql("SELECT predrel.maintain('fire')")
        self.sql("SELECT predrel.maintain('fire', poll => '1 h')")


class Monitors(OnCitus):
    def setUp(self):
        super().setUp()
        self.write_fires()

    def assertInsertsWork(self):
        fire.write(self.sql, "room1 temp 20 1; room1 smoke 21 1; room1 temp 22 0; room1 smoke 23 0")
        self.assertEqual(len(self.answer()), 9)

    def assertRightOrStale(self):
        if not self.sql.value("SELECT stale FROM predrel.status"):
            fire.assert_live_equals_batch(self, self.sql, 100)

    def test_triggers_are_refused(self):
        self.spread("reading", "room")
        for setting in "SET citus.enable_unsafe_triggers = off", "SET citus.enable_unsafe_triggers = on", \
                "SELECT predrel.distribute('fire')":
            self.sql(setting)
            for function in "monitor", "maintain":
                with self.assertFails("0A000", "poll"):
                    self.sql(f"SELECT predrel.{function}('fire')")
        self.assertInsertsWork()

    def distribute_while_monitored(self, function, allows_triggers, column="room"):
        self.sql(f"SELECT predrel.{function}('fire'); SET citus.enable_unsafe_triggers = {allows_triggers}")
        try:
            self.spread("reading", column)
        except psycopg2.Error as error:
            self.assertIn("trigger", str(error))
        self.assertInsertsWork()
        self.sql("UPDATE reading SET value = 1 - value WHERE room = 'room2' AND sensor = 'door'")
        self.assertRightOrStale()
        self.sql("SELECT predrel.unmonitor('fire')")
        self.sql("INSERT INTO reading VALUES ('room1', 'door', now(), 1)")

    def test_a_monitored_table_is_distributed(self):
        for function in "monitor", "maintain":
            for allows_triggers, column in (False, "room"), (True, "room"), (True, None):
                with self.subTest(function=function, allows_triggers=allows_triggers, column=column):
                    self.setUp()
                    self.distribute_while_monitored(function, allows_triggers, column)

    def test_a_monitored_table_gets_a_foreign_key_to_a_reference_table(self):
        for function in "monitor", "maintain":
            with self.subTest(function):
                self.setUp()
                self.sql("CREATE TABLE shared (room text PRIMARY KEY); INSERT INTO shared SELECT unnest(%s)", ROOMS)
                self.spread("shared", None)
                self.sql(f"SELECT predrel.{function}('fire')")
                self.sql("ALTER TABLE reading ADD FOREIGN KEY (room) REFERENCES shared")
                self.assertInsertsWork()
                self.assertRightOrStale()
                self.sql("SELECT predrel.unmonitor('fire')")
                self.sql("INSERT INTO reading VALUES ('room1', 'door', now(), 1)")

    def test_polling_through_moves_and_splits(self):
        self.spread("reading", "room")
        self.sql("SELECT predrel.distribute('fire'), predrel.maintain('fire', poll => '1 h', changes => true)")
        chooser = random.Random("polling")
        changes = self.start_rearranging()
        time = 10
        while not changes.done() or time < 100:
            time += 5
            for _ in range(6):
                self.sql("INSERT INTO reading VALUES (%s, %s, to_timestamp(%s), %s) "
                         "ON CONFLICT (room, sensor, at) DO UPDATE SET value = excluded.value",
                         chooser.choice(ROOMS[:4]), chooser.choice(["temp", "smoke"]), time - chooser.randint(0, 30),
                         chooser.randint(0, 1))
            with self.unless_a_shard_is_split():
                fire.assert_live_equals_batch(self, self.sql, time)
        self.assertEqual(changes.result(), 7)
        self.assertGreater(fire.assert_live_equals_batch(self, self.sql, time), 8)
