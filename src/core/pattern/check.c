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

    if (process->absent && process->optional)
        RAISE(FAULT_INVALID, host_format("%s is both absent and optional", subject),
              .hint = "Use \"no\" or \"?\", not both.");
    check_needs(shaping->has_releases, "releases", shaping->readings || process->has_formula,
                "holds", subject);
    check_needs(shaping->max_silence != UNBOUNDED, "max_silence",
                shaping->readings || process->is_signal, "holds", subject);
    check_needs(process->is_discrete || process->is_linear, "interpolation",
                process->is_signal && !process->has_formula, "a source and a value", subject);
    if (process->is_discrete && shaping->max_silence != UNBOUNDED)
        RAISE(FAULT_INVALID, host_format("%s has max_silence, but no interpolation", subject),
              .hint = "Its values are in force only at their instants. To find a silence, write "
                      "count(x, '5 min') = 0.");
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
    if (event_may_lack(pattern, clause->a) && event_may_lack(pattern, clause->b))
        RAISE(FAULT_INVALID,
              host_format("%s joins two processes that are each optional or absent", subject),
              .hint = "Relate each of them to one that is required.");
    if (clause->where && (clause->a->kind != EVENT_NAME || clause->b->kind != EVENT_NAME))
        RAISE(FAULT_UNSUPPORTED,
              host_format("\"where\" applies to processes, not to the expression in %s", subject),
              .hint = "Write the expression as clauses.");
    if (clause->pick != PICK_ALL && clause->a->kind == EVENT_NAME &&
        clause->a->slot == clause->b->slot)
        RAISE(FAULT_INVALID, host_format("%s picks from the slot that it starts from", subject),
              .hint = "Bare mentions of a name are one slot. Write (a) for a second one.");
}

/* Each interval of such a slot would be paired with every solution of the rest. */
static void check_slots_are_mentioned(const Pattern *pattern)
{
    SlotSet mentioned = pattern->expression ? event_slots(pattern->expression) : 0;
    FOR_EACH (clause, pattern->clauses)
        mentioned |= event_slots(clause->a) | event_slots(clause->b);
    const SlotSet others = first_slots(pattern->slot_count) & ~mentioned;
    if (!mentioned || !others)
        return;
    const char *name = pattern->processes.items[pattern->process_of[__builtin_ctzll(others)]].name;
    const char *printed = pattern_print_name(name);
    const char *partner = pattern_print_name(
        pattern->processes.items[pattern->process_of[__builtin_ctzll(mentioned)]].name);
    RAISE(FAULT_INVALID,
          host_format("process \"%s\" has a slot, but no pattern or relation mentions it", name),
          .hint =
              host_format("For an alarm of its own, write \"%s | %s\", or give it another spec. "
                          "To relate it, add a clause such as \"%s intersects %s\". To pair it "
                          "with every solution, add \"%s any %s\".",
                          partner, printed, partner, printed, partner, printed));
}

void process_require_intervals(const Process *process)
{
    if ((process->is_signal && process->has_formula) || process->is_attribute)
        RAISE(FAULT_INVALID,
              host_format("process \"%s\" has no intervals, since %s", process->name,
                          process->is_attribute  ? "it has no stamp"
                          : process->is_constant ? "its formula is a constant"
                                                 : "its formula is not boolean"),
              .hint = host_format("Compare it with something, as in %s > 0.",
                                  pattern_print_name(process->name)));
}

void pattern_check(const Pattern *pattern)
{
    bool required_keyed = false;
    const Process *lacking_keyed = NULL;

    if (pattern->processes.count == 0)
        RAISE(FAULT_INVALID, "spec has no processes", .hint = "Add rows to predrel.process.");
    if (pattern->place_count == 0)
        RAISE(FAULT_INVALID, "spec has only signals",
              .hint = "Add a process with a boolean formula, such as temp > 50, or name a signal "
                      "in the pattern.");
    if (pattern->slot_count == 0)
        RAISE(FAULT_INVALID, "every process is absent",
              .hint = "\"no\" makes a process absent wherever it is named. To find silences, as in "
                      "\"no beat after beat\", give a second process the formula NOT beat, and a "
                      "min_duration.");
    if (!(first_slots(pattern->slot_count) & ~pattern->may_lack))
        RAISE(FAULT_INVALID, "every process is optional or absent", .hint = "Leave out one \"?\".");
    FOR_EACH (process, pattern->processes)
        check_process(process);
    for (int place = 0; place < pattern->place_count; place++) {
        const Process *process = &pattern->processes.items[pattern->process_of[place]];
        bool may_lack = pattern->may_lack & SLOT_BIT(place);
        process_require_intervals(process);
        required_keyed |= process->keyed && !may_lack;
        if (process->keyed && may_lack)
            lacking_keyed = process;
    }
    if (lacking_keyed && !required_keyed)
        RAISE(FAULT_INVALID,
              host_format("%s process \"%s\" has a key, but no %s process has",
                          lacking_keyed->absent ? "absent" : "optional", lacking_keyed->name,
                          lacking_keyed->absent ? "present" : "required"),
              .hint = "Give a key to a process that is present, or to none.");
    FOR_EACH (clause, pattern->clauses)
        check_clause(pattern, clause);
    check_slots_are_mentioned(pattern);
}
