/*
 * The streams of shared processes, which have no key. A state without a key, the template, takes
 * only those. A new key begins as a copy of it.
 */
#pragma once

#include "core/live/live_feed.h"

/*
 * Without repairs, the template would keep every shared interval for keys still to come. Before a
 * feed, this gives those keys a horizon instead, if there is a skew.
 */
void live_limit_template(LiveDriver *driver, const Delivery *delivery);
/* Whether the key could begin again from a template that keeps no end before `first_shared_end`. */
bool live_is_idle(const LiveDriver *driver, Moment first_shared_end);
Moment live_first_shared_end(const LiveDriver *driver);
/* A key is not stored for shared readings that open or close nothing. This takes them over. */
void live_catch_up(LiveDriver *driver, const LiveDriver *template);
/* Returns a number that grows whenever shared readings open or close an interval. */
int64_t live_shared_turns(const LiveDriver *driver);
