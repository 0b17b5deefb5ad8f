/* A worker's own copy of a snapshot. After an M, the input is its manifest file. Otherwise it is a
 * limit on runs, and then the runs of pages that a VMM wrote: a first page and a count for each. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/host/file.h"
#include "fuzz.h"
#include "launcher/overlay.h"
#include "snapshots/local.h"
#include "snapshots/page_file.h"
#include "store/record.h"
#include "store/sparse.h"

enum {
    GUEST_PAGES = 200, /* so that a byte can name a page past the end */
    RUN_PAGES_MAX = 3,
    RUNS_MAX = 24,
};

static char *write_file(const char *name, struct bytes content)
{
    char *path = text_format("%s/%s", scratch_folder(), name);
    struct error err;
    bool is_written = file_replace(path, content, 0600, &err);
    assert(is_written);
    return path;
}

/* Every file is empty. Returns their digest. */
static const char *furnish_folder(void)
{
    static struct digest digest;
    if (digest.hex[0] == '\0') {
        for (size_t i = 0; i < PART_FILE_COUNT; i++) {
            free(write_file(part_files[i], NO_BYTES));
        }
        for (size_t i = 0; i < BASE_COUNT; i++) {
            free(write_file(vmm_file_name(base_files[i]), NO_BYTES));
        }
        AUTO_FREE char *path = write_file("manifest", NO_BYTES);
        struct error err;
        sparse_digest(path, &digest, &err);
    }
    return digest.hex;
}

static void read_manifest(struct bytes content)
{
    const char *digest = furnish_folder();
    free(write_file("manifest", content));
    struct error err;
    AUTO_FREE struct snapshot_manifest *manifest =
        record_read(scratch_folder(), "manifest", snapshot_manifest_type(), &err);
    assert(manifest != NULL || err.code == ERR_PROTOCOL || err.code == ERR_UNSUPPORTED);
    struct local local = {.folder = (char *)scratch_folder(), .manifest = manifest};
    if (!local_check(&local, &err)) {
        assert(err.code == ERR_SNAPSHOT_DAMAGED);
        return;
    }
    assert(manifest != NULL);
    for (size_t i = 0; i < PART_FILE_COUNT; i++) {
        assert(text_equal(manifest->files.items[i].digest, digest));
    }
    for (size_t i = 0; i < BASE_COUNT; i++) {
        assert(text_equal(manifest->description.bases.items[i].digest, digest));
    }
}

static void check_gaps(struct page_set *pages, size_t runs_max)
{
    AUTO_PAGE_SET gaps = page_set_gaps_to_fill(pages, runs_max);
    size_t total = page_set_count(pages) + page_set_count(&gaps);
    for (struct page_run run = {0}; page_set_next(&gaps, &run);) {
        page_set_add(pages, run);
    }
    assert(page_set_count(pages) == total);
    size_t runs = 0;
    for (struct page_run run = {0}; page_set_next(pages, &run);) {
        runs++;
    }
    assert(runs <= runs_max);
}

static void read_pages(struct bytes script)
{
    size_t runs_max = 1 + take_byte(&script) % RUNS_MAX;
    AUTO_CLOSE int file = memfd_create("overlay", 0);
    AUTO_PAGE_SET written = page_set_new(GUEST_PAGES);
    bool is_within = true;
    struct error err;
    for (size_t i = 0; i < RUNS_MAX && script.size > 0; i++) {
        size_t first = take_byte(&script);
        size_t end = first + 1 + take_byte(&script) % RUN_PAGES_MAX;
        for (size_t page = first; page < end; page++) {
            sparse_write(file, (off_t)(page + 1) * OVERLAY_PAGE - 1, BYTES_OF("x", 1), &err);
        }
        is_within = is_within && end <= GUEST_PAGES;
        if (is_within) {
            page_set_add(&written, (struct page_run){first, end - first});
        }
    }
    AUTO_PAGE_SET found = page_set_new(GUEST_PAGES);
    bool is_scanned = page_file_scan(file, &found, &err);
    assert(is_scanned == is_within);
    if (is_scanned) {
        assert(same_bytes(page_set_bytes(&found), page_set_bytes(&written)));
        check_gaps(&found, runs_max);
    }
}

void fuzz_one(struct bytes input)
{
    if (take_byte(&input) == 'M') {
        read_manifest(input);
    } else {
        read_pages(input);
    }
}
