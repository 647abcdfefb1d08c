"""The air handler's log, replayed with a tenth of its rows late and a tenth repeated."""
import json
import re

from oracle.values import results
from support import harness
from support.boiler import EPISODE

QUESTIONS = harness.SHARED_DATA / "air_handler"
# A row comes up to two days late. A repeat has the same id, and comes up to an hour after the first.
ARRIVALS = """
    SELECT setseed(0.14);
    CREATE TABLE arrival AS
    WITH once AS (SELECT *, at + CASE WHEN random() < 0.1 THEN random() * interval '48 h' ELSE '0' END AS comes,
                         random() < 0.1 AS repeats FROM air_handler.trend ORDER BY id)
    SELECT id, equip, point, at, value, date_trunc('day', comes) AS day FROM once
    UNION ALL SELECT id, equip, point, at, value, date_trunc('day', comes + random() * interval '1 h')
    FROM once WHERE repeats;
    CREATE INDEX ON arrival (day);
    CREATE TABLE log (id bigint, equip text, point text, at timestamptz, value float8);
    CREATE INDEX ON log (equip, at)"""


def definition_of(question, points):
    """The spec that reads what the question's query does."""
    options = {name: {"formula": given} if isinstance(given, str) else given
               for name, given in question["options"].items()}
    where = question["query"].split("WHERE")[1]
    signals = {name: {"filter": f"point = '{point}' AND {where}", "value": "value"} for name, point in points.items()
               if re.search(rf"\b{name}\b", json.dumps(options))}
    return {"source": "log", "stamp": "at", "id": "id", "key": "equip", "time_zone": question["time_zone"],
            "pattern": question["pattern"], "processes": {**signals, **options}}


class AirHandler(harness.DatabaseTest):
    def test_a_messy_replay_gives_the_batch_answers(self):
        if not QUESTIONS.is_dir():
            self.skipTest("../shared/data is missing")
        harness.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-h", harness.MAIN.socket, "-U", harness.USER,
                    "-f", "load.sql", self.database, cwd=QUESTIONS)
        questions = json.loads((QUESTIONS / "episodes.json").read_text())
        points = dict(self.sql("SELECT DISTINCT lower(replace(point, '-', '_')), point FROM air_handler.trend"))
        self.sql(ARRIVALS)
        for question in questions:
            self.sql("SELECT predrel.define(%s, %s), predrel.maintain(%s)", question["name"],
                     json.dumps(definition_of(question, points)), question["name"])
        for day, in self.sql("SELECT DISTINCT day FROM arrival ORDER BY 1"):
            self.sql("INSERT INTO log SELECT id, equip, point, at, value FROM arrival WHERE day = %s", day)
        self.assertEqual(self.sql("SELECT count(*) FROM predrel.status WHERE NOT stale AND repairs > 5"), [(7,)])

        end = self.sql.value("SELECT max(at) FROM log")
        # The questions' SQL is written for a log without repeats. Only counts and sums take them in.
        for counts_repeats in False, True:
            for question in questions:
                if bool(re.search(r"\b(count|sum|avg)\(", json.dumps(question["options"]))) == counts_repeats:
                    with self.subTest(question["name"]):
                        self.check(question, end)
            self.sql("ALTER TABLE air_handler.trend DROP CONSTRAINT IF EXISTS trend_pkey; "
                     "INSERT INTO air_handler.trend TABLE log EXCEPT ALL TABLE air_handler.trend")

    def check(self, question, end):
        name = question["name"]
        self.sql("SELECT predrel.advance(%s, %s), set_config('TimeZone', %s, false)", name, end, question["time_zone"])
        self.assertCountEqual(self.sql(f"SELECT {EPISODE} FROM predrel_live.{name}"),
                              self.sql(f"SELECT {EPISODE} FROM predrel.episodes(%s, as_of => %s)", name, end))
        found, wanted = (sorted(self.sql(query), key=lambda row: str(row[:2])) for query in (
            f"WITH episodes AS (TABLE predrel_live.{name}) {question['select']}", question["sql"]))
        self.assertEqual(len(found), len(wanted))
        for row, wanted_row in zip(found, wanted):
            self.assertTrue(all(results.same_value(a, b, 1e-9) or a == b for a, b in zip(row, wanted_row)),
                            (row, wanted_row))
