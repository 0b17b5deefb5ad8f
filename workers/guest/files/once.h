/* Makes a change at most once, however often its request is repeated. Only the guest can know
 * whether an append whose answer was lost took place. */
#pragma once

#include "job.h"

typedef bool (*change_fn)(const struct job *job, struct error *err);

/* A job's last step: makes the change unless one of that id has recently succeeded, and replies
 * with the entry of `path`. It waits for a duplicate that is under way. An empty id is never a
 * repeat. */
bool once_change(struct job *job, const char *id, change_fn change, const char *path,
                 struct error *err);
