/* One build. Its recipe runs on a thread of its own (templates/thread.h), and all else in this
 * folder runs there too, unless it says otherwise. The loop keeps the log, the clock and the
 * sandbox, and stops the thread by making its waits fail. */
#pragma once

#include "box.h"
#include "log.h"
#include "templates/layer.h"

struct build {
    struct build_order *order;
    struct object_right right;

    /* The thread's, until it ends. */
    struct holds holds;
    struct map sent; /* the box's names for what it has been given */
    unsigned last_name;
    size_t expanded_size; /* of all the words that are kept */
    struct buffer kept;   /* pointers, each for free() */
    struct template_descriptor *result;

    struct box box;

    /* The loop's. */
    struct build_log log;
    char step_label[STEP_LABEL_MAX + 1];
    uint64_t step_timeout_ms;
    struct timer *step_timer;
    atomic_bool is_stopped;
    struct error failure;
    bool has_ended;
    bool is_dropped;
    bool was_followed;
    struct timer *lease;
    struct bus_exchange *follower;
    struct timer *answer_timer;
};

/* Names the step in the log and in any failure, and restarts the clock, with `extra_ms` more than
 * the recipe allows. */
bool build_begin_step(struct build *build, uint64_t number, const char *label, uint64_t extra_ms,
                      struct error *err);

PRINTF_LIKE(2) void build_say(struct build *build, const char *format, ...);

/* Takes an allocation, which then lasts as long as the build, and returns it. */
void *build_keep(struct build *build, void *memory);
