/* NUL-terminated text. A returned `char *` is the caller's to free(). */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#include "buffer.h"

char *text_copy(const char *text);
char *text_of_bytes(struct bytes bytes);
PRINTF_LIKE(1) char *text_format(const char *format, ...);
__attribute__((format(printf, 1, 0))) char *text_vformat(const char *format, va_list arguments);

/* Copies what fits into `capacity` bytes, with its NUL. */
void text_store(char *destination, size_t capacity, const char *text);

/* In these three, NULL counts as "". */
bool text_is_empty(const char *text);
bool text_equal(const char *left, const char *right);
/* What follows `prefix`, or NULL if the text does not begin with it. */
const char *text_after(const char *text, const char *prefix);

/* Decimal digits and nothing else, up to `max`. */
bool text_to_number(const char *text, uint64_t max, uint64_t *number);

/* A positive decimal and a unit (s, m, h or d), such as "1.5m", rounded up to milliseconds. */
bool text_to_duration(const char *text, uint64_t *milliseconds);

/* `choices` ends in NULL. */
bool text_is_one_of(const char *text, const char *const *choices);
