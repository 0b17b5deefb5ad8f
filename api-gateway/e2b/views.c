#include "views.h"

#include "cluster/ingress.h"
#include "common/core/clock.h"
#include "common/core/text.h"
#include "e2b.h"
#include "network.h"
#include "ports/access.h"
#include "ports/names.h"
#include "tokens.h"
#include "web/json.h"

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

/* Clients take no null for a time. */
static json_t *view_time(uint64_t unix_ms)
{
    return json_string(clock_format(unix_ms).text);
}

bool e2b_state_is(const struct sandbox_record *sandbox, uint64_t states)
{
    return sandbox_matches(sandbox,
                           &(struct sandbox_filter){.states = states, .hides_moves = true});
}

static json_t *view_identity(const struct sandbox_record *sandbox)
{
    return json_pack("{s:s, s:s, s:s, s:s, s:s}", "sandboxID", sandbox_label(sandbox->id).text,
                     "templateID", sandbox->template_name, "alias", sandbox->template_name,
                     "clientID", "warren", "envdVersion", ENVD_VERSION);
}

static void add_access(json_t *view, struct request *request, const struct sandbox_record *sandbox)
{
    AUTO_FREE char *domain = port_domain(request->http);
    set(view, "domain", json_of_text(domain));
    set(view, "envdAccessToken", json_string(envd_token(sandbox).hex));
}

json_t *e2b_view_connection(struct request *request, const struct sandbox_record *sandbox)
{
    json_t *view = view_identity(sandbox);
    add_access(view, request, sandbox);
    if (!ingress_of(sandbox).is_public) {
        set(view, "trafficAccessToken", json_string(port_token(sandbox).hex));
    }
    return view;
}

/* The native API also takes numbers and booleans, which are spelled out here. */
static json_t *view_metadata(const char *metadata_json)
{
    json_auto_t *stored = json_loads(metadata_json, 0, NULL);
    json_t *view = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(stored, key, value) {
        AUTO_FREE char *spelled = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        set(view, key, spelled == NULL ? json_incref(value) : json_string(spelled));
    }
    return view;
}

json_t *e2b_view_listed(const struct sandbox_record *sandbox)
{
    const struct sandbox_spec *spec = &sandbox->spec;
    uint64_t end = sandbox->expires_at != 0 ? sandbox->expires_at
                                            : sandbox->created_at + spec->deadline.timeout_ms;
    json_t *view = view_identity(sandbox);
    set(view, "startedAt", view_time(sandbox->created_at));
    set(view, "endAt", view_time(end));
    set(view, "cpuCount", json_of_number(spec->vcpus));
    set(view, "memoryMB", json_of_number(spec->memory_mib));
    set(view, "diskSizeMB", json_of_number(spec->disk_mib));
    set(view, "state", json_string(e2b_state_is(sandbox, E2B_PAUSED) ? "paused" : "running"));
    set(view, "metadata", view_metadata(spec->metadata_json));
    set(view, "volumeMounts", json_array());
    return view;
}

json_t *e2b_view_detail(struct request *request, const struct sandbox_record *sandbox)
{
    struct ingress ingress = ingress_of(sandbox);
    const char *mask = text_is_empty(ingress.host_mask) ? NULL : ingress.host_mask;
    json_t *view = e2b_view_listed(sandbox);
    add_access(view, request, sandbox);
    set(view, "network",
        json_pack("{s:b, s:s*, s:o*}", "allowPublicTraffic", ingress.is_public, "maskRequestHost",
                  mask, "denyOut", ingress_old_denials(sandbox)));
    e2b_view_network(view, &sandbox->spec.network);
    set(view, "lifecycle",
        json_pack("{s:s, s:b}", "onTimeout", sandbox->spec.deadline.pause ? "pause" : "kill",
                  "autoResume", ingress.auto_resume));
    if (e2b_state_is(sandbox, E2B_PAUSED)) {
        set(view, "pauseMode",
            json_string(e2b_state_is(sandbox, E2B_DISK_ONLY) ? "filesystem" : "full"));
    }
    return view;
}
