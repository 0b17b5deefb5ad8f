/* One attempt at a job, in its sandbox: the files, the command, the artifacts, then the upload.
 *
 * Each step can be repeated, and is when the guest's channel breaks. A restarted worker begins at
 * the first again, and the guest and the spool tell it how far the run had got. */
#pragma once

#include "common/bus/bus.h"
#include "common/stream/stream.h"
#include "spool.h"

struct run {
    struct job_order *order; /* the latest, whose grants are the freshest */
    struct bus_exchange *waiter;
    struct timer *answer_timer;

    void (*step)(struct run *run);
    struct timer *pause;
    struct stream *stream;
    struct spool spool;
    bool awaits_spool;
    bool is_in_store; /* a call to the blob store is under way */

    struct job_input *input;
    size_t files_written;
    uint64_t output_offset;
    struct buffer artifacts; /* of struct job_artifact, which own their names */
    size_t artifacts_read;
    uint64_t artifact_bytes;
    char *folder; /* where the command ran */

    struct job_progress progress;
    struct egress_answer *egress; /* the log that `progress` borrows */
    struct error problem;         /* the text that `progress` borrows */
    struct error breakdown;       /* a failure of this host */
};

/* The steps that begin each part, in order. */
void run_write_files(struct run *run);
void run_command(struct run *run);
void run_collect_artifacts(struct run *run);
void run_upload(struct run *run);

void run_forget_artifacts(struct run *run);

/* Closes the stream, and takes that step. */
void run_go(struct run *run, void (*step)(struct run *run));

/* Sets run->stream. If the guest cannot be reached now, it is false, and the step is repeated. */
bool run_call(struct run *run, enum method method, const void *request,
              const struct stream_handler *handler);

/* For on_end: whether the stream only broke off, in which case the step is repeated. */
bool run_repeats_after(struct run *run, const struct error *err);

/* Adds to the archive, and pauses the stream while the disk is behind. */
void run_keep(struct run *run, struct bytes bytes);

/* Two ways to end without a result: by the job's own fault, or by this host's. */
void run_refuse(struct run *run, const struct error *err);
void run_break_down(struct run *run, const struct error *err);

/* Answers the order that waits, if one does. */
void run_report(struct run *run);

/* Its sandbox must have ended, and neither the spool nor the store be busy. */
void run_free(struct run *run);

/* Takes `spool_path`. */
struct run *run_start(const struct job_order *order, char *spool_path);
