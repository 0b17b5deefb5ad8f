#include "frames.h"

#include <inttypes.h>

#include "common/host/encoding.h"
#include "errors.h"
#include "views.h"
#include "web/json.h"
#include "web/sse.h"

const char *frame_type(const json_t *frame)
{
    return json_string_value(json_object_get(frame, "type"));
}

json_t *frame_process_started(const struct process_info *process)
{
    return json_pack("{s:s, s:o, s:o}", "type", "process_started", "process_id",
                     json_of_text(process->id), "pid", json_of_number(process->pid));
}

json_t *frame_process_exited(const char *process_id, const struct process_exit *exit)
{
    json_t *frame =
        json_pack("{s:s, s:o}", "type", "process_exited", "process_id", json_of_text(process_id));
    view_add_exit(frame, "status", exit);
    json_object_set_new(frame, "output_truncated", json_boolean(exit->output_truncated));
    return frame;
}

json_t *frame_resync_required(const char *reason)
{
    return json_pack("{s:s, s:s}", "type", "resync_required", "reason", reason);
}

json_t *frame_closed(const char *reason)
{
    return json_pack("{s:s, s:s}", "type", "closed", "reason", reason);
}

static const char *frame_code_of(enum error_code code)
{
    switch (code) {
    case ERR_UNAUTHORIZED:
        return "unauthenticated";
    case ERR_FORBIDDEN:
        return "forbidden";
    case ERR_NOT_FOUND:
        return "session_not_found";
    case ERR_NOT_READY:
        return "session_not_ready";
    case ERR_BUSY:
        return "session_already_attached";
    case ERR_RATE_LIMITED:
        return "too_many_attached_streams";
    case ERR_NO_SANDBOX:
        return "route_resolution_failed";
    case ERR_NOT_RUNNING:
        return "route_state_invalid";
    case ERR_INTERNAL:
        return "internal";
    default:
        return "backend_stream_error";
    }
}

json_t *frame_error(const char *code, const struct error *err, const char *sandbox_id)
{
    json_t *frame = json_pack("{s:s}", "type", "error");
    json_object_update_new(frame, native_error_json(err, sandbox_id));
    json_object_set_new(frame, "code", json_string(code == NULL ? frame_code_of(err->code) : code));
    return frame;
}

static const char *type_of(const struct output_piece *piece)
{
    return piece->is_stderr ? "stderr" : "stdout";
}

static void write_output(const struct output_piece *piece, bool with_event_id, struct buffer *out)
{
    buffer_append_text(out, "{\"type\":\"");
    buffer_append_text(out, type_of(piece));
    buffer_append_text(out, "\"");
    if (piece->sequence != 0) {
        buffer_printf(out, ",\"seq\":%" PRIu64, piece->sequence);
    }
    if (with_event_id) {
        buffer_printf(out, ",\"event_id\":%" PRIu64, piece->end_offset);
    }
    buffer_append_text(out, ",\"data_base64\":\"");
    base64_encode(piece->bytes, out);
    buffer_append_text(out, "\"}");
}

bool frame_send_output(struct request *request, const struct output_piece *piece)
{
    write_output(piece, false, sse_begin_event(type_of(piece), piece->end_offset));
    return sse_send_event(request);
}

struct bytes frame_output(const struct output_piece *piece)
{
    static struct buffer frame;
    buffer_consume(&frame, frame.size);
    write_output(piece, true, &frame);
    return buffer_bytes(&frame);
}
