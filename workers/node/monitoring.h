/* The worker's metrics and probes. */
#pragma once

#include "common/core/error.h"

bool monitoring_start(struct error *err);
