/* Mark and sweep. An image is needed while a template, a sandbox, a snapshot, a pool, an unfinished
 * job or an open build names it. An object is needed while an image or an open build names it, and
 * while a build that may have used it runs: only its worker knows what it counts on. */
#include "collector.h"

#include <sys/param.h>

#include "builds.h"
#include "common/blob/store.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "images.h"
#include "jobs/lanes.h"
#include "objects.h"
#include "registry.h"
#include "sandboxes.h"
#include "snapshots/catalog.h"
#include "snapshots/upkeep.h"
#include "store/store.h"
#include "templates.h"

enum {
    SWEEP_INTERVAL_MS = 60 * 1000,
    /* However crowded the store, this leaves time to begin a build after an upload. */
    CROWDED_RETENTION_MS = 60 * 60 * 1000,
};

struct sweep {
    const char *pruned_tenant; /* or NULL */
    uint64_t now;
    struct prune_report report;
};

static void mark_image(const char *tenant, const char *digest)
{
    struct error not_built;
    struct image *image = text_is_empty(digest) ? NULL : image_find(tenant, digest, &not_built);
    if (image != NULL) {
        image->is_needed = true;
    }
}

static void mark_object(const char *tenant, const char *name)
{
    struct object *object = object_find(tenant, name);
    if (object != NULL) {
        object->is_needed = true;
    }
}

static void mark_upload(const char *tenant, const char *hex)
{
    if (!text_is_empty(hex)) {
        AUTO_FREE char *name = text_format(UPLOAD_OBJECT, hex);
        mark_object(tenant, name);
    }
}

static void mark_inputs(const struct build *build)
{
    const char *tenant = build->record->tenant;
    for (size_t i = 0; build->plan != NULL && i < build->plan->recipe.stages.count; i++) {
        const struct build_stage *stage = &build->plan->recipe.stages.items[i];
        if (stage->source.kind == SOURCE_TEMPLATE) {
            mark_image(tenant, stage->source.reference);
        } else if (stage->source.kind == SOURCE_ARCHIVE) {
            mark_upload(tenant, stage->source.reference);
        }
        for (size_t j = 0; j < stage->steps.count; j++) {
            mark_upload(tenant, stage->steps.items[j].upload);
        }
    }
}

static void mark_versions(void)
{
    MAP_FOREACH(const struct map, shelf, registry_all()) {
        MAP_FOREACH(const struct template_record, record, shelf) {
            for (size_t i = 0; i < record->versions.count; i++) {
                mark_image(record->tenant, record->versions.items[i].digest);
            }
        }
    }
}

static void mark_users(void)
{
    MAP_FOREACH(const struct sandbox, sandbox, sandboxes_all()) {
        mark_image(sandbox->record->tenant, sandbox->record->template_digest);
    }
    MAP_FOREACH(const struct snapshot, snapshot, catalog_all()) {
        mark_image(snapshot->record->tenant, snapshot->record->description.shape.template_digest);
    }
    MAP_FOREACH(const struct job, job, jobs_in_memory()) {
        if (!job_is_finished(job->record)) {
            mark_image(job->record->tenant, job->record->spec.sandbox.built_digest);
        }
    }
    const struct queue_tenant *tenant = NULL;
    TAILQ_FOREACH(tenant, &job_queue.tenants, link) {
        const struct queue_lane *lane = NULL;
        TAILQ_FOREACH(lane, &tenant->lanes, link) {
            mark_image(lanes_tenant_name(tenant),
                       ((const struct lane *)lane)->record->needs.built_digest);
        }
    }
}

static bool has_expired(const struct sweep *sweep, const char *tenant, uint64_t used_at)
{
    uint64_t retention_ms = settings.template_retention_ms;
    if (objects_are_crowded(tenant) || images_are_crowded(tenant)) {
        retention_ms = MIN(retention_ms, CROWDED_RETENTION_MS);
    }
    return (sweep->pruned_tenant != NULL && text_equal(tenant, sweep->pruned_tenant)) ||
           sweep->now >= used_at + retention_ms;
}

