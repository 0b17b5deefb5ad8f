/* Which sandbox this guest is: what the last BIND said. For the loop's thread only. */
#pragma once

#include "schemas/messages.h"

/* NULL before the first BIND. Borrowed until the current callback returns. */
const struct bind_request *identity_get(void);

/* Copies the request. NULL makes the guest nobody again. */
void identity_set(const struct bind_request *request);
