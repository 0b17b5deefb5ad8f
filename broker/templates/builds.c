#include "builds.h"

#include <string.h>

#include "build_log.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/metrics/metrics.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

enum {
    KEEP_MS = 7 * 24 * 60 * 60 * 1000,
};

static struct map by_id;
static struct map open;
static struct map by_tenant;

const struct map *builds_open(void)
{
    return &open;
}

struct build *build_find(const char *id)
{
    return map_get(&by_id, id);
}

static struct map *shelf_of(const char *tenant)
{
    return map_ensure(&by_tenant, tenant, sizeof(struct map));
}

const struct map *builds_of(const char *tenant)
{
    return shelf_of(tenant);
}

struct build *build_add(const struct build_record *record)
{
    struct build *build = NEW(struct build);
    build->record = MESSAGE_COPY(build_record, record);
    map_put(&by_id, record->id, build);
    map_put(shelf_of(record->tenant), record->id, build);
    if (record->finished_at == 0) {
        map_put(&open, record->id, build);
    }
    return build;
}

void build_save(struct build *build, const struct build_record *record)
{
    AUTO_FREE struct build_record *old = build->record;
    build->record = MESSAGE_COPY(build_record, record);
    store_put_listed(KEY_ALL_BUILDS, KEY_BUILD, record->id, build_record_type(), record);
}

void build_queue(struct build *build, struct build_plan *plan)
{
    struct build_stage stages[BUILD_STAGES_MAX];
    struct build_plan stored = *plan;
    stored.recipe.stages.items = stages;
    for (size_t i = 0; i < plan->recipe.stages.count; i++) {
        stages[i] = plan->recipe.stages.items[i];
        build->record->has_credentials |= !text_is_empty(stages[i].source.password);
        stages[i].source.username = NULL;
        stages[i].source.password = NULL;
    }
    store_put(build_plan_type(), &stored, 0, KEY_BUILD_PLAN, build->record->id);
    build->plan = plan;
    build->record->state = BUILD_QUEUED;
    build_save(build, build->record);
}

bool build_starts_from(const struct build *build, const char *digest)
{
    for (size_t i = 0; build->plan != NULL && i < build->plan->recipe.stages.count; i++) {
        const struct build_source *source = &build->plan->recipe.stages.items[i].source;
        if (source->kind == SOURCE_TEMPLATE && text_equal(source->reference, digest)) {
            return true;
        }
    }
    return false;
}

struct sandbox_spec build_needs(const struct build_record *record)
{
    return (struct sandbox_spec){
        .template_reference = STOCK_TEMPLATE,
        .vcpus = record->vcpus,
        .memory_mib = record->memory_mib,
    };
}

static void forget(struct build *build)
{
    const char *id = build->record->id;
    AUTO_FREE char *log_key = text_format(KEY_BUILD_LOG, id);
    store_write_words("UNLINK", log_key, NULL);
    store_erase_listed(KEY_ALL_BUILDS, KEY_BUILD, id);
    map_remove(&by_id, id);
    map_remove(shelf_of(build->record->tenant), id);
    free(build->record);
    free(build);
}

/* Leaves room for one more that has ended. */
static void trim_history(const char *tenant)
{
    struct build *oldest = NULL;
    size_t count = 0;
    MAP_FOREACH(struct build, build, shelf_of(tenant)) {
        uint64_t finished_at = build->record->finished_at;
        if (finished_at != 0 && (count++ == 0 || finished_at < oldest->record->finished_at)) {
            oldest = build;
        }
    }
    if (count >= BUILDS_KEPT_MAX) {
        forget(oldest);
    }
}

void build_end(struct build *build, const struct error *err)
{
    trim_history(build->record->tenant);
    build_log_flush(build);
    struct build_record record = *build->record;
    record.state = BUILD_SUCCEEDED;
    if (err != NULL) {
        record.state = err->code == ERR_CANCELED ? BUILD_CANCELED : BUILD_FAILED;
    }
    record.failure = failure_from_error(err);
    record.finished_at = clock_unix_ms();
    METRIC_ADD(warren_builds_ended_total, .value = 1, .labels = {build_state_name(record.state)});
    AUTO_FREE char *plan_key = text_format(KEY_BUILD_PLAN, record.id);
    store_write_words("DEL", plan_key, NULL);
    map_remove(&open, record.id);
    free(TAKE(build->plan));
    build_save(build, &record);
}

void builds_forget_old(void)
{
    uint64_t now = clock_unix_ms();
    MAP_FOREACH(struct build, build, &by_id) {
        if (build->record->finished_at != 0 && build->record->finished_at + KEEP_MS < now) {
            forget(build);
        }
    }
}

/* ---- Taking over ---- */

static task_fn on_loaded;
static size_t plans_awaited;

static void load_build(const void *stored)
{
    const struct build_record *record = stored;
    if (build_find(record->id) == NULL) {
        build_add(record)->lost_credentials = record->has_credentials;
    }
}

static void on_plan(void *context, const void *plan, const struct error *err)
{
    struct build *build = context;
    if (err != NULL && err->code != ERR_NOT_FOUND) {
        store_fail(err);
    }
    if (err == NULL) {
        build->plan = MESSAGE_COPY(build_plan, plan);
    } else if (build->record->state != BUILD_WAITING) {
        build_end(build, err);
    }
    if (--plans_awaited == 0) {
        on_loaded(NULL);
    }
}

static int oldest_first(const void *left, const void *right)
{
    return strcmp((*(struct build *const *)left)->record->id,
                  (*(struct build *const *)right)->record->id);
}

/* A set has no order, so this also puts the queue back into its own. */
static void load_plans(void *context)
{
    AUTO_FREE struct build **queue = NEW_ARRAY(struct build *, map_count(&open));
    MAP_FOREACH(struct build, build, &open) {
        queue[plans_awaited++] = build;
    }
    qsort(queue, plans_awaited, sizeof(struct build *), oldest_first);
    map_clear(&open);
    for (size_t i = 0; i < plans_awaited; i++) {
        const char *id = queue[i]->record->id;
        map_put(&open, id, queue[i]);
        redis_get(store_redis(), build_plan_type(), on_plan, queue[i], KEY_BUILD_PLAN, id);
    }
    if (plans_awaited == 0) {
        on_loaded(NULL);
    }
}

void builds_load(task_fn done)
{
    on_loaded = done;
    store_scan(KEY_ALL_BUILDS, KEY_BUILD, build_record_type(), load_build, load_plans);
}
