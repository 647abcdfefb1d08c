"""The short cuts for payloads, tag paths, descending rows and windows of all keys change no answer."""
import json
import random
import struct

from support import harness, timescale

PEAK = {"holds": "value > 5", "measures": {"peak": "max(x)"}}
WINDOW = "since => to_timestamp(19800)"
COLUMNS = "key, start, finish, slots::text"


class SchemaTest(harness.DatabaseTest):
    def define(self, processes, **defaults):
        self.sql("SELECT predrel.define('s', %s)", json.dumps(
            {"source": "log", "stamp": "at", "key": "unit", **defaults, "processes": processes}))

    def episodes(self, arguments="", condition="true"):
        return sorted(self.sql(f"SELECT {COLUMNS} FROM predrel.episodes('s'{arguments and ', '}{arguments}) "
                               f"WITH ORDINALITY WHERE {condition}"), key=repr)

    def figures(self, arguments=""):
        return self.sql.value(f"EXPLAIN (ANALYZE, FORMAT json) SELECT * FROM predrel.episodes('s'"
                              f"{arguments and ', '}{arguments})")[0]["Plan"]

    def fill(self, more=""):
        """The key `early` fell silent while it was hot, and `cold` while it was not."""
        self.sql(f"DROP TABLE IF EXISTS log; CREATE TABLE log (unit text, at timestamptz, value float8) {more}")
        for part in range(2 * bool(more)):
            self.sql(f"CREATE TABLE log_{part} PARTITION OF log FOR VALUES FROM (to_timestamp({part * 10001})) "
                     f"TO (to_timestamp({(part + 1) * 10001}))")
        self.sql("INSERT INTO log SELECT 'k' || k, to_timestamp(n), abs(hashint4(n / 7 * 9 + k)) % 10 "
                 "FROM generate_series(1, 20000) n, generate_series(1, 5) k UNION ALL VALUES "
                 "('early', to_timestamp(5), 9), ('cold', to_timestamp(5), 0), (NULL, to_timestamp(5), 9) ORDER BY 2")


