#include "rewrite.h"

#include <string.h>

#include "access.h"
#include "common/core/text.h"
#include "common/http/client.h"

#define SUBPROTOCOLS "sec-websocket-protocol"

static const char *const kept_from_guest[] = {
    PORT_TOKEN_HEADER,
    E2B_PORT_TOKEN_HEADER,
    "e2b-sandbox-id",
    "e2b-sandbox-port",
    "proxy-authorization",
    HAS_ACCESS_HEADER,
    NULL,
};

/* Alt-Svc names ports that the client cannot reach. The rest have a web server in front of us
 * fetch one of its own files or private routes. */
static const char *const kept_from_client[] = {
    "alt-svc", "x-accel-redirect", "x-lighttpd-send-file", "x-sendfile", NULL,
};

/* These would outlive the response, and act on all that the origin serves. */
static const char *const kept_from_api_origin[] = {
    "cache-control",
    "cdn-cache-control",
    "clear-site-data",
    "nel",
    "report-to",
    "service-worker-allowed",
    "set-cookie",
    "set-cookie2",
    "strict-transport-security",
    "surrogate-control",
    "x-accel-expires",
    "x-content-type-options",
    "x-request-id",
    NULL,
};

static bool holds_secret(const struct proxy_options *options, const char *text)
{
    return !text_is_empty(options->secret) && strstr(text, options->secret) != NULL;
}

/* Splits a list of subprotocols into those that hold the secret, and the others. */
static void sort_subprotocols(const struct proxy_options *options, const char *list,
                              struct buffer *ours, struct buffer *theirs)
{
    AUTO_FREE char *copy = text_copy(list);
    char *rest = copy;
    for (const char *entry = NULL; (entry = strsep(&rest, ", \t")) != NULL;) {
        struct buffer *side = holds_secret(options, entry) ? ours : theirs;
        if (!text_is_empty(entry)) {
            buffer_printf(side, "%s%s", side->size > 0 ? ", " : "", entry);
        }
    }
}

static void add_header(struct header_list *out, const char *name, const char *value)
{
    header_list_add(out, bytes_of_text(name), bytes_of_text(value));
}

static void pass_header(const struct proxy_options *options, const struct http_header *header,
                        struct header_list *out)
{
    if (!holds_secret(options, header->value)) {
        add_header(out, header->name, header->value);
    } else if (text_equal(header->name, SUBPROTOCOLS)) {
        AUTO_BUFFER ours = {0};
        AUTO_BUFFER theirs = {0};
        sort_subprotocols(options, header->value, &ours, &theirs);
        if (theirs.size > 0) {
            add_header(out, SUBPROTOCOLS, buffer_text(&theirs));
        }
    }
}

const char *rewrite_upgrade(const struct http_request *http)
{
    const char *protocol = http->wants_upgrade ? http_header(http, "upgrade") : NULL;
    /* h2c's settings travel in a header for one hop, and so cannot be passed on. */
    return protocol != NULL && strcasecmp(protocol, "h2c") != 0 ? protocol : NULL;
}

void rewrite_request(const struct http_request *http, const struct proxy_options *options,
                     struct header_list *out)
{
    /* The client's Connection is applied here. Later it would also remove the headers that we add,
     * and the interpreter takes a request without them for the gateway's own. */
    for (size_t i = 0; i < http->header_count; i++) {
        const char *name = http->headers[i].name;
        if (http_is_forwardable(http->headers, http->header_count, name) &&
            !text_is_one_of(name, kept_from_guest)) {
            pass_header(options, &http->headers[i], out);
        }
    }
    if (options->port == INTERPRETER_PORT && options->has_access) {
        add_header(out, HAS_ACCESS_HEADER, "true");
    }
    /* What a load balancer in front has said about the client is kept. */
    add_header(out, "x-forwarded-for", http->peer);
    if (header_list_get(out, "x-forwarded-host") == NULL) {
        add_header(out, "x-forwarded-host", http->host);
    }
    if (header_list_get(out, "x-forwarded-proto") == NULL) {
        add_header(out, "x-forwarded-proto", http->secure ? "https" : "http");
    }
}

/* A browser drops a WebSocket unless one of its subprotocols is confirmed, and the guest has not
 * seen the one that carried the token. */
static void confirm_subprotocol(const struct http_request *http,
                                const struct proxy_options *options, struct header_list *out)
{
    const char *offered = http_header(http, SUBPROTOCOLS);
    if (offered == NULL || header_list_get(out, SUBPROTOCOLS) != NULL) {
        return;
    }
    AUTO_BUFFER ours = {0};
    AUTO_BUFFER theirs = {0};
    sort_subprotocols(options, offered, &ours, &theirs);
    if (ours.size > 0) {
        add_header(out, SUBPROTOCOLS, buffer_text(&ours));
    }
}

void rewrite_response(const struct http_request *http, const struct proxy_options *options,
                      const struct http_head *response, struct header_list *out)
{
    const struct header_list *headers = &response->headers;
    for (size_t i = 0; i < headers->count; i++) {
        const char *name = headers->items[i].name;
        if (http_is_forwardable(headers->items, headers->count, name) &&
            !text_is_one_of(name, kept_from_client) &&
            !(options->shares_api_origin && text_is_one_of(name, kept_from_api_origin))) {
            add_header(out, name, headers->items[i].value);
        }
    }
    if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        const char *protocol = header_list_get(headers, "upgrade");
        if (protocol != NULL) {
            add_header(out, "upgrade", protocol);
        }
        confirm_subprotocol(http, options, out);
    }
    if (options->shares_api_origin) {
        /* A policy of the guest's own can only add to this one. */
        add_header(out, "content-security-policy", "sandbox");
        add_header(out, "x-content-type-options", "nosniff");
        /* A cache would keep it under a URL of the API's, and give it to callers without a token.
         */
        add_header(out, "cache-control", "no-store");
    }
}
