/* Reading a sandbox's policy, and operators' profiles and ceilings. */
#include <string.h>

#include "common/core/text.h"
#include "common/host/digest.h"
#include "native.h"
#include "network/document.h"
#include "network/secrets.h"
#include "network/view.h"
#include "pages.h"
#include "tenants/routes.h"
#include "web/json.h"
#include "web/steps.h"

static void send_policy(struct request *request)
{
    const struct sandbox_network *network = &request->sandbox->spec.network;
    if (text_is_empty(network->document_json)) {
        request_refuse(request, ERR_NOT_FOUND, "the sandbox has no network policy of its own");
        return;
    }
    AUTO_BUFFER body = {0};
    json_write(view_policy(network), &body);
    AUTO_FREE char *tag = text_format("\"%.32s\"", digest_sha256(buffer_bytes(&body)).hex);
    const char *known = request_header(request, "if-none-match");
    http_add_header(request->exchange, "etag", tag);
    if (known != NULL && strstr(known, tag) != NULL) {
        request_reply_empty(request, 304);
    } else {
        request_reply_bytes(request, 200, "application/json", buffer_bytes(&body));
    }
}

static void handle_get_policy(struct request *request)
{
    with_sandbox(request, send_policy);
}

/* ---- Profiles and ceilings ---- */

static bool read_subject(const struct request *request, struct operator_policy *subject,
                         struct error *err)
{
    const char *profile = request_parameter(request, "profile");
    const char *key_id = request_parameter(request, "key_id");
    if (profile != NULL) {
        *subject = (struct operator_policy){.kind = KIND_PROFILE, .name = profile};
        return profile_name_is_valid(profile) ||
               error_invalid(err, "profile",
                             "a profile's name has 1 to 64 lower-case letters, digits and hyphens");
    }
    if (key_id != NULL) {
        *subject = (struct operator_policy){.kind = KIND_KEY_CEILING, .name = key_id};
        subject->tenant = request->key->role == ROLE_OPERATOR ? NULL : request->tenant;
        return strlen(key_id) <= ID_MAX || error_set(err, ERR_NOT_FOUND, "there is no such key");
    }
    subject->kind = KIND_TENANT_CEILING;
    subject->name = tenant_choose(request, request_parameter(request, "name"), err);
    return subject->name != NULL;
}

static void send_document(struct request *request, const struct network_reply *reply)
{
    request_reply(request, 200, json_loads(reply->policies.items[0].document_json, 0, NULL));
}

static void call_on_subject(struct request *request, enum call call)
{
    struct error err;
    struct operator_policy subject = {0};
    bool is_read = read_subject(request, &subject, &err);
    if (is_read && call == CALL_PUT_POLICY) {
        is_read = subject.kind == KIND_PROFILE
                      ? document_read_profile(request, request->json, &subject, &err)
                      : document_read_ceiling(request, request->json, &subject, &err);
    }
    if (is_read) {
        network_call(request, call, &subject, send_document);
    } else {
        request_fail(request, &err);
    }
}

static void handle_get(struct request *request)
{
    call_on_subject(request, CALL_FIND_POLICIES);
}

static void handle_put(struct request *request)
{
    call_on_subject(request, CALL_PUT_POLICY);
}

static void handle_delete(struct request *request)
{
    call_on_subject(request, CALL_DELETE_POLICY);
}

static void send_profiles(struct request *request, const struct network_reply *reply)
{
    json_t *views = json_array();
    for (size_t i = 0; i < reply->policies.count; i++) {
        json_array_append_new(views, json_loads(reply->policies.items[i].document_json, 0, NULL));
    }
    page_send_whole(request, views);
}

static void handle_list_profiles(struct request *request)
{
    struct operator_policy all = {.kind = KIND_PROFILE};
    network_call(request, CALL_FIND_POLICIES, &all, send_profiles);
}

#define PROFILE_PATH "/v1/egress-profiles/{profile}"
#define TENANT_CEILING_PATH "/v1/tenants/{name}/network-ceiling"
#define KEY_CEILING_PATH "/v1/keys/{key_id}/network-ceiling"

const struct route native_policy_routes[] = {
    {"GET", SANDBOX_PATH "/network-policy", .handle = handle_get_policy},
    {"GET", "/v1/egress-profiles", .handle = handle_list_profiles},
    {"GET", PROFILE_PATH, .handle = handle_get},
    {"PUT", PROFILE_PATH, .handle = handle_put, .access = ACCESS_OPERATOR},
    {"DELETE", PROFILE_PATH, handle_delete, ACCESS_OPERATOR, .body = BODY_BYTES},
    {"GET", TENANT_CEILING_PATH, .handle = handle_get},
    {"PUT", TENANT_CEILING_PATH, .handle = handle_put, .access = ACCESS_OPERATOR},
    {"DELETE", TENANT_CEILING_PATH, handle_delete, ACCESS_OPERATOR, .body = BODY_BYTES},
    {"GET", KEY_CEILING_PATH, .handle = handle_get},
    {"PUT", KEY_CEILING_PATH, .handle = handle_put, .access = ACCESS_OPERATOR},
    {"DELETE", KEY_CEILING_PATH, handle_delete, ACCESS_OPERATOR, .body = BODY_BYTES},
    {0},
};
