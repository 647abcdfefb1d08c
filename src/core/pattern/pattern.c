#include "core/pattern/pattern.h"

const char *const bound_names[BOUND_COUNT] = {"gap", "overlap", "lag"};

Pattern *pattern_new(void)
{
    Pattern *pattern = NEW(Pattern);
    pattern->within = UNBOUNDED;
    return pattern;
}

Process *pattern_add_process(Pattern *pattern, const char *name)
{
    if (pattern->processes.count == MAX_SLOTS)
        RAISE(FAULT_LIMIT,
              host_format("process \"%s\" is one more than the limit of %d", name, MAX_SLOTS),
              .hint = "Split the spec: a view made by predrel.create_view can feed another one.");
    PUSH(pattern->processes) = (Process){.name = name, .shaping = SHAPING_DEFAULTS};
    return &LAST(pattern->processes);
}

Clause *pattern_add_clause(Pattern *pattern, Event *a, Allen relations, Event *b)
{
    if (pattern->clauses.count == MAX_CLAUSES)
        RAISE(FAULT_LIMIT, host_format("pattern has more than %d clauses", MAX_CLAUSES),
              .hint = "Leave out the clauses that others imply.");
    Clause clause = {.a = a, .b = b, .relations = relations};
    for (int kind = 0; kind < BOUND_COUNT; kind++)
        clause.bounds[kind] = (Range){-UNBOUNDED, UNBOUNDED};
    PUSH(pattern->clauses) = clause;
    return &LAST(pattern->clauses);
}

Event *event_new(EventKind kind, Event *left, Event *right)
{
    Event *event = NEW(Event);
    *event = (Event){.kind = kind,
                     .left = left,
                     .right = right,
                     .valid = UNBOUNDED,
                     .within = UNBOUNDED,
                     .offset = -1};
    return event;
}

Event *event_named(const char *name, bool quoted, int offset)
{
    Event *event = event_new(EVENT_NAME, NULL, NULL);
    event->name = name;
    event->quoted = quoted;
    event->offset = offset;
    event->bare = true;
    return event;
}

typedef struct Excerpt {
    Pattern *part;
    int slots[MAX_SLOTS]; /* by slot of the whole: that of the part, plus 1 */
} Excerpt;

static Event *excerpt_event(Excerpt *excerpt, const Event *event)
{
    Pattern *part = excerpt->part;
    Event *copy = NEW(Event);
    *copy = *event;
    if (event->kind != EVENT_NAME) {
        copy->left = excerpt_event(excerpt, event->left);
        copy->right = excerpt_event(excerpt, event->right);
        return copy;
    }
    if (!excerpt->slots[event->slot])
        excerpt->slots[event->slot] = part->place_count = ++part->slot_count;
    copy->slot = excerpt->slots[event->slot] - 1;
    part->process_of[copy->slot] = copy->process;
    return copy;
}

static Pattern *with_same_processes(const Pattern *pattern)
{
    Pattern *part = pattern_new();
    FOR_EACH (process, pattern->processes) {
        PUSH(part->processes) = *process;
        LAST(part->processes).absent = LAST(part->processes).optional = false;
    }
    return part;
}

Pattern *pattern_of_clause(const Pattern *pattern, const Clause *clause)
{
    Excerpt excerpt = {with_same_processes(pattern), {0}};
    Clause copy = *clause;
    copy.a = excerpt_event(&excerpt, clause->a);
    copy.b = excerpt_event(&excerpt, clause->b);
    PUSH(excerpt.part->clauses) = copy;
    return excerpt.part;
}

Pattern *pattern_of_process(const Pattern *pattern, int process)
{
    Pattern *part = with_same_processes(pattern);
    part->slot_count = part->place_count = 1;
    part->process_of[0] = process;
    return part;
}
