"""The spec of the tests of `maintain`: a unit is hot. Times are hours after the epoch, so that the clock hardly
   counts."""
import json

from support import harness

COLUMNS = "unit text, point text, at timestamptz, value float8"
HOT = {"x": {"filter": "point = 'x'", "value": "value"}, "hot": {"formula": "x > 50", "measures": {"peak": "max(x)"}}}
EPISODE = "key, start, finish, slots::text, span::text, spans::text, ids"


def hours(column):
    return f"date_part('epoch', {column}) / 3600"


def hour(number):
    return f"to_timestamp({number} * 3600.0)"


def define(sql, processes, name="s", **fields):
    sql("SELECT predrel.define(%s, %s)", name,
        json.dumps({"source": "log", "stamp": "at", "key": "unit", "processes": processes, **fields}))


def threshold(point):
    return {"x": {"filter": f"point = '{point}'", "value": "value"}, "hot": "x > 50"}


def write(sql, text, unit="k", point="x", table="log"):
    """One INSERT, as in "0=20 1=60"."""
    sql(f"INSERT INTO {table} (unit, point, at, value) VALUES " + ", ".join(
        f"('{unit}', '{point}', {hour(at)}, {value or 'NULL'})"
        for at, _, value in (row.partition("=") for row in text.split())))


def live(sql, name="s"):
    return sql(f"SELECT solution_id, {hours('start')}, {hours('finish')} FROM predrel_live.{name} ORDER BY key, start")


def assert_equals_batch(test, sql, time, name="s", judge=None):
    sql(f"SELECT predrel.advance('{name}', {hour(time)})")
    batch = sql(f"SELECT {EPISODE} FROM predrel.episodes('{judge or name}', as_of => {hour(time)})")
    test.assertCountEqual(sql(f"SELECT {EPISODE} FROM predrel_live.{name}"), batch)
    test.assertEqual(sql("SELECT stale FROM predrel.status WHERE spec = %s", name), [(False,)])
    return len(batch)


class BoilerTest(harness.DatabaseTest):
    def setUp(self):
        self.sql("ROLLBACK; RESET ALL; SET TimeZone = 'UTC'")
        self.admin("DELETE FROM predrel.spec; DROP OWNED BY analyst CASCADE")
        self.sql(f"CREATE TABLE log ({COLUMNS}); CREATE INDEX ON log (unit, at)")
        define(self.sql, HOT)
        del self.sql.notices[:]

    def maintain(self, arguments="", name="s"):
        changes = "" if "changes" in arguments else ", changes => true"
        self.sql(f"SELECT predrel.maintain('{name}' {arguments and ','} {arguments} {changes})")

    def write(self, *arguments, **options):
        write(self.sql, *arguments, **options)

    def live(self, name="s"):
        return live(self.sql, name)

    def changes(self, sql=None):
        return (sql or self.sql)("SELECT kind, solution_id FROM predrel.take_changes('s')")

    def status(self, columns, name="s"):
        return self.sql(f"SELECT {columns} FROM predrel.status WHERE spec = '{name}'")[0]

    def missed(self):
        return self.sql(f"SELECT reason, key, {hours('predrel.start_earliest(stamp)')} FROM predrel.missed "
                        "ORDER BY missed_at")

    def said(self):
        text = "".join(self.sql.notices)
        del self.sql.notices[:]
        return text

    def assertEqualsBatch(self, time, count, **options):
        self.assertEqual(assert_equals_batch(self, self.sql, time, **options), count)
