/* A proxy's URL on a line, the host to ask for on another, and then what the proxy answers. */
#include "fuzz.h"
#include "tunnel.h"

enum {
    PORT = 443,
};

void fuzz_one(struct bytes input)
{
    AUTO_FREE char *url = take_line(&input);
    AUTO_FREE char *host = take_line(&input);
    bool is_socks = false;
    struct error err;
    AUTO_FREE struct egress_proxy *proxy = tunnel_parse_proxy(url, &is_socks, &err);
    if (proxy == NULL || strlen(host) > HOST_NAME_SIZE_MAX) {
        return;
    }
    assert(proxy->port > 0 && proxy->port <= UINT16_MAX);
    check_decodes(egress_proxy_type(), proxy);

    struct tunnel tunnel = {0};
    tunnel_begin(&tunnel, proxy, is_socks, host, PORT);
    assert(tunnel.output.size > 0 && tunnel.step != TUNNEL_OPEN);
    bool is_sound = true;
    while (is_sound && input.size > 0 && tunnel.step != TUNNEL_OPEN) {
        is_sound = tunnel_read(&tunnel, take_byte(&input), &err);
    }
    tunnel_free(&tunnel);
}
