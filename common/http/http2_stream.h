/* One request and its response on an HTTP/2 connection. nghttp2's callbacks only record what has
 * happened, and the owner hears of it in http2_stream_advance, when nghttp2 is off the stack. */
#pragma once

#include "exchange.h"
#include "http2_framer.h"

enum http2_phase {
    HTTP2_READING_HEAD,
    HTTP2_HEAD_READ,
    HTTP2_SERVING,  /* it has an exchange */
    HTTP2_FINISHED, /* the last of the response may be unsent, or of the request unread */
    HTTP2_RESET,
};

struct http2_stream {
    TAILQ_ENTRY(http2_stream) link;
    enum http2_phase phase;
    bool request_ended;
    bool answered;

    /* The rest is http2_stream.c's own. */
    struct connection *connection;
    nghttp2_session *framer;
    int32_t id;
    struct http_head head;
    size_t head_size;
    bool head_too_large;
    struct buffer cookies;
    struct http_exchange *exchange;
    struct buffer received; /* bounded by the stream's window */
    bool head_is_unsent;    /* it waits a turn, to see whether it is the whole response */
    struct buffer unsent;
    struct header_list trailers;
    size_t discarded;
    struct timer *deadline;
    enum exchange_wait wait;
};

struct http2_stream *http2_stream_new(struct connection *connection, nghttp2_session *framer,
                                      int32_t id);
void http2_stream_add_header(struct http2_stream *stream, struct bytes name, struct bytes value);
void http2_stream_add_body(struct http2_stream *stream, struct bytes bytes);
void http2_stream_advance(struct http2_stream *stream);
void http2_stream_reset(struct http2_stream *stream, uint32_t code);

/* An owner that it still has is told that the client has gone. */
void http2_stream_free(struct http2_stream *stream);
