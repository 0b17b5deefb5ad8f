/* The way in for gateways' streams. */
#pragma once

#include "common/core/error.h"

bool relay_listen(const char *address, struct error *err);
