#include "registry.h"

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
#include "common/outbound/fetch.h"
#include "templates/thread.h"

#define ACCEPT_HEADER                                             \
    "Accept: application/vnd.oci.image.index.v1+json, "           \
    "application/vnd.oci.image.manifest.v1+json, "                \
    "application/vnd.docker.distribution.manifest.list.v2+json, " \
    "application/vnd.docker.distribution.manifest.v2+json, */*;q=0.1"

enum {
    TRIES_MAX = 5,
    FIRST_PAUSE_MS = 200,
    REDIRECTS_MAX = 10,
    COMPLAINT_SIZE_MAX = 16 * KIB,
    TOKEN_ANSWER_MAX = 256 * KIB,
    STATUS_UNAUTHORIZED = 401,
    STATUS_TOO_MANY_REQUESTS = 429,
    STATUS_SERVER_ERROR = 500,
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
    uint64_t seen; /* of the present response, which begins again from the start */
    bool has_sink_failed;

    /* Of the last response. */
    long status;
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
    transfer->failure.code = 0;
}

static bool on_body(void *context, struct bytes bytes)
{
    struct transfer *transfer = context;
    struct bytes fresh = bytes_after(bytes, MIN(transfer->delivered - transfer->seen, bytes.size));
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
    transfer->challenge = text_copy(response->challenge);
    json_auto_t *body = json_loadb((const char *)response->body.data, response->body.size, 0, NULL);
    const char *words = "";
    json_unpack(body, "{s:[{s:s}]}", "errors", "message", &words);
    bool is_passing =
        response->status == STATUS_TOO_MANY_REQUESTS || response->status >= STATUS_SERVER_ERROR;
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
    struct fetch_request request = {
        .method = "GET",
        .url = url,
        .headers = (const char *[]){ACCEPT_HEADER, authorization, NULL},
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

static bool ask_patiently(struct transfer *transfer, const char *url, const char *authorization)
{
    for (unsigned tries = 1;; tries++) {
        bool is_trusted = ask(transfer, url, authorization);
        if (transfer->failure.code != ERR_UNAVAILABLE || transfer->has_sink_failed ||
            tries == TRIES_MAX || atomic_load(thread_stop_flag())) {
            return is_trusted;
        }
        uv_sleep(FIRST_PAUSE_MS << (tries - 1));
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

static char *token_url(const struct registry *registry, const char *challenge)
{
    AUTO_FREE char *realm = challenge_parameter(challenge, "realm");
    AUTO_FREE char *service = challenge_parameter(challenge, "service");
    AUTO_FREE char *encoded = url_encode(service != NULL ? service : "");
    if (realm == NULL) {
        return NULL;
    }
    return text_format("%s%sscope=repository:%s:pull%s%s", realm,
                       strchr(realm, '?') != NULL ? "&" : "?", registry->repository,
                       service != NULL ? "&service=" : "", encoded);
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
    AUTO_FREE char *url = challenge_is(challenge, "Bearer") ? token_url(registry, challenge) : NULL;
    if (url != NULL) {
        return fetch_token(registry, url, err);
    }
    if (registry->basic == NULL || !challenge_is(challenge, "Basic")) {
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
    };
    /* A token may also have expired since the last request. */
    if (ask_patiently(&transfer, url, registry->authorization) &&
        transfer.status == STATUS_UNAUTHORIZED) {
        if (!authenticate(registry, transfer.challenge, err)) {
            return false;
        }
        ask_patiently(&transfer, url, registry->authorization);
    }
    return conclude(&transfer,
                    transfer.status == STATUS_UNAUTHORIZED
                        ? "the registry has no such image, or wants other credentials"
                        : "the registry",
                    err);
}
