#include "ingress.h"

#include "common/core/text.h"

char *ingress_text(const struct ingress *ingress)
{
    const char *mask = text_is_empty(ingress->host_mask) ? NULL : ingress->host_mask;
    json_auto_t *stored = json_pack("{s:b, s:b, s:s*}", "public", ingress->is_public, "auto_resume",
                                    ingress->auto_resume, "mask_request_host", mask);
    return json_dumps(stored, JSON_COMPACT);
}

static json_t *load(const struct sandbox_record *sandbox)
{
    const char *text = sandbox->spec.ingress_json;
    return text_is_empty(text) ? NULL : json_loads(text, 0, NULL);
}

struct ingress ingress_of(const struct sandbox_record *sandbox)
{
    json_auto_t *stored = load(sandbox);
    struct ingress ingress = {
        .is_public = json_is_true(json_object_get(stored, "public")),
        .auto_resume = json_is_true(json_object_get(stored, "auto_resume")),
    };
    const char *mask = json_string_value(json_object_get(stored, "mask_request_host"));
    if (mask != NULL) {
        text_store(ingress.host_mask, sizeof(ingress.host_mask), mask);
    }
    return ingress;
}

json_t *ingress_old_denials(const struct sandbox_record *sandbox)
{
    json_auto_t *stored = load(sandbox);
    return json_incref(json_object_get(stored, "deny_out"));
}
