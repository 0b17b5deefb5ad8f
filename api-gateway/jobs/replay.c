#include "replay.h"

#include "common/blob/job_archive.h"
#include "jobs.h"

static bool on_data(void *context, struct bytes bytes)
{
    struct replay *replay = context;
    buffer_append(&replay->records, bytes);
    bool wants_more = true;
    struct error err;
    for (struct job_output *output; (output = job_archive_take_output(&replay->records, &err));) {
        wants_more = replay->on_output(replay->context, output);
        free(output);
    }
    if (err.code != ERR_NOT_READY) {
        replay->on_end(replay->context, &err);
        return false;
    }
    return wants_more;
}

static void on_end(void *context, const struct error *err)
{
    const struct replay *replay = context;
    replay->on_end(replay->context, err);
}

bool replay_open(struct replay *replay, const struct job_record *job, struct error *err)
{
    static const struct blob_reader_handler handler = {on_data, on_end};
    AUTO_FREE struct blob_grant *grant = job_archive_grant(job, err);
    if (grant != NULL) {
        replay->reader = blob_reader_open(grant, 0, job->result.output_size, &handler, replay);
    }
    return grant != NULL;
}

void replay_resume(struct replay *replay)
{
    if (replay->reader != NULL) {
        blob_reader_resume(replay->reader);
    }
}

void replay_close(struct replay *replay)
{
    blob_reader_close(TAKE(replay->reader));
    buffer_free(&replay->records);
}
