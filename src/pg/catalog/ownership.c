/* Who may change a spec, and the lock that keeps it unchanged while a monitor takes it up. */
#include "pg/catalog/spec.h"

#include "common/hashfn.h"
#include "storage/lmgr.h"

#include "pg/common/extension.h"
#include "pg/types/datums.h"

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

/* Anyone can lock the spec's row. Only its owner can take this lock. */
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
