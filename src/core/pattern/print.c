/* Patterns as text. */
#include "core/pattern/lexer.h"
#include "core/pattern/pattern.h"

static char *quote_name(const char *name)
{
    VECTOR(char) text = {0};
    PUSH(text) = '"';
    for (; *name; name++) {
        PUSH(text) = *name;
        if (*name == '"')
            PUSH(text) = '"';
    }
    PUSH(text) = '"';
    PUSH(text) = '\0';
    return text.items;
}

char *pattern_print_name(const char *name)
{
    return lexer_is_plain_name(name) ? host_format("%s", name) : quote_name(name);
}

/* Names that differ only in letter case need quotes to stay apart. */
static char *print_process(const Pattern *pattern, int process)
{
    const char *name = pattern->processes.items[process].name;
    char *folded = host_fold_case(name);
    int alike = 0;
    FOR_EACH (other, pattern->processes) {
        char *other_folded = host_fold_case(other->name);
        alike += strcmp(folded, other_folded) == 0;
        host_free(other_folded);
    }
    host_free(folded);
    char *text = alike > 1 ? quote_name(name) : pattern_print_name(name);
    return pattern->processes.items[process].optional ? host_format("%s?", text) : text;
}

char *pattern_slot_name(const Pattern *pattern, int slot)
{
    int before = 0;
    int total = 0;
    for (int other = 0; other < pattern->place_count; other++) {
        if (pattern->process_of[other] == pattern->process_of[slot]) {
            total++;
            before += other < slot;
        }
    }
    const char *name = pattern->processes.items[pattern->process_of[slot]].name;
    return total > 1 ? host_format("%s_%d", name, before + 1) : host_format("%s", name);
}

static char *with_duration(char *text, const char *words, Duration duration)
{
    if (duration == UNBOUNDED || duration == -UNBOUNDED)
        return text;
    return host_format("%s %s '%s'", text, words, host_print_duration(duration));
}

/* `loosest` is the loosest operator that needs no parentheses here. */
static char *print_event(const Pattern *pattern, const Event *event, EventKind loosest)
{
    static const char operators[] = {
        [EVENT_SEQUENCE] = ';', [EVENT_BOTH] = '&', [EVENT_EITHER] = '|'};
    char *text;
    if (event->kind == EVENT_NAME)
        text = print_process(pattern, event->process);
    else
        text = host_format(
            "%s %c %s",
            with_duration(print_event(pattern, event->left, event->kind), "valid", event->valid),
            operators[event->kind], print_event(pattern, event->right, event->kind - 1));
    if (event->kind <= loosest && event->within == UNBOUNDED)
        return text;
    return host_format("(%s)", with_duration(text, "within", event->within));
}

static char *print_operand(const Pattern *pattern, const Event *event)
{
    char *text = print_event(pattern, event, EVENT_NAME);
    return event->bare || text[0] == '(' ? text : host_format("(%s)", text);
}

char *pattern_print_clause(const Pattern *pattern, const Clause *clause)
{
    static const char *const picks[] = {"", "first ", "last "};
    char *text =
        host_format("%s%s %s %s%s", event_is_absent(pattern, clause->a) ? "no " : "",
                    print_operand(pattern, clause->a), allen_print_briefly(clause->relations),
                    picks[clause->pick], print_operand(pattern, clause->b));
    for (BoundKind kind = 0; kind < BOUND_COUNT; kind++) {
        Range range = clause->bounds[kind];
        bool both = range.min != -UNBOUNDED && range.max != UNBOUNDED;
        text = with_duration(text, host_format("%s %s", bound_names[kind], both ? "between" : ">="),
                             range.min);
        text =
            with_duration(text, both ? "and" : host_format("%s <=", bound_names[kind]), range.max);
    }
    text = clause->tolerance > 0 ? with_duration(text, "tolerance", clause->tolerance) : text;
    return clause->where ? host_format("%s where (%s)", text, clause->where) : text;
}

char *pattern_print_expression(const Pattern *pattern)
{
    return pattern->expression ? print_event(pattern, pattern->expression, EVENT_EITHER)
                               : host_format("event expressions");
}

static char *conjoin(char *text, char *part)
{
    return text ? host_format("%s and %s", text, part) : part;
}

char *pattern_print(const Pattern *pattern)
{
    bool implied = pattern->expression && pattern->expression->bare && pattern->clauses.count > 0;
    char *text = pattern->expression && !implied ? pattern_print_expression(pattern) : NULL;
    bool negated[MAX_SLOTS] = {false};

    FOR_EACH (clause, pattern->clauses) {
        text = conjoin(text, pattern_print_clause(pattern, clause));
        if (event_is_absent(pattern, clause->a))
            negated[clause->a->slot] = true;
    }
    char *first = print_process(pattern, pattern->process_of[0]);
    if (!text) {
        text = first;
        for (int slot = 1; slot < pattern->slot_count; slot++)
            text = host_format("%s & %s", text, print_process(pattern, pattern->process_of[slot]));
    }
    /* Only the left side of a clause can carry "no". */
    for (int place = pattern->slot_count; place < pattern->place_count; place++)
        if (!negated[place])
            text = conjoin(text,
                           host_format("no %s any %s",
                                       print_process(pattern, pattern->process_of[place]), first));
    return with_duration(text, "within", pattern->within);
}
