/* The native routes of the pools that a tenant asks for. */
#include "cluster/cluster.h"
#include "common/core/text.h"
#include "native/pages.h"
#include "sources.h"
#include "templates.h"
#include "web/fields.h"
#include "web/json.h"

static json_t *view_pool(const struct reservation *pool)
{
    json_t *view = json_object();
    json_object_set_new(view, "template", json_of_text(pool->name));
    json_object_set_new(view, "tag", json_of_text(pool->tag));
    json_object_set_new(view, "template_digest", json_of_text_or_null(pool->digest));
    json_object_set_new(view, "resources",
                        json_pack("{s:o, s:o}", "vcpu", json_of_number(pool->vcpus), "memory_mib",
                                  json_of_number(pool->memory_mib)));
    json_object_set_new(view, "size", json_of_number(pool->size));
    json_object_set_new(view, "ready", json_of_number(pool->ready));
    return view;
}

static void on_pools(void *context, const void *reply, const struct error *err)
{
    const struct reservation_record *record = reply;
    if (err != NULL) {
        request_fail(context, err);
        return;
    }
    json_t *views = json_array();
    for (size_t i = 0; i < record->pools.count; i++) {
        json_array_append_new(views, view_pool(&record->pools.items[i]));
    }
    page_send_whole(context, views);
}

static void handle_list(struct request *request)
{
    cluster_call(CALL_LIST_POOLS, &(struct template_query){.tenant = request->tenant}, 0, on_pools,
                 request);
}

static void on_put(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply(context, 200, view_pool(reply));
    }
}

static bool read_pool(const struct request *request, struct reservation *pool, struct error *err)
{
    const json_t *body = request->json;
    pool->name = request_parameter(request, "name");
    pool->tag = LATEST_TAG;
    return template_name_check(pool->name, "name", err) && field_require(body, "size", err) &&
           field_number(body, "size", 0, POOL_SIZE_MAX, &pool->size, err) &&
           field_text(body, "tag", &pool->tag, err) &&
           tags_check((struct texts){&pool->tag, 1}, "tag", err) &&
           template_read_sizes(body, &pool->vcpus, &pool->memory_mib, err);
}

static void handle_put(struct request *request)
{
    struct reservation_request wish = {request->tenant,
                                       .by_operator = request->key->role == ROLE_OPERATOR};
    struct error err;
    if (read_pool(request, &wish.pool, &err)) {
        cluster_call(CALL_PUT_POOL, &wish, 0, on_put, request);
    } else {
        request_fail(request, &err);
    }
}

const struct route pool_routes[] = {
    {"GET", "/v1/pools", .handle = handle_list},
    {"PUT", "/v1/templates/{name}/pool", .handle = handle_put},
    {0},
};
