/* Listing, reading and signalling a sandbox's processes. */
#include "processes.h"

#include <signal.h>
#include <string.h>

#include "cluster/rules.h"
#include "common/core/text.h"
#include "native.h"
#include "pages.h"
#include "views.h"
#include "web/fields.h"
#include "web/steps.h"

enum {
    LIST_TIMEOUT_MS = 60000,
    PAGE_BYTES_MAX = 8 * MIB,
};

struct process_listing {
    struct page *page;
    size_t size;
    char last_id[ID_MAX + 1];
};

const char *native_process_id(const struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "process_id");
    if (strlen(id) > ID_MAX) {
        error_invalid(err, "process_id", "a process's id has at most %d bytes", ID_MAX);
        return NULL;
    }
    return id;
}

static void on_listed(void *context, const struct part *part)
{
    struct process_listing *listing = context;
    struct page *page = listing->page;
    if (part->kind != PART_PROCESS) {
        return;
    }
    if (json_array_size(page->items) == page->limit || listing->size >= PAGE_BYTES_MAX) {
        page_send(page, listing->last_id);
        return;
    }
    const struct process_info *process = part->message;
    page_add(page, view_process(process));
    listing->size += part->bytes.size;
    text_store(listing->last_id, sizeof(listing->last_id), process->id);
}

static void on_list_end(void *context, const struct error *err)
{
    struct process_listing *listing = context;
    if (err != NULL) {
        request_fail(listing->page->request, err);
    } else {
        page_send(listing->page, NULL);
    }
}

static void on_list_timeout(void *context)
{
    request_refuse(context, ERR_TIMEOUT, "the sandbox did not list its processes in time");
}

static void list_processes(struct request *request)
{
    static const struct stream_handler handler = {.on_part = on_listed, .on_end = on_list_end};
    struct process_listing *listing = request->state;
    /* One more than fits shows whether there is another page. */
    const struct process_list_request query = {
        .after_id = listing->page->after,
        .limit = listing->page->limit + 1,
    };
    request->guest->end_on_pause = true;
    struct stream *stream = request_open_stream(request, METHOD_LIST_PROCESSES, &query);
    stream_set_handler(stream, &handler, listing);
    timer_start(request_timer(request, on_list_timeout, request), LIST_TIMEOUT_MS);
}

static void handle_list(struct request *request)
{
    struct error err;
    struct process_listing *listing = REQUEST_NEW(request, struct process_listing);
    request->state = listing;
    listing->page = page_open(request, &err);
    if (listing->page == NULL) {
        request_fail(request, &err);
    } else {
        with_guest(request, list_processes);
    }
}

static void on_process(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply(context, 200, view_process(reply));
    }
}

static void get_process(struct request *request)
{
    const struct process_selector process = {.id = request_parameter(request, "process_id")};
    guest_call(request->guest, METHOD_GET_PROCESS, &process, on_process, request);
}

static void handle_get(struct request *request)
{
    struct error err;
    if (native_process_id(request, &err) == NULL) {
        request_fail(request, &err);
    } else {
        with_guest(request, get_process);
    }
}

static void on_signaled(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply(context, 200, json_pack("{s:b}", "ok", true));
    }
}

static void send_signal(struct request *request)
{
    guest_call(request->guest, METHOD_SIGNAL, request->state, on_signaled, request);
}

static void signal_process(struct request *request, uint64_t number)
{
    struct error err;
    struct signal_request *order = REQUEST_NEW(request, struct signal_request);
    request->state = order;
    order->signal = number;
    order->process.id = native_process_id(request, &err);
    if (order->process.id == NULL) {
        request_fail(request, &err);
    } else {
        with_guest(request, send_signal);
    }
}

static void handle_kill(struct request *request)
{
    signal_process(request, SIGKILL);
}

static void handle_signal(struct request *request)
{
    struct error err;
    uint64_t number = 0;
    if (field_require(request->json, "signal", &err) &&
        field_number(request->json, "signal", 1, SIGNAL_MAX, &number, &err)) {
        signal_process(request, number);
    } else {
        request_fail(request, &err);
    }
}

const struct route native_process_routes[] = {
    {"GET", SANDBOX_PATH "/processes", .handle = handle_list},
    {"GET", SANDBOX_PATH "/processes/{process_id}", .handle = handle_get},
    {"POST", SANDBOX_PATH "/processes/{process_id}:kill", .handle = handle_kill,
     .body = BODY_BYTES},
    {"POST", SANDBOX_PATH "/processes/{process_id}:signal", .handle = handle_signal},
    {0},
};
