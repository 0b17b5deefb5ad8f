#include "writer.h"

#include <stdio.h>

void http_append_header(struct buffer *out, const char *name, const char *value)
{
    buffer_append_text(out, name);
    buffer_append_text(out, ": ");
    buffer_append_text(out, value);
    buffer_append_text(out, "\r\n");
}

void http_append_chunk(struct buffer *out, struct bytes bytes)
{
    char size[sizeof("ffffffffffffffff\r\n")];
    snprintf(size, sizeof(size), "%zx\r\n", bytes.size);
    buffer_append_text(out, size);
    buffer_append(out, bytes);
    buffer_append_text(out, "\r\n");
}

void http_append_last_chunk(struct buffer *out, const struct header_list *trailers)
{
    buffer_append_text(out, "0\r\n");
    for (size_t i = 0; i < trailers->count; i++) {
        http_append_header(out, trailers->items[i].name, trailers->items[i].value);
    }
    buffer_append_text(out, "\r\n");
}
