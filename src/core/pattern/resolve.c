/* Binds the names of a pattern to processes and slots. */
#include "core/base/suggest.h"
#include "core/pattern/pattern.h"

int pattern_match_process(const Pattern *pattern, const char *name, bool quoted, int offset)
{
    const Process *processes = pattern->processes.items;
    for (int i = 0; i < pattern->processes.count; i++)
        if (strcmp(processes[i].name, name) == 0)
            return i;
    if (quoted)
        return -1;

    const char *folded = host_fold_case(name);
    int found = -1;
    for (int i = 0; i < pattern->processes.count; i++) {
        if (strcmp(host_fold_case(processes[i].name), folded) != 0)
            continue;
        if (found >= 0)
            RAISE(FAULT_INVALID, host_format("process name \"%s\" is ambiguous", name),
                  .detail = host_format("It matches both \"%s\" and \"%s\".", processes[found].name,
                                        processes[i].name),
                  .hint = "Put the exact name in double quotes.",
                  .source = offset < 0 ? NULL : pattern->text, .offset = offset);
        found = i;
    }
    return found;
}

int pattern_find_process(const Pattern *pattern, const char *name, bool quoted, int offset)
{
    int found = pattern_match_process(pattern, name, quoted, offset);
    if (found >= 0)
        return found;

    Suggestion suggestion = {.wanted = name};
    const char *known = NULL;
    FOR_EACH (process, pattern->processes) {
        suggestion_offer(&suggestion, process->name);
        known = known ? host_format("%s, \"%s\"", known, process->name)
                      : host_format("\"%s\"", process->name);
    }
    RAISE(FAULT_UNKNOWN, host_format("unknown process \"%s\"", name),
          .hint = suggestion_hint(&suggestion, known ? host_format("The processes are %s.", known)
                                                     : "Add it to predrel.process."),
          .source = offset < 0 ? NULL : pattern->text, .offset = offset);
}

void pattern_declare_processes(Pattern *pattern)
{
    /* Quoted names first: an unquoted one in another letter case then means the same process. */
    for (int quoted = 1; quoted >= 0; quoted--) {
        FOR_EACH (mention, pattern->mentions) {
            const Event *name = *mention;
            if (name->quoted == quoted &&
                pattern_match_process(pattern, name->name, quoted, name->offset) < 0)
                pattern_add_process(pattern, name->name)->any_case = !quoted;
        }
    }
}

static int add_place(Pattern *pattern, int process)
{
    if (pattern->place_count == MAX_SLOTS)
        RAISE(FAULT_LIMIT,
              host_format("pattern has more than %d slots and absent processes", MAX_SLOTS),
              .hint = "Split the spec: a view made by predrel.create_view can feed another one.");
    pattern->process_of[pattern->place_count] = process;
    return pattern->place_count++;
}

typedef VECTOR(Event *) Events;

/* The operands of relation rows, which the text doesn't mention. */
static Events row_operands(const Pattern *pattern)
{
    Events operands = {0};
    FOR_EACH (clause, pattern->clauses) {
        if (clause->a->kind == EVENT_NAME && clause->a->offset < 0) {
            PUSH(operands) = clause->a;
            PUSH(operands) = clause->b;
        }
    }
    return operands;
}

static void assign_slots(Pattern *pattern, const Events *from_rows)
{
    int bare_slot[MAX_SLOTS];
    bool needs_bare_slot[MAX_SLOTS];
    for (int i = 0; i < MAX_SLOTS; i++) {
        const Process *process = i < pattern->processes.count ? &pattern->processes.items[i] : NULL;
        bare_slot[i] = -1;
        needs_bare_slot[i] = process && !process->is_signal && !process->is_used;
    }

    FOR_EACH (mention, pattern->mentions) {
        Event *name = *mention;
        if (!name->bare && pattern->processes.items[name->process].optional)
            RAISE(FAULT_UNSUPPORTED,
                  host_format("optional process \"%s\" cannot be part of an event expression",
                              name->name),
                  .hint = "Relate it to the expression in a clause: (a ; b) precedes x?.",
                  .source = pattern->text, .offset = name->offset);
        if (event_is_absent(pattern, name)) {
            if (!name->bare)
                RAISE(FAULT_INVALID,
                      host_format("absent process \"%s\" cannot be part of an event expression",
                                  name->name),
                      .hint = "Relate it to the expression in a clause: no x during (a ; b).",
                      .source = pattern->text, .offset = name->offset);
            needs_bare_slot[name->process] = true;
            continue;
        }
        needs_bare_slot[name->process] = false;
        if (!name->bare)
            name->slot = add_place(pattern, name->process);
        else if (bare_slot[name->process] < 0)
            bare_slot[name->process] = add_place(pattern, name->process);
    }
    FOR_EACH (name, *from_rows)
        needs_bare_slot[(*name)->process] = true;

    for (int absent = 0; absent <= 1; absent++) {
        pattern->slot_count = pattern->place_count;
        for (int i = 0; i < pattern->processes.count; i++)
            if (pattern->processes.items[i].absent == absent && needs_bare_slot[i] &&
                bare_slot[i] < 0)
                bare_slot[i] = add_place(pattern, i);
    }

    for (int place = 0; place < pattern->place_count; place++) {
        const Process *process = &pattern->processes.items[pattern->process_of[place]];
        pattern->may_lack |= process->absent || process->optional ? SLOT_BIT(place) : 0;
    }
    FOR_EACH (name, pattern->mentions)
        if ((*name)->bare)
            (*name)->slot = bare_slot[(*name)->process];
    FOR_EACH (name, *from_rows)
        (*name)->slot = bare_slot[(*name)->process];
}

static void resolve_name(Pattern *pattern, Event *name)
{
    name->process = pattern_find_process(pattern, name->name, name->quoted, name->offset);
    pattern->processes.items[name->process].absent |= name->negated;
    pattern->processes.items[name->process].optional |= name->optional;
}

static bool has_alternatives(const Pattern *pattern)
{
    return !pattern->expression && pattern->clauses.count == 0 && pattern->within == UNBOUNDED &&
           pattern->place_count == pattern->slot_count && pattern->slot_count > 1;
}

/* Gives the spec the pattern a | b | c, in which nothing needs to be optional. */
static void make_alternatives(Pattern *pattern)
{
    for (int slot = 0; slot < pattern->slot_count; slot++) {
        Process *process = &pattern->processes.items[pattern->process_of[slot]];
        Event *name = event_named(process->name, true, -1);
        name->process = pattern->process_of[slot];
        name->slot = slot;
        process->optional = false;
        pattern->expression = slot == 0 ? name : event_new(EVENT_EITHER, pattern->expression, name);
    }
    pattern->may_lack = 0;
}

void pattern_resolve(Pattern *pattern)
{
    Events from_rows = row_operands(pattern);
    FOR_EACH (name, pattern->mentions)
        resolve_name(pattern, *name);
    FOR_EACH (name, from_rows)
        resolve_name(pattern, *name);
    assign_slots(pattern, &from_rows);
    if (has_alternatives(pattern))
        make_alternatives(pattern);
}
