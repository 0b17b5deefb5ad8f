/* To E2B a snapshot is a template: NAME:default, or with a team before it. */
#include <string.h>

#include "cluster/cluster.h"
#include "cluster/rules.h"
#include "common/core/text.h"
#include "control.h"
#include "e2b.h"
#include "spec.h"
#include "templates.h"
#include "web/fields.h"
#include "web/json.h"

enum {
    PAGE_SIZE_MAX = 100,
};

/* What the broker knows it by. NULL stays NULL. */
static const char *bare_reference(struct request *request, const char *reference)
{
    if (reference == NULL) {
        return NULL;
    }
    char *bare = request_keep(request, text_copy(e2b_without_team(request, reference)));
    char *tag = strrchr(bare, ':');
    if (text_equal(tag, ":default")) {
        *tag = '\0';
    }
    return bare;
}

static json_t *view_snapshot_info(const char *tenant, const char *id, const char *name)
{
    if (text_is_empty(name)) {
        return json_pack("{s:o, s:[]}", "snapshotID", json_sprintf("%s:default", id), "names");
    }
    json_auto_t *full_name = json_sprintf("%s/%s:default", tenant, name);
    return json_pack("{s:O, s:[O]}", "snapshotID", full_name, "names", full_name);
}

/* ---- Taking one ---- */

static void on_taken(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct operation_record *operation = &((const struct operate_reply *)reply)->operation;
    request_reply(request, 201,
                  view_snapshot_info(request->tenant, operation->snapshot_id,
                                     operation->options.snapshot_name));
}

static void send_snapshot(struct request *request)
{
    struct operate_request order = {.action = ACTION_SNAPSHOT};
    const char *name = NULL;
    struct error err;
    bool is_read = field_text(request->json, "name", &name, &err) &&
                   e2b_read_disk_only(request->json, "memory", &order.options.disk_only, &err);
    order.options.snapshot_name = bare_reference(request, name);
    if (is_read && rules_check_snapshot_name(order.options.snapshot_name, &err)) {
        e2b_operate(request, &order, on_taken);
    } else {
        request_fail(request, &err);
    }
}

static void handle_snapshot(struct request *request)
{
    with_e2b_sandbox(request, send_snapshot);
}

/* ---- Listing and deleting ---- */

static void on_page(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    const struct snapshot_page *page = reply;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    json_t *views = json_array();
    for (size_t i = 0; i < page->snapshots.count; i++) {
        const struct snapshot_record *snapshot = &page->snapshots.items[i];
        const char *id = snapshot->description.id;
        json_array_append_new(views, view_snapshot_info(request->tenant, id, snapshot->name));
        if (page->has_more && i + 1 == page->snapshots.count) {
            http_add_header(request->exchange, "x-next-token", id);
        }
    }
    request_reply(request, 200, views);
}

static void handle_list(struct request *request)
{
    struct snapshot_query query = {
        .tenant = request->tenant,
        .reference = bare_reference(request, request_query(request, "name")),
        .after_id = request_query(request, "nextToken"),
    };
    const char *label = request_query(request, "sandboxID");
    struct error err;
    if (!e2b_read_limit(request, PAGE_SIZE_MAX, &query.limit, &err)) {
        request_fail(request, &err);
    } else if (!text_is_empty(query.after_id) && !id_is_valid(query.after_id, SNAPSHOT_ID_PREFIX)) {
        request_refuse(request, ERR_INVALID, "nextToken must be an X-Next-Token of this list");
    } else if (!rules_check_snapshot_reference(query.reference, &err) ||
               (!text_is_empty(label) && !e2b_name_sandbox(request, label, &err))) {
        request_reply(request, 200, json_array());
    } else {
        query.sandbox_id = request->sandbox_id;
        cluster_call(CALL_FIND_SNAPSHOTS, &query, 0, on_page, request);
    }
}

static void on_deleted(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply_empty(context, 204);
    }
}

void e2b_delete_snapshot(struct request *request)
{
    struct snapshot_query query = {
        .tenant = request->tenant,
        .reference = bare_reference(request, request_parameter(request, "template")),
    };
    struct error err;
    if (rules_check_snapshot_reference(query.reference, &err)) {
        cluster_call(CALL_DELETE_SNAPSHOT, &query, 0, on_deleted, request);
    } else {
        request_refuse(request, ERR_NOT_FOUND, "there is no snapshot `%.64s`", query.reference);
    }
}

const struct route e2b_snapshot_routes[] = {
    {"POST", E2B_SANDBOX_PATH "/snapshots", .handle = handle_snapshot},
    {"GET", "/snapshots", .handle = handle_list},
    {0},
};
