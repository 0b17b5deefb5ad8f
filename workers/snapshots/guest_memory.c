/* A VMM maps its guest's RAM privately from files, so the kernel gives it a copy of each page that
 * the guest writes. The process's pagemap tells those copies from the files' own pages, and no
 * page has to be touched to find them. */
#include "guest_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "launcher/overlay.h"
#include "store/sparse.h"
#include "vmm/process.h"
#include "vmm/vmm.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)

enum {
    SCAN_PAGES = 16384,
    BATCH_PAGES = 64,
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
};

/* A line of /proc/PID/maps: START-END PERMISSIONS OFFSET DEVICE INODE PATH. */
static bool parse_private_mapping(const char *line, struct mapping *mapping)
{
    char *cursor = NULL;
    mapping->start = strtoull(line, &cursor, 16);
    mapping->end = strtoull(cursor + 1, &cursor, 16);
    const char *offset = text_after(cursor, " rw-p ");
    if (offset == NULL) {
        return false;
    }
    mapping->offset = strtoull(offset, &cursor, 16);
    const char *inode = strchr(cursor + 1, ' ');
    mapping->inode = inode == NULL ? 0 : strtoull(inode, NULL, 10);
    return mapping->inode != 0;
}

/* 0 if there is no such file. */
static uint64_t inode_of(const char *folder, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* RAM is where mappings of the memory image and of its overlay line up to the whole size. */
static bool locate(struct guest_memory *memory, const char *vm_folder, uint64_t size,
                   struct error *err)
{
    uint64_t image = inode_of(vm_folder, vmm_file_name(VMM_MEMORY));
    uint64_t overlay = inode_of(vm_folder, VMM_OVERLAY_FILE);
    AUTO_FREE char *path = text_format("/proc/%d/maps", memory->pid);
    FILE *maps = fopen(path, "re");
    if (maps == NULL) {
        return error_system(err, errno, "cannot open %s", path);
    }
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    uint64_t covered = 0;
    while (covered != size && getline(&line, &capacity, maps) > 0) {
        struct mapping mapping;
        if (parse_private_mapping(line, &mapping) &&
            (mapping.inode == image || mapping.inode == overlay)) {
            uint64_t origin = mapping.start - mapping.offset;
            covered = (origin == memory->address ? covered : 0) + mapping.end - mapping.start;
            memory->address = origin;
        }
    }
    fclose(maps);
    return covered == size || error_set(err, ERR_INTERNAL, "cannot find the guest's memory");
}

bool guest_memory_open(struct guest_memory *memory, const char *vm_folder, uint64_t size,
                       struct error *err)
{
    *memory = (struct guest_memory){.pagemap = -1};
    if (sysconf(_SC_PAGESIZE) != OVERLAY_PAGE) {
        return error_set(err, ERR_UNSUPPORTED, "snapshots need a host with pages of 4 KiB");
    }
    if (!process_read_pid(vm_folder, &memory->pid, err)) {
        return false;
    }
    AUTO_FREE char *path = text_format("/proc/%d/pagemap", memory->pid);
    memory->pagemap = open(path, O_RDONLY | O_CLOEXEC);
    if (memory->pagemap < 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    return locate(memory, vm_folder, size, err);
}

void guest_memory_close(struct guest_memory *memory)
{
    descriptor_release(&memory->pagemap);
}

static bool read_pagemap(const struct guest_memory *memory, struct page_run run, uint64_t *entries,
                         struct error *err)
{
    size_t size = run.count * sizeof(*entries);
    uint64_t position = (memory->address / OVERLAY_PAGE + run.first) * sizeof(*entries);
    ssize_t got = pread(memory->pagemap, entries, size, (off_t)position);
    if (got < 0) {
        return error_system(err, errno, "cannot tell which pages the guest has written");
    }
    return got == (ssize_t)size || error_set(err, ERR_INTERNAL, "the VMM has exited");
}

bool guest_memory_scan(const struct guest_memory *memory, struct page_set *written,
                       struct error *err)
{
    AUTO_FREE uint64_t *entries = NEW_ARRAY(uint64_t, SCAN_PAGES);
    for (size_t first = 0; first < written->pages; first += SCAN_PAGES) {
        struct page_run run = {first, MIN(written->pages - first, (size_t)SCAN_PAGES)};
        if (!read_pagemap(memory, run, entries, err)) {
            return false;
        }
        for (size_t i = 0; i < run.count; i++) {
            if ((entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)) != 0 &&
                (entries[i] & PAGEMAP_FILE) == 0) {
                page_set_add(written, (struct page_run){first + i, 1});
            }
        }
    }
    return true;
}

static bool read_pages(const struct guest_memory *memory, uint64_t offset, struct iovec into,
                       struct error *err)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address. */
    struct iovec remote = {(void *)(memory->address + offset), into.iov_len};
    ssize_t got = process_vm_readv(memory->pid, &into, 1, &remote, 1, 0);
    if (got < 0 && errno == EPERM) {
        return error_set(err, ERR_UNSUPPORTED,
                         "the worker may not read its VMM's memory: it needs CAP_SYS_PTRACE, or "
                         "the VMM's own user and a kernel.yama.ptrace_scope below 2");
    }
    return got == (ssize_t)into.iov_len ||
           error_system(err, got < 0 ? errno : EFAULT, "cannot read the guest's memory");
}

bool guest_memory_copy(const struct guest_memory *memory, const struct page_set *pages, int file,
                       struct error *err)
{
    AUTO_FREE uint8_t *batch = memory_new(BATCH_PAGES, OVERLAY_PAGE);
    for (struct page_run run = {0}; page_set_next(pages, &run);) {
        run.count = MIN(run.count, (size_t)BATCH_PAGES);
        size_t offset = run.first * OVERLAY_PAGE;
        size_t size = run.count * OVERLAY_PAGE;
        if (!read_pages(memory, offset, (struct iovec){batch, size}, err) ||
            !sparse_write(file, (off_t)offset, BYTES_OF(batch, size), err)) {
            return false;
        }
    }
    /* The pagemap stays with its process, so this shows that the pid has not changed hands. */
    uint64_t entry = 0;
    return read_pagemap(memory, (struct page_run){0, 1}, &entry, err);
}
