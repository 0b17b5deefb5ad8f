#include "id.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/random.h"
#include "common/core/text.h"

static struct id id_of(const char *prefix, uint64_t tick, uint64_t noise)
{
    struct id id;
    snprintf(id.text, sizeof(id.text), "%.11s%08x-%04x-7%03x-%04x-%012" PRIx64, prefix,
             (uint32_t)(tick >> 28), (unsigned)(tick >> 12) & 0xffff, (unsigned)tick & 0xfff,
             0x8000 | (unsigned)(noise >> 50), noise & 0xffffffffffff);
    return id;
}

struct id id_new(const char *prefix)
{
    /* 48 bits of milliseconds, then 12 of their fraction (RFC 9562, method 3). */
    static uint64_t last_tick;
    uint64_t now = clock_unix_ns();
    uint64_t tick = MAX((now / 1000000) << 12 | (now % 1000000) * 4096 / 1000000, last_tick + 1);
    last_tick = tick;

    uint64_t noise = 0;
    random_fill(&noise, sizeof(noise));
    return id_of(prefix, tick, noise);
}

struct id id_at(const char *prefix, uint64_t unix_ms)
{
    return id_of(prefix, unix_ms << 12, 0);
}

bool id_is_valid(const char *text, const char *prefix)
{
    static const char pattern[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    const char *uuid = text_after(text, prefix);
    if (uuid == NULL || strlen(uuid) != strlen(pattern)) {
        return false;
    }
    for (size_t i = 0; pattern[i] != '\0'; i++) {
        if (strchr(pattern[i] == '-' ? "-" : "0123456789abcdef", uuid[i]) == NULL) {
            return false;
        }
    }
    return true;
}
