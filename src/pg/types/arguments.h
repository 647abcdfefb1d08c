/* The arguments of functions that cannot be STRICT, since some of them default to NULL. */
#pragma once

#include "pg/types/datums.h"

static inline void require_argument(FunctionCallInfo fcinfo, int n, const char *name)
{
    if (n >= PG_NARGS() || PG_ARGISNULL(n))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be NULL", name),
                errhint("Give it a value."));
}

static inline char *required_text(FunctionCallInfo fcinfo, int n, const char *name)
{
    require_argument(fcinfo, n, name);
    return PG_GETARG_STRING(n);
}

static inline char *optional_text(FunctionCallInfo fcinfo, int n)
{
    return PG_ARGISNULL(n) ? NULL : PG_GETARG_STRING(n);
}

static inline Moment optional_moment(FunctionCallInfo fcinfo, int n, Moment otherwise)
{
    return PG_ARGISNULL(n) ? otherwise : PG_GETARG_TIMESTAMPTZ(n);
}
