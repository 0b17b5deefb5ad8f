/* Parts that wait, encoded, until the loop can send them. Any thread may fill one. */
#pragma once

#include "common/stream/stream.h"

/* Starts zeroed. */
struct outbox {
    struct buffer parts;
};

void outbox_add(struct outbox *outbox, enum part_kind kind, const struct message_type *type,
                const void *message);

/* Takes the oldest part, whose bytes last until the outbox is next added to. It is not decoded. */
bool outbox_take(struct outbox *outbox, struct part *part);

/* Sends them all, and so empties it. */
void outbox_send(struct outbox *outbox, struct stream *stream);

size_t outbox_size(const struct outbox *outbox);
void outbox_free(struct outbox *outbox);
