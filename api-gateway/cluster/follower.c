#include "follower.h"

#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    RECONNECT_FIRST_MS = 20,
    RECONNECT_MAX_MS = 500,
    RECONNECT_PATIENCE_MS = 60000,
};

struct follower {
    struct guest guest;
    struct attach_request *request; /* kept up to date for the next attach */
    struct stream *stream;          /* NULL between attaches */
    uint64_t sequence;              /* of the next piece */
    bool started;
    bool is_named; /* the present stream has named its process */
    bool paused;
    bool searching; /* guest_find holds a pointer to this follower */
    bool closed;
    struct timer *timer;
    uint64_t delay_ms;
    uint64_t give_up_at; /* 0 unless reconnecting */
    const struct follower_handler *handler;
    void *context;
};

static void end(struct follower *follower, const struct process_exit *exit, const struct error *err)
{
    stream_close(TAKE(follower->stream), NULL);
    follower->handler->on_end(follower->context, exit, err);
}

static void on_process(struct follower *follower, const struct process_info *process)
{
    follower->give_up_at = 0;
    if (follower->started) {
        if (follower->handler->on_reconnected != NULL) {
            follower->handler->on_reconnected(follower->context);
        }
        return;
    }
    /* From here on name the process by its id, and never start it again. */
    struct attach_request pinned = *follower->request;
    pinned.process = (struct process_selector){.id = process->id};
    pinned.command = (struct command){0};
    AUTO_FREE struct attach_request *first = follower->request;
    follower->request = MESSAGE_COPY(attach_request, &pinned);
    follower->started = true;
    follower->handler->on_start(follower->context, process);
}

static void on_position(struct follower *follower, const struct output_position *position)
{
    follower->request->from_now = false;
    follower->request->offset = position->offset;
    follower->sequence = position->sequence;
    if (position->gap && follower->handler->on_gap != NULL) {
        follower->handler->on_gap(follower->context, position->offset);
    }
}

static void on_output(struct follower *follower, const struct part *part)
{
    follower->request->offset += part->bytes.size;
    const struct output_piece piece = {
        .is_stderr = part->kind == PART_STDERR,
        .bytes = part->bytes,
        .sequence = follower->sequence++,
        .end_offset = follower->request->offset,
    };
    follower->handler->on_output(follower->context, &piece);
}

static void on_part(void *context, const struct part *part)
{
    struct follower *follower = context;
    if (part->kind == PART_PROCESS && !follower->is_named) {
        follower->is_named = true;
        on_process(follower, part->message);
    } else if (part->kind == PART_PROCESS || !follower->is_named) {
        struct error err;
        error_set(&err, ERR_PROTOCOL, "the guest must name the process first, and only once");
        end(follower, NULL, &err);
    } else if (part->kind == PART_POSITION) {
        on_position(follower, part->message);
    } else if ((part->kind == PART_STDOUT || part->kind == PART_STDERR) && part->bytes.size > 0) {
        on_output(follower, part);
    } else if (part->kind == PART_EXIT) {
        AUTO_FREE struct process_exit *exit = MESSAGE_COPY(process_exit, part->message);
        end(follower, exit, NULL);
    }
}

/* A stream that was open stalls while its sandbox is paused, and so does one that is reopened. */
static bool waits_for_wake(const struct follower *follower, const struct error *err)
{
    uint64_t state = sandbox_state_parse(err->detail);
    return err->code == ERR_NOT_RUNNING && follower->started && !follower->guest.end_on_pause &&
           (state == STATE_PAUSING || state == STATE_PAUSED || state == STATE_SUSPENDING ||
            state == STATE_SUSPENDED);
}

static bool may_pass(const struct error *err)
{
    return error_outcome_unknown(err) || err->code == ERR_UNAVAILABLE || err->code == ERR_NOT_READY;
}

static void search(void *context);

static void on_trouble(struct follower *follower, const struct error *err)
{
    uint64_t now = clock_steady_ms();
    bool is_first = follower->give_up_at == 0;
    bool is_waiting = waits_for_wake(follower, err);
    if (is_first || is_waiting) {
        follower->give_up_at = now + RECONNECT_PATIENCE_MS;
    }
    if (!is_waiting && (!may_pass(err) || now >= follower->give_up_at)) {
        end(follower, NULL, err);
        return;
    }
    if (follower->timer == NULL) {
        follower->timer = timer_new(search, follower);
    }
    follower->delay_ms =
        is_first ? RECONNECT_FIRST_MS : MIN(2 * follower->delay_ms, RECONNECT_MAX_MS);
    timer_start(follower->timer, follower->delay_ms);
    if (is_first && follower->started && follower->handler->on_reconnecting != NULL) {
        follower->handler->on_reconnecting(follower->context);
    }
}

static void on_stream_end(void *context, const struct error *err)
{
    struct follower *follower = context;
    if (err == NULL && follower->started && follower->request->stop_at_end) {
        end(follower, NULL, NULL);
        return;
    }
    struct error cause;
    if (err != NULL) {
        cause = *err;
    } else {
        error_set(&cause, ERR_PROTOCOL, "the guest ended the output without an exit");
    }
    stream_close(TAKE(follower->stream), NULL);
    on_trouble(follower, &cause);
}

static void attach(struct follower *follower)
{
    static const struct stream_handler handler = {.on_part = on_part, .on_end = on_stream_end};
    follower->is_named = false;
    follower->stream = guest_open(&follower->guest, METHOD_ATTACH, follower->request);
    stream_set_handler(follower->stream, &handler, follower);
    if (follower->paused) {
        stream_pause(follower->stream);
    }
}

static void on_found(void *context, const struct guest *guest, const struct error *err)
{
    struct follower *follower = context;
    follower->searching = false;
    if (follower->closed) {
        follower_close(follower);
    } else if (err != NULL) {
        on_trouble(follower, err);
    } else {
        text_store(follower->guest.node, sizeof(follower->guest.node), guest->node);
        text_store(follower->guest.address, sizeof(follower->guest.address), guest->address);
        attach(follower);
    }
}

static void search(void *context)
{
    struct follower *follower = context;
    follower->searching = true;
    guest_find(follower->guest.tenant, follower->guest.sandbox_id, USE_PASSIVE, on_found, follower);
}

struct follower *follower_open(const struct guest *guest, const struct attach_request *request,
                               const struct follower_handler *handler, void *context)
{
    struct follower *follower = NEW(struct follower);
    follower->guest = *guest;
    follower->request = MESSAGE_COPY(attach_request, request);
    follower->handler = handler;
    follower->context = context;
    attach(follower);
    return follower;
}

const struct guest *follower_guest(const struct follower *follower)
{
    return &follower->guest;
}

void follower_pause(struct follower *follower)
{
    follower->paused = true;
    if (follower->stream != NULL) {
        stream_pause(follower->stream);
    }
}

void follower_resume(struct follower *follower)
{
    follower->paused = false;
    if (follower->stream != NULL) {
        stream_resume(follower->stream);
    }
}

void follower_close(struct follower *follower)
{
    if (follower == NULL) {
        return;
    }
    follower->closed = true;
    if (!follower->searching) {
        stream_close(follower->stream, NULL);
        timer_free(follower->timer);
        free(follower->request);
        free(follower);
    }
}

void follower_drop(struct follower *follower)
{
    if (follower != NULL) {
        struct error why;
        error_set(&why, ERR_CANCELED, "the client has gone");
        stream_close(TAKE(follower->stream), &why);
        follower_close(follower);
    }
}
