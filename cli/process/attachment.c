/* Where we have something to say, a process is followed over a WebSocket, and otherwise as events.
 * Both carry the same frames, and both resume after the last event id that was seen.
 *
 * A command is posted again before each connection, under one idempotency key. That starts nothing
 * new, and yields a fresh token for the same session. */
#include "attachment.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/call.h"
#include "api/events.h"
#include "api/socket.h"
#include "api/transfer.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"
#include "common/http/url.h"
#include "frame.h"
#include "input.h"
#include "terminal/interrupt.h"
#include "terminal/screen.h"
#include "terminal/stdio_streams.h"

enum {
    RECONNECT_DELAY_MIN_MS = 50,
    RECONNECT_DELAY_MAX_MS = 1000,
    OUTAGE_MAX_MS = 60000,
    HEALTHY_CONNECTION_MS = 5000, /* a quiet one that lasts so long ends an outage too */
    NO_EVENT = -1,
};

struct attachment {
    const struct attachment_options *options;
    struct process_state *state;
    struct id idempotency_key;
    bool has_terminal;
    bool takes_input;
    bool uses_socket;
    int64_t last_event_id;
    struct event_parser parser;
    struct buffer data;

    /* The present connection. */
    struct socket *socket;
    struct transfer *transfer;
    uint64_t attached_at;
    bool ended;
    bool failed;
    struct error failure;
};

/* The first failure is the cause: the server explains itself before it hangs up. */
static void note_failure(struct attachment *attachment, const struct error *err)
{
    if (err != NULL && !attachment->failed) {
        attachment->failed = true;
        attachment->failure = *err;
    }
}

static void on_end(void *context, const struct error *err)
{
    struct attachment *attachment = context;
    note_failure(attachment, err);
    attachment->ended = true;
}

static void on_output_changed(void *context, const struct error *err)
{
    struct attachment *attachment = context;
    if (err != NULL) {
        on_end(attachment, err);
    } else if (attachment->socket != NULL) {
        socket_resume(attachment->socket);
    } else if (attachment->transfer != NULL) {
        transfer_resume(attachment->transfer);
    }
}

static void take_output(struct attachment *attachment, int fd)
{
    const struct attachment_options *options = attachment->options;
    if (options->take_output(options->context, fd, buffer_bytes(&attachment->data))) {
        return;
    }
    if (attachment->socket != NULL) {
        socket_pause(attachment->socket);
    } else {
        transfer_pause(attachment->transfer);
    }
}

static void take_start(struct attachment *attachment)
{
    attachment->state->started = true;
    attachment->attached_at = clock_steady_ms();
    if (attachment->options->until_started) {
        /* After a mere drop, the process would wait a while for us to come back and read. */
        socket_send(attachment->socket, bytes_of_text("{\"type\":\"close\"}"), false);
    }
    if (attachment->has_terminal) {
        screen_make_raw();
    }
    if (attachment->takes_input) {
        input_connect(attachment->socket, attachment->has_terminal, on_end, attachment);
    }
}

static bool is_paused(const struct error *err)
{
    return err->code == ERR_NOT_RUNNING &&
           (text_equal(err->detail, "pausing") || text_equal(err->detail, "paused") ||
            text_equal(err->detail, "resuming"));
}

static bool may_pass(const struct error *err)
{
    return error_kind_of(err->code)->retryable || is_paused(err);
}

static void take_error(struct attachment *attachment, const json_t *frame)
{
    struct error err;
    answer_failure(frame, &err);
    if (json_object_get(frame, "seq") == NULL) {
        note_failure(attachment, &err);
    } else if (may_pass(&err)) {
        on_end(attachment, &err); /* or later input would follow the gap as if there were none */
    } else {
        input_stop();
    }
}

static void take_frame(struct attachment *attachment, json_t *frame)
{
    const char *type = answer_text(frame, "type");
    if (text_equal(type, "stdout") || text_equal(type, "stderr")) {
        take_output(attachment, text_equal(type, "stdout") ? STDOUT_FILENO : STDERR_FILENO);
    } else if (text_equal(type, "input_accepted") || text_equal(type, "control_accepted")) {
        input_acknowledge(answer_number(frame, "seq"));
    } else if (text_equal(type, "process_started")) {
        take_start(attachment);
    } else if (text_equal(type, "resync_required")) {
        attachment->state->missed_output = true;
    } else if (text_equal(type, "process_exited")) {
        attachment->state->exit = json_incref(frame);
        attachment->ended = true;
    } else if (text_equal(type, "error")) {
        take_error(attachment, frame);
    }
}

static void on_event(void *context, struct bytes json, const char *id)
{
    struct attachment *attachment = context;
    if (attachment->ended) {
        return;
    }
    struct error err;
    buffer_consume(&attachment->data, attachment->data.size);
    json_auto_t *frame = frame_parse(json, &attachment->data, &err);
    if (frame == NULL) {
        on_end(attachment, &err);
        return;
    }
    uint64_t number = 0;
    if (text_to_number(id, INT64_MAX, &number)) {
        attachment->last_event_id = (int64_t)number;
    } else if (json_is_integer(json_object_get(frame, "event_id"))) {
        attachment->last_event_id = answer_number(frame, "event_id");
    }
    take_frame(attachment, frame);
}

static void on_message(void *context, struct bytes bytes, bool is_binary)
{
    on_event(context, bytes, "");
}

