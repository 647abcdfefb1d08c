#include "pg/scan/workers.h"

#include "access/xact.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/guc.h"

#include "pg/catalog/trust.h"

/* A worker takes some milliseconds to start: worth it at this many times
 * min_parallel_table_scan_size. */
#define SIZE_FACTOR 4
#define MAX_WORKERS 32

/* The caller's parcels follow these. */
enum { KEY_RECIPE, KEY_NAME, KEY_DEFINITION, KEY_QUERY, OWN_KEYS };

/* For predrel.match, the name is the pattern, and the definition the options. */
typedef struct Recipe {
    bool is_match;
    bool has_definition;
    bool reads_values;
    Oid sources[MAX_SLOTS];
} Recipe;

static Parcel text_parcel(const char *text)
{
    return (Parcel){text, strlen(text) + 1};
}

static void pack_spec(const Spec *spec, Parcel *parcels)
{
    const MatchCall *call = spec->call;
    const Jsonb *definition = call ? call->options : spec->definition;
    Recipe *recipe = NEW(Recipe);
    *recipe = (Recipe){call != NULL, definition != NULL, call && call->reads_values};
    for (int process = 0; process < spec_process_count(spec); process++)
        recipe->sources[process] = spec->origins[process].relation;
    parcels[KEY_RECIPE] = (Parcel){recipe, sizeof(Recipe)};
    parcels[KEY_NAME] = text_parcel(call ? call->pattern : spec->name);
    parcels[KEY_DEFINITION] =
        definition ? (Parcel){definition, VARSIZE(definition)} : text_parcel("");
    parcels[KEY_QUERY] = text_parcel(call ? call->query : "");
}

Spec *workers_spec(shm_toc *contents, bool is_whole)
{
    const Recipe *recipe = shm_toc_lookup(contents, KEY_RECIPE, false);
    const char *name = shm_toc_lookup(contents, KEY_NAME, false);
    Jsonb *definition =
        recipe->has_definition ? shm_toc_lookup(contents, KEY_DEFINITION, false) : NULL;
    /* The leader has given the notices. */
    const int level = NewGUCNestLevel();
    setting_override("client_min_messages", "error");
    Spec *spec = recipe->is_match ? spec_for_match(name, shm_toc_lookup(contents, KEY_QUERY, false),
                                                   definition, recipe->reads_values)
                 : is_whole       ? spec_from_definition(name, definition, recipe->sources)
                                  : spec_of_sources(name, definition, recipe->sources);
    AtEOXact_GUC(true, level);
    /* The worker does nothing else before it exits. */
    if (spec->distrusted_owner)
        trust_withhold(spec->name, spec->distrusted_owner);
    return spec;
}

int workers_worth_starting(int64 blocks)
{
    int count = 0;
    if (!IsUnderPostmaster || IsInParallelMode())
        return 0;
    for (blocks /= Max(1, (int64)SIZE_FACTOR * min_parallel_table_scan_size); blocks > 0;
         blocks /= 3)
        count++;
    return Min(Min(count, MAX_WORKERS), max_parallel_workers_per_gather);
}

Workers workers_launch(const char *entry, int count, const Spec *spec, const Parcel *parcels,
                       int parcel_count)
{
    const int total = OWN_KEYS + parcel_count;
    Parcel *all = NEW_ARRAY(Parcel, total);
    pack_spec(spec, all);
    memcpy(all + OWN_KEYS, parcels, sizeof(Parcel) * parcel_count);

    EnterParallelMode();
    ParallelContext *parallel = CreateParallelContext("$libdir/predrel", entry, count);
    for (int key = 0; key < total; key++)
        shm_toc_estimate_chunk(&parallel->estimator, all[key].size);
    shm_toc_estimate_keys(&parallel->estimator, total);
    InitializeParallelDSM(parallel);
    for (int key = 0; key < total; key++)
        shm_toc_insert(
            parallel->toc, key,
            memcpy(shm_toc_allocate(parallel->toc, all[key].size), all[key].bytes, all[key].size));
    LaunchParallelWorkers(parallel);
    return (Workers){parallel, parallel_leader_participation || parallel->nworkers_launched == 0};
}

void *workers_parcel(shm_toc *contents, int index)
{
    return shm_toc_lookup(contents, OWN_KEYS + index, false);
}

void workers_wait(const Workers *workers, int *most)
{
    WaitForParallelWorkersToFinish(workers->parallel);
    *most = Max(*most, workers->parallel->nworkers_launched);
}

void workers_end(const Workers *workers)
{
    DestroyParallelContext(workers->parallel);
    ExitParallelMode();
}
