"""Many writers at once, a crash among them, and the background worker."""
import concurrent.futures
import random
import subprocess
import unittest

from support import fire, harness
from support.boiler import BoilerTest, hour
from support.fire import FireTest, live_starts, write

# Each stream has a clock, whose row keeps its readings in order. The two sensors of a room have
# different writers, and a transaction writes two rooms in either order.
WRITER = r"""
\set one random(1, 6)
\set two 1 + (:one + random(0, 4)) % 6
BEGIN ISOLATION LEVEL {isolation};
WITH c AS (UPDATE clock SET now = now + 1 WHERE client = :client_id AND room = :one RETURNING *)
INSERT INTO reading SELECT client / 2 * 10 + room, sensor, to_timestamp(now), random() FROM c;
WITH c AS (UPDATE clock SET now = now + 1 WHERE client = :client_id AND room = :two RETURNING *)
INSERT INTO reading SELECT client / 2 * 10 + room, sensor, to_timestamp(now), random() FROM c;
COMMIT;
"""
SPECS = {"fire": "", "queued": ", queued => true", "each": "", "shared": ""}


class OwnersUpdates(BoilerTest):
    def test_an_advance_finds_a_row_that_the_owner_has_updated_meanwhile(self):
        self.write("0=60")
        self.maintain()
        owner = self.connect()
        owner("BEGIN; UPDATE predrel_live.s SET detected_at = NULL")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            advance = pool.submit(self.sql, f"SELECT predrel.advance('s', {hour(1)})")
            harness.wait_for(lambda: self.admin("SELECT 1 FROM pg_locks WHERE NOT granted"))
            owner("COMMIT")
            advance.result()
        self.assertEqual(self.sql(f"SELECT solution_id, detected_at, predrel.end_earliest(span) > {hour(0.5)} "
                                  "FROM predrel_live.s"), [(1, None, True)])

    def test_a_trigger_may_skip_an_update(self):
        self.write("0=60")
        self.maintain()
        self.sql("CREATE TRIGGER quiet BEFORE UPDATE ON predrel_live.s "
                 "FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()")
        self.write("1=70")
        self.assertEqualsBatch(1, 1)
        self.assertEqualsBatch(1, 1)


