/* The link to this host's worker, which gives the orders of enum egress_verb. */
#pragma once

#include "common/core/error.h"

/* The newest worker to connect is the one that counts. */
bool control_listen(const char *path, struct error *err);
