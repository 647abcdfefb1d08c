"""TimescaleDB and Citus look into the plans of statements that change their tables. Our nodes must not mislead them."""
import unittest

from psycopg2 import errors

from planner.plans import NO_OTHER_JOINS, explain, nodes
from support import boiler, citus
from support.boiler import hour
from support.timescale import OnTimescale

DURING = "log.unit = e.key AND e.span @> log.at"
STATEMENTS = [statement.format(source) for source in ("predrel.episodes('s')", "found") for statement in (
    f"DELETE FROM log USING {{}} e WHERE {DURING}",
    f"DELETE FROM log WHERE EXISTS (SELECT FROM {{}} e WHERE {DURING})",
    f"DELETE FROM log WHERE NOT EXISTS (SELECT FROM {{}} e WHERE {DURING})",
    f"UPDATE log SET value = 0 FROM {{}} e WHERE {DURING}",
    f"MERGE INTO log USING {{}} e ON {DURING} WHEN MATCHED THEN DELETE",
    f"WITH gone AS (DELETE FROM log USING {{}} e WHERE {DURING}) SELECT",
    f"DELETE FROM log WHERE (unit, at) IN (SELECT unit, at FROM log, {{}} e WHERE {DURING})")]
STATEMENTS.append(f"DELETE FROM log WHERE intervalts({hour(2)}, {hour(30)}) @> at")


class ChangedTables:
    def fill(self):
        self.sql("""INSERT INTO log SELECT 'k' || unit, 'x', to_timestamp(n * 600), 20 + 79 * (n % 24 = 0)::int
                    FROM generate_series(0, 300) n, generate_series(1, 4) unit;
                    CREATE TABLE found AS SELECT key, span FROM predrel.episodes('s'); ANALYZE log, found""")

    def outcome(self, statement, settings):
        try:
            self.sql(f"BEGIN; {settings}; {statement}")
            return self.sql("SELECT count(*), sum(value) FROM log")
        except (errors.FeatureNotSupported, errors.UndefinedObject, errors.InternalError_):
            # Citus refuses some, or sends them to a worker that has no spec.
            return None
        finally:
            self.sql("ROLLBACK")

    def test_plan_nodes_change_no_outcome(self):
        outcomes = [self.outcome(statement, "SET LOCAL predrel.enable_plan_nodes = off") for statement in STATEMENTS]
        self.assertGreater(len([outcome for outcome in outcomes if outcome]), len(STATEMENTS) / 2)
        for statement, expected in zip(STATEMENTS, outcomes):
            for settings in "SELECT", NO_OTHER_JOINS:
                self.assertEqual(self.outcome(statement, settings), expected, statement)


class Timescale(OnTimescale, ChangedTables, boiler.BoilerTest):
    def setUp(self):
        super().setUp()
        self.make_hypertable()
        self.fill()
        self.compress()

    def test_a_span_prunes_chunks_in_a_new_session(self):
        plan = explain(self.connect(),
                       "SELECT * FROM log WHERE intervalts('1970-01-02 10:00Z', '1970-01-02 11:00Z') @> at")
        self.assertEqual(sum(node.get("Relation Name", "").startswith("_hyper") for node in nodes(plan)), 1)


class Citus(ChangedTables, unittest.TestCase):
    def setUp(self):
        if not citus.is_installed():
            self.skipTest(citus.MISSING)
        cluster = citus.Cluster("planned").start()
        self.addCleanup(cluster.stop)
        cluster.create_database("plant")
        self.sql = cluster.coordinator.connect("plant")
        self.addCleanup(self.sql.close)
        self.sql(f"CREATE TABLE log ({boiler.COLUMNS}); SELECT create_distributed_table('log', 'unit')")
        boiler.define(self.sql, boiler.HOT)
        self.fill()
        self.sql("SELECT create_distributed_table('found', 'key')")
