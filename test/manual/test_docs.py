"""Runs the examples of each page in order. Each must print the text block that follows it, or else nothing.

PREDREL_REWRITE=1 writes what they print into the pages and pictures instead. Read the result before you commit it.
"""
import json
import os
import re
import subprocess
import sys
import unittest

from manual.pages import EXAMPLE, PAGES, expand_macros
from support.harness import MAIN, ROOT, SUPERUSER, run

PROGRAMS = {
    "sql": ["psql", "-Xq", "-P", "footer=off", "-v", "SHOW_CONTEXT=never"],
    "python": [sys.executable],
    "perl": ["perl", "-w"],
}
# The manual leaves out the results of these functions, which say nothing new, and the advice to preload the library.
LEFT_OUT = re.compile(r"^ +(define|maintain|monitor|unmonitor|create_view|shelve|distribute|unmonitor . distribute) *\n"
                      r"-.*\n.*\n\n|^NOTICE: .*after a restart of the server.*\nHINT: .*\n", re.MULTILINE)
REWRITES = bool(os.environ.get("PREDREL_REWRITE"))
# Stands in for pg_cron, and runs the job at once. test_cron.py has the real one.
CRON = """CREATE SCHEMA cron; CREATE FUNCTION cron.schedule(name text, schedule text, command text) RETURNS bigint
          LANGUAGE plpgsql AS 'BEGIN EXECUTE command; RETURN 1; END'"""


def output_of(language, code):
    """An example that begins with "-- on east" runs in a database of that name, which stands for a server."""
    database = re.match(r"-- on (east|west)\b", code)
    code = re.sub(r"host '(\w+)\.example', dbname '\w+'", rf"host '{MAIN.socket}', dbname '\1'", code)
    done = subprocess.run(
        PROGRAMS[language],
        input=expand_macros(code),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=ROOT,
        env={**os.environ, "PGDATABASE": database[1] if database else "examples"},
    )
    return "".join(f"{line.rstrip()}\n" for line in LEFT_OUT.sub("", done.stdout).strip("\n").splitlines())


class Examples(unittest.TestCase):
    maxDiff = None

    def prepare(self, page_text):
        for name in "examples", "east", "west":
            if name == "examples" or f"-- on {name}" in page_text:
                MAIN.create_database(name, extension="CREATE EXTENSION predrel;" not in page_text)
        run("psql", "-Xq", "-U", SUPERUSER, "-c", CRON, "-c", "DROP ROLE IF EXISTS grafana", "examples")

    def check_file(self, path, text):
        if REWRITES:
            path.write_text(text)
        self.assertEqual(path.read_text(), text)

    def check_page(self, page):
        def rerun(example):
            output = output_of(example[1], example[2])
            return f"```{example[1]}\n{example[2]}```\n" + (output and f"\n```text\n{output}```\n")

        text = page.read_text()
        self.prepare(text)
        self.check_file(page, EXAMPLE.sub(rerun, text))

    def check_picture(self, name, script, query):
        self.prepare("")
        self.check_file(
            ROOT / "doc" / name,
            run("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-f", ROOT / "doc" / script, "-c", query, "examples"),
        )

    def test_the_timeline_is_the_demos(self):
        self.check_picture("timeline.svg", "demo/building.sql", "SELECT predrel.timeline('fire', format => 'svg')")

    def test_the_demo_repairs_and_escalates_an_alarm(self):
        MAIN.create_database("examples", worker=True)
        shown = run("psql", "-XAq", "-v", "ON_ERROR_STOP=1", "-f", ROOT / "doc/demo/building.sql",
                    "-f", ROOT / "doc/demo/show.sql", "examples")
        self.assertNotRegex(shown, "WARNING|NOTICE(?!.*after a restart)")
        self.assertEqual(re.findall(r"^(?:raised|revised|cleared|withdrawn)\|.*", shown.replace(" ", ""), re.MULTILINE),
                         ["raised|6|store|11:48:00||67", "revised|6|store|11:47:30||93",
                          "cleared|6|store|11:47:30|12:05:00|93", "raised|1|"])
        self.assertIn("escalated|2|\nacknowledged|2|venting", shown.replace(" ", ""))
        self.assertIn("pressure|west|2|acknowledged\nsilent|west||unacknowledged", shown.replace(" ", ""))

    def test_the_plot_is_the_simulations(self):
        self.check_picture("tracking.svg", "tracking.sql", "TABLE plot")

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / file if file else page
                self.assertTrue(target.exists(), (page, file))
                if heading:
                    self.assertIn(
                        heading,
                        [
                            re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
                            for title in re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                        ],
                        page,
                    )

    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"^\| \[.*?\]\((doc/.*?)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
        self.assertCountEqual([ROOT / name for name in listed], PAGES[1:])

    def test_everything_public_is_in_the_manual(self):
        self.prepare("")
        manual = "".join(page.read_text() for page in PAGES)
        names = run(
            "psql",
            "-XAtq",
            "examples",
            "-c",
            """
            SELECT proname FROM pg_proc WHERE pronamespace = 'predrel'::regnamespace AND proname !~ '^_' UNION
            SELECT unnest(ARRAY[relname, attname]) FROM pg_class JOIN pg_attribute ON attrelid = oid AND attnum > 0
            WHERE relnamespace = 'predrel'::regnamespace AND relname !~ '^_' AND relkind IN ('r', 'v')""",
        ).split()
        self.assertEqual([name for name in names if not re.search(rf"[`.]{name}\b", manual)], [])

    def test_the_version_is_the_same_everywhere(self):
        version = re.search(r"default_version = '(.*)'", (ROOT / "predrel.control").read_text())[1]
        meta = json.loads((ROOT / "META.json").read_text())
        self.assertEqual(
            {
                meta["version"],
                re.search(r'PREDREL_VERSION "(.*)"', (ROOT / "src/pg/common/extension.h").read_text())[1],
                meta["provides"]["predrel"]["version"],
                re.search(r"\(([\d.]*)", (ROOT / "debian" / "changelog").read_text())[1],
            },
            {version},
        )


for path in PAGES:
    if EXAMPLE.search(path.read_text()):
        setattr(Examples, f"test_{path.stem.replace('-', '_')}", lambda self, page=path: self.check_page(page))
