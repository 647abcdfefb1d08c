"""A server with TimescaleDB, where that is installed."""
import pathlib
import unittest

from support import harness


def is_installed():
    return (pathlib.Path(harness.pg_config("sharedir")) / "extension" / "timescaledb.control").exists()


def start(server):
    server.shell("start_server", server.name, "-o",
                 "-c shared_preload_libraries=timescaledb -c timescaledb.telemetry_level=off")
    return server


class OnTimescale:
    """Put it before a DatabaseTest among the bases of a class, to run that on TimescaleDB."""
    server = harness.Server("timescale")

    @classmethod
    def setUpClass(cls):
        if not is_installed():
            raise unittest.SkipTest("TimescaleDB is not installed")
        start(cls.server)
        cls.addClassCleanup(cls.server.stop)
        cls.database = "plant"
        cls.server.create_database(cls.database)
        cls.admin = cls.server.connect(cls.database, harness.SUPERUSER)
        cls.admin("CREATE EXTENSION timescaledb")
        cls.sql = cls.server.connect(cls.database)

    def connect(self, user=harness.USER):
        session = self.server.connect(self.database, user)
        self.addCleanup(session.close)
        return session

    def make_hypertable(self):
        """Of the table `log`, with chunks of a day that can be compressed."""
        self.sql("SELECT create_hypertable('log', by_range('at', interval '1 day'));"
                 "ALTER TABLE log SET (timescaledb.compress, timescaledb.compress_segmentby = 'unit')")
        del self.sql.notices[:]

    def compress(self):
        self.sql("SELECT compress_chunk(c) FROM show_chunks('log') c")
        self.sql.notices[:] = [notice for notice in self.sql.notices if "compress" not in notice]
