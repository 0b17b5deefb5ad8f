/* The host's end of Firecracker's vsock, which is a Unix socket. */
#pragma once

#include "common/stream/wire.h"

#define VSOCK_SOCKET_FILE "vsock.sock"

/* A wire to the agent, through VSOCK_SOCKET_FILE in `folder`. It takes no bytes until the guest has
 * accepted, and keeps dialling until then: the owner decides how long that may take. */
struct wire *vsock_dial(const char *folder, struct error *err);
