/* Unix sockets in a folder whose path may be longer than a socket's address. Each function
 * returns a descriptor that does not block, or -1. */
#pragma once

#include "common/core/error.h"

int socket_listen(const char *folder, const char *name, struct error *err);

/* Succeeds at once if there is a listener, even one that has not yet accepted. */
int socket_connect(const char *folder, const char *name, struct error *err);
