/* NNG's asynchronous operations, completed on the loop instead of on NNG's threads. */
#pragma once

#include <nng/nng.h>

#include "common/core/loop.h"

/* Lives in its owner's struct. */
struct bus_aio {
    nng_aio *nng;
    task_fn done;
    /* Optional, and used once. It runs on NNG's thread if the operation succeeded, and starts the
     * next one, which saves a trip through the loop. `done` then waits for that one. */
    task_fn follow_up;
    void *context;
    TAILQ_ENTRY(bus_aio) link;
};

/* `done` runs once for each operation started on aio->nng, and may be changed between them. */
void bus_aio_init(struct bus_aio *aio, task_fn done, void *context);

/* Only while no operation is under way, and from `done` too. */
void bus_aio_free(struct bus_aio *aio);

/* For calls into NNG that can fail only for want of memory. */
void bus_must(int result);
