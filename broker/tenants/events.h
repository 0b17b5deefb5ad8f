/* Each tenant's log of lifecycle events. It is written in the same batch as the change itself. */
#pragma once

#include "schemas/messages.h"

/* Logs the change if it is one between states that last. */
void events_note(const struct sandbox_record *sandbox, enum sandbox_state previous);
