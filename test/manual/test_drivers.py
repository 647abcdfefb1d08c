"""psycopg 3 and node-postgres follow an alarm from its raising to its end, by LISTEN, `episodes` and the changes."""
import datetime
import json
import os
import select
import shutil
import subprocess

import psycopg

from support import boiler
from support.harness import MAIN, ROOT, USER, wait_for

NODE_MODULES = ROOT / "build" / "npm" / "driver" / "node_modules"
# The readings that are written, the change that they make, and the alarm's start, finish and peak after them.
STEPS = [("1=20 3=60", "raised", 3, None, 60), ("2=70.5", "revised", 2, None, 70.5), ("4=20", "cleared", 2, 4, 70.5)]


def moment(hour):
    return hour and datetime.datetime.fromtimestamp(hour * 3600, datetime.timezone.utc)


class Drivers(boiler.BoilerTest):
    def setUp(self):
        super().setUp()
        self.maintain("notify => true")

    def assertFollows(self, next_report, time, bigint):
        """`time` and `bigint` make what the driver should give for a value of that type."""
        self.assertEqual(next_report(), {"payload": None, "episodes": [], "changes": []})
        for readings, kind, start, finish, peak in STEPS:
            self.write(readings)
            report = next_report()
            (episode,), (change,) = report["episodes"], report["changes"]
            self.assertEqual((report["payload"], change["kind"], change["solution_id"]), (f"{kind} 1", kind, bigint(1)))
            slot = {"start": moment(start).isoformat(), "finish": finish and moment(finish).isoformat(), "peak": peak}
            for row in episode, change:
                self.assertEqual((row["key"], row["start"], row["finish"], row["slots"]),
                                 ("k", time(start), finish and time(finish), {"hot": slot}))
            self.assertEqual([(episode["span"], episode["spans"])],
                             self.sql("SELECT span::text, spans::text FROM predrel_live.s"))
        self.assertEqual(self.status("changes_waiting"), (0,))

    def connect_psycopg(self):
        connection = psycopg.connect(host=MAIN.socket, dbname=self.database, user=USER, autocommit=True,
                                     row_factory=psycopg.rows.dict_row)
        self.addCleanup(connection.close)
        return connection

    def test_psycopg(self):
        db = self.connect_psycopg()
        payloads = [None]
        db.add_notify_handler(lambda notification: payloads.append(notification.payload))
        db.execute("LISTEN s")

        def next_report():
            wait_for(lambda: db.execute("SELECT") and payloads)
            episodes = db.execute("SELECT * FROM predrel.episodes(%s, since => %s)", ["s", moment(1)]).fetchall()
            with db.transaction():
                changes = db.execute("SELECT * FROM predrel.take_changes(%s)", ["s"], binary=True).fetchall()
            return {"payload": payloads.pop(0), "episodes": episodes, "changes": changes}

        self.assertFollows(next_report, moment, int)

    def test_psycopg_cannot_read_the_latest_end_of_an_ongoing_span(self):
        self.write("1=60")
        with self.assertRaisesRegex(psycopg.DataError, "infinity"):
            self.connect_psycopg().execute("SELECT predrel.end_latest(span) FROM predrel_live.s").fetchall()

    def test_node_postgres(self):
        if not shutil.which("node") or not (NODE_MODULES / "pg").is_dir():
            self.skipTest("node-postgres is not installed: it takes node and npm")
        node = subprocess.Popen(
            ["node", "--max-old-space-size=128", ROOT / "test" / "manual" / "follow_alarms.js", str(len(STEPS))],
            stdout=subprocess.PIPE, text=True,
            env={**os.environ, "NODE_PATH": NODE_MODULES, "PGDATABASE": self.database, "PGUSER": USER})
        self.addCleanup(node.communicate)
        self.addCleanup(node.kill)

        def next_report():
            self.assertTrue(select.select([node.stdout], [], [], 60)[0], "node says nothing")
            return json.loads(node.stdout.readline())

        self.assertFollows(next_report, lambda hour: {"seconds": hour * 3600}, str)
        self.assertEqual(node.wait(60), 0)
