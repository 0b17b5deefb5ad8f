/* The gateway has three layers:
 *
 *   cluster/   the client of Redis, the broker and the workers, and the rules that all APIs share
 *   web/       routing, requests and JSON
 *   the rest   one folder for each surface, which only translates between the two */
#pragma once

#include "web/router.h"

/* Every surface, ending in NULL. */
extern const struct surface *const gateway_surfaces[];

bool gateway_start(struct error *err);
