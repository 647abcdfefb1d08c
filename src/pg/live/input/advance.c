#include "pg/live/input/advance.h"

#include "pg/live/apply/commit.h"
#include "pg/live/apply/waiting_work.h"
#include "pg/live/catalog/chunks.h"
#include "pg/live/catalog/clock.h"
#include "pg/live/catalog/readers.h"
#include "pg/live/input/poll.h"

typedef struct Advance {
    XactBuffer *buffer;
    ApplyRequest request;
    int64 added;
} Advance;

static void advance_once(void *context)
{
    Advance *advance = context;
    const bool polls =
        is_polled(advance->buffer->monitor) && advance->request.advances_to != MOMENT_PAST;
    advance->added =
        take_all_that_waits(advance->buffer, advance->request, polls ? poll_sources : NULL);
}

/* They follow only as far as the clock, since an advance cannot be taken back. */
static void advance_readers(const MonitorRow *monitor, Moment to)
{
    const Readers *readers = readers_of(monitor->live_table);
    FOR_EACH (listed, readers->all) {
        Monitor *reader = listed->can_repair && listed->has_triggers
                              ? monitor_hold(listed->name, monitor_find)
                              : NULL;
        if (reader && !reader->fault) {
            xact_sort_out(xact_for(reader));
            monitor_advance(xact_for(reader),
                            (ApplyRequest){.advances_to = min64(to, monitor_now())});
        }
    }
}

int64 monitor_advance(XactBuffer *buffer, ApplyRequest request)
{
    const MonitorRow *stored = &buffer->monitor->stored;
    Advance advance = {.buffer = buffer, .request = request};
    check_stack_depth();
    chunks_review(stored);
    /* A repair under the snapshot of a queue or a poll fails if it finds that rows have moved. */
    retry_serialization_failures(advance_once, &advance);
    if (request.advances_to != MOMENT_PAST)
        advance_readers(stored, request.advances_to);
    return advance.added;
}
