/* Preloaded into QEMU, so that opening SLOT_PATH "N" duplicates descriptor N, as on the BSDs.
 *
 * QEMU takes its kernel, its memory and /dev/kvm only by name, and before 8.2 opens memory for
 * writing even to map it privately. This way it gets just the access that the worker chose: the
 * memory image that all sandboxes share stays read-only. The library enforces nothing. A VMM that
 * goes around it meets the launcher's restrictions.
 *
 * It also lays a snapshot's pages over that image as QEMU maps it. So a restore copies no memory,
 * and the children of a snapshot share its pages as they share the image's. */
#include <limits.h>
#include <linux/fcntl.h> /* <fcntl.h> would declare, and rename, the functions defined here */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "overlay.h"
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

/* QEMU's own descriptor for the memory image. */
static int memory_image = -1;

static int reopen(int slot)
{
    lseek(slot, 0, SEEK_SET);
    int fd = dup(slot);
    if (slot == SLOT_MEMORY) {
        memory_image = fd;
    }
    return fd;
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

static void *map(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is what the system call returns. */
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

static bool map_run(char *memory, size_t first, size_t end, int protection, int flags)
{
    size_t offset = first * OVERLAY_PAGE;
    return first == end || map(memory + offset, (end - first) * OVERLAY_PAGE, protection,
                               flags | MAP_FIXED, SLOT_OVERLAY, (off_t)offset) != MAP_FAILED;
}

static bool map_overlay(char *memory, size_t size, int protection, int flags)
{
    size_t pages = size / OVERLAY_PAGE;
    unsigned char *bits = malloc(pages / CHAR_BIT);
    bool mapped = bits != NULL && pread(SLOT_OVERLAY, bits, pages / CHAR_BIT, (off_t)size) ==
                                      (ssize_t)(pages / CHAR_BIT);
    size_t first = 0;
    for (size_t page = 0; mapped && page <= pages; page++) {
        if (page == pages || (bits[page / CHAR_BIT] >> (page % CHAR_BIT) & 1) == 0) {
            mapped = map_run(memory, first, page, protection, flags);
            first = page + 1;
        }
    }
    free(bits);
    return mapped;
}

void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
    void *memory = map(addr, len, prot, flags, fd, offset);
    bool has_overlay = fd >= 0 && fd == memory_image && lseek(SLOT_OVERLAY, 0, SEEK_END) > 0;
    if (memory != MAP_FAILED && has_overlay && !map_overlay(memory, len, prot, flags)) {
        return MAP_FAILED;
    }
    return memory;
}
