#pragma once

#include "common/core/error.h"

/* Sets up what a distribution's init would: kernel settings, resource limits and the loopback. */
bool tuning_apply(struct error *err);
