/* The native API's sessions. A call under the API key makes one and returns a token, with which a
 * client attaches on the data plane. */
#pragma once

#include "kinds.h"
#include "store.h"
#include "tokens.h"
#include "web/router.h"

/* The routes under an attach token. Errors are nested. */
extern const struct surface data_plane_surface;

extern const struct route session_routes[];
extern const struct route command_routes[];
extern const struct route attach_routes[];
extern const struct route port_session_routes[];
extern const struct route port_proxy_routes[];
extern const struct route watch_session_routes[];

/* A session in the making. Allocate it with REQUEST_NEW. */
struct session_draft {
    const struct session_kind *kind;
    struct session_record record; /* set only the fields that the kind needs */
    struct command command;       /* no argv: none */

    /* Set by with_new_session. */
    struct session *session;
    struct token token;
    step_fn next;
};

/* A step, as in web/steps.h. It checks the sandbox, honours an Idempotency-Key, and stores the
 * session. request->state becomes the draft. */
void with_new_session(struct request *request, struct session_draft *draft, step_fn next);

/* The usual `next`: answers 201 with the session. */
void send_new_session(struct request *request);

/* The `attach` object of a new session. */
json_t *view_attach(const struct session_draft *draft);
