#include "page_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "launcher/overlay.h"
#include "store/sparse.h"

enum {
    BATCH_PAGES = 64,
    SAMPLE_PAGES = 1024,
};

bool page_file_scan(int file, struct page_set *pages, struct error *err)
{
    /* XFS counts a page that was read ahead as data, if it has set a block aside for it. */
    posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
    off_t size = (off_t)(pages->pages * OVERLAY_PAGE);
    off_t hole = 0;
    off_t data = 0;
    while ((data = lseek(file, hole, SEEK_DATA)) >= 0 &&
           (hole = lseek(file, data, SEEK_HOLE)) >= 0) {
        if (hole > size || data % OVERLAY_PAGE != 0 || hole % OVERLAY_PAGE != 0) {
            return error_set(err, ERR_INTERNAL, "the VMM wrote what is not a page of the guest's");
        }
        page_set_add(pages, (struct page_run){(size_t)data / OVERLAY_PAGE,
                                              (size_t)(hole - data) / OVERLAY_PAGE});
    }
    return errno == ENXIO || error_system(err, errno, "cannot find the guest's pages");
}

bool page_file_copy(int source, const struct page_set *pages, int destination, struct error *err)
{
    AUTO_FREE uint8_t *batch = memory_new(BATCH_PAGES, OVERLAY_PAGE);
    for (struct page_run run = {0}; page_set_next(pages, &run);) {
        run.count = MIN(run.count, (size_t)BATCH_PAGES);
        off_t offset = (off_t)(run.first * OVERLAY_PAGE);
        size_t size = run.count * OVERLAY_PAGE;
        ssize_t got = pread(source, batch, size, offset);
        if (got != (ssize_t)size) {
            return error_system(err, got < 0 ? errno : EIO, "cannot read the guest's pages");
        }
        if (!sparse_write(destination, offset, BYTES_OF(batch, size), err)) {
            return false;
        }
    }
    return true;
}

/* Larger blocks would report too many pages, and compression would lose a page of zeros. */
bool page_file_check_folder(const char *folder, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/.sample", folder);
    unlink(path);
    AUTO_CLOSE int file = sparse_create(path, (off_t)SAMPLE_PAGES * OVERLAY_PAGE, err);
    unlink(path);
    static const uint8_t zeros[OVERLAY_PAGE];
    if (file < 0 || !sparse_write(file, OVERLAY_PAGE, BYTES_OF(zeros, sizeof(zeros)), err)) {
        return false;
    }
    AUTO_PAGE_SET found = page_set_new(SAMPLE_PAGES);
    return (fsync(file) == 0 && page_file_scan(file, &found, err) && page_set_count(&found) == 1) ||
           error_set(err, ERR_UNSUPPORTED,
                     "the file system of %s does not keep holes of 4 KiB apart from zeros", folder);
}
