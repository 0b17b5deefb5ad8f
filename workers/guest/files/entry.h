/* Describes files. These block. */
#pragma once

#include <sys/stat.h>

#include "common/core/map.h"
#include "job.h"

/* The names of the users and groups met so far. Starts zeroed. */
struct owner_names {
    struct map users;
    struct map groups;
};

void owner_names_free(struct owner_names *names);

/* Does not follow a link at the end of `path`. For free(). */
struct file_entry *entry_describe(const char *path, struct owner_names *names, struct error *err);

/* Finishes a job, with the entry of `path` as its reply. */
bool entry_reply(struct job *job, const char *path, struct error *err);

uint64_t entry_modified_at(const struct stat *status);
