/* When a pool may restore a VM that nobody is waiting for. No I/O. */
#pragma once

#include <stdint.h>

enum {
    /* A create is followed by its first command, and a refill would take the CPU from both. */
    REFILL_QUIET_MS = 150,
    /* A host that is never quiet needs its pools most. */
    REFILL_PATIENCE_MS = 400,
};

/* On the steady clock. */
struct refill_times {
    uint64_t last_activity;
    uint64_t short_since;
    uint64_t retry_at;
};

/* 0 for now. */
uint64_t refill_delay_ms(struct refill_times times, uint64_t now);
