#include "policy.h"

#include <stdio.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "match.h"

/* The sandbox's own policy, or a ceiling. */
struct layer {
    const struct egress_policy *source;
    bool is_ceiling;
    struct matcher *rules;
    struct matcher *exemptions;
};

struct policy {
    struct egress_binding *binding;
    struct layer layers[1 + EGRESS_CEILINGS_MAX];
    size_t layer_count;
    bool reads_requests;
    bool reads_addresses;
};

static struct matcher *compile(struct policy *policy, const struct egress_rule_list *rules)
{
    struct matcher *matchers = NEW_ARRAY(struct matcher, rules->count + 1);
    for (size_t i = 0; i < rules->count; i++) {
        matchers[i] = matcher_of(&rules->items[i]);
        enum host_kind kind = matchers[i].kind;
        policy->reads_addresses |= kind == HOST_NETWORK;
        policy->reads_requests |=
            kind == HOST_NAME || kind == HOST_WILDCARD || rule_reads_requests(&rules->items[i]);
    }
    return matchers;
}

static bool add_layer(struct policy *policy, const struct egress_policy *source, struct error *err)
{
    if (policy->layer_count == COUNT_OF(policy->layers)) {
        return error_set(err, ERR_INVALID, "there may be at most %d ceilings", EGRESS_CEILINGS_MAX);
    }
    if (!policy_check(source, err)) {
        return false;
    }
    policy->layers[policy->layer_count] = (struct layer){
        .source = source,
        .is_ceiling = policy->layer_count > 0,
        .rules = compile(policy, &source->rules),
        .exemptions = compile(policy, &source->exemptions),
    };
    policy->layer_count++;
    return true;
}

struct policy *policy_new(const struct egress_binding *binding, struct error *err)
{
    struct policy *policy = NEW(struct policy);
    policy->binding = MESSAGE_COPY(egress_binding, binding);
    binding = policy->binding;
    bool is_sound = add_layer(policy, &binding->policy, err);
    for (size_t i = 0; is_sound && i < binding->ceilings.count; i++) {
        is_sound = add_layer(policy, &binding->ceilings.items[i], err);
    }
    for (size_t i = 0; is_sound && i < binding->secrets.count; i++) {
        is_sound = policy_check_secret(&binding->secrets.items[i], err);
    }
    if (!is_sound) {
        policy_free(policy);
        return NULL;
    }
    return policy;
}

void policy_free(struct policy *policy)
{
    if (policy == NULL) {
        return;
    }
    for (size_t i = 0; i < policy->layer_count; i++) {
        free(policy->layers[i].rules);
        free(policy->layers[i].exemptions);
    }
    for (size_t i = 0; i < policy->binding->secrets.count; i++) {
        char *value = (char *)policy->binding->secrets.items[i].value;
        explicit_bzero(value, strlen(value));
    }
    free(policy->binding);
    free(policy);
}

const struct egress_binding *policy_binding(const struct policy *policy)
{
    return policy->binding;
}

static void lower(uint64_t *limit, uint64_t other)
{
    if (other != 0 && (*limit == 0 || other < *limit)) {
        *limit = other;
    }
}

struct egress_limits policy_limits(const struct policy *policy, struct egress_limits most)
{
    for (size_t i = 0; i < policy->layer_count; i++) {
        const struct egress_limits *limits = &policy->layers[i].source->limits;
        lower(&most.connections, limits->connections);
        lower(&most.bytes_per_second, limits->bytes_per_second);
        lower(&most.lookups_per_second, limits->lookups_per_second);
        lower(&most.idle_ms, limits->idle_ms);
    }
    return most;
}

bool verdict_refuse(struct verdict *verdict, const char *rule, const char *format, ...)
{
    verdict->allowed = false;
    text_store(verdict->rule, sizeof(verdict->rule), rule);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict->reason, sizeof(verdict->reason), format, arguments);
    va_end(arguments);
    return false;
}

/* The rule that decides, or NULL for the default. What is left open counts for the guest. */
static const struct matcher *find_rule(const struct layer *layer, const struct question *question)
{
    bool is_lookup = question->port == 0;
    AUTO_PATH path = {.target = question->target};
    for (size_t i = 0; i < layer->source->rules.count; i++) {
        const struct matcher *matcher = &layer->rules[i];
        if (is_lookup && matcher->kind == HOST_NETWORK && !layer->source->resolve_any_name) {
            continue;
        }
        bool allows = matcher->rule->allow;
        enum match least = allows ? MATCH_MAYBE : MATCH_YES;
        if (match_destination(matcher, question, !allows) >= least &&
            match_traffic(matcher->rule, question, &path, allows) >= least) {
            return matcher;
        }
    }
    return NULL;
}

static char *name_rule(const struct layer *layer, const struct matcher *matcher)
{
    AUTO_BUFFER name = {0};
    if (layer->is_ceiling) {
        const char *label = layer->source->label;
        buffer_printf(&name, "%s: ", text_is_empty(label) ? "ceiling" : label);
    }
    if (matcher == NULL) {
        buffer_append_text(&name, "default");
    } else if (text_is_empty(matcher->rule->label)) {
        buffer_printf(&name, "rules[%td]", matcher - layer->rules);
    } else {
        buffer_append_text(&name, matcher->rule->label);
    }
    return text_of_bytes(buffer_bytes(&name));
}

