#include "pg/exec/key_cursor.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/remote/gather.h"
#include "pg/scan/progress.h"

#define MIN_SLACK USECS_PER_MINUTE
#define SLACK_GROWTH 4
#define MAX_CUT_ROUNDS 10
#define MAX_DEFERRED_KEYS 10000

typedef struct Round {
    MemoryContext lasting;
    Duration slack;
    Selection selection;
    const Keys *wanted; /* sorted; NULL for all */
    ScanBounds *bounds; /* NULL if nothing is cut */
    Keys *deferred;
    bool has_begun;
    bool repeats; /* the next round takes the same keys as this one */
    bool is_last;
    /* When too many were deferred, the round ends early. The next takes all keys after this one. */
    bool has_last_done;
    Datum last_done;
    const Keys *also_wanted;
} Round;

static bool has_keys(const KeyCursor *cursor)
{
    return cursor->binding->keyed & cursor->request->processes;
}

static bool is_wanted(const KeyCursor *cursor, Datum key)
{
    const Round *round = cursor->round;
    ValueType *type = cursor->binding->key;
    if (round->has_last_done && value_order_keys(type, key, round->last_done) <= 0)
        return keys_include(round->also_wanted, type, key);
    return !round->wanted || keys_include(round->wanted, type, key);
}

static bool is_covered(const KeyCursor *cursor)
{
    ScanBounds *bounds = cursor->round->bounds;
    return !bounds ||
           scan_bounds_is_enough(bounds, &cursor->reader->rows, cursor->load->ids->orders);
}

static void defer_key(const KeyCursor *cursor)
{
    Round *round = cursor->round;
    const ValueType *type = cursor->binding->key;
    MemoryContext caller = MemoryContextSwitchTo(round->lasting);
    PUSH(*round->deferred) = datumCopy(cursor->reader->key, type->by_value, type->length);
    MemoryContextSwitchTo(caller);
    if (round->deferred->count == MAX_DEFERRED_KEYS) {
        round->repeats = round->has_last_done = true;
        round->last_done = LAST(*round->deferred);
        round->also_wanted = round->deferred;
    }
}

static bool next_key_of_round(const KeyCursor *cursor)
{
    Round *round = cursor->round;
    if (!round->has_begun) {
        round->has_begun = true;
        /* Before the first key, the reader stands for all keys that have no rows within the cuts.
         */
        round->repeats = !is_covered(cursor);
        if (!has_keys(cursor))
            return !round->repeats;
    }
    while (has_keys(cursor) && !round->repeats && run_reader_next_key(cursor->reader)) {
        if (!is_wanted(cursor, cursor->reader->key))
            continue;
        if (is_covered(cursor))
            return true;
        defer_key(cursor);
    }
    return false;
}

static void select_rows(const KeyCursor *cursor, Round *round)
{
    Selection *selection = &round->selection;
    *selection = selection_of_all(cursor->binding);
    selection->processes = cursor->request->processes;
    selection->keys = round->wanted;
    FOR_SLOTS (process, selection->processes) {
        if (round->bounds)
            selection->cuts[process] = round->bounds->cuts[process];
        if (cursor->request->as_of != MOMENT_FUTURE)
            selection->cuts[process].to = cursor->request->as_of;
    }
}

/* False if there are no cuts to make, or no index to make them pay. */
static bool cut_round(const KeyCursor *cursor, Round *round)
{
    const Request *request = cursor->request;
    bool has_as_of = request->as_of != MOMENT_FUTURE;
    if (request->spec->flow)
        return false;
    round->bounds = NEW(ScanBounds);
    *round->bounds = (ScanBounds){cursor->plan,
                                  request->search.first_end,
                                  request->search.last_end,
                                  request->search.maybe,
                                  cursor->binding->format.is_wide,
                                  request->keys != NULL,
                                  has_as_of};
    if (has_as_of)
        scan_bounds_include_open(round->bounds, request->as_of);
    if (!scan_bounds_cut(round->bounds, round->slack))
        return false;
    select_rows(cursor, round);
    return selection_pays(&round->selection, cursor->binding);
}

static void begin_round(KeyCursor *cursor)
{
    Round *round = cursor->round;
    round->deferred = MemoryContextAllocZero(round->lasting, sizeof(Keys));
    round->has_begun = false;
    if (cursor->round_number++ >= MAX_CUT_ROUNDS || round->has_last_done ||
        cursor->request->reads_all_times || !cut_round(cursor, round))
        round->bounds = NULL;
    select_rows(cursor, round);
    if (cursor->request->spec->layout == LAYOUT_LOCAL) {
        cursor->load = load_new(cursor->binding, &round->selection, NULL);
        load_sources(cursor->load);
    } else
        cursor->load = shards_load(cursor->binding, &round->selection);
    cursor->reader = load_read(cursor->load);
    FOR_SLOTS (process, cursor->round_number == 1 ? cursor->request->processes : 0) {
        const char *near_name = cursor->load->near_names[process];
        cursor->tally.counts[process] = cursor->load->counts[process];
        cursor->tally.saw_all_rows = !cursor->load->missed_rows;
        cursor->near_names[process] =
            near_name ? MemoryContextStrdup(round->lasting, near_name) : NULL;
    }
    progress_set_phase(PHASE_DETECTING);
}

static void end_round(KeyCursor *cursor)
{
    Round *round = cursor->round;
    load_close(cursor->load);
    cursor->load = NULL;
    MemoryContextReset(cursor->memory);
    round->slack = Min(round->slack, DURATION_MAX) * SLACK_GROWTH;
    if (!round->repeats) {
        round->wanted = round->deferred;
        round->is_last = round->deferred->count == 0;
    }
}

void key_cursor_open(KeyCursor *cursor)
{
    const Request *request = cursor->request;
    Wide window = moment_difference(request->search.last_end, request->search.first_end);
    cursor->binding = binding_new(request->spec);
    if (request->keys && !cursor->binding->key)
        RAISE(FAULT_INVALID, psprintf("spec \"%s\" has no keys", request->spec->name),
              .hint = "Give its processes a key, or ask for none.");
    cursor->memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel round", ALLOCSET_DEFAULT_SIZES);
    cursor->round = NEW(Round);
    *cursor->round =
        (Round){CurrentMemoryContext,
                window < DURATION_MAX ? Max(MIN_SLACK, (Duration)window / 4) : MIN_SLACK,
                .wanted = request->keys ? keys_parse(cursor->binding->key, request->keys) : NULL};
}

bool key_cursor_next(KeyCursor *cursor)
{
    MemoryContext caller = MemoryContextSwitchTo(cursor->memory);
    while (!cursor->round->is_last) {
        if (!cursor->load)
            begin_round(cursor);
        if (next_key_of_round(cursor))
            break;
        end_round(cursor);
    }
    MemoryContextSwitchTo(caller);
    return !cursor->round->is_last;
}

char *key_cursor_label(const KeyCursor *cursor)
{
    return has_keys(cursor) ? value_print(cursor->binding->key, cursor->reader->key) : NULL;
}

void key_cursor_close(KeyCursor *cursor)
{
    if (cursor->load)
        load_close(cursor->load);
    MemoryContextDelete(cursor->memory);
}
