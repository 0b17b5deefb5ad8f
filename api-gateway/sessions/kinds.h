/* The kinds of session. A kind brings a route that calls with_new_session (sessions.h), a driver
 * for its attachments (attachment.h), and a line in kinds.c. */
#pragma once

#include <jansson.h>

#include "common/core/buffer.h"

struct attachment;

struct session_kind {
    const char *name;
    const char *id_prefix;
    bool has_events; /* it can be read over SSE */
    bool is_proxied; /* its URL ends in /proxy */
    bool allows_many_clients;

    /* The client is admitted and the guest is found. The driver answers, now or later, with
     * attachment_begin or attachment_fail. */
    void (*open)(struct attachment *attachment);
    /* Follows each `open`, however the attachment ends. No callback runs afterwards. */
    void (*close)(struct attachment *attachment);

    /* Optional, and only after attachment_begin. on_frame returns false for a type that it does
     * not take. */
    bool (*on_frame)(struct attachment *attachment, const char *type, const json_t *frame);
    void (*on_binary)(struct attachment *attachment, struct bytes bytes);
    void (*on_drain)(struct attachment *attachment);
};

extern const struct session_kind process_session_kind;
extern const struct session_kind terminal_session_kind;
extern const struct session_kind port_session_kind;
extern const struct session_kind watch_session_kind;

/* NULL if there is none. */
const struct session_kind *session_kind_named(const char *name);

bool session_check_id(const char *id, struct error *err);
