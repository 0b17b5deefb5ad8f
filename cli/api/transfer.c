#include "transfer.h"

#include <string.h>
#include <sys/param.h>

#include "answer.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/outbound/multi.h"
#include "server.h"

enum {
    CHUNK_SIZE = 256 * KIB,
    REFUSAL_MAX = 64 * KIB,
    CONNECTIONS_MAX = 16, /* further requests wait their turn */
    FIRST_STATUS_PAST_SUCCESS = 300,
};

struct transfer {
    CURL *easy;
    struct curl_slist *headers;
    const struct transfer_handler *handler;
    void *context;
    struct buffer upload;
    struct buffer refusal;
    bool upload_ended;
    bool upload_starved; /* libcurl has paused for want of bytes to send */
    bool paused;
    char reason[CURL_ERROR_SIZE];
};

static long status_of(const struct transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool is_refused(const struct transfer *transfer)
{
    return status_of(transfer) >= FIRST_STATUS_PAST_SUCCESS;
}

static void finish(void *context, CURLcode result)
{
    struct transfer *transfer = context;
    struct error err;
    bool succeeded = true;
    if (is_refused(transfer)) {
        succeeded = answer_refusal(status_of(transfer), buffer_bytes(&transfer->refusal), &err);
    } else if (result != CURLE_OK) {
        succeeded = server_failure(result, transfer->reason, &err);
    }
    transfer->handler->on_end(transfer->context, succeeded ? NULL : &err);
}

static size_t take_response(char *data, size_t unit, size_t size, void *context)
{
    struct transfer *transfer = context;
    if (is_refused(transfer)) {
        buffer_append(&transfer->refusal, BYTES_OF(data, size));
        return transfer->refusal.size <= REFUSAL_MAX ? size : 0;
    }
    if (transfer->paused) {
        return CURL_WRITEFUNC_PAUSE;
    }
    transfer->handler->on_data(transfer->context, BYTES_OF(data, size));
    return size;
}

static size_t give_upload(char *room, size_t unit, size_t capacity, void *context)
{
    struct transfer *transfer = context;
    size_t size = MIN(capacity, transfer->upload.size);
    if (size == 0) {
        transfer->upload_starved = !transfer->upload_ended;
        return transfer->upload_ended ? 0 : CURL_READFUNC_PAUSE;
    }
    memcpy(room, transfer->upload.data, size);
    buffer_consume(&transfer->upload, size);
    if (transfer->upload.size < CHUNK_SIZE) {
        transfer->handler->on_drain(transfer->context);
    }
    return size;
}

static void add_header(struct transfer *transfer, const char *line)
{
    transfer->headers = curl_slist_append(transfer->headers, line);
}

static void set_body(struct transfer *transfer, const struct request *request)
{
    if (request->json != NULL) {
        add_header(transfer, "Content-Type: application/json");
        curl_easy_setopt(transfer->easy, CURLOPT_COPYPOSTFIELDS, request->json);
    } else if (request->uploads) {
        curl_easy_setopt(transfer->easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(transfer->easy, CURLOPT_INFILESIZE_LARGE,
                         request->upload_size > 0 ? (curl_off_t)request->upload_size : -1);
        curl_easy_setopt(transfer->easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)CHUNK_SIZE);
        curl_easy_setopt(transfer->easy, CURLOPT_READFUNCTION, give_upload);
        curl_easy_setopt(transfer->easy, CURLOPT_READDATA, transfer);
    }
}

struct transfer *transfer_start(const struct request *request,
                                const struct transfer_handler *handler, void *context)
{
    struct transfer *transfer = NEW(struct transfer);
    transfer->easy = server_open(request->path, transfer->reason);
    transfer->handler = handler;
    transfer->context = context;

    AUTO_FREE char *authorization =
        text_format("Authorization: Bearer %s", request->token ? request->token : server.key);
    add_header(transfer, authorization);
    for (const char *const *line = request->headers; line != NULL && *line != NULL; line++) {
        add_header(transfer, *line);
    }
    set_body(transfer, request);
    curl_easy_setopt(transfer->easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(transfer->easy, CURLOPT_TIMEOUT_MS, request->timeout_ms);
    curl_easy_setopt(transfer->easy, CURLOPT_BUFFERSIZE, (long)CHUNK_SIZE);
    curl_easy_setopt(transfer->easy, CURLOPT_WRITEFUNCTION, take_response);
    curl_easy_setopt(transfer->easy, CURLOPT_WRITEDATA, transfer);
    multi_limit_connections(CONNECTIONS_MAX);
    multi_add(transfer->easy, finish, transfer);
    return transfer;
}

static void feed_upload(struct transfer *transfer)
{
    if (transfer->upload_starved) {
        transfer->upload_starved = false;
        curl_easy_pause(transfer->easy, CURLPAUSE_CONT);
    }
}

bool transfer_write(struct transfer *transfer, struct bytes bytes)
{
    buffer_append(&transfer->upload, bytes);
    feed_upload(transfer);
    return transfer->upload.size < CHUNK_SIZE;
}

void transfer_end_upload(struct transfer *transfer)
{
    transfer->upload_ended = true;
    feed_upload(transfer);
}

void transfer_pause(struct transfer *transfer)
{
    transfer->paused = true;
}

void transfer_resume(struct transfer *transfer)
{
    if (transfer->paused) {
        transfer->paused = false;
        curl_easy_pause(transfer->easy, CURLPAUSE_CONT);
    }
}

bool transfer_was_sent(const struct transfer *transfer)
{
    long size = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_REQUEST_SIZE, &size);
    return size > 0;
}

struct bytes transfer_refusal(const struct transfer *transfer)
{
    return buffer_bytes(&transfer->refusal);
}

uint64_t transfer_retry_after_ms(const struct transfer *transfer)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
    return (uint64_t)MAX(0, MIN(seconds, INT32_MAX)) * 1000;
}

void transfer_free(struct transfer *transfer)
{
    if (transfer == NULL) {
        return;
    }
    /* libcurl flushes what it holds for a paused transfer, and this keeps it from the handler. */
    transfer->paused = true;
    multi_release(transfer->easy);
    curl_slist_free_all(transfer->headers);
    buffer_free(&transfer->upload);
    buffer_free(&transfer->refusal);
    free(transfer);
}
