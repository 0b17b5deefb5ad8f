/* Asking a proxy for a connection, with HTTP's CONNECT or with SOCKS5. It does no I/O. */
#pragma once

#include "schemas/messages.h"

/* Parses http:// or socks5://[USER:PASSWORD@]HOST:PORT. The result is for free(). */
struct egress_proxy *tunnel_parse_proxy(const char *url, bool *is_socks, struct error *err);

enum tunnel_step {
    TUNNEL_HTTP_REPLY,
    TUNNEL_SOCKS_METHOD,
    TUNNEL_SOCKS_LOGIN,
    TUNNEL_SOCKS_REPLY,
    TUNNEL_OPEN,
};

struct tunnel {
    enum tunnel_step step;
    struct buffer output; /* to send */
    struct buffer input;
    struct buffer login;
    struct buffer request;
};

/* `host` is a name or an address. */
void tunnel_begin(struct tunnel *tunnel, const struct egress_proxy *proxy, bool is_socks,
                  const char *host, uint16_t port);

/* One byte at a time, since what follows the proxy's last is the origin's. */
bool tunnel_read(struct tunnel *tunnel, uint8_t byte, struct error *err);

/* Leaves it zeroed. */
void tunnel_free(struct tunnel *tunnel);
