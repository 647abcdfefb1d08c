"""A small log for the tests of values. Times are seconds since 1970."""
import json
import re

from support.harness import DatabaseTest

TABLE = "CREATE TABLE log (id serial, unit text, point text, at timestamptz, value float8)"


def signal(point, **columns):
    return {"filter": f"point = '{point}'", "value": "value", **columns}


def reading(point, **columns):
    return {"filter": f"point = '{point}'", "holds": "value > 0", **columns}


def event(point, **columns):
    return {"filter": f"point = '{point}'", **columns}


def needed(processes, pattern):
    """Those that the pattern names, and all that they use."""
    names = set(re.findall(r"\w+", pattern))
    for _ in processes:
        for name in names & processes.keys():
            fields = processes[name]
            names.update(re.findall(r"\w+", str(fields if isinstance(fields, str) else {**fields, "filter": None})))
    return {name: fields for name, fields in processes.items() if name in names}


def definition(processes, pattern=None, **fields):
    return {"source": "log", "stamp": "at", "key": "unit", "pattern": pattern, "processes": processes, **fields}


class PlantTest(DatabaseTest):
    def setUp(self):
        self.sql("RESET ALL; SET TimeZone = 'UTC'")
        self.admin("DELETE FROM predrel.spec")
        self.sql(f"DROP TABLE IF EXISTS log CASCADE; {TABLE}")

    def write(self, text, unit="k"):
        """As in "x 0=1.5 10=2; beat 5"."""
        for stream in text.split(";"):
            point, *rows = stream.split()
            for row in rows:
                at, _, value = row.partition("=")
                self.sql("INSERT INTO log(unit, point, at, value) VALUES (%s, %s, to_timestamp(%s), %s)",
                         unit, point, at, value or None)

    def store(self, whole, name="s", sql=None):
        return (sql or self.sql).value("SELECT predrel.define(%s, %s)", name, json.dumps(whole))

    def define(self, processes, pattern=None, **fields):
        return self.store(definition(processes, pattern, **fields))

    def episodes(self, columns, arguments=""):
        return self.sql(f"SELECT {columns} FROM predrel.episodes('s'{arguments and ', '}{arguments}) "
                        "ORDER BY key, start, finish, spans")

    def spans(self, arguments=""):
        return self.episodes("date_part('epoch', start), date_part('epoch', finish)", arguments)

    def slots(self, arguments=""):
        return [slots for slots, in self.episodes("slots", arguments)]
