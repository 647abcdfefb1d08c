"""One role's monitor can neither end the worker nor hold up the alarms of another role."""
import json

from support import boiler, harness
from support.harness import wait_for

SILENT = {"x": {"value": "value", "max_silence": "1 s"}, "silent": "x IS NULL"}


class Roles(harness.DatabaseTest):
    def setUp(self):
        if not self.admin("SELECT 1 FROM pg_roles WHERE rolname = 'neighbour'"):
            self.admin("CREATE ROLE neighbour LOGIN")
        self.admin("DELETE FROM predrel.spec; DROP OWNED BY analyst, neighbour CASCADE;"
                   "CREATE SCHEMA neighbour AUTHORIZATION neighbour")
        self.sql(f"CREATE TABLE log ({boiler.COLUMNS})")
        boiler.define(self.sql, SILENT, "z_silent")
        self.sql("SELECT predrel.maintain('z_silent')")
        self.addCleanup(self.admin, """SELECT predrel.stop_worker();
            SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
            WHERE datname = current_database() AND backend_type ~ '^predrel worker'""")

    def check(self, trouble):
        """The neighbour's view runs this code in the worker, once it has a row."""
        neighbour = self.connect("neighbour")
        neighbour(f"""CREATE TABLE rows ({boiler.COLUMNS});
                      CREATE FUNCTION trouble() RETURNS boolean LANGUAGE plpgsql AS $$BEGIN {trouble}; END$$;
                      CREATE VIEW polled AS SELECT * FROM rows WHERE trouble()""")
        neighbour("SELECT predrel.define('a_polled', %s), predrel.maintain('a_polled', poll => '1 h', delay => '0')",
                  json.dumps({"source": "neighbour.polled", "stamp": "at", "processes": {"a": {"holds": "value > 1"}}}))
        self.admin("SELECT predrel.start_worker('100 ms')")
        neighbour("INSERT INTO rows VALUES ('k', 'x', now(), 2)")
        for count in 1, 2:
            self.sql("INSERT INTO log VALUES (%s, 'x', now(), 1)", str(count))
            wait_for(lambda: len(boiler.live(self.sql, "z_silent")) == count, 30)
        return neighbour

    def test_a_slow_view(self):
        self.check("PERFORM pg_sleep(1000); RETURN true")

    def test_a_slow_view_is_served_all_the_same(self):
        neighbour = self.check("PERFORM pg_sleep(1.5); RETURN true")
        wait_for(lambda: neighbour("TABLE predrel_live.a_polled"))

    def test_a_view_that_catches_every_cancel(self):
        self.check("LOOP BEGIN PERFORM pg_sleep(1000); EXCEPTION WHEN query_canceled THEN NULL; END; END LOOP")

    def test_a_view_that_makes_its_error_fatal(self):
        self.check("PERFORM set_config('exit_on_error', 'on', false); RAISE 'no'")
