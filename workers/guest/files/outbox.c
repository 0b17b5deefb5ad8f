#include "outbox.h"

#include <string.h>

struct heading {
    enum part_kind kind;
    uint32_t size;
};

void outbox_add(struct outbox *outbox, enum part_kind kind, const struct message_type *type,
                const void *message)
{
    struct heading heading = {.kind = kind};
    size_t start = outbox->parts.size;
    buffer_append(&outbox->parts, BYTES_OF(&heading, sizeof(heading)));
    message_encode(type, message, &outbox->parts);
    heading.size = (uint32_t)(outbox->parts.size - start - sizeof(heading));
    memcpy(outbox->parts.data + start, &heading, sizeof(heading));
}

bool outbox_take(struct outbox *outbox, struct part *part)
{
    if (outbox->parts.size == 0) {
        return false;
    }
    struct heading heading;
    memcpy(&heading, outbox->parts.data, sizeof(heading));
    *part = (struct part){
        .kind = heading.kind,
        .bytes = BYTES_OF(outbox->parts.data + sizeof(heading), heading.size),
    };
    buffer_consume(&outbox->parts, sizeof(heading) + heading.size);
    return true;
}

void outbox_send(struct outbox *outbox, struct stream *stream)
{
    struct part part;
    while (outbox_take(outbox, &part)) {
        stream_send(stream, part.kind, part.bytes);
    }
}

size_t outbox_size(const struct outbox *outbox)
{
    return outbox->parts.size;
}

void outbox_free(struct outbox *outbox)
{
    buffer_free(&outbox->parts);
}
