/* Gives queued builds to workers, and follows them to their end. */
#pragma once

#include "builds.h"

/* Follows the builds that an earlier broker left running. */
void runs_resume(void);

/* Starts each build for which there is room, and ends those that are overdue. */
void runs_dispatch(void);

/* Ends an open build, and stops its worker if it has one. */
void runs_end(struct build *build, const struct error *err);

/* A build's network cannot change while it runs. If what that refers to has changed, this stops the
 * attempt and returns true, and delivery_note_build_stopped follows. */
bool runs_stop_if_outdated(struct build *build);
