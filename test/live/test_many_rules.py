"""Many rules on one table share its triggers, and each hears only of the rows with its tags."""
import itertools
import json
import random
import threading

from support import harness
from support.boiler import BoilerTest, define, hour, threshold
from support.timescale import OnTimescale

FILTERS = ["point = '{a}'", "'{a}' = point", "point IN ('{a}', '{b}')", "point = '{a}' OR point = '{b}'",
           "point = '{a}' AND value > 0", "point = '{a}' OR value > 90", "point <> '{a}'", "lower(point) = '{a}'",
           "channel = {n}", "channel = {n}::bigint AND unit = 'k'", "channel IN ({n}, 0) OR point = '{b}'",
           "point::varchar = '{a}'", "NOT point = '{a}'", "point = '{a}' COLLATE \"C\"", "point = NULL", "true"]
POINTS = "pqrs"


class RulesTest(BoilerTest):
    def start(self, *points):
        for point in points:
            define(self.sql, threshold(point), point)
            self.maintain(name=point)

    def triggers(self):
        return [name for name, in self.sql("SELECT regexp_replace(tgname, '.*_', '') FROM pg_trigger "
                                           "WHERE tgrelid = 'log'::regclass ORDER BY 1")]

    def stale(self):
        return [name for name, in self.sql("SELECT spec FROM predrel.status WHERE stale ORDER BY 1")]


