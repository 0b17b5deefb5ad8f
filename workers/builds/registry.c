#include "registry.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <sys/param.h>
#include <uv.h>

#include "challenge.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "common/host/settings.h"
#include "common/http/url.h"
#include "common/outbound/retry.h"
#include "templates/thread.h"

#define ACCEPT_HEADER                                             \
    "Accept: application/vnd.oci.image.index.v1+json, "           \
    "application/vnd.oci.image.manifest.v1+json, "                \
    "application/vnd.docker.distribution.manifest.list.v2+json, " \
    "application/vnd.docker.distribution.manifest.v2+json, */*;q=0.1"

enum {
    TRIES_MAX = 5, /* in a row that bring nothing new */
    RESUMPTIONS_MAX = 100,
    FIRST_PAUSE_MS = 200,
    RETRY_AFTER_MAX_MS = 60000,
    NAP_MS = 100,
    REDIRECTS_MAX = 10,
    COMPLAINT_SIZE_MAX = 16 * KIB,
    TOKEN_ANSWER_MAX = 256 * KIB,
    STATUS_PARTIAL_CONTENT = 206,
    STATUS_UNAUTHORIZED = 401,
    STATUS_BAD_RANGE = 416,
};

static struct address_rule rule;

bool registry_setup(struct error *err)
{
    return (address_rule_parse(settings.registry_allow, &rule, err) ||
            error_wrap(err, "--registry-allow")) &&
           (text_is_empty(settings.registry_mirror) ||
            fetch_check_url(settings.registry_mirror, err) || error_wrap(err, "--registry-mirror"));
}

static bool is_plain(const char *host)
{
    AUTO_FREE char *listed = text_format(",%s,", settings.registry_plain_http);
    AUTO_FREE char *item = text_format(",%s,", host);
    return strstr(listed, item) != NULL;
}

/* Credentials for Docker Hub are not the mirror's business, so a pull that has some goes direct. */
void registry_open(struct registry *registry, const struct reference *reference,
                   const struct build_source *source)
{
    *registry = (struct registry){.repository = text_copy(reference->repository)};
    if (!text_is_empty(source->username) || !text_is_empty(source->password)) {
        AUTO_FREE char *pair = text_format("%s:%s", source->username, source->password);
        AUTO_BUFFER encoded = {0};
        base64_encode(bytes_of_text(pair), &encoded);
        registry->basic = text_format("Authorization: Basic %s", buffer_text(&encoded));
    }
    const char *mirror = settings.registry_mirror;
    const char *host = text_is_empty(reference->host) ? DOCKER_HUB_HOST : reference->host;
    registry->is_mirror =
        text_is_empty(reference->host) && !text_is_empty(mirror) && registry->basic == NULL;
    registry->origin =
        registry->is_mirror
            ? text_format("%s%s", mirror, mirror[strlen(mirror) - 1] == '/' ? "" : "/")
            : text_format("%s://%s/", is_plain(host) ? "http" : "https", host);
}

void registry_close(struct registry *registry)
{
    free(registry->origin);
    free(registry->repository);
    free(registry->basic);
    free(registry->authorization);
}

/* ---- One resource, over redirects and retries ---- */

struct transfer {
    const struct registry *registry;
    struct sink sink;
    uint64_t delivered;
    bool may_ask_for_rest; /* with a range */
    bool has_sink_failed;

    /* Of the last response. */
    uint64_t seen; /* if it is not a range, and so begins again from the start */
    long status;
    uint64_t retry_after_ms;
    char *location;
    char *challenge;
    struct error failure;
};

static void transfer_forget_response(struct transfer *transfer)
{
    free(TAKE(transfer->location));
    free(TAKE(transfer->challenge));
    transfer->status = 0;
    transfer->seen = 0;
    transfer->retry_after_ms = 0;
    transfer->failure.code = 0;
}

static bool on_body(void *context, long status, struct bytes bytes)
{
    struct transfer *transfer = context;
    uint64_t repeated = status == STATUS_PARTIAL_CONTENT ? 0 : transfer->delivered - transfer->seen;
    struct bytes fresh = bytes_after(bytes, MIN(repeated, bytes.size));
    transfer->seen += bytes.size;
    transfer->delivered += fresh.size;
    transfer->has_sink_failed =
        !transfer->sink.write(transfer->sink.context, fresh, &transfer->failure);
    return !transfer->has_sink_failed;
}

