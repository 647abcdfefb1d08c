#include "pg/catalog/steps_nodes.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "core/base/suggest.h"
#include "pg/catalog/early_decision.h"
#include "pg/catalog/formula_calls.h"
#include "pg/catalog/formula_nodes.h"

static int place_in_measure(NodeText *text, int attribute)
{
    const FlowInput input = {text_signal_of_timeless(text, attribute), USE_VALUE,
                             AGGREGATE_AT_START};
    return PAYLOAD_OF_INPUT(node_add_input(text->node, STEPS_AGGREGATES, input));
}

static Node *name_in_measure(FormulaText *text, const ColumnRef *name)
{
    NodeText *within = (NodeText *)text;
    const char *word = strVal(llast(name->fields));
    const int process = formula_text_find_process(text, within->builder->spec->pattern, name);
    const int node =
        process >= 0 && process != within->owner ? text_named_node(within, name) : NO_NODE;
    if (node != NO_NODE && node_is_timeless(builder_node(within->builder, node)))
        return text_timeless_tree(within, node, place_in_measure);
    if (process < 0 &&
        formula_text_find_measure(text, &within->builder->spec->origins[within->owner], name))
        formula_text_refuse(
            text, FAULT_INVALID, name->location,
            psprintf("a measure cannot use the measure \"%s\"", word),
            "Write its expression again. Only keep_if and conditions can name measures.");
    formula_text_refuse(text, FAULT_INVALID, name->location,
                        psprintf("\"%s\" has no one value for a whole interval", word),
                        psprintf("Say which you mean, as in max(%s) or at_start(%s).", word, word));
}

static Node *name_in_keep_if(FormulaText *formula_text, const ColumnRef *name)
{
    const NodeText *text = (NodeText *)formula_text;
    const Spec *spec = text->builder->spec;
    const Origin *origin = &spec->origins[text->owner];
    const Measure *measure = list_length(name->fields) == 1
                                 ? formula_text_find_measure(formula_text, origin, name)
                                 : NULL;
    Suggestion suggestion = {.wanted = strVal(llast(name->fields))};
    if (measure)
        return copyObjectImpl(measure->tree);
    if (formula_text_find_process(formula_text, spec->pattern, name) >= 0)
        return name_in_measure(formula_text, name);
    FOR_EACH (known, origin->measures)
        suggestion_offer(&suggestion, known->name);
    formula_text_refuse(
        formula_text, FAULT_UNKNOWN, name->location,
        psprintf("unknown measure \"%s\"", suggestion.wanted),
        suggestion_hint(&suggestion,
                        "Add it to the measures, or use a function, as in max(temp) > 50."));
}

static int splitter_node(FlowBuilder *builder, int process, int base)
{
    FlowNode node = {FLOW_SPLITTER, .process = -1};
    NodeText text;
    text_enter(&text, builder, process, &node, "split_by",
               builder->spec->origins[process].split_by);
    Node *tree = text_without_slopes(
        &text, formula_text_analyse(&text.text, sql_parse_raw(text.text.subject.text)));
    Oid type = exprType(tree);
    if (type == BOOLOID || type == TIMESTAMPTZOID || type == INT8OID) {
        node.expression = text_expression(&text, tree);
        node.values = node.expression->kind;
    } else
        text_make_signal(&text, tree);
    subject_leave(&text.text.subject);
    PUSH(node.inputs) = (FlowInput){base, USE_EXTENT};
    text_begin_with_key(&text, &node, false);
    return builder_add_node(builder, node);
}

/* `measure` is NULL for keep_if. */
static void analyse_measure(FlowBuilder *builder, int process, FlowNode *steps, Measure *measure)
{
    NodeText text;
    text_enter(&text, builder, process, steps,
               measure ? psprintf("measure \"%s\"", measure->name) : "keep_if",
               measure ? measure->text : builder->spec->origins[process].keep_if);
    text.text.name = measure ? name_in_measure : name_in_keep_if;
    text.text.call = call_in_measure;
    Node *tree = formula_text_analyse(&text.text, sql_parse_raw(text.text.subject.text));
    if (measure) {
        measure->tree = tree;
        measure->type = exprType(tree);
        measure->formula = formula_new(builder->spec, tree, text.text.subject.what, NULL);
        steps->has_mutable_measure |= contain_mutable_functions(tree) || checkExprHasSubLink(tree);
    } else {
        steps->expression = text_expression(&text, formula_text_require_boolean(&text.text, tree));
        Node *kept = early_decision(steps, true);
        Node *dropped = early_decision(steps, false);
        steps->surely_kept = kept ? text_expression(&text, kept) : NULL;
        steps->surely_dropped = dropped ? text_expression(&text, dropped) : NULL;
    }
    subject_leave(&text.text.subject);
}

int steps_node(FlowBuilder *builder, int process, int base)
{
    Origin *origin = &builder->spec->origins[process];
    FlowNode steps = node_steps_on(base, process);
    if (origin_is_split_or_measured(origin))
        process_refuse_uncertain(spec_process(builder->spec, process), false,
                                 origin->split_by ? "split_by" : "a measure");
    if (origin->split_by)
        steps.inputs.items[STEPS_SPLITTER] =
            (FlowInput){splitter_node(builder, process, base), USE_VALUE};
    FOR_EACH (measure, origin->measures)
        analyse_measure(builder, process, &steps, measure);
    if (origin->keep_if)
        analyse_measure(builder, process, &steps, NULL);
    int index = builder->plan->steps_of[process] = builder_add_node(builder, steps);
    spec_process(builder->spec, process)->keyed = builder_node(builder, index)->is_keyed;
    return index;
}
