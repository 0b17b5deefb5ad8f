#include "fields.h"

#include <inttypes.h>
#include <string.h>

#include "common/core/text.h"
#include "common/host/encoding.h"
#include "common/host/spelling.h"

/* Sets `*value`, to NULL if the field is absent. Fails if a parent is not an object. */
static bool find(const json_t *object, const char *path, json_t **value, struct error *err)
{
    const char *key = path;
    for (;;) {
        size_t length = strcspn(key, ".");
        *value = json_object_getn(object, key, length);
        if (json_is_null(*value)) {
            *value = NULL;
        }
        if (*value == NULL || key[length] == '\0') {
            return true;
        }
        if (!json_is_object(*value)) {
            AUTO_FREE char *parent = text_of_bytes(BYTES_OF(path, (size_t)(key - path) + length));
            return error_invalid(err, parent, "%s must be an object", parent);
        }
        object = *value;
        key += length + 1;
    }
}

static bool find_typed(const json_t *object, const char *path, json_type type, const char *what,
                       json_t **value, struct error *err)
{
    json_t *found = NULL;
    if (!find(object, path, &found, err)) {
        return false;
    }
    if (found == NULL) {
        return true;
    }
    if (json_typeof(found) != type) {
        return error_invalid(err, path, "%s must be %s", path, what);
    }
    *value = found;
    return true;
}

static bool check_no_nul(const json_t *string, const char *path, struct error *err)
{
    return strlen(json_string_value(string)) == json_string_length(string) ||
           error_invalid(err, path, "%s holds a NUL character", path);
}

json_t *field_get(const json_t *object, const char *path)
{
    json_t *value = NULL;
    struct error ignored;
    return find(object, path, &value, &ignored) ? value : NULL;
}

bool field_require(const json_t *object, const char *path, struct error *err)
{
    json_t *value = NULL;
    return find(object, path, &value, err) &&
           (value != NULL || error_invalid(err, path, "%s is required", path));
}

bool field_text(const json_t *object, const char *path, const char **text, struct error *err)
{
    json_t *value = NULL;
    if (!find_typed(object, path, JSON_STRING, "a string", &value, err)) {
        return false;
    }
    if (value == NULL) {
        return true;
    }
    *text = json_string_value(value);
    return check_no_nul(value, path, err);
}

bool field_bool(const json_t *object, const char *path, bool *flag, struct error *err)
{
    json_t *value = NULL;
    if (!find(object, path, &value, err)) {
        return false;
    }
    if (value == NULL) {
        return true;
    }
    *flag = json_is_true(value);
    return json_is_boolean(value) || error_invalid(err, path, "%s must be true or false", path);
}

bool field_number(const json_t *object, const char *path, uint64_t min, uint64_t max,
                  uint64_t *number, struct error *err)
{
    json_t *value = NULL;
    if (!find(object, path, &value, err)) {
        return false;
    }
    if (value == NULL) {
        return true;
    }
    json_int_t integer = json_is_integer(value) ? json_integer_value(value) : -1;
    if (integer < 0 || (uint64_t)integer < min || (uint64_t)integer > max) {
        return error_invalid(err, path, "%s must be a whole number from %" PRIu64 " to %" PRIu64,
                             path, min, max);
    }
    *number = (uint64_t)integer;
    return true;
}

bool field_object(const json_t *object, const char *path, json_t **value, struct error *err)
{
    return find_typed(object, path, JSON_OBJECT, "an object", value, err);
}

bool field_array(const json_t *object, const char *path, json_t **value, struct error *err)
{
    return find_typed(object, path, JSON_ARRAY, "an array", value, err);
}

/* Errors have `path` as their detail, or else the field. */
static bool check_known(const json_t *fields, const char *what, const char *path,
                        const char *const *known, struct error *err)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)fields, key, value) {
        if (json_is_null(value) || text_is_one_of(key, known)) {
            continue;
        }
        struct spelling spelling = {.typed = key};
        for (const char *const *name = known; *name != NULL; name++) {
            spelling_offer(&spelling, *name);
        }
        const char *field = path == NULL ? key : path;
        return spelling.nearest == NULL
                   ? error_invalid(err, field, "%s has no field '%.64s'", what, key)
                   : error_invalid(err, field, "%s has no field '%.64s': did you mean '%s'?", what,
                                   key, spelling.nearest);
    }
    return true;
}

bool field_only(const json_t *object, const char *path, const char *const *known, struct error *err)
{
    if (path == NULL) {
        return check_known(object, "the body", NULL, known, err);
    }
    json_t *fields = NULL;
    return field_object(object, path, &fields, err) && check_known(fields, path, path, known, err);
}

bool field_only_in(const json_t *object, const char *what, const char *const *known,
                   struct error *err)
{
    return json_is_object(object) ? check_known(object, what, NULL, known, err)
                                  : error_set(err, ERR_INVALID, "%s must be an object", what);
}

bool field_duration(const json_t *object, const char *path, uint64_t *milliseconds,
                    struct error *err)
{
    static const char what[] = "a positive duration such as \"30s\", \"1.5m\", \"2h\" or \"1d\"";
    json_t *value = NULL;
    if (!find_typed(object, path, JSON_STRING, what, &value, err)) {
        return false;
    }
    return value == NULL || (check_no_nul(value, path, err) &&
                             (text_to_duration(json_string_value(value), milliseconds) ||
                              error_invalid(err, path, "%s must be %s", path, what)));
}

bool field_base64(const json_t *object, const char *path, struct buffer *out, struct error *err)
{
    const char *text = "";
    return field_text(object, path, &text, err) &&
           (base64_decode(bytes_of_text(text), out) ||
            error_invalid(err, path, "%s must be standard base64, with padding", path));
}

bool field_texts(struct request *request, const json_t *object, const char *path,
                 struct texts *texts, struct error *err)
{
    json_t *array = NULL;
    if (!find_typed(object, path, JSON_ARRAY, "an array of strings", &array, err)) {
        return false;
    }
    if (array == NULL) {
        return true;
    }
    size_t count = json_array_size(array);
    const char **items = request_keep(request, NEW_ARRAY(const char *, count + 1));
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(array, i);
        if (!json_is_string(item)) {
            return error_invalid(err, path, "%s[%zu] must be a string", path, i);
        }
        if (!check_no_nul(item, path, err)) {
            return false;
        }
        items[i] = json_string_value(item);
    }
    *texts = (struct texts){.items = items, .count = count};
    return true;
}

bool field_variables(struct request *request, const json_t *object, const char *path,
                     struct variable_list *variables, struct error *err)
{
    json_t *map = NULL;
    if (!find_typed(object, path, JSON_OBJECT, "an object of strings", &map, err)) {
        return false;
    }
    if (json_object_size(map) == 0) {
        return true;
    }
    struct variable *items =
        request_keep(request, NEW_ARRAY(struct variable, json_object_size(map)));
    size_t count = 0;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(map, name, value) {
        if (!json_is_string(value)) {
            return error_invalid(err, path, "%s.%.128s must be a string", path, name);
        }
        if (!check_no_nul(value, path, err)) {
            return false;
        }
        items[count++] = (struct variable){.name = name, .value = json_string_value(value)};
    }
    *variables = (struct variable_list){.items = items, .count = count};
    return true;
}

bool field_object_text(struct request *request, const json_t *object, const char *path,
                       const char **text, struct error *err)
{
    json_t *value = NULL;
    if (!field_object(object, path, &value, err)) {
        return false;
    }
    if (value != NULL) {
        *text = request_keep(request, json_dumps(value, JSON_COMPACT));
    }
    return true;
}
