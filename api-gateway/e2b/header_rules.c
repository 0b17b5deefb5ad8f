/* People put keys straight into these headers, so literal text is kept as a secret: sealed, never
 * shown again, and masked in replies. The exceptions are what is surely no key, and what masking
 * would break: the values of a few standard headers, and a word such as "Bearer " beside a
 * placeholder. */
#include "header_rules.h"

#include <string.h>
#include <strings.h>

#include "common/core/text.h"
#include "common/policy/policy.h"
#include "network/rule.h"
#include "network/secret_uses.h"
#include "web/fields.h"

#define PLACEHOLDER_START "${e2b."
#define SECRET_START "${e2b.secrets."
#define REDACTED "[redacted]"

enum {
    PLAIN_AFFIX_MAX = 16,
};

/* One header's value, being read. */
struct value_reader {
    struct request *request;
    struct sandbox_network *network;
    const char *host;
    struct header_part *parts;
    size_t count;
    struct buffer shown;
};

static bool is_public_header(const char *name)
{
    static const char *const names[] = {
        "accept",       "accept-encoding", "accept-language", "cache-control",
        "content-type", "origin",          "referer",         "user-agent",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(name, names[i]) == 0) {
            return true;
        }
    }
    const char *last_word = strrchr(name, '-');
    return last_word != NULL && strcasecmp(last_word, "-version") == 0;
}

static bool add_part(struct value_reader *reader, struct header_part part, struct error *err)
{
    if (reader->count == EGRESS_HEADER_PARTS_MAX) {
        return error_set(err, ERR_INVALID, "it has too many placeholders");
    }
    reader->parts[reader->count++] = part;
    return true;
}

static bool add_literal(struct value_reader *reader, struct bytes bytes, bool is_plain,
                        struct error *err)
{
    struct request *request = reader->request;
    const char *text = request_keep(request, text_of_bytes(bytes));
    if (strstr(text, REDACTED) != NULL) {
        return error_set(err, ERR_INVALID,
                         "it holds " REDACTED
                         ", which is only how a value is shown: send the value");
    }
    buffer_append_text(&reader->shown, is_plain ? text : REDACTED);
    if (is_plain) {
        return add_part(reader, (struct header_part){.text = text}, err);
    }
    const char *name =
        request_keep(request, text_format("inline:%zu", reader->network->inline_secrets.count));
    struct inline_secret secret = {name, text, .host = reader->host};
    return policy_check_secret(&(struct egress_secret){.name = name, .value = text}, err) &&
           secret_use_inline(request, reader->network, secret, err) &&
           add_part(reader, (struct header_part){.secret = name}, err);
}

/* Moves `*rest` past the placeholder that it begins with. */
static bool add_placeholder(struct value_reader *reader, const char **rest, struct error *err)
{
    if (text_after(*rest, PLACEHOLDER_START "identity.") != NULL) {
        return error_set(err, ERR_UNSUPPORTED,
                         "identity tokens are not supported: Warren has no workload identities. "
                         "Store a token as a secret");
    }
    const char *start = text_after(*rest, SECRET_START);
    const char *end = start == NULL ? NULL : strchr(start, '}');
    if (end == NULL) {
        return error_set(err, ERR_INVALID, "the only placeholder is " SECRET_START "NAME}");
    }
    *rest = end + 1;
    AUTO_FREE char *typed = text_of_bytes(BYTES_OF(start, (size_t)(end - start)));
    const char *name = secret_name_read(reader->request, typed, err);
    buffer_printf(&reader->shown, SECRET_START "%s}", typed);
    return name != NULL && secret_use_stored(reader->request, reader->network, name, err) &&
           add_part(reader, (struct header_part){.secret = name}, err);
}

static bool read_value(struct value_reader *reader, const struct variable *header,
                       struct error *err)
{
    const char *rest = header->value;
    size_t plain_max = strstr(rest, PLACEHOLDER_START) != NULL ? PLAIN_AFFIX_MAX : 0;
    if (strlen(rest) > EGRESS_HEADER_VALUE_MAX) {
        return error_set(err, ERR_INVALID, "it is longer than %d bytes", EGRESS_HEADER_VALUE_MAX);
    }
    bool is_sound = true;
    while (is_sound && *rest != '\0') {
        const char *placeholder = strstr(rest, PLACEHOLDER_START);
        size_t size = placeholder == NULL ? strlen(rest) : (size_t)(placeholder - rest);
        bool is_plain = size <= plain_max || is_public_header(header->name);
        is_sound = size == 0 ? add_placeholder(reader, &rest, err)
                             : add_literal(reader, BYTES_OF(rest, size), is_plain, err);
        rest += size;
    }
    return is_sound;
}

