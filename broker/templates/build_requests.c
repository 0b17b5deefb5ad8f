/* Gateways' calls to begin, list and cancel builds. */
#include <string.h>
#include <sys/param.h>

#include "build_log.h"
#include "common/blob/store.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "jobs/hosts.h"
#include "network/admission.h"
#include "objects.h"
#include "registry.h"
#include "runs.h"
#include "store/store.h"
#include "templates.h"
#include "tenants/tenants.h"

static void answer(struct bus_exchange *exchange, const struct build *build,
                   const struct error *err)
{
    if (build == NULL) {
        bus_answer(exchange, NULL, err);
    } else {
        store_answer(exchange, build_record_type(), build->record);
    }
}

static struct build *find_own(const char *tenant, const char *id, struct error *err)
{
    struct build *build = map_get(builds_of(tenant), id);
    if (build == NULL) {
        error_set(err, ERR_NOT_FOUND, "there is no build %s", id);
    }
    return build;
}

/* An E2B client that fails between its calls leaves a waiting build, which gives way to a new one.
 */
static bool make_room(const struct build_record *wish, struct error *err)
{
    if (!blob_store_check(err) || !registry_check_name(wish->tenant, wish->name, err)) {
        return false;
    }
    size_t open = 0;
    struct build *oldest_waiting = NULL;
    MAP_FOREACH(struct build, build, builds_open()) {
        if (text_equal(build->record->tenant, wish->tenant)) {
            open++;
            bool is_first = oldest_waiting == NULL && build->record->state == BUILD_WAITING;
            oldest_waiting = is_first ? build : oldest_waiting;
        }
    }
    if (open < BUILDS_OPEN_MAX) {
        return true;
    }
    error_set(err, ERR_RATE_LIMITED, "a tenant may have %d unfinished builds", BUILDS_OPEN_MAX);
    if (oldest_waiting != NULL) {
        build_end(oldest_waiting, err);
    }
    return oldest_waiting != NULL;
}

/* A built parent is fixed now, and lends its sizes. A stock one is whatever the host has. */
static bool resolve_parent(struct build_record *record, struct build_source *source,
                           struct error *err)
{
    struct sandbox_spec spec = {
        .template_reference = source->reference,
        .vcpus = record->vcpus,
        .memory_mib = record->memory_mib,
    };
    if (!templates_resolve(record->tenant, &spec, err)) {
        return false;
    }
    if (text_is_empty(spec.built_digest)) {
        struct sandbox_spec least = {source->reference, .vcpus = 1, .memory_mib = MEMORY_MIB_MIN};
        return hosts_could_run(&least, err);
    }
    source->reference = spec.built_digest;
    record->vcpus = spec.vcpus;
    record->memory_mib = spec.memory_mib;
    return true;
}

static bool check_upload(const char *tenant, const char *hex, struct error *err)
{
    return text_is_empty(hex) || object_use_upload(tenant, hex, err) != NULL;
}

static bool resolve_stage(struct build_record *record, struct build_stage *stage, struct error *err)
{
    const char *checked = NULL;
    for (size_t i = 0; i < stage->steps.count; i++) {
        const struct build_step *step = &stage->steps.items[i];
        if (!text_equal(step->upload, checked) &&
            !check_upload(record->tenant, step->upload, err)) {
            return error_wrap(err, "%s", step->label);
        }
        checked = text_is_empty(step->upload) ? checked : step->upload;
    }
    if (stage->source.kind == SOURCE_ARCHIVE) {
        return check_upload(record->tenant, stage->source.reference, err);
    }
    return stage->source.kind != SOURCE_TEMPLATE || resolve_parent(record, &stage->source, err);
}

/* Like an E2B sandbox's default, the build's is a wish: a host without a network builds too. */
static struct sandbox_network *admit_network(const struct build_request *request, struct error *err)
{
    struct sandbox_network wish = request->network;
    if (wish.dialect == 0) {
        wish.dialect = DIALECT_E2B;
        wish.policy.allow_by_default = true;
    }
    return network_admit(request->build.tenant, request->key_id, &wish, err);
}

