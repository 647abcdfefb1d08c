#include "core/pattern/network.h"

static Duration *cell(const Network *network, int left, int right)
{
    return &network->bounds[left * network->size + right];
}

static void tighten(Network *network, int left, int right, Duration limit)
{
    *cell(network, left, right) = min64(*cell(network, left, right), limit);
}

Network network_new(int slot_count)
{
    int size = 2 * slot_count;
    Network network = {size, NEW_ARRAY(Duration, size * size)};
    for (int left = 0; left < size; left++)
        for (int right = 0; right < size; right++)
            *cell(&network, left, right) =
                POINT_SLOT(left) == POINT_SLOT(right) && left <= right ? 0 : UNBOUNDED;
    return network;
}

bool network_close(Network *network)
{
    for (int via = 0; via < network->size; via++) {
        for (int left = 0; left < network->size; left++) {
            Duration first = *cell(network, left, via);
            for (int right = 0; first != UNBOUNDED && right < network->size; right++)
                if (*cell(network, via, right) != UNBOUNDED)
                    tighten(network, left, right, first + *cell(network, via, right));
        }
        /* Stopping at the first negative cycle keeps the sums small. */
        for (int point = 0; point < network->size; point++)
            if (*cell(network, point, point) < 0)
                return false;
    }
    return true;
}

#define PAIR_CELLS (ENDPOINT_COUNT * ENDPOINT_COUNT)

/* Narrows a pair's network to the smallest one that holds all that satisfies the logic. */
static bool restrict_pair(Network *pair, const Logic *logic)
{
    if (node_is_atom(logic)) {
        /* What is before an end may equal it in value, if that end is an instant's. */
        bool strict = logic->kind == NODE_BEFORE && !POINT_IS_END(logic->right);
        tighten(pair, logic->left, logic->right, strict ? -1 : logic->limit);
        return network_close(pair);
    }
    if (logic->kind == NODE_ALL) {
        FOR_CHILDREN (child, logic)
            if (!restrict_pair(pair, child))
                return false;
        return true;
    }

    Duration hull[PAIR_CELLS];
    bool possible = false;
    FOR_CHILDREN (child, logic) {
        Duration bounds[PAIR_CELLS];
        memcpy(bounds, pair->bounds, sizeof(bounds));
        if (!restrict_pair(&(Network){ENDPOINT_COUNT, bounds}, child))
            continue;
        for (int i = 0; i < PAIR_CELLS; i++)
            hull[i] = possible ? max64(hull[i], bounds[i]) : bounds[i];
        possible = true;
    }
    if (possible)
        memcpy(pair->bounds, hull, sizeof(hull));
    return possible;
}

Network network_of_pair(const Logic *logic)
{
    Network pair = network_new(2);
    /* The second round lets late parts of a conjunction rule out alternatives of early ones. */
    for (int round = 0; round < 2; round++) {
        if (!restrict_pair(&pair, logic)) {
            /* Any window suits logic that never holds. */
            memset(pair.bounds, 0, sizeof(Duration) * PAIR_CELLS);
            break;
        }
    }
    return pair;
}

void network_add_pair(Network *network, const Network *pair, Operand a, Operand b)
{
    const SlotSet slots[ENDPOINT_COUNT] = {a.starts, a.ends, b.starts, b.ends};
    for (int left = 0; left < ENDPOINT_COUNT; left++) {
        for (int right = 0; right < ENDPOINT_COUNT; right++) {
            /* A bound on the first of several starts, or on minus the last end, names no slot. */
            if (left == right || slot_set_size(POINT_IS_END(left) ? 0 : slots[left]) > 1 ||
                slot_set_size(POINT_IS_END(right) ? slots[right] : 0) > 1)
                continue;
            FOR_SLOTS (left_slot, slots[left])
                FOR_SLOTS (right_slot, slots[right])
                    tighten(network, START_OF(left_slot) + POINT_IS_END(left),
                            START_OF(right_slot) + POINT_IS_END(right), *cell(pair, left, right));
        }
    }
}

Reach network_reach(const Network *network, int target, int source)
{
    Reach reach;
    for (int side = 0; side < 2; side++) {
        int point = START_OF(source) + side;
        reach.end_back[side] = *cell(network, point, END_OF(target));
        reach.start_back[side] = *cell(network, point, START_OF(target));
        reach.start_ahead[side] = *cell(network, START_OF(target), point);
    }
    if (reach.end_back[1] <= reach.end_back[0])
        reach.end_back[0] = UNBOUNDED;
    if (reach.start_back[1] <= reach.start_back[0])
        reach.start_back[0] = UNBOUNDED;
    if (reach.start_ahead[0] <= reach.start_ahead[1])
        reach.start_ahead[1] = UNBOUNDED;
    return reach;
}
