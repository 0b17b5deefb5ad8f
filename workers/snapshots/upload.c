/* Uploads take turns. Each object is packed into a file and sent from there, and the snapshot's own
 * goes last, so that whoever finds it in the store finds its bases too. */
#include "upload.h"

#include <string.h>

#include "common/blob/object.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "lanes.h"
#include "objects.h"
#include "store/sparse.h"
#include "waiters.h"

struct upload {
    TAILQ_ENTRY(upload) link;
    struct upload_order *order;
    struct waiters waiters;
    struct local *local; /* held */
    bool stored[OBJECT_COUNT];
    size_t object;
    char *scratch; /* a draft's folder, which a later worker removes */
    char *packed;
};

static TAILQ_HEAD(, upload) uploads = TAILQ_HEAD_INITIALIZER(uploads);

static void begin(struct upload *upload);
static void send_next(void *context, const struct error *err);

static const struct blob_grant *grant_of(const struct upload *upload, size_t object)
{
    return object_grant(&upload->local->manifest->description, &upload->order->access, object);
}

static void finish(struct upload *upload, const struct error *err)
{
    if (err != NULL) {
        log_warn("cannot upload snapshot %s: %s", upload->local->id, err->message);
    }
    TAILQ_REMOVE(&uploads, upload, link);
    waiters_answer(&upload->waiters, &(struct nothing){}, err);
    local_discard(upload->scratch);
    local_release(upload->local);
    free(upload->packed);
    free(upload->order);
    free(upload);
    if (!TAILQ_EMPTY(&uploads)) {
        begin(TAILQ_FIRST(&uploads));
    }
}

static bool is_same_object(const struct blob_grant *left, const struct blob_grant *right)
{
    size_t length = strcspn(left->url, "?");
    return right != NULL && strcspn(right->url, "?") == length &&
           memcmp(left->url, right->url, length) == 0;
}

/* Those that wait were ordered before the broker could know that this base is stored. */
static void on_sent(void *context, const struct error *err)
{
    struct upload *upload = context;
    size_t object = upload->object;
    struct upload *other = NULL;
    TAILQ_FOREACH(other, &uploads, link) {
        if (err == NULL && is_same_object(grant_of(upload, object), grant_of(other, object))) {
            other->stored[object] = true;
        }
    }
    send_next(upload, err);
}

static bool pack(void *context, struct error *err)
{
    const struct upload *upload = context;
    const struct local *local = upload->local;
    struct archive archive = object_archive(&local->manifest->description, &upload->order->access,
                                            upload->object, local->folder);
    if (!folder_remove(upload->scratch, err) || !folder_make(upload->scratch, 0700, err)) {
        return false;
    }
    AUTO_CLOSE int out = sparse_create(upload->packed, 0, err);
    return out >= 0 && archive_write(&archive, out, err);
}

static void on_packed(void *context, const struct error *err)
{
    struct upload *upload = context;
    if (err != NULL) {
        finish(upload, err);
    } else {
        blob_upload(grant_of(upload, upload->object), upload->packed, on_sent, upload);
    }
}

static void send_next(void *context, const struct error *err)
{
    struct upload *upload = context;
    while (upload->object < OBJECT_COUNT &&
           (upload->stored[upload->object] || grant_of(upload, upload->object) == NULL)) {
        upload->object++;
    }
    if (err != NULL || upload->object == OBJECT_COUNT) {
        finish(upload, err);
    } else {
        lane_run(LANE_BACKGROUND, pack, on_packed, upload);
    }
}

static bool check(void *context, struct error *err)
{
    const struct upload *upload = context;
    return local_check(upload->local, err);
}

static void begin(struct upload *upload)
{
    lane_run(LANE_BACKGROUND, check, send_next, upload);
}

static bool admit(const struct upload_order *order, const struct local *local, struct error *err)
{
    if (local == NULL) {
        return error_set(err, ERR_SNAPSHOT_MISSING, "this host has no snapshot %s",
                         order->snapshot_id);
    }
    if (local->manifest == NULL) {
        return local_check(local, err);
    }
    if (text_is_empty(order->access.grant.url)) {
        return error_invalid(err, "grant", "an upload needs a grant");
    }
    return objects_check_key(&order->access, err) &&
           objects_check_description(&local->manifest->description, err);
}

static struct upload *find(const char *snapshot_id)
{
    struct upload *upload = NULL;
    TAILQ_FOREACH(upload, &uploads, link) {
        if (text_equal(upload->local->id, snapshot_id)) {
            return upload;
        }
    }
    return NULL;
}

bool upload_is_under_way(const char *snapshot_id)
{
    return find(snapshot_id) != NULL;
}

void upload_serve(struct bus_exchange *exchange, const void *request)
{
    const struct upload_order *order = request;
    struct upload *upload = find(order->snapshot_id);
    if (upload != NULL) {
        waiters_add(&upload->waiters, exchange);
        return;
    }
    struct local *local = map_get(&local_snapshots, order->snapshot_id);
    struct error err;
    if (!admit(order, local, &err)) {
        bus_answer(exchange, NULL, &err);
        return;
    }
    upload = NEW(struct upload);
    upload->order = MESSAGE_COPY(upload_order, order);
    upload->local = local_hold(local);
    upload->scratch = local_new_folder("upload");
    upload->packed = text_format("%s/object", upload->scratch);
    waiters_add(&upload->waiters, exchange);
    TAILQ_INSERT_TAIL(&uploads, upload, link);
    if (TAILQ_FIRST(&uploads) == upload) {
        begin(upload);
    }
}
