"""Runs files of worked cases. cases/setup.sql says how rows, specs and answers are written in them."""
import re

import psycopg2

from support import harness

CASES = harness.ROOT / "test" / "cases"


def printed(value):
    return "" if value is None else "ft"[value] if isinstance(value, bool) else str(value)


def table(rows):
    return "; ".join("|".join(map(printed, row)) for row in rows)


def statements(case):
    """Yields each with the answer that follows it as "-- => answer", or with None."""
    without_comments = re.sub(r"^--(?! =>).*\n", "", case, flags=re.MULTILINE)
    for found in re.finditer(r"(.*?;)\n(?:-- => (.*?)\n)?", without_comments, flags=re.DOTALL):
        yield found.groups()


def rounded(rows):
    return [[round(value, 9) if isinstance(value, float) else value for value in row] for row in rows]


def load_log(test, name):
    if not (harness.SHARED_DATA / name).is_dir():
        test.skipTest("../shared/data is missing")
    harness.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-h", harness.MAIN.socket, "-U", harness.USER,
                "-f", "load.sql", test.database, cwd=harness.SHARED_DATA / name)


def case_test(case):
    def test(self):
        harness.MAIN.create_database(self.database, worker=True)
        sql = self.connect()
        sql((CASES / "setup.sql").read_text())
        for name in re.findall(r"^-- load (\w+)", case, flags=re.MULTILINE):
            load_log(self, name)
        for statement, answer in statements(case):
            if answer and answer.startswith("error: "):
                with self.assertRaises(psycopg2.Error, msg=statement) as caught:
                    sql(statement)
                self.assertIn(answer.removeprefix("error: "), str(caught.exception))
                continue
            if answer and answer.startswith("soon: "):
                answer = answer.removeprefix("soon: ")
                harness.wait_for(lambda: table(sql(statement)) == answer, 15)
                continue
            del sql.notices[:]
            rows = sql(statement)
            if answer and answer.startswith("message: "):
                self.assertIn(answer.removeprefix("message: "), "".join(sql.notices), statement)
            elif answer and answer.startswith("as "):
                self.assertEqual(rounded(rows), rounded(sql(answer.removeprefix("as "))), statement)
                self.assertTrue(rows, statement)
            elif answer is not None:
                self.assertEqual(table(rows), answer, statement)
    return test


def from_file(name):
    """Decorates a DatabaseTest, which gets a test for each "-- case" of the file, in a new database."""
    def add_tests(test_class):
        for case in re.split(r"^-- case ", (CASES / name).read_text(), flags=re.MULTILINE)[1:]:
            title, body = case.split("\n", 1)
            setattr(test_class, f"test_{title}", case_test(body))
        return test_class
    return add_tests
