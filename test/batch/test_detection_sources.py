"""The same log, read through other types and expressions."""
import collections
import itertools

from oracle import database
from oracle.checks import OracleTest, random_window
from oracle.join import Answer
from oracle.model import Process, Spec
from support.random_specs import MINUTE, PLAIN, Case, Generator, random_case

DAY = 24 * 60 * MINUTE
EXACT = PLAIN.but(unit=DAY, ongoing=0, absence=0.2, merge_gap=0.2, local=True)
RANGE = "CASE WHEN at IS NOT NULL THEN {}, '[]') END"
# A column's type, and its value.
STAMPS = {"tstzrange": RANGE.format("tstzrange(at, finish"),
          "tsrange": RANGE.format("tsrange(at::timestamp, finish::timestamp"),
          "intervalts": "span"}


class Sources(OracleTest):
    def tearDown(self):
        self.sql("RESET ALL")

    def check_stamp(self, case, column_type, value, index):
        database.create_log(self.sql, case.spec)
        database.insert_rows(self.sql, case.rows)
        self.sql(f"ALTER TABLE log ADD stamp {column_type}; UPDATE log SET stamp = {value};"
                 f"CREATE INDEX ON log USING {index} (stamp); SET enable_seqscan = off; SET jit = off")
        database.store_spec(self.sql, case.spec, case.rows, stamp="stamp")
        answer, chooser = Answer(case.spec, case.rows), Generator(case.seed, EXACT).random
        self.check_calls(case, answer, [{}] + [random_window(chooser, case.spec, EXACT, answer.found) for _ in "abcd"])

    def test_ranges(self):
        for seed, stamp in zip(self.seeds(18), itertools.cycle(STAMPS.items())):
            self.check_stamp(random_case(seed, EXACT), *stamp, "gist")

    def test_readings_stamped_with_a_date_or_timestamp(self):
        for seed, column_type in zip(self.seeds(12), itertools.cycle(["date", "timestamp"])):
            self.check_stamp(random_case(seed, EXACT.but(readings=1)), column_type, "at", "btree")

    def test_keys_and_ids_compare_in_their_own_types(self):
        forms = {"numeric": "round({}, (random() * 3)::int)", "float8": "{}", "smallint": "{}",
                 "record": "ROW({}, 'x')"}
        for seed, (kind, form) in zip(self.seeds(16), itertools.cycle(forms.items())):
            generator = Generator(seed, PLAIN.but(keys=1, grid=5, merge_gap=0.2))
            spec = generator.spec()
            spec.key_type = spec.id_type = "integer"
            case = Case(seed, spec, generator.log(spec))
            self.load(case)
            number = "numeric" if kind == "record" else kind
            self.sql("DELETE FROM log WHERE key IS NULL AND process IN (SELECT name FROM predrel.process "
                     "WHERE key IS NOT NULL); UPDATE predrel.process SET id = %s, key = CASE WHEN key IS NOT NULL "
                     "THEN %s END", f"id::{number}", form.format(f"key::{number}"))
            found = collections.defaultdict(list)
            for key, solutions in database.detect(self.sql, maybe=True).items():
                found[key and str(int(float(key.strip("(,x)"))))] += solutions
            self.assertSame(dict(found), Answer(spec, case.rows).select(maybe=True), case, kind)

    def test_a_comparison_with_a_constant_agrees_with_sql(self):
        values = {"smallint": "-3, 0, 1, 2", "integer": "-3, 0, 1, 2", "bigint": "-3, 0, 1, 4294967297",
                  "real": "'-inf', '-0', 0.1, 1, 'inf', 'nan'", "float8": "'-inf', '-0', 0.1, 1, 'inf', 'nan'",
                  "numeric": "'-inf', -1e30, 0, 0.1, 0.10000000000000000001, 1.00, 4294967297, 'inf', 'nan'"}
        constants = ["0", "1", "0.1", "0.1::real", "4294967297"]
        for column_type, items in values.items():
            self.sql(f"""DROP TABLE IF EXISTS level; CREATE TABLE level AS
                         SELECT row_number() OVER () AS id, 'epoch'::timestamptz AS at, value
                         FROM unnest(ARRAY[{items}, NULL]::{column_type}[]) value""")
            database.store_spec(self.sql, Spec([Process("a")]), [], table="level")
            for sign, constant in itertools.product(["<", "<=", "=", "<>", ">=", ">"], constants):
                test = f"value {sign} {constant}"
                self.sql("UPDATE predrel.process SET filter = NULL, key = 'id', holds = %s", test)
                self.assertEqual(self.sql("SELECT key::bigint FROM predrel.intervals('random', 'a') ORDER BY 1"),
                                 self.sql(f"SELECT id FROM level WHERE {test} AND value::text <> 'NaN' ORDER BY 1"),
                                 f"{column_type} {test}")

    def test_two_processes_may_use_the_same_rows(self):
        for seed in self.seeds(15):
            generator = Generator(seed, PLAIN.but(readings=0, processes=(2, 3), pick=0.2, absence=0.2))
            spec = generator.spec()
            rows = generator.stream(spec, spec.processes[0], generator.keys(spec)[0], 6, 0, 12)
            case = Case(seed, spec, [row._replace(process=process.name) for row in rows for process in spec.processes])
            self.load(case)
            self.sql("DELETE FROM log WHERE process <> %s; UPDATE predrel.process SET filter = NULL", rows[0].process)
            self.check_calls(case, Answer(spec, case.rows), [dict(maybe=True), dict(mode="each")])
