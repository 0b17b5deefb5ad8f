/* The ports that have been opened or closed by request, which Redis keeps beside their sandbox. */
#pragma once

#include "schemas/messages.h"

/* Completes with a `struct port_exposure`, or ERR_NOT_FOUND. */
void exposure_get(const char *sandbox_id, uint16_t port, reply_fn done, void *context);

/* Completes with a `struct port_exposures`, in order of port. */
void exposure_list(const char *sandbox_id, reply_fn done, void *context);

/* Stores the exposure, and completes with a `struct port_exposure`. A repeat of `change_id` (which
 * may be "") changes nothing, and completes with what it stored the first time. */
void exposure_put(const char *sandbox_id, const struct port_exposure *exposure,
                  const char *change_id, reply_fn done, void *context);
