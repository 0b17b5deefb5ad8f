#include "seat.h"

#include "common/core/clock.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"
#include "store.h"

enum {
    RENEW_MS = SEAT_LEASE_MS / 3,
    POLL_MS = 25,
    /* A renewal this soon may have crossed with the close of the holder's connection. */
    GRACE_MS = 500,
};

struct seat {
    char session_id[ID_MAX + 1];
    char token[ID_MAX + 1];
    struct id holder;
    struct timer *timer;
    uint64_t grace_end;
    uint64_t rivals_lease_end;
    bool is_shared;
    bool is_taken;
    bool is_asking; /* the store holds a pointer to this seat */
    bool has_left;
    const struct seat_handler *handler;
    void *context;
};

static void lose(struct seat *seat, enum error_code code, const char *why)
{
    struct error err;
    error_set(&err, code, "session %s %s", seat->session_id, why);
    seat->handler->on_lost(seat->context, &err);
}

static void on_occupied(struct seat *seat, uint64_t lease_end)
{
    bool was_renewed = seat->rivals_lease_end != 0 && lease_end != seat->rivals_lease_end;
    if (seat->is_taken || (was_renewed && clock_steady_ms() >= seat->grace_end)) {
        lose(seat, ERR_BUSY, "has another client attached");
        return;
    }
    seat->rivals_lease_end = lease_end;
    timer_start(seat->timer, POLL_MS);
}

static void on_status(void *context, const struct seat_status *status, const struct error *err)
{
    struct seat *seat = context;
    seat->is_asking = false;
    if (seat->has_left) {
        free(seat);
    } else if (seat->is_taken && (err != NULL || status->is_ours)) {
        /* A stream does not need Redis, so it outlasts an outage. */
        timer_start(seat->timer, RENEW_MS);
    } else if (err != NULL) {
        seat->handler->on_lost(seat->context, err);
    } else if (status->is_revoked) {
        lose(seat, ERR_UNAUTHORIZED, "was revoked");
    } else if (status->is_ours) {
        seat->is_taken = true;
        timer_start(seat->timer, RENEW_MS);
        seat->handler->on_taken(seat->context);
    } else {
        on_occupied(seat, status->lease_end);
    }
}

static void ask(void *context)
{
    struct seat *seat = context;
    seat->is_asking = true;
    session_hold_seat(seat->session_id, seat->holder.text, seat->token, on_status, seat);
}

struct seat *seat_take(const char *session_id, const char *token, bool is_shared,
                       const struct seat_handler *handler, void *context)
{
    struct seat *seat = NEW(struct seat);
    text_store(seat->session_id, sizeof(seat->session_id), session_id);
    text_store(seat->token, sizeof(seat->token), token);
    seat->is_shared = is_shared;
    seat->holder = is_shared ? (struct id){"shared"} : id_new("");
    seat->timer = timer_new(ask, seat);
    seat->grace_end = clock_steady_ms() + GRACE_MS;
    seat->handler = handler;
    seat->context = context;
    ask(seat);
    return seat;
}

void seat_leave(struct seat *seat)
{
    if (seat == NULL) {
        return;
    }
    if (!seat->is_shared) {
        session_leave_seat(seat->session_id, seat->holder.text);
    }
    timer_free(seat->timer);
    seat->has_left = true;
    if (!seat->is_asking) {
        free(seat);
    }
}
