/* For the codec: every list in a message is a pointer and a count, whatever its items' type. */
#pragma once

#include <string.h>

struct message_list {
    const void *items;
    size_t count;
};

static inline struct message_list message_list_read(const void *field)
{
    struct message_list list;
    memcpy(&list, field, sizeof(list));
    return list;
}

static inline void message_list_write(void *field, const void *items, size_t count)
{
    struct message_list list = {items, count};
    memcpy(field, &list, sizeof(list));
}
