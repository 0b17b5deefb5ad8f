/* The other end of a socket from the HTTP code under test. */
#pragma once

#include "fuzz.h"

struct peer {
    int fd;
    struct buffer heard;
    bool is_deaf; /* it reads nothing, so that output piles up */
};

/* Returns the descriptor of the end under test. */
int peer_open(struct peer *peer);

/* These three return once nothing more happens. What the other end leaves unread may be lost. */
void peer_settle(struct peer *peer);
void peer_send(struct peer *peer, struct bytes bytes);
void peer_send_pieces(struct peer *peer, struct cutter *pieces);

/* Ends its output, lets every deadline pass, and closes. `heard` stays, for the caller to free. */
void peer_leave(struct peer *peer);

/* Random bytes would seldom get past nghttp2, so HTTP/2 is sent by a script. A step is a letter:
 *
 *   F  a frame: its type, flags and stream in a byte each, and a counted payload
 *   H  HEADERS: flags, stream, and lines of "NAME VALUE" up to an empty one
 *   D  DATA: flags, stream, and how many frames of the largest size
 *   M  the same, but large: stream, a size, lines, and more lines that are repeated
 *   R  counted bytes, as they are
 *   S  sends what has gathered      Z  starts or stops reading      T  the timers fire */
void peer_play_http2(struct peer *peer, struct bytes script);
