#include "pg/monitor/watched.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/rel.h"

static bool is_own_function(Oid function, void *unused)
{
    return function >= FirstNormalObjectId;
}

static Node *use_kept_columns(Node *node, void *context)
{
    Watched *watched = context;
    if (!node)
        return NULL;
    if (IsA(node, CoerceToDomain) || check_functions_in_node(node, is_own_function, NULL))
        watched->is_built_in = false;
    if (!IsA(node, Var))
        return expression_tree_mutator(node, use_kept_columns, watched);

    Var *column = (Var *)node;
    int position = 0;
    while (position < list_length(watched->columns) &&
           list_nth_node(Var, watched->columns, position)->varattno != column->varattno)
        position++;
    if (position == list_length(watched->columns))
        watched->columns = lappend(watched->columns, column);
    return (Node *)makeVar(1, (AttrNumber)(position + 1), column->vartype, column->vartypmod,
                           column->varcollid, 0);
}

static void watch_source(const Binding *binding, Watched *watched)
{
    Relation relation = RelationIdGetRelation(watched->source->relation);
    watched->is_built_in = true;
    watched->expressions = NEW_ARRAY(Expressions, spec_process_count(binding->spec));
    FOR_SLOTS (process, watched->source->processes)
        for (Role role = 0; role < ROLE_COUNT; role++)
            watched->expressions[process][role] = use_kept_columns(
                EXPAND_VIRTUAL_COLUMNS(binding->expressions[process][role], relation), watched);
    watched->slot =
        MakeSingleTupleTableSlot(ExecTypeFromExprList(watched->columns), &TTSOpsVirtual);
    RelationClose(relation);
}

Watched *watch_sources(const Binding *binding)
{
    Watched *all = NEW_ARRAY(Watched, binding->sources.count);
    for (int i = 0; i < binding->sources.count; i++) {
        all[i].source = &binding->sources.items[i];
        watch_source(binding, &all[i]);
    }
    return all;
}
