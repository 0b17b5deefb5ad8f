#include "views.h"

#include <inttypes.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "errors.h"
#include "web/json.h"

json_t *view_duration(uint64_t milliseconds)
{
    return json_sprintf("%" PRIu64 "s", (milliseconds + 999) / 1000);
}

static json_t *view_condition(const char *type, const char *status, const char *reason,
                              const char *message)
{
    return json_pack("{s:s, s:s, s:s, s:o}", "condition_type", type, "status", status, "reason",
                     reason, "message", json_of_text_or_null(message));
}

static json_t *view_conditions(const struct sandbox_record *sandbox)
{
    bool is_placed = !text_is_empty(sandbox->node);
    json_t *ready = view_condition("ready", sandbox->state == STATE_RUNNING ? "true" : "false",
                                   sandbox_state_name(sandbox->state), sandbox->end_message);
    json_t *network = view_condition("network_ready", is_placed ? "true" : "unknown",
                                     is_placed ? "placed" : "not_placed", NULL);
    return json_pack("[o, o]", ready, network);
}

static json_t *view_runtime(const struct sandbox_record *sandbox)
{
    json_t *runtime = json_object();
    json_object_set_new(runtime, "vmm", json_of_text_or_null(sandbox->vmm));
    json_object_set_new(runtime, "accelerator", json_of_text_or_null(sandbox->accelerator));
    json_object_set_new(runtime, "security_boundary",
                        json_boolean(text_equal(sandbox->accelerator, "kvm")));
    return runtime;
}

static json_t *view_resources(const struct sandbox_spec *spec)
{
    json_t *resources = json_object();
    json_object_set_new(resources, "vcpu", json_of_number(spec->vcpus));
    json_object_set_new(resources, "memory_mib", json_of_number(spec->memory_mib));
    json_object_set_new(resources, "disk_mib", json_of_number(spec->disk_mib));
    return resources;
}

static json_t *view_idle_action(const struct sandbox_spec *spec)
{
    if (spec->idle.stages.count > 0) {
        return json_string(sandbox_action_name(spec->idle.stages.items[0].action));
    }
    return json_string(spec->deadline.pause ? "pause" : "delete");
}

json_t *view_sandbox(const struct sandbox_record *sandbox)
{
    const struct sandbox_spec *spec = &sandbox->spec;
    bool has_failed = sandbox->state == STATE_FAILED;
    json_t *metadata = json_loads(spec->metadata_json, 0, NULL);
    json_t *view = json_object();
    json_object_set_new(view, "id", json_of_text(sandbox->id));
    json_object_set_new(view, "name", json_of_text_or_null(spec->name));
    json_object_set_new(view, "state", json_string(sandbox_state_name(sandbox->state)));
    json_object_set_new(view, "failure_code",
                        has_failed ? json_string("runtime_failure") : json_null());
    json_object_set_new(view, "failure_message",
                        has_failed ? json_of_text(sandbox->end_message) : json_null());
    json_object_set_new(view, "conditions", view_conditions(sandbox));
    json_object_set_new(view, "template", json_of_text(spec->template_reference));
    json_object_set_new(view, "template_digest", json_of_text_or_null(sandbox->template_digest));
    json_object_set_new(view, "resources", view_resources(spec));
    json_object_set_new(view, "metadata", metadata == NULL ? json_object() : metadata);
    json_object_set_new(view, "node", json_of_text_or_null(sandbox->node));
    json_object_set_new(view, "runtime", view_runtime(sandbox));
    json_object_set_new(view, "job_id", json_of_text_or_null(spec->job_id));
    json_object_set_new(view, "from_pool", json_boolean(sandbox->from_pool));
    json_object_set_new(view, "expires_at", json_of_time(sandbox->expires_at));
    json_object_set_new(view, "idle_timeout",
                        spec->deadline.fixed ? json_null()
                                             : view_duration(spec->deadline.timeout_ms));
    json_object_set_new(view, "idle_action", view_idle_action(spec));
    json_object_set_new(view, "parent_id", json_of_text_or_null(sandbox->parent_id));
    json_object_set_new(view, "durable", json_boolean(sandbox->durable));
    json_object_set_new(view, "created_at", json_of_time(sandbox->created_at));
    json_object_set_new(view, "updated_at", json_of_time(sandbox->updated_at));
    return view;
}

json_t *view_snapshot(const struct snapshot_record *snapshot)
{
    const struct snapshot_description *description = &snapshot->description;
    const struct sandbox_spec sizes = {
        .vcpus = description->shape.vcpus,
        .memory_mib = description->shape.memory_mib,
        .disk_mib = description->disk_mib,
    };
    json_t *view =
        json_pack("{s:s, s:n, s:n}", "state", "ready", "retention_tier", "failure_reason");
    json_object_set_new(view, "id", json_of_text(description->id));
    json_object_set_new(view, "name", json_of_text_or_null(snapshot->name));
    json_object_set_new(view, "label", json_of_text_or_null(snapshot->name));
    json_object_set_new(view, "sandbox_id", json_of_text(snapshot->sandbox_id));
    json_object_set_new(view, "snapshot_type",
                        json_string(description->disk_only ? "disk" : "full"));
    json_object_set_new(view, "durable", json_boolean(snapshot->durable));
    json_object_set_new(view, "size_bytes",
                        json_of_number(description->memory_bytes + description->disk_bytes));
    json_object_set_new(view, "resources", view_resources(&sizes));
    json_object_set_new(view, "template", json_of_text(snapshot->template_name));
    json_object_set_new(view, "template_digest", json_of_text(description->shape.template_digest));
    json_object_set_new(view, "created_at", json_of_time(description->created_at));
    return view;
}

