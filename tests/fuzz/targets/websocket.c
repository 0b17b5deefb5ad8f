/* What a client sends after a WebSocket's handshake, which http1_server covers. The server echoes
 * each message, in sound frames, whether the bytes come whole or split. */
#include <wslay/wslay.h>

#include "http_service.h"

enum {
    OPCODE_BITS = 0x0f,
    LENGTH_OF_TWO_BYTES = 126,
};

static const char HANDSHAKE[] = "GET /websocket HTTP/1.1\r\n"
                                "Host: a\r\n"
                                "Connection: upgrade\r\n"
                                "Upgrade: websocket\r\n"
                                "Sec-WebSocket-Version: 13\r\n"
                                "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";

/* Control frames are left out: a pong may overtake a message, and a close may overtake a pong. */
static void list_messages(struct bytes heard, struct buffer *account)
{
    while (heard.size > 0) {
        uint8_t opcode = take_byte(&heard) & OPCODE_BITS;
        size_t size = take_byte(&heard);
        assert(size <= LENGTH_OF_TWO_BYTES);
        size = size == LENGTH_OF_TWO_BYTES ? take_number(&heard, 2) : size;
        assert(size <= heard.size);
        struct bytes payload = take_bytes(&heard, size);
        assert(opcode != WSLAY_CONNECTION_CLOSE || heard.size == 0);
        if (!wslay_is_ctrl_frame(opcode)) {
            buffer_printf(account, "%d %zu ", opcode, size);
            buffer_append(account, payload);
        }
    }
}

static void converse(struct bytes input, bool is_split, struct buffer *account)
{
    struct peer client;
    service_open(&client, false);
    peer_send(&client, bytes_of_text(HANDSHAKE));
    assert(text_after(buffer_text(&client.heard), "HTTP/1.1 101 ") != NULL);
    buffer_free(&client.heard);
    AUTO_CUTTER pieces = cutter_new(input, is_split);
    peer_send_pieces(&client, &pieces);
    service_release();
    peer_settle(&client);
    service_close(&client);
    list_messages(buffer_bytes(&client.heard), account);
    buffer_free(&client.heard);
}

void fuzz_one(struct bytes input)
{
    AUTO_BUFFER of_whole = {0};
    converse(input, false, &of_whole);
    AUTO_BUFFER of_pieces = {0};
    converse(input, true, &of_pieces);
    /* No echo follows a close, so one that arrives together with messages cuts their echoes off. */
    struct bytes longer = buffer_bytes(&of_pieces);
    assert(same_bytes(buffer_bytes(&of_whole), take_bytes(&longer, of_whole.size)));
}
