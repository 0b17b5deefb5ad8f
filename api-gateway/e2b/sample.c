#include "sample.h"

#include <sys/param.h>

#include "cluster/guest.h"
#include "common/core/clock.h"
#include "common/core/loop.h"
#include "common/core/memory.h"

enum {
    /* CPU load is the difference between two readings, which the kernel counts in 10 ms ticks. */
    READINGS_APART_MS = 200,
};

struct sampling {
    struct guest guest;
    struct sample sample;
    struct timer *timer; /* NULL until the first reading */
    sample_fn done;
    void *context;
};

static void end(struct sampling *sampling, const struct error *err)
{
    sampling->done(sampling->context, err == NULL ? &sampling->sample : NULL, err);
    timer_free(sampling->timer);
    free(sampling);
}

static double load_between(const struct guest_stats *first, const struct guest_stats *second)
{
    if (second->cpu_total_us <= first->cpu_total_us || second->cpu_used_us < first->cpu_used_us) {
        return 0;
    }
    uint64_t total = second->cpu_total_us - first->cpu_total_us;
    uint64_t used = MIN(second->cpu_used_us - first->cpu_used_us, total);
    return 100.0 * (double)used / (double)total;
}

static void read_stats(void *context);

static void on_stats(void *context, const void *reply, const struct error *err)
{
    struct sampling *sampling = context;
    const struct guest_stats *stats = reply;
    if (err != NULL) {
        end(sampling, err);
        return;
    }
    sampling->sample.cpu_used_percent = load_between(&sampling->sample.stats, stats);
    sampling->sample.stats = *stats;
    if (sampling->timer != NULL) {
        end(sampling, NULL);
        return;
    }
    sampling->timer = timer_new(read_stats, sampling);
    timer_start(sampling->timer, READINGS_APART_MS);
}

static void read_stats(void *context)
{
    struct sampling *sampling = context;
    guest_call(&sampling->guest, METHOD_GET_STATS, NULL, on_stats, sampling);
}

static void on_guest(void *context, const struct guest *guest, const struct error *err)
{
    struct sampling *sampling = context;
    if (err != NULL) {
        end(sampling, err);
        return;
    }
    sampling->guest = *guest;
    sampling->guest.passive = true;
    read_stats(sampling);
}

void sample_take(const char *tenant, const char *sandbox_id, sample_fn done, void *context)
{
    struct sampling *sampling = NEW(struct sampling);
    *sampling =
        (struct sampling){.sample.taken_at = clock_unix_ms(), .done = done, .context = context};
    guest_find(tenant, sandbox_id, USE_PASSIVE, on_guest, sampling);
}
