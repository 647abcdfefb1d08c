"""Comparing an intervalts with a timestamptz column uses the column's index and partitions, and loses no row."""
import random

from support.harness import ROUNDS
from batch.test_gist import conditions, random_literal
from planner.plans import COLUMNS, PlanTest, explain, nodes, sweeps

ONLY_INDEXES = "SET enable_seqscan = off"


def scanned(plan, key="Relation Name"):
    return sorted(node[key] for node in nodes(plan) if key in node and node.get("Actual Loops", 1))


class Answers(PlanTest):
    def test_all_conditions(self):
        self.sql(f"""
            CREATE TABLE tree ({COLUMNS}); CREATE INDEX ON tree (at);
            CREATE TABLE blocks ({COLUMNS}); CREATE INDEX ON blocks USING brin (at) WITH (pages_per_range = 1);
            CREATE TABLE parted ({COLUMNS}) PARTITION BY RANGE (at); CREATE TABLE rest PARTITION OF parted DEFAULT""")
        for hour in range(3):
            self.sql(f"""CREATE TABLE hour{hour} PARTITION OF parted
                         FOR VALUES FROM ('2024-03-01 0{hour}:00Z') TO ('2024-03-01 0{hour + 1}:00Z')""")
        generator = random.Random(0)
        for table, count in ("tree", 400), ("probe", 40):
            self.fill(table, generator, count)
        self.sql("""INSERT INTO blocks SELECT * FROM tree ORDER BY at; INSERT INTO parted TABLE tree;
                    REINDEX TABLE blocks; ANALYZE blocks, parted""")
        session = self.session(ONLY_INDEXES)
        for condition in [*conditions(generator)] * ROUNDS:
            for sides in ("t.at", "{}"), ("{}", "t.at"):
                if " = " in condition:
                    continue
                test = condition.format(*sides)
                table = generator.choice(["tree", "blocks", "parted"])
                query = f"SELECT id, (SELECT sum(t.id) FROM {table} t WHERE {test.format('p.span')}) FROM probe p"
                self.assertSameRows(session, query)
                if table != "parted" and "'" not in condition:
                    self.assertIn("Index Cond", str(explain(session, query)), query)
                self.assertSameRows(session, f"SELECT p.id, t.id FROM probe p {generator.choice(['', 'LEFT', 'RIGHT'])}"
                                             f" JOIN {table} t ON {test.format('p.span')}")
                self.assertSameRows(session, " UNION ALL ".join(
                    f"SELECT id FROM {table} t WHERE " + test.format(f"intervalts '{random_literal(generator)}'")
                    for _ in range(6)))

    def test_nested_loops(self):
        """There a comparison stands in for the operator, which must not show at the bounds."""
        generator = random.Random(0)
        for table, count in ("found", 400), ("sought", 60):
            self.fill(table, generator, count)
        self.sql("CREATE INDEX ON found (at)")
        session = self.session()
        shortened = 0
        for name in "certainly", "possibly":
            for relations in ("during", "during|starts", "during|equals", "during|met_by", "covered_by", "starts",
                              "starts|met_by", "during|precedes", "during|starts|preceded_by"):
                for further in "true", "t.at >= predrel.start_latest(p.span)", "t.at > predrel.start_latest(p.span)":
                    # The planner expects one row to pass the WHERE.
                    query = f"""SELECT p.id, t.id FROM sought p JOIN found t ON {further}
                                AND predrel.{name}(t.at, '{relations}', p.span) WHERE p.id + 0 = p.id"""
                    shortened += " OR " in str(explain(session, query))
                    self.assertSameRows(session, query)
        self.assertGreater(shortened, 12)


