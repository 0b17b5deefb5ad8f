/* The command is the first process of namespaces of its own, so its mounts and its background
 * processes end with it. */
#include "run.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "account.h"
#include "boot/mounts.h"
#include "common/core/memory.h"
#include "files/disk.h"
#include "files/path.h"
#include "jail.h"
#include "process/environment.h"
#include "process/shell.h"
#include "scaffold.h"
#include "stack.h"

/* A mount point is found inside the jail, where a link in the image can do no harm. */
static bool lend(int tree, const char *target, struct error *err)
{
    return move_mount(tree, "", AT_FDCWD, target,
                      MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) == 0 ||
           path_error(err, errno, "mount", target);
}

static int borrow(const char *path)
{
    return open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
}

static bool enter_root(struct error *err)
{
    AUTO_CLOSE int devices = borrow("/dev");
    AUTO_CLOSE int kernel = borrow("/sys");
    AUTO_CLOSE int system = borrow(SYSTEM_FOLDER);
    if (chdir(STACK_ROOT) != 0 || mount(".", "/", NULL, MS_MOVE, NULL) != 0 || chroot(".") != 0) {
        return error_system(err, errno, "cannot enter the image");
    }
    return lend(devices, "/dev", err) && lend(kernel, "/sys", err) &&
           mounts_add(&(struct mount_point){"proc", "/proc", "proc", 0, NULL}, err) &&
           (access("/bin/sh", X_OK) == 0 || lend(system, SYSTEM_FOLDER, err));
}

/* Returns only if it fails. */
static bool execute(const struct command *given, struct error *err)
{
    struct user user;
    if (!enter_root(err) || !user_of_image(given->user, &user, err)) {
        return false;
    }
    AUTO_FREE char *folder = account_resolve(given, "", err);
    AUTO_FREE struct command *command = shell_substitute(given);
    AUTO_FREE char **environment = environment_build(&user, &(struct variable_list){0}, given, err);
    if (folder == NULL || environment == NULL || !disk_make_folders(folder, &user, err)) {
        return false;
    }
    /* Without owning its pipe, a user could not open /dev/stdout. */
    if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0 || fchown(STDOUT_FILENO, user.uid, user.gid) != 0 ||
        chdir(folder) != 0 || setgroups(user.group_count, user.groups) != 0 ||
        setgid(user.gid) != 0 || setuid(user.uid) != 0) {
        return path_error(err, errno, "start in", folder);
    }
    environ = environment;
    execvp(command->argv.items[0], (char *const *)command->argv.items);
    return path_error(err, errno, "run", command->argv.items[0]);
}

static bool run_in_root(const struct command *command, struct error *err)
{
    struct error *childs_failure =
        mmap(NULL, sizeof(*err), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    long child =
        childs_failure == MAP_FAILED
            ? -1
            : syscall(SYS_clone, CLONE_NEWPID | CLONE_NEWNS | SIGCHLD, NULL, NULL, NULL, 0);
    if (child < 0) {
        return error_system(err, errno, "cannot make a process");
    }
    if (child == 0) {
        execute(command, childs_failure);
        _exit(EXIT_FAILURE);
    }
    int code = jail_await((pid_t)child);
    if (code != 0 && childs_failure->code != 0) {
        *err = *childs_failure;
        return false;
    }
    return code == 0 || error_set(err, ERR_BUILD_FAILED, "the command exited with %d", code);
}

bool run_step(const struct build_task *task, struct error *err)
{
    return scaffold_make(task, err) &&
           stack_mount(task->layers, SCAFFOLD_LAYER, task->output, STACK_ROOT, err) &&
           run_in_root(&task->command, err) && stack_unmount(STACK_ROOT, err) &&
           scaffold_clear_from(task->output, err);
}
