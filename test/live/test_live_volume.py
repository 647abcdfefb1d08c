"""Long logs in large transactions: the same answer as batch, from a state that does not grow."""
import random

import psycopg2

from support.fire import FireTest
from oracle import database
from oracle.checks import OracleTest
from oracle.text import duration_text, time_text
from oracle.times import INFINITY
from support.random_specs import EVERYTHING, OPTIONS, random_case

DIFFERENCES = f"""
    SELECT solution, sum(side) FROM (
        SELECT ROW({database.SOLUTION_COLUMNS})::text, 1 FROM predrel_live.random UNION ALL
        SELECT ROW({database.SOLUTION_COLUMNS})::text, -1 FROM predrel.detect('random', as_of => %s)) s(solution, side)
    GROUP BY solution HAVING sum(side) <> 0 LIMIT 3"""
# The tracker searches in steps of 2048 intervals.
ROWS_PER_TRANSACTION = 6000
PERIOD = 60


def shifted(row, distance):
    return row._replace(span=type(row.span)(*(t + distance if abs(t) < INFINITY else t for t in row.span)))


class RepeatingLogs(OracleTest):
    def has_long_interval(self, case, length):
        """What happens during an interval is kept while it lasts, even if it may end up too few to count."""
        self.sql("BEGIN; UPDATE predrel.process SET min_count = DEFAULT")
        found = [self.sql("SELECT 1 FROM predrel.intervals('random', %s) "
                          "WHERE predrel.duration(span) > %s OR predrel.is_ongoing(span) AND %s LIMIT 1",
                          process.name, duration_text(length), not process.readings)
                 for process in case.spec.processes]
        self.sql("ROLLBACK")
        return any(found)

    def deliver(self, case, features):
        """Repeats the case's rows. Only those of one repetition stay ongoing, or every solution would use them."""
        chooser = random.Random(case.seed)
        mode = chooser.choice(["all", "all", "each"])
        rows = [row for row in case.rows if row.span]
        period = PERIOD * features.unit
        count = ROWS_PER_TRANSACTION // len(rows)
        with_ongoing = chooser.choice([None, count * 3 - 2, count * 2 + 1, count // 2])
        self.sql("DELETE FROM predrel.spec; DROP TABLE IF EXISTS predrel_live.random")
        database.create_log(self.sql, case.spec)
        database.store_spec(self.sql, case.spec, case.rows, mode=mode)
        del self.sql.notices[:]
        try:
            self.sql("SELECT predrel.monitor('random')")
        except psycopg2.Error as error:
            self.assertRegex(str(error), "never settles|can never hold|only processes without a key", case)
            return None
        is_bounded = "may keep growing" not in "".join(self.sql.notices)

        sizes = []
        for first in range(0, 3 * count, count):
            database.insert_rows(self.sql, [shifted(row, n * period) for n in range(first, first + count)
                                            for row in rows if n == with_ongoing or not row.span.is_ongoing])
            time = time_text((first + count) * period - 1)
            self.sql("SELECT predrel.advance('random', %s)", time)
            sizes.append(self.sql.value("SELECT state_bytes FROM predrel.status"))
        self.assertEqual(self.sql(DIFFERENCES, time), [], (mode, with_ongoing, case))
        self.assertEqual(self.sql("TABLE predrel.missed"), [], case)
        if is_bounded and not self.has_long_interval(case, 2 * period):
            self.assertLess(sizes[-1], 1.5 * sizes[0] + 100, (mode, sizes, case))
        return self.sql.value("SELECT count(*) FROM predrel_live.random")

    def check(self, count, features):
        self.assertOftenFruitful([self.deliver(random_case(seed, features), features) for seed in self.seeds(count)])

    def test_options(self):
        self.check(15, OPTIONS.but(local=True, keys=0.15, nulls=0))

    def test_everything(self):
        self.check(15, EVERYTHING.but(local=True, unit=2, keys=0.15, nulls=0))


class Memory(FireTest):
    def test_advance_passes_over_many_cleared_keys(self):
        self.monitor()
        for time in range(0, 40, 4):
            self.sql("INSERT INTO reading SELECT (i * 7 + %s) %% 3001, s, to_timestamp(%s + t), 1 - t FROM "
                     "generate_series(1, 1000) i, generate_series(0, 1) t, unnest('{temp,smoke}'::text[]) s",
                     time, time)
            self.sql("SELECT predrel.advance('fire', to_timestamp(%s))", time + 2)
        self.assertLiveEqualsBatch(40, 10000)
        self.assertEqual(self.status("keys"), (0,))

    def used(self):
        return self.admin.value("SELECT sum(total_bytes) FROM pg_backend_memory_contexts")

    def test_a_backend_does_not_grow(self):
        self.sql("""UPDATE predrel.process SET id = 'sensor || value', key = 'lower(room)';
                    CREATE PROCEDURE fill(first integer, count integer) LANGUAGE plpgsql AS $$BEGIN
                        FOR i IN first .. first + count - 1 LOOP
                            INSERT INTO reading
                            SELECT 'lab', s, to_timestamp(i), i % 2 FROM unnest('{temp,smoke}'::text[]) s;
                            COMMIT;
                        END LOOP; END$$""")
        self.monitor()
        self.admin("CALL fill(0, 100)")
        before = self.used()
        self.admin("CALL fill(100, 3000)")
        self.assertLess(self.used(), before + 100000)
        self.admin("BEGIN; SET LOCAL work_mem = '64kB'")
        self.admin("INSERT INTO reading SELECT i % 20000, 'temp', to_timestamp(i), 0 "
                   "FROM generate_series(4000, 300000) i")
        during = self.used()
        self.admin("COMMIT")
        self.assertLess(during, before + 2000000)
        self.assertLiveEqualsBatch(300000, 1550)
