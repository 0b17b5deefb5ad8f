/* Drives the sessions of processes and terminals. The process has the session's id, and an event's
 * id is the offset in its output that follows the event. */
#include "cluster/rules.h"
#include "common/core/text.h"
#include "native/command.h"
#include "native/frames.h"
#include "process_input.h"
#include "web/fields.h"
#include "web/json.h"

struct process_driver {
    struct follower *follower;
    struct process_input input;
    uint64_t route_generation;
    bool has_terminal;
};

/* A client's frame that the guest has yet to answer. */
struct control {
    struct attachment *attachment;
    uint64_t seq;
};

static struct process_selector process_of(const struct attachment *attachment)
{
    return (struct process_selector){.id = attachment->session->record->id};
}

static void on_start(void *context, const struct process_info *process)
{
    struct attachment *attachment = context;
    struct process_driver *driver = attachment->state;
    driver->has_terminal = process->command.terminal.columns != 0;
    if (attachment->session->command != NULL) {
        session_note_started(attachment->session->record->id);
    }
    attachment_begin(attachment);
    attachment_send(attachment, SSE_NO_ID, frame_process_started(process));
}

static void on_output(void *context, const struct output_piece *piece)
{
    struct attachment *attachment = context;
    struct process_driver *driver = attachment->state;
    if (!attachment_send_output(attachment, piece)) {
        follower_pause(driver->follower);
    }
}

static void on_gap(void *context, uint64_t offset)
{
    struct attachment *attachment = context;
    struct process_driver *driver = attachment->state;
    if (!attachment_send(attachment, offset, frame_resync_required("cursor_out_of_window"))) {
        follower_pause(driver->follower);
    }
}

static void on_reconnecting(void *context)
{
    struct attachment *attachment = context;
    struct process_driver *driver = attachment->state;
    process_input_suspend(&driver->input, true);
    attachment_send(attachment, SSE_NO_ID,
                    json_pack("{s:s, s:o, s:s}", "type", "backend_reconnecting", "route_generation",
                              json_of_number(driver->route_generation), "reason",
                              "worker_unavailable"));
}

static void on_reconnected(void *context)
{
    struct attachment *attachment = context;
    struct process_driver *driver = attachment->state;
    attachment->guest = *follower_guest(driver->follower);
    process_input_suspend(&driver->input, false);
    json_t *frame = json_pack("{s:s, s:o, s:o}", "type", "backend_reconnected", "route_generation",
                              json_of_number(++driver->route_generation), "current_node_id",
                              json_of_text(attachment->guest.node));
    if (!attachment_send(attachment, SSE_NO_ID, frame)) {
        follower_pause(driver->follower); /* a guest can break its stream as often as it likes */
    }
}

static void on_end(void *context, const struct process_exit *exit, const struct error *err)
{
    struct attachment *attachment = context;
    const char *id = attachment->session->record->id;
    if (err == NULL) {
        session_note_ended(id, SESSION_CLOSED);
        attachment_send(attachment, SSE_NO_ID, frame_process_exited(id, exit));
        attachment_end(attachment, "backend_closed");
        return;
    }
    bool may_pass = error_kind_of(err->code)->retryable || err->code == ERR_NOT_RUNNING;
    if (!may_pass && attachment->session->state != SESSION_CLOSED) {
        session_note_ended(id, SESSION_FAILED);
    }
    attachment_fail(attachment, NULL, err);
}

static void open_process(struct attachment *attachment)
{
    static const struct follower_handler handler = {
        .on_start = on_start,
        .on_output = on_output,
        .on_gap = on_gap,
        .on_reconnecting = on_reconnecting,
        .on_reconnected = on_reconnected,
        .on_end = on_end,
    };
    struct process_driver *driver = NEW(struct process_driver);
    attachment->state = driver;
    driver->route_generation = 1;
    process_input_init(&driver->input, attachment);

    struct attach_request request = {
        .process = process_of(attachment),
        .offset = attachment->last_event_id == SSE_NO_ID ? 0 : attachment->last_event_id,
    };
    if (attachment->session->command != NULL) {
        request.command = *attachment->session->command;
    }
    if (attachment->socket == NULL && request.command.terminal.columns != 0) {
        struct error err;
        error_invalid(&err, "pty", "a command with a pty starts over the WebSocket, not SSE");
        attachment_fail(attachment, NULL, &err);
        return;
    }
    /* SSE carries no input, so the process would wait for ever. */
    request.command.open_stdin &= attachment->socket != NULL;
    driver->follower = follower_open(&attachment->guest, &request, &handler, attachment);
}

