#include "core/flow/flow_plan.h"

void flow_plan_close(const FlowPlan *plan, bool *is_needed)
{
    for (int index = plan->nodes.count - 1; index >= 0; index--)
        FOR_EACH (input, plan->nodes.items[index].inputs) {
            ASSERT(input->node < index);
            is_needed[input->node] |= is_needed[index];
        }
}

static void mark_needed(const FlowPlan *plan, SlotSet processes, bool *is_needed)
{
    FOR_SLOTS (process, processes)
        is_needed[plan->steps_of[process] == NO_NODE ? plan->state_of[process]
                                                     : plan->steps_of[process]] = true;
    flow_plan_close(plan, is_needed);
}

SlotSet flow_plan_processes(const FlowPlan *plan, SlotSet processes)
{
    bool is_needed[MAX_FLOW_NODES] = {false};
    if (!plan)
        return processes;
    mark_needed(plan, processes, is_needed);
    FOR_EACH (node, plan->nodes)
        if (is_needed[node - plan->nodes.items] && node->process >= 0)
            processes |= SLOT_BIT(node->process);
    return processes;
}

bool flow_plan_uses_groups(const FlowPlan *plan, SlotSet processes)
{
    bool is_needed[MAX_FLOW_NODES] = {false};
    if (!plan || plan->group_node_count == 0)
        return false;
    mark_needed(plan, processes, is_needed);
    FOR_EACH (node, plan->nodes)
        if (is_needed[node - plan->nodes.items] && node->kind == FLOW_GROUP)
            return true;
    return false;
}

static bool waits_for_later_rows(const FlowPlan *plan, const FlowNode *node)
{
    if (node->kind != FLOW_STEPS || node->process < 0)
        return node->kind == FLOW_LINE;
    const Shaping *shaping = &plan->pattern->processes.items[node->process].shaping;
    return node->expression || shaping->merge_gap != NO_MERGING || shaping->min_duration > 0 ||
           shaping->max_duration != UNBOUNDED || shaping_needs_flow(shaping);
}

bool flow_plan_gathers_promptly(const FlowPlan *plan)
{
    bool is_needed[MAX_FLOW_NODES] = {false};
    for (int index = 0; index < plan->nodes.count; index++)
        is_needed[index] = plan->nodes.items[index].kind == FLOW_GROUP;
    flow_plan_close(plan, is_needed);
    FOR_EACH (node, plan->nodes)
        if (is_needed[node - plan->nodes.items] && waits_for_later_rows(plan, node))
            return false;
    return true;
}

static Duration add_shifts(const FlowPlan *plan, Duration (*shift)(const Shaping *))
{
    Duration total = 0;
    for (int process = 0; plan && process < plan->pattern->processes.count; process++)
        total =
            min64(DURATION_MAX, total + shift(&plan->pattern->processes.items[process].shaping));
    return total;
}

Duration flow_plan_lead(const FlowPlan *plan)
{
    return add_shifts(plan, shaping_lead);
}

Duration flow_plan_delay(const FlowPlan *plan)
{
    return add_shifts(plan, shaping_delay);
}

static bool lacks_program(const Expression *expression)
{
    return expression && expression->program.count == 0;
}

bool flow_plan_needs_host(const FlowPlan *plan)
{
    for (int index = 0; plan && index < plan->nodes.count; index++) {
        const FlowNode *node = &plan->nodes.items[index];
        if (node->kind == FLOW_CALENDAR || node->type || lacks_program(node->expression) ||
            lacks_program(node->releases) || lacks_program(node->surely_kept) ||
            lacks_program(node->surely_dropped))
            return true;
    }
    return false;
}
