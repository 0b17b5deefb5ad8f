/* A session has one client at a time, across all gateways.
 *
 * The client's gateway holds a short lease, and keeps renewing it. A newcomer that finds the seat
 * taken does not give up at once, since it may be that same client, back before its old connection
 * was seen to close or after its gateway was killed. It waits until the seat comes free, or until
 * the lease is renewed, which proves that the holder lives. */
#pragma once

#include "common/core/error.h"

struct seat;

struct seat_handler {
    void (*on_taken)(void *context);
    /* The last callback. ERR_BUSY: another client has the seat. ERR_UNAUTHORIZED: the session was
     * revoked. */
    void (*on_lost)(void *context, const struct error *err);
};

/* A shared seat has room for any number of clients, and only tells them of a revocation. */
struct seat *seat_take(const char *session_id, const char *token, bool is_shared,
                       const struct seat_handler *handler, void *context);

/* Call it exactly once, also after on_lost. No callback runs afterwards. Takes NULL. */
void seat_leave(struct seat *seat);
