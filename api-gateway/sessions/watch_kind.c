/* File-watch sessions. The watch lasts as long as one attachment, so nothing is replayed: a client
 * that resumes is told to look at the files again. */
#include "attachment.h"
#include "native/files.h"
#include "native/frames.h"
#include "native/native.h"
#include "sessions.h"
#include "web/fields.h"
#include "web/json.h"

struct watcher {
    struct stream *stream;
    uint64_t event_id; /* of the last frame */
    uint64_t sequence; /* of the last file_event */
};

static void send_frame(struct attachment *attachment, json_t *frame)
{
    struct watcher *watcher = attachment->state;
    if (!attachment_send(attachment, ++watcher->event_id, frame)) {
        stream_pause(watcher->stream);
    }
}

static void on_armed(struct attachment *attachment)
{
    struct watcher *watcher = attachment->state;
    attachment_begin(attachment);
    if (attachment->last_event_id != SSE_NO_ID) {
        watcher->event_id = attachment->last_event_id;
        send_frame(attachment, frame_resync_required("cursor_replay_unavailable"));
    }
}

static void on_part(void *context, const struct part *part)
{
    struct attachment *attachment = context;
    struct watcher *watcher = attachment->state;
    if (part->kind == PART_ACK && !attachment->has_begun) {
        on_armed(attachment);
    } else if (part->kind == PART_EVENT && attachment->has_begun) {
        const struct file_event *event = part->message;
        send_frame(attachment,
                   json_pack("{s:s, s:o, s:o, s:s}", "type", "file_event", "seq",
                             json_of_number(++watcher->sequence), "path", json_of_text(event->path),
                             "kind", file_change_name(event->change)));
    }
}

static void on_end(void *context, const struct error *err)
{
    struct error unexpected;
    error_set(&unexpected, ERR_PROTOCOL, "the guest ended the watch without a reason");
    attachment_fail(context, NULL, err != NULL ? err : &unexpected);
}

static void open_watch(struct attachment *attachment)
{
    static const struct stream_handler handler = {.on_part = on_part, .on_end = on_end};
    const struct session_record *record = attachment->session->record;
    const struct watch_request request = {
        .folder = {record->path, record->user},
        .recursive = record->recursive,
        .allow_file = true,
        .allow_network = true,
    };
    struct watcher *watcher = NEW(struct watcher);
    attachment->state = watcher;
    watcher->stream = guest_open(&attachment->guest, METHOD_WATCH, &request);
    stream_set_handler(watcher->stream, &handler, attachment);
}

static void close_watch(struct attachment *attachment)
{
    AUTO_FREE struct watcher *watcher = attachment->state;
    stream_close(watcher->stream, NULL);
}

static void on_drain(struct attachment *attachment)
{
    const struct watcher *watcher = attachment->state;
    stream_resume(watcher->stream);
}

const struct session_kind watch_session_kind = {
    .name = "file_watch",
    .id_prefix = "watch_",
    .has_events = true,
    .open = open_watch,
    .close = close_watch,
    .on_drain = on_drain,
};

static void handle_create(struct request *request)
{
    struct session_draft *draft = REQUEST_NEW(request, struct session_draft);
    struct file_place place = {0};
    struct error err;
    if (!native_read_place(request, request->json, "path", &place, &err) ||
        !field_bool(request->json, "recursive", &draft->record.recursive, &err)) {
        request_fail(request, &err);
        return;
    }
    draft->kind = &watch_session_kind;
    draft->record.path = place.path;
    draft->record.user = place.user;
    with_new_session(request, draft, send_new_session);
}

const struct route watch_session_routes[] = {
    {"POST", SANDBOX_PATH "/file-watch-sessions", .handle = handle_create},
    {0},
};
