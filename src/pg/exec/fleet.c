#include "pg/exec/fleet.h"

#include "lib/qunique.h"

#include "core/drive/sample_walk.h"
#include "core/window/log_end.h"

static Gathering *find_gathering(void *context, const FlowCell *cell)
{
    const Fleet *fleet = context;
    return fleet->is_gathering ? &fleet->group->gatherings[cell->node->group_place] : NULL;
}

static const GroupSignal *find_signal(void *context, const FlowCell *cell, Tick from)
{
    const Fleet *fleet = context;
    return fleet->group && fleet->group->has_rows ? &fleet->group->signals[cell->node->group_place]
                                                  : NULL;
}

Fleet *fleet_new(Load *load, BatchProducer *intervals)
{
    Fleet *fleet = NEW(Fleet);
    *fleet = (Fleet){attributes_read(load->binding), load, intervals};
    attributes_require_unique(fleet->attributes);
    intervals->flow->scope.attributes = fleet->values;
    intervals->flow->scope.groups = (GroupHost){fleet, find_gathering, find_signal};
    fleet_choose(fleet, NULL);
    return fleet;
}

static int compare_groups(const void *a, const void *b, void *unused)
{
    return compare_texts_or_null(((const QueryGroup *)a)->name, ((const QueryGroup *)b)->name);
}

void fleet_choose(Fleet *fleet, const Datum *key)
{
    const Spec *spec = fleet->load->binding->spec;
    const Asset *asset =
        key ? attributes_find(fleet->attributes, *key) : &fleet->attributes->unlisted;
    attributes_convert(spec, asset->texts, fleet->attributes->shared.texts, fleet->load->ids,
                       fleet->values);
    if (key)
        fleet->group =
            bsearch_arg(&(QueryGroup){asset_group(spec, asset->texts)}, fleet->groups.items,
                        fleet->groups.count, sizeof(QueryGroup), compare_groups, NULL);
}

static void list_groups(Fleet *fleet)
{
    const Spec *spec = fleet->load->binding->spec;
    PUSH(fleet->groups) = (QueryGroup){NULL, MOMENT_PAST};
    FOR_EACH (asset, fleet->attributes->keyed)
        PUSH(fleet->groups) = (QueryGroup){asset_group(spec, asset->texts), MOMENT_PAST};
    host_sort(fleet->groups.items, fleet->groups.count, sizeof(QueryGroup), compare_groups, NULL);
    fleet->groups.count = (int)qunique_arg(fleet->groups.items, fleet->groups.count,
                                           sizeof(QueryGroup), compare_groups, NULL);
}

LogEnd fleet_end(const Fleet *fleet, LogEnd end)
{
    if (end.now != MOMENT_FUTURE && fleet->group)
        end.as_of = max64(end.as_of, fleet->group->last_row);
    return end;
}

static void find_last_rows(Fleet *fleet, SlotSet processes)
{
    RunReader *reader = load_read(fleet->load);
    while (run_reader_next_key(reader)) {
        fleet_choose(fleet, &reader->key);
        fleet->group->last_row =
            max64(fleet->group->last_row,
                  last_row_time(fleet->load->binding->spec->pattern, &reader->rows, processes));
    }
}

static void gather_key(Fleet *fleet, int node_count)
{
    QueryGroup *group = fleet->group;
    if (!group->has_rows) {
        group->gatherings = NEW_ARRAY(Gathering, node_count);
        group->signals = NEW_ARRAY(GroupSignal, node_count);
        for (int place = 0; place < node_count; place++)
            group->gatherings[place] = NO_GATHERING;
    }
    group->has_rows = true;
    walk_gathered(fleet->intervals);
    for (int place = 0; place < node_count; place++)
        gathering_end_key(&group->gatherings[place]);
}

static void find_signals(const Flow *flow, QueryGroup *group)
{
    FOR_EACH (each, flow->active) {
        const FlowNode *node = (*each)->node;
        if (node->kind != FLOW_GROUP)
            continue;
        GroupSignal *signal = &group->signals[node->group_place];
        group_signal_extend(signal, &group->gatherings[node->group_place], *each, TICK_PAST);
        group_signal_find_ranges(signal);
    }
}

void fleet_gather(Fleet *fleet, RunReader *reader, SlotSet processes, LogEnd end)
{
    const Flow *flow = fleet->intervals->flow;
    list_groups(fleet);
    if (end.now != MOMENT_FUTURE && fleet->load->stamps.has_future)
        find_last_rows(fleet, processes);
    fleet->is_gathering = true;
    while (run_reader_next_key(reader)) {
        fleet_choose(fleet, &reader->key);
        fleet->intervals->end = fleet_end(fleet, end);
        gather_key(fleet, flow->scope.plan->group_node_count);
    }
    fleet->is_gathering = false;
    fleet->group = NULL;
    FOR_EACH (group, fleet->groups)
        if (group->has_rows)
            find_signals(flow, group);
}
