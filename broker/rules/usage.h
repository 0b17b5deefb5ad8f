/* A tenant's usage: what it holds, times how long, in all and by UTC day. Pure.
 *
 * A meter says what has been held since it last counted. It is saved with each change to that, so
 * the next broker counts on from it, and nothing is lost or counted twice. */
#pragma once

#include "schemas/messages.h"

enum {
    /* A broker counts more often than this. A longer gap is an outage, in which nobody could use or
     * delete a sandbox, and only this much of it counts. */
    USAGE_GAP_MAX_MS = 5 * 60 * 1000,
};

/* Told of a day that is over and had any usage. `day` counts from 1970. */
typedef void (*usage_day_fn)(void *context, uint64_t day, const struct usage_amount *amount);

/* Counts up to `now_ms`. After the clock has gone back, nothing counts until it has caught up. */
void usage_count(struct usage_meter *meter, uint64_t now_ms, usage_day_fn on_day, void *context);
