#include "core/shape/producer.h"

Lane *lanes_new(int count, const IdOrder *ids)
{
    Lane *lanes = NEW_ARRAY(Lane, count);
    for (int process = 0; process < count; process++)
        lanes[process] = (Lane){.unsettled_from = MOMENT_FUTURE, .ids = ids[process]};
    return lanes;
}

void lane_clear(Lane *lane)
{
    lane->intervals.count = lane->sorted_count = 0;
    lane->supply = SUPPLY_FLOWING;
    lane->horizon = MOMENT_PAST;
    lane->unsettled_from = MOMENT_FUTURE;
    lane->is_stopped = false;
    lane->payloads.count = lane->payload_width = 0;
}

/* The lane's reader drops intervals, and leaves their payloads. */
static void collect_payloads(Lane *lane)
{
    const int width = lane->payload_width;
    Scalar *old = lane->payloads.items;
    lane->payloads.items = NEW_ARRAY(Scalar, lane->payloads.capacity);
    lane->payloads.count = 0;
    FOR_EACH (interval, lane->intervals) {
        memcpy(lane->payloads.items + lane->payloads.count, old + interval->payload,
               sizeof(Scalar) * width);
        interval->payload = lane->payloads.count;
        lane->payloads.count += width;
    }
    host_free(old);
}

void lane_add(Lane *lane, const TimeInterval *interval, const Scalar *payload)
{
    const int width = lane->payload_width;
    if (lane->payloads.count + width > lane->payloads.capacity &&
        lane->payloads.count > (int64_t)2 * width * lane->intervals.count)
        collect_payloads(lane);
    PUSH(lane->intervals) = *interval;
    if (width == 0)
        return;
    RESERVE(lane->payloads, lane->payloads.count + width);
    LAST(lane->intervals).payload = lane->payloads.count;
    memcpy(lane->payloads.items + lane->payloads.count, payload, sizeof(Scalar) * width);
    lane->payloads.count += width;
}

void lane_read_payload(const Lane *lane, const TimeInterval *interval, Scalar *payload)
{
    if (lane->payload_width == 0)
        *payload = scalar_of_integer(interval->payload);
    else
        memcpy(payload, lane->payloads.items + interval->payload,
               sizeof(Scalar) * lane->payload_width);
}

static int compare_intervals(const void *left, const void *right, void *ids)
{
    const TimeInterval *a = left;
    const TimeInterval *b = right;
    int order = span_compare_ends(&a->span, &b->span);
    if (order == 0)
        order = span_compare_starts(&a->span, &b->span);
    if (order == 0)
        order = id_compare(ids, a->id, b->id);
    return order != 0 ? order : compare64(a->serial, b->serial);
}

/* Identical intervals keep their order, since a pick takes the first of them. */
void lane_sort(Lane *lane, bool has_serials)
{
    TimeInterval *items = lane->intervals.items;
    for (int i = lane->sorted_count > 0 ? lane->sorted_count : 1; i < lane->intervals.count; i++) {
        if (items[i - 1].span.end_hi >= items[i].span.end_hi &&
            compare_intervals(&items[i - 1], &items[i], &lane->ids) > 0) {
            for (int place = 0; place < lane->intervals.count && !has_serials; place++)
                items[place].serial = place;
            host_sort(items, lane->intervals.count, sizeof(TimeInterval), compare_intervals,
                      &lane->ids);
            break;
        }
    }
    lane->sorted_count = lane->intervals.count;
}

const TimeInterval *producer_next(Producer *producer, int process, int *place)
{
    Intervals *intervals = &producer->lanes[process].intervals;
    while (*place == intervals->count && (producer->pullable & SLOT_BIT(process))) {
        *place = intervals->count = 0;
        producer->pull(producer, process);
    }
    return *place < intervals->count ? &intervals->items[(*place)++] : NULL;
}
