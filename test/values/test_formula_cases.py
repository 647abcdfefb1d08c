"""Small inputs with formulas and measures. The answers in formula_cases.json are model-labelled.

Rows are written as in test/batch/test_cases.py, and `5=2.5` is a
    signal's row. An episode has, for each slot, the start,
the finish, and the measures in order of name, with durations in seconds.
"""
import datetime
import json
import re

from oracle.values import results
from support import harness

CASES = json.loads((harness.ROOT / "test" / "values" / "formula_cases.json").read_text())
QUESTIONS = harness.SHARED_DATA / "air_handler"


def parse_rows(text):
    """Yields (process, stamp, finish, holds, value, is_signal)."""
    for stream in text.split(";"):
        process, *words = stream.split()
        for word in words:
            truth, start, dash, finish, value = re.fullmatch(r"([TF]?)(\d+)(-?)(\d*)(?:=(.*))?", word).groups()
            finish = (finish or None) if dash or value else start
            holds = truth == "T" if truth else None
            yield process, start, finish, holds, None if value == "NULL" else value, bool(value)


def show(slot):
    measures = [slot.measures[name] for name in sorted(slot.measures)]
    return [slot.start, slot.finish, *(m.total_seconds() if isinstance(m, datetime.timedelta) else m for m in measures)]


class FormulaCases(harness.DatabaseTest):
    def solve(self, case, rows):
        self.sql("""DROP TABLE IF EXISTS log; CREATE TABLE log (id int, process text, stamp timestamptz,
                    finish timestamptz, holds boolean, value float8)""")
        options = dict(case["options"])
        for number, (process, stamp, finish, holds, value, is_signal) in rows:
            self.sql("INSERT INTO log VALUES (%s, %s, to_timestamp(%s::int), to_timestamp(%s::int), %s, %s)",
                     number, process, stamp, finish, holds, value)
            options[process] = {**options.get(process, {}), "readings": holds is not None, "signal": is_signal}
        found = self.sql("SELECT slots, spans::text[] FROM predrel.match_episodes(%s, 'TABLE log', options => %s)",
                         case["pattern"], json.dumps(options))
        names = [name for name in dict.fromkeys(re.findall(r"\w+", case["pattern"])) if found and name in found[0][0]]
        return [[slots[name] and show(results.slot_from(slots[name])) for name in names] for slots, _ in found]

    def test_cases_in_either_order_of_rows(self):
        for case in CASES:
            with self.subTest(case["name"]):
                rows = list(enumerate(parse_rows(case["rows"]), 1))
                self.assertEqual(self.solve(case, rows), case["episodes"])
                self.assertEqual(self.solve(case, rows[::-1]), case["episodes"])

    def test_the_air_handler_gives_what_plain_sql_does(self):
        if not QUESTIONS.is_dir():
            self.skipTest("../shared/data is missing")
        harness.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-h", harness.MAIN.socket, "-U", harness.USER,
                    "-f", "load.sql", self.database, cwd=QUESTIONS)
        for question in json.loads((QUESTIONS / "episodes.json").read_text()):
            with self.subTest(question["name"]):
                sql = self.connect()
                sql("SELECT set_config('TimeZone', %s, false)", question["time_zone"])
                sql("CREATE TEMP TABLE episodes AS SELECT * FROM predrel.match_episodes(%s, %s, options => %s)",
                    question["pattern"], question["query"], json.dumps(question["options"]))
                found, wanted = (sorted(sql(question[name]), key=lambda row: str(row[:2]))
                                 for name in ("select", "sql"))
                self.assertGreater(len(wanted), 0)
                self.assertEqual(len(found), len(wanted))
                for row, wanted_row in zip(found, wanted):
                    self.assertTrue(len(row) == len(wanted_row) and all(results.same_value(a, b, 1e-9) or a == b
                                    for a, b in zip(row, wanted_row)), (row, wanted_row))
