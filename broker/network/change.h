/* The step with which an update replaces a sandbox's policy. */
#pragma once

#include "operations.h"

/* Stores the operation's policy, if it has one, and has it delivered. Fails with ERR_BUSY until the
 * host enforces it, when the driver is called again. After ERR_TIMEOUT the delivery goes on, and
 * after any other failure the sandbox has its old policy. Each call carries on from the last. */
bool network_change(struct sandbox *sandbox, struct operation *operation, struct error *err);
