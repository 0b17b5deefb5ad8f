/* The answers that S3 may give, and that a healthy server never does. */
#include <uv.h>

#include "canned_server.h"
#include "common/blob/driver.h"
#include "common/blob/store.h"
#include "common/host/settings.h"

#define REFUSAL(status, code) CANNED(status, "") "<Error><Code>" code "</Code></Error>"
#define PART_TAKEN CANNED(200, "ETag: \"tag\"\r\n")
#define JOINED CANNED(200, "") " <CompleteMultipartUploadResult></CompleteMultipartUploadResult>"
#define LISTING(content) CANNED(200, "") "<ListBucketResult>" content "</ListBucketResult>"
#define ENTRY(key) "<Contents><Key>" key "</Key><Size>1</Size></Contents>"
#define TRUNCATED "<IsTruncated>true</IsTruncated>"

static bool is_done;
static struct error failure;

static void on_done(void *context, const struct error *err)
{
    is_done = true;
    failure = err != NULL ? *err : (struct error){0};
}

static void on_bytes(void *context, struct bytes bytes, const struct error *err)
{
    on_done(NULL, err);
}

static void begin(const char *const *answers)
{
    static char endpoint[sizeof("http://") + sizeof(canned.host)];
    canned_listen();
    canned_start(answers);
    stpcpy(stpcpy(endpoint, "http://"), canned.host);
    settings.s3_endpoint = endpoint;
    settings.s3_region = "here";
    settings.s3_access_key = "id";
    settings.s3_secret_key = "secret";
    settings.blob_store = "s3://bucket";
    assert_true(blob_store_open(&failure));
    is_done = false;
}

/* Returns how many requests it took. */
static size_t await(void)
{
    while (!is_done) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    return canned_stop();
}

static size_t get(uint64_t offset, const char *const *answers)
{
    begin(answers);
    AUTO_FREE struct blob_grant *grant = blob_grant_read("key");
    blob_get(grant, offset, 100, on_bytes, NULL);
    return await();
}

static size_t write_one_part(const char *const *answers)
{
    begin(answers);
    AUTO_FREE char *url = text_format("http://%s/bucket/key", canned.host);
    struct blob_grant grant = {.url = url, .part_urls = {(const char *[]){url}, 1}};
    struct blob_writer *writer = blob_writer_open(&grant);
    blob_writer_put(writer, bytes_of_text("part"), true, on_done, NULL);
    size_t count = await();
    blob_writer_close(writer);
    return count;
}

static void parts_are_joined_only_when_the_answer_says_so(void **state)
{
    const char *answers[] = {
        PART_TAKEN, CANNED(200, "") "  ", REFUSAL(200, "InternalError"), JOINED, NULL,
    };
    assert_int_equal(write_one_part(answers), 4);
    assert_string_equal(failure.message, "");
    assert_contains(canned_request(3), "<PartNumber>1</PartNumber><ETag>\"tag\"</ETag>");
}

static void a_lost_upload_is_no_missing_object(void **state)
{
    assert_int_equal(write_one_part((const char *[]){REFUSAL(404, "NoSuchUpload"), NULL}), 1);
    assert_int_equal(failure.code, ERR_INTERNAL);
    assert_contains(failure.message, "404 NoSuchUpload");
}

static void passing_refusals_are_outlasted(void **state)
{
    const char *answers[] = {
        CANNED(429, "Retry-After: 1\r\n"), REFUSAL(400, "RequestTimeout"),
        REFUSAL(409, "OperationAborted"),  REFUSAL(503, "SlowDown"),
        CANNED(206, "") "bytes",           NULL,
    };
    assert_int_equal(get(1, answers), 5);
    assert_string_equal(failure.message, "");
    /* The loop's clock may lag a little behind the server's. */
    assert_true(canned.times_ms[1] - canned.times_ms[0] >= 500);
}

static void a_wrong_region_is_named_at_once(void **state)
{
    const char *answers[] = {CANNED(301, "x-amz-bucket-region: eu-west-3\r\n"), JOINED, NULL};
    assert_int_equal(get(0, answers), 1);
    assert_contains(failure.message, "in the region eu-west-3");
}

static void an_ignored_range_does_not_pass_for_the_range(void **state)
{
    const char *whole[] = {CANNED(200, "") "0123456789", NULL};
    get(0, whole);
    assert_int_equal(failure.code, 0);
    get(5, whole);
    assert_int_equal(failure.code, ERR_PROTOCOL);
}

static void a_removal_goes_past_empty_pages_and_never_back(void **state)
{
    const char *answers[] = {
        CANNED(200, "") "<ListBucketResult>",
        LISTING(TRUNCATED "<NextContinuationToken>a/b=</NextContinuationToken>"),
        LISTING(TRUNCATED ENTRY("old/1")),
        CANNED(204, ""),
        LISTING(ENTRY("old/2")),
        CANNED(204, ""),
        NULL,
    };
    begin(answers);
    s3_driver.remove_all("old/", on_done, NULL);
    assert_int_equal(await(), 6);
    assert_string_equal(failure.message, "");
    assert_contains(canned_request(2), "?continuation-token=a%2Fb%3D&list-type=2&");
    assert_contains(canned_request(4), "&start-after=old%2F1 ");
    assert_contains(canned_request(5), "DELETE /bucket/old/2 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_are_joined_only_when_the_answer_says_so),
        cmocka_unit_test(a_lost_upload_is_no_missing_object),
        cmocka_unit_test(passing_refusals_are_outlasted),
        cmocka_unit_test(a_wrong_region_is_named_at_once),
        cmocka_unit_test(an_ignored_range_does_not_pass_for_the_range),
        cmocka_unit_test(a_removal_goes_past_empty_pages_and_never_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
