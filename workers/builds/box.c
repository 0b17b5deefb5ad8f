/* The life of the box's sandbox. box_calls.c talks to its guest. */
#include "box.h"

#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"
#include "node/capacity.h"
#include "sandboxes/errands.h"
#include "sandboxes/network.h"

enum {
    /* Only so that it has one. The build's own clock ends it long before. */
    LIFETIME_MS = 7 * 24 * 3600 * 1000,
};

/* The order comes first, since an errand's completion is given only that. */
struct starting {
    struct start_order order;
    struct box *box;
    struct wait *wait;
};

static void on_started(void *context, const struct error *err)
{
    const struct starting *starting = context;
    wait_end(starting->wait, err);
}

static void start(struct wait *wait, void *context)
{
    struct starting *starting = context;
    struct box *box = starting->box;
    const struct start_order *order = &starting->order;
    struct error err;
    error_set(&err, ERR_CANCELED, "it was stopped");
    if (box->is_aborted || !capacity_check(&capacity, &order->shape, &err) ||
        !sandbox_network_check(order->needs_network, true, &err)) {
        wait_end(wait, &err);
        return;
    }
    text_store(box->sandbox_id, sizeof(box->sandbox_id), order->sandbox_id);
    struct claim_record claim = {
        .sandbox_id = order->sandbox_id,
        .tenant = order->tenant,
        .shape = order->shape,
        .disk_mib = order->disk_mib,
        .deadline = {.timeout_ms = LIFETIME_MS, .fixed = true},
        .for_build = true,
    };
    starting->wait = wait;
    sandbox_submit_own(sandbox_new(&claim, STATE_CREATING), errand_start, on_started, starting);
}

bool box_start(struct box *box, const char *template_digest, uint64_t disk_mib, struct error *err)
{
    const struct build_recipe *recipe = &box->order->recipe;
    struct id id = id_new("build_");
    struct starting starting = {
        .order =
            {
                .sandbox_id = id.text,
                .tenant = box->order->tenant,
                .shape = {template_digest, MAX(recipe->vcpus, VCPUS_DEFAULT),
                          recipe->memory_mib != 0 ? recipe->memory_mib : MEMORY_MIB_DEFAULT},
                .disk_mib = disk_mib,
                .egress = box->order->egress,
                .needs_network = box->order->needs_network,
            },
        .box = box,
    };
    box->is_started = thread_wait(start, &starting, err);
    return box->is_started;
}

/* ---- The end ---- */

void box_end_sandbox(const char *sandbox_id, done_fn gone, void *context)
{
    struct sandbox *sandbox = map_get(&sandboxes, sandbox_id);
    if (sandbox == NULL || sandbox_has_ended(sandbox)) {
        gone(context, NULL);
        return;
    }
    /* An errand with no beginning only waits for the end. */
    sandbox_submit_own(sandbox, NULL, gone, context);
    sandbox_delete(sandbox, END_DELETED, NULL);
}

static void end_sandbox(struct box *box, done_fn gone, void *context)
{
    stream_close(TAKE(box->stream), NULL);
    box_end_sandbox(box->sandbox_id, gone, context);
}

static void end(struct wait *wait, void *context)
{
    end_sandbox(context, wait_end, wait);
}

bool box_end(struct box *box, struct error *err)
{
    box->is_started = false;
    return thread_wait(end, box, err);
}

static void ignore(void *context, const struct error *err)
{
}

void box_abort(struct box *box)
{
    box->is_aborted = true;
    error_set(&box->outcome, ERR_CANCELED, "it was stopped");
    end_sandbox(box, ignore, NULL);
    if (box->wait != NULL) {
        wait_end(TAKE(box->wait), &box->outcome);
    }
}

void box_close(struct box *box, done_fn gone, void *context)
{
    buffer_free(&box->received.bytes);
    buffer_free(&box->unsent);
    end_sandbox(box, gone, context);
}