static bool read_headers(struct request *request, const json_t *item, json_t *stored,
                         struct sandbox_network *network, struct credential_rule *rule,
                         struct error *err)
{
    static const char field[] = "transform.headers";
    static const char *const rule_fields[] = {"transform", NULL};
    static const char *const transform_fields[] = {"headers", NULL};
    struct variable_list given = {0};
    if (!field_only_in(item, "a rule", rule_fields, err) ||
        !field_only(item, "transform", transform_fields, err) ||
        !field_variables(request, item, field, &given, err)) {
        return false;
    }
    if (given.count > EGRESS_HEADERS_MAX) {
        return error_set(err, ERR_INVALID, "a rule sets at most %d headers", EGRESS_HEADERS_MAX);
    }
    struct credential_header *headers =
        request_keep(request, NEW_ARRAY(struct credential_header, given.count));
    for (size_t i = 0; i < given.count; i++) {
        const char *name = given.items[i].name;
        struct value_reader reader = {
            .request = request,
            .network = network,
            .host = rule->match.host,
            .parts = request_keep(request, NEW_ARRAY(struct header_part, EGRESS_HEADER_PARTS_MAX)),
        };
        bool is_read = read_value(&reader, &given.items[i], err);
        json_object_set_new(field_get(stored, field), name,
                            json_string(buffer_text(&reader.shown)));
        buffer_free(&reader.shown);
        if (!is_read) {
            return error_wrap(err, "the header %.64s", name);
        }
        headers[i] = (struct credential_header){name, {reader.parts, reader.count}};
    }
    rule->headers = (struct credential_header_list){headers, given.count};
    return true;
}

static bool read_host_rule(struct request *request, const json_t *items, json_t *stored,
                           struct sandbox_network *network, struct credential_rule *rule,
                           struct error *err)
{
    enum host_kind kind = policy_host_kind(rule->match.host);
    if (kind != HOST_NAME && kind != HOST_WILDCARD) {
        return error_set(err, ERR_INVALID, "a rule's host is a name, or *.name");
    }
    if (!json_is_array(items) || json_array_size(items) > 1) {
        return error_set(err, ERR_INVALID, "a host has an array of at most one rule");
    }
    rule->match.label = "rules";
    rule->last = true;
    return json_array_size(items) == 0 ||
           read_headers(request, json_array_get(items, 0), json_array_get(stored, 0), network, rule,
                        err);
}

/* Names come before wildcards, and longer wildcards before shorter. */
static int compare_rules(const void *left_rule, const void *right_rule)
{
    const char *left = ((const struct credential_rule *)left_rule)->match.host;
    const char *right = ((const struct credential_rule *)right_rule)->match.host;
    int by_kind = (left[0] == '*') - (right[0] == '*');
    return by_kind != 0 ? by_kind : (int)strlen(right) - (int)strlen(left);
}

bool e2b_read_header_rules(struct request *request, const json_t *options, json_t *stored,
                           struct sandbox_network *network, struct error *err)
{
    json_t *hosts = NULL;
    if (!field_object(options, "rules", &hosts, err)) {
        return false;
    }
    if (json_object_size(hosts) > EGRESS_CREDENTIALS_MAX) {
        return error_invalid(err, "rules", "rules has more than %d hosts", EGRESS_CREDENTIALS_MAX);
    }
    struct credential_rule *rules =
        request_keep(request, NEW_ARRAY(struct credential_rule, json_object_size(hosts)));
    size_t count = 0;
    const char *host = NULL;
    json_t *items = NULL;
    json_object_foreach(hosts, host, items) {
        struct credential_rule *rule = &rules[count++];
        rule->match.host = rule_host(request, host);
        if (!read_host_rule(request, items, json_object_get(stored, host), network, rule, err)) {
            return error_wrap(err, "rules of %.64s", host);
        }
    }
    qsort(rules, count, sizeof(*rules), compare_rules);
    network->policy.credentials = (struct credential_rule_list){rules, count};
    return true;
}
