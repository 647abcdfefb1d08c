"""Queries and repairs that wait while another transaction moves rows out of their snapshot's sight."""
import concurrent.futures

from support import boiler
from support.boiler import hour
from support.harness import wait_for
from support.timescale import OnTimescale

ROWS = "1=60 2=20 23=20 25=60 26=20 49=60 50=20"


class MovedRows:
    """Each of `moves` gives the rows of the second day another place, and changes none."""

    def meanwhile(self, move, query):
        mover = self.connect()
        mover(f"BEGIN; {move}")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            result = pool.submit(self.sql, query)
            wait_for(lambda: self.admin("SELECT 1 FROM pg_locks WHERE NOT granted"))
            mover("COMMIT")
        return result.result()

    def test_a_query(self):
        for move in self.moves():
            self.assertEqual(self.meanwhile(move, "SELECT count(*) FROM predrel.episodes('s')"), [(3,)], move)

    def test_a_cursor_that_was_declared_before(self):
        for move in self.moves():
            self.sql("BEGIN; DECLARE later CURSOR FOR SELECT count(*) FROM predrel.episodes('s')")
            self.connect()(move)
            self.assertEqual(self.sql("FETCH later"), [(3,)], move)
            self.sql("COMMIT")

    def test_other_rows_stay_out_of_sight(self):
        self.sql("BEGIN; DECLARE later CURSOR FOR SELECT count(*) FROM predrel.episodes('s')")
        boiler.write(self.connect(), "55=60 75=20 76=60")
        self.assertEqual(self.sql("FETCH later"), [(3,)])
        self.sql("COMMIT")


class Partitions(MovedRows, boiler.BoilerTest):
    def setUp(self):
        super().setUp()
        self.sql(f"DROP TABLE log; CREATE TABLE log ({boiler.COLUMNS}) PARTITION BY RANGE (at)")
        for day in range(4):
            self.sql(f"CREATE TABLE day_{day} PARTITION OF log "
                     f"FOR VALUES FROM ({hour(day * 24)}) TO ({hour(day * 24 + 24)})")
        boiler.define(self.sql, boiler.HOT)
        self.write(ROWS)

    def moves(self):
        return ["CREATE TEMP TABLE kept AS TABLE day_1; TRUNCATE day_1; INSERT INTO day_1 TABLE kept"]


class Chunks(OnTimescale, MovedRows, boiler.BoilerTest):
    def setUp(self):
        super().setUp()
        self.make_hypertable()
        self.write(ROWS)
        self.compress()

    def moves(self):
        chunk = self.sql.value("SELECT c::text FROM show_chunks('log') c OFFSET 1 LIMIT 1")
        return [f"SELECT decompress_chunk('{chunk}')", f"SELECT compress_chunk('{chunk}')",
                f"SELECT compress_chunk('{chunk}', recompress => true)"]

    def test_a_repair(self):
        for arguments in "", "queued => true":
            self.maintain(arguments)
            for move in self.moves():
                late = f"INSERT INTO log VALUES ('k', 'x', {hour('(23 + random())')}, 21); SELECT predrel.drain('s')"
                self.meanwhile(move, late)
                self.assertEqual((self.changes(), len(self.live()), self.status("stale")), ([], 3, (False,)), move)
