#include "draft.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "disk_copy.h"
#include "held_file.h"
#include "launcher/overlay.h"
#include "page_file.h"
#include "store/sparse.h"

enum {
    DEVICE_STATE_MAX = 16 * MIB,
};

void draft_init(struct draft *draft)
{
    *draft = (struct draft){
        .memory.pagemap = -1, .changes = -1, .overlay = -1, .vm_disk = -1, .disk = -1};
}

void draft_close(struct draft *draft)
{
    guest_memory_close(&draft->memory);
    page_set_free(&draft->pages);
    descriptor_release(&draft->changes);
    descriptor_release(&draft->overlay);
    descriptor_release(&draft->vm_disk);
    descriptor_release(&draft->disk);
}

static off_t memory_size(const struct draft *draft)
{
    return (off_t)(draft->description.shape.memory_mib * MIB);
}

static int create(const struct draft *draft, const char *name, off_t size, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", draft->folder, name);
    return sparse_create(path, size, err);
}

/* ---- Beginning ---- */

static bool pin_bases(struct draft *draft, struct error *err)
{
    for (size_t i = 0; i < BASE_COUNT; i++) {
        const char *role = vmm_file_name(base_files[i]);
        AUTO_FREE char *source = text_format("%s/%s", draft->vm_folder, role);
        AUTO_FREE char *pin = text_format("%s/%s", draft->folder, role);
        if (base_files[i] == VMM_MEMORY && draft->description.disk_only) {
            /* A cold boot begins with memory that is all zeros. */
            AUTO_CLOSE int zeros = sparse_create(pin, memory_size(draft), err);
            if (zeros < 0 || !base_name(pin, &draft->bases[i], err)) {
                return false;
            }
        } else if (!held_file_recover(draft->vm_folder, role, err) ||
                   !base_pin(source, pin, &draft->bases[i], err)) {
            return false;
        }
    }
    return true;
}

/* A guest that came from a snapshot passes that one's pages on, so no snapshot needs another. */
static bool inherit_pages(struct draft *draft, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" VMM_OVERLAY_FILE, draft->vm_folder);
    AUTO_CLOSE int inherited = open(path, O_RDONLY | O_CLOEXEC);
    if (inherited < 0) {
        return errno == ENOENT || error_system(err, errno, "cannot open %s", path);
    }
    size_t size = page_set_bytes(&draft->pages).size;
    ssize_t got = pread(inherited, draft->pages.bits, size, memory_size(draft));
    if (got != (ssize_t)size) {
        return error_system(err, got < 0 ? errno : ENODATA, "cannot read which pages %s holds",
                            path);
    }
    return sparse_copy(inherited, draft->overlay, err);
}

static bool open_memory(struct draft *draft, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" VMM_CHANGES_FILE, draft->vm_folder);
    draft->changes = open(path, O_RDONLY | O_CLOEXEC);
    if (draft->changes < 0 && errno == ENOENT) {
        return guest_memory_open(&draft->memory, draft->vm_folder, (uint64_t)memory_size(draft),
                                 err);
    }
    return draft->changes >= 0 || error_system(err, errno, "cannot open %s", path);
}

static bool begin_memory(struct draft *draft, struct error *err)
{
    if (draft->description.disk_only) {
        draft->overlay = create(draft, VMM_OVERLAY_FILE, 0, err);
        return draft->overlay >= 0;
    }
    off_t size = memory_size(draft);
    draft->pages = page_set_new((size_t)size / OVERLAY_PAGE);
    off_t bits_size = (off_t)page_set_bytes(&draft->pages).size;
    draft->overlay = create(draft, VMM_OVERLAY_FILE, size + bits_size, err);
    return draft->overlay >= 0 && inherit_pages(draft, err) && open_memory(draft, err);
}

