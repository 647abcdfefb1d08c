#include "pg/planner/narrowing.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/date.h"
#include "utils/lsyscache.h"

#include "pg/planner/wanted_keys.h"
#include "pg/planner/wanted_times.h"
#include "pg/scan/scan.h"

/* Of loading a spec and planning its scans, in units of cpu_tuple_cost. */
#define SCAN_SET_UP 5000

Narrowing narrowing_create(Clues clues, PlanState *node)
{
    return (Narrowing){clues, ExecInitExprList(clues.values, node), node->ps_ExprContext,
                       pull_paramids((Expr *)clues.values)};
}

static int64 pages_so_far(void)
{
    return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read +
           pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read;
}

typedef struct Estimate {
    const Spec *spec;
    Cost cost;
} Estimate;

static void estimate_whole(void *context)
{
    Estimate *estimate = context;
    const Binding *binding = binding_new(estimate->spec);
    const Selection all = selection_of_all(binding);
    FOR_EACH (source, binding->sources)
        estimate->cost += source_scan_plan(binding, source, &all)->plan->planTree->total_cost;
}

/*
 * Nobody knows how many scans will follow, or whether an index serves them. So they are narrowed
 * until they have cost as much as one whole detection, whose rows then serve all the rest.
 */
static bool still_pays(Narrowing *narrowing, const Spec *spec)
{
    if (narrowing->scans == 0) {
        narrowing->pages_before = pages_so_far();
        return true;
    }
    if (narrowing->cost_of_whole == 0) {
        Estimate estimate = {spec};
        spec_run(spec, estimate_whole, &estimate);
        narrowing->cost_of_whole = estimate.cost;
    }
    return (double)(pages_so_far() - narrowing->pages_before) * seq_page_cost +
               narrowing->scans * (SCAN_SET_UP * cpu_tuple_cost) <
           narrowing->cost_of_whole;
}

/* As the comparison with a timestamptz would see it. */
static Moment moment_of(Datum value, Oid type)
{
    int overflow;
    return type == DATEOID ? date2timestamptz_opt_overflow(DatumGetDateADT(value), &overflow)
           : type == TIMESTAMPOID
               ? timestamp2timestamptz_opt_overflow(DatumGetTimestamp(value), &overflow)
               : DatumGetTimestampTz(value);
}

static void add_time_clue(WantedTimes *times, ClueKind kind, Oid detail, Datum value, Oid type)
{
    if (kind == CLUE_CERTAINLY || kind == CLUE_POSSIBLY)
        wanted_times_relate(
            times, &(RelationTest){*DatumGetSpan(value), (Allen)detail, kind == CLUE_CERTAINLY});
    else if (kind == CLUE_ENDS_FROM)
        times->ends_from = max64(times->ends_from, moment_of(value, type));
    else if (kind == CLUE_ENDS_BY)
        times->ends_by = min64(times->ends_by, moment_of(value, type));
    else
        times->starts_by = min64(times->starts_by, moment_of(value, type));
}

void narrowing_apply(Narrowing *narrowing, Request *request)
{
    /* Which solutions max_solutions lets through depends on all the others. */
    narrowing->is_in_force = narrowing->values != NIL && request->max_solutions == INT64_MAX &&
                             still_pays(narrowing, request->spec);
    if (!narrowing->is_in_force)
        return;
    narrowing->scans++;

    WantedTimes times = WANTED_TIMES_ALL;
    ListCell *cell;
    foreach (cell, narrowing->values) {
        const ClueKind kind = list_nth_int(narrowing->clues.kinds, foreach_current_index(cell));
        const Oid detail = list_nth_oid(narrowing->clues.details, foreach_current_index(cell));
        const Oid type = getBaseType(exprType((Node *)((ExprState *)lfirst(cell))->expr));
        NullableDatum value;
        value.value = ExecEvalExprSwitchContext(lfirst(cell), narrowing->context, &value.isnull);
        if (kind != CLUE_KEY && kind != CLUE_KEYS) {
            if (!value.isnull)
                add_time_clue(&times, kind, detail, value.value, type);
        } else if (!request->keys) {
            request->keys = wanted_keys(request->spec, detail, value, type, kind == CLUE_KEYS);
        }
    }
    wanted_times_apply(times, request);
}

bool narrowing_is_stale(const Narrowing *narrowing, const Bitmapset *changed)
{
    return narrowing->is_in_force && bms_overlap(changed, narrowing->parameters);
}
