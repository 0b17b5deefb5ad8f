/* The response of a streaming call. Its status is 200 whatever happens, and its last frame holds
 * the error, if any. The head goes out with the first message, so that a sandbox that turns out not
 * to run is still the proxy's 502. */
#pragma once

#include "web/request.h"

#define RPC_STREAM_TYPE "application/connect+json"

/* Set it up with rpc_stream_open. It must last as long as its request. */
struct rpc_stream {
    struct request *request;
    uint64_t timeout_ms; /* the client's; 0 if it has none */
    const char *keepalive;
    uint64_t keepalive_ms;
    struct timer *keepalive_timer;
    bool started;
};

/* `keepalive` is the JSON to send after a silence, once something else has been sent; or NULL. */
bool rpc_stream_open(struct rpc_stream *stream, struct request *request, const char *keepalive,
                     struct error *err);

/* Has the stream end with deadline_exceeded when the client's timeout runs out. */
void rpc_stream_keep_deadline(struct rpc_stream *stream);

/* These return false when the client is behind, as http_write does. The first takes the reference,
 * and the second sends the JSON that `before`, the base64 of `bytes` and `after` make up. */
bool rpc_stream_send(struct rpc_stream *stream, json_t *message);
bool rpc_stream_send_base64(struct rpc_stream *stream, const char *before, struct bytes bytes,
                            const char *after);

/* Ends the request. `err` is NULL for success. */
void rpc_stream_end(struct rpc_stream *stream, const struct error *err);

/* For send_error: a whole response that holds only the error. */
void rpc_stream_refuse(struct request *request, const struct error *err);