static json_t *view_kind(const struct operation_record *operation)
{
    return json_sprintf("%s_sandbox", sandbox_action_name(operation->action));
}

static json_t *view_terminal_error(const struct operation_record *operation)
{
    const struct failure *failure = &operation->failure;
    json_t *error = json_object();
    json_object_set_new(error, "operation_id", json_of_text(operation->id));
    json_object_set_new(error, "kind", view_kind(operation));
    json_object_set_new(error, "message", json_of_text(failure->message));
    if (failure->code == ERR_NOT_RUNNING) {
        json_object_set_new(error, "reason", json_string("sandbox_not_running"));
        json_object_set_new(error, "state", json_of_text(failure->detail));
        AUTO_FREE char *hint = native_wake_hint(operation->sandbox_id, failure->detail);
        if (hint != NULL) {
            json_object_set_new(error, "wake", json_of_text(hint));
        }
    } else if (!text_is_empty(failure->detail)) {
        json_object_set_new(error, "reason", json_of_text(failure->detail));
    }
    return error;
}

static json_t *view_fork_result(const struct fork_child_list *children)
{
    json_t *results = json_array();
    for (size_t i = 0; i < children->count; i++) {
        const struct fork_child *child = &children->items[i];
        struct error err;
        json_array_append_new(results,
                              failure_check(&child->failure, &err)
                                  ? json_pack("{s:s}", "sandbox_id", child->sandbox_id)
                                  : json_pack("{s:o}", "error", native_error_json(&err, NULL)));
    }
    return json_pack("{s:s, s:o}", "type", "fork", "results", results);
}

static json_t *view_result(const struct operation_record *operation)
{
    if (operation->action == ACTION_FORK) {
        return view_fork_result(&operation->options.children);
    }
    bool names_action = operation->action != ACTION_CREATE && operation->action != ACTION_UPDATE;
    json_t *result = json_object();
    json_object_set_new(result, "type", json_string("sandbox"));
    json_object_set_new(result, "sandbox_id", json_of_text(operation->sandbox_id));
    json_object_set_new(result, "state", json_string(sandbox_state_name(operation->sandbox_state)));
    json_object_set_new(result, "action",
                        names_action ? json_string(sandbox_action_name(operation->action))
                                     : json_null());
    json_object_set_new(result, "controller_response",
                        operation->already_done ? json_pack("{s:b}", "already_completed", true)
                                                : json_null());
    if (operation->action == ACTION_SNAPSHOT || operation->action == ACTION_CHECKPOINT) {
        json_object_set_new(result, "snapshot_id", json_of_text(operation->snapshot_id));
    }
    return result;
}

json_t *view_operation(const struct operation_record *operation)
{
    bool has_failed = operation->state == OPERATION_FAILED;
    uint64_t updated_at = operation->completed_at != 0 ? operation->completed_at
                          : operation->started_at != 0 ? operation->started_at
                                                       : operation->created_at;
    json_t *view = json_object();
    json_object_set_new(view, "id", json_of_text(operation->id));
    json_object_set_new(view, "kind", view_kind(operation));
    json_object_set_new(view, "state", json_string(operation_state_name(operation->state)));
    json_object_set_new(view, "target_type", json_string("sandbox"));
    json_object_set_new(view, "target_id", json_of_text(operation->sandbox_id));
    json_object_set_new(view, "progress_message", json_null());
    json_object_set_new(view, "terminal_error_code",
                        has_failed ? json_string(error_kind_of(operation->failure.code)->api_code)
                                   : json_null());
    json_object_set_new(view, "terminal_error",
                        has_failed ? view_terminal_error(operation) : json_null());
    json_object_set_new(view, "result",
                        operation->state == OPERATION_SUCCEEDED ? view_result(operation)
                                                                : json_null());
    json_object_set_new(view, "created_at", json_of_time(operation->created_at));
    json_object_set_new(view, "started_at", json_of_time(operation->started_at));
    json_object_set_new(view, "completed_at", json_of_time(operation->completed_at));
    json_object_set_new(view, "updated_at", json_of_time(updated_at));
    return view;
}

void view_add_exit(json_t *object, const char *status_key, const struct process_exit *exit)
{
    json_object_set_new(object, "exit_code", json_of_number(exit->exit_code));
    json_object_set_new(object, status_key, json_string(exit_status_name(exit->status)));
    if (exit->signal != 0) {
        json_object_set_new(object, "signal", json_of_number(exit->signal));
    }
    if (exit->out_of_memory) {
        json_object_set_new(object, "out_of_memory", json_true());
    }
}

json_t *view_process(const struct process_info *process)
{
    const struct command *command = &process->command;
    json_t *argv = json_array();
    for (size_t i = 0; i < command->argv.count; i++) {
        json_array_append_new(argv, json_of_text(command->argv.items[i]));
    }
    bool has_exited = process->exit.status != 0;
    json_t *view = json_object();
    json_object_set_new(view, "process_id", json_of_text(process->id));
    json_object_set_new(view, "pid", json_of_number(process->pid));
    json_object_set_new(view, "command", argv);
    json_object_set_new(view, "cwd", json_of_text_or_null(command->cwd));
    json_object_set_new(view, "user", json_of_text_or_null(command->user));
    json_object_set_new(view, "tag", json_of_text_or_null(command->tag));
    json_object_set_new(view, "state", json_string(has_exited ? "exited" : "running"));
    json_object_set_new(view, "started_at", json_of_time(process->started_at));
    if (has_exited) {
        view_add_exit(view, "exit_status", &process->exit);
        json_object_set_new(view, "ended_at", json_of_time(process->exit.ended_at));
    }
    return view;
}
