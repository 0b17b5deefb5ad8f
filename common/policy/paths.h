/* Whether a request's path lies under a rule's prefix.
 *
 * The path is sent on as it came, and origins read paths differently: some decode twice, take \ or
 * %2f for a slash, drop `;parameters` or ignore case. So there are two questions, one for each kind
 * of rule. A path that any origin could read as climbing with `..` is under no prefix for sure, and
 * might be under every one. */
#pragma once

#include "common/core/error.h"

/* A request's path. It is read when a rule first asks, and only once for all rules. */
struct path {
    const char *target; /* borrowed; all else starts zeroed */
    char *sent;         /* without the query */
    char *folded;       /* NULL if it might lead anywhere */
    bool keeps_its_segments;
};

void path_free(struct path *path);
#define AUTO_PATH __attribute__((cleanup(path_free))) struct path

bool path_is_surely_under(const char *prefix, struct path *path);
bool path_might_be_under(const char *prefix, struct path *path);

bool path_check_prefix(const char *prefix, struct error *err);
