/* Error codes, from errors.def. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum error_code {
#define ERROR(name, number, ...) ERR_##name = (number),
#include "errors.def"
#undef ERROR
};

struct error_kind {
    enum error_code code;
    int http_status;
    const char *api_code;
    bool retryable;
};

/* Never NULL: a number from a newer release reads as ERR_INTERNAL. */
const struct error_kind *error_kind_of(uint64_t number);
