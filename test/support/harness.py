"""Servers, databases and connections for the tests. test/bin/test sets the environment."""
import contextlib
import os
import pathlib
import re
import subprocess
import time
import unittest

import psycopg2

ROOT = pathlib.Path(__file__).resolve().parents[2]
SHARED_DATA = ROOT.parent / "shared" / "data"
SCRATCH = pathlib.Path(os.environ["SCRATCH"])
SUPERUSER = "postgres"
USER = "analyst"
# PREDREL_ROUNDS=50 makes every seeded test run 50 times as many cases.
ROUNDS = int(os.environ.get("PREDREL_ROUNDS", "1"))


def seeds(count, prefix=None):
    """The seeds of a test: numbers, or "prefix/number". PREDREL_SEED picks one, and skips the tests that lack it."""
    only = os.environ.get("PREDREL_SEED")
    if not only:
        return [f"{prefix}/{number}" if prefix else number for number in range(count * ROUNDS)]
    if not re.fullmatch(f"{prefix}/[0-9]+" if prefix else "[0-9]+", only):
        raise unittest.SkipTest(f"it has no seed {only}")
    return [only if prefix else int(only)]


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run([str(part) for part in command], text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}"
    return done.stdout


def pg_config(option):
    return run(os.environ["PG_CONFIG"], f"--{option}").strip()


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Session:
    """A connection in autocommit. Call it with SQL to get the rows."""

    def __init__(self, server, database, user):
        self.connection = psycopg2.connect(host=server.socket, dbname=database, user=user,
                                           options="-c statement_timeout=120s")
        self.connection.autocommit = True
        self.connection.notices = self.notices = []
        self.cursor = self.connection.cursor()

    def __call__(self, sql, *parameters):
        self.cursor.execute(sql, parameters or None)
        return self.cursor.fetchall() if self.cursor.description else None

    def value(self, sql, *parameters):
        return self(sql, *parameters)[0][0]

    def close(self):
        self.connection.close()


class Server:
    """The server named "main" is running already. Others start on request."""

    def __init__(self, name):
        self.name = name
        self.socket = str(SCRATCH / name)

    def shell(self, *command):
        return run("bash", "-c", '. test/bin/server.sh && "$@"', "bash", *command, cwd=ROOT)

    def start(self):
        self.shell("start_server", self.name)
        return self

    def stop(self, mode="fast"):
        self.shell("stop_server", self.name, mode)

    def connect(self, database, user=USER):
        return Session(self, database, user)

    def create_database(self, name, extension=True, worker=False):
        """A new database that belongs to the ordinary role USER. Most tests decide when queues are drained."""
        with contextlib.closing(self.connect("postgres", SUPERUSER)) as admin:
            if not admin("SELECT 1 FROM pg_roles WHERE rolname = %s", USER):
                admin(f"CREATE ROLE {USER} LOGIN")
            admin(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
            admin(f"CREATE DATABASE {name} OWNER {USER}")
        if extension:
            with contextlib.closing(self.connect(name, SUPERUSER)) as admin:
                admin("CREATE EXTENSION predrel")
                if not worker:
                    admin("SELECT predrel.stop_worker()")


MAIN = Server("main")


@contextlib.contextmanager
def subscription(source, target, tables, two_phase=False):
    """Between two databases of the main server. It begins once the first copy is done."""
    with contextlib.closing(MAIN.connect(source, SUPERUSER)) as publisher, \
            contextlib.closing(MAIN.connect(target, SUPERUSER)) as subscriber:
        publisher(f"CREATE PUBLICATION log FOR {tables}")
        publisher("SELECT pg_create_logical_replication_slot('log', 'pgoutput')")
        subscriber("CREATE SUBSCRIPTION log CONNECTION %s PUBLICATION log WITH (create_slot = false, two_phase = %s)",
                   f"host={MAIN.socket} dbname={source} user={SUPERUSER}", two_phase)
        try:
            wait_for(lambda: subscriber.value("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"))
            wait_for(lambda: subscriber.value("SELECT subtwophasestate <> 'p' FROM pg_subscription"))
            yield
        finally:
            subscriber("DROP SUBSCRIPTION log")


class DatabaseTest(unittest.TestCase):
    """Each class gets a new database: `sql` is an ordinary role's session, `admin` a superuser's."""

    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.database = cls.__name__.lower()
        MAIN.create_database(cls.database)
        cls.sql = MAIN.connect(cls.database)
        cls.admin = MAIN.connect(cls.database, SUPERUSER)
        cls.addClassCleanup(cls.sql.close)
        cls.addClassCleanup(cls.admin.close)

    def connect(self, user=USER):
        session = MAIN.connect(self.database, user)
        self.addCleanup(session.close)
        return session

    def require_version(self, major):
        if self.sql.connection.server_version < major * 10000:
            self.skipTest(f"it needs PostgreSQL {major}")

    @contextlib.contextmanager
    def assertFails(self, sqlstate, text=""):
        with self.assertRaises(psycopg2.Error) as caught:
            yield
        self.assertEqual(caught.exception.pgcode, sqlstate, caught.exception)
        self.assertIn(text, str(caught.exception))
