/* A file under a hidden name, which takes its real one only when it is whole. */
#pragma once

#include <sys/types.h>

#include "common/core/error.h"
#include "common/host/id.h"

struct draft {
    int folder; /* borrowed */
    struct id name;
    int fd; /* -1 until draft_open; a link is made under `name` instead */
};

/* Whatever has not been committed is removed on the way out. */
#define AUTO_DRAFT __attribute__((cleanup(draft_discard))) struct draft

struct draft draft_in(int folder);

/* Of `mode`, it takes the plain permissions that the umask allows: no setuid, setgid or sticky. */
bool draft_open(struct draft *draft, mode_t mode, struct error *err);

/* Replaces whatever file or link has that name, and never writes through it. */
bool draft_commit(struct draft *draft, const char *name, struct error *err);

void draft_discard(struct draft *draft);
