#include "pg/chart/look_back.h"

#include "utils/lsyscache.h"

#include "core/window/lane_bounds.h"
#include "pg/scan/key_list.h"
#include "pg/scan/scan.h"

/* A window after all rows, where an index serves if it ever does. */
#define TRIAL_TIME (DURATION_MAX * 5)

/* Sets the cuts. False if some process would be read from its start. */
static bool cut_past(const KeyCursor *cursor, bool knows_keys, Selection *selection)
{
    const FlowPlan *flow = cursor->request->spec->flow;
    const bool is_wide = cursor->binding->format.is_wide;
    ScanBounds bounds = {cursor->plan, TRIAL_TIME, MOMENT_FUTURE, .is_wide = is_wide,
                         .knows_keys = knows_keys};
    if (flow ? is_wide || !flow_can_be_cut(cursor->plan, flow, 0) ||
                   (!knows_keys && (cursor->binding->keyed & selection->processes) &&
                    !flow_ignores_silent_keys(cursor->plan, flow))
             : !scan_bounds_cut(&bounds, 0))
        return false;
    FOR_SLOTS (process, selection->processes) {
        if (flow)
            selection->cuts[process].from = TRIAL_TIME;
        else
            selection->cuts[process] = bounds.cuts[process];
        if (selection->cuts[process].from == MOMENT_PAST)
            return false;
    }
    return true;
}

LookBack look_back_of(const KeyCursor *cursor)
{
    const Binding *binding = cursor->binding;
    const Spec *spec = binding->spec;
    Selection selection = selection_of_all(binding);
    selection.processes = cursor->request->processes;
    if (cursor->plan->clash || (spec->layout == LAYOUT_SPLIT && !spec->is_on_citus) ||
        !cut_past(cursor, true, &selection))
        return (LookBack){"unbounded: even with since, the log is read from its start"};

    Selection without_keys = selection;
    const bool needs_keys = !cut_past(cursor, false, &without_keys);
    if (spec->layout == LAYOUT_LOCAL && (binding->keyed & selection.processes))
        selection.keys = keys_of_sources(binding, selection.processes, MAX_DEFERRED_KEYS);
    LookBack result = {!needs_keys || selection.keys ? "bounded"
                       : spec->flow ? "bounded with keys: since alone reads the log from its start"
                                    : "bounded with keys, or detect's until"};
    FOR_EACH (source, binding->sources)
        if (spec->layout == LAYOUT_LOCAL && (source->processes & selection.processes) &&
            !source_scan_plan(binding, source, &selection)->is_cheap)
            PUSH(result.read_whole) = get_rel_name(source->relation);
    return result;
}
