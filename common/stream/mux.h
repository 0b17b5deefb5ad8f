/* Streams over one link of bytes: a worker's channel to a guest, or a gateway's to a worker.
 *
 * The caller's end opens streams, and the server's end is told of them. A link may break at any
 * byte. The caller then makes a new mux, whose greeting brings the server back in step and ends
 * the streams of the one before. frame.h has the format. */
#pragma once

#include "stream.h"
#include "wire.h"

struct mux;

struct mux_options {
    /* Set this to be the server. The new stream is yours; `opening` is borrowed. */
    void (*on_stream)(void *context, struct stream *stream, const struct stream_opening *opening);
    /* For a caller, optional: the server has answered. Streams may be opened before that. */
    void (*on_ready)(void *context);
    /* For a caller that uses mux_park: nothing is in flight any more, and the wire is closed. */
    void (*on_parked)(void *context);
    /* The link is lost, or the peer broke the protocol (ERR_PROTOCOL). Call mux_close. */
    void (*on_broken)(void *context, const struct error *err);
    void *context;
    /* Further streams end at once with ERR_RATE_LIMITED. */
    size_t max_streams;
    /* For a caller: the link is broken after this long without an answer. 0: never. */
    uint64_t silence_ms;
};

/* Takes the wire, and copies the options. */
struct mux *mux_new(struct wire *wire, const struct mux_options *options);

/* For a caller: replaces silence_ms, and starts the count again. */
void mux_set_silence(struct mux *mux, uint64_t silence_ms);

/* For a caller whose link is about to be cut. Both ends empty the wire, and hold back what follows
 * until each is given another, so that no stream ends. False if the server has yet to answer. */
bool mux_park(struct mux *mux);
bool mux_is_parked(const struct mux *mux);

/* Takes the wire on which a parked mux carries on. */
void mux_rewire(struct mux *mux, struct wire *wire);

/* The detail of the ERR_DISCONNECTED with which silence breaks a link. */
#define MUX_SILENCE_DETAIL "silence"

/* Closes the wire. Streams outlive their mux, and end with `why`, or ERR_DISCONNECTED if that is
 * NULL. Takes NULL, and may be called from any callback. */
void mux_close(struct mux *mux, const struct error *why);

/* Opens a stream. `opening` holds the method and, from a gateway, the target; `request`, unless it
 * is NULL, is encoded as the body. Never NULL: a failure ends the stream. */
struct stream *mux_open(struct mux *mux, const struct stream_opening *opening, const void *request);
