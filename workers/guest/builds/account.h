/* The users of an image. Call these inside its jail. */
#pragma once

#include "sandbox/user.h"
#include "schemas/messages.h"

/* Unless it exists, makes the user, with a group, a home and the right to use sudo. */
bool account_make(const char *words, struct error *err);

/* As --chown reads it: a bare number is the group's too. */
bool account_find_owner(const char *words, struct user *owner, struct error *err);

/* The clean, absolute form of a path that starts in the command's folder, for free(). */
char *account_resolve(const struct command *command, const char *path, struct error *err);

/* Most images' /etc/profile sets PATH anew. This adds the script that undoes that. */
void account_keep_path_at_login(void);
