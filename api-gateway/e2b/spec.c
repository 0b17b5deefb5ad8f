#include "spec.h"

#include <string.h>
#include <sys/param.h>

#include "cluster/ingress.h"
#include "cluster/rules.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "network.h"
#include "ports/names.h"
#include "web/fields.h"

static const struct {
    const char *field;
    const char *why;
} lacking[] = {
    {"volumeMounts", "there are no volumes yet"},
    {"iam", "Warren has no workload identities: store a token as a secret"},
    {"network.httpsPorts", "the proxy speaks only plain HTTP to a sandbox's ports"},
};

static const char *const network_fields[] = {
    "allowPublicTraffic", "maskRequestHost", "denyOut",    "allowOut", "rules",
    "dnsServers",         "egressProxy",     "httpsPorts", NULL,
};

static bool refuse(struct error *err, const char *what, const char *why)
{
    return error_set(err, ERR_UNSUPPORTED, "%s is not supported: %s", what, why);
}

static bool asks_for_nothing(const json_t *value)
{
    return value == NULL || (json_is_array(value) && json_array_size(value) == 0) ||
           (json_is_object(value) && json_object_size(value) == 0);
}

static bool check_features(const json_t *body, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(lacking); i++) {
        if (!asks_for_nothing(field_get(body, lacking[i].field))) {
            return refuse(err, lacking[i].field, lacking[i].why);
        }
    }
    /* Even an empty one has the client start a gateway that the guest lacks. */
    return field_get(body, "mcp") == NULL || refuse(err, "mcp", "there is no MCP gateway template");
}

static bool read_host_mask(const json_t *body, struct ingress *ingress, struct error *err)
{
    static const char field[] = "network.maskRequestHost";
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-:[]${}";
    const char *mask = "";
    if (!field_text(body, field, &mask, err)) {
        return false;
    }
    text_store(ingress->host_mask, sizeof(ingress->host_mask), mask);
    return (strlen(mask) <= LABEL_MAX && mask[strspn(mask, allowed)] == '\0') ||
           error_invalid(err, field, "%s must be a host, such as localhost:${PORT}", field);
}

static bool read_options(struct request *request, struct sandbox_spec *spec, struct error *err)
{
    const json_t *body = request->json;
    struct ingress ingress = {.is_public = true};
    if (!field_only(body, "network", network_fields, err) ||
        !e2b_read_network(request, &spec->network, err) ||
        !field_bool(body, "network.allowPublicTraffic", &ingress.is_public, err) ||
        !read_host_mask(body, &ingress, err) ||
        !field_bool(body, "autoResume.enabled", &ingress.auto_resume, err)) {
        return false;
    }
    spec->ingress_json = request_keep(request, ingress_text(&ingress));
    return true;
}

bool e2b_read_timeout(const json_t *body, const char *field, uint64_t *timeout_ms,
                      struct error *err)
{
    uint64_t seconds = 0;
    if (!field_number(body, field, 0, DEADLINE_SECONDS_MAX, &seconds, err)) {
        return false;
    }
    if (field_get(body, field) != NULL) {
        *timeout_ms = MAX(seconds * 1000, 1); /* to the broker, 0 means that none was given */
    }
    return true;
}

bool e2b_read_disk_only(const json_t *body, const char *field, bool *disk_only, struct error *err)
{
    bool keeps_memory = true;
    bool is_read = field_bool(body, field, &keeps_memory, err);
    *disk_only = !keeps_memory;
    return is_read;
}

const char *e2b_without_team(const struct request *request, const char *reference)
{
    const char *name = text_after(text_after(reference, request->tenant), "/");
    return name != NULL ? name : reference;
}

static bool read_auto_pause(const json_t *body, struct sandbox_spec *spec, struct error *err)
{
    static const struct idle_stage suspend = {.action = ACTION_SUSPEND};
    static const struct idle_stage stop = {.action = ACTION_STOP};
    bool disk_only = false;
    if (!field_bool(body, "autoPause", &spec->deadline.pause, err) ||
        !e2b_read_disk_only(body, "autoPauseMemory", &disk_only, err)) {
        return false;
    }
    if (disk_only &&
        (!spec->deadline.pause || json_is_true(field_get(body, "autoResume.enabled")))) {
        return error_invalid(err, "autoPauseMemory",
                             "autoPauseMemory: false needs autoPause, and excludes autoResume");
    }
    if (spec->deadline.pause) {
        spec->idle.stages = (struct idle_stage_list){disk_only ? &stop : &suspend, 1};
    }
    return true;
}

static bool read_template(struct request *request, struct sandbox_spec *spec, struct error *err)
{
    if (!field_require(request->json, "templateID", err) ||
        !field_text(request->json, "templateID", &spec->template_reference, err)) {
        return false;
    }
    spec->template_reference = e2b_without_team(request, spec->template_reference);
    return true;
}

bool e2b_read_spec(struct request *request, struct sandbox_spec *spec, struct error *err)
{
    const json_t *body = request->json;
    spec->secret = request_keep(request, text_copy(digest_random().hex));
    spec->deadline.fixed = true;
    spec->deadline.spare_paused = true;
    return check_features(body, err) && read_template(request, spec, err) &&
           e2b_read_timeout(body, "timeout", &spec->deadline.timeout_ms, err) &&
           read_auto_pause(body, spec, err) &&
           field_variables(request, body, "envVars", &spec->env, err) &&
           field_object_text(request, body, "metadata", &spec->metadata_json, err) &&
           read_options(request, spec, err) && rules_check_spec(spec, err);
}

void e2b_add_variables(struct request *request, const char *sandbox_id, struct sandbox_spec *spec)
{
    const struct variable ours[] = {
        {"E2B_SANDBOX", "true"},
        {"E2B_SANDBOX_ID", request_keep(request, text_copy(sandbox_label(sandbox_id).text))},
        {"E2B_TEMPLATE_ID", spec->template_reference},
    };
    size_t count = COUNT_OF(ours) + spec->env.count;
    struct variable *all = request_keep(request, NEW_ARRAY(struct variable, count));
    for (size_t i = 0; i < count; i++) {
        all[i] = i < COUNT_OF(ours) ? ours[i] : spec->env.items[i - COUNT_OF(ours)];
    }
    spec->env = (struct variable_list){.items = all, .count = count};
}
