/* Links of bytes from gateways to workers, over NNG's streams, for a mux to run on. */
#pragma once

#include "common/stream/wire.h"

/* Connects to the worker of that name, in the background. Writes wait for that, and a failure
 * breaks the wire. */
struct wire *link_dial(const char *address, const char *node);

/* Listens for the rest of the process's life. Each new wire belongs to `on_link`. */
bool link_listen(const char *address, void (*on_link)(struct wire *wire), struct error *err);
