#include "envd_views.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "web/json.h"

/* ---- Files ---- */

static json_t *view_name_and_path(const struct file_entry *entry)
{
    json_t *view = json_pack("{s:o, s:o}", "name", json_of_file_name(entry->path), "path",
                             json_of_text(entry->path));
    if (entry->metadata.count > 0) {
        json_object_set_new(view, "metadata", json_of_variables(&entry->metadata));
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
    json_object_set_new(view, "mode", json_of_number(mode));
    if (type == FILE_FOLDER) {
        json_object_set_new(view, "type", json_string("FILE_TYPE_DIRECTORY"));
        json_object_set_new(view, "permissions", view_permissions('d', mode));
    } else if (type == FILE_SYMLINK) {
        json_object_set_new(view, "type", json_string("FILE_TYPE_SYMLINK"));
        json_object_set_new(view, "permissions", view_permissions('L', mode));
    } else {
        json_object_set_new(view, "type", json_string("FILE_TYPE_FILE"));
        json_object_set_new(view, "permissions", view_permissions('-', mode));
    }
}

json_t *envd_view_entry(const struct file_entry *entry)
{
    json_t *view = view_name_and_path(entry);
    add_type_and_mode(view, entry);
    json_object_set_new(view, "size", json_sprintf("%" PRIu64, MIN(entry->size, INT64_MAX)));
    json_object_set_new(view, "owner", json_of_text(entry->owner));
    json_object_set_new(view, "group", json_of_text(entry->group));
    json_object_set_new(view, "modifiedTime", json_string(clock_format(entry->modified_at).text));
    if (entry->type == FILE_SYMLINK) {
        json_object_set_new(view, "isSymlink", json_true());
        json_object_set_new(view, "symlinkTarget", json_of_text(entry->target_path));
    }
    return view;
}

json_t *envd_view_written(const struct file_entry *entry)
{
    json_t *view = view_name_and_path(entry);
    json_object_set_new(view, "type", json_string("file"));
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
        json_object_set_new(
            view, "error",
            json_sprintf("%s%s", status, exit->out_of_memory ? " (out of memory)" : cause));
    }
    return view;
}
