#include "vm.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"
#include "common/host/settings.h"
#include "common/stream/mux.h"
#include "confine/confine.h"
#include "store/folders.h"

enum {
    BOOT_SILENCE_MS = 180000,
    CALL_DEADLINE_MS = 180000,
    /* None of the worker's own calls has use for any. */
    CALL_PARTS_MAX = 16,
    REDIAL_DELAY_MS = 50,
    /* Dials in a row that the guest did not answer. */
    DIALS_MAX = 100,
    /* A guest that takes longer to empty the channel loses its open streams to the snapshot. */
    PARK_DEADLINE_MS = 10000,
};

struct vm {
    char *folder;
    struct vmm *vmm; /* NULL once it has exited */
    bool booting;    /* its agent has yet to answer for the first time */
    uint64_t silence_ms;
    bool paused;

    struct mux *mux;
    struct timer *redial;
    unsigned dials;
    struct timer *park_deadline;

    task_fn next;
    struct error *failure; /* set during a step that may fail */
    struct task after_capture;
    struct {
        uint64_t method; /* 0: none is in flight */
        struct buffer body;
        struct stream *stream;
        unsigned parts;
        struct timer *deadline;
    } call;

    enum end_reason end_reason;
    struct error *end;
    vm_end_fn on_end;
    void *context;
};

static void finish_step(struct vm *vm)
{
    task_fn next = vm->next;
    vm->next = NULL;
    vm->failure = NULL;
    if (next != NULL) {
        next(vm->context);
    }
}

static void forget_call(struct vm *vm)
{
    stream_close(TAKE(vm->call.stream), NULL);
    timer_stop(vm->call.deadline);
    buffer_free(&vm->call.body);
    vm->call.method = 0;
}

/* ---- Ending ---- */

void vm_end(struct vm *vm, enum end_reason reason, const struct error *why)
{
    if (vm->end != NULL) {
        return;
    }
    vm->end = NEW(struct error);
    *vm->end = *why;
    vm->end_reason = reason;
    vm->next = NULL;
    vm->failure = NULL;
    forget_call(vm);
    timer_stop(vm->redial);
    timer_stop(vm->park_deadline);
    mux_close(TAKE(vm->mux), NULL);
    if (vm->vmm != NULL) {
        vmm_kill(vm->vmm);
    }
}

static void blame_guest(struct vm *vm, const char *what, const struct error *cause)
{
    /* Whatever the cause's code, the outcome is known: this VM is over. */
    struct error why;
    error_set(&why, ERR_INTERNAL, "%s: %s", what, cause->message);
    vmm_explain(vm->vmm, &why);
    vm_end(vm, END_GUEST_FAILED, &why);
}

enum end_reason vm_end_reason_of(const struct error *why)
{
    return text_equal(why->detail, VMM_OUT_OF_MEMORY_DETAIL) ? END_OUT_OF_MEMORY : END_VMM_EXITED;
}

static void blame_vmm(struct vm *vm, const struct error *why)
{
    vm_end(vm, vm_end_reason_of(why), why);
}

static void on_vmm_exit(void *context, const struct error *why)
{
    struct vm *vm = context;
    vm->vmm = NULL;
    blame_vmm(vm, why);
    struct error end = *vm->end;
    vm->on_end(vm->context, vm->end_reason, &end);
}

static void release(struct vm *vm)
{
    task_cancel(&vm->after_capture);
    timer_free(vm->redial);
    timer_free(vm->park_deadline);
    timer_free(vm->call.deadline);
    free(vm->end);
    free(vm->folder);
    free(vm);
}

void vm_free(struct vm *vm)
{
    if (vm != NULL) {
        folder_discard_after(TAKE(vm->folder), confine_release);
        release(vm);
    }
}

/* ---- Calls to the agent ---- */

struct stream *vm_open_stream(struct vm *vm, uint64_t method, struct bytes body)
{
    struct stream_opening opening = {.method = method, .body = body};
    return vm->mux == NULL ? NULL : mux_open(vm->mux, &opening, NULL);
}

static void fail_call(struct vm *vm, const struct error *cause)
{
    AUTO_FREE char *what =
        text_format("the guest failed %s", method_kind_of(vm->call.method)->name);
    if (vm->failure == NULL) {
        blame_guest(vm, what, cause);
        return;
    }
    error_set(vm->failure, ERR_INTERNAL, "%s: %s", what, cause->message);
    forget_call(vm);
    finish_step(vm);
}

