/* The lines of a build that the broker has yet to confirm. On the loop. */
#pragma once

#include "common/core/loop.h"
#include "schemas/messages.h"

enum {
    BUILD_LOG_NEWEST_MAX = 100,
};

struct build_log {
    TAILQ_HEAD(, log_entry) entries;
    size_t count;
    uint64_t first_number;
    uint64_t step;
    struct buffer unfinished;                   /* a line of output */
    uint64_t held_back;                         /* lines of output that found no room */
    struct buffer newest[BUILD_LOG_NEWEST_MAX]; /* the last of those, as a ring */
    task_fn on_line;
    void *context;
};

void build_log_init(struct build_log *log, task_fn on_line, void *context);
void build_log_free(struct build_log *log);

/* The builder's own words. They also end any unfinished line. */
void build_log_say(struct build_log *log, const char *text);

/* Any bytes from a command. */
void build_log_add_output(struct build_log *log, struct bytes bytes);
void build_log_end_output(struct build_log *log);

/* Fills up to BUILD_LINES_PER_ANSWER_MAX, which borrow from the log, and returns how many. */
size_t build_log_read(const struct build_log *log, struct build_line *lines);

/* Drops the lines before that one. */
void build_log_forget(struct build_log *log, uint64_t next_line);
