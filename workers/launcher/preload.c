/* Preloaded into QEMU, so that opening SLOT_PATH "N" duplicates descriptor N, as on the BSDs.
 *
 * QEMU takes its kernel, its memory and /dev/kvm only by name, and before 8.2 opens memory for
 * writing even to map it privately. This way it gets just the access that the worker chose: the
 * memory image that all sandboxes share stays read-only. The library enforces nothing. A VMM that
 * goes around it meets the launcher's restrictions. */
#include <linux/fcntl.h> /* <fcntl.h> would declare, and rename, the functions defined here */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "slots.h"

int open64(const char *path, int flags, ...);
int open(const char *path, int flags, ...) __attribute__((alias("open64")));
/* What _FORTIFY_SOURCE makes of an open without a mode. */
int __open64_2(const char *path, int flags);
int __open_2(const char *path, int flags) __attribute__((alias("__open64_2")));

/* -1 for an ordinary path. */
static int slot_named(const char *path)
{
    if (strncmp(path, SLOT_PATH, strlen(SLOT_PATH)) == 0) {
        return (int)strtol(path + strlen(SLOT_PATH), NULL, 10);
    }
    return strcmp(path, "/dev/kvm") == 0 ? SLOT_KVM : -1;
}

static int reopen(int slot)
{
    lseek(slot, 0, SEEK_SET);
    return dup(slot);
}

/* No mode is passed on, since a VMM cannot create files. */
int open64(const char *path, int flags, ...)
{
    int slot = slot_named(path);
    return slot >= 0 ? reopen(slot) : (int)syscall(SYS_openat, AT_FDCWD, path, flags, 0);
}

int __open64_2(const char *path, int flags)
{
    return open64(path, flags);
}

FILE *fopen64(const char *filename, const char *modes)
{
    int slot = slot_named(filename);
    return slot >= 0 ? fdopen(reopen(slot), modes) : fopen(filename, modes);
}
