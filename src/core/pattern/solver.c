/*
 * Atoms go into a matrix of bounds on differences, kept closed under shortest paths, so a
 * contradiction shows at once. Alternatives are tried depth first, the most constrained first.
 */
#include "core/pattern/solver.h"

#define FAR ((Wide)1 << 100)

/*
 * Without values, the end of an instant is a point of its own, one unit after its start, and a
 * microsecond has several units.
 */
#define FREE_SCALE 4

/* The host aligns allocations for 8 bytes only. */
typedef Wide Cell __attribute__((aligned(8)));

/* An endpoint is a variable plus an offset. Variable 0 is the origin, for exact endpoints. */
typedef struct Position {
    int variable;
    Cell offset;
} Position;

typedef struct Literal {
    const Logic *node;
    bool negated;
} Literal;

/* to - from <= limit */
typedef struct SolverEdge {
    int to;
    int from;
    Wide limit;
} SolverEdge;

typedef struct Change {
    int cell;
    Cell before;
} Change;

struct Solver {
    const Span *const *spans;
    Position positions[2 * MAX_SLOTS];
    int size;
    VECTOR(Cell) bounds; /* [to * size + from] */
    VECTOR(Change) trail;
    VECTOR(Literal) choices;
    bool consistent;
    int steps;
};

Solver *solver_new(void)
{
    Solver *solver = NEW(Solver);
    /* Allocated here, so that they grow where the solver lives. */
    RESERVE(solver->bounds, 1);
    RESERVE(solver->trail, 1);
    RESERVE(solver->choices, 1);
    return solver;
}

void solver_free(Solver *solver)
{
    host_free(solver->bounds.items);
    host_free(solver->trail.items);
    host_free(solver->choices.items);
    host_free(solver);
}

static Wide bound(const Solver *solver, int to, int from)
{
    return solver->bounds.items[to * solver->size + from];
}

static Verdict edge_status(const Solver *solver, SolverEdge edge)
{
    if (bound(solver, edge.to, edge.from) <= edge.limit)
        return VERDICT_YES;
    return bound(solver, edge.from, edge.to) + edge.limit < 0 ? VERDICT_NO : VERDICT_MAYBE;
}

static bool add_edge(Solver *solver, SolverEdge edge)
{
    Verdict status = edge_status(solver, edge);
    if (status != VERDICT_MAYBE)
        return status == VERDICT_YES;

    for (int to = 0; to < solver->size; to++) {
        Wide first_part = bound(solver, to, edge.to) + edge.limit;
        if (first_part > FAR / 2 || first_part >= bound(solver, to, edge.from))
            continue;
        for (int from = 0; from < solver->size; from++) {
            Wide through = first_part + bound(solver, edge.from, from);
            int cell = to * solver->size + from;
            if (through < FAR / 2 && through < solver->bounds.items[cell]) {
                if (solver->steps > 0)
                    PUSH(solver->trail) = (Change){cell, solver->bounds.items[cell]};
                solver->bounds.items[cell] = through;
            }
        }
    }
    return true;
}

static SolverEdge edge_between(const Solver *solver, int left, int right, Wide limit)
{
    return (SolverEdge){solver->positions[left].variable, solver->positions[right].variable,
                        limit - solver->positions[left].offset + solver->positions[right].offset};
}

static SolverEdge atom_edge(const Solver *solver, Literal atom)
{
    const Logic *node = atom.node;
    Wide limit;
    if (solver->spans)
        limit = atom_limit(node, solver->spans);
    else if (node->kind == NODE_DIFFERENCE)
        limit = (Wide)node->limit * FREE_SCALE + 1;
    else if (node->kind == NODE_BEFORE)
        /* Only an end can lie between two microseconds. */
        limit = POINT_IS_END(node->right) ? -1 : 1 - FREE_SCALE;
    else
        limit = 0;
    return atom.negated ? edge_between(solver, node->right, node->left, -limit - 1)
                        : edge_between(solver, node->left, node->right, limit);
}

static void place_point(Solver *solver, int point, Moment lo, Moment hi)
{
    solver->positions[point].variable = lo == hi ? 0 : solver->size++;
    solver->positions[point].offset = lo == hi ? moment_widen(lo) : 0;
}

static void limit_point(Solver *solver, int point, Moment lo, Moment hi)
{
    int variable = solver->positions[point].variable;
    if (variable != 0) {
        add_edge(solver, (SolverEdge){variable, 0, moment_widen(hi)});
        add_edge(solver, (SolverEdge){0, variable, -moment_widen(lo)});
    }
}

