/* One `warren cp`, in either direction. */
#pragma once

#include <sys/types.h>

#include "api/bulk.h"
#include "common/host/id.h"
#include "plan.h"

/* In place of a local path: stdin or stdout. */
#define STANDARD_STREAM "-"

struct copy {
    struct id sandbox;
    const char *user; /* or NULL */
    bool is_quiet;
    uint64_t total; /* 0: not known */
    uint64_t moved;
    uint64_t started_at;
    uint64_t shown_at;
};

bool copy_upload(struct copy *copy, const char *source, const char *destination, struct error *err);
bool copy_download(struct copy *copy, const char *source, const char *destination,
                   struct error *err);

/* ---- For those two ---- */

/* These follow symbolic links. An absent path is no failure. */
struct path_facts {
    enum path_kind kind;
    mode_t mode;
    uint64_t size;
};
bool copy_examine_local(const char *path, struct path_facts *facts, struct error *err);
bool copy_examine_remote(const struct copy *copy, const char *path, struct path_facts *facts,
                         struct error *err);

/* The URL's path and query for a file's content, or for a folder's archive. */
char *copy_route(const struct copy *copy, enum path_kind kind, const char *path);

/* Counts bytes, and shows the progress. */
void copy_advance(struct copy *copy, size_t size);
