/* Devices appear and change a moment after the kernel hears of them. */
#pragma once

#include <stdbool.h>

/* Blocks until `is_ready` returns true, or returns false after some seconds. */
bool device_await(bool (*is_ready)(void *context), void *context);
