#include "pg/catalog/early_decision.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"

/* What is to be sure of a test: that it will have a value, or that it will not. NULL is neither. */
typedef struct Claim {
    bool value;
    bool has_it;
} Claim;

static Aggregate aggregate_of(const FlowNode *steps, const Param *leaf)
{
    return steps->inputs.items[leaf_place(leaf) - PAYLOAD_OF_INPUT(0)].aggregate;
}

static bool can_change(Node *node, void *steps)
{
    if (node && IsA(node, Param))
        return aggregate_of(steps, (Param *)node) != AGGREGATE_AT_START;
    return expression_tree_walker(node, can_change, steps);
}

static bool has_leaf(Node *node, void *unused)
{
    return node && (IsA(node, Param) || expression_tree_walker(node, has_leaf, NULL));
}

static Expr *claim_of_fixed(Expr *test, Claim claim)
{
    Expr *has_value = claim.value == claim.has_it ? test : make_notclause(test);
    if (claim.has_it)
        return has_value;
    NullTest *is_null = makeNode(NullTest);
    is_null->arg = test;
    is_null->nulltesttype = IS_NULL;
    is_null->location = -1;
    return make_orclause(list_make2(is_null, has_value));
}

/* An aggregate that has passed a constant, in the direction in which it moves, stays beyond it. */
static Expr *claim_of_comparison(const FlowNode *steps, const OpExpr *test, Claim claim)
{
    const int accepts = list_length(test->args) == 2 ? accepted_orders(test->opno) : 0;
    const bool is_left = has_leaf(linitial(test->args), NULL);
    const Node *leaf = strip_implicit_coercions(is_left ? linitial(test->args) : llast(test->args));
    if (!accepts || !IsA(leaf, Param) || (is_left && has_leaf(llast(test->args), NULL)))
        return NULL;
    const int direction = aggregate_direction(aggregate_of(steps, (const Param *)leaf));
    const int beyond = (direction > 0) == is_left ? ACCEPTS_GREATER : ACCEPTS_LESS;
    const int wanted = claim.value == claim.has_it ? accepts : ACCEPTS_ALL & ~accepts;
    if (direction == 0 || !(wanted & beyond))
        return NULL;
    char *name = unconstify(char *, comparison_names[beyond | (wanted & ACCEPTS_EQUAL)]);
    return make_op(NULL, list_make2(makeString("pg_catalog"), makeString(name)),
                   linitial(test->args), llast(test->args), NULL, -1);
}

static Expr *claim_of(const FlowNode *steps, Expr *test, Claim claim)
{
    check_stack_depth();
    if (!can_change((Node *)test, unconstify(FlowNode *, steps)))
        return claim_of_fixed(test, claim);
    if (IsA(test, OpExpr))
        return claim_of_comparison(steps, (OpExpr *)test, claim);
    if (is_notclause(test))
        return claim_of(steps, get_notclausearg(test), (Claim){!claim.value, claim.has_it});
    if (!IsA(test, BoolExpr))
        return NULL;

    const bool needs_all = (is_andclause(test) == claim.value) == claim.has_it;
    List *parts = NIL;
    ListCell *cell;
    foreach (cell, ((BoolExpr *)test)->args) {
        Expr *part = claim_of(steps, lfirst(cell), claim);
        if (part)
            parts = lappend(parts, part);
        else if (needs_all)
            return NULL;
    }
    if (list_length(parts) <= 1)
        return parts == NIL ? NULL : linitial(parts);
    return needs_all ? make_andclause(parts) : make_orclause(parts);
}

Node *early_decision(const FlowNode *steps, bool is_kept)
{
    Expr *keep_if = copyObjectImpl(((const Formula *)steps->expression)->tree);
    return (Node *)claim_of(steps, keep_if, (Claim){.value = true, .has_it = is_kept});
}
