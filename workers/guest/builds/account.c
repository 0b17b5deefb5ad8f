/* It edits the files itself, since images differ in what tools they have for that, if any. */
#include "account.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "files/disk.h"
#include "files/path.h"
#include "kernel_file.h"
#include "process/shell.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

enum {
    FIRST_ID = 1000,
    SUDO_RULE_MODE = 0440,
};

static bool append_line(const char *path, mode_t mode, const char *line, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, mode);
    char last = '\n';
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    bool lacks_end = size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
    AUTO_FREE char *text = text_format("%s%s\n", lacks_end ? "\n" : "", line);
    return (fd >= 0 && disk_write(fd, bytes_of_text(text))) ||
           path_error(err, errno, "write", path);
}

static unsigned first_free_id(void)
{
    struct error ignored;
    AUTO_BUFFER tables = {0};
    kernel_file_load("/etc/passwd", &tables, &ignored);
    kernel_file_load("/etc/group", &tables, &ignored);
    for (unsigned id = FIRST_ID;; id++) {
        AUTO_FREE char *field = text_format(":%u:", id);
        if (strstr(buffer_text(&tables), field) == NULL) {
            return id;
        }
    }
}

static bool add_user(const char *name, struct error *err)
{
    struct user user;
    struct error no_such_group;
    AUTO_FREE char *in_group = text_format("root:%s", name);
    bool has_group = user_of_image(in_group, &user, &no_such_group);
    user.uid = first_free_id();
    user.gid = has_group ? user.gid : user.uid;
    AUTO_FREE char *home = text_format("/home/%s", name);
    AUTO_FREE char *group = text_format("%s:x:%u:", name, user.gid);
    AUTO_FREE char *shadow = text_format("%s:*:1::::::", name);
    AUTO_FREE char *account = text_format("%s:x:%u:%u::%s:/bin/%s", name, user.uid, user.gid, home,
                                          access("/bin/bash", X_OK) == 0 ? "bash" : "sh");
    AUTO_FREE char *rule_path = text_format("/etc/sudoers.d/user-%u", user.uid);
    AUTO_FREE char *rule = text_format("Defaults !fqdn\n%s ALL=(ALL:ALL) NOPASSWD: ALL", name);
    const struct user root = {0};
    return disk_make_folders("/etc/sudoers.d", &root, err) &&
           append_line("/etc/passwd", NEW_FILE_MODE, account, err) &&
           (has_group || append_line("/etc/group", NEW_FILE_MODE, group, err)) &&
           (access("/etc/shadow", F_OK) != 0 || append_line("/etc/shadow", 0, shadow, err)) &&
           append_line(rule_path, SUDO_RULE_MODE, rule, err) &&
           disk_make_folders("/home", &root, err) && disk_make_folders(home, &user, err);
}

bool account_make(const char *words, struct error *err)
{
    AUTO_FREE char *name = text_of_bytes(BYTES_OF(words, strcspn(words, ":")));
    struct user user;
    if (user_of_image(name, &user, err)) {
        return true;
    }
    if (strspn(name, NAME_CHARACTERS) != strlen(name) || strchr("-.", name[0]) != NULL) {
        return error_set(err, ERR_INVALID, "`%s` cannot be the name of a user", name);
    }
    return add_user(name, err);
}

bool account_find_owner(const char *words, struct user *owner, struct error *err)
{
    uint64_t number = 0;
    if (!user_of_image(words, owner, err)) {
        return false;
    }
    if (text_to_number(words, UINT32_MAX, &number)) {
        owner->gid = (gid_t)number;
    }
    return true;
}

char *account_resolve(const struct command *command, const char *path, struct error *err)
{
    if (path[0] == '/') {
        return path_clean(path);
    }
    struct user user = {0};
    if (command->cwd[0] != '/' && !user_of_image(command->user, &user, err)) {
        return NULL;
    }
    AUTO_FREE char *joined = text_format("%s/%s/%s", user.home, command->cwd, path);
    return path_clean(joined);
}

void account_keep_path_at_login(void)
{
    struct error ignored; /* the image has no such folder */
    if (access(SHELL_PATH_SCRIPT, F_OK) != 0) {
        append_line(SHELL_PATH_SCRIPT, NEW_FILE_MODE,
                    "# Brings back the PATH that this shell was started with.\n"
                    "export PATH=\"${" SHELL_PATH_VARIABLE ":-$PATH}\"\n"
                    "unset " SHELL_PATH_VARIABLE,
                    &ignored);
    }
}
