#include "jailer.h"

#include <errno.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/mount.h>

char **jailer_mount_files(char **arguments)
{
    char **cursor = arguments;
    for (; cursor[0] != NULL && cursor[1] != NULL; cursor += 2) {
        if (strcmp(cursor[0], JAILER_END_OF_MOUNTS) == 0) {
            return cursor + 1;
        }
        if (cursor == arguments &&
            (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) != 0)) {
            return NULL;
        }
        if (mount(cursor[0], cursor[1], NULL, MS_BIND, NULL) != 0) {
            return NULL;
        }
    }
    errno = EINVAL;
    return NULL;
}