static void on_response(void *context, const struct fetch_response *response,
                        const struct error *err)
{
    struct transfer *transfer = context;
    if (err != NULL && !transfer->has_sink_failed) {
        transfer->failure = *err;
    }
    if (err != NULL || fetch_succeeded(response)) {
        return;
    }
    transfer->status = response->status;
    transfer->location = text_copy(response->location);
    transfer->challenge = fetch_header(response, "WWW-Authenticate");
    transfer->retry_after_ms = response->retry_after_ms;
    json_auto_t *body = json_loadb((const char *)response->body.data, response->body.size, 0, NULL);
    const char *words = "";
    json_unpack(body, "{s:[{s:s}]}", "errors", "message", &words);
    bool refuses_range = response->status == STATUS_BAD_RANGE && transfer->may_ask_for_rest;
    transfer->may_ask_for_rest &= !refuses_range;
    bool is_passing = refuses_range || retry_may_help(response);
    error_set(&transfer->failure, is_passing ? ERR_UNAVAILABLE : ERR_BUILD_FAILED,
              "it answered %ld%s%.200s", response->status, text_is_empty(words) ? "" : ": ", words);
}

static bool is_at_origin(const struct registry *registry, const char *url)
{
    return text_after(url, registry->origin) != NULL;
}

static void ask_once(struct transfer *transfer, const char *url, const char *authorization)
{
    const struct registry *registry = transfer->registry;
    transfer_forget_response(transfer);
    if (text_after(url, "https://") == NULL && text_after(registry->origin, "https://") != NULL) {
        error_set(&transfer->failure, ERR_FORBIDDEN, "it led to a URL that is not https");
        return;
    }
    AUTO_FREE char *range = text_format("Range: bytes=%" PRIu64 "-", transfer->delivered);
    const char *headers[] = {ACCEPT_HEADER, NULL, NULL, NULL};
    size_t count = 1;
    if (transfer->may_ask_for_rest && transfer->delivered > 0) {
        headers[count++] = range;
    }
    headers[count] = authorization;
    struct fetch_request request = {
        .method = "GET",
        .url = url,
        .headers = headers,
        .response_max = COMPLAINT_SIZE_MAX,
        .rule = registry->is_mirror && is_at_origin(registry, url) ? NULL : &rule,
        .on_body = on_body,
    };
    fetch_blocking(&request, thread_stop_flag(), on_response, transfer);
}

/* Returns whether the last answer came from `url` itself or from the registry. */
static bool ask(struct transfer *transfer, const char *url, const char *authorization)
{
    ask_once(transfer, url, authorization);
    bool is_trusted = true;
    for (int i = 0; i < REDIRECTS_MAX && !text_is_empty(transfer->location); i++) {
        AUTO_FREE char *next = TAKE(transfer->location);
        is_trusted = is_trusted && is_at_origin(transfer->registry, next);
        ask_once(transfer, next, is_trusted ? authorization : NULL);
    }
    return is_trusted;
}

static bool is_stopped(void)
{
    return thread_stop_flag() != NULL && atomic_load(thread_stop_flag());
}

/* Returns whether to try again. */
static bool pause_after_failure(struct transfer *transfer, unsigned tries)
{
    if (transfer->retry_after_ms > RETRY_AFTER_MAX_MS) {
        error_wrap(&transfer->failure, "it asks to be left alone for %" PRIu64 " seconds",
                   transfer->retry_after_ms / 1000);
        return false;
    }
    uint64_t own_ms = retry_pause_ms(FIRST_PAUSE_MS, tries);
    uint64_t pause_ms = MAX(own_ms, transfer->retry_after_ms);
    for (uint64_t slept_ms = 0; slept_ms < pause_ms && !is_stopped(); slept_ms += NAP_MS) {
        uv_sleep(NAP_MS);
    }
    return !is_stopped();
}

static bool ask_patiently(struct transfer *transfer, const char *url, const char *authorization)
{
    unsigned tries = 0;
    for (unsigned round = 0;; round++) {
        uint64_t delivered_before = transfer->delivered;
        bool is_trusted = ask(transfer, url, authorization);
        tries = transfer->delivered > delivered_before && round < RESUMPTIONS_MAX ? 1 : tries + 1;
        if (transfer->failure.code != ERR_UNAVAILABLE || transfer->has_sink_failed ||
            tries == TRIES_MAX || !pause_after_failure(transfer, tries)) {
            return is_trusted;
        }
    }
}

