#include "json.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/text.h"
#include "common/host/encoding.h"

json_t *json_of_text(const char *text)
{
    json_t *value = json_string(text == NULL ? "" : text);
    if (value != NULL) {
        return value;
    }
    AUTO_BUFFER repaired = {0};
    utf8_repair(bytes_of_text(text), &repaired);
    return json_string(buffer_text(&repaired));
}

json_t *json_of_text_or_null(const char *text)
{
    return text_is_empty(text) ? json_null() : json_of_text(text);
}

json_t *json_of_number(uint64_t number)
{
    return json_integer((json_int_t)MIN(number, INT64_MAX));
}

json_t *json_of_time(uint64_t unix_ms)
{
    if (unix_ms == 0) {
        return json_null();
    }
    struct timestamp timestamp = clock_format(unix_ms);
    return json_string(timestamp.text);
}

json_t *json_of_base64(struct bytes bytes)
{
    AUTO_BUFFER text = {0};
    base64_encode(bytes, &text);
    return json_string_nocheck(buffer_text(&text));
}

json_t *json_of_variables(const struct variable_list *variables)
{
    json_t *object = json_object();
    for (size_t i = 0; i < variables->count; i++) {
        json_auto_t *name = json_of_text(variables->items[i].name);
        json_object_set_new(object, json_string_value(name),
                            json_of_text(variables->items[i].value));
    }
    return object;
}

json_t *json_of_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return json_of_text(slash == NULL || slash[1] == '\0' ? path : slash + 1);
}

static int append(const char *text, size_t size, void *out)
{
    buffer_append(out, BYTES_OF(text, size));
    return 0;
}

void json_write(json_t *value, struct buffer *out)
{
    assert(value != NULL);
    json_dump_callback(value, append, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

/* Takes the rest of a string, up to and including its closing quote. */
static const uint8_t *skip_string(const uint8_t *at, const uint8_t *end)
{
    for (const uint8_t *quote = NULL; (quote = memchr(at, '"', (size_t)(end - at))) != NULL;) {
        const uint8_t *escapes = quote;
        while (escapes > at && escapes[-1] == '\\') {
            escapes--;
        }
        at = quote + 1;
        if ((quote - escapes) % 2 == 0) {
            return at;
        }
    }
    return end;
}

size_t json_count_values(struct bytes text)
{
    size_t count = 1;
    for (size_t at = 0; at < text.size;) {
        uint8_t byte = text.data[at++];
        if (byte == '"') {
            at = (size_t)(skip_string(text.data + at, text.data + text.size) - text.data);
        } else if (byte == ',' || byte == '[' || byte == '{') {
            count++;
        }
    }
    return count;
}
