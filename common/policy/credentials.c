#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "match.h"

static bool is_bound_to(const struct egress_secret *secret, const char *name)
{
    for (size_t i = 0; i < secret->hosts.count; i++) {
        if (policy_name_matches(secret->hosts.items[i], name)) {
            return true;
        }
    }
    return secret->hosts.count == 0;
}

static const char *find_secret(const struct egress_binding *binding, const char *name,
                               const char *host, struct error *err)
{
    for (size_t i = 0; i < binding->secrets.count; i++) {
        const struct egress_secret *secret = &binding->secrets.items[i];
        if (!text_equal(secret->name, name)) {
            continue;
        }
        if (!is_bound_to(secret, host)) {
            error_set(err, ERR_FORBIDDEN, "the secret `%s` may not be sent to %s", name, host);
            return NULL;
        }
        return secret->value;
    }
    if (binding->secrets_withheld) {
        error_set(err, ERR_UNAVAILABLE, "the secret `%s` has not reached this host yet", name);
    } else {
        error_set(err, ERR_FORBIDDEN, "the secret `%s` does not exist", name);
    }
    return NULL;
}

static char *render(const struct egress_binding *binding, const struct credential_header *header,
                    const char *host, struct error *err)
{
    const char *pieces[2 * EGRESS_HEADER_PARTS_MAX];
    size_t count = 0;
    size_t size = 0;
    for (size_t i = 0; i < header->parts.count; i++) {
        const struct header_part *part = &header->parts.items[i];
        const char *secret =
            text_is_empty(part->secret) ? "" : find_secret(binding, part->secret, host, err);
        if (secret == NULL) {
            return NULL;
        }
        pieces[count++] = part->text;
        pieces[count++] = secret;
        size += strlen(part->text) + strlen(secret);
    }
    /* One allocation, so that no copy is left behind unwiped. */
    char *value = NEW_ARRAY(char, size + 1);
    char *end = value;
    for (size_t i = 0; i < count; i++) {
        end = stpcpy(end, pieces[i]);
    }
    return value;
}

static bool is_set(const struct injection *injection, const char *name)
{
    for (size_t i = 0; i < injection->count; i++) {
        if (strcasecmp(injection->headers[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

static bool apply(const struct egress_binding *binding, const struct credential_rule *rule,
                  const char *host, struct injection *injection, struct error *err)
{
    for (size_t i = 0; i < rule->headers.count; i++) {
        const struct credential_header *header = &rule->headers.items[i];
        if (is_set(injection, header->name)) {
            continue;
        }
        char *value = render(binding, header, host, err);
        if (value == NULL) {
            return false;
        }
        injection->headers =
            memory_resize(injection->headers, (injection->count + 1) * sizeof(*injection->headers));
        injection->headers[injection->count++] = (struct injected_header){header->name, value};
        injection->size += strlen(value);
        if (injection->size > CREDENTIALS_SIZE_MAX) {
            return error_set(err, ERR_FORBIDDEN,
                             "the headers that the policy sets have over %d bytes",
                             CREDENTIALS_SIZE_MAX);
        }
    }
    return true;
}

static bool covers(const struct credential_rule *rule, struct question question, const char *method,
                   struct path *path)
{
    /* Both have the origin send the request's headers back. */
    if (strcasecmp(method, "TRACE") == 0 || strcasecmp(method, "TRACK") == 0) {
        return false;
    }
    struct matcher matcher = matcher_of(&rule->match);
    question.method = method;
    return match_destination(&matcher, &question, true) == MATCH_YES &&
           match_traffic(&rule->match, &question, path, true) == MATCH_YES;
}

bool policy_inject(const struct policy *policy, const struct question *question,
                   struct injection *injection, struct error *err)
{
    const struct egress_binding *binding = policy_binding(policy);
    AUTO_PATH path = {.target = question->target};
    for (size_t i = 0; i < binding->policy.credentials.count; i++) {
        const struct credential_rule *rule = &binding->policy.credentials.items[i];
        if (!covers(rule, *question, question->method, &path) ||
            (question->override != NULL && !covers(rule, *question, question->override, &path))) {
            continue;
        }
        if (!apply(binding, rule, question->name, injection, err)) {
            injection_free(injection);
            return false;
        }
        if (rule->last) {
            break;
        }
    }
    return true;
}

void injection_free(struct injection *injection)
{
    for (size_t i = 0; i < injection->count; i++) {
        explicit_bzero(injection->headers[i].value, strlen(injection->headers[i].value));
        free(injection->headers[i].value);
    }
    free(injection->headers);
    *injection = (struct injection){0};
}
