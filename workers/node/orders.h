/* The way in for the broker's orders. */
#pragma once

#include "common/core/error.h"

bool orders_listen(const char *address, struct error *err);
