/* One connection from a guest, as its requests see it. */
#pragma once

#include "common/http/adopt.h"
#include "flow.h"
#include "origins.h"

struct session {
    struct flow *flow; /* NULL once it has ended */
    const char *host;
    uint16_t port;
    bool is_tls;
    bool has_logged;
    uint64_t began_at;
    struct http_adopted *guest;
    struct origins *origins;
    TAILQ_HEAD(, request) requests;
};
