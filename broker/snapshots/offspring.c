#include "offspring.h"

#include "catalog.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "driver.h"
#include "network/admission.h"

enum {
    VARIABLES_MAX = ENV_COUNT_MAX + 16,
};

static const struct variable *find_variable(struct variable_list list, const char *name)
{
    for (size_t i = 0; i < list.count; i++) {
        if (text_equal(list.items[i].name, name)) {
            return &list.items[i];
        }
    }
    return NULL;
}

/* ---- From a listed snapshot ---- */

static bool check_size(uint64_t asked, uint64_t fixed, struct error *err)
{
    return asked == 0 || asked == fixed ||
           error_invalid(err, "resources",
                         "a sandbox from a snapshot has the snapshot's resources");
}

/* Unless the create has a policy of its own, it is the snapshot's, under that one's ceilings too.
 */
static struct sandbox_network *network_for(const struct sandbox_network *wish,
                                           const struct snapshot_record *snapshot,
                                           struct error *err)
{
    if (!wish->is_default) {
        return MESSAGE_COPY(sandbox_network, wish);
    }
    struct sandbox_network heir = snapshot->network;
    heir.key_ids = wish->key_ids;
    if (wish->profile_changes.count > 0) {
        heir.standing_profiles = wish->standing_profiles;
    }
    return network_inherit(&heir, &snapshot->network, err);
}

static struct sandbox *create_from(const char *id, const char *tenant, struct sandbox_spec spec,
                                   const struct snapshot_record *snapshot, struct error *err)
{
    const struct snapshot_description *description = &snapshot->description;
    if (!check_size(spec.vcpus, description->shape.vcpus, err) ||
        !check_size(spec.memory_mib, description->shape.memory_mib, err) ||
        !check_size(spec.disk_mib, description->disk_mib, err)) {
        return NULL;
    }
    AUTO_FREE struct variable *env =
        NEW_ARRAY(struct variable, snapshot->env.count + spec.env.count);
    size_t count = 0;
    for (size_t i = 0; i < snapshot->env.count; i++) {
        if (find_variable(spec.env, snapshot->env.items[i].name) == NULL) {
            env[count++] = snapshot->env.items[i];
        }
    }
    for (size_t i = 0; i < spec.env.count; i++) {
        env[count++] = spec.env.items[i];
    }
    if (count > VARIABLES_MAX) {
        error_invalid(err, "env", "with the snapshot's, env has over %d variables", ENV_COUNT_MAX);
        return NULL;
    }
    spec.env = (struct variable_list){env, count};
    AUTO_FREE struct sandbox_network *network = network_for(&spec.network, snapshot, err);
    if (network == NULL) {
        return NULL;
    }
    spec.network = *network;
    return sandbox_create_from(id, tenant, &spec, snapshot, err);
}

struct sandbox *offspring_create(const char *id, const char *tenant,
                                 const struct sandbox_spec *spec, struct error *err)
{
    struct template_choice choice;
    const struct snapshot *snapshot = NULL;
    /* A job keeps the template that it was submitted with, whatever has that name now. */
    if (text_is_empty(spec->job_id) && template_parse(spec->template_reference, &choice, err) &&
        text_is_empty(choice.digest_prefix)) {
        snapshot = snapshot_find_listed(tenant, choice.name, err);
    }
    return snapshot == NULL ? sandbox_create(id, tenant, spec, err)
                            : create_from(id, tenant, *spec, snapshot->record, err);
}

/* ---- Forks ---- */

static void note_failure(struct operation *fork, const char *child_id, const struct error *err)
{
    struct operation_record record = *fork->record;
    struct fork_child children[FORK_COUNT_MAX];
    for (size_t i = 0; i < record.options.children.count; i++) {
        children[i] = record.options.children.items[i];
        if (text_equal(children[i].sandbox_id, child_id)) {
            children[i].failure = failure_from_error(err);
        }
    }
    record.options.children.items = children;
    operation_edit(fork, &record);
}

static bool create_child(const struct sandbox_record *parent, const struct fork_child *wish,
                         const struct action_options *options,
                         const struct snapshot_record *snapshot, struct error *err)
{
    struct sandbox_spec spec = parent->spec;
    struct variable env[VARIABLES_MAX];
    for (size_t i = 0; i < spec.env.count; i++) {
        const struct variable *own = find_variable(wish->env, spec.env.items[i].name);
        env[i] = own != NULL ? *own : spec.env.items[i];
    }
    struct digest secret = digest_random();
    spec.env.items = env;
    spec.secret = secret.hex;
    spec.name = wish->name;
    if (options->child_timeout_ms != 0) {
        spec.deadline.timeout_ms = options->child_timeout_ms;
    }
    spec.network.key_ids = options->network.key_ids;
    AUTO_FREE struct sandbox_network *network =
        network_inherit(&spec.network, &parent->spec.network, err);
    if (network == NULL) {
        return false;
    }
    spec.network = *network;
    struct sandbox *child =
        sandbox_create_from(wish->sandbox_id, parent->tenant, &spec, snapshot, err);
    if (child == NULL) {
        return false;
    }
    struct sandbox_record record = *child->record;
    record.parent_id = parent->id;
    sandbox_edit(child, &record);
    operation_queue(child, &(struct operation_record){.action = ACTION_CREATE});
    driver_advance_in(child, 0);
    return true;
}

void offspring_fork(const struct sandbox *parent, struct operation *fork,
                    const struct snapshot_record *snapshot)
{
    fork->record->has_forked = true;
    operation_begin(fork);
    for (size_t i = 0; i < fork->record->options.children.count; i++) {
        const struct action_options *options = &fork->record->options;
        const struct fork_child *child = &options->children.items[i];
        struct error err;
        if (!create_child(parent->record, child, options, snapshot, &err)) {
            note_failure(fork, child->sandbox_id, &err);
        }
    }
}

void offspring_note_birth(const struct sandbox *sandbox, const struct error *err)
{
    struct sandbox *parent = sandbox_find(sandbox->record->parent_id);
    struct operation *fork = parent == NULL ? NULL : TAILQ_FIRST(&parent->operations);
    if (fork != NULL && fork->record->has_forked) {
        if (err != NULL) {
            note_failure(fork, sandbox->record->id, err);
        }
        driver_advance_in(parent, 0);
    }
}

bool offspring_are_pending(const struct operation_record *fork)
{
    for (size_t i = 0; i < fork->options.children.count; i++) {
        const struct fork_child *wish = &fork->options.children.items[i];
        const struct sandbox *child = sandbox_find(wish->sandbox_id);
        if (wish->failure.code == 0 && child != NULL && child->record->state == STATE_CREATING) {
            return true;
        }
    }
    return false;
}

bool offspring_check_any(const struct operation_record *fork, struct error *err)
{
    const struct fork_child_list *children = &fork->options.children;
    for (size_t i = children->count; i > 0; i--) {
        if (failure_check(&children->items[i - 1].failure, err)) {
            return true;
        }
    }
    return children->count == 0;
}
