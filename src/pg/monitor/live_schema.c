#include "pg/monitor/live_schema.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "pg/common/extension.h"
#include "pg/common/role.h"
#include "pg/types/datums.h"

/* The statement for which the privilege is lent. After an error it is never seen again. */
static const Node *borrower = NULL;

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

/* Others never see the grant, unless the command commits in the middle, as CONCURRENTLY does. */
static void set_privilege(const Node *statement, bool is_granted)
{
    RoleSpec *role = makeNode(RoleSpec);
    AccessPriv *privilege = makeNode(AccessPriv);
    GrantStmt *grant = makeNode(GrantStmt);
    const bool commits = IsA(statement, IndexStmt) && ((const IndexStmt *)statement)->concurrent;
    role->roletype = commits ? ROLESPEC_CSTRING : ROLESPEC_PUBLIC;
    role->rolename = GetUserNameFromId(GetUserId(), false);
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

void live_schema_begin_command(const Node *statement)
{
    const Oid target = target_of(statement);
    if (!OidIsValid(target) || has_privs_of_role(GetUserId(), extension_owner()) ||
        !OWNS_RELATION(target, GetUserId()))
        return;
    set_privilege(statement, true);
    borrower = statement;
}

void live_schema_end_command(const Node *statement)
{
    if (statement == borrower) {
        set_privilege(statement, false);
        borrower = NULL;
    }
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
    SPI_finish();
    become_caller(caller);
    PG_RETURN_VOID();
}
