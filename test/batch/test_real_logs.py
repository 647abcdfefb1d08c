"""Questions about public logs, each also asked in plain SQL. The logs are not part of the repository."""
import collections
import json
import unittest

from support import harness


@unittest.skipUnless(harness.SHARED_DATA.is_dir(), f"the real logs are not in {harness.SHARED_DATA}")
class RealLogs(harness.DatabaseTest):
    def ask(self, question):
        found = self.sql("SELECT key, ids FROM predrel.match(%s, %s)", question["pattern"], question["query"])
        self.assertEqual(len(found), question["solutions"])
        plain = collections.Counter(tuple(map(str, row)) for row in self.sql(question["sql"]))
        self.assertEqual(collections.Counter(tuple(ids if key is None else [key, *ids]) for key, ids in found), plain)

    def test_questions(self):
        files = sorted(harness.SHARED_DATA.glob("*/questions.json"))
        self.assertTrue(files)
        for file in files:
            harness.run("psql", "-Xq", "-h", harness.MAIN.socket, "-U", harness.USER, "-d", self.database,
                        "-f", "load.sql", cwd=file.parent)
            for question in json.loads(file.read_text()):
                with self.subTest(log=file.parent.name, question=question["name"]):
                    self.ask(question)
