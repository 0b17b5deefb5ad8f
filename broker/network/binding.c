#include "binding.h"

#include <inttypes.h>

#include "authority.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/policy/policy.h"
#include "operator_policies.h"
#include "seal.h"
#include "store/store.h"
#include "vault.h"

enum {
    /* A revision is the epoch, followed by this many bits that count the broker's bindings. */
    REVISION_COUNT_BITS = 36,
};

/* A binding in the making, with the memory that it borrows. */
struct draft {
    const char *tenant;
    const struct sandbox_network *network;
    struct egress_binding binding;
    struct buffer rules;
    struct buffer exemptions;
    struct egress_policy ceilings[EGRESS_CEILINGS_MAX];
    struct egress_secret secrets[EGRESS_SECRETS_MAX];
    char *proxy_password;
};

static void draft_free(struct draft *draft)
{
    for (size_t i = 0; i < draft->binding.secrets.count; i++) {
        free((char *)draft->secrets[i].value);
    }
    free(draft->proxy_password);
    buffer_free(&draft->rules);
    buffer_free(&draft->exemptions);
}

#define AUTO_DRAFT __attribute__((cleanup(draft_free))) struct draft

bool binding_is_wanted(const struct sandbox_network *network)
{
    return network->dialect != 0 || network->standing_profiles.count > 0;
}

static bool allows_anything(const struct egress_policy *policy)
{
    bool allows = policy->allow_by_default;
    for (size_t i = 0; i < policy->rules.count; i++) {
        allows = allows || policy->rules.items[i].allow;
    }
    return allows;
}

bool binding_needs_network(const struct sandbox_network *network)
{
    /* E2B's clients ask for the internet by saying nothing, or by sending its default. */
    if (network->dialect == DIALECT_E2B && network->policy.allow_by_default) {
        return network->policy.credentials.count > 0;
    }
    return allows_anything(&network->policy) || network->profiles.count > 0;
}

/* ---- Profiles. Their rules come last, so the policy's own denials hold ---- */

static struct egress_rule_list join(struct egress_rule_list first, struct egress_rule_list second,
                                    struct buffer *memory)
{
    buffer_consume(memory, memory->size);
    buffer_append(memory, BYTES_OF(first.items, first.count * sizeof(*first.items)));
    buffer_append(memory, BYTES_OF(second.items, second.count * sizeof(*second.items)));
    return (struct egress_rule_list){(const struct egress_rule *)memory->data,
                                     first.count + second.count};
}

static bool add_profile(struct draft *draft, const char *name, struct error *err)
{
    const struct operator_policy *profile = operator_policy_find(KIND_PROFILE, name);
    if (profile == NULL) {
        return error_invalid(err, "network_policy", "there is no profile `%s`", name);
    }
    struct egress_policy policy = draft->binding.policy;
    AUTO_BUFFER rules = {0};
    AUTO_BUFFER exemptions = {0};
    policy.rules = join(policy.rules, profile->policy.rules, &rules);
    policy.exemptions = join(policy.exemptions, profile->policy.exemptions, &exemptions);
    if (!policy_check(&policy, err)) {
        return error_wrap(err, "the profile `%s` does not go with the policy", name);
    }
    draft->binding.policy = policy;
    struct buffer old_rules = draft->rules;
    struct buffer old_exemptions = draft->exemptions;
    draft->rules = rules;
    draft->exemptions = exemptions;
    rules = old_rules;
    exemptions = old_exemptions;
    return true;
}

/* Adds all that it can. Fails if that leaves out one that the policy itself names. */
static bool add_profiles(struct draft *draft, struct error *err)
{
    const struct sandbox_network *network = draft->network;
    bool is_whole = true;
    for (size_t i = 0; i < network->profiles.count; i++) {
        is_whole = add_profile(draft, network->profiles.items[i], err) && is_whole;
    }
    for (size_t i = 0; i < network->standing_profiles.count; i++) {
        struct error left_out;
        if (!add_profile(draft, network->standing_profiles.items[i], &left_out)) {
            log_debug("%s", left_out.message);
        }
    }
    return is_whole;
}

bool binding_check_profiles(const struct sandbox_network *network, struct error *err)
{
    AUTO_DRAFT draft = {.network = network, .binding.policy = network->policy};
    return add_profiles(&draft, err);
}

