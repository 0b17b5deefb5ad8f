/* Taking a snapshot is an errand of its sandbox:
 *
 *   prepare   pin the bases, and copy what can be copied while the guest runs
 *   freeze    the workload, so that a restored guest runs none of it too early
 *   stop      the CPUs, save the devices, and copy memory and disk
 *   release   the guest, and end the errand
 *   seal      sync the files, and write the manifest
 *
 * A snapshot that ends its sandbox is sealed while the guest is still stopped. Its manifest is the
 * one point of no return: before it, any failure releases the guest, as does a later worker, and
 * after it, a later worker ends the VM.
 *
 * The sandbox may end at any moment. That abandons a step of its VM, but not work on a thread. */
#include "capture.h"

#include <uv.h>

#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "draft.h"
#include "lanes.h"
#include "network/files.h"
#include "network/link.h"
#include "sandboxes/network.h"
#include "waiters.h"

enum {
    NS_PER_US = 1000,
};

struct capture {
    struct snapshot_order *order;
    struct claim_record *claim;
    struct waiters waiters;
    struct sandbox *sandbox; /* during the errand */
    bool on_thread;
    struct draft draft;
    struct egress_answer *stand_ins; /* what the draft's description borrows */
    uint64_t stopped_ns;
    bool copied;
    struct snapshot_manifest *manifest; /* once it is sealed */
    struct error failure;
};

/* By snapshot id. */
static struct map captures;

static struct capture *capture_of(const struct sandbox *sandbox)
{
    return (struct capture *)sandbox_current_order(sandbox);
}

static bool has_failed(const struct capture *capture)
{
    return capture->failure.code != 0;
}

/* ---- The end ---- */

static void finish(struct capture *capture)
{
    struct draft *draft = &capture->draft;
    map_remove(&captures, capture->order->snapshot_id);
    draft_close(draft);
    if (capture->manifest != NULL) {
        const struct local *local = local_add(draft->folder, capture->manifest);
        waiters_answer(&capture->waiters, &local->manifest->description, NULL);
    } else {
        error_wrap(&capture->failure, "cannot take a snapshot");
        log_warn("sandbox %s: %s", capture->order->sandbox_id, capture->failure.message);
        local_discard(draft->folder);
        waiters_answer(&capture->waiters, NULL, &capture->failure);
    }
    free(draft->vm_folder);
    free(capture->stand_ins);
    free(capture->claim);
    free(capture->order);
    free(capture);
}

/* Returns whether the errand goes on. If not, the capture has been freed. */
static bool leave_thread(struct capture *capture, const struct error *err)
{
    capture->on_thread = false;
    if (err != NULL && !has_failed(capture)) {
        /* A missing or unreadable file here is the host's fault, and not the caller's. */
        bool is_telling = err->code == ERR_DISK_FULL || err->code == ERR_UNSUPPORTED;
        capture->failure = *err;
        capture->failure.code = is_telling ? err->code : ERR_INTERNAL;
    }
    if (capture->sandbox == NULL) {
        finish(capture);
        return false;
    }
    return true;
}

static void run_on_thread(struct capture *capture, work_fn work, done_fn done)
{
    capture->on_thread = true;
    lane_run(LANE_FOREGROUND, work, done, capture);
}

/* ---- Releasing ---- */

static bool copy_changes(void *context, struct error *err)
{
    struct capture *capture = context;
    return draft_copy_changes(&capture->draft, err);
}

static void on_changes_copied(void *context, const struct error *err)
{
    struct capture *capture = context;
    if (leave_thread(capture, err) && capture->sandbox->end == NULL) {
        sandbox_commit(capture->sandbox);
    }
}

/* Pages that the VMM has written out need not hold the guest up, only the next snapshot. */
static void commit(void *context)
{
    struct capture *capture = capture_of(context);
    if (capture->draft.changes >= 0 && !has_failed(capture)) {
        run_on_thread(capture, copy_changes, on_changes_copied);
    } else {
        sandbox_commit(context);
    }
}

static void thaw(void *context)
{
    struct sandbox *sandbox = context;
    struct capture *capture = capture_of(sandbox);
    if (capture->copied) {
        capture->draft.description.stall_us = (uv_hrtime() - capture->stopped_ns) / NS_PER_US;
    }
    struct clock_request request = {.unix_time_ns = clock_unix_ns()};
    vm_call(sandbox->vm, METHOD_SET_CLOCK, &request, commit);
}