static void on_call_end(void *context, const struct error *err)
{
    struct vm *vm = context;
    if (err == NULL) {
        forget_call(vm);
        finish_step(vm);
    } else if (vm->mux == NULL) {
        /* The channel has broken, and the next dial repeats the call. */
        stream_close(TAKE(vm->call.stream), NULL);
    } else {
        fail_call(vm, err);
    }
}

static void on_call_part(void *context, const struct part *part)
{
    struct vm *vm = context;
    if (++vm->call.parts > CALL_PARTS_MAX) {
        struct error cause;
        error_set(&cause, ERR_PROTOCOL, "it keeps sending parts that nobody asked for");
        blame_guest(vm, "the guest broke the protocol", &cause);
    }
}

static void on_call_deadline(void *context)
{
    struct error cause;
    error_set(&cause, ERR_TIMEOUT, "it did not answer in time");
    fail_call(context, &cause);
}

static void send_call(struct vm *vm)
{
    static const struct stream_handler handler = {.on_part = on_call_part, .on_end = on_call_end};
    vm->call.parts = 0;
    stream_close(vm->call.stream, NULL);
    vm->call.stream = vm_open_stream(vm, vm->call.method, buffer_bytes(&vm->call.body));
    if (vm->call.stream != NULL) {
        stream_set_handler(vm->call.stream, &handler, vm);
    }
}

void vm_call(struct vm *vm, enum method method, const void *request, task_fn next)
{
    if (vm->end != NULL) {
        return;
    }
    vm->next = next;
    vm->call.method = method;
    message_encode(method_kind_of(method)->request(), request, &vm->call.body);
    timer_start(vm->call.deadline, CALL_DEADLINE_MS);
    send_call(vm);
}

void vm_try_call(struct vm *vm, enum method method, const void *request, struct error *failure,
                 task_fn next)
{
    vm->failure = failure;
    vm_call(vm, method, request, next);
}

void vm_extend_call(struct vm *vm, uint64_t timeout_ms)
{
    if (vm->call.method != 0) {
        timer_start(vm->call.deadline, timeout_ms);
    }
}

/* ---- The channel ---- */

static void on_ready(void *context)
{
    struct vm *vm = context;
    vm->dials = 0;
    if (vm->booting) {
        vm->booting = false;
        vm->silence_ms = settings.guest_silence_ms;
        finish_step(vm);
    }
}

/* A VMM that dies breaks the channel first. The delay lets its exit arrive, and explain more. */
static void dial_later(struct vm *vm, const struct error *cause)
{
    if (vm->dials >= DIALS_MAX) {
        blame_guest(vm, "the channel to the guest stays broken", cause);
    } else {
        timer_start(vm->redial, REDIAL_DELAY_MS);
    }
}

static void on_broken(void *context, const struct error *err)
{
    struct vm *vm = context;
    if (err->code == ERR_PROTOCOL) {
        blame_guest(vm, "the guest broke the protocol", err);
    } else if (text_equal(err->detail, MUX_SILENCE_DETAIL)) {
        blame_guest(vm, "the guest stopped answering", err);
    } else {
        mux_close(TAKE(vm->mux), NULL);
        dial_later(vm, err);
    }
}

static void capture(void *context);

static void dial(void *context)
{
    struct vm *vm = context;
    vm->dials++;
    struct error err;
    struct wire *wire = vmm_dial(vm->vmm, &err);
    if (wire == NULL) {
        dial_later(vm, &err);
        return;
    }
    struct mux_options options = {
        .on_ready = on_ready,
        .on_parked = capture,
        .on_broken = on_broken,
        .context = vm,
        .max_streams = STREAMS_PER_SANDBOX_MAX + 1, /* and one for vm_call */
        .silence_ms = vm->paused ? 0 : vm->silence_ms,
    };
    vm->mux = mux_new(wire, &options);
    if (vm->call.method != 0) {
        send_call(vm);
    }
}

static void rewire(struct vm *vm)
{
    struct error err;
    struct wire *wire = vmm_dial(vm->vmm, &err);
    if (wire == NULL) {
        mux_close(TAKE(vm->mux), NULL);
    } else {
        mux_rewire(vm->mux, wire);
    }
}

/* ---- Steps of the VMM ---- */

static void on_vmm_done(void *context, const struct error *err)
{
    struct vm *vm = context;
    if (err != NULL) {
        blame_vmm(vm, err);
    } else if (!vm->booting) {
        finish_step(vm);
    }
}

