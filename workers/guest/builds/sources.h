/* The files that a COPY names. */
#pragma once

#include "common/core/message.h"

struct source {
    char *name;
    char *real_path; /* with no link in it */
};

/* Starts zeroed. */
struct sources {
    struct source *items;
    size_t count;
};

/* Looks in the current jail. `*`, `?` and `[...]` stay within one name, and `**` spans folders. A
 * plain name must exist, and some pattern must match. */
bool sources_find(struct texts patterns, struct sources *found, struct error *err);

void sources_free(struct sources *found);
