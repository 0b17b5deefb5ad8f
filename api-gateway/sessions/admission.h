/* Admits clients to sessions: the token, then the guest, then the seat, then the kind's `open`. */
#pragma once

#include "sessions.h"

/* Attaches the very request that made the session. It answers 201 and an SSE stream that begins
 * with `first_event`, whose reference it takes. */
void admit_creator(struct request *request, const struct session_draft *draft, json_t *first_event);
