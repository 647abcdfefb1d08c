/*
 * A spec in memory. It is built from a definition: its rows in the three tables, as one jsonb
 * value. A monitor keeps that value, and a shard is sent it.
 */
#pragma once

#include "pg/common/host.h"
#include "pg/common/role.h"

#include "utils/jsonb.h"

#include "core/flow/flow_plan.h"

/* The SQL expressions over a source. All but the last are columns of predrel.process. */
typedef enum Role {
    ROLE_STAMP,
    ROLE_FINISH,
    ROLE_FILTER,
    ROLE_HOLDS,
    ROLE_RELEASES,
    ROLE_KEY,
    ROLE_ID,
    ROLE_VALUE,
    ROLE_IS_NAN, /* whether holds or releases would judge a NaN */
    ROLE_COUNT
} Role;

#define WRITTEN_ROLES ROLE_IS_NAN

extern const char *const role_names[ROLE_COUNT];

#define MAX_MEASURES 32 /* of one process */

typedef struct Measure {
    const char *name;
    const char *text;
    Oid type;
    Node *tree;
    const struct Formula *formula;
} Measure;

/* See signal_type.h. */
typedef struct SignalType {
    Oid oid;
    Oid collation;
} SignalType;

typedef struct Origin {
    Oid relation;
    const char *alias;                   /* on a shard: what the expressions call it, or NULL */
    const char *expressions[ROLE_COUNT]; /* NULL if not given, like the next three */
    const char *formula;
    const char *split_by;
    const char *keep_if;
    VECTOR(Measure) measures;
    const char *first_step; /* the name of a step that it has, or NULL */
    const char *tie_column; /* on a shard: the coordinator's choice, or NULL */
    SignalType value_type;  /* of a signal with a source */
    Node *constant;         /* The name of a constant stands for this. Its leaves are attributes. */
} Origin;

static inline bool origin_is_split_or_measured(const Origin *origin)
{
    return origin->split_by || origin->keep_if || origin->measures.count > 0;
}

#define NO_PARTITION (-1)

typedef enum Layout { LAYOUT_LOCAL, LAYOUT_KEY, LAYOUT_SPLIT } Layout;

/* The arguments of spec_for_match. */
typedef struct MatchCall {
    const char *pattern;
    const char *query;
    Jsonb *options;
    bool reads_values;
} MatchCall;

typedef struct Spec {
    const char *name;             /* NULL for predrel.match */
    const char *distrusted_owner; /* NULL if the caller trusts the owner: see trust.h */
    Jsonb *definition;
    Pattern *pattern;
    Origin *origins; /* by process */
    DetectionMode mode;
    Layout layout;
    bool is_on_citus;        /* the layout is that of its shards, not of foreign servers */
    const char *search_path; /* with pg_temp last */
    const char *time_zone;
    const char *date_style;
    List *settings;      /* for a monitor: the names and values, in turn, of others that it pins */
    struct Query *query; /* for predrel.match: the source of every process */
    const MatchCall *call; /* for predrel.match */
    bool is_wide;          /* each process is a column of the query */
    /* For predrel.match: adds a process that only a formula names. */
    int (*declare)(struct Spec *spec, const char *name, bool is_quoted);

    SlotSet computed; /* These processes have no rows: the formulas and the attributes. */
    SlotSet attributes;
    int partition;  /* OVER groups the keys by this attribute, or it is NO_PARTITION. */
    FlowPlan *flow; /* NULL if it has no values, formulas, steps from split_by on, or conditions */
    VECTOR(struct Formula *) formulas;
    List *unsimplified; /* their trees and constants, with the calls that planning would remove */
    bool is_parallel_unsafe; /* a formula calls a function that a parallel worker must not */
} Spec;

Jsonb *spec_load_definition(const char *name);
/* With the caller's rights and snapshot. To analyse a formula can run functions of its author's. */
Spec *spec_load(const char *name);
/* The same, with some columns of its processes overruled. `options` may be NULL. */
Spec *spec_load_with_options(const char *name, Jsonb *options);
/* Calls `work`, whose first spec_load gets `spec`. For a shard that keeps no copy. */
void spec_lend(Spec *spec, void (*work)(void *context), void *context);
/* `sources` replaces the definition's, unless it is NULL. */
Spec *spec_from_definition(const char *name, Jsonb *definition, const Oid *sources);
/* The same, for reading rows alone: it has no pattern and no formulas. */
Spec *spec_of_sources(const char *name, Jsonb *definition, const Oid *sources);
/* Without `reads_values`, a column "value" counts only if something could use it. */
Spec *spec_for_match(const char *pattern, const char *query, Jsonb *options, bool reads_values);
extern const char *const mode_names[MODE_EACH + 1];
DetectionMode mode_from_name(const char *name);

static inline int spec_process_count(const Spec *spec)
{
    return spec->pattern->processes.count;
}
static inline Process *spec_process(const Spec *spec, int process)
{
    return &spec->pattern->processes.items[process];
}

/* Those that its solutions rest on, other than signals without a slot. */
static inline SlotSet spec_processes_with_intervals(const Spec *spec)
{
    const SlotSet members = pattern_members(spec->pattern);
    SlotSet processes = members;
    FOR_SLOTS (process, flow_plan_processes(spec->flow, members))
        processes |= spec_process(spec, (int)process)->is_signal ? 0 : SLOT_BIT(process);
    return processes;
}

static inline bool spec_has_groups(const Spec *spec)
{
    return spec->flow && spec->flow->group_node_count > 0;
}

static inline bool spec_is_fleet(const Spec *spec)
{
    return spec->attributes || spec_has_groups(spec);
}

/* Whether the keys count only through OVER, so that there is one episode for each group. */
static inline bool spec_has_group_episodes(const Spec *spec)
{
    const SlotSet members = pattern_members(spec->pattern);
    FOR_SLOTS (process, members)
        if (spec_process(spec, (int)process)->keyed)
            return false;
    return flow_plan_uses_groups(spec->flow, members);
}

/* ownership.c: raises an error unless the current role may act as the owner. */
void spec_require_owner(const char *name, Oid owner);

/* scope.c */

/* become_role, with all of the spec's settings. */
Caller spec_become_owner(const Spec *spec, Oid owner);
/* Calls `work` under the spec's settings. Refuses a spec that is, through views, its own source. */
void spec_run(const Spec *spec, void (*work)(void *context), void *context);
