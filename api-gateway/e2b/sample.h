/* Measures a sandbox's use of its resources, now. That does not count as use of the sandbox. */
#pragma once

#include "schemas/messages.h"

struct sample {
    uint64_t taken_at;
    double cpu_used_percent;
    struct guest_stats stats;
};

/* `sample` is borrowed, and NULL on failure. */
typedef void (*sample_fn)(void *context, const struct sample *sample, const struct error *err);

/* Fails as guest_find does. */
void sample_take(const char *tenant, const char *sandbox_id, sample_fn done, void *context);
