/* How two intervalts values relate. */
#include "pg/types/relation_test.h"

#include "utils/lsyscache.h"

/* In order of strategy. */
/* clang-format off */
#define OPERATOR_FUNCTIONS(F) \
    F(precedes, ALLEN_PRECEDES) F(preceded_by, ALLEN_PRECEDED_BY) \
    F(meets, ALLEN_MEETS) F(met_by, ALLEN_MET_BY) \
    F(overlaps, ALLEN_OVERLAPS) F(overlapped_by, ALLEN_OVERLAPPED_BY) \
    F(starts, ALLEN_STARTS) F(started_by, ALLEN_STARTED_BY) \
    F(during, ALLEN_DURING) F(contains, ALLEN_CONTAINS) \
    F(finishes, ALLEN_FINISHES) F(finished_by, ALLEN_FINISHED_BY) \
    F(equals, ALLEN_EQUALS) F(intersects, ALLEN_INTERSECTS) \
    F(covers, ALLEN_COVERS) F(covered_by, ALLEN_COVERED_BY) \
    F(left, ALLEN_LEFT) F(right, ALLEN_RIGHT)
/* clang-format on */

#define RELATIONS_OF_ARGUMENTS allen_relate(PG_GETARG_SPAN(0), PG_GETARG_SPAN(1))
#define DEFINE_FUNCTION(name, relations)                                                           \
    SQL_EXPRESSION(intervalts_##name, Bool, !(RELATIONS_OF_ARGUMENTS & ~(relations)))
#define LIST_FUNCTION(name, relations) {intervalts_##name, relations},

OPERATOR_FUNCTIONS(DEFINE_FUNCTION)

static const struct {
    PGFunction function;
    Allen relations;
} operators[] = {OPERATOR_FUNCTIONS(LIST_FUNCTION)};

Allen strategy_relations(int strategy)
{
    if (strategy < 1 || strategy > (int)lengthof(operators))
        elog(ERROR, "unknown strategy %d", strategy);
    return operators[strategy - 1].relations;
}

int relations_strategy(Allen relations)
{
    int strategy = 1;
    while (strategy_relations(strategy) != relations)
        strategy++;
    return strategy;
}

static PGFunction function_code(Oid function)
{
    FmgrInfo info;
    fmgr_info(function, &info);
    return info.fn_addr;
}

bool function_is(Oid function, PGFunction code)
{
    return function_code(function) == code;
}

Allen function_relations(Oid function)
{
    PGFunction code = function_code(function);
    for (size_t i = 0; i < lengthof(operators); i++)
        if (operators[i].function == code)
            return operators[i].relations;
    return ALLEN_NONE;
}

SQL_EXPRESSION(intervalts_relate, Allen, RELATIONS_OF_ARGUMENTS)

static Verdict judge_arguments(FunctionCallInfo fcinfo)
{
    return allen_judge(allen_relate(PG_GETARG_SPAN(0), PG_GETARG_SPAN(2)), PG_GETARG_ALLEN(1));
}

SQL_EXPRESSION(intervalts_certainly, Bool, judge_arguments(fcinfo) == VERDICT_YES)
SQL_EXPRESSION(intervalts_possibly, Bool, judge_arguments(fcinfo) != VERDICT_NO)

Datum verdict_datum(Oid type, Verdict verdict)
{
    static const char *const labels[] = {"no", "maybe", "yes"};
    return DirectFunctionCall2(enum_in, CStringGetDatum(labels[verdict]), ObjectIdGetDatum(type));
}

SQL_FUNCTION(intervalts_judge)
{
    return verdict_datum(get_func_rettype(fcinfo->flinfo->fn_oid), judge_arguments(fcinfo));
}

/* The bytea holds the fields of a RelationTest, without the padding after them. */
#define TEST_SIZE (offsetof(RelationTest, certain) + 1)

SQL_FUNCTION(relation_test_make)
{
    RelationTest test = {*PG_GETARG_SPAN(1), PG_GETARG_ALLEN(0), PG_GETARG_BOOL(2)};
    PG_RETURN_BYTEA_P(cstring_to_text_with_len((const char *)&test, TEST_SIZE));
}

RelationTest relation_test_from_datum(Datum datum)
{
    const bytea *bytes = DatumGetByteaPP(datum);
    RelationTest test;
    bool fits = VARSIZE_ANY_EXHDR(bytes) == TEST_SIZE;
    if (fits)
        memcpy(&test, VARDATA_ANY(bytes), offsetof(RelationTest, certain));
    if (!fits || span_check(&test.other) != SPAN_VALID)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid relation test"),
                errhint("Use predrel.certainly or predrel.possibly."));
    test.certain = VARDATA_ANY(bytes)[TEST_SIZE - 1] != 0;
    return test;
}

SQL_FUNCTION(relation_test_apply)
{
    RelationTest test = relation_test_from_datum(PG_GETARG_DATUM(1));
    PG_RETURN_BOOL(relation_test_passes(&test, PG_GETARG_SPAN(0)));
}
