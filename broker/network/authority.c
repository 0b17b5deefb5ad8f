#include "authority.h"

#include "common/core/log.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/identity.h"
#include "schemas/redis_keys.h"
#include "seal.h"
#include "store/store.h"

static struct map by_tenant;

static char *purpose_of(const char *tenant)
{
    return text_format("authority %s", tenant);
}

static void save(const struct authority_record *authority)
{
    struct authority_record stored = *authority;
    AUTO_BUFFER sealed = {0};
    struct error no_key;
    if (seal_check_key(&no_key)) {
        AUTO_FREE char *purpose = purpose_of(authority->tenant);
        seal_text(purpose, authority->plain_key, &sealed);
        stored.sealed_key = buffer_bytes(&sealed);
        stored.plain_key = NULL;
    }
    store_put_listed(KEY_ALL_AUTHORITIES, KEY_AUTHORITY, stored.tenant, authority_record_type(),
                     &stored);
}

static void remember(const struct authority_record *authority)
{
    map_put(&by_tenant, authority->tenant, MESSAGE_COPY(authority_record, authority));
}

static void load(const void *stored)
{
    struct authority_record authority = *(const struct authority_record *)stored;
    struct error err;
    if (map_get(&by_tenant, authority.tenant) != NULL) {
        return;
    }
    if (authority.sealed_key.size == 0) {
        remember(&authority);
        if (seal_check_key(&err)) { /* the cluster has been given a key since */
            save(&authority);
        }
        return;
    }
    AUTO_FREE char *purpose = purpose_of(authority.tenant);
    AUTO_FREE char *key = seal_open(purpose, authority.sealed_key, &err);
    if (key == NULL) {
        log_warn("the tenant %s will get a new certificate authority: %s", authority.tenant,
                 err.message);
        return;
    }
    authority.plain_key = key;
    remember(&authority);
}

void authorities_load(task_fn done)
{
    store_scan(KEY_ALL_AUTHORITIES, KEY_AUTHORITY, authority_record_type(), load, done);
}

void authority_ensure(const char *tenant)
{
    if (map_get(&by_tenant, tenant) != NULL) {
        return;
    }
    /* Clients look an issuer up by its name, so no two may share one. */
    AUTO_FREE char *name = text_format("Warren sandbox CA %.16s", digest_random().hex);
    struct identity identity = {0};
    struct error err;
    if (identity_issue(name, NULL, &identity, &err)) {
        struct authority_record authority = {
            .tenant = tenant,
            .certificate = buffer_text(&identity.certificate),
            .plain_key = buffer_text(&identity.key),
        };
        remember(&authority);
        save(&authority);
    } else {
        log_error("cannot make a certificate authority for %s: %s", tenant, err.message);
    }
    identity_free(&identity);
}

const struct authority_record *authority_of(const char *tenant)
{
    authority_ensure(tenant);
    return map_get(&by_tenant, tenant);
}