static void on_data(void *context, struct bytes bytes)
{
    struct attachment *attachment = context;
    struct error err;
    if (!event_parser_feed(&attachment->parser, bytes, &err)) {
        on_end(attachment, &err);
    }
}

static void open_stream(struct attachment *attachment, const char *path, const char *token)
{
    static const struct socket_handler socket_handler = {.on_message = on_message,
                                                         .on_end = on_end};
    static const struct transfer_handler transfer_handler = {.on_data = on_data, .on_end = on_end};
    AUTO_FREE char *position = NULL;
    if (attachment->last_event_id != NO_EVENT) {
        position = text_format("Last-Event-ID: %" PRId64, attachment->last_event_id);
    }
    if (attachment->uses_socket) {
        attachment->socket = socket_open(path, token, position, &socket_handler, attachment);
    } else {
        const char *headers[] = {"Accept: text/event-stream", position, NULL};
        struct request request = {
            .method = "GET", .path = path, .token = token, .headers = headers};
        attachment->transfer = transfer_start(&request, &transfer_handler, attachment);
    }
}

static bool open_session(struct attachment *attachment, struct error *err)
{
    struct call_options options = {
        .method = "POST",
        .path = attachment->options->path,
        .body = attachment->options->command,
        .idempotency_key = attachment->idempotency_key.text,
    };
    json_auto_t *session = call_wait(&options, err);
    if (session == NULL || !interrupt_check(err)) {
        return false;
    }
    struct process_state *state = attachment->state;
    text_store(state->id, sizeof(state->id), answer_text(session, "process_id"));
    AUTO_FREE char *id = url_encode(answer_text(session, "session_id"));
    AUTO_FREE char *path =
        text_format("/v1/sessions/%s/%s", id, attachment->uses_socket ? "attach" : "events");
    open_stream(attachment, path, answer_text(json_object_get(session, "attach"), "token"));
    return true;
}

static bool is_complete(const struct attachment *attachment)
{
    const struct attachment_options *options = attachment->options;
    return attachment->state->exit != NULL ||
           (options->until_started && attachment->state->started) ||
           (options->until_closed && attachment->ended && !attachment->failed);
}

/* One connection, from its start to its end. */
static bool follow(struct attachment *attachment, struct error *err)
{
    attachment->ended = false;
    attachment->failed = false;
    attachment->attached_at = 0;
    if (attachment->options->command == NULL) {
        open_stream(attachment, attachment->options->path, NULL);
    } else if (!open_session(attachment, err)) {
        return false;
    }
    bool waited = wait_until(&attachment->ended, 0, err);
    bool input_arrived = input_disconnect();
    socket_close(TAKE(attachment->socket));
    transfer_free(TAKE(attachment->transfer));
    event_parser_reset(&attachment->parser);
    if (!waited || is_complete(attachment)) {
        return waited;
    }
    if (attachment->failed) {
        *err = attachment->failure;
    } else {
        error_set(err, ERR_DISCONNECTED, "the server ended the stream early");
    }
    /* Someone at a terminal can see what was lost, and type it again. */
    bool is_typed = attachment->has_terminal && isatty(STDIN_FILENO);
    if (!input_arrived && !is_typed && may_pass(err)) {
        error_set(err, ERR_CONFLICT, "%s, and some of stdin may have been lost", err->message);
    }
    return false;
}

static bool follow_through_outages(struct attachment *attachment, struct error *err)
{
    uint64_t outage_start = 0;
    for (int64_t position = NO_EVENT; !follow(attachment, err);
         position = attachment->last_event_id) {
        bool has_session = attachment->options->command == NULL || attachment->state->id[0] != '\0';
        bool awaits_wake = attachment->state->started && is_paused(err);
        /* Fails if it was our own output that broke. */
        if (!has_session || !(awaits_wake || error_kind_of(err->code)->retryable) ||
            !output_flush(err)) {
            return false;
        }
        uint64_t now = clock_steady_ms();
        bool was_healthy =
            attachment->last_event_id != position ||
            (attachment->attached_at != 0 && now - attachment->attached_at > HEALTHY_CONNECTION_MS);
        if (outage_start == 0 || was_healthy || awaits_wake) {
            outage_start = now;
        }
        if (now - outage_start > OUTAGE_MAX_MS) {
            return error_wrap(err, "gave up after %d seconds", OUTAGE_MAX_MS / 1000);
        }
        screen_restore(false); /* so that Ctrl-C ends the wait */
        uint64_t delay_ms = awaits_wake ? RECONNECT_DELAY_MAX_MS : now - outage_start;
        if (!wait_for(MIN(RECONNECT_DELAY_MIN_MS + delay_ms, RECONNECT_DELAY_MAX_MS), err)) {
            return false;
        }
    }
    return true;
}

bool attachment_run(const struct attachment_options *options, struct process_state *state,
                    struct error *err)
{
    bool has_terminal = json_object_get(options->command, "pty") != NULL;
    bool takes_input = has_terminal || json_is_true(json_object_get(options->command, "stdin"));
    struct attachment attachment = {
        .options = options,
        .state = state,
        .idempotency_key = id_new("cli_"),
        .has_terminal = has_terminal,
        .takes_input = takes_input,
        .uses_socket = takes_input || options->until_started,
        .last_event_id = NO_EVENT,
        .parser = {.on_event = on_event, .context = &attachment},
    };
    output_watch(on_output_changed, &attachment);
    bool completed = follow_through_outages(&attachment, err);
    output_watch(NULL, NULL);
    buffer_free(&attachment.data);
    return completed;
}
