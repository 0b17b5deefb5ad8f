/* A client of the HTTP/1 server. The input is a byte of flags, and then what the client sends. */
#include "http_service.h"

enum {
    IS_PROXY = 1,
    IS_SPLIT = 2,
    IS_DEAF = 4,
    STALLS = 8,
};

void fuzz_one(struct bytes input)
{
    uint8_t flags = take_byte(&input);
    struct peer client;
    service_open(&client, (flags & IS_PROXY) != 0);
    client.is_deaf = (flags & IS_DEAF) != 0;
    AUTO_CUTTER pieces = cutter_new(input, (flags & IS_SPLIT) != 0);
    peer_send_pieces(&client, &pieces);
    if ((flags & STALLS) != 0) {
        fire_timers();
    }
    service_close(&client);
    buffer_free(&client.heard);
}
