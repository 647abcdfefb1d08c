/* The type allen: input, output and set algebra. */
#include "pg/types/datums.h"

#include "libpq/pqformat.h"

SQL_FUNCTION(allen_in)
{
    Allen set;
    const Fault *fault = allen_parse(PG_GETARG_CSTRING(0), &set);
    if (fault)
        fault_report(fault, fcinfo->context);
    PG_RETURN_ALLEN(set);
}

SQL_FUNCTION(allen_out)
{
    PG_RETURN_CSTRING(allen_print(PG_GETARG_ALLEN(0)));
}

SQL_FUNCTION(allen_recv)
{
    unsigned bits = pq_getmsgint((StringInfo)PG_GETARG_POINTER(0), sizeof(Allen));
    if (bits & ~ALLEN_ANY)
        ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                errmsg("invalid binary allen: 0x%04x", bits),
                errhint("Only the lowest 13 bits stand for relations."));
    PG_RETURN_ALLEN(bits);
}

SQL_FUNCTION(allen_send)
{
    StringInfoData message;
    pq_begintypsend(&message);
    pq_sendint16(&message, PG_GETARG_ALLEN(0));
    PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

#define LEFT_SET PG_GETARG_ALLEN(0)
#define RIGHT_SET PG_GETARG_ALLEN(1)
#define SET_OPERATION(name, result)                                                                \
    SQL_FUNCTION(name)                                                                             \
    {                                                                                              \
        PG_RETURN_ALLEN(result);                                                                   \
    }
#define SET_TEST(name, result)                                                                     \
    SQL_FUNCTION(name)                                                                             \
    {                                                                                              \
        PG_RETURN_BOOL(result);                                                                    \
    }

SET_OPERATION(allen_union, LEFT_SET | RIGHT_SET)
SET_OPERATION(allen_intersection, (LEFT_SET & RIGHT_SET))
SET_OPERATION(allen_complement, ALLEN_ANY & ~LEFT_SET)
SET_OPERATION(allen_converse_of, allen_converse(LEFT_SET))
SET_OPERATION(allen_composition, allen_compose(LEFT_SET, RIGHT_SET))
SET_TEST(allen_includes, !(RIGHT_SET & ~LEFT_SET))
SET_TEST(allen_included, !(LEFT_SET & ~RIGHT_SET))
SET_TEST(allen_shares, (LEFT_SET & RIGHT_SET) != 0)
