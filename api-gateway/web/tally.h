/* Counts what each tenant or address holds of something scarce, so that none can take it all. */
#pragma once

#include <stdbool.h>

#include "common/core/map.h"

/* Starts zeroed. */
struct tally {
    struct map accounts;
    size_t total;
};

/* One holder's part of a name's count. Starts zeroed, and stays with one tally and one name. */
struct share {
    struct account *account;
    size_t amount;
};

/* Fails, and changes nothing, if the name's count would pass `max`. */
bool share_grow(struct share *share, struct tally *tally, const char *name, size_t amount,
                size_t max);

/* Gives it all back, and leaves the share zeroed. */
void share_release(struct share *share);
