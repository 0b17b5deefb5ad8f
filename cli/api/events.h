/* Reads a stream of server-sent events, however it is cut into pieces. */
#pragma once

#include "common/core/buffer.h"

/* `id` is empty if the event has none of its own. */
typedef void (*event_fn)(void *context, struct bytes data, const char *id);

/* Starts zeroed but for the callback. */
struct event_parser {
    event_fn on_event;
    void *context;
    struct buffer line;
    struct buffer data;
    struct buffer id;
};

bool event_parser_feed(struct event_parser *parser, struct bytes bytes, struct error *err);

/* Drops any unfinished event, and leaves the parser ready for another stream. */
void event_parser_reset(struct event_parser *parser);

/* Gets the stream at `path`, from after `last_id` unless that is NULL, until the callback sets
 * `*is_over`. A stream that ends before that is ERR_DISCONNECTED. */
bool events_read(const char *path, const char *last_id, event_fn on_event, void *context,
                 const bool *is_over, struct error *err);