/* ---- Ceilings and secrets ---- */

static void add_ceiling(struct draft *draft, enum operator_policy_kind kind, const char *name)
{
    _Static_assert(EGRESS_CEILINGS_MAX >= 1 + POLICY_KEYS_MAX, "a ceiling would be left out");
    const struct operator_policy *ceiling = operator_policy_find(kind, name);
    if (ceiling != NULL) {
        draft->ceilings[draft->binding.ceilings.count++] = ceiling->policy;
    }
}

char *binding_inline_purpose(const char *tenant, const struct inline_secret *secret)
{
    return text_format("inline %s %s %s", tenant, secret->name, secret->host);
}

static void add_secret(struct draft *draft, struct egress_secret secret, const struct error *err)
{
    if (secret.value == NULL) {
        log_warn("a secret of the tenant %s is withheld: %s", draft->tenant, err->message);
    } else if (text_equal(secret.name, PROXY_PASSWORD_NAME)) {
        draft->proxy_password = (char *)secret.value;
        draft->binding.policy.proxy.password = secret.value;
    } else {
        draft->secrets[draft->binding.secrets.count++] = secret;
    }
}

static void add_secrets(struct draft *draft)
{
    _Static_assert(EGRESS_SECRETS_MAX >= 2 * POLICY_SECRETS_MAX, "a secret would be left out");
    const struct sandbox_network *network = draft->network;
    struct error err;
    for (size_t i = 0; i < network->secret_names.count; i++) {
        const char *name = network->secret_names.items[i];
        const struct secret_record *stored = vault_resolve(draft->tenant, name);
        if (stored != NULL) {
            add_secret(draft, (struct egress_secret){name, vault_open(stored, &err), stored->hosts},
                       &err);
        }
    }
    for (size_t i = 0; i < network->inline_secrets.count; i++) {
        const struct inline_secret *secret = &network->inline_secrets.items[i];
        AUTO_FREE char *purpose = binding_inline_purpose(draft->tenant, secret);
        char *value = seal_open(purpose, secret->sealed, &err);
        add_secret(draft, (struct egress_secret){secret->name, value, {&secret->host, 1}}, &err);
    }
}

struct egress_binding *binding_for(const char *tenant, const struct sandbox_network *network)
{
    static uint64_t count;
    AUTO_DRAFT draft = {.tenant = tenant, .network = network};
    struct egress_binding *binding = &draft.binding;
    binding->revision = store_epoch() << REVISION_COUNT_BITS | ++count;
    binding->policy = network->policy;
    binding->ceilings.items = draft.ceilings;
    binding->secrets.items = draft.secrets;

    struct error err;
    if (!add_profiles(&draft, &err)) {
        log_debug("%s", err.message);
    }
    add_ceiling(&draft, KIND_TENANT_CEILING, tenant);
    for (size_t i = 0; i < network->key_ids.count; i++) {
        add_ceiling(&draft, KIND_KEY_CEILING, network->key_ids.items[i]);
    }
    add_secrets(&draft);

    /* Even if nothing is inspected yet, since programs read what they trust when they start. */
    const struct authority_record *authority =
        allows_anything(&binding->policy) ? authority_of(tenant) : NULL;
    if (authority != NULL) {
        binding->ca_certificate = authority->certificate;
        binding->ca_key = authority->plain_key;
    }
    return MESSAGE_COPY(egress_binding, binding);
}

struct digest binding_digest(const char *tenant, const struct sandbox_network *network)
{
    AUTO_FREE struct egress_binding *binding = binding_for(tenant, network);
    struct egress_binding access = {
        .policy = {.rules = binding->policy.rules, .exemptions = binding->policy.exemptions},
        .ceilings = binding->ceilings,
    };
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(egress_binding, &access, &encoded);
    for (size_t i = 0; i < network->secret_names.count; i++) {
        const struct secret_record *secret = vault_resolve(tenant, network->secret_names.items[i]);
        if (secret != NULL) {
            buffer_printf(&encoded, " %s %" PRIu64, secret->id, secret->version);
        }
    }
    return digest_sha256(buffer_bytes(&encoded));
}
