/* Each tenant's log of who did what, on every surface that takes an API key. */
#pragma once

#include "request.h"

/* For a request whose key is known. When it ends it is logged, if it changed something or was
 * forbidden. */
void audit_watch(struct request *request);
