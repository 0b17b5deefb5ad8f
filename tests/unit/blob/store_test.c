/* Runs against a folder, or against the store that WARREN_BLOB_STORE and WARREN_S3_* name:
 * tests/system/test_blob_store.py points those at a real S3 server. */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <uv.h>

#include "common/blob/presign.h"
#include "common/blob/store.h"
#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"
#include "unit.h"

static char folder[] = "/tmp/warren-blob-test-XXXXXX";

static struct {
    bool is_done;
    struct error err;
    struct buffer bytes;
    void *reply;
} outcome;

static atomic_bool has_synced_name;

/* Watches libc's. */
int fsync(int fd)
{
    has_synced_name |= faccessat(fd, "durable", F_OK, 0) == 0;
    return (int)syscall(SYS_fsync, fd);
}

static void on_done(void *context, const struct error *err)
{
    outcome.is_done = true;
    outcome.err = err != NULL ? *err : (struct error){0};
}

static void on_bytes(void *context, struct bytes bytes, const struct error *err)
{
    buffer_free(&outcome.bytes);
    buffer_append(&outcome.bytes, bytes);
    on_done(NULL, err);
}

static void on_reply(void *type, const void *reply, const struct error *err)
{
    outcome.reply = err == NULL ? message_copy(type, reply) : NULL;
    on_done(NULL, err);
}

static enum error_code await(void)
{
    assert_false(outcome.is_done);
    while (!outcome.is_done) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    outcome.is_done = false;
    return outcome.err.code;
}

static void await_success(void)
{
    await();
    assert_string_equal(outcome.err.message, "");
}

static void put(const char *key, const char *text)
{
    AUTO_FREE struct blob_grant *grant = blob_grant_write(key);
    blob_put(grant, bytes_of_text(text), on_done, NULL);
    await_success();
}

static enum error_code get(const char *key, uint64_t offset, size_t length)
{
    AUTO_FREE struct blob_grant *grant = blob_grant_read(key);
    blob_get(grant, offset, length, on_bytes, NULL);
    return await();
}

static void reads_ranges(void **state)
{
    put("ranges/digits", "0123456789");
    assert_int_equal(get("ranges/digits", 2, 3), 0);
    assert_string_equal(buffer_text(&outcome.bytes), "234");
    assert_int_equal(get("ranges/digits", 8, 100), 0);
    assert_string_equal(buffer_text(&outcome.bytes), "89");
    assert_int_equal(get("ranges/digits", 10, 1), 0);
    assert_int_equal(outcome.bytes.size, 0);
    put("ranges/empty", "");
    assert_int_equal(get("ranges/empty", 0, 1), 0);
    assert_int_equal(get("ranges/absent", 0, 1), ERR_NOT_FOUND);
}

static void a_folder_is_synced_once_it_names_the_object(void **state)
{
    put("synced/durable", "1");
    assert_int_equal(has_synced_name, text_equal(settings.blob_store, folder));
}

static bool collect(void *context, struct bytes bytes)
{
    buffer_append(context, bytes);
    return true;
}

static enum error_code stream(const char *key, uint64_t offset, uint64_t length, struct buffer *out)
{
    static const struct blob_reader_handler handler = {collect, on_done};
    AUTO_FREE struct blob_grant *grant = blob_grant_read(key);
    struct blob_reader *reader = blob_reader_open(grant, offset, length, &handler, out);
    enum error_code code = await();
    blob_reader_close(reader);
    return code;
}

static void uploads_a_file_of_several_parts(void **state)
{
    const size_t size = 2 * BLOB_PART_SIZE + 12345;
    AUTO_FREE uint8_t *content = NEW_ARRAY(uint8_t, size);
    random_fill(content, size);
    AUTO_FREE char *path = text_format("%s/source", folder);
    assert_true(file_replace(path, BYTES_OF(content, size), 0600, &outcome.err));

    blob_grant_upload("large/one", size, on_reply, (void *)blob_grant_type());
    await_success();
    AUTO_FREE struct blob_grant *grant = TAKE(outcome.reply);
    assert_int_equal(grant->part_urls.count, text_after(grant->url, "http") != NULL ? 3 : 0);
    blob_upload(grant, path, on_done, NULL);
    await_success();

    AUTO_BUFFER whole = {0};
    assert_int_equal(stream("large/one", 0, BLOB_TO_END, &whole), 0);
    assert_int_equal(whole.size, size);
    assert_memory_equal(whole.data, content, size);
    AUTO_BUFFER middle = {0};
    assert_int_equal(stream("large/one", 7, BLOB_PART_SIZE + 1, &middle), 0);
    assert_int_equal(middle.size, BLOB_PART_SIZE + 1);
    assert_memory_equal(middle.data, content + 7, middle.size);
    assert_int_equal(stream("large/one", size - 1, 2, &middle), ERR_PROTOCOL);
}

static void removes_only_from_its_own_store(void **state)
{
    put("old/a/1", "1");
    put("old/a/2", "2");
    put("old/ab", "3");
    blob_store_claim("cls_first", on_done, NULL);
    await_success();
    blob_store_claim("cls_second", on_done, NULL);
    assert_int_equal(await(), ERR_CONFLICT);
    blob_remove_all("old/a/", on_done, NULL);
    assert_int_equal(await(), ERR_CONFLICT);
    assert_int_equal(get("old/a/1", 0, 1), 0);

    blob_store_claim("cls_first", on_done, NULL);
    await_success();
    for (int repeat = 0; repeat < 2; repeat++) {
        blob_remove_all("old/a/", on_done, NULL);
        await_success();
    }
    assert_int_equal(get("old/a/2", 0, 1), ERR_NOT_FOUND);
    assert_int_equal(get("old/ab", 0, 1), 0);
    blob_remove("old/ab", on_done, NULL);
    await_success();
    assert_int_equal(get("old/ab", 0, 1), ERR_NOT_FOUND);
}

/* The worked example of Amazon's "Authenticating Requests: Using Query Parameters". */
static void presigns_as_amazon_does(void **state)
{
    struct s3_keys keys = {"us-east-1", "AKIAIOSFODNN7EXAMPLE",
                           "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
    struct presign_request request = {
        "GET", "https://examplebucket.s3.amazonaws.com", "/test.txt", "", 1369353600000, 86400,
    };
    AUTO_FREE char *url = presign(&keys, &request);
    assert_string_equal(strrchr(url, '=') + 1,
                        "aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404");
}

static int open_store(void **state)
{
    assert_non_null(mkdtemp(folder));
    setenv("WARREN_BLOB_STORE", folder, 0);
    assert_true(settings_load(PROGRAM_BROKER, (char *[]){NULL}, &outcome.err));
    assert_true(blob_store_open(&outcome.err));
    return 0;
}

static int remove_folder(void **state)
{
    return folder_remove(folder, &outcome.err) ? 0 : -1;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_ranges),
        cmocka_unit_test(a_folder_is_synced_once_it_names_the_object),
        cmocka_unit_test(uploads_a_file_of_several_parts),
        cmocka_unit_test(removes_only_from_its_own_store),
        cmocka_unit_test(presigns_as_amazon_does),
    };
    return cmocka_run_group_tests(tests, open_store, remove_folder);
}
