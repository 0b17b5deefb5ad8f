/* A call is opened, given any input, and awaited. Whichever of those is waiting when the stream
 * ends gets its outcome, and so do later ones. */
#include <sys/param.h>

#include "box.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "sandboxes/sandbox.h"
#include "schemas/guest_paths.h"

enum {
    READ_SIZE = 8 * MIB,
    RESULT_SIZE_MAX = 64 * KIB,
    /* Each wait costs a trip to the loop, so small pieces are gathered first. */
    SEND_SIZE = 256 * KIB,
};

struct call_step {
    struct box *box;
    enum method method;
    const void *request;
    size_t answer_max;
};

/* ---- On the loop ---- */

static void wake(struct box *box)
{
    if (box->wait != NULL) {
        wait_end(TAKE(box->wait), box->outcome.code != 0 ? &box->outcome : NULL);
    }
}

static void on_drain(void *context)
{
    struct box *box = context;
    if (box->is_sending) {
        wake(box);
    }
}

/* The guest's words are kept, but not its code, which could blame the host. */
static void on_end(void *context, const struct error *err)
{
    struct box *box = context;
    stream_close(TAKE(box->stream), NULL);
    build_log_end_output(box->log);
    if (err != NULL && error_outcome_unknown(err)) {
        error_set(&box->outcome, ERR_BUILD_FAILED, "the sandbox that builds has crashed");
    } else if (err != NULL) {
        error_set(&box->outcome, err->code == ERR_NO_PATH ? ERR_NO_PATH : ERR_BUILD_FAILED, "%s",
                  err->message);
    }
    wake(box);
}

static void on_part(void *context, const struct part *part)
{
    struct box *box = context;
    struct sink sink = sink_gather(&box->received);
    struct error err;
    if (part->kind == PART_STDERR) {
        build_log_add_output(box->log, part->bytes);
    } else if ((part->kind == PART_STDOUT || part->kind == PART_DATA) &&
               !sink.write(sink.context, part->bytes, &err)) {
        on_end(box, &err);
    }
}

static void open_call(struct wait *wait, void *context)
{
    static const struct stream_handler handler = {on_part, on_drain, on_end};
    const struct call_step *step = context;
    struct box *box = step->box;
    struct sandbox *sandbox = map_get(&sandboxes, box->sandbox_id);
    AUTO_BUFFER body = {0};
    message_encode(method_kind_of(step->method)->request(), step->request, &body);
    stream_close(TAKE(box->stream), NULL);
    if (sandbox != NULL && sandbox->end == NULL) {
        box->stream = vm_open_stream(sandbox->vm, step->method, buffer_bytes(&body));
    }
    if (box->stream == NULL) {
        error_set(&box->outcome, ERR_BUILD_FAILED, "the sandbox that builds has crashed");
        wait_end(wait, &box->outcome);
        return;
    }
    box->outcome = (struct error){0};
    box->received.bytes.size = 0;
    box->received.size_max = step->answer_max;
    stream_set_handler(box->stream, &handler, box);
    wait_end(wait, NULL);
}

static void send_unsent(struct wait *wait, void *context)
{
    struct box *box = context;
    box->wait = wait;
    box->is_sending = true;
    if (box->stream == NULL || stream_send_data(box->stream, buffer_bytes(&box->unsent))) {
        wake(box);
    }
}

static void await_end(struct wait *wait, void *context)
{
    struct box *box = context;
    box->wait = wait;
    box->is_sending = false;
    if (box->stream == NULL) {
        wake(box);
    }
}

static void end_input(struct wait *wait, void *context)
{
    struct box *box = context;
    if (box->stream != NULL) {
        stream_send_data(box->stream, buffer_bytes(&box->unsent));
        stream_send(box->stream, PART_EOF, NO_BYTES);
    }
    await_end(wait, box);
}

/* ---- On the build's thread ---- */

/* Leaves what the guest sent in box->received. */
static bool call(struct box *box, enum method method, const void *request, size_t answer_max,
                 struct error *err)
{
    return thread_wait(open_call, &(struct call_step){box, method, request, answer_max}, err) &&
           thread_wait(await_end, box, err);
}

static bool send_bytes(void *context, struct bytes bytes, struct error *err)
{
    struct box *box = context;
    buffer_append(&box->unsent, bytes);
    if (box->unsent.size < SEND_SIZE) {
        return true;
    }
    bool is_sent = thread_wait(send_unsent, box, err);
    box->unsent.size = 0;
    return is_sent;
}

bool box_open_file(struct box *box, const char *path, struct sink *sink, struct error *err)
{
    struct file_write_request request = {.file = {path, "root"}};
    *sink = (struct sink){send_bytes, box};
    box->unsent.size = 0;
    return thread_wait(open_call, &(struct call_step){box, METHOD_WRITE_FILE, &request, 0}, err);
}

bool box_finish_file(struct box *box, struct error *err)
{
    return thread_wait(end_input, box, err);
}

static bool write_file(struct box *box, const char *path, struct bytes bytes, struct error *err)
{
    struct sink sink;
    return box_open_file(box, path, &sink, err) && sink.write(sink.context, bytes, err) &&
           box_finish_file(box, err);
}

bool box_read_file(struct box *box, const char *path, uint64_t size_max, struct sink sink,
                   struct error *err)
{
    struct file_read_request request = {.file = {path, "root"}};
    do {
        request.length = MIN(size_max - request.offset, READ_SIZE);
        if (!call(box, METHOD_READ_FILE, &request, request.length, err) ||
            !sink.write(sink.context, buffer_bytes(&box->received.bytes), err)) {
            return false;
        }
        request.offset += request.length;
    } while (box->received.bytes.size == request.length && request.offset < size_max);
    return true;
}

struct task_result *box_do(struct box *box, const struct build_task *task, struct error *err)
{
    static const char *const argv[] = {BUILD_TOOL, BUILD_TASK_PATH};
    struct attach_request request = {.command = {.argv = {argv, COUNT_OF(argv)}, .user = "root"}};
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(build_task, task, &encoded);
    if (!write_file(box, BUILD_TASK_PATH, buffer_bytes(&encoded), err) ||
        !call(box, METHOD_ATTACH, &request, RESULT_SIZE_MAX, err)) {
        return NULL;
    }
    AUTO_FREE struct task_result *result =
        MESSAGE_DECODE(task_result, buffer_bytes(&box->received.bytes), err);
    if (result == NULL) {
        error_set(err, ERR_BUILD_FAILED, "it was killed: the build may need more memory");
        return NULL;
    }
    if (result->failure.code != 0) {
        error_set(err, ERR_BUILD_FAILED, "%s", result->failure.message);
        return NULL;
    }
    return TAKE(result);
}
