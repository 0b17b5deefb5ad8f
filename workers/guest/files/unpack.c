/* UNPACK. libarchive pulls its input, so it runs on a thread of its own, which may wait for the
 * client at no cost to the pool. The job's steps feed it through a pipe. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "disk.h"
#include "extract.h"
#include "files.h"
#include "job.h"

struct unpacking {
    bool running;
    pthread_t thread;
    int read_end; /* the thread's */
    int write_end;
    /* Valid once the thread has been joined. */
    bool succeeded;
    struct error failure;
    struct unpack_reply totals;
};

static void *run_extraction(void *context)
{
    struct job *job = context;
    struct unpacking *unpacking = job->state;
    unpacking->succeeded = extract_tar(unpacking->read_end, job->path, &job->user,
                                       &unpacking->totals, &unpacking->failure);
    close(unpacking->read_end);
    return NULL;
}

static bool begin(struct job *job, struct error *err)
{
    struct unpacking *unpacking = job->state;
    if (!disk_make_folders(job->path, &job->user, err)) {
        return false;
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return error_system(err, errno, "cannot make a pipe");
    }
    fcntl(ends[1], F_SETPIPE_SZ, (int)job->batch);
    unpacking->read_end = ends[0];
    unpacking->write_end = ends[1];
    int failure = pthread_create(&unpacking->thread, NULL, run_extraction, job);
    if (failure != 0) {
        close(ends[0]);
        close(ends[1]);
        return error_system(err, failure, "cannot start a thread");
    }
    unpacking->running = true;
    return true;
}

static void end_input(struct job *job)
{
    struct unpacking *unpacking = job->state;
    if (unpacking->running) {
        close(unpacking->write_end);
        pthread_join(unpacking->thread, NULL);
        unpacking->running = false;
    }
}

static bool unpack_step(struct job *job, struct error *err)
{
    const struct unpacking *unpacking = job->state;
    if (job->is_first_step) {
        return begin(job, err);
    }
    /* The pipe breaks only when the thread has failed. */
    if (disk_write(unpacking->write_end, job->input) && !job->input_ended) {
        return true;
    }
    end_input(job);
    if (!unpacking->succeeded) {
        *err = unpacking->failure;
        return false;
    }
    outbox_add(&job->parts, PART_REPLY, unpack_reply_type(), &unpacking->totals);
    job->finished = true;
    return true;
}

void files_unpack(struct stream *stream, const void *request)
{
    static const struct job_kind kind = {
        .request_type = file_place_type,
        .state_size = sizeof(struct unpacking),
        .takes_input = true,
        .step = unpack_step,
        .release = end_input,
    };
    job_start(&kind, stream, request, request);
}
