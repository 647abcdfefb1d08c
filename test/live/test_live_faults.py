"""Bad input and changed surroundings: the write succeeds, and nothing goes missing silently."""
from support.fire import FireTest, live_starts, write


class LiveFaults(FireTest):
    def test_late_rows(self):
        self.monitor("lateness => '2 s'")
        write(self.sql, "lab temp 8 0; lab temp 10 1; lab smoke 1 1")
        write(self.sql, "lab temp 9 0; lab smoke 2 1")
        self.assertEqual(self.status("stale"), (False,))
        write(self.sql, "lab temp 7 1; lab temp 8 1")
        self.assertWarned("missed 2 rows")
        self.sql("SELECT predrel.advance('fire', to_timestamp(20))")
        write(self.sql, "hall temp 20 1")
        self.assertEqual(self.missed(),
                         [("late", "hot", "lab", 7), ("late", "hot", "lab", 8), ("late", "hot", "hall", 20)])
        self.assertRefreshCures(2)

    def test_a_late_shared_row_is_listed_once(self):
        self.sql("UPDATE predrel.process SET key = NULL WHERE name = 'hot'")
        self.monitor()
        write(self.sql, "x temp 5 0; lab smoke 1 1; hall smoke 1 1")
        write(self.sql, "x temp 4 1")
        self.assertEqual(self.missed(), [("late", "hot", None, 4)])
        self.assertRefreshCures(2)

    def test_a_row_that_cannot_be_evaluated(self):
        self.sql("UPDATE predrel.process SET holds = '1 / value > 0.5'")
        self.monitor()
        write(self.sql, "lab temp 1 1; hall temp 1 0; lab smoke 1 1")
        self.assertWarned("division by zero, for the row with")
        self.assertEqual((self.missed(), live_starts(self.sql)), ([("error", "hot", None, None)], [("lab", [1, 1])]))
        with self.assertFails("22012"):
            self.sql("SELECT predrel.refresh('fire')")
        self.sql("DELETE FROM reading WHERE value = 0")
        self.assertRefreshCures(1)

    def test_nulls_are_skipped_with_a_notice(self):
        self.monitor()
        self.sql("INSERT INTO reading VALUES ('lab', 'temp', now(), NULL), (NULL, 'temp', now(), 1)")
        self.assertIn("skipped 2 rows", self.sql.notices[-1])
        self.assertEqual(self.status("stale"), (False,))

    def test_updates_of_the_past(self):
        self.monitor()
        write(self.sql, "lab temp 1 1; lab smoke 1 1; lab door 1 1")
        self.sql("UPDATE reading SET value = 2; UPDATE reading SET value = 0 WHERE sensor = 'door'")
        self.assertEqual(self.missed(), [])
        self.sql("UPDATE reading SET value = 0 WHERE sensor = 'temp'")
        self.sql("UPDATE reading SET sensor = 'door' WHERE sensor = 'smoke'")
        self.assertWarned("An UPDATE")
        self.assertEqual(self.missed(), [("updated", "hot", "lab", 1), ("updated", "smoky", "lab", 1)])
        self.assertRefreshCures(0)

    def test_a_late_finish_and_one_before_its_start(self):
        self.sql("ALTER TABLE reading ADD t1 timestamptz; UPDATE predrel.process SET holds = NULL, finish = 't1'")
        self.monitor()
        write(self.sql, "lab temp 1 1; lab temp 9 1")
        self.sql("UPDATE reading SET t1 = to_timestamp(5)")
        self.assertEqual(self.missed(), [("error", "hot", None, None), ("late", "hot", "lab", 1)])

    def test_an_edited_spec_goes_on_as_it_was(self):
        self.monitor()
        self.sql("UPDATE predrel.process SET holds = 'value > 5'")
        self.assertWarned("was edited")
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.assertEqual((len(live_starts(self.sql)), self.missed()), (1, [("spec edited", None, None, None)]))
        self.sql("SELECT predrel.refresh('fire')")
        self.assertEqual(self.sql("SELECT finish IS NULL, stale FROM predrel_live.fire, predrel.status"),
                         [(False, False)])
        with self.assertFails("55006", "while it has a monitor"):
            self.sql("UPDATE predrel.spec SET name = 'blaze'")
        self.sql("DELETE FROM predrel.spec")
        self.assertEqual(self.sql("SELECT 1 FROM predrel.status"), [])

    def test_changes_around_a_monitor(self):
        self.monitor()
        for time, (change, cure) in enumerate([
                ("ALTER TABLE reading RENAME value TO v; ALTER TABLE reading ADD value text",
                 "ALTER TABLE reading DROP value; ALTER TABLE reading RENAME v TO value"),
                ("ALTER TABLE reading ALTER room TYPE int USING room::int", ""),
                ("DROP TABLE predrel_live.fire", ""),
                ("ALTER TABLE reading DISABLE TRIGGER USER", "")], 1):
            self.sql(change)
            write(self.sql, f"{time} temp {time} 1; {time} smoke {time} 1")
            self.sql(f"{cure}; UPDATE reading SET value = 1 WHERE value IS NULL")
            self.assertEqual(self.status("stale"), (True,), change)
            self.sql("SELECT predrel.refresh('fire')")
            self.assertEqual((len(live_starts(self.sql)), self.status("stale")), (time, (False,)), change)

    def test_commands_that_change_the_past_without_a_trigger(self):
        self.sql("""CREATE TYPE place AS ENUM ('lab', 'hall');
                    CREATE TABLE parted (room place, sensor text, at timestamptz, value float8)
                        PARTITION BY LIST (room);
                    CREATE TABLE hall (LIKE parted); CREATE TABLE lab (LIKE parted);
                    UPDATE predrel.process SET source = 'parted'""")
        write(self.sql, "lab temp 1 1; lab smoke 1 1", "lab")
        self.monitor()
        self.sql("ALTER TABLE parted ATTACH PARTITION hall DEFAULT; ALTER TABLE lab SET (fillfactor = 90)")
        self.assertEqual(self.status("stale"), (False,))
        for change, count in [("TABLE parted ATTACH PARTITION lab FOR VALUES IN ('lab')", 1),
                              ("TYPE place RENAME VALUE 'lab' TO 'laboratory'", 1),
                              ("TABLE parted ALTER value TYPE float8 USING value / 10", 0)]:
            self.sql(f"ALTER {change}")
            self.assertWarned("is stale")
            self.assertEqual(self.missed(), [("altered", None, None, None)])
            self.assertRefreshCures(count)

    def test_a_source_that_is_renamed_or_dropped(self):
        self.monitor()
        self.sql("BEGIN")
        write(self.sql, "lab temp 1 1")
        self.sql("ALTER TABLE reading RENAME TO log; ALTER TABLE log ADD note text")
        write(self.sql, "lab smoke 1 1", "log")
        self.sql("COMMIT")
        self.assertLiveEqualsBatch(1, 1)
        self.sql("BEGIN")
        write(self.sql, "lab smoke 2 0", "log")
        self.sql("DROP TABLE log; COMMIT")
        with self.assertFails("42P01", "public.log"):
            self.sql("SELECT predrel.refresh('fire')")
        self.sql("SELECT predrel.unmonitor('fire')")

    def test_what_cannot_be_monitored(self):
        self.sql("CREATE VIEW shown AS TABLE reading;"
                 "CREATE TABLE base (LIKE reading); CREATE TABLE heir () INHERITS (base)")
        for change, reason in [
                ("process SET source = 'shown'", "is a view"), ("process SET source = 'base'", "inherit"),
                ("process SET holds = 'value > random()'", "volatile"),
                ("process SET holds = 'value > (SELECT 1)'", "subquery"),
                ("process SET id = 'ctid'", "system column"), ("process SET key = 'to_jsonb(room)'", "type jsonb"),
                ("spec SET pattern = 'no smoky after hot'", 'absence of "smoky" never settles'),
                ("spec SET pattern = 'hot precedes last smoky'", 'pick of "smoky" never settles')]:
            self.sql(f"BEGIN; UPDATE predrel.{change}")
            with self.assertFails("0A000", reason):
                self.monitor()
            self.sql("ROLLBACK")

    def test_bad_calls(self):
        for call, state, text in [
                ("monitor('fyre')", "42704", 'Did you mean "fire"'), ("monitor(NULL)", "22004", "spec"),
                ("monitor('fire', '-1 s')", "22023", "lateness"), ("monitor('fire', skew => '1 mon')", "22023", "skew"),
                ("drain('fire')", "55000", "has no monitor"), ("refresh('fire')", "55000", "has no monitor"),
                ("unmonitor('fire')", "55000", "has no monitor"), ("advance('fire', 'infinity')", "22023", "finite"),
                ("monitor('fire'), predrel.monitor('fire')", "42710", "already has a monitor"),
                ("monitor('fire'), predrel.feed('fire', 'hot', now())", "55000", "triggers => false")]:
            with self.assertFails(state, text):
                self.sql(f"SELECT predrel.{call}")
        with self.assertFails("25000", "READ COMMITTED"):
            self.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT predrel.monitor('fire')")

    def test_a_monitor_cannot_call_itself(self):
        self.monitor()
        self.sql("""CREATE FUNCTION again() RETURNS trigger LANGUAGE plpgsql AS
                        $$BEGIN PERFORM predrel.drain('fire'); RETURN NULL; END$$;
                    CREATE TRIGGER again AFTER INSERT ON predrel_live.fire EXECUTE FUNCTION again()""")
        with self.assertFails("55006", "its own work"):
            write(self.sql, "lab temp 1 1; lab smoke 1 1")

    def test_damaged_state_costs_only_its_key_until_refresh(self):
        self.monitor()
        write(self.sql, "lab temp 1 1")
        self.admin("UPDATE predrel._state SET state = substr(state, 1, 9)")
        write(self.sql, "lab smoke 1 1; hall temp 1 1; hall smoke 1 1")
        self.assertWarned("damaged")
        self.assertEqual((self.missed(), live_starts(self.sql)),
                         ([("monitor broken", None, "lab", None)], [("hall", [1, 1])]))
        self.assertRefreshCures(2)

    def test_a_row_whose_type_is_dropped_before_the_commit(self):
        self.sql("CREATE TYPE place AS ENUM ('lab'); ALTER TABLE reading ALTER room TYPE place USING room::place")
        self.monitor()
        self.sql("BEGIN")
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.sql("ALTER TABLE reading ALTER room TYPE text; DROP TYPE place; COMMIT")
        self.assertRefreshCures(1)

    def test_a_warning_that_the_clients_encoding_cannot_hold(self):
        self.sql("UPDATE predrel.process SET holds = '1 / value > 0'")
        self.monitor()
        writer = self.connect()
        writer("SET client_encoding = latin1")
        writer(r"INSERT INTO reading VALUES (U&'\4E2D', 'temp', now(), 0)")
        self.assertWarned("division by zero", writer)

    def test_a_pinned_setting_that_goes_before_the_commit(self):
        self.sql("BEGIN; CREATE TEXT SEARCH CONFIGURATION mine (COPY = simple);"
                 "SET LOCAL default_text_search_config = mine; SELECT predrel.monitor('fire'); COMMIT; BEGIN")
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.sql("DROP TEXT SEARCH CONFIGURATION mine; COMMIT")
        self.assertRefreshCures(1)

    def test_a_function_that_takes_the_place_of_another(self):
        self.sql("""CREATE FUNCTION high(v float8) RETURNS boolean IMMUTABLE RETURN v > 0.5;
                    CREATE FUNCTION spare(v float8) RETURNS boolean IMMUTABLE RETURN true;
                    UPDATE predrel.process SET holds = 'high(value)'""")
        self.monitor()
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.sql("DROP FUNCTION high; CREATE FUNCTION high(v float8) RETURNS boolean IMMUTABLE RETURN v > 5")
        self.assertRefreshCures(0)
        self.sql("DROP FUNCTION high; ALTER FUNCTION spare RENAME TO high")
        self.assertRefreshCures(1)

    def test_a_writers_setting_of_an_extension(self):
        self.admin("CREATE EXTENSION pg_trgm")
        self.addCleanup(self.admin, "DROP EXTENSION pg_trgm")
        self.sql("UPDATE predrel.process SET holds = $$room % 'laboratory'$$")
        self.connect()("SELECT predrel.monitor('fire')")
        for time, setting in enumerate(["RESET ALL", "SET pg_trgm.similarity_threshold = 0.99"]):
            writer = self.connect()
            writer(setting)
            write(writer, f"labor{time} temp 1 1; labor{time} smoke 1 1")
            self.assertEqual(writer.value("SHOW pg_trgm.similarity_threshold"), ["0.3", "0.99"][time])
        self.assertLiveEqualsBatch(1, 2)