/* The guest is first dialled once it runs, since bytes sent during a restore could be lost. */
static void on_vmm_running(void *context, const struct error *err)
{
    struct vm *vm = context;
    vm->paused = false;
    if (err == NULL && vm->mux != NULL && mux_is_parked(vm->mux)) {
        rewire(vm);
    }
    if (vm->mux != NULL) {
        mux_set_silence(vm->mux, vm->silence_ms);
    } else if (err == NULL && vm->end == NULL) {
        timer_stop(vm->redial);
        dial(vm);
    }
    on_vmm_done(vm, err);
}

/* False for a VM that is ending: its on_end is on the way. */
static bool begin_step(struct vm *vm, task_fn next)
{
    vm->next = vm->end == NULL ? next : NULL;
    return vm->end == NULL;
}

static void expect_silence(struct vm *vm)
{
    vm->paused = true;
    if (vm->mux != NULL) {
        mux_set_silence(vm->mux, 0);
    }
}

void vm_pause(struct vm *vm, task_fn next)
{
    if (begin_step(vm, next)) {
        expect_silence(vm);
        vmm_pause(vm->vmm, on_vmm_done);
    }
}

void vm_resume(struct vm *vm, task_fn next)
{
    if (begin_step(vm, next)) {
        vmm_resume(vm->vmm, on_vmm_running);
    }
}

void vm_resize_disk(struct vm *vm, uint64_t disk_mib, task_fn next)
{
    if (begin_step(vm, next)) {
        vmm_resize_disk(vm->vmm, disk_mib, on_vmm_done);
    }
}

void vm_save(struct vm *vm, task_fn next)
{
    if (begin_step(vm, next)) {
        expect_silence(vm);
        vmm_save(vm->vmm, on_vmm_done);
    }
}

static void continue_after_capture(void *context)
{
    finish_step(context);
}

static void on_captured(void *context, const struct error *err)
{
    struct vm *vm = context;
    if (err != NULL && vm->failure != NULL) {
        *vm->failure = *err;
    }
    /* If the VMM has gone, on_vmm_exit follows at once, and no step may begin before it. */
    task_defer(&vm->after_capture, continue_after_capture, vm);
}

static void capture(void *context)
{
    struct vm *vm = context;
    timer_stop(vm->park_deadline);
    expect_silence(vm);
    vmm_capture(vm->vmm, on_captured);
}

static void capture_without_channel(void *context)
{
    struct vm *vm = context;
    timer_stop(vm->redial);
    mux_close(TAKE(vm->mux), NULL);
    capture(vm);
}

void vm_capture(struct vm *vm, struct error *failure, task_fn next)
{
    if (!begin_step(vm, next)) {
        return;
    }
    vm->failure = failure;
    if (!vmm_capture_cuts_channel(vm->vmm)) {
        capture(vm);
    } else if (vm->mux != NULL && mux_park(vm->mux)) {
        timer_start(vm->park_deadline, PARK_DEADLINE_MS);
    } else {
        capture_without_channel(vm);
    }
}

/* ---- Starting ---- */

static struct vm *vm_new(char *folder, vm_end_fn on_end, void *context)
{
    struct vm *vm = NEW(struct vm);
    vm->folder = folder;
    vm->silence_ms = settings.guest_silence_ms;
    vm->redial = timer_new(dial, vm);
    vm->park_deadline = timer_new(capture_without_channel, vm);
    vm->call.deadline = timer_new(on_call_deadline, vm);
    vm_set_owner(vm, on_end, context);
    return vm;
}

struct vm *vm_start(const struct vmm_spec *spec, task_fn next, vm_end_fn on_end, void *context)
{
    struct vm *vm = vm_new(text_format("%s/%s", folders.vms, id_new("vm_").text), on_end, context);
    if (!spec->restore || spec->cold) {
        vm->booting = true;
        vm->silence_ms = BOOT_SILENCE_MS;
    }
    vm->next = next;
    vm->vmm = vmm_start(vm->folder, spec, on_vmm_running, on_vmm_exit, vm);
    return vm;
}

struct vm *vm_adopt(const char *folder, vm_end_fn on_end, void *context, struct error *err)
{
    struct vm *vm = vm_new(text_copy(folder), on_end, context);
    vm->vmm = vmm_adopt(folder, on_vmm_exit, vm, err);
    if (vm->vmm == NULL) {
        release(vm);
        return NULL;
    }
    return vm;
}

void vm_set_owner(struct vm *vm, vm_end_fn on_end, void *context)
{
    vm->on_end = on_end;
    vm->context = context;
}

const char *vm_folder(const struct vm *vm)
{
    return vm->folder;
}

struct namespace *vm_network(struct vm *vm)
{
    return vmm_network(vm->vmm);
}
