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

/* Reused, as output streams through here. */
static struct buffer event;

struct buffer *sse_begin_event(const char *name, uint64_t id)
{
    buffer_consume(&event, event.size);
    if (id == SSE_NO_ID) {
        buffer_printf(&event, "event: %s\ndata: ", name);
    } else {
        buffer_printf(&event, "event: %s\nid: %" PRIu64 "\ndata: ", name, id);
    }
    return &event;
}

bool sse_send_event(struct request *request)
{
    buffer_append_text(&event, "\n\n");
    return http_write(request->exchange, buffer_bytes(&event));
}

bool sse_send_json(struct request *request, const char *name, uint64_t id, json_t *data)
{
    json_write(data, sse_begin_event(name, id));
    return sse_send_event(request);
}
