/* One client's connection to a session, over SSE or a WebSocket. admission.c checks the client and
 * finds the guest; then the session's kind drives the attachment through these functions.
 *
 * An attachment ends exactly once: by attachment_end or attachment_fail, or because its client left
 * or its session was revoked. The kind's `close` runs then, and the attachment is freed. */
#pragma once

#include "cluster/follower.h"
#include "kinds.h"
#include "store.h"
#include "tokens.h"
#include "web/sse.h"

struct attachment {
    /* For the kind to read. */
    struct session *session;
    struct guest guest;
    struct websocket *socket; /* NULL over SSE */
    uint64_t last_event_id;   /* SSE_NO_ID unless the client resumes */
    bool was_dropped;         /* in `close`: the client went without a word, and may be back */

    void *state; /* the kind's own */

    /* The rest is for attachment.c and admission.c. */
    struct request *request;
    const struct session_kind *kind; /* set once its `open` is called */
    struct token token;
    struct seat *seat;
    /* Set while a WebSocket's first frame is awaited. */
    void (*on_first_frame)(struct attachment *attachment, const json_t *frame);
    size_t holds;
    size_t backlog; /* bytes sent since the client fell behind */
    bool response_started;
    bool has_begun;
    bool input_paused;
    bool has_ended;
};

/* ---- For a kind ---- */

/* Starts the response, and sends `attached`. */
void attachment_begin(struct attachment *attachment);

/* These return false when the client is behind: stop your source until on_drain. `event_id` may be
 * SSE_NO_ID. The first takes the reference to `frame`. */
bool attachment_send(struct attachment *attachment, uint64_t event_id, json_t *frame);
bool attachment_send_output(struct attachment *attachment, const struct output_piece *piece);
bool attachment_send_binary(struct attachment *attachment, struct bytes bytes);

/* Answers a client's frame by its `seq`: with `type`, or with an `error` that ends nothing. */
void attachment_accept(struct attachment *attachment, const char *type, uint64_t seq);
void attachment_reject(struct attachment *attachment, const char *code, uint64_t seq,
                       const struct error *err);

/* A client's frame's `seq`, or 0. */
uint64_t attachment_frame_seq(const json_t *frame);

/* Stops and restarts the client's frames. */
void attachment_pause_input(struct attachment *attachment, bool paused);

/* Sends `closed` with that reason. */
void attachment_end(struct attachment *attachment, const char *reason);

/* An HTTP error if the response has not started, and otherwise an `error` frame. `code` is the
 * frame's, or NULL for the one that fits. */
void attachment_fail(struct attachment *attachment, const char *code, const struct error *err);

/* To be the context of a call that cannot be cancelled, hold the attachment. When the call
 * completes, release it, and go on only if that returns true: otherwise it has ended meanwhile. */
void attachment_hold(struct attachment *attachment);
bool attachment_release(struct attachment *attachment);

/* ---- For admission ---- */

/* Each takes the request. On failure the request has been answered, and the result is NULL. */
struct attachment *attachment_over_sse(struct request *request);
struct attachment *attachment_over_websocket(struct request *request);
