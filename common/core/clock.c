#include "clock.h"

#include <ctype.h>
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

/* Returns what follows the fraction of a second, if there is one. */
static const char *read_fraction(const char *text, int64_t *milliseconds)
{
    if (*text != '.') {
        return text;
    }
    text++;
    for (int64_t weight = 100; isdigit((unsigned char)*text); weight /= 10) {
        *milliseconds += weight * (*text++ - '0');
    }
    return text;
}

bool clock_parse(const char *text, uint64_t *unix_ms)
{
    struct tm fields = {0};
    struct tm zone = {0};
    int64_t milliseconds = 0;
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &fields);
    if (rest != NULL) {
        rest = strptime(read_fraction(rest, &milliseconds), "%z", &zone);
    }
    if (rest == NULL || *rest != '\0') {
        return false;
    }
    milliseconds += ((int64_t)timegm(&fields) - zone.tm_gmtoff) * 1000;
    *unix_ms = milliseconds < 0 ? 0 : (uint64_t)milliseconds;
    return true;
}
