/* One outgoing HTTP request, with both bodies in memory. It follows no redirect, uses no proxy, and
 * trusts the system's CAs or SSL_CERT_FILE. */
#pragma once

#include <stdatomic.h>

#include "address_rule.h"
#include "common/core/buffer.h"

/* Keys for AWS Signature Version 4. */
struct s3_keys {
    const char *region;
    const char *access_key;
    const char *secret_key;
};

struct fetch_request {
    const char *method;
    const char *url;
    const char *const *headers; /* whole lines, ending in NULL; or NULL */
    struct bytes body;          /* borrowed until the end; the rest is copied */
    size_t response_max;        /* the rest of a longer response is not read */
    uint64_t timeout_ms;        /* for all of it; if 0, it fails when it stalls instead */
    const struct s3_keys *keys; /* optional: signs the request */
    /* For a URL from a user, and borrowed until the end. A refusal is ERR_FORBIDDEN. */
    const struct address_rule *rule;
    /* Optional. Takes a successful response's body as it comes, or ends it by returning false. */
    bool (*on_body)(void *context, long status, struct bytes bytes);
};

struct fetch_response {
    long status;
    struct bytes body;
    bool is_cut_short;       /* at response_max */
    const char *location;    /* of a redirect, made absolute; or "" */
    uint64_t retry_after_ms; /* how long it asks us to wait, or 0 */
    void *handle;            /* for fetch_header */
};

/* Any status is a response, which is borrowed. Getting none is ERR_UNAVAILABLE. */
typedef void (*fetch_fn)(void *context, const struct fetch_response *response,
                         const struct error *err);

void fetch(const struct fetch_request *request, fetch_fn done, void *context);

/* The same for a thread that may block: `done` runs before it returns. It gives up within a second
 * of `stop`, which may be NULL, becoming true. */
void fetch_blocking(const struct fetch_request *request, const atomic_bool *stop, fetch_fn done,
                    void *context);

bool fetch_succeeded(const struct fetch_response *response);

/* The values of all headers of that name, with commas between them, for free(). "" if none. */
char *fetch_header(const struct fetch_response *response, const char *name);

/* Whether it is a well-formed http or https URL. */
bool fetch_check_url(const char *url, struct error *err);
