/* Secrets, and the credential references by which SPACE's policies name them. */
#include "network/secrets.h"

#include <string.h>

#include "cluster/cluster.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "native.h"
#include "network/secret_uses.h"
#include "pages.h"
#include "web/fields.h"
#include "web/json.h"

static json_t *view_secret(const struct secret_record *secret)
{
    json_t *hosts = json_array();
    for (size_t i = 0; i < secret->hosts.count; i++) {
        json_array_append_new(hosts, json_of_text(secret->hosts.items[i]));
    }
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "id", secret->id, "name", secret->name,
                     "version", json_of_number(secret->version), "hosts", hosts, "metadata",
                     secret_metadata(secret), "created_at", json_of_time(secret->created_at),
                     "updated_at", json_of_time(secret->updated_at));
}

static void send_secret(struct request *request, const struct network_reply *reply)
{
    int status = text_equal(request->http->method, "POST") ? 201 : 200;
    request_reply(request, status, view_secret(reply->secrets.items));
}

static void send_page(struct request *request, const struct network_reply *reply)
{
    const struct secret_record_list *secrets = &reply->secrets;
    for (size_t i = 0; i < secrets->count; i++) {
        page_add(request->state, view_secret(&secrets->items[i]));
    }
    page_send(request->state, reply->has_more ? secrets->items[secrets->count - 1].name : NULL);
}

static void handle_create(struct request *request)
{
    secret_write(request, SECRET_CREATE, send_secret);
}

static void handle_put(struct request *request)
{
    secret_write(request, SECRET_PUT, send_secret);
}

static void handle_get(struct request *request)
{
    secret_call(request, CALL_FIND_SECRETS, send_secret);
}

static void handle_delete(struct request *request)
{
    secret_call(request, CALL_DELETE_SECRET, send_secret);
}

static void handle_list(struct request *request)
{
    struct error err;
    struct page *page = page_open(request, &err);
    if (page == NULL) {
        request_fail(request, &err);
        return;
    }
    request->state = page;
    secret_list(request, page->after, page->limit, send_page);
}

/* ---- Credential references ---- */

/* A request_id gives the same UUID for good, with nothing to remember. */
static const char *reference_id(struct request *request, const char *request_id)
{
    AUTO_FREE char *seed = text_format("credential reference %s %s", request->tenant, request_id);
    struct digest digest =
        request_id != NULL ? digest_sha256(bytes_of_text(seed)) : digest_random();
    const char *hex = digest.hex;
    return request_keep(request, text_format("%.8s-%.4s-8%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12,
                                             hex + 15, hex + 18));
}

static bool read_reference(struct request *request, struct credential_reference *reference,
                           struct error *err)
{
    static const char *const known[] = {"provider", "request_id", "secret_name", NULL};
    const json_t *body = request->json;
    const char *provider = "warren";
    const char *request_id = NULL;
    const char *name = NULL;
    if (!field_text(body, "provider", &provider, err)) {
        return false;
    }
    if (!text_equal(provider, "warren")) {
        error_set(err, ERR_UNRESOLVABLE,
                  "the provider '%.64s' is not supported: store the value with POST /v1/secrets, "
                  "and send {\"provider\": \"warren\", \"secret_name\": NAME}",
                  provider);
        return error_detail(err, "provider");
    }
    if (!field_only(body, NULL, known, err) || !field_require(body, "secret_name", err) ||
        !field_text(body, "secret_name", &name, err) ||
        !field_text(body, "request_id", &request_id, err)) {
        return false;
    }
    reference->id = reference_id(request, request_id);
    reference->secret_name = secret_name_read(request, name, err);
    return reference->secret_name != NULL;
}

static void on_referred(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
    } else if (text_is_empty(request->made_id.text)) {
        request_reply_empty(request, 204);
    } else {
        request_reply(request, 201,
                      json_pack("{s:s}", "credential_reference_id", request->made_id.text));
    }
}

static void handle_refer(struct request *request)
{
    struct error err;
    struct credential_reference reference = {.tenant = request->tenant};
    if (read_reference(request, &reference, &err)) {
        text_store(request->made_id.text, sizeof(request->made_id.text), reference.id);
        cluster_call(CALL_PUT_REFERENCE, &reference, 0, on_referred, request);
    } else {
        request_fail(request, &err);
    }
}

static void handle_unrefer(struct request *request)
{
    struct credential_reference reference = {
        .id = request_parameter(request, "reference_id"),
        .tenant = request->tenant,
    };
    if (id_is_valid(reference.id, "")) {
        cluster_call(CALL_DELETE_REFERENCE, &reference, 0, on_referred, request);
    } else {
        request_refuse(request, ERR_NOT_FOUND, "there is no such credential reference");
    }
}

const struct route native_secret_routes[] = {
    {"POST", "/v1/secrets", .handle = handle_create},
    {"GET", "/v1/secrets", .handle = handle_list},
    {"GET", "/v1/secrets/{secret}", .handle = handle_get},
    {"PUT", "/v1/secrets/{secret}", .handle = handle_put},
    {"DELETE", "/v1/secrets/{secret}", .handle = handle_delete, .body = BODY_BYTES},
    {"POST", "/v1/credential-references", .handle = handle_refer},
    {"DELETE", "/v1/credential-references/{reference_id}", .handle = handle_unrefer,
     .body = BODY_BYTES},
    {0},
};
