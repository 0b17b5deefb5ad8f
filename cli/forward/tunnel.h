/* One local TCP connection, relayed to a port in a sandbox over a port session of its own. */
#pragma once

#include <uv.h>

#include "common/core/loop.h"
#include "common/host/id.h"

/* Accepts the listener's waiting connection, and looks after itself from then on. `sandbox` is
 * borrowed until `done`. */
void tunnel_accept(uv_stream_t *listener, const struct id *sandbox, uint16_t port, done_fn done,
                   void *context);
