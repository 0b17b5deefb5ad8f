/* Aligned columns of text, each cell made printable. */
#pragma once

#include <stdio.h>

#include "common/core/buffer.h"

struct table;

/* `headings` end in NULL. */
struct table *table_new(const char *const *headings);

/* Fills the next cell, row by row. An empty one shows a dash. */
PRINTF_LIKE(2) void table_add(struct table *table, const char *format, ...);

/* Prints it and frees it. */
void table_finish(struct table *table, FILE *out);

struct phrase {
    char text[32];
};

/* "512 MiB", "1.5 GiB". */
struct phrase phrase_of_size(uint64_t bytes);

/* "5m ago", from an RFC 3339 time in UTC. Empty if it is none. */
struct phrase phrase_of_age(const char *timestamp, uint64_t now_unix_ms);