class Plans(PlanTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.sql("""
            CREATE TABLE reading AS SELECT n % 4 AS room, timestamptz '2024-03-01' + n * interval '5 s' AS at,
                                           1709251200 + n * 5 AS epoch FROM generate_series(0, 51839) n;
            CREATE TABLE blocks AS TABLE reading; CREATE TABLE keyed AS TABLE reading;
            CREATE INDEX by_time ON reading (at); CREATE INDEX by_epoch ON reading (to_timestamp(epoch));
            CREATE INDEX by_block ON blocks USING brin (at) WITH (pages_per_range = 2);
            CREATE INDEX by_room ON keyed (room, at);
            CREATE TABLE parted (LIKE reading) PARTITION BY RANGE (at); CREATE INDEX ON parted (at);
            CREATE TABLE day1 PARTITION OF parted FOR VALUES FROM ('2024-03-01') TO ('2024-03-02');
            CREATE TABLE day2 PARTITION OF parted FOR VALUES FROM ('2024-03-02') TO ('2024-03-03');
            CREATE TABLE day3 PARTITION OF parted FOR VALUES FROM ('2024-03-03') TO ('2024-03-04');
            INSERT INTO parted TABLE reading;
            CREATE TABLE alarm AS SELECT room, intervalts(at, at + '2 min') AS span FROM day2 WHERE epoch % 7200 = 0;
            CREATE TABLE minute AS SELECT intervalts(at, at + '1 min') AS span FROM reading WHERE epoch % 60 = 0;
            ANALYZE reading, blocks, keyed, parted, alarm, minute""")

    def test_indexes_in_the_first_query_of_a_session(self):
        window = "intervalts('2024-03-02 10:00', '2024-03-02 11:00')"
        for index, query in (("by_time", f"reading WHERE at <@ {window}"), ("by_block", f"blocks WHERE at && {window}"),
                             ("by_time", "alarm JOIN reading ON span @> at"),
                             ("by_time", "alarm LEFT JOIN reading ON predrel.certainly(span, 'covers|meets', at)"),
                             ("by_epoch", "alarm JOIN reading ON span @> to_timestamp(epoch)"),
                             ("by_block", "(TABLE alarm LIMIT 3) a JOIN blocks ON span @> at"),
                             ("by_room", "alarm a JOIN keyed k ON a.room = k.room AND span @> at")):
            plan = explain(self.connect(), f"SELECT * FROM {query}", "ANALYZE")
            self.assertEqual(scanned(plan, "Index Name"), [index], query)
            self.assertRegex(str(plan), r"'Index Cond': [^:]*\((at|to_timestamp).* >= ")
            if "LIMIT" not in query:
                self.assertAlmostEqual(plan["Plan Rows"], plan["Actual Rows"], delta=plan["Actual Rows"] / 2, msg=query)

    def test_the_rows_that_an_index_finds_are_spared_the_operator(self):
        plan = explain(self.session(), "SELECT * FROM alarm JOIN reading ON span @> at")
        self.assertRegex(str(plan), r"'Filter': '\(\(at < predrel.end_earliest\(alarm.span\)\) OR ")

    def test_many_periods_sweep_without_testing_the_bounds(self):
        join, = sweeps(explain(self.session(), "SELECT * FROM minute JOIN blocks ON span @> at"))
        self.assertNotIn("Join Filter", join)

    def test_pruning(self):
        session = self.session("SET plan_cache_mode = force_generic_plan")
        query = "SELECT * FROM parted WHERE at <@ intervalts '[2024-03-02, 2024-03-03)'"
        self.assertEqual(scanned(explain(session, query)), ["day2"])
        self.assertEqual(scanned(explain(self.plain, query)), ["day1", "day2", "day3"])
        session("PREPARE inside(intervalts) AS SELECT * FROM parted WHERE $1 @> at")
        self.assertEqual(scanned(explain(session, "EXECUTE inside('[2024-03-03 01:00, 2024-03-09)')")), ["day3"])
        self.assertEqual(scanned(explain(session, "SELECT * FROM alarm JOIN parted ON span @> at", "ANALYZE")),
                         ["alarm", "day2"])
