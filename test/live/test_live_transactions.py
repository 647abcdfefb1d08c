"""Every way in which a write can come about, be taken back, or commit."""
from support import fire, harness
from support.fire import FireTest, live_starts, write

ALARM = "INSERT INTO reading VALUES ({0}, 'temp', 'epoch', 1), ({0}, 'smoke', 'epoch', 1)".format


class LiveTransactions(FireTest):
    def test_commits_in_a_loop_with_exception_blocks(self):
        self.monitor()
        self.sql(f"""DO $$DECLARE i integer; BEGIN
                         FOR i IN SELECT generate_series(1, 12) LOOP
                             BEGIN {ALARM('i')}; PERFORM 1 / (i % 3); EXCEPTION WHEN division_by_zero THEN END;
                             IF i % 4 = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
                         END LOOP; END$$""")
        self.assertLiveEqualsBatch(1, 6)

    def test_writes_that_the_commit_itself_causes(self):
        self.sql(f"""CREATE FUNCTION alarm(room text) RETURNS void LANGUAGE sql AS $${ALARM('room')}$$;
                     CREATE FUNCTION later() RETURNS trigger LANGUAGE plpgsql AS
                         'BEGIN PERFORM alarm(NEW.room); RETURN NULL; END';
                     CREATE TABLE wish (room text);
                     CREATE CONSTRAINT TRIGGER later AFTER INSERT ON wish INITIALLY DEFERRED
                     FOR EACH ROW EXECUTE FUNCTION later()""")
        self.monitor()
        self.sql("""BEGIN; SELECT alarm('lab'); INSERT INTO wish VALUES ('hall');
                    DECLARE held CURSOR WITH HOLD FOR SELECT alarm('shed'); COMMIT; CLOSE held""")
        self.assertLiveEqualsBatch(1, 3)

    def test_only_the_commit_ends_a_transactions_rows(self):
        self.monitor()
        self.sql("BEGIN")
        write(self.sql, "lab temp 5 1; lab smoke 5 1")
        self.sql("SAVEPOINT s; CLOSE ALL; ROLLBACK TO s; SET CONSTRAINTS ALL IMMEDIATE")
        self.assertEqual(self.sql("TABLE pg_cursors") + live_starts(self.sql), [])
        self.sql("CLOSE ALL")
        write(self.sql, "lab temp 1 1; lab smoke 1 1")
        self.sql("SET TRANSACTION READ ONLY; COMMIT AND CHAIN")
        self.assertEqual(self.sql.value("SHOW transaction_read_only"), "on")
        self.sql("COMMIT")
        self.assertLiveEqualsBatch(5, 1)

    def test_solutions_can_be_sent_on_to_a_foreign_table(self):
        self.admin("""CREATE EXTENSION postgres_fdw;
                      CREATE SERVER pager FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %s, dbname %s);
                      CREATE USER MAPPING FOR analyst SERVER pager OPTIONS (user 'analyst', password_required 'false');
                      GRANT USAGE ON FOREIGN SERVER pager TO analyst""", harness.MAIN.socket, self.database)
        self.sql("""CREATE TABLE page (room text);
                    CREATE FOREIGN TABLE far (room text) SERVER pager OPTIONS (table_name 'page')""")
        self.monitor()
        self.on_solution("BEGIN INSERT INTO far VALUES (NEW.key); RETURN NULL; END")
        for room in "'hall'", "'lab'":
            self.sql(f"BEGIN; SAVEPOINT s; {ALARM(room)}; ROLLBACK TO s; {ALARM(room)}; COMMIT")
        self.sql(f"BEGIN; {ALARM(1)}; CLOSE ALL; COMMIT")
        self.sql(f"BEGIN; {ALARM(2)}; SAVEPOINT s; CLOSE ALL; ROLLBACK TO s; COMMIT")
        self.sql(f"DO $$BEGIN {ALARM(3)}; EXECUTE 'CLOSE ALL'; COMMIT; END$$")
        self.assertEqual(self.sql("TABLE page"), [("hall",), ("lab",), ("1",), ("2",), ("3",)])

    def test_a_cursor_that_a_trigger_on_the_live_table_leaves_open(self):
        self.monitor()
        self.on_solution("DECLARE c refcursor; BEGIN OPEN c FOR SELECT * FROM reading; RETURN NULL; END")
        for room in 1, 2:
            self.sql(ALARM(room))
            self.assertEqual(self.sql("TABLE pg_cursors") + self.sql.notices, [])
        self.assertLiveEqualsBatch(1, 2)

    def test_a_timeout_in_the_middle_of_evaluation(self):
        self.sql("""CREATE FUNCTION is_high(value float8) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS
                        $$BEGIN PERFORM pg_sleep(600) WHERE value > 5; RETURN value > 0.5; END$$;
                    UPDATE predrel.process SET holds = 'is_high(value)'""")
        self.monitor()
        self.sql(f"BEGIN; {ALARM(1)}; SAVEPOINT s; {ALARM(2)}; SET LOCAL statement_timeout = '100 ms'")
        with self.assertFails("57014"):
            self.sql("INSERT INTO reading SELECT 3, 'temp', to_timestamp(i), i FROM generate_series(1, 5000) i")
        self.sql(f"ROLLBACK TO s; {ALARM(4)}; COMMIT")
        self.assertLiveEqualsBatch(1, 2)

    def test_maintenance_that_is_rolled_back(self):
        self.sql("BEGIN; SAVEPOINT s; SELECT predrel.monitor('fire'); ROLLBACK TO s; COMMIT")
        self.monitor()
        undone = ["SELECT predrel.unmonitor('fire')", "SELECT predrel.refresh('fire')", "TRUNCATE reading",
                  "SELECT predrel.unmonitor('fire'), predrel.monitor('fire', queued => true)",
                  "UPDATE predrel.process SET key = 'length(room)'; SELECT predrel.refresh('fire')",
                  "ALTER TABLE reading ALTER value TYPE numeric", "DROP TABLE predrel_live.fire",
                  "SELECT predrel.advance('fire', now())"]
        for room, command in enumerate(undone):
            self.sql("BEGIN")
            write(self.sql, f"{room} temp 1 1")
            self.sql(f"SAVEPOINT s; {command}; {ALARM(-1)}; ROLLBACK TO s")
            write(self.sql, f"{room} smoke 1 1")
            self.sql("COMMIT")
            self.assertEqual((len(live_starts(self.sql)), self.missed()), (room + 1, []), command)

    def test_a_refresh_cannot_overtake_the_triggers(self):
        self.monitor()
        with self.assertFails("55006", "pending trigger events"):
            self.sql(f"WITH new AS ({ALARM(1)} RETURNING 1) SELECT predrel.refresh('fire') FROM new")

    def test_stored_forms_of_columns_keys_and_ids(self):
        self.sql("""CREATE TYPE place AS ENUM ('lab', 'hall');
                    CREATE DOMAIN label AS text NOT NULL CHECK (VALUE <> '');
                    ALTER TABLE reading ADD note text, ALTER note SET STORAGE EXTERNAL,
                        ALTER note SET DEFAULT repeat('x', 9000),
                        ADD code uuid GENERATED ALWAYS AS (md5(room)::uuid) STORED""")
        forms = [("room::place", "note || sensor"), ("code", "code"), ("room::char(9)", "at"),
                 ("room::label", "room::label"), ("ROW(room::place, code, note)", "value"),
                 ("room::bytea", "ROW(room, value)"), ("room::name", "room::place")]
        for number, (key, id_) in enumerate(forms):
            fire.store_spec(self.sql, f"s{number}", key=key)
            self.sql(f"UPDATE predrel.process SET id = %s WHERE spec = 's{number}'", id_)
            self.sql(f"SELECT predrel.monitor('s{number}')")
        for readings in "lab temp 1 1; hall smoke 1 1", "lab smoke 2 1; hall temp 1 1", "lab temp 3 0; lab smoke 4 0":
            write(self.connect(), readings)
        for number in range(len(forms)):
            self.assertEqual(fire.assert_live_equals_batch(self, self.sql, 5, f"s{number}"), 2)


