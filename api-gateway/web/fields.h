/* Reads fields of a JSON request, with errors that name the field.
 *
 * `path` is a key, or keys joined by dots, such as "resources.vcpu". A field that is absent or null
 * leaves the result alone, so set the default first. Text is borrowed from the JSON, and never
 * holds a NUL. Lists live as long as the request. */
#pragma once

#include "request.h"

/* The field, or NULL if it is absent or null. */
json_t *field_get(const json_t *object, const char *path);

bool field_require(const json_t *object, const char *path, struct error *err);

bool field_text(const json_t *object, const char *path, const char **text, struct error *err);
bool field_bool(const json_t *object, const char *path, bool *flag, struct error *err);
bool field_number(const json_t *object, const char *path, uint64_t min, uint64_t max,
                  uint64_t *number, struct error *err);
bool field_object(const json_t *object, const char *path, json_t **value, struct error *err);
bool field_array(const json_t *object, const char *path, json_t **value, struct error *err);

/* For an object where an unknown field could be a restriction, and so must not be ignored. `known`
 * ends in NULL, and `path` is NULL for `object` itself. */
bool field_only(const json_t *object, const char *path, const char *const *known,
                struct error *err);

/* The same for a value that has no path, and must be an object. `what` is such as "a rule". */
bool field_only_in(const json_t *object, const char *what, const char *const *known,
                   struct error *err);

/* Text such as "30s" or "1.5m". */
bool field_duration(const json_t *object, const char *path, uint64_t *milliseconds,
                    struct error *err);

/* Appends the decoded bytes. */
bool field_base64(const json_t *object, const char *path, struct buffer *out, struct error *err);

/* An array of strings. */
bool field_texts(struct request *request, const json_t *object, const char *path,
                 struct texts *texts, struct error *err);

/* An object of strings. */
bool field_variables(struct request *request, const json_t *object, const char *path,
                     struct variable_list *variables, struct error *err);

/* An object, written out again as JSON text. */
bool field_object_text(struct request *request, const json_t *object, const char *path,
                       const char **text, struct error *err);
