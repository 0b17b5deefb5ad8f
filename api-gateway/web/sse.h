/* Responses of server-sent events. End one with request_finish. */
#pragma once

#include "request.h"

#define SSE_NO_ID UINT64_MAX

bool sse_is_wanted(const struct request *request);

/* Reads Last-Event-ID, and leaves `*id` alone without one. */
bool sse_last_event_id(const struct request *request, uint64_t *id, struct error *err);

/* Begins the response, and keeps it alive with comments until the request ends. */
void sse_start(struct request *request, int status);

/* Takes the reference to `data`, into which `name` may point. Returns false when the client is
 * behind, as http_write does. */
bool sse_send_json(struct request *request, const char *name, uint64_t id, json_t *data);

/* The same in two steps. Between them, append one line of data to the buffer, and do nothing else.
 */
struct buffer *sse_begin_event(const char *name, uint64_t id);
bool sse_send_event(struct request *request);
