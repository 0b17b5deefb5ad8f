/* Serves a stream with code that blocks.
 *
 * A job is a series of steps on the thread pool. Each step handles one batch, and the next is
 * queued only when the caller has taken the last batch or sent a new one. So memory stays flat, and
 * no thread ever waits for a client. */
#pragma once

#include "outbox.h"
#include "sandbox/user.h"

enum {
    /* Large, because each step costs two switches of thread. */
    JOB_BATCH_MAX = 512 * KIB,
};

/* What a step may use. Nothing else touches it meanwhile. */
struct job {
    const void *request;
    struct user user;
    char *path;  /* the request's place, made absolute */
    void *state; /* state_size bytes, zeroed at first */
    bool is_first_step;
    size_t batch; /* how many bytes a step should make: fewer, when there are many jobs */

    struct bytes input; /* the DATA that has come since the last step */
    bool input_ended;   /* and EOF followed it */

    struct outbox parts;
    struct buffer data; /* sent after the parts, as DATA */
    bool finished;      /* set by the last step */
};

struct job_kind {
    message_type_fn request_type;
    size_t state_size;
    /* Steps wait for input, instead of for room to send. The first does not. */
    bool takes_input;
    bool (*step)(struct job *job, struct error *err);
    /* Optional. Runs on the pool, however the job ended, and before the caller hears of that. */
    void (*release)(struct job *job);
};

/* Takes the stream, and copies the request. `kind` is borrowed for good. */
void job_start(const struct job_kind *kind, struct stream *stream, const void *request,
               const struct file_place *place);
