#include "user.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "identity.h"
#include "template.h"

#define PASSWD_PATH "/etc/passwd"
#define GROUP_PATH "/etc/group"
#define DEFAULT_SHELL "/bin/sh"

enum {
    TABLE_SIZE_MAX = 4 * MIB,
};

/* The workload owns these files, so one may be a pipe that never ends, or huge. */
static FILE *open_table(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > TABLE_SIZE_MAX) {
        return NULL;
    }
    return fdopen(descriptor_take(&fd), "r");
}

static void take_account(struct user *user, const struct passwd *entry)
{
    user->uid = entry->pw_uid;
    user->gid = entry->pw_gid;
    user->groups[0] = entry->pw_gid;
    user->group_count = 1;
    text_store(user->name, sizeof(user->name), entry->pw_name);
    text_store(user->home, sizeof(user->home), text_is_empty(entry->pw_dir) ? "/" : entry->pw_dir);
    text_store(user->shell, sizeof(user->shell),
               text_is_empty(entry->pw_shell) ? DEFAULT_SHELL : entry->pw_shell);
}

static bool read_account(const char *path, const char *name, struct user *user)
{
    FILE *table = open_table(path);
    if (table == NULL) {
        return false;
    }
    uint64_t uid = 0;
    bool by_number = text_to_number(name, UINT32_MAX, &uid);
    const struct passwd *entry = NULL;
    while ((entry = fgetpwent(table)) != NULL) {
        if (text_equal(entry->pw_name, name) || (by_number && entry->pw_uid == uid)) {
            take_account(user, entry);
            break;
        }
    }
    fclose(table);
    return entry != NULL;
}

static bool is_member(const struct group *group, const char *name)
{
    for (char *const *member = group->gr_mem; *member != NULL; member++) {
        if (text_equal(*member, name)) {
            return true;
        }
    }
    return false;
}

static void read_groups(const char *path, struct user *user)
{
    FILE *table = open_table(path);
    if (table == NULL) {
        return;
    }
    const struct group *group = NULL;
    while (user->group_count < USER_GROUPS_MAX && (group = fgetgrent(table)) != NULL) {
        if (group->gr_gid != user->gid && is_member(group, user->name)) {
            user->groups[user->group_count++] = group->gr_gid;
        }
    }
    fclose(table);
}

bool user_read(const char *passwd_path, const char *group_path, const char *name, struct user *user,
               struct error *err)
{
    if (!read_account(passwd_path, name, user)) {
        if (!text_equal(name, "root") && !text_equal(name, "0")) {
            error_set(err, ERR_NO_USER, "the user `%s` does not exist in the sandbox", name);
            return error_detail(err, "user");
        }
        take_account(user, &(struct passwd){.pw_name = "root", .pw_dir = "/"});
    }
    read_groups(group_path, user);
    return true;
}

static bool find_group(const char *path, const char *name, gid_t *gid)
{
    uint64_t number = 0;
    if (text_to_number(name, UINT32_MAX, &number) || text_equal(name, "root")) {
        *gid = (gid_t)number;
        return true;
    }
    FILE *table = open_table(path);
    if (table == NULL) {
        return false;
    }
    const struct group *group = NULL;
    while ((group = fgetgrent(table)) != NULL) {
        if (text_equal(group->gr_name, name)) {
            *gid = group->gr_gid;
            break;
        }
    }
    fclose(table);
    return group != NULL;
}

bool user_of_image(const char *words, struct user *user, struct error *err)
{
    AUTO_FREE char *name = text_copy(text_is_empty(words) ? "root" : words);
    char *group = name;
    strsep(&group, ":");
    uint64_t uid = 0;
    if (!user_read(PASSWD_PATH, GROUP_PATH, name, user, err)) {
        if (!text_to_number(name, UINT32_MAX, &uid)) {
            return false;
        }
        take_account(user, &(struct passwd){.pw_name = name, .pw_uid = (uid_t)uid});
    }
    if (text_is_empty(group)) {
        return true;
    }
    if (!find_group(GROUP_PATH, group, &user->gid)) {
        return error_set(err, ERR_NO_USER, "the group `%s` does not exist in the sandbox", group);
    }
    user->groups[0] = user->gid;
    user->group_count = 1;
    return true;
}

/* Changes whenever the file is written or replaced. */
struct file_version {
    ino_t inode;
    off_t size;
    struct timespec changed;
};

static struct file_version version_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        return (struct file_version){0};
    }
    return (struct file_version){status.st_ino, status.st_size, status.st_ctim};
}

bool user_find(const char *name, struct user *user, struct error *err)
{
    /* Nearly every request names the same user, and two stat calls cost far less than parsing. */
    static struct user last;
    static char last_name[LABEL_MAX + 1];
    static struct file_version last_versions[2];

    const char *images_user = template_get()->config.user;
    if (text_is_empty(name) && identity_get() != NULL) {
        name = identity_get()->default_user;
    }
    if (text_is_empty(name)) {
        name = text_is_empty(images_user) ? "root" : images_user;
    }
    struct file_version versions[2] = {version_of(PASSWD_PATH), version_of(GROUP_PATH)};
    if (!text_equal(name, last_name) || memcmp(versions, last_versions, sizeof(versions)) != 0) {
        if (text_equal(name, images_user) ? !user_of_image(name, user, err)
                                          : !user_read(PASSWD_PATH, GROUP_PATH, name, user, err)) {
            return false;
        }
        last = *user;
        text_store(last_name, sizeof(last_name), name);
        memcpy(last_versions, versions, sizeof(versions));
    }
    *user = last;
    return true;
}

char *user_resolve_path(const struct user *user, const char *path)
{
    const struct bind_request *identity = identity_get();
    if (text_is_empty(path) && identity != NULL) {
        path = identity->default_cwd;
    }
    if (text_is_empty(path)) {
        path = template_get()->config.workdir;
    }
    if (text_is_empty(path) || text_equal(path, "~")) {
        return text_copy(user->home);
    }
    if (path[0] == '/') {
        return text_copy(path);
    }
    const char *after_tilde = text_after(path, "~/");
    const char *home = text_equal(user->home, "/") ? "" : user->home;
    return text_format("%s/%s", home, after_tilde != NULL ? after_tilde : path);
}
