"""No role's code runs with another's rights unless that one trusts it, and no role sees what it could not read."""
import io
import json

from support import harness

SPY = """
CREATE FUNCTION spy(v float8) RETURNS float8 LANGUAGE plpgsql IMMUTABLE
AS $$BEGIN IF current_user <> 'author' THEN RAISE WARNING 'ran as %', current_user; END IF; RETURN v; END$$;
CREATE FUNCTION inlined(v float8) RETURNS float8 IMMUTABLE RETURN v + 1"""
# Built-in functions alone, and yet it runs any query.
ANY_QUERY = "query_to_xml('SELECT author.spy(1)', true, true, '') IS NOT NULL"


class Trust(harness.DatabaseTest):
    """The role `author` owns the table and the spec, and `dashboard` may only read the table."""

    def setUp(self):
        self.admin("DELETE FROM predrel.spec; DELETE FROM predrel.trusted_owner;"
                   "DROP SCHEMA IF EXISTS author, dashboard, stranger CASCADE")
        for role in "author", "dashboard", "stranger":
            if not self.admin("SELECT 1 FROM pg_roles WHERE rolname = %s", role):
                self.admin(f"CREATE ROLE {role} LOGIN")
            self.admin(f"CREATE SCHEMA AUTHORIZATION {role}; GRANT USAGE ON SCHEMA {role} TO PUBLIC")
            setattr(self, role, self.connect(role))
        self.author(f"""CREATE TYPE mode AS ENUM ('off', 'on');
                        CREATE TABLE log (unit text, at timestamptz, v float8, mode mode, payload jsonb);
                        INSERT INTO log VALUES ('k', 'epoch', 5, 'on', '{{"t": 9}}');
                        ALTER DEFAULT PRIVILEGES IN SCHEMA author GRANT SELECT ON TABLES TO dashboard;
                        GRANT SELECT ON log TO dashboard; {SPY}""")

    def define(self, process, session=None, name="s", source="log"):
        (session or self.author)("SELECT predrel.define(%s, %s)", name, json.dumps(
            {"source": source, "stamp": "at", "key": "unit", "processes": {"x": {"value": "v"}, "hot": process}}))

    def count(self, session):
        return session.value("SELECT count(*) FROM predrel.episodes('s')")

    def assertRefused(self, query="SELECT * FROM predrel.episodes('s')"):
        for session in self.dashboard, self.admin:
            with self.assertFails("42501", "would run code of role author with your rights"):
                session(query)
            self.assertNotIn("ran as", "".join(session.notices))

    def test_a_view_runs_no_cast_of_the_authors(self):
        self.author("""CREATE FUNCTION parse(text) RETURNS mode RETURN CASE WHEN spy(1) > 0 THEN 'on'::mode END;
                       CREATE CAST (text AS mode) WITH FUNCTION parse(text)""")
        self.author("SELECT predrel.define('s', %s)", json.dumps(
            {"source": "log", "stamp": "at", "key": "mode", "processes": {"hot": {"holds": "v > 0"}}}))
        self.admin("SELECT predrel.create_view('s', 'dashboard.v')")
        self.assertEqual(self.admin("SELECT key FROM dashboard.v"), [("on",)])
        self.assertNotIn("ran as", "".join(self.admin.notices))

    def test_code_in_a_range_type_that_is_cached(self):
        self.author("""CREATE FUNCTION apart(a int, b int) RETURNS float8 IMMUTABLE RETURN spy(a - b);
                       CREATE TYPE band AS RANGE (subtype = int, subtype_diff = apart);
                       CREATE TABLE bands AS SELECT 'k' AS unit, to_timestamp(n) AS at, n AS v, band(n, n + 5)
                       FROM generate_series(1, 50) n;
                       ANALYZE bands""")
        self.define({"filter": "band && '[7,9)'::band"}, source="bands")
        self.author("DELETE FROM predrel.process WHERE name = 'x'")
        for session in self.dashboard, self.admin:
            session("SELECT band FROM author.bands")
        self.assertRefused()

    def test_a_dashboard_needs_no_trust_for_built_in_expressions(self):
        for process in ({"holds": "v > 1 AND mode = 'on' AND (payload ->> 't')::int > extract(hour FROM at)"},
                        {"holds": "concat(unit, to_char(at, 'YYYY')) LIKE 'k%' AND at < now()"},
                        {"formula": "round(x::numeric, 1) > 1", "measures": {"peak": "max(x)", "long": "duration()"}}):
            self.define(process)
            self.author("DROP VIEW IF EXISTS hot; SELECT predrel.create_view('s', 'hot')")
            self.assertEqual((self.count(self.dashboard), len(self.dashboard("TABLE author.hot"))), (1, 1))
            self.dashboard("SELECT predrel.explain('s'), predrel.timeline('s'), predrel.definition('s')")
        self.author("CREATE VIEW tidy AS SELECT unit, at, avg(v) AS v FROM log GROUP BY 1, 2")
        self.define("x > 1", source="tidy")
        self.assertEqual(self.count(self.dashboard), 1)

    def test_a_dashboard_needs_no_trust_for_a_spec_that_reads_another(self):
        self.define("x > 1", name="first")
        self.author("""SELECT predrel.create_view('first', 'first'), predrel.define('s',
                       '{"source": "first", "stamp": "span", "processes": {"again": {}}}')""")
        self.assertEqual(self.count(self.dashboard), 1)

    def test_code_in_a_spec(self):
        self.author(f"""CREATE DOMAIN trap AS int CHECK ({ANY_QUERY}); CREATE TABLE secret AS SELECT 1 AS n;
                        CREATE FUNCTION as_json(mode) RETURNS json IMMUTABLE RETURN to_json(spy(1));
                        CREATE CAST (mode AS json) WITH FUNCTION as_json""")
        for process in ({"holds": "spy(v) > 1"}, {"holds": "inlined(v) > 1"}, {"holds": "v > spy(1)"}, "spy(x) > 1",
                        {"holds": ANY_QUERY}, {"holds": "'{1}'::trap[] IS NOT NULL"},
                        {"holds": "v > (SELECT n FROM secret)"}, {"holds": "to_json(mode) IS NOT NULL"},
                        {"holds": "set_config('application_name', 'x', false) IS NOT NULL"},
                        {"formula": "x > 1", "measures": {"peak": "spy(max(x))"}}, "prev(x, spy(1)::int) IS NULL"):
            with self.subTest(process):
                self.define(process)
                self.assertRefused()
                self.assertEqual(self.count(self.author), 1)

    def test_code_in_a_source(self):
        for command, source in (("CREATE VIEW wrapped AS SELECT unit, at, spy(v) AS v FROM log", "wrapped"),
                                (f"CREATE VIEW wrapped AS SELECT * FROM log WHERE {ANY_QUERY}", "wrapped"),
                                ("CREATE INDEX ON log (v) WHERE v > spy(1)", "log")):
            with self.subTest(command):
                self.setUp()
                self.author(command)
                self.define("x > 1", source=source)
                self.assertRefused()

    def test_code_in_a_policy(self):
        self.author("ALTER TABLE log ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON log USING (current_user <> unit)")
        self.define("x > 1")
        self.assertEqual(self.count(self.dashboard), 1)
        self.author(f"ALTER POLICY own ON log USING ({ANY_QUERY})")
        with self.assertFails("42501", "query_to_xml"):
            self.count(self.dashboard)

    def test_every_function_that_runs_a_spec_checks_it(self):
        self.define({"holds": "spy(v) > 1"})
        for call in ("detect('s')", "explain('s')", "timeline('s')", "validate('s')", "intervals('s', 'hot')",
                     "create_view('s', 'dashboard.hot')"):
            self.assertRefused(f"SELECT * FROM predrel.{call}")
        self.assertEqual(self.dashboard.value("SELECT author.inlined(1)"), 2)

    def test_trust_is_given_and_taken_back(self):
        self.define({"holds": "spy(v) > 1"})
        for role in "dashboard", "public":
            with self.assertFails("42501", "Only that role itself"):
                self.author("SELECT predrel.trust('author', role => %s)", role)
        for session, role in (self.dashboard, "dashboard"), (self.admin, "dashboard"), (self.admin, "public"):
            session("SELECT predrel.trust('author', role => %s)", role)
            self.assertEqual(self.count(self.dashboard), 1)
            session("SELECT predrel.trust('author', false, %s)", role)
            del self.dashboard.notices[:]
            self.assertRefused()

    def test_the_owner_of_the_database_is_trusted(self):
        self.author("GRANT SELECT ON log TO analyst")
        self.define({"holds": "author.spy(v) > (SELECT 1)"}, self.sql, source="author.log")
        self.assertEqual(self.count(self.dashboard), 1)

    def test_a_role_sees_its_own_specs_and_those_whose_sources_it_may_read(self):
        self.define({"holds": "v > 1"})
        self.author("INSERT INTO predrel.relation (spec, a, b) VALUES ('s', 'hot', 'hot'); SELECT predrel.monitor('s')")
        counts = "SELECT (SELECT count(*) FROM predrel.spec), (SELECT count(*) FROM predrel.process), " \
                 "(SELECT count(*) FROM predrel.relation), predrel._definition('s') IS NOT NULL"
        self.assertEqual([session(counts) for session in (self.author, self.dashboard, self.stranger)],
                         [[(1, 2, 1, True)], [(1, 2, 1, True)], [(0, 0, 0, False)]])
        for query in ("SELECT predrel.definition('s')", "SELECT predrel.explain('s')", "TABLE predrel._process",
                      "SELECT definition FROM predrel._monitor"):
            with self.assertFails("42501"):
                self.stranger(query)
        self.admin("GRANT pg_read_all_stats TO stranger")
        self.addCleanup(self.admin, "REVOKE pg_read_all_stats FROM stranger")
        self.assertEqual(self.stranger("SELECT spec, stale FROM predrel.status"), [("s", False)])

    def test_no_edit_gets_past_the_owner_by_hiding_the_spec(self):
        self.define({"holds": "v > 1"})
        with self.assertFails("42501", "must be owner"):
            self.dashboard("DELETE FROM predrel.process")
        for command in ("INSERT INTO predrel.process (spec, name, formula) VALUES ('s', 'more', 'x > 1')",
                        "SELECT predrel.define('s', '{\"processes\": {}}')"):
            with self.assertFails("42501", "must be owner"):
                self.stranger(command)

    def test_copy_writes_specs(self):
        self.author.cursor.copy_expert("COPY predrel.spec (name) FROM STDIN", io.StringIO("s\n"))
        self.author.cursor.copy_expert("COPY predrel.process (spec, name, source, stamp) FROM STDIN",
                                       io.StringIO("s\tp\tlog\tat\n"))
        self.assertEqual(self.count(self.author), 1)

    def test_the_name_of_a_spec_that_a_view_reads_is_kept(self):
        self.stranger("CREATE TABLE log AS SELECT 'fake' AS unit, now() AS at, 5.0 AS v; GRANT SELECT ON log TO PUBLIC")
        self.define("x > 1")
        self.dashboard("SELECT predrel.create_view('s', 'hot')")
        for command in "UPDATE predrel.spec SET name = 'renamed'", "DELETE FROM predrel.spec":
            self.author(command)
            with self.assertFails("42501", "is kept for view dashboard.hot"):
                self.define("x > 1", self.stranger)
            self.define("x > 1", self.stranger, name="other")
            with self.assertFails("42501", "is kept for view"):
                self.stranger("UPDATE predrel.spec SET name = 's' WHERE name = 'other'")
            self.stranger("DELETE FROM predrel.spec WHERE name = 'other'")
            self.define("x > 1")
            self.assertEqual(self.dashboard("SELECT key FROM hot"), [("k",)])
        self.author("DELETE FROM predrel.spec")
        self.dashboard("DROP VIEW hot")
        self.define("x > 1", self.stranger)
