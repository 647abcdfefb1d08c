"""A cluster of Citus on Unix sockets, where Citus is installed, and a stand-in for one where it is not."""
import contextlib
import pathlib

from support import harness
from support.harness import SUPERUSER, Server

MISSING = "Citus is not installed for this PostgreSQL"
SETTINGS = {"shared_preload_libraries": "citus", "citus.enable_statistics_collection": "off",
            "citus.node_conninfo": "sslmode=disable", "citus.shard_count": 4, "max_prepared_transactions": 100,
            "max_replication_slots": 30, "max_wal_senders": 30}


def is_installed():
    return (pathlib.Path(harness.pg_config("sharedir")) / "extension" / "citus.control").exists()


class Cluster:
    def __init__(self, name="citus"):
        self.coordinator, *self.workers = self.nodes = [Server(f"{name}{number}") for number in range(3)]

    def start(self, **settings):
        for node in self.nodes:
            own = {**SETTINGS, "citus.local_hostname": node.socket, **settings}
            node.shell("start_server", node.name, "-o", " ".join(f"-c {name}={value}" for name, value in own.items()))
            # Newer releases of PostgreSQL list the plugins that may decode, and a split needs Citus's own.
            with contextlib.closing(node.connect("postgres", SUPERUSER)) as admin:
                if admin("SELECT 1 FROM pg_settings WHERE name = 'output_plugin_libraries'"):
                    admin("ALTER SYSTEM SET output_plugin_libraries = pgoutput, citus")
                    admin("SELECT pg_reload_conf()")
        return self

    def stop(self):
        for node in self.nodes:
            node.stop("immediate")

    def create_database(self, name, extension=True, hosts=None):
        """`hosts` are where the coordinator finds the workers."""
        for node in self.nodes:
            node.create_database(name, extension=False)
            with contextlib.closing(node.connect(name, SUPERUSER)) as admin:
                admin("CREATE EXTENSION citus")
        with contextlib.closing(self.coordinator.connect(name, SUPERUSER)) as admin:
            admin("SELECT citus_set_coordinator_host(%s, 5432)", self.coordinator.socket)
            for host in hosts or [worker.socket for worker in self.workers]:
                admin("SELECT citus_add_node(%s, 5432)", host)
            # Types have other OIDs on each node of a real cluster, and a binary array names its elements' type.
            admin("SELECT lo_unlink(lo_create(0)) FROM generate_series(1, 1000)")
            if extension:
                admin("CREATE EXTENSION predrel")


# Shards are children of their table. A query goes to each in turn, with the names replaced as Citus would.
STAND_IN = r"""
SET allow_system_table_mods = on;
CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass, partmethod "char", partkey text,
                                           colocationid integer, repmodel "char");
CREATE INDEX pg_dist_partition_logical_relid_index ON pg_catalog.pg_dist_partition (logicalrelid);
CREATE TABLE pg_catalog.pg_dist_shard (logicalrelid regclass, shardid bigint);
CREATE TABLE pg_catalog.pg_dist_object (classid oid, objid oid, objsubid integer, PRIMARY KEY (classid, objid));
INSERT INTO pg_catalog.pg_dist_object SELECT tableoid, oid, 0 FROM pg_extension;
GRANT SELECT ON pg_catalog.pg_dist_partition, pg_catalog.pg_dist_shard TO PUBLIC;
CREATE FUNCTION pg_catalog.column_to_column_name(regclass, text) RETURNS text LANGUAGE sql RETURN $2;

CREATE FUNCTION stand_in_spread(whole regclass, by_column text, shards integer, colocation integer) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    FOR shard IN 0 .. shards - 1 LOOP
        EXECUTE format('CREATE TABLE %1$s_%2$s (LIKE %1$s INCLUDING INDEXES) INHERITS (%1$s);
                        GRANT ALL ON %1$s_%2$s TO PUBLIC;
                        WITH moved AS (DELETE FROM ONLY %1$s WHERE abs(hashtext(%3$s::text)) %% %4$s = %2$s RETURNING *)
                        INSERT INTO %1$s_%2$s TABLE moved; ANALYZE %1$s_%2$s',
                       whole, shard, coalesce(by_column, '0'), shards);
        INSERT INTO pg_dist_shard VALUES (whole, shard);
    END LOOP;
    INSERT INTO pg_dist_partition VALUES (whole, CASE WHEN by_column IS NULL THEN 'n' ELSE 'h' END, by_column,
                                          colocation, CASE WHEN by_column IS NULL THEN 't' ELSE 's' END);
END $$;
CREATE FUNCTION create_distributed_table(whole regclass, by_column text, colocate_with text DEFAULT 'default')
RETURNS void LANGUAGE sql
RETURN stand_in_spread(whole, by_column, 4, CASE colocate_with WHEN 'none' THEN whole::oid::integer ELSE 1 END);
CREATE FUNCTION create_reference_table(whole regclass) RETURNS void LANGUAGE sql
RETURN stand_in_spread(whole, NULL, 1, 2);

CREATE FUNCTION stand_in_send(tables regclass[], query text) RETURNS SETOF predrel._shard_row
LANGUAGE plpgsql STABLE AS $$
DECLARE
    each regclass;
    task text;
BEGIN
    FOR shard IN 0 .. 3 LOOP
        task := query;
        FOREACH each IN ARRAY tables LOOP
            task := regexp_replace(task, format('%s (t\d+)', each), format('%s_%s \1', each,
                shard % (SELECT count(*) FROM pg_inherits WHERE inhparent = each)));
        END LOOP;
        RETURN QUERY EXECUTE task;
    END LOOP;
END $$;
ALTER FUNCTION predrel._citus_query RENAME TO _real_citus_query;
CREATE FUNCTION predrel._citus_query(tables regclass[], call text) RETURNS text LANGUAGE sql STABLE
RETURN format('SELECT * FROM public.stand_in_send(%L, %L)', tables, predrel._real_citus_query(tables, call));
RESET allow_system_table_mods;
"""
