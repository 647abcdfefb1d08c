/* Refuses patterns that make no sense. Those that merely never hold are for clash.c. */
#include "core/pattern/pattern.h"

static void check_not_negative(Duration value, const char *option, const char *subject)
{
    if (value < 0)
        RAISE(FAULT_INVALID,
              host_format("%s of %s must not be negative: '%s'", option, subject,
                          host_print_duration(value)),
              .hint = "Only lag can be negative.");
}

static void check_range(Range range, const char *kind, bool may_be_negative, const char *subject)
{
    if (!may_be_negative) {
        check_not_negative(range.min == -UNBOUNDED ? 0 : range.min, host_format("min_%s", kind),
                           subject);
        check_not_negative(range.max, host_format("max_%s", kind), subject);
    }
    if (range.min > range.max)
        RAISE(FAULT_INVALID, host_format("the %s bounds of %s are reversed", kind, subject),
              .detail =
                  host_format("min_%s is '%s' and max_%s is '%s'.", kind,
                              host_print_duration(range.min), kind, host_print_duration(range.max)),
              .hint = "Give the smaller one first.");
}

static void check_needs(bool given, const char *option, bool available, const char *needed,
                        const char *subject)
{
    if (given && !available)
        RAISE(FAULT_INVALID, host_format("%s of %s needs %s", option, subject, needed),
              .hint = host_format("Give the process %s, or leave out %s.", needed, option));
}

static void check_process(const Process *process)
{
    const Shaping *shaping = &process->shaping;
    const char *subject = host_format("process \"%s\"", process->name);

    check_needs(shaping->has_releases, "releases", shaping->readings, "holds", subject);
    check_needs(shaping->max_silence != UNBOUNDED, "max_silence", shaping->readings, "holds",
                subject);
    check_needs(shaping->sampled, "sampled", shaping->readings, "holds", subject);
    check_needs(shaping->min_count > 1, "min_count", shaping->merge_gap != NO_MERGING, "merge_gap",
                subject);
    check_range((Range){shaping->min_duration, shaping->max_duration}, "duration", false, subject);
    if (shaping->max_silence <= 0)
        RAISE(FAULT_INVALID,
              host_format("max_silence of %s must be positive: '%s'", subject,
                          host_print_duration(shaping->max_silence)),
              .hint = "Use a little more than the time between two readings.");
    if (shaping->min_count < 1)
        RAISE(FAULT_INVALID,
              host_format("min_count of %s must be at least 1: %lld", subject,
                          (long long)shaping->min_count),
              .hint = "It is the number of intervals that a burst must merge.");
}

static void check_clause(const Pattern *pattern, const Clause *clause)
{
    const char *subject = host_format("\"%s\"", pattern_print_clause(pattern, clause));
    for (BoundKind kind = 0; kind < BOUND_COUNT; kind++)
        check_range(clause->bounds[kind], bound_names[kind], kind == BOUND_LAG, subject);
    if (event_is_absent(pattern, clause->a) && event_is_absent(pattern, clause->b))
        RAISE(FAULT_INVALID, host_format("%s joins two absent processes", subject),
              .hint = "Relate each absent process to one that is present.");
    if (clause->pick != PICK_ALL && clause->a->kind == EVENT_NAME &&
        clause->a->slot == clause->b->slot)
        RAISE(FAULT_INVALID, host_format("%s picks from the slot that it starts from", subject),
              .hint = "Bare mentions of a name are one slot. Write (a) for a second one.");
}

void pattern_check(const Pattern *pattern)
{
    bool present_keyed = false;
    const Process *absent_keyed = NULL;

    if (pattern->processes.count == 0)
        RAISE(FAULT_INVALID, "spec has no processes", .hint = "Add rows to predrel.process.");
    if (pattern->slot_count == 0)
        RAISE(FAULT_INVALID, "every process is absent",
              .hint = "\"no\" makes a process absent wherever it is named. To find the last of a "
                      "run, as in "
                      "\"no beat after beat\", give the same rows to a second process with another "
                      "name.");
    FOR_EACH (process, pattern->processes) {
        check_process(process);
        present_keyed |= process->keyed && !process->absent;
        if (process->keyed && process->absent)
            absent_keyed = process;
    }
    if (absent_keyed && !present_keyed)
        RAISE(FAULT_INVALID,
              host_format("absent process \"%s\" has a key, but no present process has",
                          absent_keyed->name),
              .hint = "Give a key to a process that is present, or to none.");
    FOR_EACH (clause, pattern->clauses)
        check_clause(pattern, clause);
}
