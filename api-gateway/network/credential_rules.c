#include "credential_rules.h"

#include "common/core/text.h"
#include "rule.h"
#include "secret_uses.h"
#include "web/fields.h"

enum {
    HTTPS_PORT = 443,
};

static const char *read_secret_name(struct request *request, const json_t *binding,
                                    struct error *err)
{
    const char *name = NULL;
    const char *reference = NULL;
    if (!field_text(binding, "secret", &name, err) ||
        !field_text(binding, "credential_reference_id", &reference, err)) {
        return NULL;
    }
    if ((name == NULL) == (reference == NULL)) {
        error_set(err, ERR_INVALID, "a binding has either secret or credential_reference_id");
    } else if (name != NULL) {
        return secret_name_read(request, name, err);
    } else if (!id_is_valid(reference, "")) {
        error_set(err, ERR_INVALID, "credential_reference_id must be a UUID in lower case");
    } else {
        return request_keep(request, text_format(REFERENCE_NAME_PREFIX "%s", reference));
    }
    return NULL;
}

static bool read_binding(struct request *request, const json_t *binding,
                         struct sandbox_network *network, struct credential_header *header,
                         struct error *err)
{
    static const char *const known[] = {
        "header_name", "secret", "credential_reference_id", "prefix", NULL,
    };
    struct header_part *part = REQUEST_NEW(request, struct header_part);
    header->parts = (struct header_part_list){part, 1};
    if (!field_only_in(binding, "a binding", known, err) ||
        !field_require(binding, "header_name", err) ||
        !field_text(binding, "header_name", &header->name, err) ||
        !field_text(binding, "prefix", &part->text, err)) {
        return false;
    }
    part->secret = read_secret_name(request, binding, err);
    return part->secret != NULL && secret_use_stored(request, network, part->secret, err);
}

static bool read_match(struct request *request, const json_t *object, struct egress_rule *match,
                       struct error *err)
{
    static const struct port_range https = {HTTPS_PORT, HTTPS_PORT};
    if (!field_require(object, "destination", err)) {
        return false;
    }
    if (!rule_read(request, field_get(object, "destination"), match, err)) {
        return error_wrap(err, "destination");
    }
    if (match->ports.count == 0) {
        match->ports = (struct port_range_list){&https, 1};
    }
    if (match->methods.count > 0 && field_get(object, "supported_http_methods") != NULL) {
        return error_set(err, ERR_INVALID, "the destination has methods already");
    }
    return rule_read_label(object, "rule_id", &match->label, err) &&
           rule_read_methods(request, object, "supported_http_methods", &match->methods, err);
}

static bool read_rule(struct request *request, const json_t *object,
                      struct sandbox_network *network, struct credential_rule *rule,
                      struct error *err)
{
    static const char field[] = "credential_header_bindings";
    static const char *const known[] = {
        "rule_id", "destination", field, "supported_http_methods", NULL,
    };
    json_t *bindings = NULL;
    if (!field_only_in(object, "a credential rule", known, err) ||
        !read_match(request, object, &rule->match, err) ||
        !field_array(object, field, &bindings, err)) {
        return false;
    }
    size_t count = json_array_size(bindings);
    if (count == 0 || count > EGRESS_HEADERS_MAX) {
        return error_set(err, ERR_INVALID, "%s must have 1 to %d items", field, EGRESS_HEADERS_MAX);
    }
    struct credential_header *headers =
        request_keep(request, NEW_ARRAY(struct credential_header, count));
    for (size_t i = 0; i < count; i++) {
        if (!read_binding(request, json_array_get(bindings, i), network, &headers[i], err)) {
            return error_wrap(err, "%s[%zu]", field, i);
        }
    }
    rule->headers = (struct credential_header_list){headers, count};
    return true;
}

bool credential_rules_read(struct request *request, const json_t *document,
                           struct sandbox_network *network, struct error *err)
{
    static const char field[] = "network_credential_rules";
    json_t *array = NULL;
    if (!field_array(document, field, &array, err)) {
        return false;
    }
    size_t count = json_array_size(array);
    if (count > EGRESS_CREDENTIALS_MAX) {
        return error_set(err, ERR_INVALID, "%s has more than %d items", field,
                         EGRESS_CREDENTIALS_MAX);
    }
    struct credential_rule *rules = request_keep(request, NEW_ARRAY(struct credential_rule, count));
    for (size_t i = 0; i < count; i++) {
        rules[i].match.label = request_keep(request, text_format("%s[%zu]", field, i));
        if (!read_rule(request, json_array_get(array, i), network, &rules[i], err)) {
            return error_wrap(err, "%s[%zu]", field, i);
        }
    }
    network->policy.credentials = (struct credential_rule_list){rules, count};
    return true;
}