class MovingRows(FireTest):
    def setUp(self):
        super().setUp()
        self.sql("""CREATE TABLE stay (ward integer, t0 timestamptz, t1 timestamptz) PARTITION BY LIST (ward);
                    CREATE TABLE one PARTITION OF stay FOR VALUES IN (1) PARTITION BY LIST (t1);
                    CREATE TABLE current PARTITION OF one FOR VALUES IN (NULL);
                    CREATE TABLE past PARTITION OF one DEFAULT;
                    CREATE TABLE two PARTITION OF stay DEFAULT;
                    UPDATE predrel.spec SET pattern = 'stay'; DELETE FROM predrel.process""")

    def watch(self, table):
        self.sql("INSERT INTO predrel.process(spec, name, source, stamp, finish) "
                 "VALUES ('fire', 'stay', %s, 't0', 't1')", table)
        self.monitor()

    def test_many_finishes_by_update_and_merge(self):
        self.watch("stay")
        self.sql("INSERT INTO stay SELECT 1 + i % 2, to_timestamp(i) FROM generate_series(1, 9000) i")
        self.sql("UPDATE stay SET t1 = to_timestamp(9500) WHERE t0 > to_timestamp(3000)")
        self.sql("""MERGE INTO stay USING generate_series(1, 9100) i ON t0 = to_timestamp(i)
                    WHEN MATCHED AND t1 IS NULL THEN UPDATE SET t1 = to_timestamp(9600)
                    WHEN NOT MATCHED THEN INSERT VALUES (1, to_timestamp(i))""")
        self.assertLiveEqualsBatch(9600, 9100)

    def check_a_row_that_leaves(self, table, ward):
        self.watch(table)
        self.sql(f"INSERT INTO stay VALUES ({ward}, to_timestamp(1)), ({ward}, to_timestamp(2))")
        self.sql("UPDATE stay SET ward = 3 - ward WHERE t0 = to_timestamp(1)")
        self.sql("UPDATE stay SET ward = 3 - ward WHERE t0 = to_timestamp(2);"
                 f"INSERT INTO stay VALUES ({ward}, to_timestamp(3))")
        self.assertEqual(self.missed(), [("updated", "stay", None, 1), ("updated", "stay", None, 2)])
        self.assertEqual(len(live_starts(self.sql)), 3)

    def test_a_row_that_leaves_a_watched_branch(self):
        self.check_a_row_that_leaves("one", 1)

    def test_a_row_that_leaves_a_watched_leaf(self):
        self.check_a_row_that_leaves("two", 2)
