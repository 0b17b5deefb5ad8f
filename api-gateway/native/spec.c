#include "spec.h"

#include <ctype.h>
#include <string.h>

#include "cluster/rules.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "idle.h"
#include "network/document.h"
#include "web/fields.h"

static bool refuse_feature(struct error *err, const char *field, const char *why)
{
    error_set(err, ERR_UNSUPPORTED, "%s is not supported: %s", field, why);
    return error_detail(err, field);
}

static bool refuse_items(const json_t *body, const char *field, const char *why, struct error *err)
{
    json_t *items = NULL;
    return field_array(body, field, &items, err) &&
           (json_array_size(items) == 0 || refuse_feature(err, field, why));
}

/* Only a preference: the sandbox's `runtime` says what really runs it. */
static bool read_runtime(const json_t *body, struct sandbox_spec *spec, struct error *err)
{
    static const char *const known[] = {
        "firecracker", "fc", "qemu", "cloud-hypervisor", "ch", "gvisor", "gv", NULL,
    };
    const char *runtime = NULL;
    if (!field_text(body, "runtime", &runtime, err)) {
        return false;
    }
    spec->preferred_vmm = text_equal(runtime, "fc") ? "firecracker" : runtime;
    return runtime == NULL || text_is_one_of(runtime, known) ||
           error_invalid(err, "runtime", "there is no runtime '%.64s'", runtime);
}

bool native_read_timeout(const json_t *body, const char *field, uint64_t *timeout_ms,
                         struct error *err)
{
    return field_duration(body, field, timeout_ms, err) &&
           rules_check_deadline(*timeout_ms, field, err) &&
           (*timeout_ms % 1000 == 0 ||
            error_invalid(err, field, "%s must be a whole number of seconds", field));
}

bool native_read_spec(struct request *request, const json_t *body, struct sandbox_spec *spec,
                      struct error *err)
{
    struct digest secret = digest_random();
    spec->secret = request_keep(request, text_copy(secret.hex));
    return field_text(body, "template", &spec->template_reference, err) &&
           field_text(body, "name", &spec->name, err) &&
           field_number(body, "resources.vcpu", 1, VCPUS_MAX, &spec->vcpus, err) &&
           field_number(body, "resources.memory_mib", MEMORY_MIB_MIN, MEMORY_MIB_MAX,
                        &spec->memory_mib, err) &&
           field_number(body, "resources.disk_mib", 1, DISK_MIB_MAX, &spec->disk_mib, err) &&
           field_variables(request, body, "env", &spec->env, err) &&
           field_variables(request, body, "node_labels", &spec->node_labels, err) &&
           field_object_text(request, body, "metadata", &spec->metadata_json, err) &&
           native_read_idle(request, body, &spec->deadline, &spec->idle, err) &&
           read_runtime(body, spec, err) &&
           document_read_create(request, body, &spec->network, err) &&
           refuse_items(body, "volume_mounts", "there are no volumes", err) &&
           rules_check_spec(spec, err);
}

bool native_read_patch(struct request *request, const json_t *body, struct operate_request *order,
                       struct error *err)
{
    if (field_get(body, "resources") != NULL) {
        return refuse_feature(err, "resources", "a sandbox keeps the sizes that it was made with");
    }
    struct action_options *options = &order->options;
    return field_object_text(request, body, "metadata", &options->metadata_json, err) &&
           rules_check_metadata(options->metadata_json, err) &&
           document_read_change(request, body, &options->network, err) &&
           native_read_idle_change(request, body, &order->deadline.rule, &options->idle, err);
}
