/* Reads a finished job's output back from the blob store, piece by piece. */
#pragma once

#include "common/blob/object.h"

/* Starts zeroed but for the first three fields. */
struct replay {
    /* Returns false to hear little more until replay_resume. It may not close the replay. */
    bool (*on_output)(void *context, const struct job_output *output);
    done_fn on_end;
    void *context;

    struct blob_reader *reader;
    struct buffer records;
};

/* The job has a result. */
bool replay_open(struct replay *replay, const struct job_record *job, struct error *err);

/* These two do nothing to a replay that was never opened. */
void replay_resume(struct replay *replay);
void replay_close(struct replay *replay);
