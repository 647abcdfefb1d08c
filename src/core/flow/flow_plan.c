#include "core/flow/flow_plan.h"

void flow_plan_close(const FlowPlan *plan, bool *is_needed)
{
    for (int index = plan->nodes.count - 1; index >= 0; index--)
        FOR_EACH (input, plan->nodes.items[index].inputs) {
            ASSERT(input->node < index);
            is_needed[input->node] |= is_needed[index];
        }
}

SlotSet flow_plan_processes(const FlowPlan *plan, SlotSet processes)
{
    bool is_needed[MAX_FLOW_NODES] = {false};
    if (!plan)
        return processes;
    FOR_SLOTS (process, processes)
        is_needed[plan->steps_of[process] == NO_NODE ? plan->state_of[process]
                                                     : plan->steps_of[process]] = true;
    flow_plan_close(plan, is_needed);
    FOR_EACH (node, plan->nodes)
        if (is_needed[node - plan->nodes.items] && node->process >= 0)
            processes |= SLOT_BIT(node->process);
    return processes;
}
