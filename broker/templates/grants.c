/* The ways to templates' objects: for gateways that take uploads, and for workers. A worker learns
 * only what its own sandboxes, pools and builds need. */
#include "builds.h"
#include "common/blob/store.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "images.h"
#include "node_identity.h"
#include "objects.h"
#include "operations.h"
#include "snapshots/catalog.h"
#include "store/store.h"
#include "templates.h"

enum {
    REMOVAL_POLL_MS = 20,
};

struct granting {
    struct bus_exchange *exchange;
    char *tenant;
    char *name;
    uint64_t write_size; /* 0: to read */
    struct timer *pause;
};

static void end_granting(void *context, const void *grant, const struct error *err)
{
    AUTO_FREE struct granting *granting = context;
    bus_answer(granting->exchange, grant, err);
    timer_free(granting->pause);
    free(granting->tenant);
    free(granting->name);
}

static void give_grant(void *context)
{
    struct granting *granting = context;
    AUTO_FREE char *key = object_key(granting->tenant, granting->name);
    if (granting->write_size > 0) {
        blob_grant_upload(key, granting->write_size, end_granting, granting);
    } else {
        AUTO_FREE struct blob_grant *grant = blob_grant_read(key);
        end_granting(granting, grant, NULL);
    }
}

static void record_use(void *context)
{
    struct granting *granting = context;
    struct object *object = object_find(granting->tenant, granting->name);
    struct error err;
    if (object_is_going(granting->tenant, granting->name)) {
        timer_start(granting->pause, REMOVAL_POLL_MS);
        return;
    }
    if (!blob_store_check(&err) ||
        (granting->write_size > 0 &&
         !object_reserve(granting->tenant, granting->name, granting->write_size, &err))) {
        end_granting(granting, NULL, &err);
        return;
    }
    if (granting->write_size == 0 && object != NULL) {
        object_touch(object);
    }
    store_when_saved(give_grant, granting);
}

static void answer_with_grant(struct bus_exchange *exchange, const char *tenant, const char *name,
                              uint64_t write_size)
{
    if (!object_name_is_valid(name)) {
        struct error err;
        error_set(&err, ERR_INVALID, "`%s` is no object's name", name);
        bus_answer(exchange, NULL, &err);
        return;
    }
    struct granting *granting = NEW(struct granting);
    *granting = (struct granting){exchange, text_copy(tenant), text_copy(name), write_size,
                                  timer_new(record_use, granting)};
    record_use(granting);
}

/* ---- Uploads ---- */

void grants_serve_find_upload(struct bus_exchange *exchange, const void *request)
{
    const struct upload_request *upload = request;
    struct error err;
    const struct object *object = object_use_upload(upload->tenant, upload->hex, &err);
    if (object == NULL) {
        bus_answer(exchange, NULL, &err);
    } else {
        store_answer(exchange, object_record_type(), object->record);
    }
}

void grants_serve_begin_upload(struct bus_exchange *exchange, const void *request)
{
    const struct upload_request *upload = request;
    AUTO_FREE char *name = text_format(UPLOAD_OBJECT, upload->hex);
    answer_with_grant(exchange, upload->tenant, name, upload->size);
}

void grants_serve_end_upload(struct bus_exchange *exchange, const void *request)
{
    const struct upload_request *upload = request;
    AUTO_FREE char *name = text_format(UPLOAD_OBJECT, upload->hex);
    struct object *object = object_find(upload->tenant, name);
    if (object != NULL && !object_is_going(upload->tenant, name)) {
        object->record->uploaded = true;
    }
    grants_serve_find_upload(exchange, request);
}

/* ---- For workers ---- */

static const struct node *find_caller(const struct template_request *request, struct error *err)
{
    if (!node_identity_check_token(request->node, request->token, err)) {
        return NULL;
    }
    const struct node *node = node_find(request->node);
    if (node == NULL) {
        error_set(err, ERR_UNAVAILABLE, "the node `%s` has not joined", request->node);
    }
    return node;
}

static bool sandbox_needs(const struct sandbox *sandbox, const char *digest)
{
    const struct operation *operation = TAILQ_FIRST(&sandbox->operations);
    const struct snapshot *rollback_target =
        operation == NULL ? NULL : snapshot_find(operation->record->snapshot_id);
    return text_equal(sandbox->record->template_digest, digest) ||
           (rollback_target != NULL &&
            text_equal(rollback_target->record->description.shape.template_digest, digest));
}

static const struct image *find_needed(const struct node *node, const char *digest,
                                       struct error *err)
{
    MAP_FOREACH(const struct sandbox, sandbox, &node->sandboxes) {
        if (sandbox_needs(sandbox, digest)) {
            return image_find(sandbox->record->tenant, digest, err);
        }
    }
    MAP_FOREACH(const struct build, build, builds_open()) {
        if (build->node == node && build_starts_from(build, digest)) {
            return image_find(build->record->tenant, digest, err);
        }
    }
    for (size_t i = 0; i < node->host.pools.count; i++) {
        if (text_equal(node->host.pools.items[i].template_digest, digest)) {
            return image_find(NULL, digest, err);
        }
    }
    error_set(err, ERR_NO_TEMPLATE, "nothing on this node needs the template %s", digest);
    return NULL;
}

void grants_serve_describe(struct bus_exchange *exchange, const void *message)
{
    const struct template_request *request = message;
    struct error err;
    const struct node *node = find_caller(request, &err);
    const struct image *image =
        node == NULL ? NULL : find_needed(node, request->template_digest, &err);
    bus_answer(exchange, image == NULL ? NULL : &image->record->descriptor,
               image == NULL ? &err : NULL);
}

static const char *owner_by_build(const struct node *node, const struct template_request *request,
                                  struct error *err)
{
    const struct build *build = map_get(builds_open(), request->build_id);
    if (build == NULL || build->node != node) {
        error_set(err, ERR_FORBIDDEN, "the build %s does not run on this node", request->build_id);
        return NULL;
    }
    if (request->write_size > 0 && text_after(request->object, "uploads/") != NULL) {
        error_set(err, ERR_FORBIDDEN, "only clients write uploads");
        return NULL;
    }
    return build->record->tenant;
}

static const char *owner_by_template(const struct node *node,
                                     const struct template_request *request, struct error *err)
{
    const struct image *image = find_needed(node, request->template_digest, err);
    if (image == NULL) {
        return NULL;
    }
    const struct template_layer_list *layers = &image->record->descriptor.layers;
    for (size_t i = 0; i < layers->count && request->write_size == 0; i++) {
        if (text_equal(layers->items[i].object, request->object)) {
            return image->record->tenant;
        }
    }
    error_set(err, ERR_FORBIDDEN, "a template gives the right to read its layers, and no other");
    return NULL;
}

void grants_serve_object(struct bus_exchange *exchange, const void *message)
{
    const struct template_request *request = message;
    struct error err;
    const struct node *node = find_caller(request, &err);
    const char *tenant = NULL;
    if (node != NULL) {
        tenant = text_is_empty(request->build_id) ? owner_by_template(node, request, &err)
                                                  : owner_by_build(node, request, &err);
    }
    if (tenant == NULL) {
        bus_answer(exchange, NULL, &err);
    } else {
        answer_with_grant(exchange, tenant, request->object, request->write_size);
    }
}