static bool begin_disk(struct draft *draft, struct error *err)
{
    const char *name = vmm_file_name(VMM_DISK);
    AUTO_FREE char *source = text_format("%s/%s", draft->vm_folder, name);
    AUTO_FREE char *path = text_format("%s/%s", draft->folder, name);
    if (draft->ends_vm && link(source, path) == 0) {
        return true;
    }
    draft->vm_disk = open(source, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (draft->vm_disk < 0 || fstat(draft->vm_disk, &status) != 0) {
        return error_system(err, errno, "cannot open %s", source);
    }
    draft->disk = sparse_create(path, status.st_size, err);
    return draft->disk >= 0;
}

bool draft_begin(struct draft *draft, struct error *err)
{
    return folder_make(draft->folder, 0700, err) && pin_bases(draft, err) &&
           begin_memory(draft, err) && begin_disk(draft, err);
}

/* ---- Copying ---- */

static void add_pages(struct draft *draft, const struct page_set *pages)
{
    for (struct page_run run = {0}; page_set_next(pages, &run);) {
        page_set_add(&draft->pages, run);
    }
}

static bool copy_memory(struct draft *draft, struct error *err)
{
    AUTO_PAGE_SET written = page_set_new(draft->pages.pages);
    if (!guest_memory_scan(&draft->memory, &written, err)) {
        return false;
    }
    add_pages(draft, &written);
    return guest_memory_copy(&draft->memory, &written, draft->overlay, err);
}

bool draft_copy(struct draft *draft, struct error *err)
{
    return (draft->disk < 0 || disk_copy_update(draft->vm_disk, draft->disk, err)) &&
           (draft->description.disk_only || draft->changes >= 0 || copy_memory(draft, err));
}

bool draft_copy_changes(struct draft *draft, struct error *err)
{
    if (draft->changes < 0) {
        return true;
    }
    AUTO_PAGE_SET written = page_set_new(draft->pages.pages);
    if (!page_file_scan(draft->changes, &written, err)) {
        return false;
    }
    add_pages(draft, &written);
    return page_file_copy(draft->changes, &written, draft->overlay, err);
}

bool draft_copy_devices(const struct draft *draft, struct error *err)
{
    AUTO_FREE char *source = text_format("%s/" VMM_CAPTURE_FILE, draft->vm_folder);
    AUTO_BUFFER state = {0};
    if (!draft->description.disk_only && !file_read(source, DEVICE_STATE_MAX, &state, err)) {
        return false;
    }
    AUTO_CLOSE int file = create(draft, vmm_file_name(VMM_STATE), 0, err);
    return file >= 0 && file_write_all(file, buffer_bytes(&state), err);
}

/* ---- Sealing ---- */

/* Joins scattered pages with unchanged ones from the image, so that a VMM can map them all. */
static bool fill_gaps(struct draft *draft, struct error *err)
{
    AUTO_PAGE_SET gaps = page_set_gaps_to_fill(&draft->pages, OVERLAY_RUNS_MAX);
    AUTO_FREE char *path = text_format("%s/%s", draft->folder, vmm_file_name(VMM_MEMORY));
    AUTO_CLOSE int image = open(path, O_RDONLY | O_CLOEXEC);
    if (image < 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    add_pages(draft, &gaps);
    return page_file_copy(image, &gaps, draft->overlay, err);
}

static bool finish_overlay(struct draft *draft, struct error *err)
{
    return fill_gaps(draft, err) &&
           sparse_write(draft->overlay, memory_size(draft), page_set_bytes(&draft->pages), err);
}

static bool measure(const struct draft *draft, struct snapshot_description *description,
                    struct error *err)
{
    uint64_t sizes[PART_FILE_COUNT] = {0};
    uint64_t total = 0;
    for (size_t i = 0; i < PART_FILE_COUNT; i++) {
        AUTO_FREE char *path = text_format("%s/%s", draft->folder, part_files[i]);
        if (!sparse_measure(path, &sizes[i], err)) {
            return false;
        }
        total += sizes[i];
    }
    description->memory_bytes = page_set_count(&draft->pages) * OVERLAY_PAGE;
    description->disk_bytes = sizes[PART_FILE_DISK];
    description->stored_size_max = archive_size_max(total);
    return true;
}

struct snapshot_manifest *draft_seal(struct draft *draft, struct error *err)
{
    struct snapshot_base bases[BASE_COUNT];
    for (size_t i = 0; i < BASE_COUNT; i++) {
        bases[i] = (struct snapshot_base){
            .role = vmm_file_name(base_files[i]),
            .digest = draft->bases[i].digest.hex,
            .object = draft->bases[i].object.hex,
            .stored_size_max = archive_size_max(draft->bases[i].data_size),
        };
    }
    struct snapshot_description description = draft->description;
    description.bases = (struct snapshot_base_list){bases, BASE_COUNT};
    if ((!description.disk_only && !finish_overlay(draft, err)) ||
        !measure(draft, &description, err)) {
        return NULL;
    }
    const char *ended_vm = draft->ends_vm ? strrchr(draft->vm_folder, '/') + 1 : NULL;
    return local_seal(draft->folder, &description, ended_vm, err);
}
