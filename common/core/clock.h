#pragma once

#include <stdbool.h>
#include <stdint.h>

uint64_t clock_unix_ns(void);
uint64_t clock_unix_ms(void);

/* Never goes back. */
uint64_t clock_steady_ms(void);

struct timestamp {
    char text[40];
};

/* RFC 3339 in UTC, with milliseconds. */
struct timestamp clock_format(uint64_t unix_ms);

/* RFC 3339 in any zone. A time before 1970 gives 0. */
bool clock_parse(const char *text, uint64_t *unix_ms);
