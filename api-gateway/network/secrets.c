#include "secrets.h"

#include <inttypes.h>

#include "cluster/cluster.h"
#include "cluster/rules.h"
#include "common/core/text.h"
#include "common/policy/policy.h"
#include "rule.h"
#include "secret_uses.h"
#include "web/fields.h"
#include "web/idempotency.h"

struct pending {
    struct request *request;
    network_fn done;
    struct secret_request change; /* of a write */
};

static void on_answer(void *context, const void *message, const struct error *err)
{
    const struct pending *pending = context;
    const struct network_reply *reply = message;
    if (err != NULL) {
        request_fail(pending->request, err);
    } else if (reply->unconfirmed > 0) {
        request_refuse(pending->request, ERR_TIMEOUT,
                       "the change is stored, but %" PRIu64 " sandboxes do not have it yet: they "
                       "get it as soon as their hosts answer",
                       reply->unconfirmed);
    } else {
        pending->done(pending->request, reply);
    }
}

void network_call(struct request *request, enum call call, const void *message, network_fn done)
{
    struct pending *pending = REQUEST_NEW(request, struct pending);
    *pending = (struct pending){.request = request, .done = done};
    cluster_call(call, message, NETWORK_WAIT_MS, on_answer, pending);
}

/* The path's name or id. */
static const char *read_reference(struct request *request, struct error *err)
{
    const char *text = request_parameter(request, "secret");
    const char *name =
        id_is_valid(text, SECRET_ID_PREFIX) ? text : secret_name_read(request, text, err);
    if (name == NULL) {
        error_set(err, ERR_NOT_FOUND, "there is no such secret");
    }
    return name;
}

static bool read_target(struct request *request, enum secret_write how,
                        struct secret_request *change, struct error *err)
{
    const char *name = request_parameter(request, "secret");
    if (how == SECRET_CREATE && !(field_require(request->json, "name", err) &&
                                  field_text(request->json, "name", &name, err))) {
        return false;
    }
    change->may_rotate = how != SECRET_CREATE;
    change->may_create =
        how == SECRET_CREATE || (how == SECRET_PUT && !id_is_valid(name, SECRET_ID_PREFIX));
    change->reference =
        change->may_create ? secret_name_read(request, name, err) : read_reference(request, err);
    return change->reference != NULL;
}

static bool read_content(struct request *request, struct secret_request *change, struct error *err)
{
    /* A mistyped `hosts` would leave the secret unbound. */
    static const char *const known[] = {"name", "value", "hosts", "metadata", NULL};
    const json_t *body = request->json;
    if (!field_only(body, NULL, known, err) || !field_require(body, "value", err) ||
        !field_text(body, "value", &change->value, err) ||
        !field_texts(request, body, "hosts", &change->hosts, err) ||
        !field_object_text(request, body, "metadata", &change->metadata_json, err) ||
        !rules_check_metadata(change->metadata_json, err)) {
        return false;
    }
    change->sets_hosts = field_get(body, "hosts") != NULL;
    const char **hosts = request_keep(request, NEW_ARRAY(const char *, change->hosts.count));
    for (size_t i = 0; i < change->hosts.count; i++) {
        hosts[i] = rule_host(request, change->hosts.items[i]);
    }
    change->hosts.items = hosts;
    struct egress_secret secret = {change->reference, change->value, change->hosts};
    return (!text_is_empty(change->value) || error_invalid(err, "value", "value is empty")) &&
           policy_check_secret(&secret, err);
}

static void send_write(struct request *request)
{
    struct pending *pending = request->state;
    pending->change.change_id = idempotent_id(request, SECRET_ID_PREFIX);
    if (pending->change.may_rotate) {
        request->made_id = (struct id){0}; /* the path names the secret, which keeps its id */
    }
    cluster_call(CALL_PUT_SECRET, &pending->change, NETWORK_WAIT_MS, on_answer, pending);
}

void secret_write(struct request *request, enum secret_write how, network_fn done)
{
    struct pending *pending = REQUEST_NEW(request, struct pending);
    *pending = (struct pending){request, done, .change.tenant = request->tenant};
    request->state = pending;
    request->holds_secrets = true;
    struct error err;
    if (read_target(request, how, &pending->change, &err) &&
        read_content(request, &pending->change, &err)) {
        with_idempotency(request, send_write);
    } else {
        request_fail(request, &err);
    }
}

void secret_call(struct request *request, enum call call, network_fn done)
{
    struct error err;
    struct secret_request query = {.tenant = request->tenant,
                                   .reference = read_reference(request, &err)};
    if (query.reference == NULL) {
        request_fail(request, &err);
    } else {
        network_call(request, call, &query, done);
    }
}

void secret_list(struct request *request, const char *after_name, size_t limit, network_fn done)
{
    struct secret_request query = {
        .tenant = request->tenant, .after_name = after_name, .limit = limit};
    network_call(request, CALL_FIND_SECRETS, &query, done);
}

json_t *secret_metadata(const struct secret_record *secret)
{
    json_t *metadata = json_loads(secret->metadata_json, 0, NULL);
    return metadata != NULL ? metadata : json_object();
}
