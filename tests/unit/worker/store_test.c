/* Sparse files, records, the record of a process, and the boot cache, on real files. */
#include "unit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "boots/cache.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "store/folders.h"
#include "store/record.h"
#include "store/sparse.h"
#include "vmm/process.h"
#include "vmm/vmm.h"

static struct error err;

static int enter_scratch_folder(void **state)
{
    char *folder = text_copy("/tmp/warren-store-XXXXXX");
    *state = folder;
    folders.boots = "boots";
    return mkdtemp(folder) == NULL ? -1 : chdir(folder);
}

static int remove_scratch_folder(void **state)
{
    AUTO_FREE char *folder = *state;
    return folder_remove(folder, &err) ? 0 : -1;
}

static struct digest digest_of(const char *path)
{
    struct digest digest;
    assert_true(sparse_digest(path, &digest, &err));
    return digest;
}

static void copies_and_digests_ignore_where_the_holes_are(void **state)
{
    static const uint8_t zeros[4 * MIB];
    const off_t size = 64 * MIB + 100;
    AUTO_CLOSE int original = sparse_create("original", size, &err);
    assert_int_equal(pwrite(original, zeros, sizeof(zeros), 0), sizeof(zeros));
    assert_int_equal(pwrite(original, "across", 6, MIB - 3), 6);
    assert_int_equal(pwrite(original, "end", 3, size - 3), 3);

    AUTO_CLOSE int copy = sparse_create("copy", size, &err);
    assert_true(sparse_copy(original, copy, &err));
    char text[7] = {0};
    assert_int_equal(pread(copy, text, 6, MIB - 3), 6);
    assert_string_equal(text, "across");

    struct digest sealed;
    struct stat status;
    assert_true(sparse_seal("original", &sealed, &err));
    assert_int_equal(fstat(original, &status), 0);
    assert_true((size_t)status.st_blocks * 512 < MIB);
    assert_true(text_equal(sealed.hex, digest_of("original").hex));
    assert_true(text_equal(sealed.hex, digest_of("copy").hex));
    assert_int_equal(pwrite(copy, "E", 1, size - 3), 1);
    assert_false(text_equal(sealed.hex, digest_of("copy").hex));
}

static void a_later_format_is_not_taken_for_damage(void **state)
{
    AUTO_BUFFER later = {0};
    MESSAGE_ENCODE(stored_record, &(struct stored_record){.format = 2}, &later);
    assert_true(file_replace("later", buffer_bytes(&later), 0600, &err));
    assert_null(record_read(".", "later", claim_record_type(), &err));
    assert_false(record_is_absent(&err));

    assert_true(file_replace("cut", NO_BYTES, 0600, &err));
    assert_null(record_read(".", "cut", claim_record_type(), &err));
    assert_true(record_is_absent(&err));
}

static void a_reused_pid_is_not_our_process(void **state)
{
    assert_true(process_record(".", getpid(), "qemu", &err));
    AUTO_CLOSE int found = process_find(".", &err);
    assert_true(found >= 0);

    AUTO_FREE struct vmm_record *record = record_read(".", "process", vmm_record_type(), &err);
    record->start_ticks--;
    assert_true(record_write(".", "process", vmm_record_type(), record, &err));
    assert_int_equal(process_find(".", &err), -1);
    assert_int_equal(err.code, ERR_NOT_FOUND);
}

static struct cache_entry open_entry(const char *name)
{
    struct cache_entry entry = {.key = digest_sha256(bytes_of_text(name)), .lock = -1};
    assert_true(cache_open(&entry, &err));
    return entry;
}

static void fill_file(const struct cache_entry *entry, enum vmm_file file, const char *content)
{
    AUTO_FREE char *path = text_format("%s/%s", entry->folder, vmm_file_name(file));
    assert_true(file_replace(path, bytes_of_text(content), 0600, &err));
}

static struct cache_entry make_entry(const char *name, time_t used_at)
{
    struct cache_entry entry = open_entry(name);
    for (enum vmm_file file = 0; file < VMM_FILE_COUNT; file++) {
        fill_file(&entry, file, name);
    }
    assert_true(cache_seal(&entry, &(struct boot_manifest){0}, &err));
    const struct timespec times[] = {{.tv_sec = used_at}, {.tv_sec = used_at}};
    assert_int_equal(utimensat(AT_FDCWD, entry.folder, times, 0), 0);
    return entry;
}

static bool is_cached(const char *name)
{
    struct cache_entry entry = open_entry(name);
    bool complete = entry.complete;
    cache_close(&entry);
    return complete;
}

static void one_worker_at_a_time_makes_an_entry(void **state)
{
    struct cache_entry first = open_entry("shape");
    struct cache_entry second = {.key = first.key, .lock = -1};
    assert_false(cache_open(&second, &err));
    assert_int_equal(err.code, ERR_BUSY);

    AUTO_FREE char *folder = text_copy(first.folder);
    assert_true(cache_trim(0, &err));
    assert_int_equal(access(folder, F_OK), 0);
    cache_close(&first);
    assert_true(cache_trim(1, &err));
    assert_int_equal(access(folder, F_OK), -1);
}

static void a_damaged_entry_is_not_used(void **state)
{
    struct cache_entry entry = make_entry("shape", 1);
    assert_true(is_cached("shape"));
    fill_file(&entry, VMM_MEMORY, "shapE");
    assert_false(is_cached("shape"));
    cache_close(&entry);
}

static void eviction_takes_the_oldest_that_is_not_in_use(void **state)
{
    struct cache_entry held = make_entry("held", 1);
    struct cache_entry old = make_entry("old", 2);
    struct cache_entry recent = make_entry("recent", 3);
    cache_close(&old);
    cache_close(&recent);
    assert_true(cache_trim(2, &err));
    assert_true(is_cached("held"));
    assert_true(is_cached("recent"));
    assert_false(is_cached("old"));
    cache_close(&held);
}

#define IN_SCRATCH(test) \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, remove_scratch_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(copies_and_digests_ignore_where_the_holes_are),
        IN_SCRATCH(a_later_format_is_not_taken_for_damage),
        IN_SCRATCH(a_reused_pid_is_not_our_process),
        IN_SCRATCH(one_worker_at_a_time_makes_an_entry),
        IN_SCRATCH(a_damaged_entry_is_not_used),
        IN_SCRATCH(eviction_takes_the_oldest_that_is_not_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
