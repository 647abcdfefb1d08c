#include "pg/join/join_plan.h"

void join_plan_encode(const JoinPlan *plan, List **expressions, List **numbers)
{
    *expressions = *numbers = NIL;
    for (const SidePlan *side = plan->sides; side < plan->sides + SIDE_COUNT; side++) {
        *expressions = lappend(*expressions, list_make2(side->time, side->keys));
        *numbers = lappend(*numbers, list_make3(list_make2_int(side->rule.source, side->rule.part),
                                                side->hash_functions, side->collations));
    }
    *expressions =
        lappend(*expressions, list_make3(plan->conditions, plan->rechecks, plan->filters));
    *numbers = lappend(*numbers, list_make3_int(plan->type, plan->relations, plan->kind));
}

JoinPlan join_plan_decode(List *expressions, List *numbers)
{
    List *clauses = llast(expressions);
    List *options = llast(numbers);
    JoinPlan plan = {.type = linitial_int(options),
                     .relations = lsecond_int(options),
                     .kind = lthird_int(options),
                     .conditions = linitial(clauses),
                     .rechecks = lsecond(clauses),
                     .filters = lthird(clauses)};
    for (int i = 0; i < SIDE_COUNT; i++) {
        List *own_expressions = list_nth(expressions, i);
        List *own_numbers = list_nth(numbers, i);
        List *rule = linitial(own_numbers);
        plan.sides[i] = (SidePlan){.time = linitial(own_expressions),
                                   .rule = {linitial_int(rule), lsecond_int(rule)},
                                   .keys = lsecond(own_expressions),
                                   .hash_functions = lsecond(own_numbers),
                                   .collations = lthird(own_numbers)};
    }
    return plan;
}
