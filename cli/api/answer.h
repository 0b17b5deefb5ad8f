/* Reading the server's JSON. A missing or mistyped field reads as empty. */
#pragma once

#include <jansson.h>

#include "common/core/buffer.h"

/* NULL unless it is a JSON object. */
json_t *answer_parse(struct bytes json);

/* Borrowed, and never NULL. */
const char *answer_text(const json_t *object, const char *key);
int64_t answer_number(const json_t *object, const char *key);
bool answer_is(const json_t *object, const char *key, const char *text);

/* Appends an array's strings, with a separator before each unless `out` is still empty. */
void answer_join(const json_t *object, const char *key, const char *separator, struct buffer *out);

/* Each of these fills `err` and returns false. */

/* From `{code, message, retryable, details}`. */
bool answer_failure(const json_t *envelope, struct error *err);

/* From a response whose status is not a success. */
bool answer_refusal(long status, struct bytes body, struct error *err);

/* From an operation that has ended without success. */
bool answer_operation_failure(const json_t *operation, struct error *err);
