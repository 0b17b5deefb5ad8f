#pragma once

#include "common/core/error.h"

/* Listens, and gives the channel each connection from the host. */
bool vsock_serve(struct error *err);
