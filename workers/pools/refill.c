#include "refill.h"

#include <sys/param.h>

uint64_t refill_delay_ms(struct refill_times times, uint64_t now)
{
    uint64_t polite =
        MIN(times.last_activity + REFILL_QUIET_MS, times.short_since + REFILL_PATIENCE_MS);
    uint64_t due = MAX(polite, times.retry_at);
    return due > now ? due - now : 0;
}
