#include "clock.h"

#include <stdio.h>
#include <sys/param.h>
#include <time.h>

static const uint64_t END_OF_YEAR_9999 = 253402300799;

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t clock_unix_ns(void)
{
    return read_ns(CLOCK_REALTIME);
}

uint64_t clock_unix_ms(void)
{
    return clock_unix_ns() / 1000000;
}

uint64_t clock_steady_ms(void)
{
    return read_ns(CLOCK_MONOTONIC) / 1000000;
}

struct timestamp clock_format(uint64_t unix_ms)
{
    time_t seconds = (time_t)MIN(unix_ms / 1000, END_OF_YEAR_9999);
    struct tm fields;
    gmtime_r(&seconds, &fields);
    struct timestamp stamp;
    size_t used = strftime(stamp.text, sizeof(stamp.text), "%Y-%m-%dT%H:%M:%S", &fields);
    snprintf(stamp.text + used, sizeof(stamp.text) - used, ".%03uZ", (unsigned)(unix_ms % 1000));
    return stamp;
}