/* A paused sandbox stays frozen until its resume sets the clock. */
static void release(struct sandbox *sandbox)
{
    if (sandbox->claim.paused) {
        vm_pause(sandbox->vm, commit);
    } else {
        vm_resume(sandbox->vm, thaw);
    }
}

/* ---- Sealing ---- */

static struct error departure(const struct snapshot_order *order)
{
    const char *state = order->disk_only ? "stopped" : "suspended";
    struct error why;
    error_set(&why, ERR_NOT_RUNNING, "sandbox %s is %s", order->sandbox_id, state);
    error_detail(&why, state);
    return why;
}

static bool seal(void *context, struct error *err)
{
    struct capture *capture = context;
    capture->manifest = draft_seal(&capture->draft, err);
    return capture->manifest != NULL;
}

static void on_sealed(void *context, const struct error *err)
{
    struct capture *capture = context;
    if (!leave_thread(capture, err)) {
        return;
    }
    if (err != NULL) {
        release(capture->sandbox);
        return;
    }
    struct error why = departure(capture->order);
    sandbox_retire(capture->sandbox, &why);
}

static void on_errand_done(void *context, const struct error *err)
{
    struct capture *capture = context;
    capture->sandbox = NULL;
    egress_link_forget(capture);
    if (err != NULL) {
        /* The sandbox's end is the cause of whatever else has just failed. */
        capture->failure = *err;
    }
    if (capture->on_thread) {
        return;
    }
    if (has_failed(capture) || capture->manifest != NULL) {
        finish(capture);
    } else {
        run_on_thread(capture, seal, on_sealed);
    }
}

/* ---- While the guest is stopped ---- */

static bool copy(void *context, struct error *err)
{
    struct capture *capture = context;
    return draft_copy_devices(&capture->draft, err) && draft_copy(&capture->draft, err) &&
           (!capture->order->end_sandbox || draft_copy_changes(&capture->draft, err));
}

static void on_copied(void *context, const struct error *err)
{
    struct capture *capture = context;
    if (!leave_thread(capture, err)) {
        return;
    }
    capture->copied = err == NULL;
    if (capture->copied && capture->order->end_sandbox) {
        run_on_thread(capture, seal, on_sealed);
    } else {
        release(capture->sandbox);
    }
}

static void on_stopped(void *context)
{
    struct capture *capture = capture_of(context);
    if (has_failed(capture)) {
        release(capture->sandbox);
    } else if (capture->order->end_sandbox) {
        run_on_thread(capture, copy, on_copied);
    } else {
        /* A guest that is to run on does not wait for a lane. */
        capture->on_thread = true;
        work_run(copy, on_copied, capture);
    }
}

static void stop(void *context)
{
    struct sandbox *sandbox = context;
    struct capture *capture = capture_of(sandbox);
    capture->stopped_ns = uv_hrtime();
    capture->draft.description.created_at = clock_unix_ms();
    if (has_failed(capture)) {
        release(sandbox);
    } else if (capture->order->disk_only) {
        vm_pause(sandbox->vm, on_stopped);
    } else {
        vm_capture(sandbox->vm, &capture->failure, on_stopped);
    }
}

static void on_stand_ins(void *context, const void *answer, const struct error *err)
{
    struct capture *capture = context;
    if (err == NULL) {
        capture->stand_ins = MESSAGE_COPY(egress_answer, answer);
        capture->draft.description.stand_ins = capture->stand_ins->stand_ins;
    }
    if (capture->sandbox->end == NULL) {
        stop(capture->sandbox);
    }
}

/* The workload learns no more addresses now. Without them, a restored one has to look its names up
 * again, which is no reason to fail. */
static void on_frozen(void *context)
{
    struct egress_order question = {.verb = EGRESS_STAND_INS};
    struct error err;
    if (!sandbox_network_ask(context, &question, on_stand_ins, capture_of(context), &err)) {
        stop(context);
    }
}

/* ---- Beginning ---- */

