#include "pattern.h"

#include <assert.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"

static const char rest_mark[] = "...}";

static bool same(struct bytes left, struct bytes right)
{
    return left.size == right.size && memcmp(left.data, right.data, left.size) == 0;
}

/* Takes the slash at the front, and the segment after it. */
static struct bytes take_segment(const char **text)
{
    const char *start = *text + 1;
    *text = strchrnul(start, '/');
    return BYTES_OF(start, (size_t)(*text - start));
}

/* Cuts the last colon and what follows it off the segment, if there is one. */
static bool take_verb(struct bytes *segment, struct bytes *verb)
{
    const uint8_t *colon = memrchr(segment->data, ':', segment->size);
    if (colon == NULL) {
        return false;
    }
    *verb = bytes_after(*segment, (size_t)(colon - segment->data));
    segment->size -= verb->size;
    return true;
}

static void add_parameter(struct path_parameters *parameters, const char *braced,
                          struct bytes encoded, bool is_rest)
{
    assert(parameters->count < PATH_PARAMETERS_MAX);
    parameters->items[parameters->count++] = (struct path_parameter){
        .name = BYTES_OF(braced + 1, strcspn(braced + 1, ".}")),
        .encoded = encoded,
        .is_rest = is_rest,
    };
}

static bool is_rest_segment(const char *segment)
{
    return segment[0] == '{' && text_equal(segment + strcspn(segment, "./"), rest_mark);
}

enum pattern_fit pattern_match(const char *pattern, const char *path,
                               struct path_parameters *parameters)
{
    enum pattern_fit fit = PATTERN_MATCHES;
    parameters->count = 0;
    while (*pattern == '/' && *path == '/') {
        if (is_rest_segment(pattern + 1)) {
            add_parameter(parameters, pattern + 1, bytes_of_text(path + 1), true);
            return fit;
        }
        struct bytes expected = take_segment(&pattern);
        struct bytes actual = take_segment(&path);
        struct bytes expected_verb;
        struct bytes actual_verb;
        if (take_verb(&expected, &expected_verb)) {
            if (!take_verb(&actual, &actual_verb)) {
                return PATTERN_DIFFERS;
            }
            fit = same(expected_verb, actual_verb) ? fit : PATTERN_OTHER_VERB;
        }
        if (expected.size > 0 && expected.data[0] == '{' && actual.size > 0) {
            add_parameter(parameters, (const char *)expected.data, actual, false);
        } else if (!same(expected, actual)) {
            return PATTERN_DIFFERS;
        }
    }
    return *pattern == '\0' && *path == '\0' ? fit : PATTERN_DIFFERS;
}

bool pattern_decode(struct path_parameters *parameters, struct error *err)
{
    for (size_t i = 0; i < parameters->count; i++) {
        struct path_parameter *parameter = &parameters->items[i];
        parameter->value = parameter->is_rest ? text_of_bytes(parameter->encoded)
                                              : url_decode(parameter->encoded, false);
        if (parameter->value == NULL) {
            return error_set(err, ERR_INVALID, "the path holds a malformed percent-escape");
        }
    }
    return true;
}

const char *pattern_value(const struct path_parameters *parameters, const char *name)
{
    for (size_t i = 0; i < parameters->count; i++) {
        if (same(parameters->items[i].name, bytes_of_text(name))) {
            return parameters->items[i].value;
        }
    }
    return NULL;
}

void pattern_free(struct path_parameters *parameters)
{
    for (size_t i = 0; i < parameters->count; i++) {
        free(parameters->items[i].value);
    }
    parameters->count = 0;
}
