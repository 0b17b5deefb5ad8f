/* SPACE's two verbs that carry content as base64. A plain write is a batch of one, and a batch is
 * written in order, so that it may append to what it has just written. */
#include "files.h"

#include <string.h>

#include "files/call.h"
#include "native.h"
#include "web/fields.h"
#include "web/idempotency.h"
#include "web/json.h"
#include "web/steps.h"

enum {
    WRITE_SIZE_MAX = 16 * MIB,
    WRITE_BODY_MAX = 24 * MIB,
    BATCH_ENTRIES_MAX = 256,
    BATCH_SIZE_MAX = 3 * MIB,
    BATCH_BODY_MAX = 8 * MIB,
};

struct pending_write {
    struct file_write_request message;
    size_t size;
};

struct batch {
    bool is_plain_write;
    struct pending_write *writes;
    size_t count;
    size_t written;
    struct buffer content; /* of the writes not yet begun, end to end */
};

static void release_batch(void *context)
{
    struct batch *batch = context;
    buffer_free(&batch->content);
    free(batch->writes);
}

static struct batch *batch_new(struct request *request, size_t capacity)
{
    struct batch *batch = REQUEST_NEW(request, struct batch);
    batch->writes = NEW_ARRAY(struct pending_write, capacity);
    request_defer(request, release_batch, batch);
    request->state = batch;
    return batch;
}

static bool add_write(struct request *request, const json_t *object, struct error *err)
{
    struct batch *batch = request->state;
    struct pending_write *write = &batch->writes[batch->count++];
    size_t size_before = batch->content.size;
    if (!native_read_place(request, object, "path", &write->message.file, err) ||
        !field_bool(object, "append", &write->message.append, err) ||
        !field_bool(request->json, "parents", &write->message.parents, err) ||
        !field_require(object, "data_base64", err) ||
        !field_base64(object, "data_base64", &batch->content, err)) {
        return false;
    }
    write->size = batch->content.size - size_before;
    return true;
}

static void write_next(struct request *request);

static void on_written(struct request *request, const void *entry)
{
    struct batch *batch = request->state;
    batch->written++;
    write_next(request);
}

static void on_write_failed(struct request *request, const struct error *err)
{
    const struct batch *batch = request->state;
    struct error failure = *err;
    if (batch->written > 0) {
        error_wrap(&failure, "only %zu of %zu files were written", batch->written, batch->count);
        request->idempotency->took_effect = true;
    }
    request_fail(request, &failure);
}

static void write_next(struct request *request)
{
    static const struct file_call call = {METHOD_WRITE_FILE, .on_reply = on_written,
                                          .on_failure = on_write_failed};
    struct batch *batch = request->state;
    if (batch->written < batch->count) {
        struct pending_write *write = &batch->writes[batch->written];
        write->message.change_id = native_change_id(request, batch->written);
        file_call_with_bytes(request, &call, &write->message,
                             BYTES_OF(batch->content.data, write->size));
        buffer_consume(&batch->content, write->size);
    } else if (batch->is_plain_write) {
        request_reply(request, 200,
                      json_pack("{s:o}", "bytes_written", json_of_number(batch->writes[0].size)));
    } else {
        request_reply(request, 200,
                      json_pack("{s:o}", "files_written", json_of_number(batch->count)));
    }
}

static void reach_guest(struct request *request)
{
    with_guest(request, write_next);
}

static void handle_write(struct request *request)
{
    struct batch *batch = batch_new(request, 1);
    batch->is_plain_write = true;
    struct error err;
    if (!add_write(request, request->json, &err)) {
        request_fail(request, &err);
    } else if (batch->content.size > WRITE_SIZE_MAX) {
        request_refuse(request, ERR_TOO_LARGE,
                       "a write carries at most %d bytes: PUT larger files to files/content",
                       WRITE_SIZE_MAX);
    } else {
        with_idempotency(request, reach_guest);
    }
}

static bool read_batch(struct request *request, struct error *err)
{
    json_t *entries = NULL;
    if (!field_require(request->json, "entries", err) ||
        !field_array(request->json, "entries", &entries, err)) {
        return false;
    }
    if (json_array_size(entries) == 0 || json_array_size(entries) > BATCH_ENTRIES_MAX) {
        return error_invalid(err, "entries", "a batch has 1 to %d entries", BATCH_ENTRIES_MAX);
    }
    const struct batch *batch = batch_new(request, json_array_size(entries));
    size_t paths_size = 0;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (!add_write(request, json_array_get(entries, i), err)) {
            return error_wrap(err, "entries[%zu]", i);
        }
        const struct file_write_request *write = &batch->writes[i].message;
        if (write->append && write->parents) {
            return error_invalid(err, "parents", "a batch cannot both append and make parents");
        }
        paths_size += strlen(write->file.path);
    }
    return batch->content.size + paths_size <= BATCH_SIZE_MAX ||
           error_invalid(err, "entries", "a batch carries at most %d bytes of data and paths",
                         BATCH_SIZE_MAX);
}

static void handle_write_batch(struct request *request)
{
    struct error err;
    if (read_batch(request, &err)) {
        with_idempotency(request, reach_guest);
    } else {
        request_fail(request, &err);
    }
}

const struct route native_file_write_routes[] = {
    {"POST", SANDBOX_PATH "/files:write", handle_write, .body_limit = WRITE_BODY_MAX},
    {"POST", SANDBOX_PATH "/files:write_batch", handle_write_batch, .body_limit = BATCH_BODY_MAX},
    {0},
};
