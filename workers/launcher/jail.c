/* A root of the VMM's own, which holds the system's programs and libraries, read-only, and nothing
 * of Warren's. It lives in memory, in a mount namespace that goes with the process. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "confine.h"

/* Any folder would do to build it on, if nothing that it needs lies within. */
#define SITE "/proc"
#define SEALED (MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID)

enum {
    PRELOAD_SIZE_MAX = 1024 * 1024,
};

static bool make_parents(const char *place)
{
    char parent[PATH_MAX];
    for (const char *end = strchr(place, '/'); end != NULL; end = strchr(end + 1, '/')) {
        memcpy(parent, place, (size_t)(end - place));
        parent[end - place] = '\0';
        if (mkdir(parent, 0755) != 0 && errno != EEXIST) {
            return false;
        }
    }
    return true;
}

static bool copy_link(const char *path, const char *place)
{
    char target[PATH_MAX] = "";
    return readlink(path, target, sizeof(target) - 1) > 0 && symlink(target, place) == 0;
}

/* Gives a path of the host the same name in the jail, which is the working folder. */
static bool lend(const char *path)
{
    const char *place = path + 1;
    struct stat status;
    if (lstat(path, &status) != 0) {
        return errno == ENOENT;
    }
    if (!make_parents(place)) {
        return false;
    }
    if (S_ISLNK(status.st_mode)) {
        return copy_link(path, place);
    }
    int made = S_ISDIR(status.st_mode) ? mkdir(place, 0755) : mknod(place, S_IFREG, 0);
    unsigned long devices = S_ISCHR(status.st_mode) ? 0 : MS_NODEV;
    return made == 0 && mount(path, place, NULL, MS_BIND | MS_REC, NULL) == 0 &&
           mount(NULL, place, NULL, SEALED | devices, NULL) == 0;
}

/* The jail has no /proc through which to load it from its descriptor. */
static bool copy_preload(int preload)
{
    int copy = open("." JAIL_PRELOAD, O_WRONLY | O_CREAT | O_CLOEXEC, 0555);
    if (copy < 0) {
        return false;
    }
    off_t offset = 0;
    bool copied = sendfile(copy, preload, &offset, PRELOAD_SIZE_MAX) > 0;
    close(copy);
    return copied;
}

static bool furnish(int preload)
{
    for (const char *const *path = confine_readable; *path != NULL; path++) {
        if (!lend(*path)) {
            return false;
        }
    }
    return preload < 0 || copy_preload(preload);
}

bool confine_in_jail(int preload)
{
    umask(022);
    return unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS) == 0 &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("jail", SITE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=2m") == 0 &&
           chdir(SITE) == 0 && furnish(preload) && syscall(SYS_pivot_root, ".", ".") == 0 &&
           umount2(".", MNT_DETACH) == 0 && chdir("/") == 0 &&
           mount(NULL, "/", NULL, SEALED | MS_NODEV, NULL) == 0;
}
