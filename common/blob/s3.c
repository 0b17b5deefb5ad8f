/* A store in S3: the calls that need the credential. Debian 12's libcurl signs a query as it is
 * written, so each one here is sorted by name, and has its `=`. */
#include <string.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "presign.h"
#include "s3_call.h"
#include "s3_object.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"

enum {
    SECONDS_PER_HOUR = 3600,
};

static struct {
    struct s3_keys keys;
    char *origin;
    char *bucket;
    char *prefix; /* empty, or ending in a slash */
} s3;

static void cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text);
    if (length >= strlen(suffix) && text_equal(text + length - strlen(suffix), suffix)) {
        text[length - strlen(suffix)] = '\0';
    }
}

static bool read_origin(struct error *err)
{
    free(s3.origin);
    s3.origin = text_is_empty(settings.s3_endpoint)
                    ? text_format("https://s3.%s.amazonaws.com", settings.s3_region)
                    : text_copy(settings.s3_endpoint);
    /* The host is signed as libcurl sends it, which is without a default port. */
    cut_suffix(s3.origin, "/");
    cut_suffix(s3.origin, text_after(s3.origin, "https:") != NULL ? ":443" : ":80");
    if (!fetch_check_url(s3.origin, err)) {
        return error_wrap(err, "--s3-endpoint");
    }
    return strpbrk(strstr(s3.origin, "//") + 2, "/?#@") == NULL ||
           error_set(err, ERR_INVALID, "--s3-endpoint takes only a scheme, a host and a port");
}

static bool open_bucket(const char *place, struct error *err)
{
    size_t bucket_length = strcspn(place, "/");
    if (bucket_length == 0 || place[strspn(place, NAME_CHARACTERS)] != '\0') {
        return error_set(err, ERR_INVALID,
                         "s3://BUCKET/PREFIX takes only letters, digits, `-`, `_`, `.` and `/`");
    }
    if (text_is_empty(settings.s3_access_key) || text_is_empty(settings.s3_secret_key)) {
        return error_set(err, ERR_INVALID, "S3 needs s3_access_key and s3_secret_key");
    }
    AUTO_FREE char *prefix = text_copy(place + bucket_length + strspn(place + bucket_length, "/"));
    cut_suffix(prefix, "/");
    free(s3.bucket);
    free(s3.prefix);
    s3.bucket = text_of_bytes(BYTES_OF(place, bucket_length));
    s3.prefix = text_format("%s%s", prefix, text_is_empty(prefix) ? "" : "/");
    s3.keys = (struct s3_keys){settings.s3_region, settings.s3_access_key, settings.s3_secret_key};
    return read_origin(err);
}

static char *presigned(const char *method, const char *key, const char *query)
{
    AUTO_FREE char *path = text_format("/%s/%s%s", s3.bucket, s3.prefix, key);
    struct presign_request request = {
        method, s3.origin,       path,
        query,  clock_unix_ms(), (uint64_t)BLOB_GRANT_HOURS * SECONDS_PER_HOUR,
    };
    return presign(&s3.keys, &request);
}

static char *url_of(const char *method, const char *key)
{
    return presigned(method, key, "");
}

struct errand {
    char *key;
    uint64_t size;
    struct blob_listing *page; /* of a removal, with the entry to remove next */
    size_t next;
    reply_fn reply;
    done_fn done;
    void *context;
};

static struct errand *errand_new(const char *key, reply_fn reply, done_fn done, void *context)
{
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){text_copy(key), .reply = reply, .done = done, .context = context};
    return errand;
}

static void errand_end(struct errand *errand, const void *reply, const struct error *err)
{
    if (errand->reply != NULL) {
        errand->reply(errand->context, reply, err);
    } else {
        errand->done(errand->context, err);
    }
    free(errand->key);
    free(errand->page);
    free(errand);
}

static void call_on_object(const char *method, const char *query, fetch_fn done,
                           struct errand *errand)
{
    AUTO_FREE char *url =
        text_format("%s/%s/%s%s%s", s3.origin, s3.bucket, s3.prefix, errand->key, query);
    s3_call(&(struct s3_request){method, url, .keys = &s3.keys}, done, errand);
}

/* ---- Multipart uploads ---- */

static void give_parts(struct errand *errand, const char *upload_id)
{
    AUTO_FREE char *escaped = presign_escape(upload_id);
    AUTO_FREE char *query = text_format("uploadId=%s", escaped);
    AUTO_FREE char *join_url = presigned("POST", errand->key, query);
    AUTO_FREE char *abort_url = presigned("DELETE", errand->key, query);
    uint64_t part_size = MAX(BLOB_PART_SIZE, howmany(errand->size, BLOB_PARTS_MAX));
    size_t count = howmany(errand->size, part_size);
    AUTO_FREE char **urls = NEW_ARRAY(char *, count);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *part = text_format("partNumber=%zu&%s", i + 1, query);
        urls[i] = presigned("PUT", errand->key, part);
    }
    struct blob_grant grant = {join_url, {(const char *const *)urls, count}, part_size, abort_url};
    errand_end(errand, &grant, NULL);
    for (size_t i = 0; i < count; i++) {
        free(urls[i]);
    }
}

