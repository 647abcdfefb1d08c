"""What crosses from the shards to the coordinator, and what a second shard gains."""
import socket
import threading

from support import harness
from bench import measure
from bench.measure import PATTERNS, READINGS, detect, ms, race_queries, ratio

MILLIONS = 10
SHARDS = "east", "west"
LAYOUTS = {
    "key": ["room % 2 = 0", "room % 2 = 1"],
    "split": ["at < to_timestamp(1700012500)", "at >= to_timestamp(1700012500)"],
}


class Meter:
    """Stands before a shard's socket, and keeps all that the shard sends."""

    def __init__(self, name):
        self.directory = harness.SCRATCH / f"meter_{name}"
        self.directory.mkdir()
        self.target = f"{measure.server(name).socket}/.s.PGSQL.5432"
        self.received = bytearray()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(f"{self.directory}/.s.PGSQL.5432")
        self.listener.listen()
        (self.directory / ".s.PGSQL.5432").chmod(0o777)
        threading.Thread(target=self.serve, daemon=True).start()

    @staticmethod
    def relay(source, target, record):
        while data := source.recv(1 << 16):
            record += data
            target.sendall(data)
        target.close()

    def serve(self):
        while True:
            client = self.listener.accept()[0]
            shard = socket.socket(socket.AF_UNIX)
            shard.connect(self.target)
            threading.Thread(target=self.relay, args=(client, shard, bytearray()), daemon=True).start()
            self.relay(shard, client, self.received)

    def take(self):
        """The rows and bytes since the last call."""
        rows = place = 0
        while place < len(self.received):
            rows += self.received[place] == ord("D")
            place += 1 + int.from_bytes(self.received[place + 1:place + 5], "big")
        self.received.clear()
        return rows, place


def copy_rows(source, condition, target, table):
    file = harness.SCRATCH / "main" / "part.bin"
    source(f"COPY (SELECT * FROM reading WHERE {condition}) TO '{file}' (FORMAT binary)")
    target(
        f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} (room int, sensor int, at timestamptz, value float8);"
        f"COPY {table} FROM '{file}' (FORMAT binary)"
    )
    target(f"VACUUM ANALYZE {table}")
    target("CHECKPOINT")


def main():
    whole = measure.connect(measure.workload(MILLIONS))
    expected = whole.value(detect("readings"))
    table_bytes = whole.value("SELECT pg_relation_size('reading')")
    shards = [measure.new_database("shard", name) for name in SHARDS]
    meters = [Meter(name) for name in SHARDS]
    sql = measure.new_database("coordinator")
    sql("CREATE EXTENSION dblink; CREATE EXTENSION postgres_fdw")
    for name, meter in zip(SHARDS, meters):
        for server, host in (name, measure.server(name).socket), (f"metered_{name}", str(meter.directory)):
            sql(
                f"CREATE SERVER {server} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %s, dbname 'shard');"
                f"CREATE USER MAPPING FOR CURRENT_USER SERVER {server}",
                host,
            )
    for table in "whole", "part":
        sql(f"CREATE TABLE {table} (room int, sensor int, at timestamptz, value float8)")
    copy_rows(whole, "true", shards[0], "whole")

    row = measure.table(
        f"{MILLIONS} million readings ({table_bytes / 2 ** 20:.0f} MB), one thread on each shard",
        "layout",
        "one shard",
        "two shards",
        "speed-up",
        "rows sent",
        "bytes sent",
        "of the table",
    )
    for layout, conditions in LAYOUTS.items():
        for shard, condition in zip(shards, conditions):
            copy_rows(whole, condition, shard, "part")
        for name, table, servers in (
            ("one", "whole", SHARDS[:1]),
            ("two", "part", SHARDS),
            ("metered", "part", [f"metered_{name}" for name in SHARDS]),
        ):
            measure.store_spec(sql, name, PATTERNS["readings"], READINGS, source=table)
            sql("SELECT predrel.distribute(%s, %s, %s)", name, list(servers), layout)
        (one, count), (two, same) = race_queries(sql, detect("one"), detect("two"))
        for meter in meters:
            meter.take()
        assert expected == count == same == sql.value(detect("metered"))
        rows, size = map(sum, zip(*(meter.take() for meter in meters)))
        row(layout, ms(one), ms(two), ratio(one, two), rows, size, f"{size / table_bytes:.1%}")