/* Also settles the record's sizes. The result is for free(). */
static struct build_plan *make_plan(struct build_record *record,
                                    const struct build_request *request, struct error *err)
{
    struct build_recipe recipe = request->recipe;
    struct build_stage stages[BUILD_STAGES_MAX];
    for (size_t i = recipe.stages.count; i > 0; i--) {
        stages[i - 1] = recipe.stages.items[i - 1];
        if (!resolve_stage(record, &stages[i - 1], err)) {
            return NULL;
        }
    }
    record->vcpus = record->vcpus != 0 ? record->vcpus : VCPUS_DEFAULT;
    record->memory_mib = record->memory_mib != 0 ? record->memory_mib : MEMORY_MIB_DEFAULT;
    AUTO_FREE struct sandbox_network *network = admit_network(request, err);
    if (network == NULL) {
        return NULL;
    }
    struct sandbox_spec needs = build_needs(record);
    needs.network = *network;
    if (!hosts_could_run(&needs, err) || !tenant_check_fit(record->tenant, 1, &needs, err)) {
        return NULL;
    }
    recipe.stages.items = stages;
    recipe.vcpus = record->vcpus;
    recipe.memory_mib = record->memory_mib;
    return MESSAGE_COPY(build_plan, (&(struct build_plan){recipe, *network}));
}

static struct build *accept_request(const struct build_request *request, struct error *err)
{
    struct build_record record = request->build;
    struct build *build = NULL;
    if (request->continues || build_find(record.id) != NULL) {
        build = find_own(record.tenant, record.id, err);
        if (build == NULL || build->record->state != BUILD_WAITING) {
            return build;
        }
        record = *build->record;
    } else if (store_check_room(err) && make_room(&record, err)) {
        record.state = BUILD_WAITING;
        record.created_at = clock_unix_ms();
    } else {
        return NULL;
    }
    bool has_recipe = request->recipe.stages.count > 0;
    struct build_plan *plan = has_recipe ? make_plan(&record, request, err) : NULL;
    if (has_recipe && plan == NULL) {
        if (build != NULL) {
            build_end(build, err);
        }
        return NULL;
    }
    build = build != NULL ? build : build_add(&record);
    build_save(build, &record);
    if (has_recipe) {
        for (size_t i = 0; i < request->notes.count; i++) {
            build_log_say(build, "%s", request->notes.items[i]);
        }
        build_queue(build, plan);
    }
    return build;
}

void builds_serve_submit(struct bus_exchange *exchange, const void *request)
{
    struct error err;
    answer(exchange, accept_request(request, &err), &err);
    runs_dispatch();
}

void builds_serve_cancel(struct bus_exchange *exchange, const void *request)
{
    const struct build_query *query = request;
    struct error err;
    struct build *build = find_own(query->tenant, query->id, &err);
    if (build != NULL && build->record->finished_at == 0) {
        error_set(&err, ERR_CANCELED, "the build was canceled");
        runs_end(build, &err);
    }
    answer(exchange, build, &err);
}

static int newest_first(const void *left, const void *right)
{
    return strcmp(((const struct build_record *)right)->id,
                  ((const struct build_record *)left)->id);
}

void builds_serve_find(struct bus_exchange *exchange, const void *request)
{
    const struct build_query *query = request;
    const struct map *all = builds_of(query->tenant);
    AUTO_FREE struct build_record *found = NEW_ARRAY(struct build_record, map_count(all));
    size_t count = 0;
    MAP_FOREACH(const struct build, build, all) {
        const struct build_record *record = build->record;
        if ((text_is_empty(query->name) || text_equal(query->name, record->name)) &&
            (text_is_empty(query->after_id) || strcmp(record->id, query->after_id) < 0)) {
            found[count++] = *record;
        }
    }
    qsort(found, count, sizeof(*found), newest_first);
    struct build_page page = {{found, MIN(count, query->limit)}, count > query->limit};
    store_answer(exchange, build_page_type(), &page);
}
