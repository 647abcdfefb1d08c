"""The pg_regress tests in sql/ and the isolation specs in test/isolation/, each in a new database."""
import pathlib
import subprocess
import unittest

from support.harness import MAIN, ROOT, SCRATCH, SUPERUSER, USER, pg_config, run

PROGRAMS = pathlib.Path(pg_config("pgxs")).parent.parent / "test"


class Regress(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        """The databases are copies: under Valgrind, connecting and CREATE EXTENSION take longer than most tests."""
        MAIN.create_database("regression_template")
        cls.admin = MAIN.connect("postgres", SUPERUSER)
        cls.addClassCleanup(cls.admin.close)

    def check(self, program, directory, name, user):
        output = SCRATCH / "results"
        self.admin("DROP DATABASE IF EXISTS regression WITH (FORCE)")
        self.admin(f"CREATE DATABASE regression TEMPLATE regression_template OWNER {USER}")
        if program.startswith("isolation"):
            # A copy of the database would get a worker, which would drain the queues between two steps.
            run("psql", "-Xq", "-U", SUPERUSER, "-c", "SELECT predrel.stop_worker()", "regression")
        done = subprocess.run([PROGRAMS / program, "--use-existing", "--bindir=", "--dbname=regression",
                               f"--user={user}", f"--inputdir={directory}", f"--outputdir={output}", name],
                              cwd=directory, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        differences = output / "regression.diffs"
        self.assertEqual(done.returncode, 0, differences.read_text() if differences.exists() else done.stdout)


def add_test(program, directory, name, user):
    setattr(Regress, f"test_{name}_as_{user}", lambda self: self.check(program, directory, name, user))


for script in (ROOT / "sql").glob("[a-z]*.sql"):
    if "--" not in script.name:
        add_test("regress/pg_regress", ROOT, script.stem, SUPERUSER)
        # Only those that create roles or servers need a superuser.
        if not script.stem.startswith("admin_"):
            add_test("regress/pg_regress", ROOT, script.stem, USER)
for spec in (ROOT / "test" / "isolation" / "specs").glob("*.spec"):
    add_test("isolation/pg_isolation_regress", spec.parent.parent, spec.stem, USER)
