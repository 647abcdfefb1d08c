#include "pg/exec/interval_cursor.h"

void interval_cursor_open(IntervalCursor *cursor, const Survey *survey, int process)
{
    cursor->feeder = survey->feeder;
    cursor->process = process;
    cursor->next = cursor->lane.intervals.count = 0;
    feeder_start_lane(cursor->feeder, process, &cursor->lane);
}

const TimeInterval *interval_cursor_next(IntervalCursor *cursor)
{
    Intervals *intervals = &cursor->lane.intervals;
    while (cursor->next == intervals->count && cursor->lane.supply == SUPPLY_FLOWING) {
        cursor->next = intervals->count = 0;
        feeder_pull(cursor->feeder, cursor->process, &cursor->lane);
    }
    return cursor->next < intervals->count ? &intervals->items[cursor->next++] : NULL;
}

void interval_cursor_close(IntervalCursor *cursor)
{
    host_free(cursor->lane.intervals.items);
    *cursor = (IntervalCursor){0};
}
