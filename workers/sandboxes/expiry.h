/* Enforces deadline.h's rules on live sandboxes, whether or not a broker is there. */
#pragma once

#include "sandbox.h"

/* Sets the sandbox's timer, which leads to expiry_check. */
void expiry_schedule(struct sandbox *sandbox);
void expiry_check(struct sandbox *sandbox);

/* A task_fn, whose context is the sandbox. */
void expiry_note_use(void *context);
