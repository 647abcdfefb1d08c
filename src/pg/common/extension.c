#include "pg/common/extension.h"

#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/catcache.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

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

bool extension_is_updated(void)
{
    return OidIsValid(get_relname_relid("_oldest", get_namespace_oid("predrel", false)));
}

/* Every dump begins with these settings. An empty path alone is also what careful people use. */
bool extension_is_being_restored(void)
{
    return namespace_search_path[0] == '\0' && !check_function_bodies &&
           has_privs_of_role(GetUserId(), extension_owner());
}
