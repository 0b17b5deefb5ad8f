/* The client's half of the HTTP exchange that opens a WebSocket (RFC 6455, section 4). */
#pragma once

#include "common/core/buffer.h"

/* What the server must echo to prove that it understood. */
struct handshake {
    char proof[32];
};

/* Appends the request. `header` is one more line, or NULL. */
struct handshake handshake_begin(const char *url, const char *token, const char *header,
                                 struct buffer *request);

enum handshake_state {
    HANDSHAKE_INCOMPLETE,
    HANDSHAKE_ACCEPTED,
    HANDSHAKE_FAILED,
};

/* Judges all that has been received so far. Once accepted, it leaves only the frames there. */
enum handshake_state handshake_read(const struct handshake *handshake, struct buffer *received,
                                    struct error *err);
