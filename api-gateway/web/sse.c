#include "sse.h"

#include <inttypes.h>
#include <string.h>

#include "common/core/text.h"
#include "json.h"

enum {
    KEEP_ALIVE_MS = 15000,
};

bool sse_is_wanted(const struct request *request)
{
    const char *accept = request_header(request, "accept");
    return accept != NULL && strcasestr(accept, "text/event-stream") != NULL;
}

bool sse_last_event_id(const struct request *request, uint64_t *id, struct error *err)
{
    const char *text = request_header(request, "last-event-id");
    return text_is_empty(text) || text_to_number(text, INT64_MAX, id) ||
           error_invalid(err, "Last-Event-ID", "Last-Event-ID must be the id of an event");
}

static void keep_alive(void *context)
{
    struct request *request = context;
    http_write(request->exchange, bytes_of_text(": keep-alive\n\n"));
}

void sse_start(struct request *request, int status)
{
    http_add_header(request->exchange, "content-type", "text/event-stream");
    http_add_header(request->exchange, "cache-control", "no-cache");
    http_add_header(request->exchange, "x-accel-buffering", "no"); /* for nginx in front */
    http_start(request->exchange, status, HTTP_STREAMED);
    timer_repeat(request_timer(request, keep_alive, request), KEEP_ALIVE_MS);
}

bool sse_send(struct request *request, const char *name, uint64_t id, struct bytes data)
{
    static struct buffer event; /* reused, as output streams through here */
    buffer_consume(&event, event.size);
    buffer_printf(&event, "event: %s\n", name);
    if (id != SSE_NO_ID) {
        buffer_printf(&event, "id: %" PRIu64 "\n", id);
    }
    buffer_append_text(&event, "data: ");
    buffer_append(&event, data);
    buffer_append_text(&event, "\n\n");
    return http_write(request->exchange, buffer_bytes(&event));
}

bool sse_send_json(struct request *request, const char *name, uint64_t id, json_t *data)
{
    AUTO_BUFFER text = {0};
    json_auto_t *kept = data; /* `name` may point into it */
    json_write(json_incref(kept), &text);
    return sse_send(request, name, id, buffer_bytes(&text));
}
