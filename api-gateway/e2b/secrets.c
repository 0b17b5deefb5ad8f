#include "network/secrets.h"

#include <string.h>

#include "control.h"
#include "e2b.h"
#include "web/json.h"

static json_t *view_secret(const struct secret_record *secret)
{
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:o}", "secretID", secret->id, "name", secret->name,
                     "currentVersion", json_of_number(secret->version), "metadata",
                     secret_metadata(secret), "createdAt", json_of_time(secret->created_at),
                     "updatedAt", json_of_time(secret->updated_at));
}

static void send_created(struct request *request, const struct network_reply *reply)
{
    request_reply(request, 201, view_secret(reply->secrets.items));
}

static void send_secret(struct request *request, const struct network_reply *reply)
{
    request_reply(request, 200, view_secret(reply->secrets.items));
}

static void send_nothing(struct request *request, const struct network_reply *reply)
{
    request_reply_empty(request, 204);
}

static void send_page(struct request *request, const struct network_reply *reply)
{
    const struct secret_record_list *secrets = &reply->secrets;
    json_t *views = json_array();
    for (size_t i = 0; i < secrets->count; i++) {
        json_array_append_new(views, view_secret(&secrets->items[i]));
    }
    if (reply->has_more) {
        http_add_header(request->exchange, "x-next-token", secrets->items[secrets->count - 1].name);
    }
    request_reply(request, 200, views);
}

static void handle_create(struct request *request)
{
    secret_write(request, SECRET_CREATE, send_created);
}

static void handle_rotate(struct request *request)
{
    secret_write(request, SECRET_ROTATE, send_secret);
}

static void handle_get(struct request *request)
{
    secret_call(request, CALL_FIND_SECRETS, send_secret);
}

static void handle_delete(struct request *request)
{
    secret_call(request, CALL_DELETE_SECRET, send_nothing);
}

static void handle_list(struct request *request)
{
    const char *token = request_query(request, "nextToken");
    uint64_t limit = 0;
    struct error err;
    if (!e2b_read_limit(request, SECRET_PAGE_MAX, &limit, &err)) {
        request_fail(request, &err);
    } else if (token != NULL && strlen(token) > ID_MAX) {
        request_refuse(request, ERR_INVALID, "nextToken must be an X-Next-Token of this list");
    } else {
        secret_list(request, token, limit, send_page);
    }
}

const struct route e2b_secret_routes[] = {
    {"POST", "/secrets", .handle = handle_create},
    {"GET", "/secrets", .handle = handle_list},
    {"GET", "/secrets/{secret}", .handle = handle_get},
    {"POST", "/secrets/{secret}", .handle = handle_rotate},
    {"DELETE", "/secrets/{secret}", .handle = handle_delete, .body = BODY_BYTES},
    {0},
};
