#include "exec_input.h"

#include "cluster/cluster.h"
#include "common/core/text.h"
#include <sys/param.h>

enum {
    LEASE_MS = 5000,
    RENEW_MS = 1000,
};

extern const char exec_input_lua[];

/* It outlives exec_input_close for as long as Redis owes it an answer. */
struct exec_input {
    struct exec_input_options options;
    struct buffer bytes;
    struct stream *stream; /* NULL unless this request is the sender */
    size_t acks_due;

    struct id name;
    struct timer *timer; /* NULL without a key */
    bool is_asking;
    bool has_ended;
    bool is_closed;
};

static void run_script(struct exec_input *input, uint64_t lease_ms, redis_fn done)
{
    const struct idempotency *idempotency = input->options.idempotency;
    struct redis_command arguments = {0};
    redis_add(&arguments, idempotency->redis_key);
    redis_add(&arguments, input->name.text);
    redis_add_number(&arguments, idempotency->is_repeat);
    redis_add_number(&arguments, lease_ms);
    redis_eval(cluster.redis, exec_input_lua, 1, &arguments, done, input);
}

static void on_part(void *context, const struct part *part)
{
    struct exec_input *input = context;
    if (part->kind == PART_ACK && input->acks_due > 0) {
        input->acks_due--;
    }
}

/* A process may well exit without reading its input. Only a broken link is a failure. */
static void on_end(void *context, const struct error *err)
{
    struct exec_input *input = context;
    input->has_ended = true;
    if (err != NULL && error_outcome_unknown(err) && input->acks_due > 0) {
        struct error failure = *err;
        error_wrap(&failure, "the command's input broke off");
        input->options.on_broken(input->options.context, &failure);
    } else if (input->timer != NULL && !input->is_asking) {
        timer_start(input->timer, 0);
    }
}

static void send_all(struct exec_input *input)
{
    static const struct stream_handler handler = {.on_part = on_part, .on_end = on_end};
    const struct process_selector process = {.id = input->options.process_id};
    input->stream = guest_open(follower_guest(input->options.follower), METHOD_INPUT, &process);
    stream_set_handler(input->stream, &handler, input);
    stream_send_data(input->stream, buffer_bytes(&input->bytes));
    stream_send(input->stream, PART_EOF, NO_BYTES);
    input->acks_due = howmany(input->bytes.size, STREAM_CHUNK) + 1;
    buffer_free(&input->bytes);
}

/* True if the input is still wanted. */
static bool survives_answer(struct exec_input *input)
{
    input->is_asking = false;
    if (input->is_closed) {
        free(input);
        return false;
    }
    return true;
}

static void on_lease(void *context, const redisReply *reply, const struct error *err)
{
    struct exec_input *input = context;
    if (!survives_answer(input)) {
        return;
    }
    const char *verdict = err == NULL ? reply->str : NULL;
    if (input->stream == NULL && text_equal(verdict, "sent")) {
        buffer_free(&input->bytes);
        return;
    }
    if (input->stream == NULL && text_equal(verdict, "broken")) {
        struct error failure;
        error_set(&failure, ERR_CONFLICT,
                  "the command's input broke off with an earlier request under this key");
        input->options.on_broken(input->options.context, &failure);
        return;
    }
    if (input->stream == NULL && text_equal(verdict, "ours")) {
        send_all(input);
    }
    timer_start(input->timer, input->has_ended && err == NULL ? 0 : RENEW_MS);
}

static void on_noted_as_sent(void *context, const redisReply *reply, const struct error *err)
{
    struct exec_input *input = context;
    if (survives_answer(input) && err != NULL) {
        timer_start(input->timer, RENEW_MS);
    }
}

static void ask(void *context)
{
    struct exec_input *input = context;
    input->is_asking = true;
    if (input->has_ended) {
        run_script(input, 0, on_noted_as_sent);
    } else {
        run_script(input, LEASE_MS, on_lease);
    }
}

struct exec_input *exec_input_open(const struct exec_input_options *options, struct buffer *bytes)
{
    struct exec_input *input = NEW(struct exec_input);
    input->options = *options;
    input->bytes = *bytes;
    *bytes = (struct buffer){0};
    if (options->idempotency->has_key) {
        input->name = id_new("");
        input->timer = timer_new(ask, input);
        ask(input);
    } else {
        send_all(input);
    }
    return input;
}

void exec_input_close(struct exec_input *input)
{
    if (input == NULL) {
        return;
    }
    stream_close(input->stream, NULL);
    timer_free(input->timer);
    buffer_free(&input->bytes);
    input->is_closed = true;
    if (!input->is_asking) {
        free(input);
    }
}
