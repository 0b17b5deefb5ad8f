/* Reads big-endian fields from hostile bytes. Past the end it gives zeros, and stays `overrun`. */
#pragma once

#include "common/core/buffer.h"

struct cursor {
    struct bytes rest;
    bool overrun;
};

static inline struct bytes cursor_bytes(struct cursor *cursor, size_t size)
{
    if (cursor->overrun || size > cursor->rest.size) {
        *cursor = (struct cursor){.overrun = true};
        return NO_BYTES;
    }
    struct bytes taken = BYTES_OF(cursor->rest.data, size);
    cursor->rest = bytes_after(cursor->rest, size);
    return taken;
}

static inline uint32_t cursor_number(struct cursor *cursor, size_t size)
{
    struct bytes field = cursor_bytes(cursor, size);
    uint32_t number = 0;
    for (size_t i = 0; i < field.size; i++) {
        number = number << 8 | field.data[i];
    }
    return number;
}

/* Bytes that follow their own length. */
static inline struct bytes cursor_vector(struct cursor *cursor, size_t length_size)
{
    return cursor_bytes(cursor, cursor_number(cursor, length_size));
}

/* The way back. */
static inline void buffer_append_number(struct buffer *out, uint32_t number, size_t size)
{
    while (size-- > 0) {
        buffer_append(out, BYTES_OF(&(uint8_t){(uint8_t)(number >> (8 * size))}, 1));
    }
}
