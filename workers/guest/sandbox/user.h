/* The sandbox's users, from its own /etc/passwd and /etc/group. A static program has no NSS.
 * Call these on the loop's thread. A struct user holds no pointers, so it can be copied freely. */
#pragma once

#include <sys/types.h>

#include "common/core/error.h"

enum {
    USER_GROUPS_MAX = 256,
};

struct user {
    char name[LABEL_MAX + 1];
    uid_t uid;
    gid_t gid;
    gid_t groups[USER_GROUPS_MAX]; /* `gid` first */
    size_t group_count;
    char home[GUEST_PATH_MAX + 1];
    char shell[LABEL_MAX + 1];
};

/* `name` is a name or a uid; an empty one means the sandbox's default user. `root` always exists.
 * Fails with ERR_NO_USER. */
bool user_find(const char *name, struct user *user, struct error *err);

/* The same with no default, from the given files. */
bool user_read(const char *passwd_path, const char *group_path, const char *name, struct user *user,
               struct error *err);

/* As an image's USER names one: a name or any number, and perhaps `:` and a group. Empty: root. */
bool user_of_image(const char *words, struct user *user, struct error *err);

/* An absolute form of `path`, for free(). A relative path, `~` and `~/...` start at the user's
 * home. An empty path is the sandbox's default folder, or else that home. */
char *user_resolve_path(const struct user *user, const char *path);
