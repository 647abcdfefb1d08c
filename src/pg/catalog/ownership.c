/* Who may change a spec, who trusts it, and the lock that keeps it unchanged meanwhile. */
#include "pg/catalog/spec.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"

#include "pg/common/extension.h"
#include "pg/types/arguments.h"

/* A transaction can edit any number of specs, and must not need a lock for each. */
#define LOCKS_PER_OWNER 1024

/* A spec's code runs as its owner, so inheriting that role's privileges is not enough. */
void spec_require_owner(const char *name, Oid owner)
{
    if (has_privs_of_role(GetUserId(), owner) && member_can_set_role(GetUserId(), owner))
        return;
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("must be owner of spec \"%s\"", name),
            errdetail("Its owner is %s.",
                      DatumGetCString(DirectFunctionCall1(regroleout, ObjectIdGetDatum(owner)))),
            has_privs_of_role(GetUserId(), owner)
                ? errhint("You must be able to SET ROLE to it, since monitors run as that role.")
                : errhint("Copy its rows under another name to make a spec of your own."));
}

SQL_FUNCTION(predrel_require_owner)
{
    spec_require_owner(PG_GETARG_STRING(0), PG_GETARG_OID(1));
    PG_RETURN_VOID();
}

/* Anyone who sees the spec can lock its row. Only its owner can take this lock. */
SQL_FUNCTION(predrel_lock_spec)
{
    const char *name = PG_GETARG_STRING(0);
    spec_require_owner(name, PG_GETARG_OID(1));
    LockDatabaseObject(extension_relation("spec"), PG_GETARG_OID(1),
                       hash_bytes((const unsigned char *)name, (int)strlen(name)) % LOCKS_PER_OWNER,
                       ExclusiveLock);
    PG_RETURN_VOID();
}

SQL_FUNCTION(predrel_is_restoring)
{
    PG_RETURN_BOOL(extension_is_being_restored());
}

SQL_FUNCTION(predrel_trust)
{
    require_argument(fcinfo, 0, "owner");
    require_argument(fcinfo, 1, "trusted");
    require_argument(fcinfo, 2, "role");
    const char *name = NameStr(*PG_GETARG_NAME(2));
    const Oid owner = get_role_oid(NameStr(*PG_GETARG_NAME(0)), false);
    const Oid role = get_role_oid_or_public(name);
    if (!superuser() && role != GetUserId())
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to choose whom role \"%s\" trusts", name),
                errhint("Only that role itself, or a superuser, can."));
    call_as_extension(
        PG_GETARG_BOOL(1)
            ? "INSERT INTO predrel.trusted_owner VALUES ($1, $2) ON CONFLICT DO NOTHING"
            : "DELETE FROM predrel.trusted_owner WHERE role = $1 AND owner = $2",
        2, (Oid[]){REGROLEOID, REGROLEOID},
        (Datum[]){ObjectIdGetDatum(role), ObjectIdGetDatum(owner)}, NULL);
    PG_RETURN_VOID();
}
