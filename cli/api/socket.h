/* A WebSocket to the server. No callback runs from inside these functions, and any of them may be
 * called from a callback. */
#pragma once

#include "common/core/buffer.h"

struct socket_handler {
    void (*on_message)(void *context, struct bytes bytes, bool is_binary);
    /* All that was sent has left. May be NULL. */
    void (*on_drain)(void *context);
    /* The last callback. `err` is NULL if the server closed the socket in good order. */
    void (*on_end)(void *context, const struct error *err);
};

struct socket;

/* `header` is one more line for the handshake, or NULL. */
struct socket *socket_open(const char *path, const char *token, const char *header,
                           const struct socket_handler *handler, void *context);

/* Only once a message has arrived. It always takes the bytes; when it returns false, wait for
 * on_drain. */
bool socket_send(struct socket *socket, struct bytes bytes, bool is_binary);

/* Messages that have already been read still arrive after a pause. */
void socket_pause(struct socket *socket);
void socket_resume(struct socket *socket);

/* Hangs up and frees it. No callback runs afterwards. Takes NULL. */
void socket_close(struct socket *socket);
