/* A pattern, compiled for the detector. */
#pragma once

#include "core/pattern/network.h"
#include "core/pattern/solver.h"

/* Where a constraint comes from, if not from a clause. */
enum { ORIGIN_EXPRESSION = -1, ORIGIN_WITHIN = -2 };

typedef struct SlotConstraint {
    int origin; /* a clause's index, or one of the above */
    Operand a;
    Operand b;
    SlotSet slots;
    int a_slot; /* -1 unless the operand is one slot */
    int b_slot;
    const Logic *logic;
    bool is_conjunction;
    bool is_bare;    /* between two slots, and `relations` says it all */
    Allen relations; /* between the operands: those that can satisfy it */
    Network pair;
    Reach to_a; /* seen from b */
    Reach to_b;
    const struct Condition *condition; /* or NULL */
    Pick pick;
    int pick_index;
} SlotConstraint;

typedef VECTOR(const SlotConstraint *) Constraints;

/* An absent process, or an optional one that a branch leaves out, and the rows that one of its
 * intervals would have to meet. */
typedef struct Absence {
    int place;
    SlotSet slots; /* the others that its rows name */
    Constraints rows;
} Absence;

/* Two slots that a constraint connects. */
typedef struct Link {
    int a;
    int b;
    Constraints constraints; /* those that name no other slot */
} Link;

/* One level of the search: a slot, and what can be checked once it is filled. */
typedef struct Step {
    int slot;
    SlotSet sources;  /* earlier slots that say where to look */
    SlotSet twins;    /* earlier slots of the same process */
    SlotSet unfilled; /* this slot, and the later ones */
    SlotSet crowd;    /* of those, the ones that could take the same interval, if they are many */
    Constraints checks;
    VECTOR(const Absence *) absences;
    int prefix; /* slots 0 .. prefix - 1 are now known */
} Step;

/* The order in which to fill the slots, starting from the one that ends last. */
typedef struct Route {
    Step *steps;
    bool is_tight; /* every slot touches an earlier one, so it has few candidates */
    int *outwards; /* the slots by distance from the first, along links */
} Route;

/* One way to take the alternatives ("|" and "?") of a pattern. */
typedef struct Branch {
    SlotSet slots;
    int size;
    Constraints constraints;
    VECTOR(Absence) absences;
    VECTOR(Link) links;
    SlotSet neighbours[MAX_SLOTS];
    SlotSet can_end_last; /* with exact times */
    Allen *implied;       /* [a * slot_count + b] */
    Reach *reach;         /* [target * slot_count + source] */
    Route routes[MAX_SLOTS];
    bool is_tight;
} Branch;

typedef struct PatternPlan {
    const Pattern *pattern;
    int slot_count;
    VECTOR(Branch) branches; /* none, if the pattern can never hold */
    const char *clash;       /* and then, why */
    Constraints picks;
    SlotSet processes; /* those with a slot, and the absent ones */
    SlotSet witnesses; /* the processes that are absent, optional, or picked from */
    /* By process: how long after a solution's end an interval can start and still matter. */
    Duration lookahead[MAX_SLOTS];
} PatternPlan;

/* Takes a resolved pattern. */
PatternPlan *plan_compile(const Pattern *pattern);
/* Whether the pattern has keys, but an alternative of it needs only shared processes. */
bool plan_has_keyless_branch(const PatternPlan *plan);

/* How long after its end a solution can stay undecided, as it does while an absence runs. */
static inline Duration plan_longest_lookahead(const PatternPlan *plan)
{
    Duration longest = 0;
    FOR_SLOTS (process, plan->processes)
        longest = max64(longest, plan->lookahead[process]);
    return longest;
}

/* `place` may be -1. */
static inline bool plan_may_lack(const PatternPlan *plan, int place)
{
    return place >= 0 && (plan->pattern->may_lack & SLOT_BIT(place));
}

static inline const Reach *branch_reach(const PatternPlan *plan, const Branch *branch, int target,
                                        int source)
{
    return &branch->reach[target * plan->slot_count + source];
}

/* For a row of an absence: where the absent interval can lie, and the operand it is seen from. */
static inline const Reach *absence_reach(const Absence *absence, const SlotConstraint *row,
                                         Operand *source)
{
    *source = row->a_slot == absence->place ? row->b : row->a;
    return row->a_slot == absence->place ? &row->to_a : &row->to_b;
}

/* The stages of plan_compile. */

/* expand.c: fills `branches` with their slots, constraints and absences. */
void plan_expand(PatternPlan *plan, Solver *solver);
/* clash.c: sets `implied`, and says whether the branch can hold. */
bool branch_imply(const PatternPlan *plan, Branch *branch, Solver *solver);
char *plan_describe_clash(const PatternPlan *plan, Solver *solver);
/* route.c */
void branch_plan_routes(const PatternPlan *plan, Branch *branch);

/* The logic for a set of relations between slots 0 and 1. */
const Logic *logic_for_relations(Allen relations);
