"""What crosses from the shards to the coordinator, what a second shard gains, and what Citus costs."""
import contextlib
import socket
import threading

from support import citus, harness
from bench import measure
from bench.measure import PATTERNS, READINGS, detect, ms, race_queries, ratio

MILLIONS = 10
CITUS_MILLIONS = 4
SHARDS = "east", "west"
LAYOUTS = {
    "key": ["room % 2 = 0", "room % 2 = 1"],
    "split": ["at < to_timestamp(1700012500)", "at >= to_timestamp(1700012500)"],
}


class Meter:
    """Stands before a shard's socket, and keeps all that the shard sends."""

    def __init__(self, server):
        self.directory = harness.SCRATCH / f"meter_{server.name}"
        self.directory.mkdir()
        self.target = f"{server.socket}/.s.PGSQL.5432"
        self.received = []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(f"{self.directory}/.s.PGSQL.5432")
        self.listener.listen()
        (self.directory / ".s.PGSQL.5432").chmod(0o777)
        threading.Thread(target=self.serve, daemon=True).start()

    @staticmethod
    def relay(source, target, record):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                record += data
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def serve(self):
        while True:
            client = self.listener.accept()[0]
            shard = socket.socket(socket.AF_UNIX)
            shard.connect(self.target)
            self.received.append(bytearray())
            for direction in (client, shard, bytearray()), (shard, client, self.received[-1]):
                threading.Thread(target=self.relay, args=direction, daemon=True).start()

    def take(self):
        """The rows and bytes since the last call."""
        rows = size = 0
        for received in self.received:
            place = 0
            while place < len(received):
                rows += received[place] == ord("D")
                place += 1 + int.from_bytes(received[place + 1:place + 5], "big")
            del received[:place]
            size += place
        return rows, size


def sent_for(meters, work):
    """The rows and bytes that all shards send meanwhile."""
    for meter in meters:
        meter.take()
    work()
    return map(sum, zip(*(meter.take() for meter in meters)))


def copy_rows(source, condition, target, table, set_up=""):
    file = harness.SCRATCH / "main" / "part.bin"
    source(f"COPY (SELECT * FROM reading WHERE {condition}) TO '{file}' (FORMAT binary)")
    target(
        f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} (room int, sensor int, at timestamptz, value float8);"
        f"{set_up} COPY {table} FROM '{file}' (FORMAT binary)"
    )
    target(f"VACUUM ANALYZE {table}")
    target("CHECKPOINT")


def foreign_servers():
    whole = measure.connect(measure.workload(MILLIONS))
    expected = whole.value(detect("readings"))
    table_bytes = whole.value("SELECT pg_relation_size('reading')")
    shards = [measure.new_database("shard", name) for name in SHARDS]
    meters = [Meter(measure.server(name)) for name in SHARDS]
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
        assert expected == count == same == sql.value(detect("metered"))
        rows, size = sent_for(meters, lambda: sql(detect("metered")))
        row(layout, ms(one), ms(two), ratio(one, two), rows, size, f"{size / table_bytes:.1%}")


def citus_cluster():
    if not citus.is_installed():
        print(f"\nCitus is skipped: {citus.MISSING}.")
        return
    whole = measure.connect(measure.workload(CITUS_MILLIONS))
    table_bytes = whole.value("SELECT pg_relation_size('reading')")
    cluster = citus.Cluster().start(**{**measure.SETTINGS, "shared_buffers": "1GB", "citus.shard_count": 32})
    meters = [Meter(worker) for worker in cluster.workers]

    def connect():
        session = cluster.coordinator.connect("cluster", harness.SUPERUSER)
        session("SET statement_timeout = '10 min'")
        return session

    def reach_workers_at(hosts):
        with contextlib.closing(connect()) as session:
            for group, host in enumerate(hosts, 1):
                session("SELECT citus_update_node(nodeid, %s, 5432) FROM pg_dist_node WHERE groupid = %s", host, group)
            harness.wait_for(lambda: session.value("SELECT bool_and(metadatasynced) FROM pg_dist_node"))

    cluster.create_database("cluster")
    row = measure.table(
        f"{CITUS_MILLIONS} million readings ({table_bytes / 2 ** 20:.0f} MB) on Citus, in 32 shards on two workers",
        "distributed by", "the shards", "one server", "Citus, to that", "with one connection to each worker",
        "bytes sent", "of the table")
    for column, work, is_distributed in ("room", "filter", False), ("room", "detect", True), ("sensor", "thin", True):
        sql = connect()
        copy_rows(whole, "true", sql, "reading", f"SELECT create_distributed_table('reading', '{column}');")
        measure.store_spec(sql, "readings", PATTERNS["readings"], READINGS)
        if is_distributed:
            sql("SELECT predrel.distribute('readings')")
        # Each worker has one of the two cores.
        fitted = connect()
        fitted("SET citus.max_adaptive_executor_pool_size = 1")
        (one, expected), (many, count), (few, same) = measure.race(
            *(lambda session=session: session.value(detect("readings")) for session in (whole, sql, fitted)),
            repeats=15 if is_distributed else measure.FEW_REPEATS)
        assert count == same == expected
        sql.close()
        fitted.close()
        reach_workers_at([str(meter.directory) for meter in meters])
        with contextlib.closing(connect()) as metered:
            _, size = sent_for(meters, lambda: metered(detect("readings")))
        reach_workers_at([worker.socket for worker in cluster.workers])
        row(f"`{column}`", work, ms(one), ratio(many, one), ratio(few, one), size, f"{size / table_bytes:.1%}")
    cluster.stop()


def main():
    foreign_servers()
    citus_cluster()
