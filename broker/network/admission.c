#include "admission.h"

#include "authority.h"
#include "binding.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/policy/policy.h"
#include "operator_policies.h"
#include "seal.h"
#include "vault.h"

static bool contains(struct texts list, const char *text)
{
    for (size_t i = 0; i < list.count; i++) {
        if (text_equal(list.items[i], text)) {
            return true;
        }
    }
    return false;
}

/* ---- Secrets. At run time a mistake here would only be a 403 inside the guest ---- */

static bool may_reach(const struct secret_record *secret, const char *host)
{
    bool may = secret->hosts.count == 0;
    for (size_t i = 0; i < secret->hosts.count; i++) {
        const char *bound = secret->hosts.items[i];
        may = may || policy_name_matches(bound, host) || policy_name_matches(host, bound);
    }
    return may;
}

static bool check_use(const char *tenant, const char *name, const char *host, struct error *err)
{
    const struct secret_record *secret = vault_resolve(tenant, name);
    const char *reference = text_after(name, REFERENCE_NAME_PREFIX);
    if (!seal_check_key(err)) {
        return false;
    }
    if (secret == NULL && reference != NULL) {
        return error_invalid(err, "network_policy", "the credential reference %s names no secret",
                             reference);
    }
    if (secret == NULL) {
        return error_invalid(err, "network_policy", "there is no secret `%s`", name);
    }
    if (!may_reach(secret, host)) {
        return error_invalid(err, "network_policy",
                             "the secret `%s` is bound to other hosts than %s", secret->name, host);
    }
    AUTO_FREE char *value = vault_open(secret, err);
    return value != NULL;
}

static bool check_rule(const char *tenant, const struct credential_rule *rule, struct error *err)
{
    for (size_t i = 0; i < rule->headers.count; i++) {
        const struct header_part_list *parts = &rule->headers.items[i].parts;
        for (size_t j = 0; j < parts->count; j++) {
            const char *name = parts->items[j].secret;
            if (!text_is_empty(name) && !check_use(tenant, name, rule->match.host, err)) {
                return false;
            }
        }
    }
    return true;
}

static bool check_secrets(const char *tenant, const struct sandbox_network *wish, struct error *err)
{
    if ((wish->inline_secrets.count > 0 || wish->secret_names.count > 0) && !seal_check_key(err)) {
        return false;
    }
    /* E2B's rules may name a secret that is stored later. */
    for (size_t i = 0; wish->dialect != DIALECT_E2B && i < wish->policy.credentials.count; i++) {
        if (!check_rule(tenant, &wish->policy.credentials.items[i], err)) {
            return false;
        }
    }
    return true;
}

/* ---- Profiles ---- */

/* The last word on a profile counts. */
static bool is_chosen(const struct operator_policy *profile, const struct sandbox_network *wish)
{
    bool chosen = profile->is_default && wish->dialect != DIALECT_E2B;
    for (size_t i = 0; i < wish->profile_changes.count; i++) {
        const char *change = wish->profile_changes.items[i];
        if (text_equal(change + 1, profile->name)) {
            chosen = change[0] == '+';
        }
    }
    return chosen;
}

static bool check_changes(struct texts changes, struct error *err)
{
    for (size_t i = 0; i < changes.count; i++) {
        const char *change = changes.items[i];
        if (text_is_empty(change) || operator_policy_find(KIND_PROFILE, change + 1) == NULL) {
            return error_invalid(err, "X-Space-Egress-Profiles", "`%s` names no profile", change);
        }
    }
    return true;
}

/* ---- The whole ---- */

struct sandbox_network *network_admit(const char *tenant, const char *key_id,
                                      const struct sandbox_network *wish, struct error *err)
{
    if (!check_secrets(tenant, wish, err) || !check_changes(wish->profile_changes, err) ||
        (wish->profiles.count > 0 && !binding_check_profiles(wish, err))) {
        return NULL;
    }
    struct sandbox_network network = *wish;
    const char *profiles[PROFILES_MAX];
    network.standing_profiles = (struct texts){profiles, 0};
    MAP_FOREACH(const struct operator_policy, profile, operator_profiles()) {
        if (is_chosen(profile, wish)) {
            profiles[network.standing_profiles.count++] = profile->name;
        }
    }
    struct inline_secret secrets[POLICY_SECRETS_MAX];
    struct buffer sealed[POLICY_SECRETS_MAX] = {0};
    for (size_t i = 0; i < wish->inline_secrets.count; i++) {
        secrets[i] = wish->inline_secrets.items[i];
        if (!text_is_empty(secrets[i].value)) { /* a job that is retried has it sealed already */
            AUTO_FREE char *purpose = binding_inline_purpose(tenant, &secrets[i]);
            seal_text(purpose, TAKE(secrets[i].value), &sealed[i]);
            secrets[i].sealed = buffer_bytes(&sealed[i]);
        }
    }
    network.inline_secrets.items = secrets;
    network.key_ids = (struct texts){&key_id, text_is_empty(key_id) ? 0 : 1};
    if (binding_is_wanted(&network)) {
        authority_ensure(tenant);
    }
    struct sandbox_network *admitted = network_inherit(&network, wish, err);
    for (size_t i = 0; i < wish->inline_secrets.count; i++) {
        buffer_free(&sealed[i]);
    }
    return admitted;
}

struct sandbox_network *network_inherit(const struct sandbox_network *heir,
                                        const struct sandbox_network *ancestor, struct error *err)
{
    const char *ids[2 * POLICY_KEYS_MAX];
    struct texts keys = {ids, 0};
    const struct texts lists[] = {ancestor->key_ids, heir->key_ids};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i].count; j++) {
            if (!contains(keys, lists[i].items[j])) {
                ids[keys.count++] = lists[i].items[j];
            }
        }
    }
    /* To make room, the oldest keys that have no ceiling are forgotten. */
    size_t kept = 0;
    for (size_t i = 0; i < keys.count; i++) {
        bool has_room = kept + keys.count - i <= POLICY_KEYS_MAX;
        if (has_room || operator_policy_find(KIND_KEY_CEILING, ids[i]) != NULL) {
            ids[kept++] = ids[i];
        }
    }
    if (kept > POLICY_KEYS_MAX) {
        error_set(err, ERR_PRECONDITION, "a sandbox can be under the ceilings of at most %d keys",
                  POLICY_KEYS_MAX);
        return NULL;
    }
    struct sandbox_network network = *heir;
    network.key_ids = (struct texts){ids, kept};
    return MESSAGE_COPY(sandbox_network, &network);
}
