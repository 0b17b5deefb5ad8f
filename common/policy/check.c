#include <ctype.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "match.h"
#include "paths.h"

#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HEADER_ALPHABET UPPER_CASE "abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~"

static bool is_made_of(const char *text, const char *alphabet)
{
    return !text_is_empty(text) && text[strspn(text, alphabet)] == '\0';
}

static bool fits_a_header(const char *text)
{
    for (; text != NULL && *text != '\0'; text++) {
        if (iscntrl((unsigned char)*text) && *text != '\t') {
            return false;
        }
    }
    return true;
}

static bool is_name_or_wildcard(const char *host)
{
    enum host_kind kind = policy_host_kind(host);
    return kind == HOST_NAME || kind == HOST_WILDCARD;
}

/* The decoder knows every size and count, and names the field. */
static bool check_sizes(const struct message_type *type, const void *message, struct error *err)
{
    AUTO_BUFFER encoded = {0};
    message_encode(type, message, &encoded);
    AUTO_FREE void *decoded = message_decode(type, buffer_bytes(&encoded), err);
    if (decoded == NULL) {
        err->code = ERR_INVALID;
    }
    return decoded != NULL;
}

bool policy_check_rule(const struct egress_rule *rule, struct error *err)
{
    if (policy_host_kind(rule->host) == HOST_INVALID) {
        return error_set(err, ERR_INVALID,
                         "`%.256s` is not a name, a wildcard such as *.example.com, an address or "
                         "a CIDR",
                         rule->host);
    }
    for (size_t i = 0; i < rule->ports.count; i++) {
        const struct port_range *range = &rule->ports.items[i];
        if (range->first == 0 || range->first > range->last || range->last > UINT16_MAX) {
            return error_set(err, ERR_INVALID, "ports go from 1 to 65535, the lower one first");
        }
    }
    for (size_t i = 0; i < rule->methods.count; i++) {
        if (!is_made_of(rule->methods.items[i], UPPER_CASE "-_")) {
            return error_set(err, ERR_INVALID, "`%.64s` is not an HTTP method in upper case",
                             rule->methods.items[i]);
        }
    }
    return text_is_empty(rule->path) || path_check_prefix(rule->path, err);
}

static bool check_inspected(const struct egress_policy *policy, const struct egress_rule *rule,
                            const char *what, struct error *err)
{
    if (policy->inspection == INSPECT_NONE) {
        return error_set(err, ERR_INVALID, "%s cannot be enforced with TLS interception off", what);
    }
    for (size_t i = 0; !text_is_empty(rule->host) && i < policy->exemptions.count; i++) {
        const struct egress_rule *exemption = &policy->exemptions.items[i];
        if (exemption->ports.count == 0 && policy_name_matches(exemption->host, rule->host)) {
            return error_set(
                err, ERR_INVALID,
                "%s cannot be enforced for `%s`, which is exempt from TLS interception", what,
                rule->host);
        }
    }
    return true;
}

bool policy_header_overrides_method(const char *name)
{
    static const char *const overrides[] = {
        "x-http-method",
        "x-http-method-override",
        "x-method-override",
        NULL,
    };
    /* CGI and its heirs give a hyphen and an underscore the same name. */
    AUTO_FREE char *folded = text_copy(name);
    for (char *letter = folded; *letter != '\0'; letter++) {
        *letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
    }
    return text_is_one_of(folded, overrides);
}

static bool check_header(const struct credential_header *header, struct error *err)
{
    static const char *const reserved[] = {
        "connection",
        "content-length",
        "expect",
        "host",
        "http2-settings",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    };
    if (!is_made_of(header->name, HEADER_ALPHABET)) {
        return error_set(err, ERR_INVALID, "`%.64s` is not a header's name",
                         header->name != NULL ? header->name : "");
    }
    bool is_reserved = policy_header_overrides_method(header->name); /* past a ceiling's methods */
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        is_reserved = is_reserved || strcasecmp(header->name, reserved[i]) == 0;
    }
    if (is_reserved) {
        return error_set(err, ERR_INVALID, "the header `%s` cannot be set", header->name);
    }
    for (size_t i = 0; i < header->parts.count; i++) {
        if (!fits_a_header(header->parts.items[i].text)) {
            return error_set(err, ERR_INVALID, "the value of `%s` holds a control character",
                             header->name);
        }
    }
    return true;
}