/* What the guest has yet to write is in its memory, so only a disk that goes alone is flushed. */
static void freeze(void *context)
{
    struct sandbox *sandbox = context;
    struct capture *capture = capture_of(sandbox);
    const struct snapshot_order *order = capture->order;
    if (order->disk_only && order->end_sandbox) {
        /* Or an upload could be acknowledged after the flush. */
        struct error why = departure(order);
        splices_end_all(&sandbox->splices, &why);
    }
    vm_try_call(sandbox->vm, order->disk_only ? METHOD_PREPARE_SNAPSHOT : METHOD_FREEZE,
                &(struct nothing){}, &capture->failure, on_frozen);
}

static bool prepare(void *context, struct error *err)
{
    struct capture *capture = context;
    bool stall_matters = !capture->order->end_sandbox && !capture->claim->paused;
    if (!draft_begin(&capture->draft, err)) {
        return false;
    }
    network_pass_journal(capture->draft.vm_folder, capture->draft.folder,
                         capture->claim->sandbox_id);
    return !stall_matters || draft_copy(&capture->draft, err);
}

static void on_prepared(void *context, const struct error *err)
{
    struct capture *capture = context;
    if (!leave_thread(capture, err)) {
        return;
    }
    struct sandbox *sandbox = capture->sandbox;
    if (sandbox->end != NULL) {
        return;
    }
    if (err != NULL) {
        sandbox_commit(sandbox);
    } else if (sandbox->claim.paused) {
        vm_resume(sandbox->vm, freeze);
    } else {
        sandbox->state = capture->order->end_sandbox ? STATE_PAUSING : STATE_RUNNING;
        freeze(sandbox);
    }
}

static void begin(struct sandbox *sandbox, const void *order)
{
    struct capture *capture = capture_of(sandbox);
    capture->claim = MESSAGE_COPY(claim_record, &sandbox->claim);
    const struct claim_record *claim = capture->claim;
    capture->sandbox = sandbox;
    capture->draft.vm_folder = text_copy(vm_folder(sandbox->vm));
    capture->draft.ends_vm = capture->order->end_sandbox;
    capture->draft.description = (struct snapshot_description){
        .id = capture->order->snapshot_id,
        .format = SNAPSHOT_FORMAT,
        .shape = claim->shape,
        .disk_mib = claim->disk_mib,
        .disk_only = capture->order->disk_only,
        .compatibility = claim->compatibility,
        .taken_with = vmm_describe(claim->compatibility),
        .default_user = claim->default_user,
        .nic = claim->nic,
    };
    run_on_thread(capture, prepare, on_prepared);
}

static void answer_repeat(struct bus_exchange *exchange, const struct local *local)
{
    struct error err;
    if (local->manifest == NULL) {
        local_check(local, &err);
        bus_answer(exchange, NULL, &err);
    } else {
        bus_answer(exchange, &local->manifest->description, NULL);
    }
}

static struct sandbox *find_sandbox(const struct snapshot_order *order, struct error *err)
{
    struct sandbox *sandbox = map_get(&sandboxes, order->sandbox_id);
    bool usable = sandbox == NULL ? sandbox_unknown(order->sandbox_id, err)
                                  : !sandbox_has_ended(sandbox) || sandbox_refusal(sandbox, err);
    return usable && local_admit(order->snapshot_id, err) ? sandbox : NULL;
}

void capture_serve(struct bus_exchange *exchange, const void *request)
{
    const struct snapshot_order *order = request;
    struct capture *capture = map_get(&captures, order->snapshot_id);
    if (capture != NULL) {
        waiters_add(&capture->waiters, exchange);
        return;
    }
    const struct local *local = map_get(&local_snapshots, order->snapshot_id);
    if (local != NULL) {
        answer_repeat(exchange, local);
        return;
    }
    struct error err;
    struct sandbox *sandbox = find_sandbox(order, &err);
    if (sandbox == NULL) {
        bus_answer(exchange, NULL, &err);
        return;
    }
    capture = NEW(struct capture);
    capture->order = MESSAGE_COPY(snapshot_order, order);
    draft_init(&capture->draft);
    capture->draft.folder = local_new_folder(order->snapshot_id);
    waiters_add(&capture->waiters, exchange);
    map_put(&captures, order->snapshot_id, capture);
    sandbox_submit_own(sandbox, begin, on_errand_done, capture);
}