static void on_upload_begun(void *context, const struct fetch_response *response,
                            const struct error *err)
{
    struct bytes xml = err == NULL ? response->body : NO_BYTES;
    AUTO_FREE char *upload_id = s3_next_element(&xml, "UploadId");
    if (upload_id != NULL) {
        give_parts(context, upload_id);
        return;
    }
    struct error missing;
    error_set(&missing, ERR_PROTOCOL, "the blob store gave an upload no id");
    errand_end(context, NULL, err != NULL ? err : &missing);
}

static void grant_parts(const char *key, uint64_t size, reply_fn done, void *context)
{
    struct errand *errand = errand_new(key, done, NULL, context);
    errand->size = size;
    call_on_object("POST", "?uploads=", on_upload_begun, errand);
}

/* ---- Listing ---- */

static char *escaped_name(const char *key)
{
    AUTO_FREE char *name = text_format("%s%s", s3.prefix, key);
    return presign_escape(name);
}

static void on_page(void *context, const struct fetch_response *response, const struct error *err);

/* `token` is where S3 said that its last page ended, and outranks `after`. Either may be empty. */
static void ask_for_page(struct errand *errand, const char *after, const char *token)
{
    AUTO_BUFFER url = {0};
    buffer_printf(&url, "%s/%s?", s3.origin, s3.bucket);
    if (!text_is_empty(token)) {
        AUTO_FREE char *escaped = presign_escape(token);
        buffer_printf(&url, "continuation-token=%s&", escaped);
    }
    AUTO_FREE char *under = escaped_name(errand->key);
    buffer_printf(&url, "list-type=2&max-keys=%d&prefix=%s", BLOB_LISTING_MAX, under);
    if (!text_is_empty(after)) {
        AUTO_FREE char *start = escaped_name(after);
        buffer_printf(&url, "&start-after=%s", start);
    }
    struct s3_request request = {"GET", buffer_text(&url), .keys = &s3.keys,
                                 .result = "ListBucketResult"};
    s3_call(&request, on_page, errand);
}

/* Returns their count. The keys are for free(). */
static size_t read_entries(struct bytes xml, struct blob_entry entries[BLOB_LISTING_MAX])
{
    size_t count = 0;
    for (; count < BLOB_LISTING_MAX; count++) {
        AUTO_FREE char *name = s3_next_element(&xml, "Key");
        AUTO_FREE char *size = s3_next_element(&xml, "Size");
        if (name == NULL || size == NULL || text_after(name, s3.prefix) == NULL) {
            break;
        }
        entries[count].key = text_copy(text_after(name, s3.prefix));
        text_to_number(size, UINT64_MAX, &entries[count].size);
    }
    return count;
}

static char *first_element(struct bytes xml, const char *name)
{
    return s3_next_element(&xml, name);
}

static void on_page(void *context, const struct fetch_response *response, const struct error *err)
{
    if (err != NULL) {
        errand_end(context, NULL, err);
        return;
    }
    AUTO_FREE char *truncated = first_element(response->body, "IsTruncated");
    AUTO_FREE char *token = first_element(response->body, "NextContinuationToken");
    AUTO_FREE struct blob_entry *entries = NEW_ARRAY(struct blob_entry, BLOB_LISTING_MAX);
    struct blob_listing page = {
        .entries = {entries, read_entries(response->body, entries)},
        .has_more = text_equal(truncated, "true"),
    };
    /* In a bucket that keeps versions, a page can be used up by what was deleted. */
    if (page.entries.count == 0 && page.has_more && !text_is_empty(token)) {
        ask_for_page(context, "", token);
        return;
    }
    errand_end(context, &page, NULL);
    for (size_t i = 0; i < page.entries.count; i++) {
        free((char *)entries[i].key);
    }
}

static void list(const char *prefix, const char *after, reply_fn done, void *context)
{
    ask_for_page(errand_new(prefix, done, NULL, context), after, "");
}

/* ---- Removing ---- */

static void on_removed(void *context, const struct fetch_response *response,
                       const struct error *err)
{
    errand_end(context, NULL, err != NULL && err->code == ERR_NOT_FOUND ? NULL : err);
}

static void remove_one(const char *key, done_fn done, void *context)
{
    call_on_object("DELETE", "", on_removed, errand_new(key, NULL, done, context));
}

static void remove_page(void *context, const void *page, const struct error *err);

static void remove_next(void *context, const struct error *err)
{
    struct errand *errand = context;
    if (err == NULL && errand->next < errand->page->entries.count) {
        remove_one(errand->page->entries.items[errand->next++].key, remove_next, errand);
    } else if (err == NULL && errand->page->has_more && errand->next > 0) {
        list(errand->key, errand->page->entries.items[errand->next - 1].key, remove_page, errand);
    } else {
        errand_end(errand, NULL, err);
    }
}

static void remove_page(void *context, const void *page, const struct error *err)
{
    struct errand *errand = context;
    if (err == NULL) {
        free(errand->page);
        errand->page = MESSAGE_COPY(blob_listing, page);
        errand->next = 0;
    }
    remove_next(errand, err);
}

static void remove_all(const char *prefix, done_fn done, void *context)
{
    list(prefix, "", remove_page, errand_new(prefix, NULL, done, context));
}

const struct blob_driver s3_driver = {
    .open = open_bucket,
    .url_of = url_of,
    .grant_parts = grant_parts,
    .remove_all = remove_all,
    .remove = remove_one,
    .get = s3_get,
    .put = s3_put,
    .upload = s3_upload,
    .write = s3_write,
    .abandon = s3_abandon,
};
