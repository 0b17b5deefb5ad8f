#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Whether one of this host's interfaces has the address now. If they cannot be listed, it does. Any
 * thread may ask. */
bool address_is_own(const struct sockaddr *address);
