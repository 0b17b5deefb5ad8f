/* Carries a WebSocket's `input` and `close_stdin` frames to a process, in order, and answers each
 * once the guest has taken it. */
#pragma once

#include "attachment.h"
#include "common/core/list.h"

/* Set it up with process_input_init. */
struct process_input {
    struct attachment *attachment;
    struct stream *stream; /* opened when first needed */
    TAILQ_HEAD(, input_frame) unanswered;
    size_t unanswered_size;
    int controls; /* signals and resizes that the guest has yet to answer */
    bool is_suspended;
};

void process_input_init(struct process_input *input, struct attachment *attachment);

void process_input_write(struct process_input *input, uint64_t seq, struct bytes bytes);
void process_input_close_stdin(struct process_input *input, uint64_t seq);

/* Holds the client's frames back while the guest cannot be reached. */
void process_input_suspend(struct process_input *input, bool is_suspended);

/* Each signal or resize takes a stream on a link that all tenants share, so frames are also held
 * back while many are under way. */
void process_input_count_controls(struct process_input *input, int change);

void process_input_free(struct process_input *input);