static bool check_credential(const struct egress_policy *policy, const struct credential_rule *rule,
                             struct error *err)
{
    if (!policy_check_rule(&rule->match, err)) {
        return false;
    }
    if (!is_name_or_wildcard(rule->match.host)) {
        return error_set(err, ERR_INVALID, "a credential's host must be a name or a wildcard");
    }
    for (size_t i = 0; i < rule->match.methods.count; i++) {
        if (text_equal(rule->match.methods.items[i], "TRACE")) {
            return error_set(err, ERR_INVALID, "credentials are never sent with `TRACE`");
        }
    }
    for (size_t i = 0; i < rule->headers.count; i++) {
        if (!check_header(&rule->headers.items[i], err)) {
            return false;
        }
    }
    return check_inspected(policy, &rule->match, "a credential", err);
}

static bool check_exemption(const struct egress_rule *rule, struct error *err)
{
    if (text_is_empty(rule->host) || rule_reads_requests(rule)) {
        return error_set(err, ERR_INVALID, "an exemption has a host, and no method or path");
    }
    return policy_check_rule(rule, err);
}

static bool check_proxy(const struct egress_proxy *proxy, struct error *err)
{
    enum host_kind kind = policy_host_kind(proxy->host);
    bool is_host = kind == HOST_NAME || (kind == HOST_NETWORK && strchr(proxy->host, '/') == NULL);
    if (kind != HOST_ANY && (!is_host || proxy->port == 0 || proxy->port > UINT16_MAX)) {
        return error_set(err, ERR_INVALID, "the proxy `%s` needs a name or an address, and a port",
                         proxy->host);
    }
    return true;
}

bool policy_check(const struct egress_policy *policy, struct error *err)
{
    if (!check_sizes(egress_policy_type(), policy, err) || !check_proxy(&policy->proxy, err)) {
        return false;
    }
    if (policy->inspection > INSPECT_NONE) {
        return error_set(err, ERR_INVALID, "that kind of TLS interception is unknown here");
    }
    for (size_t i = 0; i < policy->exemptions.count; i++) {
        if (!check_exemption(&policy->exemptions.items[i], err)) {
            return false;
        }
    }
    for (size_t i = 0; i < policy->rules.count; i++) {
        const struct egress_rule *rule = &policy->rules.items[i];
        if (!policy_check_rule(rule, err) ||
            (rule_reads_requests(rule) &&
             !check_inspected(policy, rule, "a method or a path", err))) {
            return false;
        }
    }
    for (size_t i = 0; i < policy->credentials.count; i++) {
        if (!check_credential(policy, &policy->credentials.items[i], err)) {
            return false;
        }
    }
    return true;
}

bool policy_check_secret(const struct egress_secret *secret, struct error *err)
{
    if (secret->value != NULL && strlen(secret->value) > EGRESS_SECRET_MAX) {
        return error_set(err, ERR_INVALID, "a secret may have at most %d bytes", EGRESS_SECRET_MAX);
    }
    if (!fits_a_header(secret->value)) {
        return error_set(err, ERR_INVALID,
                         "a secret goes in a header, so it cannot hold a line break or another "
                         "control character");
    }
    for (size_t i = 0; i < secret->hosts.count; i++) {
        if (!is_name_or_wildcard(secret->hosts.items[i])) {
            return error_set(err, ERR_INVALID, "`%.256s` is not a name or a wildcard",
                             secret->hosts.items[i]);
        }
    }
    return check_sizes(egress_secret_type(), &(struct egress_secret){.hosts = secret->hosts}, err);
}
