/* The request that an origin gets in place of the guest's. */
#pragma once

#include "common/http/client.h"
#include "mask.h"
#include "session.h"

/* Starts zeroed. */
struct outgoing {
    struct http_client_request request; /* it borrows from the guest's too */
    struct injection injection;
    struct http_header *headers;
    char *range;
    char *authority;
};

/* Takes the secrets as they are now, and adds to `mask` all that the policy can send this host: any
 * of its replies might show one. Fails as flow_inject does, also if those are too large. The caller
 * frees it even then. */
bool outgoing_build(const struct session *session, const struct http_request *asked,
                    const char *target, struct mask *mask, struct outgoing *outgoing,
                    struct error *err);

void outgoing_free(struct outgoing *outgoing);

/* No other upgrade is passed on: after one to h2c, say, requests would go unseen. */
bool outgoing_is_websocket(const struct http_request *asked);
