/* The real HTTP server on one connection, under an owner that checks what it is handed.
 *
 * The letter after a path's first slash picks the answer: /count, /echo, /hold (until /release),
 * /large, /short, /abort, /dismiss, /upgrade, /websocket, or else an empty one at once. */
#pragma once

#include "http_peer.h"

enum {
    SERVICE_MESSAGE_MAX = 300, /* of a WebSocket */
};

/* Only a proxy takes HTTP/2 without TLS. */
void service_open(struct peer *client, bool is_proxy);

/* Resumes whatever is held. */
void service_release(void);

/* The client leaves, and the server must have let go of everything. */
void service_close(struct peer *client);
