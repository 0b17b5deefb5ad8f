/* The stored form of snapshots, copies of disks, and sets of pages, on real files. */
#include "unit.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "snapshots/archive.h"
#include "snapshots/digests.h"
#include "snapshots/disk_copy.h"
#include "snapshots/page_set.h"
#include "store/sparse.h"

enum {
    PAGE = 4096,
    HEADER_SIZE = 40,
    FEED_SIZE = 70001,
};

static struct error err;
static const char *const names[] = {"empty", "data"};
static const struct archive original = {{(const uint8_t *)"secret", 6}, "name", ".", {names, 2}};

static int enter_scratch_folder(void **state)
{
    char *folder = text_copy("/tmp/warren-snapshot-XXXXXX");
    *state = folder;
    return mkdtemp(folder) == NULL ? -1 : chdir(folder);
}

static int remove_scratch_folder(void **state)
{
    AUTO_FREE char *folder = *state;
    return folder_remove(folder, &err) ? 0 : -1;
}

static void assert_same_content(const char *left, const char *right)
{
    struct digest digests[2];
    assert_true(sparse_digest(left, &digests[0], &err) && sparse_digest(right, &digests[1], &err));
    assert_string_equal(digests[0].hex, digests[1].hex);
}

static void write_noise(int fd, size_t offset, size_t size)
{
    AUTO_FREE uint8_t *noise = memory_new(size, 1);
    for (size_t done = 0; done < size; done++) {
        noise[done] = (uint8_t)(random() >> 8);
    }
    assert_true(sparse_write(fd, (off_t)offset, BYTES_OF(noise, size), &err));
}

/* Its data is `runs` of that size, with holes between them. */
static struct buffer make_object(size_t runs, size_t size)
{
    AUTO_CLOSE int empty = sparse_create("empty", 0, &err);
    AUTO_CLOSE int data = sparse_create("data", 64 * MIB + 1, &err);
    for (size_t i = 0; i < runs; i++) {
        write_noise(data, i * (size + 2 * (size_t)PAGE), size);
    }
    AUTO_CLOSE int out = sparse_create("object", 0, &err);
    struct buffer object = {0};
    assert_true(empty >= 0 && archive_write(&original, out, &err));
    assert_true(file_read("object", 64 * MIB, &object, &err));
    return object;
}

static bool extract(struct archive archive, struct bytes object)
{
    archive.folder = "out";
    assert_true(folder_remove("out", &err) && folder_make("out", 0700, &err));
    struct archive_reader *reader = archive_reader_new(&archive);
    AUTO_BUFFER input = {0};
    bool sound = true;
    while (sound && object.size > 0) {
        size_t size = MIN(object.size, (size_t)FEED_SIZE);
        buffer_append(&input, BYTES_OF(object.data, size));
        object = bytes_after(object, size);
        sound = archive_reader_feed(reader, &input, &err);
    }
    sound = sound && archive_reader_finish(reader, buffer_bytes(&input), &err);
    archive_reader_free(reader);
    return sound;
}

static void assert_damaged(struct archive archive, struct bytes object)
{
    assert_false(extract(archive, object));
    assert_int_equal(err.code, ERR_SNAPSHOT_DAMAGED);
}

static void noise_in_many_pieces_comes_back_within_the_promised_size(void **state)
{
    AUTO_BUFFER object = make_object(1000, PAGE);
    uint64_t data_size = 0;
    assert_true(sparse_measure("data", &data_size, &err));
    assert_in_range(object.size, 1000 * PAGE, archive_size_max(data_size));
    assert_true(extract(original, buffer_bytes(&object)));
    assert_same_content("data", "out/data");
    assert_same_content("empty", "out/empty");
}

static void every_changed_byte_and_every_cut_is_detected(void **state)
{
    AUTO_BUFFER object = make_object(1, 50);
    for (size_t i = 0; i < object.size; i++) {
        object.data[i] ^= 1U << (i % 8);
        assert_damaged(original, buffer_bytes(&object));
        object.data[i] ^= 1U << (i % 8);
        assert_damaged(original, BYTES_OF(object.data, i));
    }
    assert_true(extract(original, buffer_bytes(&object)));
    buffer_append_text(&object, "x");
    assert_damaged(original, buffer_bytes(&object));
}

static void an_object_opens_only_with_its_own_name_and_key(void **state)
{
    AUTO_BUFFER object = make_object(1, 50);
    struct archive other = original;
    other.name = "other";
    assert_damaged(other, buffer_bytes(&object));
    other = original;
    other.secret = bytes_of_text("guess");
    assert_damaged(other, buffer_bytes(&object));
}

