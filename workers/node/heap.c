#include "heap.h"

#include <malloc.h>

#include "common/core/loop.h"

enum {
    TRIM_INTERVAL_MS = 2000,
};

static void trim(void *context)
{
    malloc_trim(0);
}

void heap_keep_trim(void)
{
    /* Each thread would have an arena that stays at its peak, since only the first is shrunk. */
    mallopt(M_ARENA_MAX, 1);
    timer_repeat(timer_new(trim, NULL), TRIM_INTERVAL_MS);
}
