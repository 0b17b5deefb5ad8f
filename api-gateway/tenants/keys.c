/* A key's secret is made here, and shown once. Only its hash goes further. */
#include <string.h>

#include "cluster/cluster.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "native/pages.h"
#include "routes.h"
#include "web/fields.h"
#include "web/idempotency.h"
#include "web/json.h"

enum {
    SECRET_DIGITS = 40,
};

static bool is_operator(const struct request *request)
{
    return request->key->role == ROLE_OPERATOR;
}

static json_t *view_key(const struct api_key *key)
{
    return json_pack("{s:o, s:o, s:o, s:s, s:o}", "id", json_of_text(key->id), "name",
                     json_of_text_or_null(key->name), "tenant", json_of_text(key->tenant), "role",
                     key_role_name(key->role), "created_at", json_of_time(key->created_at));
}

struct new_key {
    struct api_key key;
    const char *secret;
};

static void on_created(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    json_t *view = view_key(reply);
    json_object_set_new(view, "secret", json_string(((struct new_key *)request->state)->secret));
    http_add_header(request->exchange, "cache-control", "no-store");
    request_reply(request, 201, view);
}

/* A repeat gets the same id and a new secret, since the first one was kept nowhere. */
static void send_key(struct request *request)
{
    struct new_key *fresh = request->state;
    fresh->secret =
        request_keep(request, text_format("e2b_%.*s", SECRET_DIGITS, digest_random().hex));
    fresh->key.maker_id = request->key->id;
    fresh->key.id = idempotent_id(request, "key_");
    fresh->key.sha256 =
        request_keep(request, text_copy(digest_sha256(bytes_of_text(fresh->secret)).hex));
    cluster_call(CALL_PUT_KEY, &fresh->key, 0, on_created, request);
}

static bool read_key(const struct request *request, struct api_key *key, struct error *err)
{
    static const char *const known[] = {"name", "tenant", "role", NULL};
    const char *tenant = NULL;
    const char *role = key_role_name(ROLE_MEMBER);
    if (!field_only(request->json, NULL, known, err) ||
        !field_text(request->json, "name", &key->name, err) ||
        !field_text(request->json, "tenant", &tenant, err) ||
        !field_text(request->json, "role", &role, err)) {
        return false;
    }
    if (key->name != NULL && strlen(key->name) > LABEL_MAX) {
        return error_invalid(err, "name", "name is longer than %d bytes", LABEL_MAX);
    }
    key->role = key_role_parse(role);
    if (key->role == 0) {
        return error_invalid(err, "role", "role must be operator, admin or member");
    }
    if (key->role == ROLE_OPERATOR && !is_operator(request)) {
        return error_set(err, ERR_FORBIDDEN, "only an operator may make an operator's key");
    }
    key->tenant = tenant_choose(request, tenant, err);
    return key->tenant != NULL;
}

static void handle_create(struct request *request)
{
    struct new_key *fresh = REQUEST_NEW(request, struct new_key);
    request->state = fresh;
    struct error err;
    if (read_key(request, &fresh->key, &err)) {
        with_idempotency(request, send_key);
    } else {
        request_fail(request, &err);
    }
}

static bool read_scope(const struct request *request, struct key_request *scope, struct error *err)
{
    scope->with_operators = is_operator(request);
    return tenant_choose_or_all(request, &scope->tenant, err);
}

static void on_listed(void *context, const void *reply, const struct error *err)
{
    struct page *page = context;
    if (err != NULL) {
        request_fail(page->request, err);
        return;
    }
    const struct api_key_list *keys = &((const struct key_page *)reply)->keys;
    for (size_t i = 0; i < keys->count; i++) {
        page_add(page, view_key(&keys->items[i]));
    }
    page_send(page, keys->count == page->limit ? keys->items[keys->count - 1].id : NULL);
}

static void handle_list(struct request *request)
{
    struct error err;
    struct key_request scope = {0};
    struct page *page = page_open(request, &err);
    if (page == NULL || !read_scope(request, &scope, &err)) {
        request_fail(request, &err);
        return;
    }
    scope.id = page->after;
    scope.limit = page->limit;
    cluster_call(CALL_LIST_KEYS, &scope, 0, on_listed, page);
}

static void on_revoked(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply(context, 200, view_key(reply));
    }
}

static void handle_revoke(struct request *request)
{
    struct error err;
    struct key_request scope = {.id = request_parameter(request, "key_id")};
    if (strlen(scope.id) > ID_MAX) {
        request_refuse(request, ERR_NOT_FOUND, "there is no such key");
    } else if (read_scope(request, &scope, &err)) {
        cluster_call(CALL_REVOKE_KEY, &scope, 0, on_revoked, request);
    } else {
        request_fail(request, &err);
    }
}

static void handle_current(struct request *request)
{
    request_reply(request, 200, view_key(request->key));
}

const struct route key_routes[] = {
    {"GET", "/v1/keys/current", .handle = handle_current},
    {"POST", "/v1/keys", .handle = handle_create, .access = ACCESS_ADMIN},
    {"GET", "/v1/keys", .handle = handle_list, .access = ACCESS_ADMIN},
    {"DELETE", "/v1/keys/{key_id}", .handle = handle_revoke, .access = ACCESS_ADMIN},
    {0},
};
