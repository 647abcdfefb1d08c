#include "pg/live/watch/live_schema.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/common/extension.h"
#include "pg/common/role.h"
#include "pg/types/datums.h"

/* The statement for which the privilege is lent. After an error it is never seen again. */
static const Node *borrower = NULL;
/* The objects that this transaction had put into the schema before that statement. */
static int earlier_objects;
static bool commits_midway;

static bool makes_an_index_or_owner(const AlterTableStmt *statement)
{
    ListCell *cell;
    foreach (cell, statement->cmds) {
        const AlterTableType type = lfirst_node(AlterTableCmd, cell)->subtype;
        if (type == AT_AddConstraint || type == AT_AddColumn || type == AT_ChangeOwner)
            return true;
    }
    return false;
}

/* The live table or index on which the statement may need the privilege, or InvalidOid. */
static Oid target_of(const Node *statement)
{
    const RangeVar *name = IsA(statement, IndexStmt)    ? ((const IndexStmt *)statement)->relation
                           : IsA(statement, RenameStmt) ? ((const RenameStmt *)statement)->relation
                           : IsA(statement, AlterTableStmt) &&
                                   makes_an_index_or_owner((const AlterTableStmt *)statement)
                               ? ((const AlterTableStmt *)statement)->relation
                               : NULL;
    const Oid relation = name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
    return get_rel_namespace(relation) == get_namespace_oid("predrel_live", false) ? relation
                                                                                   : InvalidOid;
}

/* An object depends on its schema. An index does not. */
static int count_own_objects(void)
{
    ScanKeyData keys[2];
    int count = 0;
    ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(NamespaceRelationId));
    ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(get_namespace_oid("predrel_live", false)));
    Relation table = table_open(DependRelationId, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(table, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
    for (HeapTuple row; (row = systable_getnext(scan));)
        count += TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
    systable_endscan(scan);
    table_close(table, AccessShareLock);
    return count;
}

/* The grant is never committed, so no other session sees it. */
static void set_privilege(bool is_granted)
{
    RoleSpec *role = makeNode(RoleSpec);
    AccessPriv *privilege = makeNode(AccessPriv);
    GrantStmt *grant = makeNode(GrantStmt);
    role->roletype = ROLESPEC_PUBLIC;
    privilege->priv_name = "create";
    grant->is_grant = is_granted;
    grant->targtype = ACL_TARGET_OBJECT;
    grant->objtype = OBJECT_SCHEMA;
    grant->objects = list_make1(makeString("predrel_live"));
    grant->privileges = list_make1(privilege);
    grant->grantees = list_make1(role);

    /* Of two transactions that change one row of the catalog, the second would fail. */
    LockDatabaseObject(NamespaceRelationId, get_namespace_oid("predrel_live", false), 1,
                       ExclusiveLock);
    Caller caller = become_role(extension_owner(), SAFE_SEARCH_PATH);
    ExecuteGrantStmt(grant);
    become_caller(caller);
    CommandCounterIncrement();
}

static void take_privilege_back(void)
{
    borrower = NULL;
    set_privilege(false);
    /* A column's default or an index's expression can run any code of the owner's. */
    if (count_own_objects() > earlier_objects)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to put an object in schema predrel_live"),
                errhint("It is for live tables and their indexes."));
}

/* CREATE INDEX CONCURRENTLY has checked the privilege by the first of its commits. */
static void end_transaction(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_PRE_COMMIT && borrower && commits_midway) {
        PushActiveSnapshot(GetTransactionSnapshot());
        take_privilege_back();
        PopActiveSnapshot();
    }
    borrower = NULL;
}

void live_schema_begin_command(const Node *statement)
{
    static bool has_callback = false;
    const Oid target = target_of(statement);
    if (!OidIsValid(target) || !OWNS_RELATION(target, GetUserId()) ||
        SCHEMA_ACCESS(get_rel_namespace(target), GetUserId(), ACL_CREATE) == ACLCHECK_OK)
        return;
    if (!has_callback)
        RegisterXactCallback(end_transaction, NULL);
    has_callback = true;
    set_privilege(true);
    earlier_objects = count_own_objects();
    commits_midway = IsA(statement, IndexStmt) && ((const IndexStmt *)statement)->concurrent;
    borrower = statement;
}

void live_schema_end_command(const Node *statement)
{
    if (statement == borrower)
        take_privilege_back();
    /* A dump of an earlier release brings live tables as they were then. Indexes follow rows. */
    if (extension_is_being_restored() && OidIsValid(target_of(statement)))
        call_as_extension("SELECT predrel._update_live_table($1)", 1, (Oid[]){REGCLASSOID},
                          (Datum[]){ObjectIdGetDatum(target_of(statement))}, NULL);
}

SQL_FUNCTION(predrel_run_as)
{
    Caller caller = become_role(PG_GETARG_OID(0), SAFE_SEARCH_PATH);
    SPI_connect();
    spi_check(SPI_execute(PG_GETARG_STRING(1), false, 0));
    const char *value = SPI_tuptable && SPI_processed > 0
                            ? SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1)
                            : NULL;
    const Datum result = value ? SPI_datumTransfer(CStringGetTextDatum(value), false, -1) : 0;
    SPI_finish();
    become_caller(caller);
    fcinfo->isnull = !result;
    return result;
}
