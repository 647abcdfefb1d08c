"""A refresh after old rows were purged neither invents, repeats nor orphans a solution."""
from support.fire import FireTest, live_starts, write
from support.live_run import ROWS, Run
from oracle import database
from oracle.checks import OracleTest
from oracle.text import time_text
from support.random_specs import OPTIONS, PLAIN, random_case


class Retention(FireTest):
    def purge(self, before, table="reading"):
        self.sql(f"DELETE FROM {table} WHERE at < to_timestamp({before})")
        return self.sql.value("SELECT predrel.refresh('fire')")

    def live(self):
        return self.sql("SELECT solution_id, extract(epoch FROM predrel.start_earliest(span))::int, "
                        "extract(epoch FROM nullif(predrel.end_latest(span), 'infinity'))::int FROM predrel_live.fire")

    def test_an_open_interval_keeps_its_start(self):
        self.sql("UPDATE predrel.spec SET pattern = 'hot'; DELETE FROM predrel.process WHERE name = 'smoky'")
        self.monitor()
        write(self.sql, "lab temp 0 1; lab temp 10 1")
        self.assertEqual([self.purge(5), self.purge(5), self.purge(15)], [0, 0, 0])
        write(self.sql, "lab temp 20 0")
        self.assertEqual(self.live(), [(1, 0, 20)])

    def test_what_is_left_of_a_solution_is_not_a_new_one(self):
        self.monitor()
        write(self.sql, "lab temp 0 1; lab temp 10 1; lab temp 20 0; lab smoke 12 1; lab smoke 25 0")
        self.assertEqual((self.purge(5), self.live()), (0, [(1, 0, 25)]))

    def test_nor_is_it_after_an_edit(self):
        self.monitor()
        write(self.sql, "lab temp 0 1; lab temp 10 1; lab temp 20 0; lab smoke 12 1; lab smoke 25 0;"
                        "hall temp 0 1; hall smoke 0 1; hall temp 10 1; hall smoke 10 1")
        self.sql("UPDATE predrel.process SET holds = 'value > 0.6'")
        self.assertEqual(self.purge(5), 0)
        write(self.sql, "hall temp 30 0; hall smoke 30 0")
        self.assertCountEqual(self.live(), [(1, 10, 30), (2, 0, 25)])

    def check_a_purged_badge(self, badges):
        self.sql(f"""UPDATE predrel.spec SET pattern = $$no hot precedes smoky gap <= '10 s'$$;
                     UPDATE predrel.process SET holds = NULL, source = CASE name WHEN 'hot' THEN '{badges}' ELSE
                         source END""")
        self.monitor()
        write(self.sql, "lab temp 0 1", badges)
        write(self.sql, "lab smoke 6 1")
        for time in 6, 100:
            self.assertEqual(self.purge(5, badges), 0)
            self.sql("SELECT predrel.advance('fire', to_timestamp(%s))", time)
        self.assertEqual((self.purge(5, badges), live_starts(self.sql)), (0, []))
        self.assertIn("1 solution was not added", self.sql.notices[-1])
        write(self.sql, "lab smoke 200 1")
        self.assertEqual(self.sql.value("SELECT predrel.advance('fire', to_timestamp(200))"), 1)

    def test_a_purged_row_is_not_an_absence(self):
        self.check_a_purged_badge("reading")

    def test_nor_in_a_source_of_its_own(self):
        self.sql("CREATE TABLE badge (LIKE reading)")
        self.check_a_purged_badge("badge")

    def test_a_purged_ongoing_row_leaves_no_open_solution(self):
        self.sql("""UPDATE predrel.spec SET pattern = 'hot'; DELETE FROM predrel.process WHERE name = 'smoky';
                    UPDATE predrel.process SET holds = NULL, finish = 'to_timestamp(nullif(value, 0))'""")
        self.monitor()
        write(self.sql, "lab temp 0 0; lab temp 1 2; lab temp 10 11")
        self.assertEqual((self.purge(5), sorted(self.live())), (0, [(1, 1, 2), (2, 10, 11)]))


