#include "records.h"

#include <string.h>

#include "cluster.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/redis_keys.h"

struct record_kind {
    const char *noun;
    const char *key; /* it ends in %s, for the id */
    message_type_fn type;
    size_t tenant_offset;
    enum error_code absence;
    const char *hint;                    /* optional */
    bool (*is_gone)(const void *record); /* optional */
};

struct lookup {
    const struct record_kind *kind;
    char id[ID_MAX + 1];
    char tenant[ID_MAX + 1];
    bool any_tenant;
    reply_fn done;
    void *context;
};

static bool may_see(const struct lookup *lookup, const void *record)
{
    const struct record_kind *kind = lookup->kind;
    const char *owner = *(const char *const *)((const char *)record + kind->tenant_offset);
    return (lookup->any_tenant || text_equal(owner, lookup->tenant)) &&
           (kind->is_gone == NULL || !kind->is_gone(record));
}

static void on_record(void *context, const void *record, const struct error *err)
{
    AUTO_FREE struct lookup *lookup = context;
    const struct record_kind *kind = lookup->kind;
    struct error absence;
    if (err != NULL ? err->code == ERR_NOT_FOUND : !may_see(lookup, record)) {
        error_set(&absence, kind->absence, "there is no %s %s%s", kind->noun, lookup->id,
                  kind->hint == NULL ? "" : kind->hint);
        err = &absence;
    }
    lookup->done(lookup->context, err == NULL ? record : NULL, err);
}

static void get(const struct record_kind *kind, const char *tenant, const char *id, reply_fn done,
                void *context)
{
    struct lookup *lookup = NEW(struct lookup);
    *lookup =
        (struct lookup){kind, .any_tenant = tenant == ANY_TENANT, .done = done, .context = context};
    text_store(lookup->id, sizeof(lookup->id), id);
    if (tenant != ANY_TENANT) {
        text_store(lookup->tenant, sizeof(lookup->tenant), tenant);
    }
    redis_get(cluster.redis, kind->type(), on_record, lookup, "%.*s%s",
              (int)strcspn(kind->key, "%"), kind->key, lookup->id);
}

static bool is_deleted(const void *sandbox)
{
    return ((const struct sandbox_record *)sandbox)->state == STATE_DELETED;
}

void sandbox_get(const char *tenant, const char *id, reply_fn done, void *context)
{
    static const struct record_kind kind = {
        .noun = "sandbox",
        .key = KEY_SANDBOX,
        .type = sandbox_record_type,
        .tenant_offset = offsetof(struct sandbox_record, tenant),
        .absence = ERR_NO_SANDBOX,
        .is_gone = is_deleted,
    };
    get(&kind, tenant, id, done, context);
}

void operation_get(const char *tenant, const char *id, reply_fn done, void *context)
{
    static const struct record_kind kind = {
        .noun = "operation",
        .key = KEY_OPERATION,
        .type = operation_record_type,
        .tenant_offset = offsetof(struct operation_record, tenant),
        .absence = ERR_NOT_FOUND,
    };
    get(&kind, tenant, id, done, context);
}

void job_get(const char *tenant, const char *id, reply_fn done, void *context)
{
    static const struct record_kind kind = {
        .noun = "job",
        .key = KEY_JOB,
        .type = job_record_type,
        .tenant_offset = offsetof(struct job_record, tenant),
        .absence = ERR_NOT_FOUND,
        .hint = ", or it has expired",
    };
    get(&kind, tenant, id, done, context);
}

void build_get(const char *tenant, const char *id, reply_fn done, void *context)
{
    static const struct record_kind kind = {
        .noun = "build",
        .key = KEY_BUILD,
        .type = build_record_type,
        .tenant_offset = offsetof(struct build_record, tenant),
        .absence = ERR_NOT_FOUND,
    };
    get(&kind, tenant, id, done, context);
}
