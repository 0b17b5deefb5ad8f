#include "process_input.h"

enum {
    /* Ample, so that a signal still gets through behind input that the process does not read. */
    UNANSWERED_SIZE_MAX = 4 * MIB,
    /* What a frame counts for beyond its bytes, which bounds the number of small ones. */
    FRAME_OVERHEAD = 256,
    CONTROLS_MAX = 4,
};

struct input_frame {
    TAILQ_ENTRY(input_frame) link;
    const char *answer;
    uint64_t seq;
    size_t size;
    size_t acks_due;
};

void process_input_init(struct process_input *input, struct attachment *attachment)
{
    *input = (struct process_input){.attachment = attachment};
    TAILQ_INIT(&input->unanswered);
}

static void update_flow(struct process_input *input)
{
    attachment_pause_input(input->attachment, input->is_suspended ||
                                                  input->controls >= CONTROLS_MAX ||
                                                  input->unanswered_size > UNANSWERED_SIZE_MAX);
}

static void forget(struct process_input *input, struct input_frame *frame)
{
    TAILQ_REMOVE(&input->unanswered, frame, link);
    input->unanswered_size -= frame->size;
    free(frame);
}

static void on_part(void *context, const struct part *part)
{
    struct process_input *input = context;
    struct input_frame *frame = TAILQ_FIRST(&input->unanswered);
    if (part->kind == PART_ACK && frame != NULL && --frame->acks_due == 0) {
        attachment_accept(input->attachment, frame->answer, frame->seq);
        forget(input, frame);
        update_flow(input);
    }
}

/* The output goes on whatever becomes of the input, so this ends nothing. */
static void on_end(void *context, const struct error *err)
{
    struct process_input *input = context;
    struct error cause;
    if (err != NULL) {
        cause = *err;
    } else {
        error_set(&cause, ERR_CONFLICT, "the process takes no more input");
    }
    const char *code =
        error_outcome_unknown(&cause) ? "backend_stream_error" : "input_not_supported";
    struct input_frame *frame = NULL;
    TAILQ_FOREACH_SAFE(frame, &input->unanswered, link, next) {
        attachment_reject(input->attachment, code, frame->seq, &cause);
        forget(input, frame);
    }
    stream_close(TAKE(input->stream), NULL);
    update_flow(input);
}

/* Notes a frame, and returns the stream to send it on. */
static struct stream *enqueue(struct process_input *input, const struct input_frame *model)
{
    static const struct stream_handler handler = {.on_part = on_part, .on_end = on_end};
    if (input->stream == NULL) {
        const struct process_selector process = {.id = input->attachment->session->record->id};
        input->stream = guest_open(&input->attachment->guest, METHOD_INPUT, &process);
        stream_set_handler(input->stream, &handler, input);
    }
    struct input_frame *frame = NEW(struct input_frame);
    *frame = *model;
    frame->size += FRAME_OVERHEAD;
    TAILQ_INSERT_TAIL(&input->unanswered, frame, link);
    input->unanswered_size += frame->size;
    update_flow(input);
    return input->stream;
}

void process_input_write(struct process_input *input, uint64_t seq, struct bytes bytes)
{
    if (bytes.size == 0) {
        attachment_accept(input->attachment, "input_accepted", seq);
        return;
    }
    const struct input_frame frame = {
        .answer = "input_accepted",
        .seq = seq,
        .size = bytes.size,
        .acks_due = (bytes.size + STREAM_CHUNK - 1) / STREAM_CHUNK,
    };
    stream_send_data(enqueue(input, &frame), bytes);
}

void process_input_close_stdin(struct process_input *input, uint64_t seq)
{
    const struct input_frame frame = {.answer = "control_accepted", .seq = seq, .acks_due = 1};
    stream_send(enqueue(input, &frame), PART_EOF, NO_BYTES);
}

void process_input_suspend(struct process_input *input, bool is_suspended)
{
    input->is_suspended = is_suspended;
    update_flow(input);
}

void process_input_count_controls(struct process_input *input, int change)
{
    input->controls += change;
    update_flow(input);
}

void process_input_free(struct process_input *input)
{
    struct input_frame *frame = NULL;
    TAILQ_FOREACH_SAFE(frame, &input->unanswered, link, next) {
        forget(input, frame);
    }
    stream_close(input->stream, NULL);
}