/* Pools that only demand made would ask for them in vain. Another tenant may have the same digest.
 */
static void forget_pools(struct map *erased_digests)
{
    MAP_FOREACH(const struct image, image, images_all()) {
        map_remove(erased_digests, image->record->descriptor.digest);
    }
    for (size_t i = 0; i < node_count(); i++) {
        struct pools *pools = &node_at(i)->host.pools;
        for (size_t j = pools->count; j > 0; j--) {
            if (map_get(erased_digests, pools->items[j - 1].template_digest) != NULL) {
                pools_remove(pools, j - 1);
            }
        }
    }
}

static void sweep_images(const struct sweep *sweep)
{
    struct map erased_digests = {0};
    MAP_FOREACH(struct image, image, images_all()) {
        const struct image_record *record = image->record;
        if (image->is_needed) {
            image->needed_at = sweep->now;
        } else if (has_expired(sweep, record->tenant, image->needed_at)) {
            map_put(&erased_digests, record->descriptor.digest, &erased_digests);
            image_erase(image);
            continue;
        }
        image->is_needed = false;
        for (size_t i = 0; i < record->descriptor.layers.count; i++) {
            mark_object(record->tenant, record->descriptor.layers.items[i].object);
        }
    }
    forget_pools(&erased_digests);
    map_clear(&erased_digests);
}

static bool may_be_in_use(const struct sweep *sweep, const struct object_record *object)
{
    MAP_FOREACH(const struct build, build, builds_open()) {
        if (build->node != NULL && object->used_at >= build->record->created_at &&
            (text_is_empty(object->tenant) || text_equal(object->tenant, build->record->tenant))) {
            return true;
        }
    }
    /* An upload may be on its way for as long as its grant lasts. */
    return text_after(object->name, "uploads/") != NULL && !object->uploaded &&
           sweep->now < object->used_at + (uint64_t)BLOB_GRANT_HOURS * 60 * 60 * 1000;
}

static struct prune_report run_sweep(const char *pruned_tenant)
{
    struct sweep sweep = {pruned_tenant, .now = clock_unix_ms()};
    mark_versions();
    mark_users();
    MAP_FOREACH(const struct build, build, builds_open()) {
        mark_inputs(build);
    }
    sweep_images(&sweep);
    MAP_FOREACH(struct object, object, objects_all()) {
        const struct object_record *record = object->record;
        if (!object->is_needed && !object->is_doomed &&
            has_expired(&sweep, record->tenant, record->used_at) &&
            !may_be_in_use(&sweep, record)) {
            bool is_reported = pruned_tenant != NULL && text_equal(record->tenant, pruned_tenant);
            sweep.report.objects += is_reported ? 1 : 0;
            sweep.report.bytes += is_reported ? record->size : 0;
            object_doom(object);
        }
        object->is_needed = false;
    }
    return sweep.report;
}

static bool may_sweep(void)
{
    return upkeep_has_store() && upkeep_may_collect();
}

void collector_tick(void)
{
    static uint64_t sweep_at;
    if (clock_steady_ms() >= sweep_at) {
        sweep_at = clock_steady_ms() + MIN(settings.template_retention_ms, SWEEP_INTERVAL_MS);
        builds_forget_old();
        if (may_sweep() && map_count(objects_all()) + map_count(images_all()) > 0) {
            run_sweep(NULL);
        }
    }
}

void collector_serve_prune(struct bus_exchange *exchange, const void *request)
{
    if (!may_sweep()) {
        struct error err;
        error_set(&err, ERR_CONFLICT,
                  "nothing is removed while a host has strays, or the blob store is not this "
                  "cluster's");
        bus_answer(exchange, NULL, &err);
        return;
    }
    struct prune_report report = run_sweep(((const struct template_query *)request)->tenant);
    store_answer(exchange, prune_report_type(), &report);
}
