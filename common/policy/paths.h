/* Whether a request's path lies under a rule's prefix.
 *
 * The path is sent on as it came, and origins read paths differently: some decode twice, take \ or
 * %2f for a slash, drop `;parameters` or ignore case. So there are two questions, one for each kind
 * of rule. A path that any origin could read as climbing with `..` is under no prefix for sure, and
 * might be under every one. */
#pragma once

#include "common/core/error.h"

bool path_is_surely_under(const char *prefix, const char *target);
bool path_might_be_under(const char *prefix, const char *target);

bool path_check_prefix(const char *prefix, struct error *err);