static void close_process(struct attachment *attachment)
{
    AUTO_FREE struct process_driver *driver = attachment->state;
    if (attachment->was_dropped) {
        follower_drop(driver->follower);
    } else {
        follower_close(driver->follower);
    }
    process_input_free(&driver->input);
}

static void on_drain(struct attachment *attachment)
{
    struct process_driver *driver = attachment->state;
    follower_resume(driver->follower);
}

static void take_input(struct attachment *attachment, uint64_t seq, const json_t *frame)
{
    struct process_driver *driver = attachment->state;
    AUTO_BUFFER bytes = {0};
    struct error err;
    if (field_require(frame, "data_base64", &err) &&
        field_base64(frame, "data_base64", &bytes, &err)) {
        process_input_write(&driver->input, seq, buffer_bytes(&bytes));
    } else {
        attachment_reject(attachment, "attach_frame_invalid", seq, &err);
    }
}

static struct control *control_begin(struct attachment *attachment, uint64_t seq)
{
    struct process_driver *driver = attachment->state;
    struct control *control = NEW(struct control);
    *control = (struct control){.attachment = attachment, .seq = seq};
    attachment_hold(attachment);
    process_input_count_controls(&driver->input, 1);
    return control;
}

/* False if the attachment has ended meanwhile. */
static bool control_end(const struct control *control)
{
    if (!attachment_release(control->attachment)) {
        return false;
    }
    struct process_driver *driver = control->attachment->state;
    process_input_count_controls(&driver->input, -1);
    return true;
}

static void on_signaled(void *context, const void *reply, const struct error *err)
{
    AUTO_FREE struct control *control = context;
    if (!control_end(control)) {
        return;
    }
    if (err == NULL) {
        attachment_accept(control->attachment, "control_accepted", control->seq);
    } else {
        attachment_reject(control->attachment, NULL, control->seq, err);
    }
}

static void on_resized(void *context, const void *reply, const struct error *err)
{
    AUTO_FREE struct control *control = context;
    control_end(control);
}

static void take_signal(struct attachment *attachment, uint64_t seq, const json_t *frame)
{
    struct signal_request order = {.process = process_of(attachment)};
    struct error err;
    if (!field_require(frame, "signal", &err) ||
        !field_number(frame, "signal", 1, SIGNAL_MAX, &order.signal, &err)) {
        attachment_reject(attachment, "attach_frame_invalid", seq, &err);
        return;
    }
    guest_call(&attachment->guest, METHOD_SIGNAL, &order, on_signaled,
               control_begin(attachment, seq));
}

static void take_resize(struct attachment *attachment, uint64_t seq, const json_t *frame)
{
    const struct process_driver *driver = attachment->state;
    struct resize_request order = {.process = process_of(attachment)};
    struct error err;
    if (!driver->has_terminal) {
        error_set(&err, ERR_INVALID, "this process has no terminal");
        attachment_reject(attachment, "resize_not_supported", seq, &err);
    } else if (native_read_terminal_size(frame, &order.size, &err)) {
        /* Unlike guest_call, this waits out a pause. */
        stream_await(guest_open(&attachment->guest, METHOD_RESIZE, &order), 0, on_resized,
                     control_begin(attachment, seq));
    } else {
        attachment_reject(attachment, "invalid_resize", seq, &err);
    }
}

static bool on_frame(struct attachment *attachment, const char *type, const json_t *frame)
{
    struct process_driver *driver = attachment->state;
    uint64_t seq = attachment_frame_seq(frame);
    if (text_equal(type, "input")) {
        take_input(attachment, seq, frame);
    } else if (text_equal(type, "close_stdin")) {
        process_input_close_stdin(&driver->input, seq);
    } else if (text_equal(type, "signal")) {
        take_signal(attachment, seq, frame);
    } else if (text_equal(type, "resize")) {
        take_resize(attachment, seq, frame);
    } else {
        return false;
    }
    return true;
}

const struct session_kind process_session_kind = {
    .name = "process",
    .id_prefix = PROCESS_ID_PREFIX,
    .has_events = true,
    .open = open_process,
    .close = close_process,
    .on_frame = on_frame,
    .on_drain = on_drain,
};

const struct session_kind terminal_session_kind = {
    .name = "terminal",
    .id_prefix = "term_",
    .open = open_process,
    .close = close_process,
    .on_frame = on_frame,
    .on_drain = on_drain,
};
