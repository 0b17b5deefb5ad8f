/* A socket, plain or under TLS, as two buffers that a protocol works on.
 *
 * Whenever something changes, the protocol's `advance` takes what it wants from `input` and adds
 * to `output`, and then all of that is sent in one write. Reading stops while `input` is full. */
#pragma once

#include <netinet/in.h>
#include <uv.h>

#include "common/core/loop.h"
#include "crowd.h"
#include "http.h"
#include "meter.h"
#include "tls.h"

enum {
    /* A writer is stopped at the first mark, and restarted at the second. */
    OUTPUT_HIGH_MARK = 256 * KIB,
    OUTPUT_LOW_MARK = 64 * KIB,

    /* How much of what a client sends is thrown away, so that it gets to read an early answer. */
    DISCARD_SIZE_MAX = 256 * MIB,
    DISCARD_TIMEOUT_MS = 10000,
};

/* Only the loop calls these, never a function of this header. */
struct protocol {
    void (*advance)(void *session);
    void (*on_deadline)(void *session);
    /* The last call. The connection is freed after it. */
    void (*on_closed)(void *session);
};

struct connection;

/* What a server's connections share. */
struct connection_set {
    struct http_server_options options; /* with every limit filled in */
    struct tls_identity *identity;      /* or NULL */
    bool is_client;                     /* the connection was dialled, not accepted */
    struct http_meter meter;            /* or zeroed */
    /* May be NULL. It is given options.context, after the protocol has been told. */
    void (*on_closed)(void *context, const struct connection *connection);
    size_t count;
    struct crowd *crowd; /* or NULL, if none ever gives way */
};

enum connection_state {
    CONNECTION_OPEN,
    CONNECTION_FLUSHING,  /* sending the last of its output */
    CONNECTION_LINGERING, /* waiting for the client to close */
    CONNECTION_CLOSED,
};

struct connection {
    struct connection_set *set;
    const struct protocol *protocol;
    void *session;
    enum connection_state state;
    struct buffer input;
    struct buffer output;
    bool peer_closed; /* the client has sent all that it will, though some may be unread */
    bool input_ended; /* and `input` holds the last of it */
    bool over_limit;  /* it was accepted only to be told that the server is full */
    char peer[INET6_ADDRSTRLEN];
    struct tls_session *tls; /* or NULL */
    size_t queued;           /* in its HTTP/2 streams, on the way to `output` */

    /* The protocol keeps these up to date in `advance`, for the set's crowd. */
    bool awaits_body; /* a request is waiting for more of it */
    size_t held;      /* its own memory for unfinished heads and finished responses */

    /* The rest is connection.c's own. */
    int fd;
    uv_poll_t poll;
    int watched_events;
    struct buffer encrypted;
    struct task turn;
    struct timer *deadline;
    bool is_resting;  /* for want of allowance */
    bool ends_output; /* as soon as it is all sent */
    size_t discarded;
    bool is_idle;
    struct crowd_member member;
};

/* Takes `fd`, and `tls`, which may be NULL. It begins idle, and the caller sets its protocol and
 * session at once. */
struct connection *connection_open(struct connection_set *set, int fd, const char *peer,
                                   struct tls_session *tls);

/* Takes in bytes that were read from the socket before it was opened. */
void connection_feed(struct connection *connection, struct bytes received);

/* Has `advance` called soon, and the output sent. */
void connection_wake(struct connection *connection);

/* Its meter has allowance again. */
void connection_resume(struct connection *connection);

/* The bytes that the kernel has yet to take. */
size_t connection_backlog(const struct connection *connection);

/* How much one of its HTTP/2 streams may have buffered, each way. */
size_t connection_stream_window(const struct connection *connection);

/* Replaces the deadline. Zero means none. */
void connection_set_deadline(struct connection *connection, uint64_t delay_ms);

/* An idle connection serves no request. It keeps no empty buffer, and is the first to be
 * closed to make room. */
void connection_set_idle(struct connection *connection, bool is_idle);

/* Ends our side once the output is sent, and goes on reading. */
void connection_end_output(struct connection *connection);

/* After each of these, only on_closed is called. */

/* Sends the output, and gives the client time to read it. */
void connection_close(struct connection *connection);
void connection_close_now(struct connection *connection);
/* For the one that the crowd has chosen. */
void connection_give_way(struct connection *connection);
/* The client sees an error rather than an end. */
void connection_reset(struct connection *connection);
