#include "events.h"

#include "bulk.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include <string.h>

enum {
    EVENT_MAX = 16 * MIB,
};

static bool field_value(struct bytes line, const char *label, struct bytes *value)
{
    size_t length = strlen(label);
    if (line.size < length || memcmp(line.data, label, length) != 0) {
        return false;
    }
    *value = bytes_after(line, length + (line.size > length && line.data[length] == ' '));
    return true;
}

static void take_line(struct event_parser *parser, struct bytes line)
{
    if (line.size > 0 && line.data[line.size - 1] == '\r') {
        line.size--;
    }
    struct bytes value;
    if (line.size == 0) {
        if (parser->data.size > 0) {
            parser->on_event(parser->context, buffer_bytes(&parser->data),
                             buffer_text(&parser->id));
        }
        buffer_consume(&parser->data, parser->data.size);
        buffer_consume(&parser->id, parser->id.size);
    } else if (field_value(line, "data:", &value)) {
        buffer_append_text(&parser->data, parser->data.size > 0 ? "\n" : "");
        buffer_append(&parser->data, value);
    } else if (field_value(line, "id:", &value)) {
        buffer_consume(&parser->id, parser->id.size);
        buffer_append(&parser->id, value);
    }
}

bool event_parser_feed(struct event_parser *parser, struct bytes bytes, struct error *err)
{
    while (bytes.size > 0) {
        const uint8_t *end = memchr(bytes.data, '\n', bytes.size);
        size_t length = end == NULL ? bytes.size : (size_t)(end - bytes.data);
        if (parser->data.size + parser->line.size + length > EVENT_MAX) {
            return error_set(err, ERR_PROTOCOL, "the server sent an event of over %d bytes",
                             EVENT_MAX);
        }
        buffer_append(&parser->line, BYTES_OF(bytes.data, length));
        if (end == NULL) {
            break;
        }
        take_line(parser, buffer_bytes(&parser->line));
        buffer_consume(&parser->line, parser->line.size);
        bytes = bytes_after(bytes, length + 1);
    }
    return true;
}

void event_parser_reset(struct event_parser *parser)
{
    buffer_free(&parser->line);
    buffer_free(&parser->data);
    buffer_free(&parser->id);
}

bool events_read(const char *path, const char *last_id, event_fn on_event, void *context,
                 const bool *is_over, struct error *err)
{
    AUTO_FREE char *position = last_id == NULL ? NULL : text_format("Last-Event-ID: %s", last_id);
    const char *headers[] = {"Accept: text/event-stream", position, NULL};
    AUTO_BULK *bulk = bulk_open(&(struct request){"GET", path, .headers = headers});
    struct event_parser parser = {.on_event = on_event, .context = context};
    struct bytes bytes = NO_BYTES;
    bool is_sound = true;
    while (is_sound && !*is_over) {
        is_sound = bulk_read(bulk, &bytes, err) &&
                   (bytes.size > 0 || error_set(err, ERR_DISCONNECTED, "the stream broke off")) &&
                   event_parser_feed(&parser, bytes, err);
    }
    event_parser_reset(&parser);
    return is_sound;
}
