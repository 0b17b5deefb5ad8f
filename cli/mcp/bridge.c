#include "bridge.h"

#include <string.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/transfer.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "terminal/interrupt.h"
#include "terminal/stdio_streams.h"

enum {
    LINE_MAX_BYTES = 16 * MIB,
    REQUESTS_MAX = 256,
    RPC_PARSE_ERROR = -32700,
    RPC_INTERNAL_ERROR = -32603,
};

struct relay {
    TAILQ_ENTRY(relay) link;
    json_t *id;
    struct transfer *transfer;
    struct buffer answer;
};

/* Static, since a read of stdin cannot be called off. */
static struct {
    const char *path;
    const char *headers[3];
    TAILQ_HEAD(, relay) relays;
    size_t relay_count;
    struct buffer line;
    bool line_is_too_long;
    bool is_reading;
    bool output_is_full;
    bool input_ended;
    bool done;
    bool has_failed;
    struct error failure;
} bridge = {.relays = TAILQ_HEAD_INITIALIZER(bridge.relays)};

static void on_input(void *context, struct bytes bytes, const struct error *err);

static void go_on(void)
{
    if (bridge.input_ended) {
        bridge.done = bridge.done || bridge.relay_count == 0;
    } else if (!bridge.is_reading && !bridge.output_is_full) {
        bridge.is_reading = true;
        stdin_read(on_input, NULL);
    }
}

static void stop(const struct error *err)
{
    bridge.failure = *err;
    bridge.has_failed = true;
    bridge.done = true;
}

static void on_output_changed(void *context, const struct error *err)
{
    if (err != NULL) {
        stop(err);
        return;
    }
    bridge.output_is_full = false;
    go_on();
}

static void send_line(struct bytes line)
{
    output_write(STDOUT_FILENO, line);
    bridge.output_is_full = !output_write(STDOUT_FILENO, bytes_of_text("\n"));
}

static void send_error(json_t *id, int code, const char *message)
{
    AUTO_BUFFER text = {0};
    utf8_repair(bytes_of_text(message), &text);
    json_auto_t *answer = json_pack("{s:s, s:O?, s:{s:i, s:s}}", "jsonrpc", "2.0", "id", id,
                                    "error", "code", code, "message", buffer_text(&text));
    AUTO_FREE char *line = json_dumps(answer, JSON_COMPACT);
    send_line(bytes_of_text(line));
}

static void relay_free(struct relay *relay)
{
    TAILQ_REMOVE(&bridge.relays, relay, link);
    bridge.relay_count--;
    transfer_free(relay->transfer);
    buffer_free(&relay->answer);
    json_decref(relay->id);
    free(relay);
}

static void on_answer_data(void *context, struct bytes bytes)
{
    struct relay *relay = context;
    buffer_append(&relay->answer, bytes);
}

static void on_answer_end(void *context, const struct error *err)
{
    struct relay *relay = context;
    struct bytes refusal = transfer_refusal(relay->transfer);
    json_auto_t *parsed = answer_parse(refusal);
    if (err == NULL) {
        send_line(buffer_bytes(&relay->answer));
    } else if (json_equal(json_object_get(parsed, "id"), relay->id)) {
        send_line(refusal);
    } else {
        send_error(relay->id, RPC_INTERNAL_ERROR, err->message);
    }
    relay_free(relay);
    go_on();
}

static void relay_start(json_t *id, const char *message)
{
    static const struct transfer_handler handler = {
        .on_data = on_answer_data,
        .on_end = on_answer_end,
    };
    const struct request request = {
        .method = "POST",
        .path = bridge.path,
        .headers = bridge.headers,
        .json = message,
    };
    struct relay *relay = NEW(struct relay);
    relay->id = json_incref(id);
    relay->transfer = transfer_start(&request, &handler, relay);
    TAILQ_INSERT_TAIL(&bridge.relays, relay, link);
    bridge.relay_count++;
}

/* Hanging up is what stops the work, whichever gateway has it. */
static void cancel(const json_t *id)
{
    struct relay *relay = NULL;
    TAILQ_FOREACH(relay, &bridge.relays, link) {
        if (json_equal(relay->id, id)) {
            relay_free(relay);
            return;
        }
    }
}

/* The server asks nothing of a client, and needs no other notification than a cancellation. */
static void take_message(struct buffer *line)
{
    json_auto_t *message = json_loadb(buffer_text(line), line->size, JSON_ALLOW_NUL, NULL);
    json_t *id = json_object_get(message, "id");
    if (!json_is_object(message)) {
        send_error(NULL, RPC_PARSE_ERROR, "each line must be one JSON object");
    } else if (answer_is(message, "method", "notifications/cancelled")) {
        cancel(json_object_get(json_object_get(message, "params"), "requestId"));
    } else if (id != NULL && bridge.relay_count == REQUESTS_MAX) {
        send_error(id, RPC_INTERNAL_ERROR, "too many requests are under way");
    } else if (id != NULL) {
        relay_start(id, buffer_text(line));
    }
}

static void end_line(void)
{
    struct buffer *line = &bridge.line;
    if (bridge.line_is_too_long) {
        send_error(NULL, RPC_PARSE_ERROR, "a message may have 16 MiB");
    } else if (strspn(buffer_text(line), " \t\r") < line->size) {
        take_message(line);
    }
    bridge.line_is_too_long = false;
    buffer_free(line);
}

static void split_lines(struct bytes bytes)
{
    while (bytes.size > 0) {
        const uint8_t *end = memchr(bytes.data, '\n', bytes.size);
        size_t size = end == NULL ? bytes.size : (size_t)(end - bytes.data);
        if (bridge.line.size + size <= LINE_MAX_BYTES) {
            buffer_append(&bridge.line, BYTES_OF(bytes.data, size));
        } else {
            bridge.line_is_too_long = true;
        }
        if (end == NULL) {
            return;
        }
        end_line();
        bytes = bytes_after(bytes, size + 1);
    }
}

static void on_input(void *context, struct bytes bytes, const struct error *err)
{
    bridge.is_reading = false;
    if (err != NULL) {
        stop(err);
        return;
    }
    split_lines(bytes);
    if (bytes.size == 0) {
        end_line();
        bridge.input_ended = true;
    }
    go_on();
}

bool mcp_bridge_run(const char *path, const char *settings, struct error *err)
{
    AUTO_FREE char *settings_header = text_format("Warren-Sandbox: %s", settings);
    bridge.path = path;
    bridge.headers[0] = settings_header;
    bridge.headers[1] = "Accept: application/json, text/event-stream";
    output_watch(on_output_changed, NULL);
    go_on();
    bool has_ended = wait_until(&bridge.done, 0, err);
    output_watch(NULL, NULL);
    if (bridge.has_failed) {
        *err = bridge.failure;
        return false;
    }
    return has_ended && output_flush(err);
}
