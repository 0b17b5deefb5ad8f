/* What an egress policy means. Pure: the gateway validates with it, and warren-egress decides.
 *
 * The first rule that matches decides, or else the default; then each ceiling must allow too.
 * Doubt counts against the guest: an allow rule matches only what is sure to meet it, and a deny
 * rule whatever might. Which addresses no policy can open is common/outbound/address_rule.h's. */
#pragma once

#include "common/outbound/address_rule.h"
#include "schemas/messages.h"

/* ---- Validation. Each fails with ERR_INVALID, and a message that quotes what is wrong ---- */

enum host_kind {
    HOST_INVALID,
    HOST_ANY, /* the empty text */
    HOST_NAME,
    HOST_WILDCARD,
    HOST_NETWORK, /* an address or a CIDR */
};

/* Names are compared without regard to case, and have no final dot. */
enum host_kind policy_host_kind(const char *host);

bool policy_check_rule(const struct egress_rule *rule, struct error *err);

/* The whole policy, with the sizes that its decoder would refuse. Methods, paths and credentials
 * cannot go with INSPECT_NONE, nor with a host that is exempt. */
bool policy_check(const struct egress_policy *policy, struct error *err);

/* Whether a secret can be sent in a header, and its hosts are names or wildcards. */
bool policy_check_secret(const struct egress_secret *secret, struct error *err);

/* Whether `pattern`, a name or a wildcard, covers `name`, which may be a wildcard too. */
bool policy_name_matches(const char *pattern, const char *name);

/* Whether many frameworks take a request's method from the header of that name. */
bool policy_header_overrides_method(const char *name);

/* ---- Decisions ---- */

/* A binding, ready to be asked. */
struct policy;

/* Copies the binding. Fails as policy_check does. */
struct policy *policy_new(const struct egress_binding *binding, struct error *err);

/* Takes NULL, and wipes the secrets. */
void policy_free(struct policy *policy);

const struct egress_binding *policy_binding(const struct policy *policy);

/* The lowest of `most`, the policy's limits and its ceilings'. Zero is no limit. */
struct egress_limits policy_limits(const struct policy *policy, struct egress_limits most);

enum traffic {
    TRAFFIC_UNKNOWN, /* not seen yet: it is allowed if some request could be */
    TRAFFIC_OPAQUE,  /* its requests, if it has any, will never be seen */
    TRAFFIC_REQUEST, /* the one of `method` and `target` */
};

struct question {
    const char *name; /* or NULL */
    /* The guest chose the address, and only says that it has this name. That is enough for a deny
     * rule, and never for an allow rule. */
    bool name_is_claimed;
    const struct network
        *address; /* NULL, until it is resolved: allowed if some address would be */
    uint16_t port;
    enum traffic traffic;
    const char *method;
    const char *target;   /* as it was sent: percent-encoded, with any query */
    const char *override; /* for policy_inject: the method that a header names instead, or NULL */
};

struct verdict {
    bool allowed;
    char rule[LABEL_MAX + 1]; /* the one that decided, or "default"; after a ceiling's label */
    char reason[EGRESS_LOG_TEXT_MAX + 1]; /* of a refusal: a sentence for the guest and the log */
};

/* Returns verdict->allowed. */
bool policy_judge(const struct policy *policy, const struct question *question,
                  struct verdict *verdict);

/* Asks the ceilings alone, as for the sandbox's own proxy. Without a port, it is a lookup. */
bool policy_judge_ceilings(const struct policy *policy, const struct question *question,
                           struct verdict *verdict);

/* For refusals that no rule of a policy makes. Returns false. */
PRINTF_LIKE(3)
bool verdict_refuse(struct verdict *verdict, const char *rule, const char *format, ...);

enum lookup {
    LOOKUP_REFUSED,  /* the name must not leave the host */
    LOOKUP_STAND_IN, /* rules speak of the name, so connections to it must be told from others */
    LOOKUP_REAL,     /* only its addresses matter */
};

enum lookup policy_judge_lookup(const struct policy *policy, const char *name,
                                struct verdict *verdict);

/* Whether TLS to that destination is to be opened. The question's traffic does not count. */
bool policy_inspects(const struct policy *policy, const struct question *question);

/* Whether any rule speaks of a name, a method or a path, so that plain HTTP must be read. */
bool policy_reads_requests(const struct policy *policy);

/* Whether any rule speaks of less than every address. */
bool policy_reads_addresses(const struct policy *policy);

/* ---- Credentials ---- */

enum {
    /* Of the values set in one request, and of the secrets for one host: no origin takes more, and
     * each request in flight has copies. */
    CREDENTIALS_SIZE_MAX = 64 * 1024,
};

struct injected_header {
    const char *name; /* the policy's */
    char *value;
};

/* Starts zeroed. */
struct injection {
    struct injected_header *headers;
    size_t count;
    size_t size; /* of their values */
};

/* The headers to set on a request, which must go over TLS verified for the question's name. TRACE
 * gets none. Fails, with none, with ERR_FORBIDDEN if a secret is missing or bound to other hosts,
 * or if the values are too large; and with ERR_UNAVAILABLE while secrets are withheld. */
bool policy_inject(const struct policy *policy, const struct question *question,
                   struct injection *injection, struct error *err);

/* Wipes the values, and leaves it zeroed. */
void injection_free(struct injection *injection);
