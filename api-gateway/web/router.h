/* From an HTTP exchange to a handler: find the route, check the key, read the body, and call it. */
#pragma once

#include "request.h"

enum {
    BODY_LIMIT_DEFAULT = 2 * MIB,
};

/* The least that a route's caller must hold. */
enum access {
    ACCESS_MEMBER, /* any key: the default, so that a route cannot be left open by mistake */
    ACCESS_ADMIN,
    ACCESS_OPERATOR,
    /* No key is looked for; the handler checks a token itself, if it needs one. The route must be
     * BODY_STREAMED, so that a stranger cannot make us hold a body. */
    ACCESS_OPEN,
};

enum body_kind {
    BODY_JSON,     /* one object, in request->json. No body counts as {} */
    BODY_BYTES,    /* unparsed, in request->body */
    BODY_STREAMED, /* still paused: the handler calls http_set_handler and http_resume */
};

/* A table of routes ends with {0}. The first match wins, and GET also serves HEAD. */
struct route {
    const char *method;  /* "*" for any */
    const char *pattern; /* see pattern.h */
    step_fn handle;
    enum access access;
    enum body_kind body;
    size_t body_limit; /* 0: BODY_LIMIT_DEFAULT */
};

/* One API, with its own way to carry a key and to word an error. */
struct surface {
    /* Optional. A surface that has this gets the requests it claims, whatever their path, and no
     * others. The surfaces without it share the remaining requests by path. */
    bool (*claims)(const struct http_request *http);
    const struct route *const *tables; /* ending in NULL */
    /* Optional. Runs first for each of the surface's requests, to add headers such as CORS's. */
    void (*prepare)(struct request *request);
    /* The API key, borrowed from `http`, or NULL. Needed unless every route is open. */
    const char *(*find_key)(const struct http_request *http);
    /* Answers with the error, which ends the request. Handlers call request_fail instead. */
    void (*send_error)(struct request *request, const struct error *err);
};

/* Takes the exchange. `surfaces` ends in NULL, and its first answers for unknown paths. */
void router_dispatch(const struct surface *const *surfaces, struct http_exchange *exchange);

/* The token of `Authorization: Bearer`, or NULL. */
const char *bearer_token(const struct http_request *http);
