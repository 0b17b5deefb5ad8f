#include "http_peer.h"

#include <sys/socket.h>
#include <unistd.h>

#include "common/http/http2_framer.h"

enum {
    SOCKET_BUFFER_SIZE = 32 * KIB,
    PAYLOAD_MAX = 16 * KIB,
    LITERAL_MAX = 126, /* what one byte of HPACK can count */
    LARGE_FRAMES_MAX = 32,
    /* Past this, a script's further steps would only be slow. */
    SCRIPTED_SIZE_MAX = MIB,
};

int peer_open(struct peer *peer)
{
    int ends[2];
    int status = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
    assert(status == 0);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_SIZE}, sizeof(int));
    *peer = (struct peer){.fd = ends[0]};
    return ends[1];
}

void peer_settle(struct peer *peer)
{
    static uint8_t received[2 * SOCKET_BUFFER_SIZE];
    for (;;) {
        settle_loop();
        ssize_t size = peer->is_deaf ? 0 : recv(peer->fd, received, sizeof(received), 0);
        if (size <= 0) {
            return;
        }
        buffer_append(&peer->heard, BYTES_OF(received, (size_t)size));
    }
}

void peer_send(struct peer *peer, struct bytes bytes)
{
    while (bytes.size > 0) {
        ssize_t sent = send(peer->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
        if (sent <= 0) {
            return;
        }
        bytes = bytes_after(bytes, (size_t)sent);
        peer_settle(peer);
    }
}

void peer_send_pieces(struct peer *peer, struct cutter *pieces)
{
    for (struct bytes piece; cutter_next(pieces, &piece);) {
        peer_send(peer, piece);
    }
}

void peer_leave(struct peer *peer)
{
    shutdown(peer->fd, SHUT_WR);
    peer_settle(peer);
    fire_timers();
    descriptor_release(&peer->fd);
    settle_loop();
    fire_timers();
}

static void append_frame(struct buffer *out, uint8_t type, uint8_t flags, uint8_t stream,
                         struct bytes payload)
{
    const uint8_t head[] = {0,     payload.size >> CHAR_BIT, payload.size, type, flags, 0, 0, 0,
                            stream};
    buffer_append(out, BYTES_OF(head, sizeof(head)));
    buffer_append(out, payload);
}

static void append_literal(struct buffer *block, struct bytes text)
{
    uint8_t size = MIN(text.size, LITERAL_MAX);
    buffer_append(block, BYTES_OF(&size, 1));
    buffer_append(block, BYTES_OF(text.data, size));
}

static void append_fields(struct buffer *block, struct bytes *script)
{
    for (struct bytes line; (line = take_until(script, '\n')).size > 0;) {
        buffer_append(block, BYTES_OF("", 1)); /* a literal that is not indexed */
        append_literal(block, take_until(&line, ' '));
        append_literal(block, line);
    }
}

static void append_block(struct buffer *out, uint8_t flags, uint8_t stream, struct bytes block)
{
    uint8_t type = NGHTTP2_HEADERS;
    do {
        struct bytes payload = take_bytes(&block, PAYLOAD_MAX);
        flags =
            (flags & NGHTTP2_FLAG_END_STREAM) | (block.size == 0 ? NGHTTP2_FLAG_END_HEADERS : 0);
        append_frame(out, type, flags, stream, payload);
        type = NGHTTP2_CONTINUATION;
    } while (block.size > 0);
}

static void append_headers(struct buffer *out, struct bytes *script)
{
    uint8_t flags = take_byte(script);
    uint8_t stream = take_byte(script);
    AUTO_BUFFER block = {0};
    append_fields(&block, script);
    append_block(out, flags, stream, buffer_bytes(&block));
}

static void append_many_headers(struct buffer *out, struct bytes *script)
{
    uint8_t stream = take_byte(script);
    size_t size = take_byte(script) * KIB / 2;
    AUTO_BUFFER block = {0};
    append_fields(&block, script);
    AUTO_BUFFER repeated = {0};
    append_fields(&repeated, script);
    for (size_t i = 0; i < 2 * HTTP_HEADER_COUNT_MAX && block.size < size; i++) {
        buffer_append(&block, buffer_bytes(&repeated));
    }
    append_block(out, 0, stream, buffer_bytes(&block));
}

static void append_large_data(struct buffer *out, struct bytes *script)
{
    static const uint8_t zeros[PAYLOAD_MAX];
    uint8_t flags = take_byte(script) & NGHTTP2_FLAG_END_STREAM;
    uint8_t stream = take_byte(script);
    for (size_t left = take_byte(script) % LARGE_FRAMES_MAX; left > 0; left--) {
        append_frame(out, NGHTTP2_DATA, left == 1 ? flags : 0, stream,
                     BYTES_OF(zeros, sizeof(zeros)));
    }
}

static void append_any_frame(struct buffer *out, struct bytes *script)
{
    uint8_t type = take_byte(script);
    uint8_t flags = take_byte(script);
    uint8_t stream = take_byte(script);
    append_frame(out, type, flags, stream, take_counted(script));
}

void peer_play_http2(struct peer *peer, struct bytes script)
{
    AUTO_BUFFER out = {0};
    size_t sent = 0;
    while (script.size > 0 && sent + out.size < SCRIPTED_SIZE_MAX) {
        switch (take_byte(&script)) {
        case 'F':
            append_any_frame(&out, &script);
            break;
        case 'H':
            append_headers(&out, &script);
            break;
        case 'M':
            append_many_headers(&out, &script);
            break;
        case 'D':
            append_large_data(&out, &script);
            break;
        case 'R':
            buffer_append(&out, take_counted(&script));
            break;
        case 'S':
            peer_send(peer, buffer_bytes(&out));
            sent += out.size;
            buffer_consume(&out, out.size);
            break;
        case 'Z':
            peer->is_deaf = !peer->is_deaf;
            peer_settle(peer);
            break;
        case 'T':
            fire_timers();
            break;
        default:
            break;
        }
    }
    peer_send(peer, buffer_bytes(&out));
}
