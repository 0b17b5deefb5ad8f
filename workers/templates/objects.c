#include "objects.h"

#include <uv.h>

#include "common/blob/object.h"
#include "common/bus/bus.h"
#include "common/core/memory.h"
#include "node/heartbeat.h"
#include "node/identity.h"
#include "thread.h"

enum {
    RANGE_SIZE = 4 * MIB,
    CALL_TIMEOUT_MS = 30000,
    /* Enough for another broker to take over. */
    CALL_TRIES = 30,
    CALL_PAUSE_MS = 500,
};

static bool gather(void *context, struct bytes bytes, struct error *err)
{
    struct gathering *gathering = context;
    if (bytes.size > gathering->size_max - gathering->bytes.size) {
        return error_set(err, ERR_TOO_LARGE, "it is over the limit of %zu bytes",
                         gathering->size_max);
    }
    buffer_append(&gathering->bytes, bytes);
    return true;
}

struct sink sink_gather(struct gathering *gathering)
{
    return (struct sink){gather, gathering};
}

/* ---- The broker ---- */

struct question {
    enum call call;
    struct template_request request;
    void *answer;
};

static void on_answer(void *wait, const void *reply, const struct error *err)
{
    struct question *question = wait_context(wait);
    if (err == NULL) {
        question->answer = message_copy(call_kind_of(question->call)->reply(), reply);
    }
    wait_end(wait, err);
}

static void put_question(struct wait *wait, void *context)
{
    struct question *question = context;
    question->request.node = identity_info()->name;
    question->request.token = identity_token();
    bus_call(heartbeat_broker(), question->call, &question->request, CALL_TIMEOUT_MS, on_answer,
             wait);
}

static bool is_passing(const struct error *err)
{
    return error_outcome_unknown(err) || err->code == ERR_UNAVAILABLE ||
           err->code == ERR_NOT_LEADER || err->code == ERR_NOT_READY;
}

static void *ask(enum call call, struct template_request request, struct error *err)
{
    struct question question = {.call = call, .request = request};
    for (int tries = 1;
         !thread_wait(put_question, &question, err) && is_passing(err) && tries < CALL_TRIES;
         tries++) {
        uv_sleep(CALL_PAUSE_MS);
    }
    return question.answer;
}

struct template_descriptor *object_describe_template(const char *digest, struct error *err)
{
    return ask(CALL_DESCRIBE_TEMPLATE, (struct template_request){.template_digest = digest}, err);
}

static struct blob_grant *get_grant(struct object_right right, const char *name,
                                    uint64_t write_size, struct error *err)
{
    struct template_request request = {
        .build_id = right.build_id,
        .template_digest = right.template_digest,
        .object = name,
        .write_size = write_size,
    };
    return ask(CALL_GRANT_OBJECT, request, err);
}

/* ---- Reading ---- */

struct range {
    const struct blob_grant *grant;
    uint64_t offset;
    size_t length;
    struct buffer *bytes;
};

static void on_range(void *wait, struct bytes bytes, const struct error *err)
{
    const struct range *range = wait_context(wait);
    range->bytes->size = 0;
    buffer_append(range->bytes, err == NULL ? bytes : NO_BYTES);
    wait_end(wait, err);
}

static void get_range(struct wait *wait, void *context)
{
    const struct range *range = context;
    blob_get(range->grant, range->offset, range->length, on_range, wait);
}

bool object_read(struct object_right right, const char *name, struct sink sink, struct error *err)
{
    AUTO_FREE struct blob_grant *grant = get_grant(right, name, 0, err);
    AUTO_BUFFER bytes = {0};
    struct range range = {.grant = grant, .length = RANGE_SIZE, .bytes = &bytes};
    while (grant != NULL && thread_wait(get_range, &range, err) &&
           sink.write(sink.context, buffer_bytes(&bytes), err)) {
        if (bytes.size < RANGE_SIZE) {
            return true;
        }
        range.offset += RANGE_SIZE;
    }
    return false;
}

bool object_check_size(struct object_right right, const char *name, uint64_t size,
                       struct error *err)
{
    AUTO_FREE struct blob_grant *grant = get_grant(right, name, 0, err);
    AUTO_BUFFER last = {0};
    struct range range = {.grant = grant, .offset = size - 1, .length = 2, .bytes = &last};
    return grant != NULL && thread_wait(get_range, &range, err) &&
           (last.size == 1 || error_set(err, ERR_NOT_FOUND, "%s has the wrong size", name));
}

/* ---- Writing ---- */

struct writing {
    const struct blob_grant *grant;
    const char *path; /* or else: */
    struct bytes bytes;
};

static void put(struct wait *wait, void *context)
{
    const struct writing *writing = context;
    if (writing->path != NULL) {
        blob_upload(writing->grant, writing->path, wait_end, wait);
    } else {
        blob_put(writing->grant, writing->bytes, wait_end, wait);
    }
}

bool object_write(struct object_right right, const char *name, struct bytes bytes,
                  struct error *err)
{
    AUTO_FREE struct blob_grant *grant = get_grant(right, name, bytes.size, err);
    return grant != NULL && thread_wait(put, &(struct writing){grant, NULL, bytes}, err);
}

bool object_upload(struct object_right right, const char *name, const char *path, uint64_t size,
                   struct error *err)
{
    AUTO_FREE struct blob_grant *grant = get_grant(right, name, size, err);
    return grant != NULL && thread_wait(put, &(struct writing){grant, path, NO_BYTES}, err);
}
