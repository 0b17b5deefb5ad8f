#pragma once

#include "common/core/error.h"

/* Opens the virtio serial port, and gives the channel a link whenever a worker is there. */
bool serial_serve(struct error *err);
