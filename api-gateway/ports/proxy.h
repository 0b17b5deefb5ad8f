/* The reverse proxy into a guest's port. It streams both ways, carries upgrades, and closes the
 * guest's connection when the client goes. Each request is written out afresh on a connection of
 * its own, so no framing of the client's reaches the guest, nor the guest's the client. */
#pragma once

#include "web/request.h"

/* Its text is borrowed for as long as the request lives. */
struct proxy_options {
    uint16_t port;
    const char *path; /* still encoded; NULL: the request's own */
    const char *host; /* empty: the request's own */
    /* The request came by the API's own host name, so the guest must not speak for that origin. */
    bool shares_api_origin;
    bool has_access; /* the caller has shown a token that lets it run commands */
    /* Optional. No header, or entry of Sec-WebSocket-Protocol, that holds it reaches the guest.
     * The headers of access.h and E2B's routing headers never do. */
    const char *secret;
};

/* For a BODY_STREAMED route, once request->guest is set. It ends the request. A failure before the
 * response begins, such as ERR_PORT_CLOSED, goes to request_fail. */
void proxy_forward(struct request *request, const struct proxy_options *options);
