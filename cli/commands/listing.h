/* Shows what the API answered. Each `int` is the command's exit status. */
#pragma once

#include <jansson.h>

#include "syntax/flags.h"
#include "terminal/table.h"

/* --tenant. */
extern const struct flag tenant_flags[];

/* Adds --tenant to a path that ends in '?' or '&'. The caller frees it. */
char *listing_path(const char *path, const struct arguments *arguments);

/* Every page of a list, as a table, or with --json as an array. `headings` end in NULL. */
int listing_show(const char *path, const char *const *headings,
                 void (*add_row)(struct table *table, const json_t *item));

/* One field of `answer`, or with --json all of it. If it is NULL, `err` instead. */
int listing_show_one(const json_t *answer, const char *field, const struct error *err);
