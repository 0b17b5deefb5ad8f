#include "rule.h"

#include <ctype.h>
#include <string.h>

#include "common/core/text.h"
#include "common/policy/policy.h"
#include "web/fields.h"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

static const char digits[] = "0123456789";

const char *rule_host(struct request *request, const char *text)
{
    char *host = request_keep(request, text_copy(text_equal(text, "*") ? "" : text));
    size_t length = strlen(host);
    for (size_t i = 0; i < length; i++) {
        host[i] = (char)tolower((unsigned char)host[i]);
    }
    if (length > 1 && host[length - 1] == '.') {
        host[length - 1] = '\0';
    }
    return host;
}

static bool parse_ports(const char *text, struct port_range *range, struct error *err)
{
    AUTO_FREE char *first = text_of_bytes(BYTES_OF(text, strcspn(text, "-")));
    const char *dash = strchr(text, '-');
    return (text_to_number(first, UINT16_MAX, &range->first) &&
            text_to_number(dash != NULL ? dash + 1 : first, UINT16_MAX, &range->last) &&
            range->first > 0 && range->first <= range->last) ||
           error_set(err, ERR_INVALID,
                     "'%.64s' is not a port from 1 to 65535, or a range such as 8000-8080", text);
}

static bool set_port(struct request *request, const char *text, struct egress_rule *rule,
                     struct error *err)
{
    struct port_range *range = REQUEST_NEW(request, struct port_range);
    rule->ports = (struct port_range_list){range, 1};
    return parse_ports(text, range, err);
}

/* ---- As a string ---- */

static struct texts split_methods(struct request *request, char *text)
{
    const char **methods = request_keep(request, NEW_ARRAY(const char *, strlen(text) + 1));
    size_t count = 0;
    for (const char *method; (method = strsep(&text, ",")) != NULL;) {
        methods[count++] = method;
    }
    return (struct texts){methods, count};
}

/* Where the host ends. After an address, a slash and digits are a CIDR's length, not a path. */
static size_t host_length(const char *text)
{
    bool is_bare_ipv6 = strchr(text, ':') != strrchr(text, ':') &&
                        text[strspn(text, "0123456789abcdefABCDEF:./")] == '\0';
    if (is_bare_ipv6) {
        return strlen(text);
    }
    size_t length = text[0] == '[' ? strcspn(text, "]") : 0;
    length += strcspn(text + length, ":/");
    if (text[length] == '/' && strspn(text, "0123456789.") == length) {
        size_t bits = strspn(text + length + 1, digits);
        char next = text[length + 1 + bits];
        length += bits > 0 && (next == '\0' || next == ':') ? 1 + bits : 0;
    }
    return length;
}

static bool read_string(struct request *request, const char *spelled, struct egress_rule *rule,
                        struct error *err)
{
    char *text = request_keep(request, text_copy(spelled));
    if (strchr(text, ' ') != NULL) {
        rule->methods = split_methods(request, strsep(&text, " "));
    }
    const char *after_https = text_after(text, "https://");
    const char *after_http = text_after(text, "http://");
    const char *rest = after_https != NULL ? after_https : after_http != NULL ? after_http : text;
    size_t length = host_length(rest);
    size_t bracket = length > 2 && rest[0] == '[' && rest[length - 1] == ']';
    AUTO_FREE char *host = text_of_bytes(BYTES_OF(rest + bracket, length - 2 * bracket));
    if (text_is_empty(host)) {
        return error_set(err, ERR_INVALID, "'%.64s' names no host; * is every host", spelled);
    }
    rule->host = rule_host(request, host);

    const char *path = rest + length + strcspn(rest + length, "/");
    rule->path = text_equal(path, "/") ? NULL : path;
    if (rest[length] == ':') {
        AUTO_FREE char *port =
            text_of_bytes(BYTES_OF(rest + length + 1, (size_t)(path - rest) - length - 1));
        return set_port(request, port, rule, err);
    }
    if (rest != text) {
        static const struct port_range http = {HTTP_PORT, HTTP_PORT};
        static const struct port_range https = {HTTPS_PORT, HTTPS_PORT};
        rule->ports = (struct port_range_list){after_https != NULL ? &https : &http, 1};
    }
    return true;
}

/* ---- As an object ---- */

static const struct {
    const char *field;
    enum host_kind kind; /* HOST_ANY: whichever */
    const char *example;
} host_fields[] = {
    {"domain", HOST_NAME, "example.com"},
    {"exact_host", HOST_NAME, "example.com"},
    {"wildcard_domain", HOST_WILDCARD, "*.example.com"},
    {"ip", HOST_NETWORK, "192.0.2.1"},
    {"cidr", HOST_NETWORK, "192.0.2.0/24"},
    {"host", HOST_ANY, "example.com, *.example.com, 192.0.2.0/24 or *"},
};