static struct bytes take_chunk(struct bytes *rest)
{
    uint32_t length = 0;
    memcpy(&length, rest->data, sizeof(length));
    struct bytes chunk = BYTES_OF(rest->data, sizeof(length) + le32toh(length));
    *rest = bytes_after(*rest, chunk.size);
    return chunk;
}

static void chunks_cannot_be_moved_repeated_or_left_out(void **state)
{
    AUTO_BUFFER object = make_object(1, 3 * (size_t)ARCHIVE_CHUNK_SIZE);
    struct bytes rest = bytes_after(buffer_bytes(&object), HEADER_SIZE);
    struct bytes chunks[4];
    for (size_t i = 0; i < COUNT_OF(chunks); i++) {
        chunks[i] = take_chunk(&rest);
    }
    static const char *const orders[] = {"0123", "0213", "01123", "013", "012", "01233"};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        AUTO_BUFFER arranged = {0};
        buffer_append(&arranged, BYTES_OF(object.data, HEADER_SIZE));
        for (const char *digit = orders[i]; *digit != '\0'; digit++) {
            buffer_append(&arranged, chunks[*digit - '0']);
        }
        assert_int_equal(extract(original, buffer_bytes(&arranged)), i == 0);
    }
}

static void a_copy_follows_writes_and_discards(void **state)
{
    AUTO_CLOSE int disk = sparse_create("disk", 16 * MIB, &err);
    AUTO_CLOSE int copy = sparse_create("copy", 16 * MIB, &err);
    write_noise(disk, 0, MIB);
    write_noise(disk, 15 * MIB, MIB);
    assert_true(disk_copy_update(disk, copy, &err));
    assert_same_content("disk", "copy");

    write_noise(disk, 100, 1);
    write_noise(disk, 8 * MIB, PAGE);
    const int discard = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    assert_int_equal(fallocate(disk, discard, PAGE, PAGE), 0);
    assert_int_equal(fallocate(disk, discard, 15 * MIB, MIB), 0);
    assert_true(disk_copy_update(disk, copy, &err));
    assert_same_content("disk", "copy");
}

static void a_remembered_digest_does_not_hide_a_change(void **state)
{
    AUTO_CLOSE int file = sparse_create("file", PAGE, &err);
    assert_int_equal(futimens(file, (struct timespec[2]){0}), 0);
    struct digest digest;
    assert_true(digests_get("file", &digest, &err) && digests_check("file", digest.hex, &err));
    assert_true(sparse_write(file, 0, bytes_of_text("x"), &err));
    assert_false(digests_check("file", digest.hex, &err));
    assert_int_equal(err.code, ERR_SNAPSHOT_DAMAGED);
    assert_false(digests_check("absent", digest.hex, &err));
    assert_int_equal(err.code, ERR_SNAPSHOT_DAMAGED);
}

static void the_narrowest_gaps_are_filled_first(void **state)
{
    AUTO_PAGE_SET set = page_set_new(256);
    static const struct page_run runs[] = {{3, 7}, {11, 1}, {15, 20}, {250, 6}};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        page_set_add(&set, runs[i]);
    }
    struct page_run run = {0};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        assert_true(page_set_next(&set, &run));
        assert_memory_equal(&run, &runs[i], sizeof(run));
    }
    assert_false(page_set_next(&set, &run));

    static const size_t filled_for_limit[] = {[1] = 219, [2] = 4, [3] = 1, [4] = 0};
    for (size_t limit = 1; limit < COUNT_OF(filled_for_limit); limit++) {
        AUTO_PAGE_SET gaps = page_set_gaps_to_fill(&set, limit);
        assert_int_equal(page_set_count(&gaps), filled_for_limit[limit]);
    }
}

#define IN_FOLDER(test) \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, remove_scratch_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(noise_in_many_pieces_comes_back_within_the_promised_size),
        IN_FOLDER(every_changed_byte_and_every_cut_is_detected),
        IN_FOLDER(an_object_opens_only_with_its_own_name_and_key),
        IN_FOLDER(chunks_cannot_be_moved_repeated_or_left_out),
        IN_FOLDER(a_copy_follows_writes_and_discards),
        IN_FOLDER(a_remembered_digest_does_not_hide_a_change),
        cmocka_unit_test(the_narrowest_gaps_are_filled_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
