/* Limits how fast a connection is read, and how much it buffers. */
#pragma once

#include <stddef.h>

struct http_meter {
    /* How many bytes may be read now. After 0, none are until the connection is resumed. */
    size_t (*allowance)(void *context);
    void (*charge)(void *context, size_t size);
    /* How much an HTTP/2 stream may have buffered, each way: at least 64 KiB. */
    size_t (*window)(void *context);
    void *context;
};
