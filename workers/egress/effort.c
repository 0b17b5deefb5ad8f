#include "effort.h"

#include <time.h>

#include "common/core/clock.h"

enum {
    US_PER_SECOND = 1000000,
    NS_PER_US = 1000,
    CPU_PERCENT_MAX = 20,
    BURST_US = 100000,
};

/* Not the time of day, or a busy host would charge a sandbox for others' work. */
static uint64_t cpu_time_us(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * US_PER_SECOND + (uint64_t)now.tv_nsec / NS_PER_US;
}

void effort_open(struct effort *effort)
{
    bucket_set(&effort->time, (uint64_t)US_PER_SECOND * CPU_PERCENT_MAX / 100, BURST_US,
               clock_steady_ms());
}

struct effort_span effort_begin(struct effort *effort)
{
    return (struct effort_span){effort, cpu_time_us()};
}

void effort_end(const struct effort_span *span)
{
    bucket_spend(&span->effort->time, cpu_time_us() - span->began_us);
}

bool effort_is_spent(struct effort *effort)
{
    return bucket_balance(&effort->time, clock_steady_ms()) <= 0;
}

bool effort_is_overdrawn(struct effort *effort)
{
    return bucket_balance(&effort->time, clock_steady_ms()) < -BURST_US;
}
