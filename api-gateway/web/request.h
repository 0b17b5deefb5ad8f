/* One HTTP request, on any surface.
 *
 * A handler owns its request until it ends it, exactly once, with one of the functions under
 * "Ending". A client that leaves ends nothing, so a request is a safe context for any call that
 * completes exactly once. Handlers are chains of steps: see steps.h. */
#pragma once

#include <jansson.h>

#include "cluster/guest.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/host/id.h"
#include "common/http/http.h"
#include "common/http/url.h"
#include "pattern.h"
#include "tally.h"

struct request;

typedef void (*step_fn)(struct request *request);

struct request {
    struct http_exchange *exchange; /* set it to NULL once a WebSocket has taken it over */
    const struct http_request *http;
    const struct surface *surface;
    const struct route *route; /* NULL in send_error if there is none */
    char id[ID_MAX + 1];
    struct path_parameters parameters;
    struct url_query query;
    struct buffer body; /* for BODY_BYTES */
    json_t *json;       /* for BODY_JSON */

    /* Both are NULL on an open route. Its handler sets the tenant once it has checked a token. */
    const struct api_key *key;
    const char *tenant;

    /* Filled by the steps of steps.h and idempotency.h. */
    const char *sandbox_id;
    const struct sandbox_record *sandbox;
    struct guest *guest;
    struct idempotency *idempotency;

    enum sandbox_use use; /* for with_guest, if the request is no mere access */
    bool holds_secrets;   /* set before with_idempotency, if the body does */
    void *state;          /* the handler's own */

    /* For web/ itself. */
    step_fn next;
    uint64_t began_ns;
    bool refused;      /* it ended with an error that had no effect */
    struct id made_id; /* of what it made, for the audit log; idempotent_id sets it */
    struct cleanup *cleanups;
    struct share stream_share;
    struct share memory_share;
    struct share output_share;
};

struct request *request_new(struct http_exchange *exchange);

/* Decoded and borrowed, or NULL. */
const char *request_parameter(const struct request *request, const char *name);
const char *request_query(const struct request *request, const char *name);
const char *request_header(const struct request *request, const char *name);

/* These leave the result alone if the query lacks the name. */
bool request_query_number(const struct request *request, const char *name, uint64_t max,
                          uint64_t *number, struct error *err);
bool request_query_bool(const struct request *request, const char *name, bool *flag,
                        struct error *err);

/* Reads `Prefer: wait` or `wait=SECONDS`. What is not understood is ignored (RFC 7240). */
uint64_t request_preferred_wait_ms(struct request *request, uint64_t unasked_ms);

/* ---- What lasts as long as the request ---- */

/* Calls `release(object)` when the request ends, the last one added first. */
void request_defer(struct request *request, task_fn release, void *object);

/* Takes memory that is for free(), and returns it. */
void *request_keep(struct request *request, void *memory);

/* Takes a reference, and returns the value. */
json_t *request_keep_json(struct request *request, json_t *value);

/* It begins stopped, and is freed with the request. */
struct timer *request_timer(struct request *request, task_fn fire, void *context);

/* Zeroed. */
#define REQUEST_NEW(request, type) ((type *)request_keep(request, memory_new(1, sizeof(type))))

/* ---- Ending. Each of these frees the request ---- */

/* Takes the reference to `body`. */
void request_reply(struct request *request, int status, json_t *body);
void request_reply_bytes(struct request *request, int status, const char *content_type,
                         struct bytes body);
void request_reply_empty(struct request *request, int status);

/* In the surface's envelope. Not after http_start. */
void request_fail(struct request *request, const struct error *err);
PRINTF_LIKE(3)
void request_refuse(struct request *request, enum error_code code, const char *format, ...);

/* For a response begun with http_start: as http_finish and http_abort. */
void request_finish(struct request *request);
void request_abort(struct request *request);
