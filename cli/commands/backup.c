/* `warren backup` and `warren restore`. */
#include <unistd.h>

#include "backup/backup.h"
#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "terminal/report.h"
#include "up/paths.h"

#define DATA_DIR_FLAG                                                                   \
    {                                                                                   \
        "data-dir", 0, "DIR",                                                           \
            "The data directory (default: that of `warren up`, or " SYSTEM_DATA_DIR ")" \
    }

/* With both kinds of cluster on one host, a guess could restore over the wrong one. */
static char *find_data_dir(const struct arguments *arguments, struct error *err)
{
    const char *given = flag_value(arguments, "data-dir");
    if (given == NULL) {
        given = getenv("WARREN_DATA_DIR");
    }
    AUTO_FREE char *path = path_of_setting(given, ".local/share/warren", err);
    if (path == NULL) {
        return NULL;
    }
    if (text_is_empty(given) && access(SYSTEM_DATA_DIR, W_OK) == 0) {
        if (access(path, F_OK) == 0) {
            error_set(err, ERR_INVALID, "give --data-dir: there are both %s and " SYSTEM_DATA_DIR,
                      path);
            return NULL;
        }
        return text_copy(SYSTEM_DATA_DIR);
    }
    char *plain = realpath(path, NULL);
    AUTO_FREE char *system = realpath(SYSTEM_DATA_DIR, NULL);
    bool is_system = plain != NULL && text_equal(plain, system);
    free(plain);
    return is_system ? text_copy(SYSTEM_DATA_DIR) : TAKE(path);
}

static int back_up(const struct arguments *arguments)
{
    const char *backup = arguments->operands[0];
    struct error err;
    AUTO_FREE char *data_dir = find_data_dir(arguments, &err);
    if (data_dir == NULL ||
        !backup_make(data_dir, backup, !flag_given(arguments, "no-blobs"), &err)) {
        return report_failure(&err);
    }
    json_auto_t *result = json_pack("{ss, ss}", "backup", backup, "data_dir", data_dir);
    report_result(result, backup);
    return 0;
}

static int restore(const struct arguments *arguments)
{
    const char *backup = arguments->operands[0];
    struct error err;
    AUTO_FREE char *data_dir = find_data_dir(arguments, &err);
    AUTO_FREE char *set_aside = NULL;
    bool restored =
        data_dir != NULL &&
        backup_restore(data_dir, backup, flag_given(arguments, "replace"), &set_aside, &err);
    if (set_aside != NULL) {
        report_note("what was there before is now in %s", set_aside);
    }
    if (!restored) {
        return report_failure(&err);
    }
    AUTO_FREE char *settings = text_format("%s/" BACKUP_SETTINGS, backup);
    if (access(settings, F_OK) == 0) {
        report_note(SYSTEM_SETTINGS_DIR " was left as it is; its backup is in %s", settings);
    }
    json_auto_t *result = json_pack("{ss, ss?}", "data_dir", data_dir, "replaced", set_aside);
    report_result(result, data_dir);
    return 0;
}

static const struct flag backup_flags[] = {
    DATA_DIR_FLAG,
    {"no-blobs", 0, NULL, "Leave out the blob store, as when it is in S3"},
    {0},
};

static const struct flag restore_flags[] = {
    DATA_DIR_FLAG,
    {"replace", 0, NULL, "If it is in use, move its Redis, blobs and keys aside"},
    {0},
};

const struct command_definition backup_command = {
    .name = "backup",
    .operands = "FOLDER",
    .summary = "Copy this host's Redis, blob store and keys, while Warren runs",
    .details = "It holds snapshots and suspended sandboxes that are durable, but no running one.\n"
               "It also holds every key, so keep it as safe as the host itself.",
    .syntax = {{backup_flags}},
    .operands_min = 1,
    .operands_max = 1,
    .is_offline = true,
    .run = back_up,
};

const struct command_definition restore_command = {
    .name = "restore",
    .operands = "FOLDER",
    .summary = "Put a backup in place, while Warren is stopped",
    .details = "It checks every file before it changes anything, and deletes nothing.",
    .syntax = {{restore_flags}},
    .operands_min = 1,
    .operands_max = 1,
    .is_offline = true,
    .run = restore,
};
