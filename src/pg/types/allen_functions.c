/* The type allen: input, output and set algebra. */
#include "pg/types/datums.h"

#include "libpq/pqformat.h"

SQL_FUNCTION(allen_in)
{
    Allen set;
    const Fault *fault = allen_parse(PG_GETARG_CSTRING(0), &set);
    if (fault)
        fault_report(fault, fcinfo->context);
    return AllenGetDatum(set);
}

SQL_EXPRESSION(allen_out, CString, allen_print(PG_GETARG_ALLEN(0)))

SQL_FUNCTION(allen_recv)
{
    unsigned bits = pq_getmsgint((StringInfo)PG_GETARG_POINTER(0), sizeof(Allen));
    if (bits & ~ALLEN_ANY)
        ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                errmsg("invalid binary allen: 0x%04x", bits),
                errhint("Only the lowest 13 bits stand for relations."));
    return AllenGetDatum(bits);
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

SQL_EXPRESSION(allen_union, Allen, LEFT_SET | RIGHT_SET)
SQL_EXPRESSION(allen_intersection, Allen, (LEFT_SET & RIGHT_SET))
SQL_EXPRESSION(allen_complement, Allen, ALLEN_ANY & ~LEFT_SET)
SQL_EXPRESSION(allen_converse_of, Allen, allen_converse(LEFT_SET))
SQL_EXPRESSION(allen_composition, Allen, allen_compose(LEFT_SET, RIGHT_SET))
SQL_EXPRESSION(allen_includes, Bool, !(RIGHT_SET & ~LEFT_SET))
SQL_EXPRESSION(allen_included, Bool, !(LEFT_SET & ~RIGHT_SET))
SQL_EXPRESSION(allen_shares, Bool, (LEFT_SET & RIGHT_SET) != 0)
