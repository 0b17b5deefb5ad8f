#include "buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "memory.h"
#include "text.h"

enum {
    FIRST_CAPACITY = 256,
};

struct bytes bytes_of_text(const char *text)
{
    return BYTES_OF(text, strlen(text));
}

struct bytes bytes_after(struct bytes bytes, size_t count)
{
    assert(count <= bytes.size);
    return count == 0 ? bytes : BYTES_OF(bytes.data + count, bytes.size - count);
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    size_t consumed = buffer->memory == NULL ? 0 : (size_t)(buffer->data - buffer->memory);
    size_t needed = buffer->size + size;
    if (buffer->memory != NULL && consumed + needed <= buffer->capacity) {
        return buffer->data + buffer->size;
    }
    if (consumed > 0) {
        memmove(buffer->memory, buffer->data, buffer->size);
    }
    /* A move must win as much room as it costs, or a nearly full queue would move all the time. */
    if (buffer->memory == NULL || needed > buffer->capacity || consumed < buffer->size) {
        buffer->capacity = MAX(needed + buffer->size, FIRST_CAPACITY);
        buffer->memory = memory_resize(buffer->memory, buffer->capacity);
    }
    buffer->data = buffer->memory;
    return buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, struct bytes bytes)
{
    if (bytes.size > 0) {
        memcpy(buffer_reserve(buffer, bytes.size), bytes.data, bytes.size);
        buffer->size += bytes.size;
    }
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, bytes_of_text(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    buffer_append_text(buffer, text);
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    buffer->size -= size;
    buffer->data = buffer->size == 0 ? buffer->memory : buffer->data + size;
}

struct bytes buffer_bytes(const struct buffer *buffer)
{
    return BYTES_OF(buffer->data, buffer->size);
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
