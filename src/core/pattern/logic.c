/* Builds logic: conditions on the order of endpoints. */
#include "core/pattern/logic.h"

#define MAX_FORMULA_NODES 100000

typedef struct Builder {
    VECTOR(Logic) nodes;
    Operand operands[2];
} Builder;

static int open_node(Builder *builder, NodeKind kind)
{
    if (builder->nodes.count == MAX_FORMULA_NODES)
        RAISE(FAULT_LIMIT, "a clause relates too many parts joined by \"&\"",
              .hint = "Split the spec: a view made by predrel.create_view can feed another one.");
    PUSH(builder->nodes) = (Logic){.kind = kind, .size = 1};
    return builder->nodes.count - 1;
}

/* A group of one is replaced by its member. */
static void close_node(Builder *builder, int index)
{
    Logic *node = &builder->nodes.items[index];
    node->size = builder->nodes.count - index;
    if (node->size > 1 && node[1].size == node->size - 1) {
        memmove(node, node + 1, sizeof(Logic) * node[1].size);
        builder->nodes.count--;
    }
}

static SlotSet slots_at(const Builder *builder, Endpoint endpoint)
{
    const Operand *operand = &builder->operands[POINT_SLOT(endpoint)];
    return POINT_IS_END(endpoint) ? operand->ends : operand->starts;
}

/* An operand's start is a minimum and its end a maximum, which decides between all and any. */
static void add_atom(Builder *builder, NodeKind kind, Endpoint left, Endpoint right, Duration limit)
{
    int outer = open_node(builder, POINT_IS_END(left) ? NODE_ALL : NODE_ANY);
    FOR_SLOTS (left_slot, slots_at(builder, left)) {
        int inner = open_node(builder, POINT_IS_END(right) ? NODE_ANY : NODE_ALL);
        FOR_SLOTS (right_slot, slots_at(builder, right)) {
            int index = open_node(builder, kind);
            Logic *atom = &builder->nodes.items[index];
            atom->left = START_OF(left_slot) + POINT_IS_END(left);
            atom->right = START_OF(right_slot) + POINT_IS_END(right);
            atom->limit = limit;
        }
        close_node(builder, inner);
    }
    close_node(builder, outer);
}

/*
 * A box is a set of comparisons between an endpoint of a and one of b, all of which hold. Bit i
 * stands for comparison(i).
 */
typedef uint16_t Box;
#define COMPARISON_COUNT 16

typedef struct Comparison {
    Endpoint left;
    Endpoint right;
    bool strict;
} Comparison;

static Comparison comparison(int index)
{
    Endpoint of_a = A_START + (index >> 1 & 1);
    Endpoint of_b = B_START + (index >> 2 & 1);
    return (Comparison){index & 1 ? of_b : of_a, index & 1 ? of_a : of_b, index >> 3};
}

static Box box_around(Allen relations)
{
    Box box = UINT16_MAX;
    FOR_SLOTS (relation, relations) {
        for (int i = 0; i < COMPARISON_COUNT; i++) {
            Comparison c = comparison(i);
            if (allen_ranks[relation][c.left] + c.strict > allen_ranks[relation][c.right])
                box &= (Box) ~(1 << i);
        }
    }
    return box;
}

static Allen box_members(Box box)
{
    Allen members = ALLEN_NONE;
    for (int relation = 0; relation < ALLEN_COUNT; relation++)
        if ((box_around(1 << relation) & box) == box)
            members |= 1 << relation;
    return members;
}

static Box box_without_redundancy(Box box)
{
    Allen members = box_members(box);
    FOR_SLOTS (index, box)
        if (box_members(box & ~(1 << index)) == members)
            box &= (Box) ~(1 << index);
    return box;
}

/* Covers the set with large boxes: intersects is then two comparisons, not nine alternatives. */
static void add_relations(Builder *builder, Allen relations)
{
    int any = open_node(builder, NODE_ANY);
    for (Allen uncovered = relations; uncovered;) {
        Allen members = uncovered & -uncovered;
        FOR_SLOTS (other, relations) {
            Allen grown = box_members(box_around(members | 1 << other));
            if (!(grown & ~relations))
                members = grown;
        }
        int all = open_node(builder, NODE_ALL);
        FOR_SLOTS (index, box_without_redundancy(box_around(members))) {
            Comparison c = comparison((int)index);
            add_atom(builder, c.strict ? NODE_BEFORE : NODE_NOT_AFTER, c.left, c.right, 0);
        }
        close_node(builder, all);
        uncovered &= (Allen)~members;
    }
    close_node(builder, any);
}