class Corrections(FireTest):
    """What a purge does not explain is a correction."""

    def start(self, *writes):
        self.sql("UPDATE predrel.spec SET pattern = 'hot'; DELETE FROM predrel.process WHERE name = 'smoky'")
        self.monitor()
        for text in writes:
            write(self.sql, text)

    def assertRefreshGives(self, *solutions):
        """A second refresh has no missed rows to go by."""
        for _ in range(2):
            self.sql("SELECT predrel.refresh('fire')")
            self.assertCountEqual(self.sql("""SELECT key, extract(epoch FROM predrel.start_earliest(span))::int,
                extract(epoch FROM predrel.end_latest(span))::int FROM predrel_live.fire"""), solutions)
            self.assertEqual(self.status("stale"), (False,))

    def test_a_late_row_splits_an_interval_with_a_purged_start(self):
        self.start("lab temp 0 1; lab temp 10 1; lab temp 20 1; lab temp 30 1; lab temp 40 0", "lab temp 15 0")
        self.sql("DELETE FROM reading WHERE at = 'epoch'")
        self.assertRefreshGives(("lab", 0, 15), ("lab", 20, 40))

    def test_an_update_joins_one_to_the_next(self):
        self.start("lab temp 0 1; lab temp 10 1; lab temp 20 0; lab temp 30 1; lab temp 40 0")
        self.sql("DELETE FROM reading WHERE at = 'epoch'; UPDATE reading SET value = 1 WHERE at = to_timestamp(20)")
        self.assertRefreshGives(("lab", 0, 40))

    def test_a_late_row_undoes_one(self):
        self.sql("UPDATE predrel.process SET min_duration = '30 s'")
        self.start("lab temp 0 1; lab temp 10 1; lab temp 40 0; lab temp 50 0", "lab temp 15 0")
        self.sql("DELETE FROM reading WHERE at = 'epoch'")
        self.assertRefreshGives()

    def test_an_update_of_the_oldest_row_is_no_purge(self):
        self.start("lab temp 0 1; lab temp 20 0")
        self.sql("UPDATE reading SET at = to_timestamp(10) WHERE at = 'epoch'")
        self.assertRefreshGives(("lab", 10, 20))

    def test_nor_does_it_hide_one(self):
        self.start("lab temp 0 0; lab temp 5 1; lab temp 6 0; lab temp 20 0")
        self.sql("UPDATE reading SET at = to_timestamp(1) WHERE at = 'epoch'")
        self.sql("DELETE FROM reading WHERE at < to_timestamp(20)")
        self.assertRefreshGives(("lab", 5, 6))

    def test_an_edit_is_no_purge(self):
        self.start("lab temp 0 1; lab temp 10 0; hall temp 20 1; hall temp 30 0")
        self.sql("UPDATE predrel.process SET filter = $$room <> 'lab'$$")
        self.assertRefreshGives(("hall", 20, 30))
        self.sql("UPDATE predrel.process SET stamp = $$at + '1 h'$$")
        self.assertRefreshGives(("hall", 3620, 3630))

    def test_an_edit_can_make_an_absence(self):
        self.sql("""UPDATE predrel.spec SET pattern = $$no hot precedes smoky gap <= '10 s'$$;
                    UPDATE predrel.process SET holds = NULL""")
        self.monitor()
        write(self.sql, "lab temp 0 0; lab smoke 5 1")
        self.assertLiveEqualsBatch(100, 0)
        self.sql("UPDATE predrel.process SET filter = filter || ' and value > 0'")
        self.assertRefreshGives(("lab", 5, 5))

    def test_a_late_row_is_not_what_a_purge_has_left(self):
        self.start("lab temp 0 0; lab temp 100 0; hall temp 5000 0", "hall temp 4000 1")
        self.sql("DELETE FROM reading WHERE at = 'epoch'")
        self.assertRefreshGives(("hall", 4000, 5000))

    def test_an_emptied_source_can_begin_again(self):
        self.start("lab temp 0 1; lab temp 10 0")
        self.sql("TRUNCATE reading")
        self.assertRefreshGives(("lab", 0, 10))
        write(self.sql, "lab temp 2 1; lab temp 8 0")
        self.assertRefreshGives(("lab", 0, 10), ("lab", 2, 8))


class PurgedRun(Run):
    """The oldest rows move to another table, which only the judge still reads."""
    judge = "whole"

    def start(self, events):
        super().start(events)
        self.sql("DROP TABLE IF EXISTS purged; CREATE TABLE purged (LIKE log);"
                 "CREATE VIEW whole AS TABLE log UNION ALL TABLE purged")
        database.store_spec(self.sql, self.spec, [event.row for event in events], "whole", "whole", self.mode,
                            self.stamp)

    def check_equal_to_batch(self, time):
        super().check_equal_to_batch(time)
        self.sql("""WITH old AS (DELETE FROM log WHERE at < %s AND at < ALL (SELECT at FROM log WHERE
                    predrel.is_ongoing(span))
                                 RETURNING *) INSERT INTO purged TABLE old""", time_text(self.random.randint(0, time)))
        self.test.assertEqual(self.sql.value("SELECT predrel.refresh('random')"), 0, self)
        self.test.assertCountEqual(self.sql(f"{ROWS}, solution_id FROM predrel_live.random"),
                                   [(*row, solution_id) for solution_id, row in self.live.items()],
                                   f"purged to {self.sql('SELECT max(at)::text FROM purged')} at {time}\n{self}")


class RandomRetention(OracleTest):
    def check(self, count, features):
        self.sql("ROLLBACK")
        self.assertOftenFruitful([PurgedRun(self, random_case(seed, features), features).deliver(features)
                                  for seed in self.seeds(count)], 0.2)

    def test_purged_relations(self):
        self.check(50, PLAIN.but(keys=0.5))

    def test_purged_options(self):
        self.check(80, OPTIONS.but(keys=0.5, local=True))
