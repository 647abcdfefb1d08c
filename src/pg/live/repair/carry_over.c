#include "pg/live/repair/carry_over.h"

#include "core/flow/running.h"
#include "pg/catalog/same_node.h"
#include "pg/live/repair/checkpointing.h"
#include "pg/live/repair/purged_rows.h"

/* Returns the same signal in the spec as it was, or -1. */
static int unedited_signal(const Spec *spec, int process, const Spec *old)
{
    const Process *signal = spec_process(spec, process);
    for (int was = 0; was < spec_process_count(old) && signal->is_signal && !signal->has_finish;
         was++)
        if (origins_are_same(&spec->origins[process], &old->origins[was]))
            return was;
    return -1;
}

typedef struct OldState {
    Applier *applier;
    const bytea *bytes;
} OldState;

static void load_old_state(void *context)
{
    const OldState *state = context;
    applier_load(state->applier->driver, state->bytes);
}

/* Returns NULL if the spec as it was has no flow. */
static Applier *unedited_applier(const Applier *applier)
{
    Applier *old = applier->step->rebuild->unedited_applier;
    if (!old || !old->driver->flow)
        return NULL;
    old->key = applier->key;
    old->key.destination = TO_NOWHERE;
    old->clock = applier->clock;
    return old;
}

static void carry_over_cells(Applier *applier, const Applier *old, const Flow *was)
{
    FOR_EACH (cell, applier->driver->flow->active) {
        for (int i = 0; i < was->active.count && (*cell)->node->kind == FLOW_RUNNING; i++) {
            if (!nodes_are_same(applier->monitor->spec, (*cell)->node, old->monitor->spec,
                                was->active.items[i]->node))
                continue;
            running_carry_over(*cell, was->active.items[i]);
            break;
        }
    }
}

typedef struct Carrying {
    Applier *applier;
    const bytea *old_state;
} Carrying;

static void carry_from_checkpoint(void *context)
{
    const Carrying *carrying = context;
    Applier *applier = carrying->applier;
    Applier *old = unedited_applier(applier);
    if (!old || !applier->driver->flow || !carrying->old_state)
        return;
    applier_load(old->driver, carrying->old_state);
    Checkpoint from = {live_cut(old->driver), .state = carrying->old_state};
    if (first_row_start(applier) <= from.cut)
        from = checkpoint_before(&applier->checkpoints, applier->key.state->identity,
                                 applier_history_from(applier));
    if (from.state)
        carry_over_cells(applier, old, advance_copy(old, from.state, from.cut)->flow);
}

/* A refresh is also the cure for a damaged state. */
void carry_over_totals(Applier *applier, const bytea *old_state)
{
    const FlowPlan *plan = applier->monitor->spec->flow;
    bool has_totals = false;
    for (int i = 0; plan && i < plan->nodes.count; i++)
        has_totals |= plan->nodes.items[i].kind == FLOW_RUNNING;
    if (has_totals)
        attempt(carry_from_checkpoint, &(Carrying){applier, old_state});
}

void carry_over_purged_values(Applier *applier, const bytea *old_state)
{
    Applier *old = unedited_applier(applier);
    LiveDriver *driver = applier->driver;
    const SlotSet without_rows =
        applier->monitor->binding->signals & driver->sources & ~applier->delivery.processes;
    const Moment cut = moment_previous(first_row_start(applier));
    if (!old || !without_rows || attempt(load_old_state, &(OldState){old, old_state}))
        return;
    FOR_SLOTS (process, without_rows) {
        const int was = unedited_signal(applier->monitor->spec, (int)process, old->monitor->spec);
        Row sample;
        if (was < 0 || !live_last_sample(old->driver, was, &sample) ||
            sample.span.start_lo >= end_of_piece(applier))
            continue;
        if (applier->monitor->binding->text_signals & SLOT_BIT(process))
            sample.value =
                text_encode(applier->load->ids, id_decode(&old->load->ids->texts, sample.value));
        reorder_add(&driver->streams[process], &sample);
        driver->streams[process].newest = min64(sample.span.start_lo, cut);
    }
    /* A repair must find these values too. */
    if (live_cut(driver) != MOMENT_PAST) {
        save_checkpoint(applier, live_cut(driver));
        applier->key.present.history_from =
            max64(applier->key.present.history_from, moment_next(live_cut(driver)));
    }
}
