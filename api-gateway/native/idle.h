/* Reads what a native request wants done with an idle sandbox. */
#pragma once

#include "web/request.h"

/* A create's `auto_lifecycle`, or its `idle_timeout` and `idle_action`. The stages live as long as
 * the request. A timeout of 0 is left for the broker's default. */
bool native_read_idle(struct request *request, const json_t *body, struct deadline *deadline,
                      struct idle_policy *idle, struct error *err);

/* A PATCH's `auto_lifecycle`, if it has one. */
bool native_read_idle_change(struct request *request, const json_t *body, struct deadline *deadline,
                             struct idle_policy *idle, struct error *err);
