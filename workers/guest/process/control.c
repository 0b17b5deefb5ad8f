#include "control.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "process.h"

static struct process *find_running(const struct process_selector *selector, struct error *err)
{
    struct process *process = process_find(selector, err);
    if (process != NULL && !process_is_running(process)) {
        error_set(err, ERR_NO_PROCESS, "the process `%s` has exited", process->info->id);
        return NULL;
    }
    return process;
}

void control_serve_attach(struct stream *stream, const void *request)
{
    const struct attach_request *attach = request;
    struct error err;
    /* A reader that has some output is resuming, however long ago the process was forgotten. */
    struct process *process = attach->command.argv.count > 0 && attach->offset == 0
                                  ? process_start(attach->process.id, &attach->command, &err)
                                  : process_find(&attach->process, &err);
    if (process == NULL) {
        stream_close(stream, &err);
        return;
    }
    stream_send_message(stream, PART_PROCESS, process->info);
    feed_attach(process->feed, stream, attach);
}

void control_serve_input(struct stream *stream, const void *request)
{
    struct error err;
    struct process *process = find_running(request, &err);
    if (process == NULL) {
        stream_close(stream, &err);
    } else if (process->input == NULL) {
        error_invalid(&err, "stdin", "the process `%s` was started without stdin",
                      process->info->id);
        stream_close(stream, &err);
    } else {
        input_attach(process->input, stream);
    }
}

void control_serve_signal(struct stream *stream, const void *request)
{
    const struct signal_request *order = request;
    struct error err;
    struct process *process = find_running(&order->process, &err);
    if (process == NULL) {
        stream_close(stream, &err);
    } else if (order->signal == 0 || order->signal >= NSIG) {
        error_invalid(&err, "signal", "%" PRIu64 " is not a signal: they run from 1 to %d",
                      order->signal, NSIG - 1);
        stream_close(stream, &err);
    } else {
        process_signal(process, (int)order->signal, stream);
    }
}

void control_serve_resize(struct stream *stream, const void *request)
{
    const struct resize_request *resize = request;
    struct error err;
    struct process *process = find_running(&resize->process, &err);
    bool resized = process != NULL && input_resize(process->input, &resize->size, &err);
    stream_answer(stream, NULL, resized ? NULL : &err);
}

void control_serve_get(struct stream *stream, const void *request)
{
    struct error err;
    struct process *process = process_find(request, &err);
    stream_answer(stream, process != NULL ? process->info : NULL, process != NULL ? NULL : &err);
}

/* A listing goes on from the last id that it sent, so it needs no copy of the table. */
struct listing {
    struct stream *stream;
    char after_id[ID_MAX + 1];
    uint64_t remaining;
};

static const struct process_info *next_running(const char *after_id)
{
    const struct process_info *next = NULL;
    MAP_FOREACH(struct process, process, process_table()) {
        const char *id = process->info->id;
        if (process_is_running(process) && strcmp(id, after_id) > 0 &&
            (next == NULL || strcmp(id, next->id) < 0)) {
            next = process->info;
        }
    }
    return next;
}

static void end_listing(void *context, const struct error *err)
{
    AUTO_FREE struct listing *listing = context;
    stream_close(listing->stream, NULL);
}

static void continue_listing(void *context)
{
    struct listing *listing = context;
    const struct process_info *info = NULL;
    while (listing->remaining > 0 && (info = next_running(listing->after_id)) != NULL) {
        listing->remaining--;
        text_store(listing->after_id, sizeof(listing->after_id), info->id);
        if (!stream_send_message(listing->stream, PART_PROCESS, info)) {
            return;
        }
    }
    end_listing(listing, NULL);
}

void control_serve_list(struct stream *stream, const void *request)
{
    static const struct stream_handler handler = {
        .on_drain = continue_listing,
        .on_end = end_listing,
    };
    const struct process_list_request *page = request;
    struct listing *listing = NEW(struct listing);
    listing->stream = stream;
    listing->remaining = page->limit > 0 ? page->limit : UINT64_MAX;
    text_store(listing->after_id, sizeof(listing->after_id), page->after_id);
    stream_set_handler(stream, &handler, listing);
    continue_listing(listing);
}
