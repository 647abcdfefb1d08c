#include "core/detect/ranking.h"

void ranking_init(Ranking *ranking, const Detector *detector)
{
    ranking->detector = detector;
    ranking->found_size = sizeof(Found) + sizeof(TimeInterval *) * detector->plan->slot_count;
    ranking->floor = host_alloc(ranking->found_size);
    ranking->ceiling = host_alloc(ranking->found_size);
}

/* Lanes are sorted, so the place in the lane gives the order. An empty slot comes last. */
static int compare_places(const TimeInterval *a, const TimeInterval *b)
{
    return a == b ? 0 : !b || (a && a < b) ? -1 : 1;
}

int ranking_compare_slots(const Ranking *ranking, const Found *a, const Found *b, int count,
                          int *slot)
{
    for (*slot = 0; *slot < count; (*slot)++) {
        const TimeInterval *x = a->slots[*slot];
        const TimeInterval *y = b->slots[*slot];
        if (x == y)
            continue;
        if (!x || !y || memcmp(&x->span, &y->span, sizeof(Span)) != 0 ||
            id_compare(&detector_lane(ranking->detector, *slot)->ids, x->id, y->id) != 0)
            return compare_places(x, y);
    }
    return 0;
}

static int compare_found(const void *left, const void *right, void *context)
{
    const Ranking *ranking = context;
    const Found *a = left;
    const Found *b = right;
    int count = ranking->detector->plan->slot_count;
    int slot;
    int order = compare64(a->end_lo, b->end_lo);
    if (order == 0)
        order = ranking_compare_slots(ranking, a, b, count, &slot);
    /* Repeated rows look alike, but are different intervals. */
    for (slot = 0; order == 0 && slot < count; slot++)
        order = compare_places(a->slots[slot], b->slots[slot]);
    return order;
}

void ranking_sort(Ranking *ranking)
{
    if (ranking->count > 1)
        host_sort(ranking->buffer.items, ranking->count, ranking->found_size, compare_found,
                  ranking);
}

void ranking_offer(Ranking *ranking, const Found *found)
{
    if ((ranking->has_floor && compare_found(found, ranking->floor, ranking) <= 0) ||
        (ranking->has_ceiling && compare_found(found, ranking->ceiling, ranking) > 0))
        return;
    RESERVE(ranking->buffer, (int64_t)ranking->found_size * (ranking->count + 1));
    memcpy(ranking_item(ranking, ranking->count++), found, ranking->found_size);
    if (ranking->count < ranking->capacity * (ranking->has_ceiling ? 2 : 1))
        return;
    ranking_sort(ranking);
    ranking->count = ranking->capacity;
    ranking->has_ceiling = true;
    memcpy(ranking->ceiling, ranking_item(ranking, ranking->count - 1), ranking->found_size);
}

bool ranking_continue(Ranking *ranking, int capacity)
{
    if (!ranking->has_ceiling)
        return false;
    memcpy(ranking->floor, ranking->ceiling, ranking->found_size);
    ranking_begin(ranking, capacity);
    ranking->has_floor = true;
    return true;
}
