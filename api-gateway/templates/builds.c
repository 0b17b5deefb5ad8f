/* The native routes that begin, read and cancel builds. */
#include "cluster/cluster.h"
#include "cluster/records.h"
#include "common/core/text.h"
#include "native/pages.h"
#include "sources.h"
#include "templates.h"
#include "web/idempotency.h"
#include "web/json.h"

static json_t *view_failure(const struct build_record *build)
{
    struct error err;
    if (failure_check(&build->failure, &err)) {
        return json_null();
    }
    return json_pack("{s:s, s:o}", "code", error_kind_of(err.code)->api_code, "message",
                     json_of_text(err.message));
}

json_t *view_build(const struct build_record *build)
{
    json_t *tags = json_array();
    for (size_t i = 0; i < build->tags.count; i++) {
        json_array_append_new(tags, json_of_text(build->tags.items[i]));
    }
    json_t *view =
        json_pack("{s:s, s:o, s:o, s:s}", "id", build->id, "template", json_of_text(build->name),
                  "tags", tags, "state", build_state_name(build->state));
    json_object_set_new(view, "template_digest", json_of_text_or_null(build->digest));
    json_object_set_new(view, "error", view_failure(build));
    json_object_set_new(view, "resources",
                        json_pack("{s:o, s:o}", "vcpu", json_of_number(build->vcpus), "memory_mib",
                                  json_of_number(build->memory_mib)));
    json_object_set_new(view, "node", json_of_text_or_null(build->node));
    json_object_set_new(view, "attempts", json_of_number(build->attempts));
    json_object_set_new(view, "created_at", json_of_time(build->created_at));
    json_object_set_new(view, "started_at", json_of_time(build->started_at));
    json_object_set_new(view, "finished_at", json_of_time(build->finished_at));
    return view;
}

static void answer(struct request *request, int status, const void *build, const struct error *err)
{
    if (err != NULL) {
        request_fail(request, err);
    } else {
        request_reply(request, status, view_build(build));
    }
}

static void on_accepted(void *context, const void *reply, const struct error *err)
{
    answer(context, 202, reply, err);
}

static void on_build(void *context, const void *reply, const struct error *err)
{
    answer(context, 200, reply, err);
}

static void submit(struct request *request)
{
    struct build_request *wish = request->state;
    wish->build.id = idempotent_id(request, BUILD_ID_PREFIX);
    wish->build.tenant = request->tenant;
    wish->key_id = request->key->id;
    cluster_call(CALL_SUBMIT_BUILD, wish, 0, on_accepted, request);
}

static void handle_submit(struct request *request)
{
    struct error err;
    request->state = REQUEST_NEW(request, struct build_request);
    if (build_read_request(request, request->state, &err)) {
        with_idempotency(request, submit);
    } else {
        request_fail(request, &err);
    }
}

static void handle_get(struct request *request)
{
    build_get(request->tenant, request_parameter(request, "build_id"), on_build, request);
}

static void on_found_to_cancel(void *context, const void *reply, const struct error *err)
{
    const struct build_record *build = reply;
    if (err != NULL) {
        request_fail(context, err);
    } else {
        cluster_call(CALL_CANCEL_BUILD, &(struct build_query){build->tenant, .id = build->id}, 0,
                     on_build, context);
    }
}

static void handle_cancel(struct request *request)
{
    build_get(request->tenant, request_parameter(request, "build_id"), on_found_to_cancel, request);
}

static void on_page(void *context, const void *reply, const struct error *err)
{
    struct page *page = context;
    const struct build_page *found = reply;
    if (err != NULL) {
        request_fail(page->request, err);
        return;
    }
    for (size_t i = 0; i < found->builds.count; i++) {
        page_add(page, view_build(&found->builds.items[i]));
    }
    page_send(page, found->has_more ? found->builds.items[found->builds.count - 1].id : NULL);
}

static void handle_list(struct request *request)
{
    struct error err;
    struct page *page = page_open(request, &err);
    struct build_query query = {request->tenant, .name = request_query(request, "template")};
    if (page == NULL ||
        (!text_is_empty(query.name) && !template_name_check(query.name, "template", &err))) {
        request_fail(request, &err);
        return;
    }
    query.after_id = page->after;
    query.limit = page->limit;
    cluster_call(CALL_FIND_BUILDS, &query, 0, on_page, page);
}

const struct route build_routes[] = {
    {"POST", "/v1/builds", .handle = handle_submit, .body_limit = BUILD_BODY_MAX},
    {"GET", "/v1/builds", .handle = handle_list},
    {"GET", "/v1/builds/{build_id}", .handle = handle_get},
    {"POST", "/v1/builds/{build_id}:cancel", .handle = handle_cancel},
    {0},
};