class Schemas(SchemaTest):
    def test_a_field_of_a_payload_is_what_sql_makes_of_it(self):
        for seed in harness.seeds(2):
            chance = random.Random(seed)
            numbers = [repr(chance.uniform(-1, 1) * 10 ** chance.randrange(-6, 22)) for _ in range(2000)]
            numbers += [f"{chance.randrange(10 ** 23)}e-{chance.randrange(24)}" for _ in range(2000)]
            numbers += ["9007199254740993", "9007199254740993.00000001", "0", "5", '"7.5"', "null"]
            payloads = [f'{{"pad": "{"p" * chance.choice([0, 1, 200, 9000])}", "x": {number}}}' for number in numbers]
            self.sql("DROP TABLE IF EXISTS log; CREATE TABLE log AS SELECT 'k' AS unit, to_timestamp(n) AS at, payload "
                     "FROM unnest(%s::jsonb[]) WITH ORDINALITY p(payload, n)", payloads + ["{}", "[1]", "2", None])
            self.define({"x": {"value": "(payload->>'x')::float8"}, "hot": "x > 0"})
            got = [value for value, in self.sql("SELECT value FROM predrel.samples('s', 'x') ORDER BY at")]
            wanted = [float(number.strip('"')) for number in numbers[:-1]]
            self.assertEqual(struct.pack(f"{len(got)}d", *got), struct.pack(f"{len(wanted)}d", *wanted), seed)
            for holds in "(payload->>'x')::float8 > 5", "(payload->>'x')::numeric >= 5":
                self.define({"hot": {"holds": f"({holds}) IS TRUE", "filter": "payload->>'x' IS NOT NULL"}})
                expected = self.episodes()
                self.define({"hot": {"holds": holds}})
                self.assertEqual(self.episodes(), expected, holds)

    def test_keys_and_filters_on_a_path_of_many_values(self):
        self.sql("DROP TABLE IF EXISTS log; CREATE TABLE log AS SELECT CASE WHEN n % 50 > 0 THEN "
                 "format('%s/u%s/s%s', repeat('site', n % 3 * 20), nullif(n % 701, 0), n % 2) END AS tag, "
                 "to_timestamp(n) AS at, n % 11 AS value FROM generate_series(1, 30000) n")
        key = "nullif(split_part(tag, '/', 2), 'u')"
        self.sql(f"ALTER TABLE log ADD unit text GENERATED ALWAYS AS ({key}) STORED")
        processes = {"x": {"filter": "tag LIKE '%/s0'", "value": "value"}, "hot": {**PEAK, "filter": "tag LIKE '%/s1'"}}
        self.define(processes)
        expected = self.episodes()
        self.assertGreater(len(expected), 700)
        self.define(processes, key=key)
        for memory in "64kB", "4MB":
            self.sql("SET work_mem = %s", memory)
            self.assertEqual(self.episodes(), expected)

    def test_rows_in_descending_runs(self):
        self.fill()
        self.define({"x": {"value": "value"}, "hot": PEAK})
        expected = self.episodes()
        for order in "at DESC", "date_trunc('hour', at), at DESC", "date_trunc('hour', at) DESC, at":
            self.sql(f"WITH gone AS (DELETE FROM log RETURNING *) INSERT INTO log SELECT * FROM gone ORDER BY {order}")
            self.assertEqual(self.episodes(), expected, order)

    def test_a_window_finds_the_keys_in_an_index(self):
        for more in "", "PARTITION BY RANGE (at)":
            self.fill(more)
            self.sql("CREATE INDEX ON log (unit, at); ANALYZE log")
            for processes in {"hot": {"holds": "value > 5"}}, {"x": {"value": "value"}, "hot": PEAK}:
                self.define(processes)
                found = self.episodes(WINDOW)
                self.assertEqual(found, self.episodes(condition="finish IS NULL OR finish > to_timestamp(19800)"))
                self.assertIn("early", [key for key, *_ in found])
                self.assertLess(self.figures(WINDOW)["Rows Read"], 30000)
                self.assertEqual(self.sql("SELECT finding FROM predrel.explain('s') WHERE finding ~ 'bounded'"),
                                 [("bounded",)])

    def test_a_window_with_max_silence_needs_only_the_stamp(self):
        self.fill()
        self.sql("CREATE INDEX ON log (at); ANALYZE log")
        silence = {"max_silence": "10 s"}
        for hot, is_cut in ({**PEAK, **silence}, True), ("x > 5", True), ("x IS NULL", False):
            self.define({"x": {"value": "value", **silence}, "hot": hot})
            self.assertEqual(self.episodes(WINDOW),
                             self.episodes(condition="finish IS NULL OR finish > to_timestamp(19800)"))
            self.assertEqual(self.figures(WINDOW)["Rows Read"] < 30000, is_cut, hot)

    def test_a_gap_that_may_still_be_merged_keeps_a_silent_key_in_the_window(self):
        self.fill()
        self.sql("CREATE INDEX ON log (at); ANALYZE log")
        self.define({"x": {"value": "value", "max_silence": "10 s"}, "hot": {"formula": "x > 5", "merge_gap": "1 day"}})
        found = self.episodes(f"{WINDOW}, as_of => to_timestamp(20000)")
        self.assertIn(("early", None), [(key, finish) for key, _, finish, _ in found])


class Chunks(timescale.OnTimescale, SchemaTest):
    def test_plain_chunks_are_read_directly_beside_compressed_ones(self):
        self.fill()
        self.define({"x": {"value": "value"}, "hot": PEAK})
        expected = self.episodes(), self.episodes(WINDOW)
        self.sql("SELECT create_hypertable('log', by_range('at', interval '2 h'), migrate_data => true);"
                 "ALTER TABLE log SET (timescaledb.compress, timescaledb.compress_segmentby = 'unit');"
                 "CREATE INDEX ON log (unit, at)")
        for count, paths in (1, ["direct", "executor"]), (3, ["executor"]):
            self.sql(f"SELECT compress_chunk(c, true) FROM show_chunks('log') c LIMIT {count}; ANALYZE log")
            self.assertEqual((self.episodes(), self.episodes(WINDOW)), expected)
            self.assertEqual(self.figures()["Read Path"], paths)
            self.assertLess(self.figures(WINDOW)["Rows Read"], 30000)
