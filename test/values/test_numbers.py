"""Reals, numerics and local times take short cuts, which must give what PostgreSQL's own casts give."""
import json
import random

from support import harness

MATCH = "predrel.match_episodes('x', 'SELECT at AS stamp, x FROM log')"


class Numbers(harness.DatabaseTest):
    def fill(self, seed, column):
        self.sql(f"""SELECT setseed({seed % 100 / 100}); DROP TABLE IF EXISTS log;
                     CREATE TABLE log AS SELECT to_timestamp(n) AS at, {column} FROM generate_series(1, 20000) n""")

    def assertReadAsPrinted(self, kind):
        self.assertEqual(self.sql(f"""SELECT x::text, slots['x']['value'] FROM log LEFT JOIN {MATCH} ON start = at
                                      WHERE slots['x']['value']::{kind} IS DISTINCT FROM x::text::{kind}"""), [])

    def test_a_real_is_the_decimal_that_it_prints_as(self):
        for seed in harness.seeds(2):
            self.fill(seed, """(CASE n % 3 WHEN 0 THEN (random() - 0.5) * 10 ^ (random() * 40 - 25)
                                           WHEN 1 THEN round((random() * 1000)::numeric, n % 5)
                                           ELSE 2 ^ (n % 160 - 80) END)::real AS x""")
            self.assertReadAsPrinted("float8")

    def test_a_numeric_of_15_digits_is_itself(self):
        for seed in harness.seeds(2):
            self.fill(seed, "(trunc((random() - 0.5) * 10 ^ (n % 16))::int8 || 'e' || n % 61 - 35)::numeric AS x")
            self.assertReadAsPrinted("numeric")

    def test_arithmetic_on_numerics_is_that_of_sql(self):
        """The values have few digits, so that the sides are often equal."""
        formulas = ("x + y >= z", "x - y = z", "1000.1 + x - 1000 - y >= z + 0.1", "x * y <= z", "x * 3 = y + z",
                    "x / 4 >= y - z", "abs(x - y) > z", "x * y / 2 = z", "-x + 0.3 < y * z")
        for seed in harness.seeds(2):
            self.fill(seed, ", ".join(f"round((random() * 2 - 0.5)::numeric, 1) AS {name}" for name in "xyz"))
            for formula in formulas:
                found = self.sql("SELECT start FROM predrel.match_episodes('u', %s, options => %s)",
                                 "SELECT at AS stamp, x, y, z FROM log",
                                 json.dumps({"u": formula, **{name: {"interpolation": "none"} for name in "xyz"}}))
                self.assertEqual(found, self.sql(f"SELECT at FROM log WHERE {formula} ORDER BY at"), formula)
                self.assertTrue(found, formula)

    def test_a_local_time_is_where_the_cast_puts_it(self):
        self.addCleanup(self.sql, "RESET TimeZone")
        for seed in harness.seeds(8):
            zone = random.Random(seed).choice(["UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe"])
            self.sql("SELECT set_config('TimeZone', %s, false)", zone)
            self.fill(seed, "timestamp '2017-01-01' + (n + random() * 3) * interval '47 min' AS local")
            skipped = self.sql("""WITH gone AS (DELETE FROM log WHERE local::timestamptz::timestamp <> local
                                                RETURNING local) SELECT local FROM gone""")
            call = "SELECT start FROM predrel.match_episodes('e', $$SELECT 'e' AS process, local AS stamp FROM log$$)"
            del self.sql.notices[:]
            self.assertEqual(self.sql(call), self.sql("SELECT local::timestamptz FROM log ORDER BY 1"), zone)
            repeats = self.sql.value("""SELECT bool_or((local::timestamptz - shift)::timestamp = local)
                                        FROM log, unnest('{30 min, 1 h}'::interval[]) shift""")
            self.assertEqual(len(self.sql.notices), int(repeats), zone)
            for local, in skipped:
                self.sql("UPDATE log SET local = %s WHERE at = to_timestamp(1)", local)
                with self.assertFails("22008", "does not exist"):
                    self.sql(call)
