#include "device.h"

#include <uv.h>

#include "common/core/clock.h"

enum {
    PATIENCE_MS = 10000,
    INTERVAL_MS = 2,
};

bool device_await(bool (*is_ready)(void *context), void *context)
{
    uint64_t deadline = clock_steady_ms() + PATIENCE_MS;
    while (!is_ready(context)) {
        if (clock_steady_ms() > deadline) {
            return false;
        }
        uv_sleep(INTERVAL_MS);
    }
    return true;
}
