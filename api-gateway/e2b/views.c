#include "views.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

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

/* ---- Sandboxes ---- */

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

/* ---- Files ---- */

static json_t *view_name_and_path(const struct file_entry *entry)
{
    json_t *view = json_pack("{s:o, s:o}", "name", json_of_file_name(entry->path), "path",
                             json_of_text(entry->path));
    if (entry->metadata.count > 0) {
        set(view, "metadata", json_of_variables(&entry->metadata));
    }
    return view;
}

static json_t *view_permissions(char kind, uint64_t mode)
{
    char text[] = "-rwxrwxrwx";
    text[0] = kind;
    for (size_t i = 1; text[i] != '\0'; i++) {
        if ((mode & (S_IRUSR >> (i - 1))) == 0) {
            text[i] = '-';
        }
    }
    return json_string(text);
}

/* A link has the type and mode of its target, if it has one. Clients drop an entry without a type,
 * so devices, pipes and sockets count as files. */
static void add_type_and_mode(json_t *view, const struct file_entry *entry)
{
    bool has_target = entry->type == FILE_SYMLINK && entry->target_type != 0;
    uint64_t type = has_target ? entry->target_type : entry->type;
    uint64_t mode = (has_target ? entry->target_mode : entry->mode) & ACCESSPERMS;
    set(view, "mode", json_of_number(mode));
    if (type == FILE_FOLDER) {
        set(view, "type", json_string("FILE_TYPE_DIRECTORY"));
        set(view, "permissions", view_permissions('d', mode));
    } else if (type == FILE_SYMLINK) {
        set(view, "type", json_string("FILE_TYPE_SYMLINK"));
        set(view, "permissions", view_permissions('L', mode));
    } else {
        set(view, "type", json_string("FILE_TYPE_FILE"));
        set(view, "permissions", view_permissions('-', mode));
    }
}

json_t *envd_view_entry(const struct file_entry *entry)
{
    json_t *view = view_name_and_path(entry);
    add_type_and_mode(view, entry);
    set(view, "size", json_sprintf("%" PRIu64, MIN(entry->size, INT64_MAX)));
    set(view, "owner", json_of_text(entry->owner));
    set(view, "group", json_of_text(entry->group));
    set(view, "modifiedTime", view_time(entry->modified_at));
    if (entry->type == FILE_SYMLINK) {
        set(view, "isSymlink", json_true());
        set(view, "symlinkTarget", json_of_text(entry->target_path));
    }
    return view;
}

json_t *envd_view_written(const struct file_entry *entry)
{
    json_t *view = view_name_and_path(entry);
    set(view, "type", json_string("file"));
    return view;
}

json_t *envd_view_event(const struct file_event *event)
{
    static const char *const types[] = {
        [FILE_CREATED] = "EVENT_TYPE_CREATE", [FILE_MODIFIED] = "EVENT_TYPE_WRITE",
        [FILE_REMOVED] = "EVENT_TYPE_REMOVE", [FILE_RENAMED] = "EVENT_TYPE_RENAME",
        [FILE_CHMOD] = "EVENT_TYPE_CHMOD",
    };
    if (event->change >= COUNT_OF(types) || types[event->change] == NULL) {
        return NULL;
    }
    return json_pack("{s:o, s:s, s:o*}", "name", json_of_text(event->name), "type",
                     types[event->change], "entry",
                     event->entry.type != 0 ? envd_view_entry(&event->entry) : NULL);
}

/* ---- Processes ---- */

json_t *envd_view_process(const struct process_info *process)
{
    const struct command *command = &process->command;
    json_t *arguments = json_array();
    for (size_t i = 1; i < command->argv.count; i++) {
        json_array_append_new(arguments, json_of_text(command->argv.items[i]));
    }
    return json_pack(
        "{s:o, s:o*, s:{s:o, s:o, s:o, s:o}}", "pid", json_of_number(process->pid), "tag",
        text_is_empty(command->tag) ? NULL : json_of_text(command->tag), "config", "cmd",
        json_of_text(command->argv.count > 0 ? command->argv.items[0] : ""), "args", arguments,
        "envs", json_of_variables(&command->env), "cwd", json_of_text(command->cwd));
}

/* In the words of Go's library, which envd passes on. */
static char *describe_signal(uint64_t signal)
{
    const char *description = signal < NSIG ? sigdescr_np((int)signal) : NULL;
    if (description == NULL) {
        return text_format("signal: signal %" PRIu64, signal);
    }
    return text_format("signal: %c%s", tolower((unsigned char)description[0]), description + 1);
}

json_t *envd_view_exit(const struct process_exit *exit)
{
    bool exited = exit->status == EXIT_EXITED;
    int code = exited ? (int)(exit->exit_code & UCHAR_MAX) : -1;
    AUTO_FREE char *status = exited ? text_format("exit status %d", code)
                                    : describe_signal(exit->signal != 0 ? exit->signal : SIGKILL);
    json_t *view =
        json_pack("{s:i, s:b, s:s}", "exitCode", code, "exited", exited, "status", status);
    if (code != 0) {
        const char *cause = exit->status == EXIT_TIMED_OUT ? " (timed out)" : "";
        set(view, "error",
            json_sprintf("%s%s", status, exit->out_of_memory ? " (out of memory)" : cause));
    }
    return view;
}
