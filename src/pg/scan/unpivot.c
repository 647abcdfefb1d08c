#include "pg/scan/unpivot.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"

#include "pg/catalog/sql_text.h"
#include "pg/scan/extractor.h"

typedef struct Unpivot {
    const NestLoop *join;
    const ValuesScan *list;
    List *row; /* of the list */
} Unpivot;

static Node *target_of(const Plan *plan, const Var *column)
{
    return (Node *)list_nth_node(TargetEntry, plan->targetlist, column->varattno - 1)->expr;
}

/* From an expression of the join or the list to one over the results of the join's outer plan. */
static Node *resolve(Node *node, void *context)
{
    const Unpivot *unpivot = context;
    ListCell *cell;
    if (node && IsA(node, Param))
        foreach (cell, unpivot->join->nestParams)
            if (lfirst_node(NestLoopParam, cell)->paramno == ((Param *)node)->paramid)
                return resolve((Node *)lfirst_node(NestLoopParam, cell)->paramval, context);
    if (!node || !IsA(node, Var))
        return expression_tree_mutator(node, resolve, context);
    const Var *column = (Var *)node;
    if (column->varno == OUTER_VAR)
        return (Node *)makeVar(1, column->varattno, column->vartype, column->vartypmod,
                               column->varcollid, 0);
    return resolve(column->varno == INNER_VAR ? target_of(&unpivot->list->scan.plan, column)
                                              : list_nth(unpivot->row, column->varattno - 1),
                   context);
}

static Node *resolve_results(Node *node, void *context)
{
    const Unpivot *unpivot = context;
    return node && IsA(node, Var)
               ? resolve(target_of(&unpivot->join->join.plan, (Var *)node), context)
               : expression_tree_mutator(node, resolve_results, context);
}

static bool find_join(const PlannedStmt *plan, Unpivot *unpivot)
{
    const NestLoop *join = (const NestLoop *)plan->planTree;
    if (plan->subplans != NIL || !IsA(join, NestLoop) || join->join.jointype != JOIN_INNER ||
        join->join.joinqual != NIL || join->join.plan.qual != NIL)
        return false;
    const Plan *inner = innerPlan(join);
    if (IsA(inner, Memoize))
        inner = outerPlan(inner);
    *unpivot = (Unpivot){join, (const ValuesScan *)inner};
    return IsA(inner, ValuesScan) && inner->qual == NIL &&
           !reads_more_than_columns((Node *)inner->targetlist) &&
           !contain_volatile_functions((Node *)inner->targetlist) &&
           !contain_volatile_functions((Node *)unpivot->list->values_lists) &&
           !contain_volatile_functions((Node *)join->join.plan.targetlist);
}

/* Sets `row`. False unless all rows have constant names, and exactly one has the process's. */
static bool find_row(Unpivot *unpivot, const Process *process, Node *name)
{
    List *found = NIL;
    ListCell *cell;
    foreach (cell, unpivot->list->values_lists) {
        unpivot->row = lfirst(cell);
        const Const *given = (Const *)expression_planner((Expr *)resolve_results(name, unpivot));
        if (!IsA(given, Const))
            return false;
        if (!given->constisnull &&
            process_answers_to(process, TextDatumGetCString(given->constvalue)))
            found = lappend(found, unpivot->row);
    }
    unpivot->row = list_length(found) == 1 ? linitial(found) : NIL;
    return unpivot->row != NIL;
}

void unpivot_remove(const Spec *spec, SlotSet processes, PlannedStmt *plan,
                    Expressions *expressions)
{
    Unpivot unpivot;
    List *rows[MAX_SLOTS];
    if (!spec->query || spec->is_wide || !find_join(plan, &unpivot))
        return;
    FOR_SLOTS (process, processes) {
        if (!find_row(&unpivot, spec_process(spec, (int)process),
                      expressions[process][ROLE_FILTER]))
            return;
        rows[process] = unpivot.row;
    }
    FOR_SLOTS (process, processes) {
        unpivot.row = rows[process];
        expressions[process][ROLE_FILTER] = NULL;
        for (Role role = 0; role < ROLE_COUNT; role++)
            expressions[process][role] = resolve_results(expressions[process][role], &unpivot);
    }
    plan->planTree = outerPlan(unpivot.join);
}
