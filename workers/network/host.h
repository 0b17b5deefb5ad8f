/* Whether this host can give its sandboxes a network. */
#pragma once

#include "common/core/error.h"

/* Tries it, sets vmm_host.nic, and logs what is missing. A host without one is no failure. */
bool network_setup(struct error *err);

/* Why it cannot, with the remedy, or NULL. */
const char *network_problem(void);
