#include "idempotency.h"

#include <string.h>

#include "cluster/cluster.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "router.h"
#include "schemas/redis_keys.h"

enum {
    KEY_LENGTH_MAX = 1024,
    RETENTION_MS = 24 * 60 * 60 * 1000,
};

extern const char idempotency_claim_lua[];
extern const char idempotency_release_lua[];

static bool is_valid_key(const char *key)
{
    size_t length = 0;
    while ((key[length] >= ' ' && key[length] <= '~') || key[length] == '\t') {
        length++;
    }
    return key[length] == '\0' && length >= 1 && length <= KEY_LENGTH_MAX;
}

static char *redis_key_of(const struct request *request, const char *key)
{
    AUTO_FREE char *scope =
        text_format("%s %s %s", request->route->method, request->route->pattern, key);
    return text_format(KEY_IDEMPOTENCY, request->tenant, digest_sha256(bytes_of_text(scope)).hex);
}

static struct digest fingerprint_of(const struct request *request)
{
    AUTO_FREE char *body = json_dumps(request->json, JSON_COMPACT | JSON_SORT_KEYS);
    AUTO_FREE char *whole = text_format("%s %s", request->http->path, body == NULL ? "{}" : body);
    if (request->holds_secrets) { /* Redis must not have what would confirm a guess at one */
        const char *api_key = request->surface->find_key(request->http);
        return digest_hmac(bytes_of_text(api_key), bytes_of_text(whole));
    }
    return digest_sha256(bytes_of_text(whole));
}

static void release_if_refused(void *context)
{
    const struct request *request = context;
    if (request->refused && !request->idempotency->took_effect) {
        struct redis_command arguments = {0};
        redis_add(&arguments, request->idempotency->redis_key);
        redis_eval(cluster.redis, idempotency_release_lua, 1, &arguments, NULL, NULL);
    }
}

static void on_claimed(void *context, const redisReply *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    if (reply->type != REDIS_REPLY_ARRAY) {
        request_refuse(request, ERR_KEY_REUSED,
                       "this Idempotency-Key was already used for a different request");
        return;
    }
    struct idempotency *idempotency = request->idempotency;
    const char *uuid = reply->element[0]->str;
    idempotency->is_repeat = !text_equal(uuid, idempotency->uuid.text);
    idempotency->age_ms = (uint64_t)reply->element[1]->integer;
    text_store(idempotency->uuid.text, sizeof(idempotency->uuid.text), uuid);
    request_defer(request, release_if_refused, request);
    request->next(request);
}

/* Such a request must work when Redis is full, as it is the way out. */
static bool ends_something(const struct route *route)
{
    return text_equal(route->method, "DELETE") ||
           text_equal(strrchr(route->pattern, ':'), ":cancel");
}

void with_idempotency(struct request *request, step_fn next)
{
    const char *key = request_header(request, "idempotency-key");
    request->idempotency = REQUEST_NEW(request, struct idempotency);
    request->idempotency->has_key = key != NULL;
    request->idempotency->uuid = id_new("");
    if (key == NULL) {
        next(request);
        return;
    }
    if (!is_valid_key(key)) {
        request_refuse(request, ERR_INVALID,
                       "Idempotency-Key must have 1 to %d printable ASCII characters",
                       KEY_LENGTH_MAX);
        return;
    }
    request->idempotency->redis_key = request_keep(request, redis_key_of(request, key));
    struct digest fingerprint = fingerprint_of(request);
    struct redis_command arguments = {0};
    redis_add(&arguments, request->idempotency->redis_key);
    redis_add(&arguments, fingerprint.hex);
    redis_add(&arguments, request->idempotency->uuid.text);
    redis_add_number(&arguments, RETENTION_MS);
    redis_add_number(&arguments, ends_something(request->route));
    request->next = next;
    redis_eval(cluster.redis, idempotency_claim_lua, 1, &arguments, on_claimed, request);
}

const char *idempotent_id(struct request *request, const char *prefix)
{
    char *id = request_keep(request, text_format("%s%s", prefix, request->idempotency->uuid.text));
    if (text_is_empty(request->made_id.text)) {
        text_store(request->made_id.text, sizeof(request->made_id.text), id);
    }
    return id;
}
