#include "pg/catalog/process_nodes.h"

#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "pg/catalog/formula_nodes.h"
#include "pg/catalog/signal_type.h"
#include "pg/catalog/steps_nodes.h"

static void check_steps_of_formula(const Process *process, const Origin *origin)
{
    const Shaping *shaping = &process->shaping;
    const char *step = shaping->max_silence != UNBOUNDED ? "max_silence"
                       : shaping->sampled                ? "sampled"
                                                         : NULL;
    const bool has_steps =
        origin->first_step || origin->measures.count > 0 || shaping->has_releases;
    if (step)
        RAISE(FAULT_INVALID,
              psprintf("process \"%s\" has both formula and %s", process->name, step),
              .hint = "That is about rows. Give it to the processes that the formula names.");
    if (process->is_constant && has_steps)
        RAISE(FAULT_INVALID,
              psprintf("process \"%s\" has steps or measures, but is a constant", process->name),
              .hint = "Only the formula true can have those, if its split_by or its measures name "
                      "a process. It begins with that one's rows.");
    if (process->is_signal && has_steps)
        RAISE(FAULT_INVALID,
              psprintf("process \"%s\" has steps or measures, but no intervals, since its formula "
                       "is not boolean",
                       process->name),
              .hint = "Compare it with something, or give them to a process that does.");
}

static int formula_node(FlowBuilder *builder, int index)
{
    Origin *origin = &builder->spec->origins[index];
    Process *process = spec_process(builder->spec, index);
    FlowNode node = {.process = index};
    NodeText text;
    text_enter(&text, builder, index, &node, "formula", origin->formula);
    Node *tree = text_analyse_formula(&text, sql_parse_raw(origin->formula));
    subject_leave(&text.text.subject);
    process->is_signal = node.kind != FLOW_PREDICATE;
    process->is_constant = node.kind == FLOW_CONSTANT;
    /* As a numeric, a whole number divides as a signal does, and keeps a numeric signal exact. */
    if (process->is_constant)
        origin->constant = exprType(tree) == INT4OID || exprType(tree) == INT8OID
                               ? sql_cast(NULL, tree, NUMERICOID, COERCION_IMPLICIT)
                               : tree;
    check_steps_of_formula(process, origin);
    if (origin->expressions[ROLE_RELEASES]) {
        text_enter(&text, builder, index, &node, "releases", origin->expressions[ROLE_RELEASES]);
        tree = text_without_slopes(
            &text, formula_text_analyse(&text.text, sql_parse_raw(text.text.subject.text)));
        node.releases = text_expression(&text, formula_text_require_boolean(&text.text, tree));
        subject_leave(&text.text.subject);
    }
    if (node.releases)
        text_begin_with_key(&text, &node, false);
    /* A group's signal is then read where it is, and not copied for each key. */
    const int lone = node.kind == FLOW_FORMULA ? node_lone_input(&node, tree) : NO_NODE;
    if (lone != NO_NODE && builder_node(builder, lone)->kind == FLOW_GROUP) {
        builder->plan->nodes.items[lone].process = index;
        return lone;
    }
    int base = builder_add_node(builder, node);
    process->keyed = builder_node(builder, base)->is_keyed;
    return process->is_signal ? base : steps_node(builder, index, base);
}

static int source_node(FlowBuilder *builder, int process, FlowKind kind)
{
    Origin *origin = &builder->spec->origins[process];
    FlowNode node = {kind, SCALAR_NUMBER, process, origin->expressions[ROLE_KEY] != NULL};
    if (kind == FLOW_SIGNAL) {
        origin->value_type = signal_type_of(source_expression(builder->spec, process, ROLE_VALUE));
        node.is_discrete = spec_process(builder->spec, process)->is_discrete;
        node_set_type(&node, origin->value_type);
        if (spec_process(builder->spec, process)->is_linear && node.values != SCALAR_NUMBER)
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("process \"%s\" has linear interpolation, but its values are of type %s",
                           spec_process(builder->spec, process)->name,
                           format_type_be(origin->value_type.oid)),
                    errhint("Only numbers can be joined by lines. Cast the value, or leave "
                            "interpolation out."));
    }
    return builder_add_node(builder, node);
}

/* A duration is carried as its seconds, so that `elapsed` can cross it at an exact time. */
static int attribute_node(FlowBuilder *builder, int process)
{
    Origin *origin = &builder->spec->origins[process];
    FlowNode node = {FLOW_ATTRIBUTE, SCALAR_NUMBER, process, origin->expressions[ROLE_KEY] != NULL};
    origin->value_type = signal_type_of(source_expression(builder->spec, process, ROLE_VALUE));
    node.is_duration = origin->value_type.oid == INTERVALOID;
    if (!node.is_duration)
        node_set_type(&node, origin->value_type);
    return builder_add_node(builder, node);
}

static int state_of(FlowBuilder *builder, int index)
{
    const Process *process = spec_process(builder->spec, index);
    int *state = &builder->plan->state_of[index];
    check_stack_depth();
    if (*state != NO_NODE)
        return *state;
    builder->states_begun |= SLOT_BIT(index);
    return *state = process->has_formula    ? formula_node(builder, index)
                    : process->is_attribute ? attribute_node(builder, index)
                    : process->is_signal
                        ? source_node(builder, index, FLOW_SIGNAL)
                        : steps_node(builder, index, source_node(builder, index, FLOW_ROWS));
}

void build_process(FlowBuilder *builder, int process)
{
    builder->build_state = state_of;
    state_of(builder, process);
    if (spec_process(builder->spec, process)->is_signal &&
        !(builder->spec->computed & SLOT_BIT(process)))
        steps_node(builder, process, source_node(builder, process, FLOW_ROWS));
}
