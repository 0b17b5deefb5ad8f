/* The one error convention.
 *
 * A function that can fail takes a `struct error *` last, and on failure fills it and returns
 * false or NULL. An asynchronous one completes exactly once, never from inside the call that began
 * it, and gives its callback a borrowed `const struct error *` that is NULL on success.
 * Callers add context on the way up, and the top logs or answers once. */
#pragma once

#include <stdbool.h>

#include "schemas/errors.h"
#include "schemas/sizes.h"

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

struct error {
    enum error_code code;
    char message[ERROR_MESSAGE_MAX + 1]; /* for people: what failed, on what, and why */
    char detail[ERROR_DETAIL_MAX + 1];   /* for programs: see errors.def */
};

/* Each of these returns false, for `return error_set(...)`. */

PRINTF_LIKE(3) bool error_set(struct error *err, enum error_code code, const char *format, ...);

/* Appends the text of `errno_value`, and picks the code that fits it. */
PRINTF_LIKE(3) bool error_system(struct error *err, int errno_value, const char *format, ...);

/* Puts "context: " before the message. */
PRINTF_LIKE(2) bool error_wrap(struct error *err, const char *format, ...);

bool error_detail(struct error *err, const char *detail);

/* ERR_INVALID, with `field` as its detail. */
PRINTF_LIKE(3) bool error_invalid(struct error *err, const char *field, const char *format, ...);

/* Whether the request may or may not have taken effect. */
bool error_outcome_unknown(const struct error *err);
