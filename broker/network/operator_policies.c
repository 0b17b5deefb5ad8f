#include "operator_policies.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "delivery.h"
#include "schemas/redis_keys.h"
#include "shelf.h"
#include "store/store.h"
#include "tenants/keys.h"
#include "tenants/tenants.h"

static struct shelf policies = {operator_policy_type, KEY_OPERATOR_POLICY,
                                .set = KEY_ALL_OPERATOR_POLICIES};

static void remember(const void *stored)
{
    const struct operator_policy *policy = stored;
    shelf_remember(&policies, operator_policy_kind_name(policy->kind), policy->name, policy);
}

void operator_policies_load(task_fn done)
{
    store_scan(KEY_ALL_OPERATOR_POLICIES, KEY_OPERATOR_POLICY, operator_policy_type(), remember,
               done);
}

const struct operator_policy *operator_policy_find(enum operator_policy_kind kind, const char *name)
{
    return shelf_get(&policies, operator_policy_kind_name(kind), name);
}

const struct map *operator_profiles(void)
{
    return shelf_folder(&policies, operator_policy_kind_name(KIND_PROFILE));
}

static bool is_subject(const char *tenant, const struct sandbox_network *network,
                       const void *subject)
{
    const struct operator_policy *policy = subject;
    switch (policy->kind) {
    case KIND_TENANT_CEILING:
        return text_equal(tenant, policy->name);
    case KIND_KEY_CEILING:
        return text_is_one_of(policy->name, network->key_ids.items);
    default:
        return text_is_one_of(policy->name, network->profiles.items) ||
               text_is_one_of(policy->name, network->standing_profiles.items);
    }
}

static void answer_when_delivered(struct bus_exchange *exchange,
                                  const struct operator_policy *policy)
{
    delivery_answer(exchange, (struct delivery_scope){is_subject, policy},
                    &(struct network_reply){.policies = {policy, 1}});
}

/* Fills in the tenant of a new one. */
static bool admit(struct operator_policy *policy, struct error *err)
{
    if (policy->kind == KIND_PROFILE) {
        return map_count(operator_profiles()) < PROFILES_MAX ||
               error_set(err, ERR_QUOTA, "a cluster may have %d profiles", PROFILES_MAX);
    }
    if (policy->kind == KIND_TENANT_CEILING) {
        policy->tenant = policy->name;
        return tenant_find(policy->name) != NULL ||
               error_set(err, ERR_NOT_FOUND, "there is no tenant `%s`", policy->name);
    }
    const struct api_key *key = key_find(policy->name);
    if (key == NULL) {
        return error_set(err, ERR_NOT_FOUND, "there is no key `%s`", policy->name);
    }
    policy->tenant = key->tenant;
    return true;
}

void operator_policies_serve_put(struct bus_exchange *exchange, const void *request)
{
    struct operator_policy policy = *(const struct operator_policy *)request;
    const struct operator_policy *old = operator_policy_find(policy.kind, policy.name);
    struct error err;
    if (old != NULL) {
        policy.tenant = old->tenant;
    } else if (!admit(&policy, &err)) {
        bus_answer(exchange, NULL, &err);
        return;
    }
    answer_when_delivered(exchange, shelf_put(&policies, operator_policy_kind_name(policy.kind),
                                              policy.name, &policy));
}

/* Answers the call if there is none. */
static const struct operator_policy *find_or_refuse(struct bus_exchange *exchange,
                                                    const struct operator_policy *query)
{
    const struct operator_policy *policy = operator_policy_find(query->kind, query->name);
    if (policy != NULL &&
        (text_is_empty(query->tenant) || text_equal(query->tenant, policy->tenant))) {
        return policy;
    }
    struct error err;
    error_set(&err, ERR_NOT_FOUND, "there is no %s `%s`",
              query->kind == KIND_PROFILE ? "profile" : "ceiling for", query->name);
    bus_answer(exchange, NULL, &err);
    return NULL;
}

static void answer_profiles(struct bus_exchange *exchange)
{
    AUTO_FREE struct operator_policy *items =
        NEW_ARRAY(struct operator_policy, map_count(operator_profiles()));
    struct network_reply reply = {.policies.items = items};
    MAP_FOREACH(const struct operator_policy, profile, operator_profiles()) {
        items[reply.policies.count++] = (struct operator_policy){
            .name = profile->name, .document_json = profile->document_json};
    }
    store_answer(exchange, network_reply_type(), &reply);
}

void operator_policies_serve_find(struct bus_exchange *exchange, const void *request)
{
    const struct operator_policy *query = request;
    if (query->kind == KIND_PROFILE && text_is_empty(query->name)) {
        answer_profiles(exchange);
        return;
    }
    const struct operator_policy *policy = find_or_refuse(exchange, query);
    if (policy != NULL) {
        store_answer(exchange, network_reply_type(),
                     &(struct network_reply){.policies = {policy, 1}});
    }
}

void operator_policies_serve_delete(struct bus_exchange *exchange, const void *request)
{
    const struct operator_policy *found = find_or_refuse(exchange, request);
    if (found != NULL) {
        AUTO_FREE struct operator_policy *policy = MESSAGE_COPY(operator_policy, found);
        shelf_remove(&policies, operator_policy_kind_name(policy->kind), policy->name);
        answer_when_delivered(exchange, policy);
    }
}
