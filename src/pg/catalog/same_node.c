#include "pg/catalog/same_node.h"

#include "pg/catalog/formula.h"
#include "pg/types/calendar.h"
#include "pg/types/datums.h"

bool origins_are_same(const Origin *a, const Origin *b)
{
    bool is_same = a->relation == b->relation && a->value_type.oid == b->value_type.oid;
    for (Role role = 0; role < ROLE_COUNT && is_same; role++)
        is_same = texts_are_equal(a->expressions[role], b->expressions[role]);
    return is_same;
}

static bool programs_are_same(const Expression *a, const Expression *b)
{
    return a->program.count == b->program.count &&
           memcmp(a->program.items, b->program.items, sizeof(Instruction) * a->program.count) == 0;
}

static bool expressions_are_same(const Expression *a, const Expression *b)
{
    if (!a || !b)
        return a == b;
    return a->program.count > 0 || b->program.count > 0
               ? programs_are_same(a, b)
               : equal(((const Formula *)a)->tree, ((const Formula *)b)->tree);
}

static bool calendars_are_same(const Calendar *a, const Calendar *b)
{
    return !a || (a->origin == b->origin && a->length.time == b->length.time &&
                  a->length.day == b->length.day && a->length.month == b->length.month);
}

static bool shapings_are_same(const Shaping *a, const Shaping *b)
{
    return a->max_silence == b->max_silence && a->merge_gap == b->merge_gap &&
           a->min_count == b->min_count && a->min_duration == b->min_duration &&
           a->max_duration == b->max_duration && a->shift_start == b->shift_start &&
           a->shift_end == b->shift_end && a->cooldown == b->cooldown;
}

static const Shaping *shaping_of(const Spec *spec, const FlowNode *node)
{
    static const Shaping none = {SHAPING_DEFAULT_FIELDS};
    return node->process < 0 ? &none : &spec_process(spec, node->process)->shaping;
}

/* Only keep_if lets the measures change a track, and the other inputs of a total only say when it
 * began. */
static int deciding_inputs(const FlowNode *node)
{
    return node->kind == FLOW_RUNNING || (node->kind == FLOW_STEPS && !node->expression)
               ? STEPS_AGGREGATES
               : node->inputs.count;
}

bool nodes_are_same(const Spec *spec, const FlowNode *node, const Spec *other_spec,
                    const FlowNode *other)
{
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    if (node->kind != other->kind || node->aggregate != other->aggregate ||
        node->fraction != other->fraction || node->distance != other->distance ||
        node->wrap != other->wrap || node->is_discrete != other->is_discrete ||
        deciding_inputs(node) != deciding_inputs(other) ||
        !calendars_are_same(node->calendar, other->calendar) ||
        !expressions_are_same(node->expression, other->expression) ||
        !expressions_are_same(node->releases, other->releases) ||
        !shapings_are_same(shaping_of(spec, node), shaping_of(other_spec, other)))
        return false;
    if (node->kind == FLOW_SIGNAL || node->kind == FLOW_ROWS || node->kind == FLOW_ATTRIBUTE)
        return origins_are_same(&spec->origins[node->process],
                                &other_spec->origins[other->process]);
    for (int i = 0; i < deciding_inputs(node); i++) {
        const FlowInput *a = &node->inputs.items[i];
        const FlowInput *b = &other->inputs.items[i];
        if (a->use != b->use || a->aggregate != b->aggregate || a->fraction != b->fraction ||
            a->offset != b->offset ||
            (a->use != USE_EXTENT &&
             !nodes_are_same(spec, &spec->flow->nodes.items[a->node], other_spec,
                             &other_spec->flow->nodes.items[b->node])))
            return false;
    }
    return true;
}
