/* Limits how fast a connection is read. */
#pragma once

#include <stddef.h>

struct http_meter {
    /* How many bytes may be read now. After 0, none are until the connection is resumed. */
    size_t (*allowance)(void *context);
    void (*charge)(void *context, size_t size);
    void *context;
};
