/* What a spec asks for, whether it came from text or from table rows. */
#pragma once

#include "core/base/slot_set.h"
#include "core/base/vector.h"
#include "core/time/allen.h"

#define MAX_CLAUSES 512
#define MAX_NESTING 32
#define MAX_BRANCHES 64
#define MAX_PATTERN_BYTES 65536

#define NO_MERGING (-1)

/* How a process turns rows into intervals. */
typedef struct Shaping {
    bool readings;
    bool has_releases;
    bool sampled;
    Duration max_silence;
    Duration merge_gap;
    int64_t min_count;
    Duration min_duration;
    Duration max_duration;
    Duration clock_error;
    /* Only a flow applies these. */
    Duration shift_start;
    Duration shift_end;
    Duration cooldown;
} Shaping;

#define SHAPING_DEFAULT_FIELDS                                                                     \
    .max_silence = UNBOUNDED, .merge_gap = NO_MERGING, .min_count = 1, .max_duration = UNBOUNDED
#define SHAPING_DEFAULTS ((Shaping){SHAPING_DEFAULT_FIELDS})

static inline bool shaping_needs_flow(const Shaping *shaping)
{
    return shaping->shift_start != 0 || shaping->shift_end != 0 || shaping->cooldown != 0;
}

/* The furthest that the shifts move a bound back, and forward. */
static inline Duration shaping_lead(const Shaping *shaping)
{
    return -min64(0, min64(shaping->shift_start, shaping->shift_end));
}

static inline Duration shaping_delay(const Shaping *shaping)
{
    return max64(0, max64(shaping->shift_start, shaping->shift_end));
}

/* Whether each row is an interval, whatever other rows there are. */
static inline bool stands_alone(const Shaping *shaping)
{
    return !shaping->readings && shaping->merge_gap == NO_MERGING;
}

typedef struct Process {
    const char *name;
    bool any_case; /* declared by an unquoted name in the pattern */
    bool absent;
    bool keyed; /* also through its formulas and measures */
    Shaping shaping;
    bool optional;
    bool has_finish;
    bool has_formula;
    bool is_signal;
    bool is_constant;  /* a signal whose formula always has the same value */
    bool is_attribute; /* a signal with a source, but without a stamp */
    bool is_discrete;  /* a signal whose interpolation is none */
    bool is_linear;    /* one whose interpolation is linear */
    bool is_used;      /* by another process */
} Process;

/* Whether its rows say how things stand, as readings and values do, rather than what happened. */
static inline bool process_has_samples(const Process *process)
{
    return process->shaping.readings || process->is_signal;
}

typedef enum EventKind { EVENT_NAME, EVENT_SEQUENCE, EVENT_BOTH, EVENT_EITHER } EventKind;

/* A node of an event expression. A plain operand of a clause is a lone, bare name. */
typedef struct Event {
    EventKind kind;
    struct Event *left;
    struct Event *right;
    Duration valid; /* of a sequence: the longest wait between its parts */
    Duration within;

    const char *name;
    bool quoted;
    bool bare;
    bool negated;
    bool optional;
    int offset; /* in the pattern text, or -1 */
    int process;
    int slot;
} Event;

typedef struct Range {
    Duration min;
    Duration max;
} Range;

typedef enum BoundKind { BOUND_GAP, BOUND_OVERLAP, BOUND_LAG, BOUND_COUNT } BoundKind;
typedef enum DetectionMode { MODE_ALL, MODE_FIRST, MODE_EACH } DetectionMode;
typedef enum Pick { PICK_ALL, PICK_FIRST, PICK_LAST } Pick;

extern const char *const bound_names[BOUND_COUNT];

typedef struct Clause {
    Event *a;
    Event *b;
    Allen relations;
    Range bounds[BOUND_COUNT];
    Duration tolerance;
    Pick pick;
    const char *where;                 /* as written, or NULL */
    const struct Condition *condition; /* the same, once the host has analysed it */
} Clause;

typedef struct Pattern {
    const char *text;
    VECTOR(Process) processes;
    VECTOR(Clause) clauses;
    VECTOR(Event *) mentions; /* the names in the text, in order */
    Event *expression;        /* when the whole text is one */
    Duration within;

    /* Set by pattern_resolve. After the slots of a solution comes one for each absent process. */
    int slot_count;
    int place_count;
    int process_of[MAX_SLOTS];
    SlotSet may_lack; /* the places of absent and optional processes */
} Pattern;

Pattern *pattern_new(void);
Process *pattern_add_process(Pattern *pattern, const char *name);
/* A clause with no bounds yet. */
Clause *pattern_add_clause(Pattern *pattern, Event *a, Allen relations, Event *b);
Event *event_new(EventKind kind, Event *left, Event *right);
Event *event_named(const char *name, bool quoted, int offset);

/* One clause of a resolved pattern alone, with nothing absent. The other processes have no slots.
 */
Pattern *pattern_of_clause(const Pattern *pattern, const Clause *clause);
/* The intervals of one process, as solutions. */
Pattern *pattern_of_process(const Pattern *pattern, int process);

/* parser.c: adds what the text says. */
void pattern_parse(Pattern *pattern, const char *text);

/* resolve.c */

/* For a pattern without a spec: one process for each name in it. */
void pattern_declare_processes(Pattern *pattern);
/* -1 if the name matches no process. */
int pattern_match_process(const Pattern *pattern, const char *name, bool quoted, int offset);
/* The process that a name means; an error if there is none. */
int pattern_find_process(const Pattern *pattern, const char *name, bool quoted, int offset);
/* Binds names to processes and slots. */
void pattern_resolve(Pattern *pattern);

/* check.c: raises an error unless a resolved pattern makes sense. */
void pattern_check(const Pattern *pattern);
void process_require_intervals(const Process *process);

/* print.c: text that parses back to the same meaning. */
char *pattern_print(const Pattern *pattern);
char *pattern_print_clause(const Pattern *pattern, const Clause *clause);
char *pattern_print_expression(const Pattern *pattern);
char *pattern_print_name(const char *name);
/* The process's name, numbered if it fills several slots. */
char *pattern_slot_name(const Pattern *pattern, int slot);

static inline SlotSet event_slots(const Event *event)
{
    return event->kind == EVENT_NAME ? SLOT_BIT(event->slot)
                                     : event_slots(event->left) | event_slots(event->right);
}

static inline bool event_is_absent(const Pattern *pattern, const Event *event)
{
    return event->kind == EVENT_NAME && pattern->processes.items[event->process].absent;
}

static inline bool event_may_lack(const Pattern *pattern, const Event *event)
{
    return event->kind == EVENT_NAME && (pattern->may_lack & SLOT_BIT(event->slot));
}

/* The processes with a slot, and the absent ones. */
static inline SlotSet pattern_members(const Pattern *pattern)
{
    SlotSet members = 0;
    for (int place = 0; place < pattern->place_count; place++)
        members |= SLOT_BIT(pattern->process_of[place]);
    return members;
}
