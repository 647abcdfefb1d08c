#include "core/flow/cell_types.h"

#include "core/flow/counter.h"
#include "core/flow/formulas.h"
#include "core/flow/functions.h"
#include "core/flow/sources.h"
#include "core/flow/steps.h"
#include "core/flow/steps_state.h"

const CellType cell_types[FLOW_KIND_COUNT] = {
    [FLOW_SIGNAL] = {source_start, NULL, source_code, .reads_rows = true},
    [FLOW_ROWS] = {source_start, NULL, source_code, .reads_rows = true},
    [FLOW_CALENDAR] = {NULL, NULL, NULL},
    [FLOW_CONSTANT] = {NULL, constant_run, NULL},
    [FLOW_FORMULA] = {formula_start, formula_run, formula_code, .judges_formula = true},
    [FLOW_SPLITTER] = {formula_start, formula_run, formula_code, .judges_formula = true},
    [FLOW_PREDICATE] = {formula_start, formula_run, formula_code, .judges_formula = true},
    [FLOW_STEPS] = {steps_start, steps_run, steps_code},
    [FLOW_AGO] = {function_start, ago_run, function_code, .looks_back = true, .delays = true},
    [FLOW_PREV] = {function_start, prev_run, function_code},
    [FLOW_RATE] = {function_start, prev_run, function_code},
    [FLOW_WINDOW] = {function_start, window_run, function_code, .looks_back = true},
    [FLOW_RISE] = {rise_start, rise_run, rise_code},
};

Duration flow_plan_longest_window(const FlowPlan *plan)
{
    Duration longest = 0;
    FOR_EACH (node, plan->nodes)
        if (cell_types[node->kind].looks_back)
            longest = max64(longest, node->distance);
    return longest;
}

Duration flow_plan_memory(const FlowPlan *plan)
{
    Duration total = flow_plan_delay(plan);
    for (int index = 0; plan && index < plan->nodes.count; index++) {
        const FlowNode *node = &plan->nodes.items[index];
        if (cell_types[node->kind].looks_back)
            total = min64(DURATION_MAX, total + node->distance);
    }
    return total;
}
