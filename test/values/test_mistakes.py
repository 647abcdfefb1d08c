"""The mistakes that new users make with a historian's table get a message that names the cause."""
import json

from support import harness


class Mistakes(harness.DatabaseTest):
    def setUp(self):
        self.sql("""BEGIN; CREATE TABLE archive (site text, tag text, at timestamptz, value float8, quality int);
                    CREATE INDEX ON archive (at);
                    INSERT INTO archive VALUES ('a', 'flow', 'epoch', 120, 192), ('a', 'chlorine', 'epoch', 1, 192)""")
        self.addCleanup(self.sql, "ROLLBACK")

    def define(self, processes, **fields):
        self.sql("SELECT predrel.define('s', %s)", json.dumps(
            {"source": "archive", "stamp": "at", "process": "tag", "value": "value", "processes": processes, **fields}))

    def assertSays(self, statement, message):
        del self.sql.notices[:]
        self.sql(statement)
        self.assertIn(message, "".join(self.sql.notices))

    def test_a_filter_that_leaves_out_the_tag(self):
        for accepted in "TAG = 'flow' AND quality = 192", "tag IS NOT NULL AND quality = 192":
            self.define({"flow": {"filter": accepted, "value": "value"}, "low": "flow < 10"})
        with self.assertFails("22023", "tag = 'flow' AND (quality = 192)"):
            self.define({"flow": {"filter": "quality = 192", "value": "value"}, "low": "flow < 10"})

    def test_text_that_does_not_parse(self):
        for formula, fields, hint in [("FT-101.PV < 10", {}, "double quotes"), ("Cl2 Left < 1", {}, "double quotes"),
                                      ("avg(flow, 5 min) < 1", {}, "single quotes"),
                                      ("flow < 10", {"key": ["site", "tag"]}, "ROW(a, b)")]:
            self.sql("SAVEPOINT s")
            with self.assertFails("42601", hint):
                self.define({"low": formula}, **fields)
            self.sql("ROLLBACK TO s")

    def test_a_delay_without_a_unit(self):
        with self.assertFails("42883", "'300 s'"):
            self.define({"low": "elapsed(flow < 10) > 300"})

    def test_a_level_that_is_a_text(self):
        self.define({"low": {"formula": "flow < 10", "measures": {"severity": "'HIGH'"}}})
        self.assertSays("SELECT predrel.maintain('s', changes => true)", "never escalate")

    def test_a_second_maintain_that_forgets_the_changes(self):
        self.define({"low": "flow < 10"})
        self.assertSays("SELECT predrel.maintain('s', changes => true), predrel.maintain('s')", "changes => true again")

    def test_a_poll_without_a_delay(self):
        self.define({"low": "flow < 10"})
        self.assertSays("SELECT predrel.maintain('s', poll => '1 h')", "also pass delay")

    def test_a_dropped_source(self):
        self.define({"low": "flow < 10"})
        self.assertSays("SELECT predrel.maintain('s'); DROP TABLE archive", 'a source of spec "s" was dropped')