/* Each "=" in a relation's definition holds within the tolerance; each "<" stays. */
static void add_tolerant_relations(Builder *builder, Allen relations, Duration tolerance)
{
    const Allen with_equality =
        ALLEN_MEETS | ALLEN_MET_BY | ALLEN_STARTS | ALLEN_STARTED_BY | ALLEN_ENDS_TOGETHER;
    int any = open_node(builder, NODE_ANY);
    if (relations & ~with_equality)
        add_relations(builder, relations & ~with_equality);
    FOR_SLOTS (relation, relations & with_equality) {
        bool touching = 1 << relation & ALLEN_DISJOINT;
        int all = open_node(builder, NODE_ALL);
        for (int i = 0; i < COMPARISON_COUNT / 2; i++) {
            Comparison c = comparison(i);
            int order = allen_ranks[relation][c.left] - allen_ranks[relation][c.right];
            if (order == 0)
                add_atom(builder, NODE_DIFFERENCE, c.left, c.right, tolerance);
            else if (order < 0 && !touching && POINT_IS_END(c.left) == POINT_IS_END(c.right))
                add_atom(builder, NODE_BEFORE, c.left, c.right, 0);
        }
        close_node(builder, all);
    }
    close_node(builder, any);
}

/* Bounds the greatest of several differences from above, or with `negate`, from below. */
static void add_extreme(Builder *builder, const Endpoint (*pairs)[2], int count, Duration limit,
                        bool negate)
{
    int group = open_node(builder, negate ? NODE_ANY : NODE_ALL);
    for (int i = 0; i < count; i++)
        add_atom(builder, NODE_DIFFERENCE, pairs[i][negate], pairs[i][!negate],
                 negate ? -limit : limit);
    close_node(builder, group);
}

static void add_bounds(Builder *builder, const Range *bounds)
{
    /* The gap is the greater of the first two; the overlap is minus the greatest of all four. */
    static const Endpoint gaps[4][2] = {
        {A_START, B_END}, {B_START, A_END}, {A_START, A_END}, {B_START, B_END}};
    static const Endpoint lag[1][2] = {{B_START, A_START}};

    if (bounds[BOUND_GAP].max != UNBOUNDED)
        add_extreme(builder, gaps, 2, bounds[BOUND_GAP].max, false);
    if (bounds[BOUND_GAP].min > 0)
        add_extreme(builder, gaps, 2, bounds[BOUND_GAP].min, true);
    if (bounds[BOUND_OVERLAP].min > 0)
        add_extreme(builder, gaps, 4, -bounds[BOUND_OVERLAP].min, false);
    if (bounds[BOUND_OVERLAP].max != UNBOUNDED)
        add_extreme(builder, gaps, 4, -bounds[BOUND_OVERLAP].max, true);
    if (bounds[BOUND_LAG].max != UNBOUNDED)
        add_extreme(builder, lag, 1, bounds[BOUND_LAG].max, false);
    if (bounds[BOUND_LAG].min != -UNBOUNDED)
        add_extreme(builder, lag, 1, bounds[BOUND_LAG].min, true);
}

const Logic *logic_for_clause(const Clause *clause, Operand a, Operand b)
{
    Builder builder = {.operands = {a, b}};
    int all = open_node(&builder, NODE_ALL);
    if (clause->tolerance > 0)
        add_tolerant_relations(&builder, clause->relations, clause->tolerance);
    else
        add_relations(&builder, clause->relations);
    add_bounds(&builder, clause->bounds);
    close_node(&builder, all);
    return builder.nodes.items;
}

const Logic *logic_for_within(Operand whole, Duration limit)
{
    Builder builder = {.operands = {whole}};
    add_atom(&builder, NODE_DIFFERENCE, A_END, A_START, limit);
    return builder.nodes.items;
}

bool logic_is_conjunction(const Logic *logic)
{
    for (int i = 0; i < logic->size; i++)
        if (logic[i].kind == NODE_ANY)
            return false;
    return true;
}
