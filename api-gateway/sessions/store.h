/* Sessions in Redis, where every gateway sees them. session_store.lua makes each change. */
#pragma once

#include "schemas/messages.h"

enum {
    SESSION_LIFETIME_MS = 24 * 60 * 60 * 1000,
    /* Counted from its last use, so that a client which drops after hours can still resume. */
    TOKEN_LIFETIME_MS = 5 * 60 * 1000,
    /* How long a client's seat outlives a gateway that was killed. */
    SEAT_LEASE_MS = 5000,
};

struct session {
    struct session_record *record;
    struct command *command; /* for a process that has not started; otherwise NULL */
    enum session_state state;
    uint64_t attaches;
    uint64_t updated_at;
};

/* `session` is borrowed, and NULL on failure. */
typedef void (*session_fn)(void *context, const struct session *session, const struct error *err);

struct session *session_copy(const struct session *session);
/* Takes NULL. */
void session_free(struct session *session);

/* Stores the session unless it exists, and in both cases makes `token` open it. `command` may be
 * NULL. For a revoked session it fails with ERR_CONFLICT. */
void session_create(const struct session_record *record, const struct command *command,
                    const char *token, session_fn done, void *context);

/* These fail with ERR_NOT_FOUND. The caller checks whose session it is. */
void session_get(const char *id, session_fn done, void *context);
void session_revoke(const char *id, session_fn done, void *context);

/* Also fails with ERR_UNAUTHORIZED or ERR_FORBIDDEN unless the token opens the session.
 * Prolongs the token. */
void session_open(const char *id, const char *token, session_fn done, void *context);

/* `next_after` is NULL at the end of the list. */
typedef void (*sessions_fn)(void *context, const struct session *sessions, size_t count,
                            const char *next_after, const struct error *err);

/* A sandbox's sessions, newest first. `kind` and `after` may be NULL. */
void session_list(const char *sandbox_id, const char *kind, const char *after, size_t limit,
                  sessions_fn done, void *context);

/* Forgets the command, so that it can never run a second time. */
void session_note_started(const char *id);

/* SESSION_CLOSED or SESSION_FAILED. */
void session_note_ended(const char *id, enum session_state state);

/* ---- The seat of a session's one client ---- */

struct seat_status {
    bool is_ours;
    bool is_revoked;
    uint64_t lease_end; /* of another holder; it moves for as long as that one lives */
};

typedef void (*seat_fn)(void *context, const struct seat_status *status, const struct error *err);

/* Takes the seat if it is free, or renews the holder's lease, and prolongs the token. */
void session_hold_seat(const char *id, const char *holder, const char *token, seat_fn done,
                       void *context);
void session_leave_seat(const char *id, const char *holder);
