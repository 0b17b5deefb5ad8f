#include "log_format.h"

#include "common/core/text.h"
#include "encoding.h"

enum {
    /* A message is cut here, so that a pipe takes the whole line in one piece. */
    LINE_BYTES_MAX = 4000,
    DELETE = 0x7f,
    CONTINUATION_MASK = 0xc0,
    CONTINUATION_BITS = 0x80,
};

static void add_string(struct buffer *line, const char *text)
{
    AUTO_BUFFER valid = {0};
    utf8_repair(bytes_of_text(text), &valid);
    buffer_append_text(line, "\"");
    for (size_t i = 0; i < valid.size; i++) {
        uint8_t byte = valid.data[i];
        if (line->size >= LINE_BYTES_MAX && (byte & CONTINUATION_MASK) != CONTINUATION_BITS) {
            break;
        }
        if (byte < ' ' || byte == DELETE) {
            buffer_printf(line, "\\u%04x", byte);
        } else if (byte == '"' || byte == '\\') {
            buffer_printf(line, "\\%c", byte);
        } else {
            buffer_append(line, BYTES_OF(&byte, 1));
        }
    }
    buffer_append_text(line, "\"");
}

void log_format_json(const struct log_event *event, struct buffer *line)
{
    buffer_printf(line, "{\"time\":\"%s\",\"level\":\"%s\",\"program\":\"%s\"", event->time,
                  event->level, event->program);
    if (!text_is_empty(event->request_id)) {
        buffer_append_text(line, ",\"request_id\":");
        add_string(line, event->request_id);
    }
    buffer_append_text(line, ",\"message\":");
    add_string(line, event->message);
    buffer_append_text(line, "}");
}

bool log_format_choose(const char *name, struct error *err)
{
    if (text_equal(name, "json")) {
        log_set_format(log_format_json);
        return true;
    }
    return text_equal(name, "text") ||
           error_invalid(err, "log_format", "the log format `%s` is not text or json", name);
}
