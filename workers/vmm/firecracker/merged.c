#include "merged.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "launcher/overlay.h"
#include "snapshots/page_file.h"
#include "store/sparse.h"

static bool merge(const struct vmm_spec *spec, int overlay, const char *path, struct error *err)
{
    off_t size = (off_t)(spec->memory_mib * MIB);
    AUTO_PAGE_SET pages = page_set_new((size_t)size / OVERLAY_PAGE);
    size_t bits_size = page_set_bytes(&pages).size;
    if (pread(overlay, pages.bits, bits_size, size) != (ssize_t)bits_size) {
        return error_set(err, ERR_INTERNAL, "cannot read which pages %s holds", spec->overlay);
    }
    AUTO_CLOSE int image = open(spec->files[VMM_MEMORY], O_RDONLY | O_CLOEXEC);
    if (image < 0) {
        return error_system(err, errno, "cannot open %s", spec->files[VMM_MEMORY]);
    }
    AUTO_CLOSE int merged = sparse_create(path, size, err);
    return merged >= 0 && sparse_copy(image, merged, err) &&
           page_file_copy(overlay, &pages, merged, err);
}

char *merged_memory(const struct vmm_spec *spec, struct error *err)
{
    /* The children of a fork start together, and wait here for the first. */
    AUTO_CLOSE int overlay = open(spec->overlay, O_RDONLY | O_CLOEXEC);
    if (overlay < 0 || TEMP_FAILURE_RETRY(flock(overlay, LOCK_EX)) != 0) {
        error_system(err, errno, "cannot open %s", spec->overlay);
        return NULL;
    }
    AUTO_FREE char *path = text_format("%s" VMM_MERGED_SUFFIX, spec->overlay);
    AUTO_FREE char *draft = text_format("%s.draft", path);
    unlink(draft);
    bool is_there =
        access(path, F_OK) == 0 ||
        (merge(spec, overlay, draft, err) &&
         (rename(draft, path) == 0 || error_system(err, errno, "cannot make %s", path)));
    unlink(draft);
    /* Closing is not enough while a child that another thread has spawned holds a copy. */
    flock(overlay, LOCK_UN);
    return is_there ? TAKE(path) : NULL;
}
