#include "references.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "rules/lifecycle.h"
#include "sandboxes.h"
#include "schemas/redis_keys.h"
#include "shelf.h"
#include "store/store.h"
#include "vault.h"

enum {
    REFERENCES_PER_TENANT_MAX = 10000,
};

static struct shelf references = {credential_reference_type, KEY_REFERENCE,
                                  .set = KEY_ALL_REFERENCES};

static void remember(const void *stored)
{
    const struct credential_reference *reference = stored;
    shelf_remember(&references, reference->tenant, reference->id, reference);
}

void references_load(task_fn done)
{
    store_scan(KEY_ALL_REFERENCES, KEY_REFERENCE, credential_reference_type(), remember, done);
}

const char *reference_resolve(const char *tenant, const char *name)
{
    const char *id = text_after(name, REFERENCE_NAME_PREFIX);
    const struct credential_reference *reference =
        id == NULL ? NULL : shelf_get(&references, tenant, id);
    return reference == NULL ? name : reference->secret_name;
}

static bool check_put(const struct credential_reference *wish, struct error *err)
{
    const struct credential_reference *old = shelf_get(&references, wish->tenant, wish->id);
    if (old != NULL) {
        return text_equal(old->secret_name, wish->secret_name) ||
               error_set(err, ERR_CONFLICT, "this request_id was already used for another secret");
    }
    if (vault_resolve(wish->tenant, wish->secret_name) == NULL) {
        return error_set(err, ERR_UNRESOLVABLE, "there is no secret `%s`", wish->secret_name);
    }
    return map_count(shelf_folder(&references, wish->tenant)) < REFERENCES_PER_TENANT_MAX ||
           error_set(err, ERR_QUOTA, "a tenant may have %d credential references",
                     REFERENCES_PER_TENANT_MAX);
}

void references_serve_put(struct bus_exchange *exchange, const void *request)
{
    const struct credential_reference *wish = request;
    struct error err;
    if (check_put(wish, &err)) {
        shelf_put(&references, wish->tenant, wish->id, wish);
        store_answer(exchange, nothing_type(), NULL);
    } else {
        bus_answer(exchange, NULL, &err);
    }
}

static bool check_unused(const struct credential_reference *reference, struct error *err)
{
    if (shelf_get(&references, reference->tenant, reference->id) == NULL) {
        return error_set(err, ERR_NOT_FOUND, "there is no credential reference %s", reference->id);
    }
    AUTO_FREE char *name = text_format(REFERENCE_NAME_PREFIX "%s", reference->id);
    MAP_FOREACH(const struct sandbox, sandbox, sandboxes_all()) {
        const struct sandbox_record *record = sandbox->record;
        if (text_equal(record->tenant, reference->tenant) && !lifecycle_has_ended(record->state) &&
            text_is_one_of(name, record->spec.network.secret_names.items)) {
            return error_set(err, ERR_PRECONDITION, "the policy of %s uses this reference",
                             record->id);
        }
    }
    return true;
}

void references_serve_delete(struct bus_exchange *exchange, const void *request)
{
    const struct credential_reference *reference = request;
    struct error err;
    if (check_unused(reference, &err)) {
        shelf_remove(&references, reference->tenant, reference->id);
        store_answer(exchange, nothing_type(), NULL);
    } else {
        bus_answer(exchange, NULL, &err);
    }
}
