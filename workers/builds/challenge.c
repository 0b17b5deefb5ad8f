#include "challenge.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

#define SPACES " \t"

/* A scheme's name, or a parameter. */
struct item {
    struct bytes word;
    bool is_parameter;
    struct buffer value;
};

/* Returns what follows the value. */
static const char *read_value(const char *text, struct buffer *value)
{
    if (*text != '"') {
        size_t length = strcspn(text, ", ");
        buffer_append(value, BYTES_OF(text, length));
        return text + length;
    }
    for (text++; *text != '\0' && *text != '"'; text++) {
        text += text[0] == '\\' && text[1] != '\0';
        buffer_append(value, BYTES_OF(text, 1));
    }
    return text + (*text == '"');
}

/* Returns what follows the item. */
static const char *read_item(const char *text, struct item *item)
{
    text += strspn(text, "," SPACES);
    item->word = BYTES_OF(text, strcspn(text, "=," SPACES));
    text += item->word.size;
    text += strspn(text, SPACES);
    item->is_parameter = *text == '=';
    buffer_consume(&item->value, item->value.size);
    return item->is_parameter ? read_value(text + 1 + strspn(text + 1, SPACES), &item->value)
                              : text;
}

static bool is_named(const struct item *item, const char *name)
{
    return item->word.size == strlen(name) &&
           strncasecmp((const char *)item->word.data, name, item->word.size) == 0;
}

const char *challenge_find(const char *header, const char *scheme)
{
    struct item item = {0};
    bool is_found = false;
    while (!is_found && *header != '\0') {
        header = read_item(header, &item);
        is_found = !item.is_parameter && is_named(&item, scheme);
    }
    buffer_free(&item.value);
    return is_found ? header : NULL;
}

char *challenge_parameter(const char *challenge, const char *name)
{
    struct item item = {0};
    do {
        challenge = read_item(challenge, &item);
    } while (item.is_parameter && !is_named(&item, name));
    AUTO_BUFFER value = item.value;
    return item.is_parameter ? text_copy(buffer_text(&value)) : NULL;
}
