/* Wakes a sandbox that is wanted, if its idle policy or its auto-resume says so. */
#pragma once

#include "schemas/messages.h"

enum sandbox_use {
    USE_ACCESS, /* a file call, a port, an attach */
    USE_COMMAND,
    USE_PASSIVE, /* it wakes nothing */
};

/* Whether the sandbox is asleep, or about to be, and this use wakes it. */
bool sandbox_wakes_for(const struct sandbox_record *sandbox, enum sandbox_use use);

/* Completes with the `struct sandbox_record` as the wake left it. Wakes that race share one
 * restore, since the broker takes them in turn and the later ones find nothing to do. */
void sandbox_wake(const struct sandbox_record *sandbox, reply_fn done, void *context);
