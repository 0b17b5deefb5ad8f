#include "view.h"

#include "common/core/text.h"
#include "web/json.h"

json_t *view_policy(const struct sandbox_network *network)
{
    json_t *document = json_loads(network->document_json, 0, NULL);
    if (network->dialect != DIALECT_E2B) {
        return document;
    }
    const struct egress_policy *policy = &network->policy;
    json_t *allowed = json_array();
    json_t *denied = json_array();
    for (size_t i = 0; i < policy->rules.count; i++) {
        const struct egress_rule *rule = &policy->rules.items[i];
        const char *host = text_is_empty(rule->host) ? "*" : rule->host;
        json_array_append_new(rule->allow ? allowed : denied, json_of_text(host));
    }
    /* No native document says all that E2B's options do, so they are shown too. */
    return json_pack("{s:s, s:{s:s, s:o, s:o}, s:s, s:o}", "version", "v1", "egress",
                     "default_action", policy->allow_by_default ? "allow" : "deny", "allow",
                     allowed, "deny", denied, "tls_interception", "auto", "e2b", document);
}

static json_t *view_number_or_null(uint64_t number)
{
    return number == 0 ? json_null() : json_of_number(number);
}

json_t *view_egress_entry(const struct egress_entry *entry)
{
    json_t *view = json_pack("{s:s}", "type", "egress");
    json_object_set_new(view, "id", json_of_number(entry->sequence));
    json_object_set_new(view, "created_at", json_of_time(entry->began_at));
    json_object_set_new(view, "protocol", json_of_text(egress_protocol_name(entry->protocol)));
    json_object_set_new(view, "name", json_of_text_or_null(entry->name));
    json_object_set_new(view, "address", json_of_text_or_null(entry->address));
    json_object_set_new(view, "port", view_number_or_null(entry->port));
    json_object_set_new(view, "request", json_of_text_or_null(entry->request));
    json_object_set_new(view, "status", view_number_or_null(entry->status));
    json_object_set_new(view, "verdict", json_string(entry->allowed ? "allowed" : "denied"));
    json_object_set_new(view, "rule", json_of_text_or_null(entry->rule));
    json_object_set_new(view, "reason", json_of_text_or_null(entry->reason));
    json_object_set_new(view, "bytes_sent", json_of_number(entry->bytes_sent));
    json_object_set_new(view, "bytes_received", json_of_number(entry->bytes_received));
    json_object_set_new(view, "duration_ms", json_of_number(entry->duration_ms));
    return view;
}
