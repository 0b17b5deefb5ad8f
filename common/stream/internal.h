/* What mux.c and stream.c need of each other. */
#pragma once

#include "frame.h"
#include "mux.h"

/* ---- mux.c ---- */

/* Queues a frame of the current session. */
void mux_send(struct mux *mux, struct frame frame);
void mux_send_message(struct mux *mux, enum frame_kind kind, uint32_t stream,
                      const struct message_type *type, const void *message);

/* Whether the wire is behind. Credit alone is no bound: a guest may grant it and never read. */
bool mux_is_congested(const struct mux *mux);

void mux_forget(struct mux *mux, uint32_t stream);

/* ---- stream.c ---- */

struct stream *stream_new(struct mux *mux, uint32_t id, uint64_t method);

/* NULL for a method that this release lacks. */
const struct message_type *stream_reply_type(const struct stream *stream);

/* Fails if the frame breaks the protocol. */
bool stream_receive(struct stream *stream, const struct frame *frame, struct error *err);

/* Has the stream see, once the current callback returns, whether it can go on. */
void stream_wake(struct stream *stream);

/* Takes the stream off its mux, and ends it for its owner. */
void stream_end(struct stream *stream, const struct error *err);
