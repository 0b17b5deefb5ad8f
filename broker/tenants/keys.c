#include "keys.h"

#include "common/core/clock.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/settings.h"
#include "network/operator_policies.h"
#include "schemas/redis_keys.h"
#include "store/store.h"
#include "tenants.h"

static const char first_key_id[] = "key_first";

static struct map by_id;
static task_fn on_loaded;

bool keys_check_settings(struct error *err)
{
    const char *hash = settings.first_key_sha256;
    return text_is_empty(hash) || digest_is_valid(hash) ||
           error_set(err, ERR_INVALID, "--first-key-sha256 must be 64 lower-case hex digits");
}

const struct api_key *key_find(const char *id)
{
    return map_get(&by_id, id);
}

static void save(const struct api_key *key)
{
    store_put_listed(KEY_ALL_API_KEYS, KEY_API_KEY, key->sha256, api_key_type(), key);
}

static void erase(const char *id)
{
    AUTO_FREE struct api_key *key = map_remove(&by_id, id);
    if (key != NULL) {
        store_erase_listed(KEY_ALL_API_KEYS, KEY_API_KEY, key->sha256);
    }
}

/* It takes the place of any key with its id. */
static const struct api_key *put(const struct api_key *wish)
{
    const struct api_key *old = map_get(&by_id, wish->id);
    struct api_key *key = MESSAGE_COPY(api_key, wish);
    key->created_at = old == NULL ? clock_unix_ms() : old->created_at;
    key->requests_per_second = tenant_find(key->tenant)->limits.requests_per_second;
    erase(key->id);
    map_put(&by_id, key->id, key);
    save(key);
    return key;
}

void keys_set_rate(const char *tenant, uint64_t requests_per_second)
{
    MAP_FOREACH(struct api_key, key, &by_id) {
        if (text_equal(key->tenant, tenant) && key->requests_per_second != requests_per_second) {
            key->requests_per_second = requests_per_second;
            save(key);
        }
    }
}

static bool check_room(const struct api_key *wish, struct error *err)
{
    if (tenant_find(wish->tenant) == NULL) {
        return error_set(err, ERR_NOT_FOUND, "there is no tenant `%s`", wish->tenant);
    }
    if (operator_policy_find(KIND_KEY_CEILING, wish->maker_id) != NULL) {
        return error_set(err, ERR_FORBIDDEN,
                         "a key with a network ceiling cannot make keys, which would have none");
    }
    size_t others = 0;
    MAP_FOREACH(const struct api_key, key, &by_id) {
        others += text_equal(key->tenant, wish->tenant) && !text_equal(key->id, wish->id);
    }
    return others < KEYS_PER_TENANT_MAX ||
           error_set(err, ERR_QUOTA, "a tenant may have %d keys", KEYS_PER_TENANT_MAX);
}

void keys_serve_put(struct bus_exchange *exchange, const void *request)
{
    struct error err;
    if (check_room(request, &err)) {
        store_answer(exchange, api_key_type(), put(request));
    } else {
        bus_answer(exchange, NULL, &err);
    }
}

static bool is_visible(const struct api_key *key, const struct key_request *scope)
{
    return (text_is_empty(scope->tenant) || text_equal(key->tenant, scope->tenant)) &&
           (scope->with_operators || key->role != ROLE_OPERATOR);
}

void keys_serve_list(struct bus_exchange *exchange, const void *request)
{
    const struct key_request *scope = request;
    AUTO_FREE struct api_key *keys = NEW_ARRAY(struct api_key, map_count(&by_id));
    size_t count = 0;
    MAP_FOREACH_AFTER(const struct api_key, key, &by_id, MAP_ASCENDING, scope->id) {
        if (count == scope->limit) {
            break;
        }
        if (is_visible(key, scope)) {
            keys[count++] = *key;
        }
    }
    bus_answer(exchange, &(struct key_page){{keys, count}}, NULL);
}

void keys_serve_revoke(struct bus_exchange *exchange, const void *request)
{
    const struct key_request *scope = request;
    const struct api_key *key = map_get(&by_id, scope->id);
    struct error err;
    if (key == NULL || !is_visible(key, scope)) {
        error_set(&err, ERR_NOT_FOUND, "there is no key `%s`", scope->id);
    } else if (text_equal(key->sha256, settings.first_key_sha256)) {
        error_set(&err, ERR_CONFLICT,
                  "the first key comes from the broker's --first-key-sha256: change that instead");
    } else {
        AUTO_FREE struct api_key *revoked = MESSAGE_COPY(api_key, key);
        erase(scope->id);
        store_answer(exchange, api_key_type(), revoked);
        return;
    }
    bus_answer(exchange, NULL, &err);
}

static void load_key(const void *stored)
{
    struct api_key *key = MESSAGE_COPY(api_key, stored);
    free(map_remove(&by_id, key->id));
    map_put(&by_id, key->id, key);
}

static void after_scan(void *context)
{
    if (!text_is_empty(settings.first_key_sha256)) {
        put(&(struct api_key){
            .id = first_key_id,
            .tenant = FIRST_TENANT,
            .role = ROLE_OPERATOR,
            .name = "first key",
            .sha256 = settings.first_key_sha256,
        });
    }
    on_loaded(NULL);
}

void keys_load(task_fn done)
{
    on_loaded = done;
    store_scan(KEY_ALL_API_KEYS, KEY_API_KEY, api_key_type(), load_key, after_scan);
}
