/* The stock template that workers build only once somebody wants it. */
#pragma once

#include "schemas/messages.h"

/* Notes a use of that reference, and fails with ERR_NOT_READY if it names this template and no host
 * has built it yet. */
bool stock_require(const char *reference, struct error *err);

/* The name that workers should build now, or NULL. */
const char *stock_wanted(void);
