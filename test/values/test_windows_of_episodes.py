"""A window gives the rows of the whole answer that share time with it, and reads less."""
import contextlib
import json
import random

from oracle.values import cases
from oracle.values.formula import timestamp
from support import harness
from values.test_random_formulas import RandomSpecs

COLUMNS = "key, span::text, spans::text, slots::text, verdict"
COPIES = 40


class WindowsOfEpisodes(RandomSpecs):
    def lengthen_log(self, chance):
        """Copies of parts of it, with pauses, so that it is far longer than the slack of a cut."""
        self.sql("""SELECT setseed(%s);
                    INSERT INTO log SELECT process, key, stamp + later, finish + later, holds, value, label,
                        id + 1000 * n
                    FROM (SELECT n, (n * 24 + n / 8 * 90) * interval '1 s' FROM generate_series(1, %s) n) c(n, later),
                        log
                    WHERE random() < 0.8 AND (finish IS NOT NULL OR value IS NOT NULL OR random() < 0.3);
                    CREATE INDEX ON log (stamp); SET enable_seqscan = off; SET jit = off""", chance.random(), COPIES)

    def check_window(self, case, chance, now):
        is_keyed = any(map(case.spec.is_keyed, case.spec.members()))
        since = now + chance.randint(-60, 20) if now and chance.random() < 0.4 else chance.randint(0, 1450)
        arguments = dict(since=timestamp(since),
                         until=chance.choice([None, timestamp(since + chance.randint(1, 60))]),
                         keys=["9", "10", "77"] if is_keyed and chance.random() < 0.7 else None,
                         as_of=chance.choice([None, None, timestamp(since + chance.randint(0, 300))]),
                         mode=chance.choice(["all"] * 5 + ["each"]), maybe=chance.random() < 0.2)
        call = "predrel.episodes('s', %(since)s, %(until)s, %(keys)s, NULL, %(mode)s, %(as_of)s, %(maybe)s)"
        whole = call.replace("%(since)s, %(until)s, %(keys)s", "NULL, NULL, NULL")
        self.sql.cursor.execute(f"SELECT {COLUMNS} FROM {call}", arguments)
        found = sorted(self.sql.cursor.fetchall())
        self.sql.cursor.execute(f"""
            WITH whole AS MATERIALIZED (SELECT * FROM {whole}) SELECT {COLUMNS} FROM whole
            WHERE start < coalesce(%(until)s::timestamptz, 'infinity')
              AND (predrel.end_latest(span) > %(since)s OR start = %(since)s)
              AND (key = ANY (%(keys)s::text[]) OR %(keys)s::text[] IS NULL)""", arguments)
        self.assertEqual(found, sorted(self.sql.cursor.fetchall()), f"{arguments}; {self.context}")
        return len(found)

    def check(self, features, count):
        rows = 0
        for case, chance in self.cases(features.but(ids=1, ongoing=0.01, within=1), count):
            self.lengthen_log(chance)
            if case.spec.clauses:
                self.sql("UPDATE predrel.spec SET within = coalesce(within, '20 s')")
            # The log is over, or current, or has rows in the future.
            now = chance.choice([None, None, 1500, chance.randint(500, 1450)])
            with self.at_second(case, now) if now else contextlib.nullcontext():
                rows += sum(self.check_window(case, chance, now) for _ in range(5))
        self.assertGreater(rows, count)

    def test_functions(self):
        self.check(cases.WITH_FUNCTIONS, 40)

    def test_steps_and_measures(self):
        self.check(cases.WITH_MEASURES.but(cooldown=0.03), 80)

    def test_sensors_that_fall_silent(self):
        self.check(cases.EVERYTHING.but(cooldown=0, max_silence=1.0), 50)

    def test_patterns(self):
        self.check(cases.EVERYTHING.but(cooldown=0.03), 50)


