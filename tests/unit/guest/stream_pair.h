/* Both ends of real streams, over a mux on a socket pair. */
#pragma once

#include "unit.h"

#include <signal.h>
#include <sys/socket.h>
#include <uv.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/stream/mux.h"

enum {
    PATIENCE_MS = 60000,
    TURNS_TO_SETTLE = 200,
};

#define RUN_UNTIL(condition)                                                   \
    for (uint64_t deadline = clock_steady_ms() + PATIENCE_MS; !(condition);) { \
        assert_true(clock_steady_ms() < deadline);                             \
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);                              \
    }

/* The caller's end of a stream, and what has arrived on it. */
struct client {
    struct stream *stream;
    struct buffer output;
    struct output_position position; /* the last one sent */
    struct process_exit exit;
    size_t gaps;
    size_t acks;
    bool ended;
    enum error_code failure;
};

static struct mux *caller_mux;
static struct mux *server_mux;
static struct stream *accepted;

static inline void run_until_quiet(void)
{
    for (int turn = 0; turn < TURNS_TO_SETTLE; turn++) {
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    }
}

static inline void on_accepted(void *context, struct stream *stream,
                               const struct stream_opening *opening)
{
    accepted = stream;
}

static inline void on_link_broken(void *context, const struct error *err)
{
    fail_msg("%s", err->message);
}

static inline int stream_pair_set_up(void **state)
{
    int ends[2];
    signal(SIGPIPE, SIG_IGN);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct mux_options options = {.on_broken = on_link_broken, .max_streams = 16};
    caller_mux = mux_new(wire_from_descriptor(ends[0]), &options);
    options.on_stream = on_accepted;
    server_mux = mux_new(wire_from_descriptor(ends[1]), &options);
    return 0;
}

static inline int stream_pair_tear_down(void **state)
{
    mux_close(TAKE(caller_mux), NULL);
    mux_close(TAKE(server_mux), NULL);
    run_until_quiet();
    return 0;
}

static inline void on_client_part(void *context, const struct part *part)
{
    struct client *client = context;
    if (part->kind == PART_POSITION) {
        client->position = *(const struct output_position *)part->message;
        client->gaps += client->position.gap;
    } else if (part->kind == PART_EXIT) {
        client->exit = *(const struct process_exit *)part->message;
    } else if (part->kind == PART_ACK) {
        client->acks++;
    } else {
        buffer_append(&client->output, part->bytes);
    }
}

static inline void on_client_end(void *context, const struct error *err)
{
    struct client *client = context;
    client->ended = true;
    client->failure = err == NULL ? 0 : err->code;
}

/* Returns the server's end. */
static inline struct stream *client_open(struct client *client)
{
    static const struct stream_handler handler = {on_client_part, NULL, on_client_end};
    *client = (struct client){0};
    client->stream = mux_open(caller_mux, &(struct stream_opening){.method = METHOD_ATTACH}, NULL);
    stream_set_handler(client->stream, &handler, client);
    RUN_UNTIL(accepted != NULL);
    return TAKE(accepted);
}

static inline void client_close(struct client *client, const struct error *err)
{
    stream_close(TAKE(client->stream), err);
    buffer_free(&client->output);
    run_until_quiet();
}
