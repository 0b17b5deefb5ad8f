#include "path.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    /* Leaves room in an error's message for its cause. */
    QUOTED_PATH_MAX = 320,
};

char *path_of_place(const struct file_place *place, struct user *user, struct error *err)
{
    if (!user_find(place->user, user, err)) {
        return NULL;
    }
    AUTO_FREE char *absolute = user_resolve_path(user, place->path);
    if (strlen(absolute) >= GUEST_PATH_MAX) {
        error_invalid(err, "path", "a path must be shorter than %d bytes", GUEST_PATH_MAX);
        return NULL;
    }
    return path_clean(absolute);
}

char *path_clean(const char *path)
{
    char *clean = NEW_ARRAY(char, strlen(path) + sizeof("/"));
    AUTO_FREE char *names = text_copy(path);
    char *end = clean;
    char *rest = names;
    for (const char *name = NULL; (name = strsep(&rest, "/")) != NULL;) {
        if (text_equal(name, "..")) {
            end = end == clean ? clean : strrchr(clean, '/');
            *end = '\0';
        } else if (!text_is_empty(name) && !text_equal(name, ".")) {
            *end = '/';
            end = stpcpy(end + 1, name);
        }
    }
    clean[0] = '/';
    clean[end == clean ? 1 : end - clean] = '\0';
    return clean;
}

char *path_join(const char *folder, const char *name)
{
    bool needs_slash = folder[0] != '\0' && name[0] != '\0' && !text_equal(folder, "/");
    return text_format("%s%s%s", folder, needs_slash ? "/" : "", name);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (slash == NULL) {
        return text_copy(".");
    }
    return text_of_bytes(BYTES_OF(path, slash == path ? 1 : (size_t)(slash - path)));
}

const char *path_last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash == NULL ? path : slash + 1;
}

bool path_is_within(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);
    return rest != NULL && (rest[0] == '\0' || rest[0] == '/' || text_equal(folder, "/"));
}

bool path_error(struct error *err, int errno_value, const char *verb, const char *path)
{
    return error_system(err, errno_value, "cannot %s `%.*s`", verb, QUOTED_PATH_MAX, path);
}

bool path_unfit(struct error *err, const char *path, const char *is)
{
    return error_invalid(err, "path", "`%.*s` is %s", QUOTED_PATH_MAX, path, is);
}
