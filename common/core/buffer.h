/* Borrowed bytes, and a growing queue of owned ones. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "error.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};

#define BYTES_OF(pointer, length) ((struct bytes){(const uint8_t *)(pointer), length})
#define NO_BYTES BYTES_OF(NULL, 0)

struct bytes bytes_of_text(const char *text);

/* What follows the first `count` bytes. */
struct bytes bytes_after(struct bytes bytes, size_t count);

/* Starts zeroed. Its user bounds its size. */
struct buffer {
    uint8_t *data; /* the first byte not yet consumed */
    size_t size;
    uint8_t *memory;
    size_t capacity;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free))) struct buffer

void buffer_append(struct buffer *buffer, struct bytes bytes);
void buffer_append_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Room for `size` more bytes. Write there, then add what was written to buffer->size. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);

/* Drops bytes from the front, and keeps the memory. */
void buffer_consume(struct buffer *buffer, size_t size);

/* These two views last until the buffer next changes. */
struct bytes buffer_bytes(const struct buffer *buffer);
const char *buffer_text(struct buffer *buffer);

/* Leaves the buffer empty and usable. */
void buffer_free(struct buffer *buffer);
