#include "feed.h"

#include <malloc.h>

#include "common/core/memory.h"
#include "sandbox/running_time.h"

struct reader {
    TAILQ_ENTRY(reader) link;
    struct feed *feed;
    struct stream *stream;
    struct output_position position;
    uint64_t stop_offset; /* UINT64_MAX for one that follows */
    bool may_hold;
    bool missed_output;
};

struct feed {
    const struct feed_options *options;
    struct journal journal;
    TAILQ_HEAD(, reader) readers;
    struct reader *holder; /* NULL while the journal is held: the grace is running */
    struct running_timer *grace;
    struct running_timer *retention;
    task_fn on_room;
    void *writer;
    struct process_exit exit;
    bool expired;
    bool released;
};

static void clear_journal(struct feed *feed)
{
    bool was_large = feed->journal.cost > JOURNAL_LEAD;
    journal_clear(&feed->journal);
    if (was_large) {
        malloc_trim(0);
    }
}

/* The end of every change: wakes the writer, and frees what is no longer wanted. */
static void settle(struct feed *feed)
{
    if (feed->on_room != NULL && !journal_is_full(&feed->journal)) {
        feed->on_room(feed->writer);
    }
    if (!TAILQ_EMPTY(&feed->readers)) {
        return;
    }
    if (feed->released || (feed->expired && !feed->journal.held)) {
        clear_journal(feed);
    }
    if (feed->released) {
        journal_destroy(&feed->journal);
        running_timer_free(feed->grace);
        running_timer_free(feed->retention);
        free(feed);
    }
}

static void make_holder(struct feed *feed, struct reader *reader)
{
    feed->holder = reader;
    journal_hold(&feed->journal, reader->position.offset);
    running_timer_stop(feed->grace);
}

static void pass_hold_on(struct feed *feed)
{
    feed->holder = NULL;
    journal_release(&feed->journal);
    struct reader *reader = NULL;
    TAILQ_FOREACH(reader, &feed->readers, link) {
        if (reader->may_hold) {
            make_holder(feed, reader);
            return;
        }
    }
}

static void on_grace_over(void *context)
{
    pass_hold_on(context);
    settle(context);
}

static void on_retention_over(void *context)
{
    struct feed *feed = context;
    feed->expired = true;
    settle(feed);
}

static void remove_reader(struct reader *reader, bool may_return)
{
    struct feed *feed = reader->feed;
    TAILQ_REMOVE(&feed->readers, reader, link);
    if (feed->holder == reader && may_return) {
        feed->holder = NULL;
        running_timer_start(feed->grace, feed->options->hold_grace_ms);
    } else if (feed->holder == reader) {
        pass_hold_on(feed);
    }
    stream_close(reader->stream, NULL);
    free(reader);
}

static void move_reader(struct reader *reader, uint64_t offset)
{
    reader->position = journal_seek(&reader->feed->journal, offset);
    /* One that is sent back from beyond the end to the very start has missed nothing. */
    reader->missed_output |= reader->position.gap && reader->position.offset > 0;
    stream_send_message(reader->stream, PART_POSITION, &reader->position);
}

/* Sends what the stream will take. The reader is gone once it has had everything. */
static void serve_reader(struct reader *reader)
{
    struct feed *feed = reader->feed;
    struct journal *journal = &feed->journal;
    struct journal_piece piece;
    while (reader->position.offset < reader->stop_offset && stream_is_writable(reader->stream)) {
        if (reader->position.offset < journal->start) {
            move_reader(reader, reader->position.offset);
        } else if (journal_read(journal, &reader->position, &piece)) {
            stream_send(reader->stream, piece.kind, piece.bytes);
        } else {
            break;
        }
    }
    if (feed->holder == reader) {
        journal_hold(journal, reader->position.offset);
    }
    if (journal->finished && reader->position.offset == journal->end) {
        struct process_exit exit = feed->exit;
        exit.output_truncated = reader->missed_output;
        stream_send_message(reader->stream, PART_EXIT, &exit);
        remove_reader(reader, false);
    } else if (reader->position.offset >= reader->stop_offset) {
        remove_reader(reader, false);
    }
}

static void on_reader_drain(void *context)
{
    struct reader *reader = context;
    struct feed *feed = reader->feed;
    serve_reader(reader);
    settle(feed);
}

static void on_reader_end(void *context, const struct error *err)
{
    struct reader *reader = context;
    struct feed *feed = reader->feed;
    remove_reader(reader, err != NULL);
    settle(feed);
}

static const struct stream_handler reader_handler = {
    .on_drain = on_reader_drain,
    .on_end = on_reader_end,
};

void feed_attach(struct feed *feed, struct stream *stream, const struct attach_request *request)
{
    struct reader *reader = NEW(struct reader);
    reader->feed = feed;
    reader->stream = stream;
    reader->may_hold = !request->observer && !request->stop_at_end;
    reader->stop_offset = request->stop_at_end ? feed->journal.end : UINT64_MAX;
    TAILQ_INSERT_TAIL(&feed->readers, reader, link);
    stream_set_handler(stream, &reader_handler, reader);

    move_reader(reader, request->from_now ? feed->journal.end : request->offset);
    if (reader->may_hold && feed->holder == NULL) {
        make_holder(feed, reader);
    }
    serve_reader(reader);
    settle(feed);
}

struct feed *feed_new(const struct feed_options *options)
{
    struct feed *feed = NEW(struct feed);
    feed->options = options;
    journal_init(&feed->journal, options->budget);
    TAILQ_INIT(&feed->readers);
    feed->grace = running_timer_new(on_grace_over, feed);
    feed->retention = running_timer_new(on_retention_over, feed);
    return feed;
}

void feed_release(struct feed *feed)
{
    feed->released = true;
    settle(feed);
}

struct journal *feed_journal(struct feed *feed)
{
    return &feed->journal;
}

void feed_set_writer(struct feed *feed, task_fn on_room, void *context)
{
    feed->on_room = on_room;
    feed->writer = context;
}

void feed_publish(struct feed *feed)
{
    struct reader *reader = NULL;
    TAILQ_FOREACH_SAFE(reader, &feed->readers, link, next) {
        serve_reader(reader);
    }
}

void feed_finish(struct feed *feed, const struct process_exit *exit)
{
    feed->exit = *exit;
    feed_set_writer(feed, NULL, NULL);
    journal_finish(&feed->journal);
    running_timer_start(feed->retention, feed->options->retention_ms);
    feed_publish(feed);
}
