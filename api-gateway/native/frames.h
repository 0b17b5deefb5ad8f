/* The frames that a server sends on a stream, the same over SSE and WebSocket. Each is a JSON
 * object with a `type`. A returned value is a new reference. */
#pragma once

#include <jansson.h>

#include "cluster/follower.h"
#include "web/request.h"

const char *frame_type(const json_t *frame);

json_t *frame_process_started(const struct process_info *process);
json_t *frame_process_exited(const char *process_id, const struct process_exit *exit);
json_t *frame_resync_required(const char *reason);
json_t *frame_closed(const char *reason);

/* `code` may be NULL, for the one that fits the error. So may `sandbox_id`. */
json_t *frame_error(const char *code, const struct error *err, const char *sandbox_id);

/* All output passes here, so these two write without jansson. The event's id is the piece's
 * end_offset, and a sequence of 0 is left out. */

/* Over SSE. Returns false when the client is behind. */
bool frame_send_output(struct request *request, const struct output_piece *piece);
/* For a WebSocket. It lasts until the next call. */
struct bytes frame_output(const struct output_piece *piece);
