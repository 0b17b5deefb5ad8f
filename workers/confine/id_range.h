/* A range of user or group ids. Pure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    /* Below it lie the system's accounts, and `nobody`. */
    ID_RANGE_FIRST_MIN = 65536,
    /* Some programs take an id for a signed number. */
    ID_RANGE_LAST_MAX = INT32_MAX,
};

struct id_range {
    uint32_t first;
    uint32_t count;
};

/* "FIRST-LAST", both included. */
bool id_range_parse(const char *text, struct id_range *range);

bool id_range_holds(struct id_range range, uint64_t id);

/* Whether one line of `map`, which is a /proc/PID/uid_map, has the whole range. */
bool id_range_is_mapped(struct id_range range, const char *map);
