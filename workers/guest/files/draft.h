/* A file that is written out of sight, and then takes its name in one step. These block.
 *
 * Where the file system allows, a draft has no name at all, so not even a crash leaves it behind.
 * On its way into place it bears a hidden name, which tells a watch what the rename means. */
#pragma once

#include <stdbool.h>

#define DRAFT_PREFIX ".warren-draft-"
#define DRAFT_NEW_PREFIX DRAFT_PREFIX "new-" /* no file has the final name yet */

struct draft {
    int fd;
    int folder; /* where `name` is */
    char *name; /* NULL while it has none */
};

#define NO_DRAFT ((struct draft){.fd = -1, .folder = -1})
#define AUTO_DRAFT __attribute__((cleanup(draft_close))) struct draft

/* Both return false with errno set, and borrow `folder`. */
bool draft_open(struct draft *draft, int folder);
bool draft_publish(struct draft *draft, int folder, const char *name);

/* Removes it, unless it was published, and leaves NO_DRAFT. */
void draft_close(struct draft *draft);
