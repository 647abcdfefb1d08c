#include "core/shape/producer.h"

Lane *lanes_new(int count, const IdOrder *ids)
{
    Lane *lanes = NEW_ARRAY(Lane, count);
    for (int process = 0; process < count; process++)
        lanes[process].ids = ids[process];
    return lanes;
}

void lane_clear(Lane *lane)
{
    lane->intervals.count = lane->sorted_count = 0;
    lane->supply = SUPPLY_FLOWING;
    lane->horizon = MOMENT_PAST;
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
