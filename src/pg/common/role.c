#include "pg/common/role.h"

#include "access/xact.h"
#include "utils/guc.h"

#include "pg/common/extension.h"
#include "pg/common/host.h"

Caller become_role(Oid role, const char *search_path)
{
    Caller caller = {.level = NewGUCNestLevel()};
    GetUserIdAndSecContext(&caller.user, &caller.security);
    SetUserIdAndSecContext(role, caller.security | SECURITY_RESTRICTED_OPERATION |
                                     SECURITY_LOCAL_USERID_CHANGE);
    setting_override("search_path", search_path);
    return caller;
}

void become_caller(Caller caller)
{
    /* Not as a commit: that would keep what the owner's code has SET. */
    AtEOXact_GUC(false, caller.level);
    SetUserIdAndSecContext(caller.user, caller.security);
}

Datum call_as_extension(const char *sql, int count, Oid *types, Datum *values, const char *nulls)
{
    bool is_null;
    Caller caller = become_role(extension_owner(), SAFE_SEARCH_PATH);
    SPI_connect();
    spi_check(SPI_execute_with_args(sql, count, types, values, nulls, false, 0));
    Datum result = SPI_tuptable && SPI_processed > 0
                       ? SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null)
                       : 0;
    SPI_finish();
    become_caller(caller);
    CommandCounterIncrement();
    return result;
}

bool client_may_see(Oid owner)
{
    return has_privs_of_role(GetOuterUserId(), owner);
}
