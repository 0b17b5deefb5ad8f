/* What both ends of HTTP/2 do with nghttp2. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "connection.h"

enum {
    HTTP2_HEADER_OVERHEAD = 32, /* RFC 9113, section 6.5.2 */
};

struct http2_callbacks {
    nghttp2_on_begin_headers_callback on_begin_headers;
    nghttp2_on_header_callback on_header;
    nghttp2_on_data_chunk_recv_callback on_data;
    nghttp2_on_frame_recv_callback on_frame;
    nghttp2_on_frame_send_callback on_frame_sent;
    nghttp2_on_frame_not_send_callback on_frame_not_sent;
    nghttp2_on_stream_close_callback on_stream_closed;
};

/* For the end that `connection` is. The caller gives windows back, with nghttp2_session_consume. */
nghttp2_session *http2_framer_new(const struct connection *connection,
                                  const struct http2_callbacks *callbacks, void *session,
                                  const nghttp2_settings_entry *settings, size_t setting_count);

/* These two work on the connection's buffers, and return whether the session can go on. */
bool http2_receive_frames(nghttp2_session *framer, struct connection *connection);
bool http2_send_frames(nghttp2_session *framer, struct connection *connection);

/* It borrows both. */
nghttp2_nv http2_field(const char *name, const char *value);

bool http2_is_named(struct bytes name, const char *text);

/* Moves what fits from the front of `unsent`, and returns how much that was. */
size_t http2_take_unsent(struct buffer *unsent, uint8_t *destination, size_t capacity);

/* Lets the peer send as much on that stream as the connection now allows. It never narrows. */
void http2_widen_window(nghttp2_session *framer, int32_t id, const struct connection *connection);