class WindowsOfPlainSpecs(harness.DatabaseTest):
    def test_with_episodes_that_last_far_past_the_window(self):
        """Rows come 10 s apart, and states last from seconds to hours."""
        self.sql("""SELECT setseed(0.5); SET enable_seqscan = off; SET jit = off;
                    CREATE TABLE log AS SELECT p, k, to_timestamp(n * 10 + random() * 9) AS at,
                        sin(n / 40.0 + k + ascii(p)) + random() * (1 + sin(n / 100.0)) / 2 AS v
                    FROM generate_series(1, 1500) n, unnest('{a,b}'::text[]) p, generate_series(1, 2) k;
                    CREATE INDEX ON log (at)""")
        chance = random.Random(1)
        rows = 0
        for pattern in ("a intersects b", "a precedes b gap <= '3 min'", "no b preceded_by a gap <= '2 min'",
                        "a precedes first b? gap <= '5 min'", "a any last b lag between '0 s' and '4 min'"):
            for steps in {}, {"merge_gap": "30 s", "min_duration": "1 min"}, {"clock_error": "4 s"}:
                processes = {name: {"filter": f"p = '{name}'", "holds": "v > 0.5", **steps} for name in "ab"}
                self.sql("SELECT predrel.define('s', %s)", json.dumps(
                    dict(source="log", stamp="at", key="k", pattern=pattern, processes=processes)))
                self.sql("DROP TABLE IF EXISTS whole; CREATE TABLE whole AS SELECT * FROM predrel.episodes('s', "
                         "maybe => true)")
                for _ in range(8 * harness.ROUNDS):
                    since = chance.randint(0, 15000)
                    window = timestamp(since), timestamp(since + chance.randint(1, 200))
                    found = sorted(self.sql(f"SELECT {COLUMNS} FROM predrel.episodes('s', %s, %s, %s, maybe => true)",
                                            *window, chance.choice([None, ["1", "2"]])))
                    wanted = self.sql(f"SELECT {COLUMNS} FROM whole WHERE coalesce(finish, 'infinity') > %s AND start "
                                      "< %s", *window)
                    self.assertEqual(found, sorted(wanted), (pattern, steps, window))
                    rows += len(found)
        self.assertGreater(rows, 50)


class ReadingLess(harness.DatabaseTest):
    def rows_read(self, sql):
        self.sql("BEGIN")
        count = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'trend'"
        before = self.sql.value(count)
        found = self.sql(sql)
        after = self.sql.value(count)
        self.sql("COMMIT")
        return found, after - before

    def test_an_hour_of_a_long_log(self):
        self.sql("""CREATE TABLE trend AS SELECT unit, to_timestamp(60 * n) AS at, sin(n / 7.0 + unit) AS v
                    FROM generate_series(1, 20000) n, generate_series(1, 2) unit;
                    CREATE INDEX ON trend (at); ANALYZE trend""")
        processes = {"formula": {"x": {"value": "v"}, "high": {"formula": "avg(x, '5 min') > prev(x)",
                                                               "measures": {"peak": "max(x)"}}},
                     "hours": {"x": {"value": "v"}, "hour": {"formula": "x IS NOT NULL", "split_by": "period('1 hour')",
                                                             "measures": {"mean": "time_avg(x)"}}},
                     "plain": {"high": {"holds": "v > 0"}}}
        window = "to_timestamp(600000), to_timestamp(603600)"
        for name, definition in processes.items():
            with self.subTest(name):
                self.sql("SELECT predrel.define(%s, %s)", name, json.dumps(dict(source="trend", stamp="at", key="unit",
                                                                                processes=definition)))
                call = f"SELECT {COLUMNS} FROM predrel.episodes('{name}', {window}, '{{1}}')"
                found, read = self.rows_read(call)
                whole = call.replace(window, "NULL, NULL")
                self.assertEqual(found, self.sql(f"{whole} WHERE span && intervalts({window})"))
                self.assertTrue(0 < len(found) and 0 < read < 2000, (len(found), read))
