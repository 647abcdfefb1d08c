"""The documented limits, and what other connections can see of, or do to, a detection or a spec."""
import concurrent.futures

from support.harness import SUPERUSER, DatabaseTest, wait_for


def chain(processes):
    return " and ".join(f"p{i} precedes p{i + 1}" for i in range(processes - 1))


def clauses(count):
    pairs = [(a, a + distance) for distance in range(1, 10) for a in range(64 - distance)]
    return ", ".join(f"p{a} precedes|overlaps p{b}" for a, b in pairs[:count])


class Limits(DatabaseTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.sql("""CREATE TABLE event AS SELECT process, timestamptz '2024-03-01' + n * interval '1 s' AS stamp
                   FROM generate_series(0, 63) n, unnest(ARRAY['a', 'p' || n]) process""")

    def solutions(self, pattern):
        return self.sql.value("SELECT count(*) FROM predrel.match(%s, 'TABLE event')", pattern)

    def check_limit(self, pattern_for, limit, solutions, message, sqlstate="54000"):
        self.assertEqual(self.solutions(pattern_for(limit)), solutions)
        with self.assertFails(sqlstate, message):
            self.solutions(pattern_for(limit + 1))

    def test_processes(self):
        self.check_limit(chain, 64, 1, "limit of 64")

    def test_slots(self):
        self.check_limit(lambda count: f"a{{{count}}}", 64, 1, "more than 64 slots")
        self.check_limit(lambda count: f"no p63 during (a{{{count}}})", 63, 64, "more than 64 slots")
        for pattern in ("a{99999999999999999999}", "a{64}{64}{64}{64}{64}"):
            with self.assertFails("54000", "more than 64 slots"):
                self.solutions(pattern)

    def test_clauses(self):
        self.check_limit(clauses, 512, 1, "more than 512 clauses")

    def test_nesting(self):
        self.check_limit(lambda depth: "(" * depth + "p0" + ")" * depth, 32, 1, "more than 32 deep")

    def test_alternatives(self):
        self.check_limit(lambda count: ";".join(f"(p{2 * i} | p{2 * i + 1})" for i in range(count)), 6, 64,
                         "more than 64 combinations")

    def test_length(self):
        self.check_limit("p0".ljust, 65536, 1, "longer than 65536 bytes")

    def test_durations(self):
        self.check_limit(lambda days: f"{chain(64)} lag >= '-{days} days' within '{days} days'", 365250, 1,
                         "too long", "22015")

    def test_a_clash_names_only_its_clauses(self):
        del self.sql.notices[:]
        self.assertEqual(self.solutions(clauses(511) + ", p1 precedes p0"), 0)
        self.assertIn('clash: "p0 precedes|overlaps p1", "p1 precedes p0".', self.sql.notices[0])

    def test_a_clash_that_only_the_bounds_reveal(self):
        del self.sql.notices[:]
        self.assertEqual(self.solutions("a intersects p1 and p1 precedes p2 gap <= '0'"), 0)
        self.assertIn("p1 precedes p2 gap <= '0 s'", self.sql.notices[0])


class OtherConnections(DatabaseTest):
    def watch_and_cancel(self, query, condition):
        """`condition` is on the row of predrel.progress."""
        worker = self.connect()
        pid = worker.connection.get_backend_pid()
        with concurrent.futures.ThreadPoolExecutor() as pool:
            running = pool.submit(worker, query)
            try:
                wait_for(lambda: running.done() or self.sql(
                    f"SELECT pid FROM predrel.progress WHERE pid = {pid} AND {condition}"))
            finally:
                worker.connection.cancel()
            with self.assertFails("57014", "user request"):
                running.result()
        self.assertEqual(self.sql("TABLE predrel.progress"), [])
        self.assertEqual(worker("SELECT count(*) FROM predrel.match('a', $$SELECT 'a' AS process, now() AS stamp$$)"),
                         [(1,)])

    def test_reading_is_seen_and_cancelled(self):
        self.watch_and_cancel("""SELECT predrel.match('a', $$
            SELECT 'a' AS process, to_timestamp(generate_series(1, 1e11)) AS stamp$$)""",
                              "phase = 'reading' AND rows_read > 0")

    def test_searching_is_seen_and_cancelled(self):
        self.watch_and_cancel("""SELECT predrel.match('a{5}', $$
            SELECT 'a' AS process, to_timestamp(generate_series(1, 5000)) AS stamp$$)""",
                              "phase = 'detecting' AND rows_read = 5000 AND solutions > 0")

    def test_progress_of_other_roles_is_hidden(self):
        worker = self.connect(SUPERUSER)
        self.admin("SELECT pg_advisory_lock(1)")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(worker, """SELECT predrel.match('a', $$
                SELECT 'a' AS process, now() AS stamp FROM pg_advisory_xact_lock(1)$$)""")
            try:
                wait_for(lambda: self.admin("TABLE predrel.progress"))
                self.assertEqual(self.sql("TABLE predrel.progress"), [])
            finally:
                self.admin("SELECT pg_advisory_unlock(1)")

    def test_no_process_outlives_its_spec(self):
        """Whoever took the spec's name next would run that process's expressions."""
        self.sql("CREATE TABLE event (at timestamptz); INSERT INTO predrel.spec(name) VALUES ('raced')")
        deleter = self.connect()
        deleter("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        self.sql("INSERT INTO predrel.process(spec, name, source, stamp) VALUES ('raced', 'p', 'event', 'at')")
        with self.assertFails("40001"):
            deleter("DELETE FROM predrel.spec WHERE name = 'raced'")
