#include "pg/common/extension.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/common/invalidation.h"

Oid extension_function(const char *name)
{
    Oid schema = get_namespace_oid("predrel", false);
    CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
    Oid found = InvalidOid;
    for (int i = 0; i < functions->n_members; i++) {
        Form_pg_proc function = (Form_pg_proc)GETSTRUCT(&functions->members[i]->tuple);
        if (function->pronamespace == schema)
            found = function->oid;
    }
    ReleaseSysCacheList(functions);
    if (!OidIsValid(found))
        elog(ERROR, "function predrel.%s not found", name);
    return found;
}

/* The type's schema varies, but that of its input function does not. */
Oid extension_type(const char *name)
{
    char input[NAMEDATALEN];
    snprintf(input, sizeof(input), "_%s_in", name);
    return get_func_rettype(extension_function(input));
}

Oid extension_verdict(void)
{
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("verdict"),
                           ObjectIdGetDatum(get_namespace_oid("predrel", false)));
}

Oid extension_owner(void)
{
    HeapTuple schema =
        SearchSysCache1(NAMESPACEOID, ObjectIdGetDatum(get_namespace_oid("predrel", false)));
    if (!HeapTupleIsValid(schema))
        elog(ERROR, "cache lookup failed for schema predrel");
    Oid owner = ((Form_pg_namespace)GETSTRUCT(schema))->nspowner;
    ReleaseSysCache(schema);
    return owner;
}

Oid extension_relation(const char *name)
{
    Oid relation = get_relname_relid(name, get_namespace_oid("predrel", false));
    if (!OidIsValid(relation))
        elog(ERROR, "relation predrel.%s not found", name);
    return relation;
}

/* An update changes relations, and so does its rollback. */
static bool is_known_current = false;

static void forget_version(Datum unused, Oid relation)
{
    is_known_current = false;
}

/* NULL if the extension is not installed. */
static char *installed_version(void)
{
    ScanKeyData key;
    bool is_null;
    ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
                CStringGetDatum("predrel"));
    Relation table = table_open(ExtensionRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, ExtensionNameIndexId, true, NULL, 1, &key);
    HeapTuple row = systable_getnext(scan);
    char *version = row ? TextDatumGetCString(heap_getattr(row, Anum_pg_extension_extversion,
                                                           RelationGetDescr(table), &is_null))
                        : NULL;
    systable_endscan(scan);
    table_close(table, AccessShareLock);
    return version;
}

bool extension_is_current(void)
{
    if (is_known_current)
        return true;
    listen_for_relations(forget_version);
    const char *version = installed_version();
    return is_known_current = version && strcmp(version, PREDREL_VERSION) == 0;
}

void extension_require_current(void)
{
    if (!extension_is_current())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("extension \"predrel\" has version %s here, but its library has %s",
                       installed_version(), PREDREL_VERSION),
                errhint(UPDATE_HINT));
}

/* Every dump begins with these settings. An empty path alone is also what careful people use. */
bool extension_is_being_restored(void)
{
    return namespace_search_path[0] == '\0' && !check_function_bodies &&
           has_privs_of_role(GetUserId(), extension_owner());
}
