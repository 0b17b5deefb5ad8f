/* A client of the HTTP/2 server. The input is a script: see http_peer.h. */
#include <nghttp2/nghttp2.h>

#include "http_service.h"

void fuzz_one(struct bytes input)
{
    static const char greeting[] = NGHTTP2_CLIENT_MAGIC "\0\0\0\4\0\0\0\0\0"; /* empty SETTINGS */
    struct peer client;
    service_open(&client, true);
    peer_send(&client, BYTES_OF(greeting, sizeof(greeting) - 1));
    peer_play_http2(&client, input);
    service_close(&client);
    buffer_free(&client.heard);
}