class Writers(unittest.TestCase):
    def setUp(self):
        self.server = harness.Server("crash").start()
        self.addCleanup(self.server.stop)
        self.server.create_database("writers")
        self.sql = self.server.connect("writers")
        self.addCleanup(lambda: self.sql.close())
        self.sql(f"""CREATE TABLE reading ({fire.COLUMNS});
                     CREATE TABLE clock AS
                     SELECT client, room, (ARRAY['temp', 'smoke'])[client % 2 + 1] sensor, 0 AS now
                     FROM generate_series(0, 5) client, generate_series(1, 6) room;
                     ALTER TABLE clock ADD PRIMARY KEY (client, room)""")
        for name, options in SPECS.items():
            fire.store_spec(self.sql, name, mode="each" if name == "each" else "all")
            if name == "shared":
                self.sql("UPDATE predrel.process SET key = NULL, filter = filter || $$ AND room = '1'$$ "
                         "WHERE spec = 'shared' AND name = 'hot'")
            self.sql(f"SELECT predrel.monitor('{name}' {options})")

    def start_writers(self, isolation, *options):
        script = harness.SCRATCH / "writer.sql"
        script.write_text(WRITER.format(isolation=isolation))
        return subprocess.Popen(["pgbench", "-n", "-c6", "-f", script, "--random-seed=1", "--failures-detailed", "-h",
                                 self.server.socket, "-U", harness.USER, *options, "writers"],
                                text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def check(self):
        last = self.sql.value("SELECT max(now) FROM clock")
        for name in SPECS:
            self.assertGreater(fire.assert_live_equals_batch(self, self.sql, last, name), 20)

    def finish_writers(self, writers):
        output = writers.communicate()[0]
        self.assertEqual(writers.returncode, 0, output)
        self.assertIn("number of deadlock failures: 0 ", output)

    def test_a_crash_in_mid_run(self):
        writers = self.start_writers("READ COMMITTED", "-T60")
        harness.wait_for(lambda: self.sql("SELECT predrel.drain('queued'), predrel.refresh('fire')") and
                         self.sql.value("SELECT count(*) FROM reading") > 3000)
        self.server.stop("immediate")
        self.assertNotIn("deadlock detected", writers.communicate()[0])
        self.server.start()
        self.sql.close()
        self.sql = self.server.connect("writers")
        self.finish_writers(self.start_writers("READ COMMITTED", "-t50"))
        self.check()

    def test_conflicts_are_serialization_failures(self):
        for isolation in "REPEATABLE READ", "SERIALIZABLE":
            self.finish_writers(self.start_writers(isolation, "-t60", "--max-tries=1000"))
        self.check()


class Worker(FireTest):
    def test_writers_maintenance_and_the_worker_all_at_once(self):
        settings = {"fire": "", "queued": ", queued => true", "delayed": ", delay => '1 day'"}
        self.sql("DELETE FROM predrel.spec; ALTER TABLE reading ADD id serial")
        for name, options in settings.items():
            fire.store_spec(self.sql, name)
            self.sql(f"UPDATE predrel.process SET id = 'id' WHERE spec = '{name}';"
                     f"SELECT predrel.monitor('{name}', '1 hour' {options})")
        writing = ["INSERT INTO reading SELECT (random() * 9)::int, s, clock_timestamp(), random() "
                   "FROM unnest('{temp,smoke}'::text[]) s"]
        working = [f"SELECT predrel.{call}" for name in settings
                   for call in (f"drain('{name}')", f"advance('{name}', now() - interval '2 hours')")]
        rebuilding = [f"{edit} SELECT predrel.refresh('{name}')" for name in settings for edit in (
            "", f"UPDATE predrel.spec SET within = (1 + random()) * interval '1 day' WHERE name = '{name}';")]

        def repeat(statements, count):
            session = self.connect()
            for statement in random.Random(count).choices(statements, k=count * harness.ROUNDS):
                session(statement)
        log = harness.SCRATCH / "main" / "log"
        logged = len(log.read_bytes())
        self.admin("SELECT predrel.start_worker('10 ms')")
        self.addCleanup(self.admin, "SELECT predrel.stop_worker()")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(repeat, [writing, writing, working, working, rebuilding], [500, 501, 400, 401, 150]))
        self.assertEqual([line for line in log.read_bytes()[logged:].splitlines() if b"ERROR" in line], [])
        end = self.sql.value("SELECT extract(epoch FROM now())")
        for name in settings:
            self.assertGreater(fire.assert_live_equals_batch(self, self.sql, end, name), 20)

    def test_it_drains_and_advances_by_the_clock(self):
        fire.store_spec(self.sql, "failing")
        fire.store_spec(self.sql, "silence", pattern="no smoky preceded_by hot gap <= '100 ms'")
        self.sql("""SELECT predrel.monitor('failing', queued => true), predrel.monitor('fire', queued => true);
                    ALTER TABLE predrel_live.failing ADD CHECK (false)""")
        self.addCleanup(self.sql, "DROP TABLE predrel_live.failing")
        pid = self.admin.value("SELECT predrel.start_worker('20 ms')")
        self.addCleanup(self.admin, "SELECT predrel.stop_worker()")
        self.assertEqual(self.admin.value("SELECT predrel.start_worker()"), pid)
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        harness.wait_for(lambda: live_starts(self.sql))

        self.sql("INSERT INTO reading VALUES ('hall', 'temp', now() - interval '1 s', 1), ('hall', 'temp', now(), 0)")
        self.sql("SELECT predrel.monitor('silence', delay => '200 ms')")
        harness.wait_for(lambda: live_starts(self.sql, "silence"))
        self.assertEqual(self.admin("SELECT predrel.stop_worker(), predrel.stop_worker()"), [(True, False)])
        with self.assertFails("22023", "every"):
            self.admin("SELECT predrel.start_worker('0')")
