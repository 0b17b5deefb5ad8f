#include "upload.h"

#include "bases.h"
#include "common/blob/store.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "sandboxes.h"
#include "secrets.h"
#include "store/store.h"
#include "upkeep.h"

enum {
    /* A longer upload goes on, and the next order joins it. */
    UPLOAD_TIMEOUT_MS = 30 * 60 * 1000,
    RETRY_MS = 5000,
};

struct upload {
    struct snapshot *snapshot;
    struct node *node;
    /* One for each base, which is NULL if the store has that, and last the snapshot's own. */
    struct blob_grant *grants[SNAPSHOT_BASES_MAX + 1];
    size_t granted;
    bool sends_base[SNAPSHOT_BASES_MAX];
};

static void mark_durable(struct snapshot *snapshot)
{
    const struct snapshot_description *description = &snapshot->record->description;
    snapshot->record->durable = true;
    snapshot_save(snapshot);
    struct sandbox *sandbox = sandbox_find(snapshot->record->sandbox_id);
    if (sandbox != NULL && text_equal(sandbox->record->snapshot_id, description->id)) {
        sandbox->record->durable = true;
        sandbox_edit(sandbox, sandbox->record);
    }
}

static void end(void *context, const void *reply, const struct error *err)
{
    AUTO_FREE struct upload *upload = context;
    struct snapshot *snapshot = upload->snapshot;
    const char *node = upload->node->record->info.name;
    const struct snapshot_base_list *bases = &snapshot->record->description.bases;
    for (size_t i = 0; i < bases->count; i++) {
        if (upload->sends_base[i]) {
            base_end_upload(bases->items[i].object, err == NULL);
        }
    }
    if (err == NULL) {
        mark_durable(snapshot);
    } else {
        log_warn("%s has not uploaded %s: %s", node, snapshot->record->description.id,
                 err->message);
        snapshot->retry_at = clock_steady_ms() + RETRY_MS;
        snapshot_set_holder(snapshot, node, err->code != ERR_SNAPSHOT_MISSING);
    }
    for (size_t i = 0; i < COUNT_OF(upload->grants); i++) {
        free(upload->grants[i]);
    }
    snapshot->is_busy = false;
    upload->node->uploading = false;
    node_release(upload->node);
    upkeep_soon();
}

static void send_order(struct upload *upload)
{
    if (upload->node->orders == NULL) {
        struct error err;
        error_set(&err, ERR_UNAVAILABLE, "the node was removed");
        end(upload, NULL, &err);
        return;
    }
    const struct snapshot_description *description = &upload->snapshot->record->description;
    struct snapshot_key key = snapshot_key_of(upload->snapshot->record);
    struct base_grant bases[SNAPSHOT_BASES_MAX];
    struct upload_order order = {
        .snapshot_id = description->id,
        .access.key = BYTES_OF(key.bytes, sizeof(key.bytes)),
        .access.grant = *upload->grants[description->bases.count],
        .access.bases.items = bases,
    };
    for (size_t i = 0; i < description->bases.count; i++) {
        if (upload->grants[i] != NULL) {
            bases[order.access.bases.count++] =
                (struct base_grant){description->bases.items[i].object, *upload->grants[i]};
        }
    }
    bus_call(upload->node->orders, CALL_UPLOAD_SNAPSHOT, &order, UPLOAD_TIMEOUT_MS, end, upload);
}

static void ask_for_grant(void *context);

static void on_grant(void *context, const void *grant, const struct error *err)
{
    struct upload *upload = context;
    if (err != NULL) {
        end(upload, NULL, err);
        return;
    }
    upload->grants[upload->granted++] = message_copy(blob_grant_type(), grant);
    if (upload->granted > upload->snapshot->record->description.bases.count) {
        send_order(upload);
    } else {
        ask_for_grant(upload);
    }
}

static void ask_for_grant(void *context)
{
    struct upload *upload = context;
    const struct snapshot_description *description = &upload->snapshot->record->description;
    for (; upload->granted < description->bases.count; upload->granted++) {
        const struct snapshot_base *base = &description->bases.items[upload->granted];
        if (upload->sends_base[upload->granted]) {
            AUTO_FREE char *key = text_format(BASE_BLOB, base->object);
            blob_grant_upload(key, base->stored_size_max, on_grant, upload);
            return;
        }
    }
    AUTO_FREE char *key = text_format(SNAPSHOT_BLOB, description->id);
    blob_grant_upload(key, description->stored_size_max, on_grant, upload);
}

struct node *upload_source(const struct snapshot *snapshot)
{
    const struct texts *holders = &snapshot->record->holders;
    for (size_t i = 0; i < holders->count; i++) {
        struct node *node = node_find(holders->items[i]);
        if (node != NULL && node->connected) {
            return node;
        }
    }
    return NULL;
}

static bool is_any_busy(const struct snapshot_base_list *bases)
{
    for (size_t i = 0; i < bases->count; i++) {
        if (base_is_busy(bases->items[i].object)) {
            return true;
        }
    }
    return false;
}

void upload_try(struct snapshot *snapshot)
{
    const struct snapshot_base_list *bases = &snapshot->record->description.bases;
    struct node *node = upload_source(snapshot);
    if (node == NULL || node->uploading || clock_steady_ms() < snapshot->retry_at ||
        is_any_busy(bases)) {
        return;
    }
    struct upload *upload = NEW(struct upload);
    for (size_t i = 0; i < bases->count; i++) {
        upload->sends_base[i] = !base_is_stored(bases->items[i].object);
        if (upload->sends_base[i]) {
            base_begin_upload(bases->items[i].object);
        }
    }
    snapshot->record->upload_begun = true;
    snapshot_save(snapshot);
    snapshot->is_busy = true;
    node->uploading = true;
    upload->snapshot = snapshot;
    upload->node = node_hold(node);
    store_when_saved(ask_for_grant, upload);
}
