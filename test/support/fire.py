"""The spec that most tests of monitors use: a room is hot and smoky at once. Times are seconds after the epoch."""
from support import harness

COLUMNS = "room text, sensor text, at timestamptz, value float8"
SOLUTIONS = "key, span::text, spans::text, ids, verdict"
# Nothing but the starts of its slots, in seconds.
STARTS = "key, ARRAY(SELECT extract(epoch FROM predrel.start_earliest(s))::int FROM unnest(spans) s)"


def store_spec(sql, name="fire", source="reading", pattern="hot intersects smoky", mode="all", key="room"):
    sql("INSERT INTO predrel.spec(name, pattern, mode) VALUES (%s, %s, %s)", name, pattern, mode)
    for process, sensor in ("hot", "temp"), ("smoky", "smoke"):
        sql("INSERT INTO predrel.process(spec, name, source, stamp, filter, holds, key) "
            "VALUES (%s, %s, %s, 'at', %s, 'value > 0.5', %s)", name, process, source, f"sensor = '{sensor}'", key)


def write(sql, text, table="reading"):
    """One INSERT of readings written as in "lab temp 5 1; lab smoke 6 0"."""
    rows = [part.split() for part in text.split(";")]
    sql(f"INSERT INTO {table} (room, sensor, at, value) VALUES "
        + ", ".join(["(%s, %s, to_timestamp(%s), %s)"] * len(rows)), *sum(rows, []))


def live_starts(sql, name="fire"):
    return sorted(sql(f"SELECT {STARTS} FROM predrel_live.{name}"))


def without_microseconds(rows):
    """Before release 2.0.0, a span that ends in an instant was a microsecond shorter. Stored rows stay so."""
    return sorted(tuple(value.replace(".000001", "") if isinstance(value, str) else value for value in row)
                  for row in rows)


def assert_live_equals_batch(test, sql, time, name="fire", compared=sorted):
    """Returns the number of solutions."""
    sql("SELECT predrel.advance(%s, to_timestamp(%s))", name, time)
    batch = sql(f"SELECT {SOLUTIONS} FROM predrel.detect(%s, as_of => to_timestamp(%s))", name, time)
    test.assertEqual(compared(sql(f"SELECT {SOLUTIONS} FROM predrel_live.{name}")), compared(batch))
    test.assertEqual(sql("SELECT stale FROM predrel.status WHERE spec = %s", name), [(False,)])
    return len(batch)


class FireTest(harness.DatabaseTest):
    """Each test begins with an empty table `reading` and the spec, but no monitor."""

    def setUp(self):
        self.sql("ROLLBACK")
        self.admin("DELETE FROM predrel.spec; DROP OWNED BY analyst CASCADE")
        self.sql(f"CREATE TABLE reading ({COLUMNS})")
        store_spec(self.sql)
        del self.sql.notices[:]

    def other_role(self, name):
        if not self.admin("SELECT 1 FROM pg_roles WHERE rolname = %s", name):
            self.admin(f"CREATE ROLE {name} LOGIN")
        return self.connect(name)

    def monitor(self, arguments=""):
        self.sql(f"SELECT predrel.monitor('fire' {arguments and ','} {arguments})")

    def status(self, columns):
        return self.sql(f"SELECT {columns} FROM predrel.status WHERE spec = 'fire'")[0]

    def missed(self):
        return self.sql("SELECT reason, process, key, extract(epoch FROM predrel.start_earliest(stamp))::int "
                        "FROM predrel.missed ORDER BY missed_at")

    def assertWarned(self, text, session=None):
        notices = (session or self.sql).notices
        self.assertIn(text, "".join(notice for notice in notices if notice.startswith("WARNING")))
        del notices[:]

    def assertLiveEqualsBatch(self, time, count):
        self.assertEqual(assert_live_equals_batch(self, self.sql, time), count)

    def assertRefreshCures(self, count):
        self.assertEqual(self.status("stale"), (True,))
        self.sql("SELECT predrel.refresh('fire')")
        self.assertLiveEqualsBatch(100, count)

    def on_solution(self, body):
        self.sql(f"""CREATE FUNCTION react() RETURNS trigger LANGUAGE plpgsql AS $${body}$$;
                     CREATE TRIGGER react AFTER INSERT ON predrel_live.fire FOR EACH ROW EXECUTE FUNCTION react()""")
