#include "options.h"

const char *e2b_options_text(struct request *request, const struct e2b_options *options)
{
    json_auto_t *stored =
        json_pack("{s:b, s:b, s:s*}", "public", options->is_public, "auto_resume",
                  options->auto_resume, "mask_request_host", options->mask_request_host);
    return request_keep(request, json_dumps(stored, JSON_COMPACT));
}

struct e2b_options e2b_options_of(struct request *request, const struct sandbox_record *sandbox)
{
    json_t *stored = request_keep_json(request, json_loads(sandbox->spec.ingress_json, 0, NULL));
    return (struct e2b_options){
        .is_public = json_is_true(json_object_get(stored, "public")),
        .auto_resume = json_is_true(json_object_get(stored, "auto_resume")),
        .mask_request_host = json_string_value(json_object_get(stored, "mask_request_host")),
        .deny_out = json_object_get(stored, "deny_out"),
    };
}
