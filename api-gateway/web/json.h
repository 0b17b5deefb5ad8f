/* Makes and writes JSON. Each json_of_* returns a new reference, for json_pack's "o". */
#pragma once

#include <jansson.h>

#include "common/core/buffer.h"
#include "schemas/messages.h"

/* For any text from a guest, a URL or an error, none of which need be UTF-8. NULL counts as "". */
json_t *json_of_text(const char *text);

/* Likewise, but null for empty text. */
json_t *json_of_text_or_null(const char *text);

json_t *json_of_number(uint64_t number);

/* RFC 3339, or null for 0. */
json_t *json_of_time(uint64_t unix_ms);

json_t *json_of_base64(struct bytes bytes);

/* An object of strings. */
json_t *json_of_variables(const struct variable_list *variables);

/* The last part of a guest's path. */
json_t *json_of_file_name(const char *path);

/* Appends the value on one line, and takes the reference. */
void json_write(json_t *value, struct buffer *out);

/* An upper bound on what parsing the text would build, found without building it. */
size_t json_count_values(struct bytes text);
