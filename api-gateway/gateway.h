/* The gateway has three layers:
 *
 *   cluster/   the client of Redis, the broker and the workers, and the rules that all APIs share
 *   web/       routing, requests and JSON
 *   the rest   the surfaces, which only translate between the two, and parts that they share */
#pragma once

#include "web/router.h"

/* Every surface, ending in NULL. */
extern const struct surface *const gateway_surfaces[];

bool gateway_start(struct error *err);
