/* An order and its repeats, which all get one answer. */
#pragma once

#include "common/bus/bus.h"

enum {
    WAITERS_MAX = 4,
};

/* Starts zeroed. */
struct waiters {
    struct bus_exchange *exchanges[WAITERS_MAX];
    size_t count;
};

/* If there is no room, the oldest is answered with ERR_TIMEOUT: its caller has given up on it. */
void waiters_add(struct waiters *waiters, struct bus_exchange *exchange);

void waiters_answer(struct waiters *waiters, const void *reply, const struct error *err);
