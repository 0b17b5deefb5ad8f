#include "tool.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "account.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "copy.h"
#include "files/disk.h"
#include "files/path.h"
#include "jail.h"
#include "kernel_file.h"
#include "run.h"
#include "schemas/guest_paths.h"
#include "seal.h"
#include "stack.h"
#include "unpack.h"

static bool extract(const struct build_task *task, struct error *err)
{
    mkdir(task->output, NEW_FOLDER_MODE);
    bool is_layer = task->kind == TASK_APPLY;
    struct tar_file tar;
    if (!tar_check_digest(task->input, task->content_digest, err) ||
        !tar_open_path(&tar, task->input, err) || !jail_enter(task->output, err) ||
        !unpack_tar(&tar, "/", is_layer, err) || !tar_close(&tar, err)) {
        return false;
    }
    if (is_layer) {
        account_keep_path_at_login();
    }
    jail_leave();
    /* An archive's layers, which come with a digest, may name one file twice. */
    if (text_is_empty(task->content_digest)) {
        unlink(task->input);
    }
    return true;
}

static bool make_folder(const struct build_task *task, char **made, struct error *err)
{
    struct user owner;
    if (!user_of_image(task->owner, &owner, err)) {
        return false;
    }
    *made = account_resolve(&task->command, task->paths.items[0], err);
    return *made != NULL && disk_make_folders(*made, &owner, err);
}

/* A change that runs nothing of the image's. */
static bool edit_root(const struct build_task *task, char **folder, struct error *err)
{
    if (task->kind == TASK_COPY) {
        return copy_files(task, err);
    }
    bool edited = jail_enter(STACK_ROOT, err) &&
                  (task->kind == TASK_FOLDER ? make_folder(task, folder, err)
                                             : account_make(task->command.user, err));
    jail_leave();
    return edited;
}

static bool change_root(const struct build_task *task, char **folder, struct error *err)
{
    if (task->kind == TASK_RUN) {
        return run_step(task, err);
    }
    return stack_mount(task->layers, NULL, task->output, STACK_ROOT, err) &&
           edit_root(task, folder, err) && stack_unmount(STACK_ROOT, err);
}

static bool perform(const struct build_task *task, uint64_t *layer_size, char **folder,
                    struct error *err)
{
    if (task->kind == TASK_PREPARE) {
        return stack_prepare(err);
    }
    if (chdir(BUILD_FOLDER) != 0) {
        return path_error(err, errno, "enter", BUILD_FOLDER);
    }
    switch (task->kind) {
    case TASK_EXTRACT:
    case TASK_APPLY:
        return extract(task, err);
    case TASK_SEAL:
        return seal_layer(task, layer_size, err);
    default:
        return change_root(task, folder, err) && seal_layer(task, layer_size, err);
    }
}

int tool_main(const char *task_path)
{
    struct error err;
    AUTO_BUFFER encoded = {0};
    AUTO_FREE struct build_task *task =
        kernel_file_load(task_path, &encoded, &err)
            ? MESSAGE_DECODE(build_task, buffer_bytes(&encoded), &err)
            : NULL;
    AUTO_FREE char *folder = NULL;
    struct task_result result = {0};
    if (task == NULL || !perform(task, &result.layer_size, &folder, &err)) {
        result.failure = failure_from_error(&err);
    }
    result.folder = folder;
    AUTO_BUFFER answer = {0};
    MESSAGE_ENCODE(task_result, &result, &answer);
    return disk_write(STDOUT_FILENO, buffer_bytes(&answer)) ? EXIT_SUCCESS : EXIT_FAILURE;
}
