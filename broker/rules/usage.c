#include "usage.h"

#include <sys/param.h>

static void add(struct usage_amount *amount, const struct usage_meter *meter, uint64_t span_ms)
{
    amount->vcpu_ms += meter->vcpus * span_ms;
    amount->memory_mib_ms += meter->memory_mib * span_ms;
}

static void move_to(struct usage_meter *meter, uint64_t time_ms, usage_day_fn on_day, void *context)
{
    uint64_t day = meter->counted_at / MS_PER_DAY;
    if (time_ms / MS_PER_DAY != day && meter->day.vcpu_ms + meter->day.memory_mib_ms > 0) {
        on_day(context, day, &meter->day);
        meter->day = (struct usage_amount){0};
    }
    meter->counted_at = time_ms;
}

void usage_count(struct usage_meter *meter, uint64_t now_ms, usage_day_fn on_day, void *context)
{
    uint64_t end = MIN(now_ms, meter->counted_at + USAGE_GAP_MAX_MS);
    while (meter->counted_at < end) {
        uint64_t midnight = (meter->counted_at / MS_PER_DAY + 1) * MS_PER_DAY;
        uint64_t until = MIN(end, midnight);
        add(&meter->total, meter, until - meter->counted_at);
        add(&meter->day, meter, until - meter->counted_at);
        move_to(meter, until, on_day, context);
    }
    move_to(meter, MAX(now_ms, meter->counted_at), on_day, context);
}