class ManyRules(RulesTest):
    def test_the_last_monitor_takes_the_triggers_with_it(self):
        self.start("p", "q")
        self.sql("SELECT predrel.monitor('s')")
        self.assertEqual(self.triggers(), ["move", "truncate", "write"])
        self.sql("SELECT predrel.unmonitor('p')")
        self.write("1=60", point="q")
        self.assertEqual((self.live("q"), self.stale()), ([(1, 1, None)], []))
        self.sql("SELECT predrel.unmonitor('q')")
        self.assertEqual((self.triggers(), self.stale()), (["write"], []))
        self.sql("SELECT predrel.unmonitor('s')")
        self.assertEqual(self.triggers(), [])

    def test_a_trigger_that_one_refresh_mends_leaves_the_others_stale(self):
        self.start("p", "q")
        self.sql("ALTER TABLE log DISABLE TRIGGER USER")
        self.write("1=60", point="q")
        self.sql("SELECT predrel.refresh('p')")
        self.assertEqual(self.stale(), ["q"])
        self.sql("SELECT predrel.refresh('q')")
        self.assertEqual((self.live("q"), self.stale()), ([(1, 1, None)], []))

    def test_a_write_compiles_only_the_monitors_of_its_tag(self):
        self.start("p", "q", "r")
        session = self.connect(harness.SUPERUSER)
        session("INSERT INTO log VALUES ('k', 'q', now(), 1)")
        self.assertEqual(session("SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'predrel monitor'"),
                         [(1,)])

    def test_status_does_not_read_all_triggers_for_each_rule(self):
        self.start("p", "q", "r")
        self.connect(harness.SUPERUSER)("ANALYZE pg_trigger")
        read = "SELECT seq_tup_read FROM pg_stat_xact_sys_tables WHERE relname = 'pg_trigger'"
        self.sql("BEGIN")
        # The session makes its plans while there are few triggers.
        self.assertEqual(self.stale() + self.stale(), [])
        self.sql("CREATE TABLE other ();" + "".join(
            f"CREATE TRIGGER t{n} BEFORE UPDATE ON other EXECUTE FUNCTION suppress_redundant_updates_trigger();"
            for n in range(500)))
        before = self.sql.value(read)
        self.assertEqual(self.stale(), [])
        self.assertLess(self.sql.value(read) - before, 500)
        self.sql("ROLLBACK")

    def test_a_session_hears_of_an_edit_and_of_a_new_rule(self):
        self.start("p")
        writer = self.connect()
        writer(f"INSERT INTO log VALUES ('k', 'p', {hour(0)}, 1)")
        define(self.sql, threshold("z"), "p")
        self.maintain(name="p")
        self.start("q")
        writer(f"INSERT INTO log VALUES ('k', 'z', {hour(1)}, 60), ('k', 'q', {hour(2)}, 60)")
        self.assertEqual((self.live("p"), self.live("q")), ([(1, 1, None)], [(1, 2, None)]))

    def test_a_lock_on_one_live_table_queues_the_rows_of_no_other(self):
        self.start("p", "q", "r")
        operator = self.connect()
        operator("BEGIN; LOCK predrel_live.q")
        self.sql("INSERT INTO log SELECT 'k', point, 'epoch', 60 FROM unnest('{p,q,r}'::text[]) point")
        operator("COMMIT")
        self.assertEqual([len(self.live(name)) for name in "pqr"], [1, 0, 1])
        self.assertEqual(self.sql("SELECT spec FROM predrel.status WHERE queue_length > 0"), [("q",)])
        self.assertEqual(self.sql("SELECT kind FROM predrel.take_changes('p')"), [("raised",)])

    def test_a_commit_takes_one_transaction_id_for_all_of_them(self):
        self.start(*(f"p{number}" for number in range(20)))
        write = "INSERT INTO log SELECT 'k', 'p' || n, to_timestamp({}), 1 FROM generate_series(0, 19) n".format
        self.sql(write(0))
        before = self.sql.value("SELECT txid_current()")
        self.sql(write(1))
        self.assertLess(self.sql.value("SELECT txid_current()") - before, 10)

    def test_a_lock_on_one_live_table_does_not_count_the_work_of_another_twice(self):
        self.sql("ALTER TABLE log ADD done timestamptz")
        define(self.sql, {name: {"filter": f"point = '{name}'", "finish": "done"} for name in "ab"}, "p",
               pattern="a before b")
        self.maintain("changes => false", "p")
        self.start("q")
        operator = self.connect()
        operator("BEGIN; LOCK predrel_live.q")
        self.sql("INSERT INTO log SELECT 'k', ('{a, b, q}'::text[])[1 + n / 250], to_timestamp(2 * n), 60, "
                 "to_timestamp(2 * n + 1) FROM generate_series(0, 500) n")
        operator("COMMIT")
        self.assertEqual((len(self.live("p")), self.stale()), (250 * 250, []))

    def test_a_row_that_the_alarm_of_one_rule_writes_counts_once_in_a_repair_of_the_next(self):
        self.sql("ALTER TABLE log ADD done timestamptz")
        self.start("p")
        define(self.sql, {"run": {"filter": "point = 'q'", "finish": "done"}}, "q")
        self.maintain(name="q")
        self.sql(f"""INSERT INTO log VALUES ('k', 'q', {hour(5)}, 0, {hour(6)});
            CREATE FUNCTION run() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO public.log VALUES ('k', 'q', {hour(10)}, 0, {hour(11)}); RETURN NULL; END $$;
            CREATE TRIGGER run AFTER INSERT ON predrel_live.p FOR EACH ROW EXECUTE FUNCTION run()""")
        self.sql(f"INSERT INTO log VALUES ('k', 'q', {hour(1)}, 0, {hour(2)}), ('k', 'p', {hour(1)}, 60, NULL)")
        self.assertEqualsBatch(20, 3, name="q")

    def test_an_open_transaction_follows_a_function_that_now_gives_another_tag(self):
        replace = "CREATE OR REPLACE FUNCTION tag() RETURNS text IMMUTABLE LANGUAGE sql RETURN '{}'".format
        self.sql(replace("a"))
        define(self.sql, {"hot": {"filter": "point = public.tag()", "holds": "value > 50"}})
        self.maintain()
        self.sql(replace("b"))
        writer = self.connect()
        writer(f"BEGIN; INSERT INTO log VALUES ('k', 'b', {hour(1)}, 60)")
        self.sql("SELECT predrel.refresh('s')")
        writer("COMMIT")
        self.assertEqualsBatch(2, 1)

    def test_a_guard_that_a_refresh_of_the_parent_mends_leaves_a_partition_stale(self):
        self.sql("CREATE TABLE whole (LIKE log) PARTITION BY RANGE (at)")
        self.sql("ALTER TABLE whole ATTACH PARTITION log DEFAULT")
        define(self.sql, threshold("p"), "p", source="whole")
        self.maintain(name="p")
        self.start("q")
        guard = self.sql.value("SELECT tgname FROM pg_trigger WHERE tgrelid = 'log'::regclass AND tgname ~ 'truncate'")
        self.sql(f"ALTER TABLE log DISABLE TRIGGER {guard}; SELECT predrel.refresh('p')")
        self.assertEqual(self.stale(), ["q"])

    def test_an_old_snapshot_drops_no_trigger_that_a_newer_monitor_needs(self):
        self.start("p")
        old = self.connect()
        old("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        self.start("q")
        with self.assertFails("40001"):
            old("SELECT predrel.unmonitor('p')")
        old("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT predrel.unmonitor('p'); COMMIT")
        self.assertEqual(self.stale(), [])

    def test_two_calls_of_unmonitor_do_not_deadlock_with_a_writer(self):
        self.start("p", "q")
        first, second, writer = self.connect(), self.connect(), self.connect()
        waits = "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'log'::regclass AND NOT granted AND mode ~ %s"
        first("BEGIN; SELECT predrel.unmonitor('p')")
        writer("BEGIN; TABLE log")
        thread = threading.Thread(target=second, args=["SELECT predrel.unmonitor('q')"])
        thread.start()
        harness.wait_for(lambda: self.sql.value(waits, "Share"))
        first("COMMIT")
        harness.wait_for(lambda: self.sql.value(waits, "AccessExclusive"))
        writer("INSERT INTO log VALUES ('k', 'q', 'epoch', 60); COMMIT")
        thread.join()
        self.assertEqual((len(self.live("q")), self.triggers()), (1, []))

    def test_a_trigger_of_the_user_with_a_like_name_stays(self):
        self.sql("CREATE TRIGGER predrel_write BEFORE UPDATE ON log "
                 "FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()")
        self.start("p")
        self.write("1=60", point="p")
        self.assertEqual((len(self.live("p")), self.triggers()), (1, ["move", "truncate", "write", "write"]))

    def check_random_rules(self, seed):
        chance = random.Random(seed)
        self.sql("DELETE FROM predrel.spec; DROP TABLE log CASCADE")
        self.sql("CREATE TABLE log (number int PRIMARY KEY, unit text, point text, channel smallint, "
                 "at timestamptz, value float8)")
        names = [f"rule{seed}_{number}" for number in range(12)]
        for name in names:
            signals = {signal: {"value": "value", "filter": chance.choice(FILTERS).format(
                a=chance.choice(POINTS), b=chance.choice(POINTS), n=chance.randrange(4))} for signal in "xy"}
            self.sql("SELECT predrel.define(%s, %s), predrel.maintain(%s, clock => false)", name, json.dumps(
                {"source": "log", "stamp": "at", "key": "unit", "id": "number",
                 "processes": {**signals, "alarm": "x > 50 OR y > 70"}}), name)
        numbers = itertools.count()
        for step in range(25):
            rows = [(next(numbers), chance.choice("kl"), chance.choice([*POINTS, None]), chance.randrange(4),
                     step - chance.choice([0, 0, 3]), chance.randrange(100)) for _ in range(3)]
            self.sql("INSERT INTO log VALUES " + ", ".join(["(%s, %s, %s, %s, to_timestamp(%s), %s)"] * 3)
                     + "; UPDATE log SET point = %s, channel = 3 - channel WHERE number = %s"
                     + "; DELETE FROM log WHERE number = %s", *sum(rows, ()), chance.choice(POINTS),
                     chance.randrange(3 * step + 1), chance.randrange(6 * step + 1))
        found = 0
        for name in names:
            live = self.sql(f"SELECT key, start, finish FROM predrel_live.{name}")
            self.assertCountEqual(live, self.sql("SELECT key, start, finish FROM predrel.episodes(%s, as_of => "
                                                 "to_timestamp(99))", name), name)
            found += len(live)
        self.assertEqual(self.stale(), [])
        return found

    def test_random_filters(self):
        self.assertGreater(sum(map(self.check_random_rules, harness.seeds(3))), 30)


class RulesOnAHypertable(OnTimescale, RulesTest):
    def setUp(self):
        super().setUp()
        self.make_hypertable()
        self.start("p", "q")
        self.write("1=60", point="q")

    def test_an_empty_chunk_keeps_its_triggers_for_the_other_rules(self):
        self.sql("""SELECT _timescaledb_functions.create_chunk('log', '{"at": [86400000000, 172800000000]}')""")
        self.sql("SELECT predrel.unmonitor('p')")
        self.write("30=1", point="q")
        self.assertEqual((self.live("q"), self.stale()), ([(1, 1, 30)], []))

    def test_a_chunk_is_refused_as_a_source(self):
        define(self.sql, threshold("r"), "r", source=self.sql.value("SELECT tableoid::regclass::text FROM log"))
        with self.assertFails("0A000", "is a chunk of"):
            self.maintain(name="r")
