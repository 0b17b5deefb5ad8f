/* The rules of a .dockerignore: which paths stay out of a build's context. Pure. */
#pragma once

#include "common/core/buffer.h"

enum {
    IGNORE_FILE_MAX = 1 * MIB,
};

/* Starts zeroed, and then ignores nothing. */
struct ignore_rules {
    struct ignore_rule *items;
    size_t count;
};

#define AUTO_IGNORE_RULES __attribute__((cleanup(ignore_free))) struct ignore_rules

/* A file that cannot be read as rules is refused, since it may be there to hold secrets back. */
bool ignore_parse(struct bytes file, struct ignore_rules *rules, struct error *err);

/* `path` is relative to the context. The last rule that matches it, or a folder above it, decides.
 */
bool ignore_excludes(const struct ignore_rules *rules, const char *path);

/* Whether a `!` rule could bring back something under an excluded folder. */
bool ignore_may_spare_inside(const struct ignore_rules *rules, const char *folder);

void ignore_free(struct ignore_rules *rules);