/* A registry's trouble is not this host's, so another host is not worth trying. */
static bool conclude(struct transfer *transfer, const char *who, struct error *err)
{
    struct error failure = transfer->failure;
    transfer_forget_response(transfer);
    if (failure.code != 0 && transfer->has_sink_failed) {
        *err = failure;
    } else if (failure.code != 0) {
        error_set(err, ERR_BUILD_FAILED, "%s: %s", who, failure.message);
    }
    return failure.code == 0;
}

/* ---- Authentication ---- */

static void add_parameter(struct buffer *url, const char *name, const char *value)
{
    AUTO_FREE char *encoded = url_encode(value);
    buffer_printf(url, "%c%s=%s", strchr(buffer_text(url), '?') != NULL ? '&' : '?', name, encoded);
}

/* A registry that stands in for others may know the repository by another name than ours, so the
 * scopes that it names come first. */
static char *token_url(const struct registry *registry, const char *challenge)
{
    AUTO_FREE char *realm = challenge_parameter(challenge, "realm");
    if (realm == NULL) {
        return NULL;
    }
    AUTO_BUFFER url = {0};
    buffer_append_text(&url, realm);
    AUTO_FREE char *own_scope = text_format("repository:%s:pull", registry->repository);
    AUTO_FREE char *scopes = challenge_parameter(challenge, "scope");
    for (char *rest = scopes; rest != NULL;) {
        const char *scope = strsep(&rest, " ");
        if (!text_is_empty(scope) && !text_equal(scope, own_scope)) {
            add_parameter(&url, "scope", scope);
        }
    }
    add_parameter(&url, "scope", own_scope);
    AUTO_FREE char *service = challenge_parameter(challenge, "service");
    if (service != NULL) {
        add_parameter(&url, "service", service);
    }
    return text_copy(buffer_text(&url));
}

/* It goes into a header. */
static bool is_token(const char *token)
{
    return !text_is_empty(token) && strpbrk(token, "\r\n") == NULL;
}

static bool fetch_token(struct registry *registry, const char *url, struct error *err)
{
    struct gathering body = {.size_max = TOKEN_ANSWER_MAX};
    struct transfer transfer = {.registry = registry, .sink = sink_gather(&body)};
    ask_patiently(&transfer, url, registry->basic);
    json_auto_t *answer = json_loads(buffer_text(&body.bytes), 0, NULL);
    buffer_free(&body.bytes);
    if (!conclude(&transfer, "the registry's token service", err)) {
        return false;
    }
    const char *token = json_string_value(json_object_get(answer, "token"));
    if (!is_token(token)) {
        token = json_string_value(json_object_get(answer, "access_token"));
    }
    if (!is_token(token)) {
        return error_set(err, ERR_BUILD_FAILED, "the registry's token service gave no token");
    }
    registry->authorization = text_format("Authorization: Bearer %s", token);
    return true;
}

static bool authenticate(struct registry *registry, const char *challenge, struct error *err)
{
    free(TAKE(registry->authorization));
    const char *bearer = challenge_find(challenge, "Bearer");
    AUTO_FREE char *url = bearer != NULL ? token_url(registry, bearer) : NULL;
    if (url != NULL) {
        return fetch_token(registry, url, err);
    }
    if (registry->basic == NULL || challenge_find(challenge, "Basic") == NULL) {
        return error_set(err, ERR_BUILD_FAILED, "the registry wants credentials");
    }
    registry->authorization = text_copy(registry->basic);
    return true;
}

bool registry_get(struct registry *registry, const char *kind, const char *name, struct sink sink,
                  struct error *err)
{
    AUTO_FREE char *url =
        text_format("%sv2/%s/%s/%s", registry->origin, registry->repository, kind, name);
    __attribute__((cleanup(transfer_forget_response))) struct transfer transfer = {
        .registry = registry,
        .sink = sink,
        .may_ask_for_rest = text_equal(kind, "blobs"), /* whose digest is checked */
    };
    /* A token can expire between two requests, and between two parts of a long download. */
    uint64_t delivered_at_login = UINT64_MAX;
    while (ask_patiently(&transfer, url, registry->authorization) &&
           transfer.status == STATUS_UNAUTHORIZED && transfer.delivered != delivered_at_login) {
        if (!authenticate(registry, transfer.challenge, err)) {
            return false;
        }
        delivered_at_login = transfer.delivered;
    }
    return conclude(&transfer,
                    transfer.status == STATUS_UNAUTHORIZED
                        ? "the registry has no such image, or wants other credentials"
                        : "the registry",
                    err);
}
