#include "core/flow/cell_types.h"

#include "core/flow/counter.h"
#include "core/flow/formulas.h"
#include "core/flow/functions.h"
#include "core/flow/groups.h"
#include "core/flow/lines.h"
#include "core/flow/running.h"
#include "core/flow/slopes.h"
#include "core/flow/sources.h"
#include "core/flow/steps.h"
#include "core/flow/steps_state.h"
#include "core/flow/windows.h"

const CellType cell_types[FLOW_KIND_COUNT] = {
    [FLOW_SIGNAL] = {source_start, NULL, source_code, .reads_rows = true},
    [FLOW_ROWS] = {source_start, NULL, source_code, .reads_rows = true},
    [FLOW_CALENDAR] = {NULL, NULL, NULL},
    [FLOW_CONSTANT] = {NULL, constant_run, NULL},
    [FLOW_FORMULA] = {formula_start, formula_run, formula_code, .judges_formula = true},
    [FLOW_SPLITTER] = {formula_start, formula_run, formula_code, .judges_formula = true},
    [FLOW_PREDICATE] = {formula_start, formula_run, formula_code, .judges_formula = true},
    [FLOW_STEPS] = {steps_start, steps_run, steps_code},
    [FLOW_CURVE] = {slopes_start, slopes_run, slopes_code, .judges_formula = true},
    [FLOW_CROSSING] = {slopes_start, slopes_run, slopes_code, .judges_formula = true},
    [FLOW_HOLD] = {hold_start, hold_run, NULL},
    [FLOW_ELAPSED] = {function_start, elapsed_run, NULL},
    [FLOW_ATTRIBUTE] = {NULL, attribute_run, NULL},
    [FLOW_GROUP] = {group_start, group_run, NULL},
    [FLOW_LINE] = {line_start, line_run, line_code},
    [FLOW_AGO] = {window_start, ago_run, window_code, .looks_back = true, .delays = true},
    [FLOW_PREV] = {function_start, prev_run, function_code},
    [FLOW_RATE] = {function_start, prev_run, function_code},
    [FLOW_EWMA] = {function_start, ewma_run, function_code},
    [FLOW_WINDOW] = {window_start, window_run, window_code, .looks_back = true},
    [FLOW_LAST] = {window_start, last_samples_run, window_code},
    [FLOW_RUNNING] = {running_start, running_run, running_code},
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

bool flow_plan_has_bounded_past(const FlowPlan *plan)
{
    FOR_EACH (node, plan->nodes)
        if (node->kind == FLOW_EWMA || node->kind == FLOW_GROUP ||
            (node->kind == FLOW_RUNNING &&
             plan->nodes.items[node->inputs.items[RUNNING_RESETS].node].kind != FLOW_CALENDAR))
            return false;
    return true;
}
