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
        ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION), errmsg("invalid binary allen: 0x%04x", bits),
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

#define FIRST PG_GETARG_ALLEN(0)
#define SECOND PG_GETARG_ALLEN(1)
#define SET_OPERATION(name, result) \
    SQL_FUNCTION(name) { PG_RETURN_ALLEN(result); }
#define SET_TEST(name, result) \
    SQL_FUNCTION(name) { PG_RETURN_BOOL(result); }

SET_OPERATION(allen_union, FIRST | SECOND)
SET_OPERATION(allen_intersection, (FIRST & SECOND))
SET_OPERATION(allen_complement, ALLEN_ANY & ~FIRST)
SET_OPERATION(allen_converse_of, allen_converse(FIRST))
SET_OPERATION(allen_composition, allen_compose(FIRST, SECOND))
SET_TEST(allen_includes, !(SECOND & ~FIRST))
SET_TEST(allen_included, !(FIRST & ~SECOND))
SET_TEST(allen_shares, (FIRST & SECOND) != 0)
