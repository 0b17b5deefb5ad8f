/* The answer of /v1/status as text, for `warren status` and `warren top`. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void status_print(const json_t *status, FILE *out);
