#include "http2_framer.h"

#include <string.h>
#include <sys/param.h>

#include "common/core/memory.h"

enum {
    CONNECTION_WINDOW = 16 * MIB,
    /* Past this many frames that the peer has yet to read, its own go unread. */
    QUEUED_FRAMES_MAX = 1024,
};

/* By default nghttp2 would drop such a header, and serve the rest as if it were the whole. */
static int on_invalid_header(nghttp2_session *framer, const nghttp2_frame *frame,
                             const uint8_t *name, size_t name_size, const uint8_t *value,
                             size_t value_size, uint8_t flags, void *session)
{
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

/* Each of these calls can fail only for want of memory: see memory.h. */
nghttp2_session *http2_framer_new(const struct connection *connection,
                                  const struct http2_callbacks *callbacks, void *session,
                                  const nghttp2_settings_entry *settings, size_t setting_count)
{
    nghttp2_session_callbacks *table = NULL;
    nghttp2_option *options = NULL;
    if (nghttp2_session_callbacks_new(&table) != 0 || nghttp2_option_new(&options) != 0) {
        abort();
    }
    nghttp2_session_callbacks_set_on_begin_headers_callback(table, callbacks->on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(table, callbacks->on_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(table, on_invalid_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, callbacks->on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, callbacks->on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(table, callbacks->on_frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(table, callbacks->on_frame_not_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(table, callbacks->on_stream_closed);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_session *framer = NULL;
    int status = connection->set->is_client
                     ? nghttp2_session_client_new2(&framer, table, session, options)
                     : nghttp2_session_server_new2(&framer, table, session, options);
    if (status != 0) {
        abort();
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(table);
    nghttp2_submit_settings(framer, NGHTTP2_FLAG_NONE, settings, setting_count);
    nghttp2_session_set_local_window_size(framer, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW);
    return framer;
}

bool http2_receive_frames(nghttp2_session *framer, struct connection *connection)
{
    struct buffer *input = &connection->input;
    if (input->size == 0 || nghttp2_session_get_outbound_queue_size(framer) > QUEUED_FRAMES_MAX) {
        return true;
    }
    ssize_t taken = nghttp2_session_mem_recv(framer, input->data, input->size);
    buffer_consume(input, input->size);
    return taken >= 0;
}

bool http2_send_frames(nghttp2_session *framer, struct connection *connection)
{
    while (connection_backlog(connection) < OUTPUT_HIGH_MARK) {
        const uint8_t *frame = NULL;
        ssize_t size = nghttp2_session_mem_send(framer, &frame);
        if (size <= 0) {
            return size == 0 && nghttp2_session_want_read(framer);
        }
        buffer_append(&connection->output, BYTES_OF(frame, (size_t)size));
        if (connection->input.size > 0) {
            connection_wake(connection); /* it was left for a shorter queue */
        }
    }
    return true;
}

void http2_widen_window(nghttp2_session *framer, int32_t id, const struct connection *connection)
{
    int32_t window = (int32_t)connection_stream_window(connection);
    if (window > nghttp2_session_get_stream_effective_local_window_size(framer, id)) {
        nghttp2_session_set_local_window_size(framer, NGHTTP2_FLAG_NONE, id, window);
    }
}

nghttp2_nv http2_field(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NONE};
}

bool http2_is_named(struct bytes name, const char *text)
{
    return name.size == strlen(text) && memcmp(name.data, text, name.size) == 0;
}

size_t http2_take_unsent(struct buffer *unsent, uint8_t *destination, size_t capacity)
{
    size_t size = MIN(capacity, unsent->size);
    if (size > 0) {
        memcpy(destination, unsent->data, size);
        buffer_consume(unsent, size);
    }
    return size;
}
