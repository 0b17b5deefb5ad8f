/* A stream: one request to a guest, and the parts that flow both ways until either end closes.
 * Many streams share one link (mux.h). schemas/streams.def lists the methods and the parts.
 *
 * Back-pressure. A send always takes its bytes. When it returns false, stop your source until
 * on_drain. When your own sink is full, pause the stream. Each stream has its own credit window, so
 * a stalled one delays no other.
 *
 * Ownership. A stream stays valid until its owner calls stream_close, exactly once, whatever has
 * happened to the peer. No callback runs after that, or from inside any of these functions. */
#pragma once

#include "schemas/streams.h"

enum {
    /* The size into which stream_send_data cuts bytes. */
    STREAM_CHUNK = 64 * 1024,
    /* The largest part or opening. */
    STREAM_PART_MAX = 512 * 1024,
};

struct stream;

/* Borrowed for the length of the callback. Ignore kinds that you do not expect. */
struct part {
    enum part_kind kind;
    struct bytes bytes;
    const void *message; /* decoded, if streams.def gives this kind a message */
};

/* Any of these may be NULL. */
struct stream_handler {
    void (*on_part)(void *context, const struct part *part);
    void (*on_drain)(void *context);
    /* The last callback. Without an error, it follows every part that the peer sent. A broken link
     * gives ERR_DISCONNECTED. Later sends are discarded. */
    void (*on_end)(void *context, const struct error *err);
};

/* `handler` is borrowed while the stream lives, and may be replaced at any time. */
void stream_set_handler(struct stream *stream, const struct stream_handler *handler, void *context);

/* Sends one part, of at most STREAM_PART_MAX bytes. */
bool stream_send(struct stream *stream, enum part_kind kind, struct bytes bytes);

/* Sends any number of bytes as PART_DATA, one part for each STREAM_CHUNK. */
bool stream_send_data(struct stream *stream, struct bytes bytes);

/* `message` has the type that streams.def gives to `kind`, or for PART_REPLY to the method. */
bool stream_send_message(struct stream *stream, enum part_kind kind, const void *message);

/* What the last send returned, or true since on_drain. */
bool stream_is_writable(const struct stream *stream);

/* While paused, nothing is delivered but an end with an error. */
void stream_pause(struct stream *stream);
void stream_resume(struct stream *stream);

/* Gives the stream up. Without an error, all that was sent still arrives; with one, the peer hears
 * at once, and parts on their way may be lost. Takes NULL for `stream`. */
void stream_close(struct stream *stream, const struct error *err);

/* For a server: sends `reply`, unless it is NULL or `err` is set, and closes. */
void stream_answer(struct stream *stream, const void *reply, const struct error *err);

/* For a caller: takes the stream over, and completes with the method's reply when it ends, or with
 * ERR_TIMEOUT after `timeout_ms` (0: no limit). */
void stream_await(struct stream *stream, uint64_t timeout_ms, reply_fn done, void *context);
