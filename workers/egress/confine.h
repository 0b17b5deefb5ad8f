/* What the daemon gives up before it reads a byte from a guest. */
#pragma once

#include "common/core/error.h"

/* Comes before the loop is made. A newer libuv would give it a ring, and no filter sees the calls
 * that are made through one. */
bool confine_forbid_io_uring(void);

/* Root becomes `user`. Anyone loses all capabilities, and every way to gain one. */
bool confine_privileges(const char *user, struct error *err);

/* From here on it can use IP sockets and the descriptors that it is sent, and read files that its
 * user may. It cannot create or open a file for writing, dial a Unix socket, or start a process. */
bool confine_system_calls(struct error *err);