static char *name_subject(const struct question *question)
{
    AUTO_BUFFER subject = {0};
    if (question->traffic == TRAFFIC_REQUEST) {
        int path_size = (int)strcspn(question->target, "?");
        buffer_printf(&subject, "%.16s %.*s on ", question->method,
                      path_size < 100 ? path_size : 100, question->target);
    }
    if (question->name != NULL) {
        buffer_printf(&subject, "%.100s%s", question->name,
                      question->name_is_claimed ? " at " : "");
    }
    if (question->address != NULL && (question->name == NULL || question->name_is_claimed)) {
        buffer_append_text(&subject, address_text(question->address).text);
    }
    if (question->port != 0) {
        buffer_printf(&subject, ", port %u", question->port);
    }
    return text_of_bytes(buffer_bytes(&subject));
}

static bool refuse(const struct layer *layer, const struct matcher *matcher,
                   const struct question *question, struct verdict *verdict)
{
    AUTO_FREE char *rule = name_rule(layer, matcher);
    AUTO_FREE char *subject = name_subject(question);
    const char *owner =
        layer->is_ceiling ? "the operator's ceiling" : "the sandbox's network policy";
    if (matcher == NULL) {
        return verdict_refuse(verdict, rule, "no rule of %s allows %s", owner, subject);
    }
    bool is_unseen = question->traffic == TRAFFIC_OPAQUE && rule_reads_requests(matcher->rule);
    return verdict_refuse(verdict, rule, "%s denies %s%s", owner, subject,
                          is_unseen ? ", since its requests cannot be seen" : "");
}

static bool judge_from(size_t first_layer, const struct policy *policy,
                       const struct question *question, struct verdict *verdict)
{
    *verdict = (struct verdict){.allowed = true};
    for (size_t i = first_layer; i < policy->layer_count; i++) {
        const struct layer *layer = &policy->layers[i];
        const struct matcher *matcher = find_rule(layer, question);
        if (matcher != NULL ? !matcher->rule->allow : !layer->source->allow_by_default) {
            return refuse(layer, matcher, question, verdict);
        }
        if (!layer->is_ceiling) {
            AUTO_FREE char *rule = name_rule(layer, matcher);
            text_store(verdict->rule, sizeof(verdict->rule), rule);
        }
    }
    return true;
}

bool policy_judge(const struct policy *policy, const struct question *question,
                  struct verdict *verdict)
{
    return judge_from(0, policy, question, verdict);
}

bool policy_judge_ceilings(const struct policy *policy, const struct question *question,
                           struct verdict *verdict)
{
    return judge_from(1, policy, question, verdict);
}

static bool any_has_name(const struct matcher *matchers, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (matcher_has_name(&matchers[i], name)) {
            return true;
        }
    }
    return false;
}

enum lookup policy_judge_lookup(const struct policy *policy, const char *name,
                                struct verdict *verdict)
{
    if (policy_host_kind(name) != HOST_NAME) {
        verdict_refuse(verdict, "name", "that is not the name of a host");
        return LOOKUP_REFUSED;
    }
    if (!policy_judge(policy, &(struct question){.name = name}, verdict)) {
        return LOOKUP_REFUSED;
    }
    for (size_t i = 0; i < policy->layer_count; i++) {
        const struct layer *layer = &policy->layers[i];
        if (any_has_name(layer->rules, layer->source->rules.count, name) ||
            any_has_name(layer->exemptions, layer->source->exemptions.count, name)) {
            return LOOKUP_STAND_IN;
        }
    }
    return LOOKUP_REAL;
}

static bool layer_inspects(const struct layer *layer, const struct question *question)
{
    const struct egress_policy *source = layer->source;
    if (source->inspection == INSPECT_NONE) {
        return false;
    }
    for (size_t i = 0; i < source->exemptions.count; i++) {
        if (match_destination(&layer->exemptions[i], question, false) == MATCH_YES) {
            return false;
        }
    }
    for (size_t i = 0; i < source->rules.count; i++) {
        const struct matcher *matcher = &layer->rules[i];
        bool allows = matcher->rule->allow;
        bool allows_name = allows && matcher_has_name(matcher, question->name);
        if ((allows_name || rule_reads_requests(matcher->rule)) &&
            match_destination(matcher, question, !allows) != MATCH_NO) {
            return true;
        }
    }
    for (size_t i = 0; i < source->credentials.count; i++) {
        struct matcher matcher = matcher_of(&source->credentials.items[i].match);
        if (match_destination(&matcher, question, true) != MATCH_NO) {
            return true;
        }
    }
    return source->inspection == INSPECT_ALL;
}

bool policy_inspects(const struct policy *policy, const struct question *question)
{
    for (size_t i = 0; i < policy->layer_count; i++) {
        if (layer_inspects(&policy->layers[i], question)) {
            return true;
        }
    }
    return false;
}

bool policy_reads_requests(const struct policy *policy)
{
    return policy->reads_requests;
}

bool policy_reads_addresses(const struct policy *policy)
{
    return policy->reads_addresses;
}
