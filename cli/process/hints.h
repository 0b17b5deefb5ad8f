/* Notes that name the likely cause of a command's failure, where its own output cannot. They are
 * for people, so --json has none. */
#pragma once

#include "common/host/id.h"

/* After "the program was not found". */
void hint_at_missing_program(const char *program);

/* Names the hosts that the sandbox was refused since the process began, and how to allow them. A
 * program only ever says that it could not resolve or reach them. */
void hint_at_refusals(const struct id *sandbox, const char *process_id, bool sandbox_is_new);
