#include "url.h"

#include <ctype.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    ESCAPE_LENGTH = sizeof("%00") - 1,
    HEXADECIMAL = 16,
    PARAMETERS_MAX = 512,
};

/* The byte that the escape at the front stands for, or NUL if it is malformed. */
static char read_escape(struct bytes text)
{
    if (text.size < ESCAPE_LENGTH || !isxdigit(text.data[1]) || !isxdigit(text.data[2])) {
        return '\0';
    }
    const char digits[] = {(char)text.data[1], (char)text.data[2], '\0'};
    return (char)strtoul(digits, NULL, HEXADECIMAL);
}

char *url_decode(struct bytes encoded, bool plus_is_space)
{
    AUTO_FREE char *decoded = NEW_ARRAY(char, encoded.size + 1);
    for (size_t size = 0; encoded.size > 0; size++) {
        char next = (char)encoded.data[0];
        size_t length = 1;
        if (next == '%') {
            next = read_escape(encoded);
            length = ESCAPE_LENGTH;
        } else if (next == '+' && plus_is_space) {
            next = ' ';
        }
        if (next == '\0') {
            return NULL;
        }
        decoded[size] = next;
        encoded = bytes_after(encoded, length);
    }
    return TAKE(decoded);
}

char *url_encode(const char *text)
{
    AUTO_BUFFER encoded = {0};
    for (; *text != '\0'; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text) != NULL) {
            buffer_append(&encoded, BYTES_OF(text, 1));
        } else {
            buffer_printf(&encoded, "%%%02X", (unsigned char)*text);
        }
    }
    return text_copy(buffer_text(&encoded));
}

static bool add_parameter(struct url_query *query, const char *pair, size_t size, struct error *err)
{
    if (query->count == PARAMETERS_MAX) {
        return error_set(err, ERR_INVALID, "the query has more than %d parameters", PARAMETERS_MAX);
    }
    size_t name_size = strcspn(pair, "=&");
    size_t value_start = name_size < size ? name_size + 1 : size;
    AUTO_FREE char *name = url_decode(BYTES_OF(pair, name_size), true);
    AUTO_FREE char *value = url_decode(bytes_after(BYTES_OF(pair, size), value_start), true);
    if (name == NULL || value == NULL) {
        return error_set(err, ERR_INVALID, "the query has a malformed percent escape, or a NUL");
    }
    query->parameters =
        memory_resize(query->parameters, (query->count + 1) * sizeof(*query->parameters));
    query->parameters[query->count++] = (struct url_parameter){TAKE(name), TAKE(value)};
    return true;
}

bool url_query_parse(const char *encoded, struct url_query *query, struct error *err)
{
    while (*encoded != '\0') {
        size_t size = strcspn(encoded, "&");
        if (size > 0 && !add_parameter(query, encoded, size, err)) {
            url_query_free(query);
            return false;
        }
        encoded += size + (encoded[size] == '&');
    }
    return true;
}

const char *url_query_get(const struct url_query *query, const char *name)
{
    for (size_t i = 0; i < query->count; i++) {
        if (text_equal(query->parameters[i].name, name)) {
            return query->parameters[i].value;
        }
    }
    return NULL;
}

void url_query_free(struct url_query *query)
{
    for (size_t i = 0; i < query->count; i++) {
        free(query->parameters[i].name);
        free(query->parameters[i].value);
    }
    free(query->parameters);
    *query = (struct url_query){0};
}
