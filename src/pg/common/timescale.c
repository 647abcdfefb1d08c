#include "pg/common/timescale.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#define DECOMPRESSION_LIMIT "timescaledb.max_tuples_decompressed_per_dml_transaction"

/* The first two columns of _timescaledb_catalog.compression_settings. */
enum { SETTINGS_CHUNK = 1, SETTINGS_COMPRESSED_TABLE };

Oid timescale_compressed_table(Oid chunk, Snapshot snapshot)
{
    const Oid schema = get_namespace_oid("_timescaledb_catalog", true);
    const Oid settings = get_relname_relid("compression_settings", schema);
    if (get_rel_relkind(settings) != RELKIND_RELATION ||
        get_atttype(settings, SETTINGS_CHUNK) != REGCLASSOID ||
        get_atttype(settings, SETTINGS_COMPRESSED_TABLE) != REGCLASSOID)
        return InvalidOid;

    ScanKeyData key;
    bool is_null = true;
    ScanKeyInit(&key, SETTINGS_CHUNK, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(chunk));
    Relation table = table_open(settings, AccessShareLock);
    const Oid index = RelationGetReplicaIndex(table);
    SysScanDesc scan = systable_beginscan(table, index, OidIsValid(index), snapshot, 1, &key);
    HeapTuple row = systable_getnext(scan);
    const Datum compressed =
        row ? heap_getattr(row, SETTINGS_COMPRESSED_TABLE, RelationGetDescr(table), &is_null) : 0;
    systable_endscan(scan);
    table_close(table, AccessShareLock);
    return is_null ? InvalidOid : DatumGetObjectId(compressed);
}

void timescale_lift_decompression_limit(void)
{
    if (GetConfigOption(DECOMPRESSION_LIMIT, true, false))
        set_config_option(DECOMPRESSION_LIMIT, "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
                          true, 0, false);
}
