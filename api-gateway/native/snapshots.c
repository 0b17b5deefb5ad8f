/* Listing, reading and deleting snapshots. lifecycle.c takes them. */
#include "cluster/cluster.h"
#include "cluster/rules.h"
#include "native.h"
#include "pages.h"
#include "views.h"
#include "web/steps.h"

static bool read_query(struct request *request, const char *reference, struct snapshot_query *query,
                       struct error *err)
{
    *query = (struct snapshot_query){.tenant = request->tenant, .reference = reference, .limit = 1};
    if (request_parameter(request, "sandbox_id") == NULL) {
        request->sandbox_id = request_query(request, "sandbox_id");
        if (request->sandbox_id == NULL) {
            return rules_check_snapshot_reference(reference, err);
        }
    }
    bool is_named = request_name_sandbox(request, err);
    query->sandbox_id = request->sandbox_id;
    return is_named && rules_check_snapshot_reference(reference, err);
}

static void on_page(void *context, const void *reply, const struct error *err)
{
    struct page *page = context;
    const struct snapshot_page *found = reply;
    if (err != NULL) {
        request_fail(page->request, err);
        return;
    }
    const char *last = NULL;
    for (size_t i = 0; i < found->snapshots.count; i++) {
        page_add(page, view_snapshot(&found->snapshots.items[i]));
        last = found->snapshots.items[i].description.id;
    }
    page_send(page, found->has_more ? last : NULL);
}

static void handle_list(struct request *request)
{
    struct error err;
    struct snapshot_query query;
    struct page *page = page_open(request, &err);
    if (page == NULL || !read_query(request, request_query(request, "name"), &query, &err)) {
        request_fail(request, &err);
        return;
    }
    query.after_id = page->after;
    query.limit = page->limit;
    cluster_call(CALL_FIND_SNAPSHOTS, &query, 0, on_page, page);
}

static void handle_list_of_sandbox(struct request *request)
{
    with_sandbox(request, handle_list);
}

static void on_found(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    const struct snapshot_page *found = reply;
    if (err != NULL) {
        request_fail(request, err);
    } else if (found->snapshots.count == 0) {
        request_refuse(request, ERR_NOT_FOUND, "there is no snapshot `%s`",
                       request_parameter(request, "snapshot_id"));
    } else {
        request_reply(request, 200, view_snapshot(&found->snapshots.items[0]));
    }
}

static void ask_about_one(struct request *request, enum call call)
{
    struct error err;
    struct snapshot_query query;
    if (read_query(request, request_parameter(request, "snapshot_id"), &query, &err)) {
        cluster_call(call, &query, 0, on_found, request);
    } else {
        request_fail(request, &err);
    }
}

static void handle_get(struct request *request)
{
    ask_about_one(request, CALL_FIND_SNAPSHOTS);
}

static void handle_delete(struct request *request)
{
    ask_about_one(request, CALL_DELETE_SNAPSHOT);
}

static void refuse_periodic(struct request *request)
{
    request_refuse(request, ERR_UNSUPPORTED,
                   "periodic snapshots are not supported, so none are taken: use :checkpoint");
}

const struct route native_snapshot_routes[] = {
    {"GET", "/v1/snapshots", .handle = handle_list},
    {"GET", "/v1/snapshots/{snapshot_id}", .handle = handle_get},
    {"DELETE", "/v1/snapshots/{snapshot_id}", .handle = handle_delete, .body = BODY_BYTES},
    {"GET", SANDBOX_PATH "/snapshots", .handle = handle_list_of_sandbox},
    {"GET", SANDBOX_PATH "/snapshots/{snapshot_id}", .handle = handle_get},
    {"POST", SANDBOX_PATH ":enable_snapshots", .handle = refuse_periodic, .body = BODY_BYTES},
    {"POST", SANDBOX_PATH ":disable_snapshots", .handle = refuse_periodic, .body = BODY_BYTES},
    {0},
};
