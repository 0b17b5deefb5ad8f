/* Matches relative paths against patterns, as schemas/messages/files.def describes them. */
#pragma once

#include "common/core/message.h"

enum glob_verdict {
    GLOB_MISS,
    GLOB_BELOW, /* not this path, but perhaps something below it */
    GLOB_MATCH, /* this path, or a folder above it */
};

/* Refuses a pattern that is empty, absolute, too deep, or climbs out with "..". */
bool globs_check(struct texts globs, struct error *err);

/* The best verdict of any of the checked patterns. Its time is linear in the path's depth. */
enum glob_verdict globs_match(struct texts globs, const char *path);
