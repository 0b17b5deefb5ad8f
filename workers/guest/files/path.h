/* Paths as text. A returned `char *` is the caller's to free(). */
#pragma once

#include "sandbox/user.h"
#include "schemas/messages.h"

/* Finds the place's user, and gives its clean, absolute path. On the loop's thread only. */
char *path_of_place(const struct file_place *place, struct user *user, struct error *err);

/* Removes ".", ".." and spare slashes from an absolute path, without looking at the disk. */
char *path_clean(const char *path);

/* An empty `folder` or `name` gives the other. */
char *path_join(const char *folder, const char *name);

/* The parent of a path with no slash is ".". */
char *path_parent(const char *path);
const char *path_last_name(const char *path);

/* Whether `path` is `folder`, or lies below it. */
bool path_is_within(const char *path, const char *folder);

/* Says "cannot VERB `PATH`: cause", and returns false. */
bool path_error(struct error *err, int errno_value, const char *verb, const char *path);

/* The same with ERR_INVALID, for a path that `is` something unfit. */
bool path_unfit(struct error *err, const char *path, const char *is);
