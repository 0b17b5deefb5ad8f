#include "headers.h"

#include <ctype.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

void header_list_add(struct header_list *list, struct bytes name, struct bytes value)
{
    char *lowered = text_of_bytes(name);
    for (char *letter = lowered; *letter != '\0'; letter++) {
        *letter = (char)tolower((unsigned char)*letter);
    }
    list->items = memory_resize(list->items, (list->count + 1) * sizeof(*list->items));
    list->items[list->count++] = (struct http_header){lowered, text_of_bytes(value)};
}

void header_list_free(struct header_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free((char *)list->items[i].name);
        free((char *)list->items[i].value);
    }
    free(list->items);
    *list = (struct header_list){0};
}

const char *header_list_get(const struct header_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i].name, name)) {
            return list->items[i].value;
        }
    }
    return NULL;
}

size_t header_list_count(const struct header_list *list, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        count += text_equal(list->items[i].name, name);
    }
    return count;
}

static bool value_has_token(const char *value, const char *token)
{
    while (*value != '\0') {
        size_t length = strcspn(value, ",");
        struct bytes item = header_trim(BYTES_OF(value, length));
        if (item.size == strlen(token) &&
            strncasecmp((const char *)item.data, token, item.size) == 0) {
            return true;
        }
        value += length + (value[length] == ',');
    }
    return false;
}

bool header_list_has_token(const struct header_list *list, const char *name, const char *token)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i].name, name) && value_has_token(list->items[i].value, token)) {
            return true;
        }
    }
    return false;
}

bool header_is_token(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (!isalnum(byte) && (byte == '\0' || strchr("!#$%&'*+-.^_`|~", byte) == NULL)) {
            return false;
        }
    }
    return text.size > 0;
}

bool header_is_value(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (iscntrl(text.data[i]) && text.data[i] != '\t') {
            return false;
        }
    }
    return true;
}

bool header_is_hop_by_hop(const char *name)
{
    static const char *const names[] = {
        "connection", "content-length", "http2-settings",    "keep-alive", "proxy-connection",
        "te",         "trailer",        "transfer-encoding", "upgrade",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_equal(name, names[i])) {
            return true;
        }
    }
    return false;
}

struct bytes header_trim(struct bytes text)
{
    while (text.size > 0 && isblank(text.data[0])) {
        text = bytes_after(text, 1);
    }
    while (text.size > 0 && isblank(text.data[text.size - 1])) {
        text.size--;
    }
    return text;
}
