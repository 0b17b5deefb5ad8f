/* A template's start command, and the check that tells when it is ready. */
#pragma once

#include "common/core/loop.h"

/* Whether the template has either, and they have yet to begin in this root. */
bool startup_is_due(void);

/* Whether they have begun, so that the guest holds what a user's code has made. */
bool startup_has_begun(void);

/* Runs them, which are due. Fails with ERR_BUILD_FAILED if the start command does, or if the
 * check has not passed in `timeout_ms`. The start command runs on. */
void startup_run(uint64_t timeout_ms, done_fn done, void *context);

/* Kills all that they left running, and makes them due again. Blocks. */
bool startup_undo(struct error *err);
