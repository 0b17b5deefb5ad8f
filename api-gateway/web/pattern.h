/* Matches paths against routes' patterns. A path is split before it is decoded, so an escaped
 * slash or colon is part of a value. In a pattern, a segment is one of:
 *
 *   text  text:verb      itself
 *   {name}  {name}:verb  any value but an empty one
 *   {name...}            last: the rest of the path, perhaps empty, and left encoded */
#pragma once

#include "common/core/buffer.h"

enum {
    PATH_PARAMETERS_MAX = 4,
};

enum pattern_fit {
    PATTERN_DIFFERS,
    PATTERN_OTHER_VERB, /* it would match, but for the :verb at its end */
    PATTERN_MATCHES,
};

struct path_parameter {
    struct bytes name;    /* in the pattern */
    struct bytes encoded; /* in the path */
    bool is_rest;
    char *value; /* set by pattern_decode */
};

/* Starts zeroed. */
struct path_parameters {
    struct path_parameter items[PATH_PARAMETERS_MAX];
    size_t count;
};

/* The parameters borrow from both texts, and mean nothing without a match. */
enum pattern_fit pattern_match(const char *pattern, const char *path,
                               struct path_parameters *parameters);

bool pattern_decode(struct path_parameters *parameters, struct error *err);

/* A decoded value, or NULL. */
const char *pattern_value(const struct path_parameters *parameters, const char *name);

void pattern_free(struct path_parameters *parameters);
