/* A file's metadata: its extended attributes under user.e2b., where E2B's programs look for it.
 * These block. */
#pragma once

#include "schemas/messages.h"

enum {
    /* Of names and values together. ext4 keeps a file's attributes in one block. */
    METADATA_TOTAL_MAX = 4096,
};

/* Holds what `list` points to, so it must not be copied. */
struct metadata {
    struct variable_list list;
    struct variable items[FILE_METADATA_COUNT_MAX];
    char names[2 * METADATA_TOTAL_MAX];
    char values[METADATA_TOTAL_MAX + FILE_METADATA_COUNT_MAX];
};

/* Follows links. What cannot be read is left out. */
void metadata_read(const char *path, struct metadata *metadata);

/* Removes the earlier set. */
bool metadata_replace(int fd, struct variable_list metadata, struct error *err);

/* Gives `fd` what it can of all the extended attributes at `path`, such as its ACL. */
void metadata_inherit(int fd, const char *path);
