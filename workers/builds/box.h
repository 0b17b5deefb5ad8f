/* The sandbox in which a build's steps run, or its result is tried. It is a sandbox like any other,
 * under the build's egress policy, but the broker does not know of it. Its guest is hostile. */
#pragma once

#include "common/stream/stream.h"
#include "log.h"
#include "templates/objects.h"
#include "templates/thread.h"

/* Starts zeroed but for the first two. It does one thing at a time. */
struct box {
    const struct build_order *order;
    struct build_log *log;

    bool is_started; /* the thread's */
    char sandbox_id[ID_MAX + 1];
    bool is_aborted;
    struct wait *wait;
    bool is_sending; /* that wait is for room, and not for the end */
    struct buffer unsent;
    struct stream *stream;
    struct error outcome; /* of the last stream */
    struct gathering received;
};

/* A sandbox of that template, in the recipe's shape. */
bool box_start(struct box *box, const char *template_digest, uint64_t disk_mib, struct error *err);

/* Waits until its VM has gone. It may then be started again. */
bool box_end(struct box *box, struct error *err);

/* Writes a file: open it, give the sink its bytes, and finish. */
bool box_open_file(struct box *box, const char *path, struct sink *sink, struct error *err);
bool box_finish_file(struct box *box, struct error *err);

/* Gives `sink` up to `size_max` bytes of a file. */
bool box_read_file(struct box *box, const char *path, uint64_t size_max, struct sink sink,
                   struct error *err);

/* Runs the build tool, whose output goes to the log. The result is for free(). */
struct task_result *box_do(struct box *box, const struct build_task *task, struct error *err);

/* On the loop: ends the sandbox, and fails any wait on it, now and later. */
void box_abort(struct box *box);

/* On the loop, once the thread has ended: the same, and calls `gone`, perhaps at once. */
void box_close(struct box *box, done_fn gone, void *context);

/* On the loop, for one who may outlive the box: calls `gone`, perhaps at once, when the sandbox
 * that had this id has neither a VM nor a network. */
void box_end_sandbox(const char *sandbox_id, done_fn gone, void *context);
