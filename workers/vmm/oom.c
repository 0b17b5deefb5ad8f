/* Outside its log, the kernel counts its victims but does not name them. It raises the count before
 * it sends the signal, so a SIGKILL shortly after a rise is taken to be the kernel's. */
#include "oom.h"

#include <string.h>

#include "common/core/clock.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/host/file.h"

enum {
    SAMPLE_INTERVAL_MS = 2000,
    /* A large VM takes a while to exit on a host that is short of memory. */
    RECENT_MS = 30000,
    VMSTAT_MAX = 64 * KIB,
};

static struct {
    struct timer *timer;
    uint64_t count;
    uint64_t unclaimed; /* recent kills that no death was put down to */
    uint64_t risen_ms;
} kills;

/* The last known count, if it cannot be read. */
static uint64_t read_count(void)
{
    static const char label[] = "\noom_kill ";
    AUTO_BUFFER vmstat = {0};
    struct error err;
    if (!file_read("/proc/vmstat", VMSTAT_MAX, &vmstat, &err)) {
        return kills.count;
    }
    const char *line = strstr(buffer_text(&vmstat), label);
    return line == NULL ? kills.count : strtoull(line + strlen(label), NULL, 10);
}

static void sample(void *context)
{
    uint64_t now = clock_steady_ms();
    if (now - kills.risen_ms > RECENT_MS) {
        kills.unclaimed = 0;
    }
    uint64_t count = read_count();
    if (count > kills.count) {
        kills.unclaimed += count - kills.count;
        kills.count = count;
        kills.risen_ms = now;
    }
}

void oom_watch(void)
{
    if (kills.timer == NULL) {
        kills.count = read_count();
        kills.timer = timer_new(sample, NULL);
        timer_repeat(kills.timer, SAMPLE_INTERVAL_MS);
    }
}

bool oom_explains_death(void)
{
    sample(NULL);
    if (kills.unclaimed == 0) {
        return false;
    }
    kills.unclaimed--;
    return true;
}
