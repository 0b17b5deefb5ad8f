#include "waiters.h"

void waiters_add(struct waiters *waiters, struct bus_exchange *exchange)
{
    struct bus_exchange **place = &waiters->exchanges[waiters->count++ % WAITERS_MAX];
    if (*place != NULL) {
        struct error err;
        error_set(&err, ERR_TIMEOUT, "the order is still in progress, and has been repeated");
        bus_answer(*place, NULL, &err);
    }
    *place = exchange;
}

void waiters_answer(struct waiters *waiters, const void *reply, const struct error *err)
{
    for (size_t i = 0; i < WAITERS_MAX; i++) {
        if (waiters->exchanges[i] != NULL) {
            bus_answer(waiters->exchanges[i], reply, err);
        }
    }
    *waiters = (struct waiters){0};
}
