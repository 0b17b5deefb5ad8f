#include "dns_lookup.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "dns_message.h"
#include "route.h"

enum {
    TYPE_HTTPS = 65,
    TYPE_CAA = 257,
};

struct dns_lookup {
    struct sandbox *sandbox;
    struct dns_query query;
    struct verdict verdict;
    size_t size_max;
    struct lookup_wait *wait;
    struct buffer answer;
    struct task report;
    answered_fn done;
    void *context;
};

/* NULL for the types that are never asked of the resolver. */
static const char *name_of_type(unsigned type)
{
    static const struct {
        unsigned type;
        const char *name;
    } types[] = {
        {ns_t_a, "A"},     {ns_t_ns, "NS"},       {ns_t_cname, "CNAME"},
        {ns_t_soa, "SOA"}, {ns_t_mx, "MX"},       {ns_t_txt, "TXT"},
        {ns_t_srv, "SRV"}, {ns_t_naptr, "NAPTR"}, {TYPE_CAA, "CAA"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i].type == type) {
            return types[i].name;
        }
    }
    return NULL;
}

static void report(void *context)
{
    struct dns_lookup *self = context;
    self->done(self->context, buffer_bytes(&self->answer));
    dns_lookup_cancel(self);
}

static void finish(struct dns_lookup *self, const uint32_t *address)
{
    task_defer(&self->report, report, self);
    unsigned type = self->query.type;
    if (type == ns_t_aaaa || type == TYPE_HTTPS) {
        return; /* they come with every query for A */
    }
    struct network answered = network_of_ipv4(address != NULL ? *address : 0);
    struct address_text text = address_text(&answered);
    AUTO_FREE char *number = text_format("TYPE%u", type);
    struct egress_entry entry = {
        .protocol = EGRESS_DNS,
        .name = self->query.name,
        .address = address != NULL ? text.text : "",
        .request = name_of_type(type) != NULL ? name_of_type(type) : number,
        .allowed = self->verdict.allowed,
        .rule = self->verdict.rule,
        .reason = self->verdict.reason,
    };
    journal_log(&self->sandbox->journal, &entry);
}

static void answer(struct dns_lookup *self, ns_rcode code, const uint32_t *addresses, size_t count)
{
    dns_answer(&self->query, code, addresses, count, &self->answer);
    finish(self, count > 0 ? addresses : NULL);
}

/* The host's resolver may know a private network, of which the guest is to learn nothing. */
static void answer_addresses(struct dns_lookup *self, const struct resolution *result)
{
    uint32_t addresses[RESOLVED_ADDRESSES_MAX] = {0};
    size_t count = 0;
    struct verdict refusal;
    for (size_t i = 0; i < result->count; i++) {
        if (route_may_dial(&result->addresses[i], &refusal)) {
            addresses[count++] = ipv4_of_network(&result->addresses[i]);
        }
    }
    if (count == 0 && result->count > 0) {
        self->verdict = refusal;
    }
    answer(self, self->verdict.allowed ? ns_r_noerror : ns_r_nxdomain, addresses, count);
}

static void on_resolved(void *context, const struct resolution *result, const struct error *err)
{
    struct dns_lookup *self = context;
    self->wait = NULL;
    if (err != NULL) {
        text_store(self->verdict.reason, sizeof(self->verdict.reason), err->message);
        answer(self, err->code == ERR_NOT_FOUND ? ns_r_nxdomain : ns_r_servfail, NULL, 0);
    } else if (self->query.type == ns_t_a) {
        answer_addresses(self, result);
    } else {
        dns_answer_with(&self->query, result->reply, self->size_max, &self->answer);
        finish(self, NULL);
    }
}

static bool is_listed(const struct sandbox *sandbox, const char *name)
{
    const struct egress_rule_list *rules = &policy_binding(sandbox->policy)->policy.rules;
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].allow && strcasecmp(rules->items[i].host, name) == 0) {
            return true;
        }
    }
    return false;
}

static void decide(struct dns_lookup *self)
{
    struct sandbox *sandbox = self->sandbox;
    const struct dns_query *query = &self->query;
    enum lookup lookup = policy_judge_lookup(sandbox->policy, query->name, &self->verdict);
    bool is_real = lookup == LOOKUP_REAL && !settings.egress_proxy_resolves;
    if (lookup == LOOKUP_REFUSED) {
        answer(self, ns_r_nxdomain, NULL, 0);
    } else if (query->type == ns_t_a && !is_real) {
        uint32_t address = stand_ins_assign(&sandbox->stand_ins, query->name);
        answer(self, ns_r_noerror, &address, 1);
    } else if (name_of_type(query->type) != NULL && (is_real || is_listed(sandbox, query->name))) {
        self->wait = resolver_ask(&sandbox->lookups, query->name, query->type, on_resolved, self);
    } else {
        answer(self, ns_r_noerror, NULL, 0);
    }
}

struct dns_lookup *dns_lookup_start(struct sandbox *sandbox, struct bytes packet, size_t size_max,
                                    answered_fn done, void *context)
{
    bucket_spend(&sandbox->lookups.rate, 1);
    AUTO_FREE struct dns_lookup *self = NEW(struct dns_lookup);
    *self = (struct dns_lookup){
        .sandbox = sandbox, .size_max = size_max, .done = done, .context = context};
    if (!dns_query_parse(packet, &self->query)) {
        return NULL;
    }
    if (self->query.fault != ns_r_noerror) {
        verdict_refuse(&self->verdict, "protocol", "that is no plain DNS query");
        answer(self, self->query.fault, NULL, 0);
    } else {
        decide(self);
    }
    return TAKE(self);
}

void dns_lookup_cancel(struct dns_lookup *lookup)
{
    if (lookup != NULL) {
        resolver_cancel(lookup->wait);
        task_cancel(&lookup->report);
        buffer_free(&lookup->answer);
        free(lookup);
    }
}
