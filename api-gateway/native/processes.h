#pragma once

#include "web/request.h"

/* The path's {process_id}, or NULL if it cannot be one. */
const char *native_process_id(const struct request *request, struct error *err);