static bool read_host(struct request *request, const json_t *object, struct egress_rule *rule,
                      struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(host_fields); i++) {
        const char *text = NULL;
        if (!field_text(object, host_fields[i].field, &text, err)) {
            return false;
        }
        if (text == NULL) {
            continue;
        }
        count++;
        rule->host = rule_host(request, text);
        bool fits = host_fields[i].kind == HOST_ANY
                        ? !text_is_empty(text)
                        : host_fields[i].kind == policy_host_kind(rule->host);
        if (!fits) {
            return error_set(err, ERR_INVALID, "%s must be like %s, not '%.64s'",
                             host_fields[i].field, host_fields[i].example, text);
        }
    }
    return count == 1 ||
           error_set(err, ERR_INVALID,
                     "a rule has just one of domain, wildcard_domain, ip, cidr, host");
}

/* An empty list would read as "none" to people, and as "any" to the engine. */
static bool refuse_empty(const char *field, struct error *err)
{
    return error_set(err, ERR_INVALID, "%s is empty: leave it out to mean any", field);
}

static bool read_ports(struct request *request, const json_t *object, struct egress_rule *rule,
                       struct error *err)
{
    json_t *one = field_get(object, "port");
    json_t *several = NULL;
    if (!field_array(object, "ports", &several, err)) {
        return false;
    }
    if (several != NULL && one != NULL) {
        return error_set(err, ERR_INVALID, "a rule has either port or ports");
    }
    if (several != NULL && json_array_size(several) == 0) {
        return refuse_empty("ports", err);
    }
    size_t count = one != NULL ? 1 : json_array_size(several);
    struct port_range *ranges = request_keep(request, NEW_ARRAY(struct port_range, count));
    for (size_t i = 0; i < count; i++) {
        const json_t *port = one != NULL ? one : json_array_get(several, i);
        AUTO_FREE char *text = json_is_string(port) ? text_copy(json_string_value(port))
                                                    : json_dumps(port, JSON_ENCODE_ANY);
        if (!parse_ports(text, &ranges[i], err)) {
            return false;
        }
    }
    rule->ports = (struct port_range_list){ranges, count};
    return true;
}

bool rule_read_methods(struct request *request, const json_t *object, const char *field,
                       struct texts *methods, struct error *err)
{
    return field_texts(request, object, field, methods, err) &&
           (field_get(object, field) == NULL || methods->count > 0 || refuse_empty(field, err));
}

bool rule_read_label(const json_t *object, const char *field, const char **label, struct error *err)
{
    const char *text = NULL;
    if (!field_text(object, field, &text, err)) {
        return false;
    }
    for (const char *at = text; !text_is_empty(at); at++) {
        if (iscntrl((unsigned char)*at)) {
            return error_set(err, ERR_INVALID, "%s holds a control character", field);
        }
    }
    if (!text_is_empty(text)) {
        *label = text;
    }
    return text == NULL || strlen(text) <= ID_MAX ||
           error_set(err, ERR_INVALID, "%s is longer than %d bytes", field, ID_MAX);
}

static bool read_object(struct request *request, const json_t *object, struct egress_rule *rule,
                        struct error *err)
{
    static const char *const known[] = {
        "domain", "exact_host", "wildcard_domain", "ip",          "cidr",    "host",
        "port",   "ports",      "methods",         "path_prefix", "rule_id", NULL,
    };
    return field_only_in(object, "a rule", known, err) && read_host(request, object, rule, err) &&
           read_ports(request, object, rule, err) &&
           rule_read_methods(request, object, "methods", &rule->methods, err) &&
           field_text(object, "path_prefix", &rule->path, err) &&
           rule_read_label(object, "rule_id", &rule->label, err);
}

bool rule_read(struct request *request, const json_t *value, struct egress_rule *rule,
               struct error *err)
{
    const char *text = json_string_value(value);
    if (text != NULL && strlen(text) != json_string_length(value)) {
        return error_set(err, ERR_INVALID, "it holds a NUL character");
    }
    bool is_read = text != NULL ? read_string(request, text, rule, err)
                                : read_object(request, value, rule, err);
    return is_read && policy_check_rule(rule, err);
}

bool rules_ask_for_dns(struct egress_rule_list rules, struct texts resolvers)
{
    static const char *const public_resolvers[] = {
        "1.1.1.1", "1.1.1.1/32", "8.8.8.8", "8.8.8.8/32", NULL,
    };
    bool asks = false;
    for (size_t i = 0; i < rules.count; i++) {
        const char *host = rules.items[i].host;
        if (!rules.items[i].allow) {
            continue;
        }
        if (policy_host_kind(host) != HOST_NETWORK) {
            return false;
        }
        asks = asks || text_is_one_of(host, public_resolvers) ||
               (resolvers.count > 0 && text_is_one_of(host, resolvers.items));
    }
    return asks;
}
