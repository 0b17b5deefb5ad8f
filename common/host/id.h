/* Identifiers: a prefix such as "sbx_", and a version 7 UUID, so that they sort by age. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct id {
    char text[48];
};

/* Later ids from one process sort after earlier ones. `prefix` has at most 11 characters. */
struct id id_new(const char *prefix);

/* Sorts before every id that is made at that time or later, and after every earlier one. */
struct id id_at(const char *prefix, uint64_t unix_ms);

/* Whether `text` is the prefix and a UUID in lower case. */
bool id_is_valid(const char *text, const char *prefix);
