#include <string.h>

#include "cluster/cluster.h"
#include "common/core/text.h"
#include "native/pages.h"
#include "routes.h"
#include "web/fields.h"
#include "web/json.h"

enum {
    NAME_LENGTH_MAX = 64,
    RATE_MAX = 1000000,
};

const char *tenant_choose(const struct request *request, const char *named, struct error *err)
{
    if (named == NULL) {
        return request->tenant;
    }
    size_t length = strlen(named);
    if (length == 0 || length > NAME_LENGTH_MAX ||
        strspn(named, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != length) {
        error_invalid(err, "tenant",
                      "a tenant's name has 1 to %d lower-case letters, digits, dots, hyphens and "
                      "underscores",
                      NAME_LENGTH_MAX);
        return NULL;
    }
    if (request->key->role != ROLE_OPERATOR && !text_equal(named, request->tenant)) {
        error_set(err, ERR_NOT_FOUND, "there is no tenant `%s`", named);
        return NULL;
    }
    return named;
}

bool tenant_choose_or_all(const struct request *request, const char **tenant, struct error *err)
{
    const char *named = request_query(request, "tenant");
    if (named == NULL && request->key->role == ROLE_OPERATOR) {
        *tenant = NULL;
        return true;
    }
    *tenant = tenant_choose(request, named, err);
    return *tenant != NULL;
}

static json_t *view_limit(uint64_t limit)
{
    return limit == 0 ? json_null() : json_of_number(limit);
}

static json_t *view_tenant(const struct tenant_status *tenant)
{
    const struct tenant_limits *limits = &tenant->record.limits;
    json_t *limit_view =
        json_pack("{s:o, s:o, s:o, s:o, s:o}", "sandboxes", view_limit(limits->sandboxes), "vcpus",
                  view_limit(limits->vcpus), "memory_mib", view_limit(limits->memory_mib),
                  "requests_per_second", view_limit(limits->requests_per_second), "total_sandboxes",
                  view_limit(limits->total_sandboxes));
    json_t *usage_view = json_pack(
        "{s:o, s:o, s:o, s:o}", "sandboxes", json_of_number(tenant->usage.sandboxes), "vcpus",
        json_of_number(tenant->usage.vcpus), "memory_mib", json_of_number(tenant->usage.memory_mib),
        "total_sandboxes", json_of_number(tenant->usage.total_sandboxes));
    return json_pack("{s:o, s:o, s:o, s:o}", "name", json_of_text(tenant->record.name), "limits",
                     limit_view, "usage", usage_view, "created_at",
                     json_of_time(tenant->record.created_at));
}

static void on_listed(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct tenant_status_list *tenants = &((const struct tenant_statuses *)reply)->tenants;
    const char *name = request_parameter(request, "name");
    if (name == NULL) {
        json_t *views = json_array();
        for (size_t i = 0; i < tenants->count; i++) {
            json_array_append_new(views, view_tenant(&tenants->items[i]));
        }
        page_send_whole(request, views);
    } else if (tenants->count > 0) {
        request_reply(request, 200, view_tenant(&tenants->items[0]));
    } else {
        request_refuse(request, ERR_NOT_FOUND, "there is no tenant `%s`", name);
    }
}

static void handle_read(struct request *request)
{
    struct error err;
    const char *named = request_parameter(request, "name");
    const char *name = tenant_choose(request, named, &err);
    if (name == NULL) {
        request_fail(request, &err);
        return;
    }
    bool wants_all = named == NULL && request->key->role == ROLE_OPERATOR;
    struct tenant_record which = {.name = wants_all ? NULL : name};
    cluster_call(CALL_LIST_TENANTS, &which, 0, on_listed, request);
}

static void on_put(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply(context, 200, view_tenant(reply));
    }
}

/* A mistyped limit would be no limit, so here unknown fields are refused. */
static bool read_limits(const json_t *body, struct tenant_limits *limits, struct error *err)
{
    const struct {
        const char *path;
        uint64_t max;
        uint64_t *value;
    } fields[] = {
        {"limits.sandboxes", UINT32_MAX, &limits->sandboxes},
        {"limits.vcpus", UINT32_MAX, &limits->vcpus},
        {"limits.memory_mib", UINT32_MAX, &limits->memory_mib},
        {"limits.requests_per_second", RATE_MAX, &limits->requests_per_second},
        {"limits.total_sandboxes", UINT32_MAX, &limits->total_sandboxes},
    };
    /* The rest of what a GET shows may come back with a PUT. */
    static const char *const tenant_keys[] = {"limits", "name", "usage", "created_at", NULL};
    const char *limit_keys[COUNT_OF(fields) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        limit_keys[i] = text_after(fields[i].path, "limits.");
        if (!field_number(body, fields[i].path, 1, fields[i].max, fields[i].value, err)) {
            return false;
        }
    }
    return field_only(body, NULL, tenant_keys, err) && field_only(body, "limits", limit_keys, err);
}

static void handle_put(struct request *request)
{
    struct error err;
    struct tenant_record tenant = {
        .name = tenant_choose(request, request_parameter(request, "name"), &err),
    };
    if (tenant.name != NULL && read_limits(request->json, &tenant.limits, &err)) {
        cluster_call(CALL_PUT_TENANT, &tenant, 0, on_put, request);
    } else {
        request_fail(request, &err);
    }
}

const struct route tenant_routes[] = {
    {"GET", "/v1/tenants", .handle = handle_read},
    {"GET", "/v1/tenants/{name}", .handle = handle_read},
    {"PUT", "/v1/tenants/{name}", .handle = handle_put, .access = ACCESS_OPERATOR},
    {0},
};
