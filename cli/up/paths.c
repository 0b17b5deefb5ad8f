#include "paths.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/memory.h"
#include "common/core/text.h"

static char *under_home(const char *relative, struct error *err)
{
    char home[PATH_MAX];
    size_t size = sizeof(home);
    if (uv_os_homedir(home, &size) != 0 || home[0] != '/') {
        error_set(err, ERR_INVALID, "HOME is not an absolute path, so ~/%s has no place", relative);
        return NULL;
    }
    return text_format("%s/%s", home, relative);
}

static char *absolute(const char *path, struct error *err)
{
    if (path[0] == '/') {
        return text_copy(path);
    }
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (here == NULL) {
        error_system(err, errno, "cannot tell where %s is", path);
        return NULL;
    }
    return text_format("%s/%s", here, path);
}

char *path_of_setting(const char *value, const char *usual, struct error *err)
{
    return text_is_empty(value) ? under_home(usual, err) : absolute(value, err);
}

char *path_of_env_link(struct error *err)
{
    const char *state = getenv("XDG_STATE_HOME");
    return text_is_empty(state) ? under_home(".local/state/warren/env", err)
                                : text_format("%s/warren/env", state);
}

char *path_of_own_program(const char *relative, struct error *err)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (self == NULL) {
        error_system(err, errno, "cannot find this program's own file");
        return NULL;
    }
    AUTO_FREE char *path = text_format("%s/%s", dirname(self), relative);
    if (access(path, X_OK) != 0) {
        error_system(err, errno, "this installation is incomplete: %s", path);
        return NULL;
    }
    return TAKE(path);
}

char *path_of_system_program(const char *name, const char *package, struct error *err)
{
    const char *search = getenv("PATH");
    AUTO_FREE char *folders = text_copy(search != NULL ? search : "/usr/bin:/bin");
    char *rest = NULL;
    for (char *folder = strtok_r(folders, ":", &rest); folder != NULL;
         folder = strtok_r(NULL, ":", &rest)) {
        AUTO_FREE char *path = text_format("%s/%s", folder, name);
        if (access(path, X_OK) == 0) {
            return absolute(path, err);
        }
    }
    error_set(err, ERR_NO_PROGRAM, "%s is not on PATH: install the package %s, or run `make setup`",
              name, package);
    return NULL;
}