void solver_begin(Solver *solver, SlotSet slots, const Span *const *spans)
{
    static const Span anything = {MOMENT_PAST, MOMENT_MAX, MOMENT_MIN, MOMENT_FUTURE};
    solver->spans = spans;
    solver->size = 1;
    solver->steps = solver->trail.count = solver->choices.count = 0;
    solver->consistent = true;

    FOR_SLOTS (slot, slots) {
        const Span *span = spans ? spans[slot] : &anything;
        place_point(solver, START_OF(slot), span->start_lo, span->start_hi);
        if (span_is_instant(span))
            solver->positions[END_OF(slot)] = solver->positions[START_OF(slot)];
        else
            place_point(solver, END_OF(slot), span->end_lo, span->end_hi);
    }
    RESERVE(solver->bounds, solver->size * solver->size);
    for (int cell = 0; cell < solver->size * solver->size; cell++)
        solver->bounds.items[cell] = cell % (solver->size + 1) == 0 ? 0 : FAR;

    FOR_SLOTS (slot, slots) {
        if (spans) {
            limit_point(solver, START_OF(slot), spans[slot]->start_lo, spans[slot]->start_hi);
            limit_point(solver, END_OF(slot), spans[slot]->end_lo, spans[slot]->end_hi);
        }
        if (!spans || !span_is_instant(spans[slot]))
            add_edge(solver, edge_between(solver, START_OF(slot), END_OF(slot), -1));
    }
}

static bool is_choice(Literal literal)
{
    return literal.node->kind == (literal.negated ? NODE_ALL : NODE_ANY);
}

/* Adds what must hold, and notes the choices for later. */
static bool assume(Solver *solver, Literal literal)
{
    if (node_is_atom(literal.node))
        return add_edge(solver, atom_edge(solver, literal));
    if (is_choice(literal)) {
        PUSH(solver->choices) = literal;
        return true;
    }
    FOR_CHILDREN (child, literal.node)
        if (!assume(solver, (Literal){child, literal.negated}))
            return false;
    return true;
}

/* What the bounds so far say. For a choice, `open` counts the alternatives left. */
static Verdict status(const Solver *solver, Literal literal, int *open)
{
    if (node_is_atom(literal.node))
        return edge_status(solver, atom_edge(solver, literal));
    Verdict decisive = is_choice(literal) ? VERDICT_YES : VERDICT_NO;
    *open = 0;
    FOR_CHILDREN (child, literal.node) {
        int unused;
        Verdict verdict = status(solver, (Literal){child, literal.negated}, &unused);
        if (verdict == decisive)
            return verdict;
        *open += verdict == VERDICT_MAYBE;
    }
    return *open > 0 ? VERDICT_MAYBE : VERDICT_YES - decisive;
}

static void undo(Solver *solver, int trail_count, int choice_count)
{
    for (; solver->trail.count > trail_count; solver->trail.count--)
        solver->bounds.items[LAST(solver->trail).cell] = LAST(solver->trail).before;
    solver->choices.count = choice_count;
}

static void swap_choices(Solver *solver, int a, int b)
{
    Literal moved = solver->choices.items[a];
    solver->choices.items[a] = solver->choices.items[b];
    solver->choices.items[b] = moved;
}

/* The first `made` choices have been made. */
static Verdict choose(Solver *solver, int made)
{
    host_check_stack();
    host_check_interrupts();

    int next = -1;
    int fewest = INT_MAX;
    for (int i = made; i < solver->choices.count; i++) {
        int open = 0;
        Verdict verdict = status(solver, solver->choices.items[i], &open);
        if (verdict == VERDICT_NO)
            return VERDICT_NO;
        if (verdict == VERDICT_MAYBE && open < fewest) {
            next = i;
            fewest = open;
        }
    }
    if (next < 0)
        return VERDICT_YES;

    swap_choices(solver, made, next);
    Literal choice = solver->choices.items[made];
    int trail_count = solver->trail.count;
    int choice_count = solver->choices.count;
    FOR_CHILDREN (child, choice.node) {
        if (++solver->steps > SOLVER_MAX_STEPS)
            return VERDICT_MAYBE;
        Verdict verdict = assume(solver, (Literal){child, choice.negated})
                              ? choose(solver, made + 1)
                              : VERDICT_NO;
        if (verdict != VERDICT_NO)
            return verdict;
        undo(solver, trail_count, choice_count);
    }
    swap_choices(solver, made, next);
    return VERDICT_NO;
}

void solver_require(Solver *solver, const Logic *logic, bool negated)
{
    host_check_interrupts();
    solver->consistent = solver->consistent && assume(solver, (Literal){logic, negated});
}

Verdict solver_finish(Solver *solver)
{
    return solver->consistent ? choose(solver, 0) : VERDICT_NO;
}
