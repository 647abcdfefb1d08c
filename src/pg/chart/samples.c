#include "pg/chart/samples.h"

#include "utils/timestamp.h"

#include "core/drive/sample_walk.h"
#include "pg/catalog/signal_type.h"
#include "pg/common/result.h"
#include "pg/exec/call.h"
#include "pg/exec/detect_cursor.h"

typedef struct Listing {
    DetectCursor *cursor;
    FunctionCallInfo call;
    int process;
    NullableDatum key;
} Listing;

static void list_sample(void *context, const TrackEntry *entry)
{
    const Listing *listing = context;
    const Request *request = &listing->cursor->request;
    const Moment at = tick_moment(entry->at);
    if (entry->is_sample && at >= request->since && at < request->until)
        RESULT_PUT(listing->call, listing->key, {TimestampTzGetDatum(at)},
                   {Int64GetDatum(entry->word)});
}

static void list_keys(void *context)
{
    Listing *listing = context;
    while (cursor_next_key(listing->cursor)) {
        char *label = key_cursor_label(&listing->cursor->keys);
        listing->key = nullable_text(label);
        walk_entries(listing->cursor->intervals, listing->process, list_sample, listing);
        host_free(DatumGetPointer(listing->key.value));
        host_free(label);
    }
}

static void require_numbers(const Spec *spec, int process)
{
    const Process *described = spec_process(spec, process);
    const FlowNode *node =
        described->is_signal ? &spec->flow->nodes.items[spec->flow->state_of[process]] : NULL;
    if (!node || node->values != SCALAR_NUMBER)
        ereport(
            ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("process \"%s\" has %s, not numbers", described->name,
                   node ? psprintf("values of type %s", format_type_be(node_type(node).oid))
                        : "intervals"),
            errhint(node ? "Add a formula that makes a number of it, and ask for that."
                         : "Give the part of it that you want to see a process of its own. "
                           "For the intervals, call predrel.episodes with the argument process."));
}

void samples_list(Request request, const char *process, FunctionCallInfo fcinfo)
{
    Listing listing = {.call = fcinfo,
                       .process = pattern_find_process(request.spec->pattern, process, false, -1)};
    require_numbers(request.spec, listing.process);
    const Spec *spec = request.spec;
    request.signals = SLOT_BIT(listing.process);
    request.processes = flow_plan_processes(spec->flow, request.signals) & ~spec->computed;
    /* A constant has no samples. */
    if (!request.processes)
        return;
    /* The cursor needs a pattern, which is never searched. */
    request.spec =
        spec_of_process(spec, spec_process(spec, __builtin_ctzll(request.processes))->name);
    listing.cursor = cursor_new(&request);
    cursor_run(listing.cursor, list_keys, &listing);
}
