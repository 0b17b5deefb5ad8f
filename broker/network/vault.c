#include "vault.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "delivery.h"
#include "references.h"
#include "schemas/redis_keys.h"
#include "seal.h"
#include "shelf.h"
#include "store/store.h"

enum {
    SECRETS_PER_TENANT_MAX = 10000,
};

static struct shelf secrets = {secret_record_type, KEY_SECRET, .set = KEY_ALL_SECRETS};

static void remember(const void *stored)
{
    const struct secret_record *secret = stored;
    shelf_remember(&secrets, secret->tenant, secret->name, secret);
}

void vault_load(task_fn done)
{
    store_scan(KEY_ALL_SECRETS, KEY_SECRET, secret_record_type(), remember, done);
}

const struct secret_record *vault_resolve(const char *tenant, const char *name)
{
    return shelf_get(&secrets, tenant, reference_resolve(tenant, name));
}

/* With the hosts in it, not even someone who can write to Redis can widen them. */
static char *purpose_of(const struct secret_record *secret)
{
    AUTO_BUFFER purpose = {0};
    buffer_printf(&purpose, "secret %s %s %" PRIu64, secret->tenant, secret->name, secret->version);
    for (size_t i = 0; i < secret->hosts.count; i++) {
        buffer_printf(&purpose, " %s", secret->hosts.items[i]);
    }
    return text_copy(buffer_text(&purpose));
}

char *vault_open(const struct secret_record *secret, struct error *err)
{
    AUTO_FREE char *purpose = purpose_of(secret);
    char *value = seal_open(purpose, secret->sealed, err);
    if (value == NULL) {
        error_wrap(err, "cannot read the secret `%s`", secret->name);
    }
    return value;
}

static const struct secret_record *find(const struct secret_request *request, struct error *err)
{
    const struct secret_record *named = shelf_get(&secrets, request->tenant, request->reference);
    if (named != NULL) {
        return named;
    }
    MAP_FOREACH(const struct secret_record, secret, shelf_folder(&secrets, request->tenant)) {
        if (text_equal(secret->id, request->reference)) {
            return secret;
        }
    }
    error_set(err, ERR_NOT_FOUND, "there is no secret `%s`", request->reference);
    return NULL;
}

static struct secret_record shown(const struct secret_record *secret)
{
    struct secret_record copy = *secret;
    copy.sealed = NO_BYTES;
    return copy;
}

static bool is_user(const char *tenant, const struct sandbox_network *network, const void *subject)
{
    const struct secret_record *secret = subject;
    if (!text_equal(tenant, secret->tenant)) {
        return false;
    }
    const struct texts *names = &network->secret_names;
    for (size_t i = 0; i < names->count; i++) {
        if (text_equal(reference_resolve(secret->tenant, names->items[i]), secret->name)) {
            return true;
        }
    }
    return false;
}

static void answer_when_delivered(struct bus_exchange *exchange, const struct secret_record *secret)
{
    struct secret_record visible = shown(secret);
    delivery_answer(exchange, (struct delivery_scope){is_user, secret},
                    &(struct network_reply){.secrets = {&visible, 1}});
}

/* ---- Storing ---- */

static bool is_repeat(const struct secret_request *request, const struct secret_record *old)
{
    return old != NULL && text_is_one_of(request->change_id, old->change_ids.items);
}

static bool check_put(const struct secret_request *request, const struct secret_record *old,
                      struct error *err)
{
    if (old != NULL) {
        return request->may_rotate ||
               error_set(err, ERR_EXISTS, "there is a secret `%s` already", old->name);
    }
    if (!request->may_create) {
        return error_set(err, ERR_NOT_FOUND, "there is no secret `%s`", request->reference);
    }
    return map_count(shelf_folder(&secrets, request->tenant)) < SECRETS_PER_TENANT_MAX ||
           error_set(err, ERR_QUOTA, "a tenant may have %d secrets", SECRETS_PER_TENANT_MAX);
}

static const struct secret_record *put(const struct secret_request *request,
                                       const struct secret_record *old)
{
    struct secret_record secret = {
        .id = request->change_id,
        .tenant = request->tenant,
        .name = request->reference,
        .created_at = clock_unix_ms(),
    };
    if (old != NULL) {
        secret = *old;
    }
    secret.version++;
    secret.updated_at = MAX(clock_unix_ms(), secret.created_at);
    if (request->sets_hosts) {
        secret.hosts = request->hosts;
    }
    if (!text_is_empty(request->metadata_json)) {
        secret.metadata_json = request->metadata_json;
    }
    const char *changes[SECRET_CHANGES_KEPT] = {request->change_id};
    size_t count = MIN(secret.change_ids.count + 1, SECRET_CHANGES_KEPT);
    for (size_t i = 1; i < count; i++) {
        changes[i] = secret.change_ids.items[i - 1];
    }
    secret.change_ids = (struct texts){changes, count};

    AUTO_FREE char *purpose = purpose_of(&secret);
    AUTO_BUFFER sealed = {0};
    seal_text(purpose, request->value, &sealed);
    secret.sealed = buffer_bytes(&sealed);
    return shelf_put(&secrets, secret.tenant, secret.name, &secret);
}

void vault_serve_put(struct bus_exchange *exchange, const void *request)
{
    struct error err;
    const struct secret_record *old = find(request, &err);
    if (is_repeat(request, old)) {
        answer_when_delivered(exchange, old);
    } else if (seal_check_key(&err) && check_put(request, old, &err)) {
        answer_when_delivered(exchange, put(request, old));
    } else {
        bus_answer(exchange, NULL, &err);
    }
}

void vault_serve_delete(struct bus_exchange *exchange, const void *request)
{
    struct error err;
    const struct secret_record *found = find(request, &err);
    if (found == NULL) {
        bus_answer(exchange, NULL, &err);
        return;
    }
    AUTO_FREE struct secret_record *secret = MESSAGE_COPY(secret_record, found);
    shelf_remove(&secrets, secret->tenant, secret->name);
    answer_when_delivered(exchange, secret);
}

/* ---- Reading ---- */

static void answer_page(struct bus_exchange *exchange, const struct secret_request *request)
{
    struct secret_record page[SECRET_PAGE_MAX];
    struct network_reply reply = {.secrets.items = page};
    MAP_FOREACH_AFTER(const struct secret_record, secret, shelf_folder(&secrets, request->tenant),
                      MAP_ASCENDING, request->after_name) {
        reply.has_more = reply.secrets.count == MIN(request->limit, SECRET_PAGE_MAX);
        if (reply.has_more) {
            break;
        }
        page[reply.secrets.count++] = shown(secret);
    }
    store_answer(exchange, network_reply_type(), &reply);
}

void vault_serve_find(struct bus_exchange *exchange, const void *request)
{
    if (text_is_empty(((const struct secret_request *)request)->reference)) {
        answer_page(exchange, request);
        return;
    }
    struct error err;
    const struct secret_record *secret = find(request, &err);
    if (secret == NULL) {
        bus_answer(exchange, NULL, &err);
        return;
    }
    struct secret_record visible = shown(secret);
    store_answer(exchange, network_reply_type(), &(struct network_reply){.secrets = {&visible, 1}});
}
