/* The server's end of a WebSocket, over an HTTP exchange. Back-pressure and ownership are as in
 * http.h, and websocket_close is the one way to give it up. */
#pragma once

#include "http.h"

struct websocket;

struct websocket_handler {
    /* One whole message. Text is valid UTF-8. */
    void (*on_message)(void *context, struct bytes bytes, bool is_binary);
    void (*on_drain)(void *context);
    /* The client has closed, gone, or broken the protocol. */
    void (*on_gone)(void *context);
};

struct websocket_options {
    const char *subprotocol; /* the one to confirm, or NULL */
    size_t max_message_size;
    const struct websocket_handler *handler;
    void *context;
};

/* Takes the exchange over. On failure (a bad handshake) it is still the caller's to answer. */
struct websocket *websocket_accept(struct http_exchange *exchange,
                                   const struct websocket_options *options, struct error *err);

bool websocket_send(struct websocket *socket, struct bytes bytes, bool is_binary);
void websocket_pause(struct websocket *socket);
void websocket_resume(struct websocket *socket);

/* Sends what was queued, then a close frame with `code`. */
void websocket_close(struct websocket *socket, uint16_t code);
