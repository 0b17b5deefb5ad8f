#include "threads.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/req.h>
#include <sched.h>

#include "aio.h"

/* Threads inherit their maker's policy, and NNG makes all of its own at its first use. */
void bus_batch_wakeups(void)
{
    const struct sched_param no_priority = {0};
    if (sched_getscheduler(0) != SCHED_OTHER ||
        sched_setscheduler(0, SCHED_BATCH, &no_priority) != 0) {
        return;
    }
    nng_socket first_use;
    bus_must(nng_req0_open(&first_use));
    nng_close(first_use);
    sched_setscheduler(0, SCHED_OTHER, &no_priority);
}
