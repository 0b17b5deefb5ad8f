/* A process's journal, and the streams that read it.
 *
 * One reader at a time is the holder: the process waits for it, so it misses nothing. That is the
 * first reader that is not an observer. If its stream breaks, its place is kept for
 * `hold_grace_ms`, and goes to the next such reader that attaches. If none does, or if the holder
 * leaves on purpose, the earliest such reader still attached follows it. */
#pragma once

#include "common/core/loop.h"
#include "journal.h"

struct feed;

struct feed_options {
    struct journal_budget *budget;
    uint64_t hold_grace_ms;
    /* How long the journal outlasts the process, if nobody is reading. */
    uint64_t retention_ms;
};

/* `options` is borrowed for good. */
struct feed *feed_new(const struct feed_options *options);

/* Gives up a finished feed. It lasts until its readers are done. */
void feed_release(struct feed *feed);

/* Takes the stream, and sends it POSITION, the output and EXIT. */
void feed_attach(struct feed *feed, struct stream *stream, const struct attach_request *request);

/* The writer adds to the journal while it is not full, and publishes after each addition.
 * `on_room` tells it that the journal is not full, perhaps again, and must not call the feed. */
struct journal *feed_journal(struct feed *feed);
void feed_publish(struct feed *feed);
void feed_set_writer(struct feed *feed, task_fn on_room, void *context);

/* The output is complete, and the writer is gone. */
void feed_finish(struct feed *feed, const struct process_exit *exit);
