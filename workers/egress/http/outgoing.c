#include "outgoing.h"

#include <string.h>

#include "admission.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "wide_range.h"

enum {
    OWN_HEADERS_MAX = 3, /* those that ask_for_plain_reply adds */
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

/* With these, a reply could show a secret in a form that the mask does not know. */
static const char *const DISGUISING_HEADERS[] = {
    "accept-encoding",
    "connect-accept-encoding",
    "grpc-accept-encoding",
    "range",
    "request-range",
    "sec-websocket-extensions",
    NULL,
};

static const char *const BODILESS_METHODS[] = {"GET", "HEAD", "OPTIONS", "TRACE", "DELETE", NULL};

static bool rule_uses(const struct credential_rule *rule, const char *secret)
{
    for (size_t i = 0; i < rule->headers.count; i++) {
        const struct header_part_list *parts = &rule->headers.items[i].parts;
        for (size_t j = 0; j < parts->count; j++) {
            if (text_equal(parts->items[j].secret, secret)) {
                return true;
            }
        }
    }
    return false;
}

static bool may_be_sent(const struct credential_rule_list *rules, const char *secret,
                        const char *host)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (policy_name_matches(rules->items[i].match.host, host) &&
            rule_uses(&rules->items[i], secret)) {
            return true;
        }
    }
    return false;
}

static bool mask_secrets(const struct session *session, struct mask *mask, struct error *err)
{
    const struct egress_binding *binding = policy_binding(flow_policy(session->flow));
    size_t size = 0;
    for (size_t i = 0; i < binding->secrets.count; i++) {
        const struct egress_secret *secret = &binding->secrets.items[i];
        if (!may_be_sent(&binding->policy.credentials, secret->name, session->host)) {
            continue;
        }
        size += strlen(secret->value);
        if (size > CREDENTIALS_SIZE_MAX) {
            return error_set(err, ERR_FORBIDDEN, "the policy's secrets for %s have over %d bytes",
                             session->host, CREDENTIALS_SIZE_MAX);
        }
        mask_add(mask, secret->value);
    }
    return true;
}

static void add_header(struct outgoing *outgoing, const char *name, const char *value)
{
    outgoing->headers[outgoing->request.header_count++] = (struct http_header){name, value};
}

static bool is_injected(const struct injection *injection, const char *name)
{
    for (size_t i = 0; i < injection->count; i++) {
        if (strcasecmp(injection->headers[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

/* Connection is among those left out, so the guest cannot use it to have ours dropped. */
static void copy_headers(const struct http_request *asked, bool is_masked,
                         struct outgoing *outgoing)
{
    for (size_t i = 0; i < asked->header_count; i++) {
        const char *name = asked->headers[i].name;
        if (http_is_forwardable(asked->headers, asked->header_count, name) &&
            !is_injected(&outgoing->injection, name) &&
            !(is_masked && text_is_one_of(name, DISGUISING_HEADERS))) {
            add_header(outgoing, name, asked->headers[i].value);
        }
    }
}

static void ask_for_plain_reply(const struct http_request *asked, const struct mask *mask,
                                struct outgoing *outgoing)
{
    add_header(outgoing, "accept-encoding", "identity");
    if (http_header(asked, "grpc-accept-encoding") != NULL) {
        add_header(outgoing, "grpc-accept-encoding", "identity");
    }
    outgoing->range = wide_range_ask(http_header(asked, "range"), mask->longest);
    if (outgoing->range != NULL) {
        add_header(outgoing, "range", outgoing->range);
    }
}

/* For HTTP/1.0, where a request may name none. */
static char *own_authority(const struct session *session)
{
    return session->port == (session->is_tls ? HTTPS_PORT : HTTP_PORT)
               ? text_copy(session->host)
               : text_format("%s:%d", session->host, session->port);
}

bool outgoing_is_websocket(const struct http_request *asked)
{
    return asked->wants_upgrade && strcasecmp(http_header(asked, "upgrade"), "websocket") == 0;
}

bool outgoing_build(const struct session *session, const struct http_request *asked,
                    const char *target, struct mask *mask, struct outgoing *outgoing,
                    struct error *err)
{
    struct injection *injection = &outgoing->injection;
    if (!flow_inject(session->flow, asked->method, admission_override(asked), target, injection,
                     err) ||
        !mask_secrets(session, mask, err)) {
        return false;
    }
    outgoing->authority =
        text_is_empty(asked->host) ? own_authority(session) : text_copy(asked->host);
    outgoing->headers =
        NEW_ARRAY(struct http_header, asked->header_count + injection->count + OWN_HEADERS_MAX);
    struct header_list given = {(struct http_header *)asked->headers, asked->header_count};
    outgoing->request = (struct http_client_request){
        .method = asked->method,
        .target = target,
        .host = outgoing->authority,
        .headers = outgoing->headers,
        .content_length = asked->content_length,
        .upgrade = outgoing_is_websocket(asked) ? "websocket" : NULL,
        /* A server that ignores a body where it expects none would read it as the next request. */
        .keep_alive =
            asked->content_length == 0 || !text_is_one_of(asked->method, BODILESS_METHODS),
        .wants_trailers = header_list_has_token(&given, "te", "trailers"),
        .expects_continue = asked->content_length != 0 && http_header(asked, "expect") != NULL,
    };
    copy_headers(asked, mask->count > 0, outgoing);
    if (mask->count > 0) {
        ask_for_plain_reply(asked, mask, outgoing);
    }
    for (size_t i = 0; i < injection->count; i++) {
        add_header(outgoing, injection->headers[i].name, injection->headers[i].value);
    }
    return true;
}

void outgoing_free(struct outgoing *outgoing)
{
    injection_free(&outgoing->injection);
    free(outgoing->headers);
    free(outgoing->range);
    free(outgoing->authority);
    *outgoing = (struct outgoing){0};
}
