#include "scaffold.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "boot/mounts.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "files/disk.h"
#include "files/path.h"
#include "jail.h"
#include "kernel_file.h"
#include "sandbox/trust.h"
#include "stack.h"

static const char *const folders[] = {"/dev", "/etc", "/proc", "/sys", SYSTEM_FOLDER};
static const char *const lent_files[] = {"/etc/resolv.conf", "/etc/hosts", "/etc/hostname"};

static bool put_file(const char *path, struct bytes content, struct error *err)
{
    unlink(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, NEW_FILE_MODE);
    return (fd >= 0 && disk_write(fd, content)) || path_error(err, errno, "write", path);
}

static bool furnish(const struct buffer *contents, const char *authority, struct error *err)
{
    bool made = true;
    for (size_t i = 0; made && i < COUNT_OF(folders); i++) {
        made = disk_make_folders(folders[i], &(struct user){0}, err);
    }
    for (size_t i = 0; made && i < COUNT_OF(lent_files); i++) {
        made = put_file(lent_files[i], buffer_bytes(&contents[i]), err);
    }
    if (!text_is_empty(authority)) {
        trust_setup();
    }
    return made && trust_add(authority, err);
}

bool scaffold_make(const struct build_task *task, struct error *err)
{
    struct buffer contents[COUNT_OF(lent_files)] = {0};
    bool made = true;
    for (size_t i = 0; made && i < COUNT_OF(lent_files); i++) {
        made = kernel_file_load(lent_files[i], &contents[i], err);
    }
    made = made && stack_mount(task->layers, NULL, SCAFFOLD_LAYER, STACK_ROOT, err) &&
           jail_enter(STACK_ROOT, err) && furnish(contents, task->authority, err);
    jail_leave();
    for (size_t i = 0; i < COUNT_OF(lent_files); i++) {
        buffer_free(&contents[i]);
    }
    return made && stack_unmount(STACK_ROOT, err);
}

bool scaffold_clear_from(const char *layer, struct error *err)
{
    if (!jail_enter(layer, err)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(lent_files); i++) {
        unlink(lent_files[i]);
    }
    struct error ignored; /* the command has removed the bundle, and left a whiteout */
    trust_remove(&ignored);
    jail_leave();
    return true;
}
