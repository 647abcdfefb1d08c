"""The manual's pager, beyond its example."""
import os
import sys

from manual.pages import EXAMPLE
from support import boiler, harness

# While it pages the first alarm, a second one is raised.
PRELUDE = """
import psycopg, sys
def print(word, spec, alarm, key, kind):
    if key == "second":
        sys.exit()
    psycopg.connect(autocommit=True).execute("INSERT INTO log VALUES ('second', 'x', 'epoch', 60)")
"""


class Pager(boiler.BoilerTest):
    def test_it_does_not_wait_for_a_notification_that_came_during_a_page(self):
        boiler.define(self.sql, boiler.HOT, name="overheat")
        self.maintain("notify => true", name="overheat")
        self.write("1=60")
        pager, = (example[2] for example in EXAMPLE.finditer((harness.ROOT / "doc/guides/on-call.md").read_text())
                  if example[1] == "python")
        self.assertIn("0.2)", pager)
        harness.run(sys.executable, "-c", PRELUDE + pager.replace("0.2)", "3600)"), timeout=60,
                    env={**os.environ, "PGDATABASE": self.database})
