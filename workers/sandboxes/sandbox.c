/* Errands take turns, so each sees a settled sandbox. Only the end does not wait: it abandons the
 * errand in progress and kills the VM. When the VMM has exited and no write to its folder is in
 * flight, conclude() answers every errand that is left. */
#include "sandbox.h"

#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "expiry.h"
#include "network/attachment.h"
#include "node/capacity.h"
#include "store/record.h"

enum {
    ERRANDS_PER_SANDBOX_MAX = 64,
    /* Longer than an order can be on its way. */
    REMEMBER_MS = 60000,
};

struct map sandboxes;
static void (*announce_change)(void);

void sandboxes_setup(void (*on_change)(void))
{
    announce_change = on_change;
}

/* Taking the time keeps revisions rising even if the last one was never stored. */
static void revise(struct sandbox *sandbox)
{
    uint64_t now = clock_unix_ms();
    sandbox->claim.revision = MAX(sandbox->claim.revision + 1, now);
}

static void mark_unreported(struct sandbox *sandbox)
{
    sandbox->unreported = true;
    announce_change();
}

/* ---- Errands ---- */

static void enqueue(struct sandbox *sandbox, struct errand errand)
{
    struct errand *queued = NEW(struct errand);
    *queued = errand;
    TAILQ_INSERT_TAIL(&sandbox->errands, queued, link);
    sandbox->errand_count++;
}

static void answer_first_errand(struct sandbox *sandbox, const struct error *err)
{
    AUTO_FREE struct errand *errand = TAILQ_FIRST(&sandbox->errands);
    TAILQ_REMOVE(&sandbox->errands, errand, link);
    sandbox->errand_count--;
    if (errand->exchange != NULL) {
        struct sandbox_status status = sandbox_status(sandbox);
        bus_answer(errand->exchange, &status, err);
    } else if (errand->done != NULL) {
        errand->done((void *)errand->order, err);
    }
}

static void take_turn(void *context)
{
    struct sandbox *sandbox = context;
    const struct errand *errand = TAILQ_FIRST(&sandbox->errands);
    if (errand != NULL && !sandbox->working && sandbox->end == NULL) {
        sandbox->working = true;
        errand->begin(sandbox, errand->order);
    }
}

void sandbox_submit(struct sandbox *sandbox, errand_fn begin, struct bus_exchange *exchange,
                    const void *order)
{
    struct error err;
    if (sandbox_has_ended(sandbox)) {
        sandbox_refusal(sandbox, &err);
    } else if (exchange != NULL && sandbox->errand_count >= ERRANDS_PER_SANDBOX_MAX) {
        error_set(&err, ERR_BUSY, "sandbox %s has too many orders waiting",
                  sandbox->claim.sandbox_id);
    } else {
        enqueue(sandbox, (struct errand){.begin = begin, .exchange = exchange, .order = order});
        task_defer(&sandbox->turn, take_turn, sandbox);
        return;
    }
    if (exchange != NULL) {
        bus_answer(exchange, NULL, &err);
    }
}

void sandbox_submit_own(struct sandbox *sandbox, errand_fn begin, done_fn done, void *context)
{
    enqueue(sandbox, (struct errand){.begin = begin, .order = context, .done = done});
    task_defer(&sandbox->turn, take_turn, sandbox);
}

const void *sandbox_current_order(const struct sandbox *sandbox)
{
    return TAILQ_FIRST(&sandbox->errands)->order;
}

void sandbox_refuse_errand(struct sandbox *sandbox, const struct error *why)
{
    sandbox->working = false;
    answer_first_errand(sandbox, why);
    task_defer(&sandbox->turn, take_turn, sandbox);
}

/* ---- The end ---- */

void sandbox_forget(struct sandbox *sandbox)
{
    map_remove(&sandboxes, sandbox->claim.sandbox_id);
    task_cancel(&sandbox->turn);
    timer_free(sandbox->timer);
    free((char *)sandbox->claim.sandbox_id);
    free((char *)sandbox->claim.tenant);
    free((char *)sandbox->claim.shape.template_digest);
    free((char *)sandbox->claim.boot);
    free((char *)sandbox->claim.default_user);
    free((char *)sandbox->claim.compatibility);
    free((char *)sandbox->claim.restore_id);
    free(sandbox->network.trust_failure);
    free(sandbox->end);
    free(sandbox);
}

static void depart(struct sandbox *sandbox)
{
    answer_first_errand(sandbox, NULL);
    while (!TAILQ_EMPTY(&sandbox->errands)) {
        answer_first_errand(sandbox, sandbox->end);
    }
    sandbox_forget(sandbox);
}

static void conclude(void *context)
{
    struct sandbox *sandbox = context;
    struct attachment **attachment = &sandbox->network.attachment;
    if (*attachment != NULL && attachment_close(*attachment, conclude, sandbox)) {
        *attachment = NULL;
    }
    if (*attachment != NULL || sandbox->saving || (sandbox->vm != NULL && !sandbox->vm_gone)) {
        return;
    }
    vm_free(TAKE(sandbox->vm));
    load_remove(&capacity.promised, &sandbox->claim.shape);
    pools_review();
    if (sandbox->retired && sandbox->state != STATE_DELETING) {
        depart(sandbox);
        return;
    }
    sandbox->state = sandbox->state == STATE_DELETING ? STATE_DELETED : STATE_FAILED;
    revise(sandbox);

    bool failed_to_start = sandbox->state == STATE_FAILED && !sandbox->started;
    struct error refusal = *sandbox->end;
    if (!failed_to_start) {
        sandbox_refusal(sandbox, &refusal);
    }
    splices_end_all(&sandbox->splices, &refusal);
    while (!TAILQ_EMPTY(&sandbox->errands)) {
        answer_first_errand(sandbox,
                            TAILQ_FIRST(&sandbox->errands)->begin == NULL ? NULL : &refusal);
    }
    if (failed_to_start) {
        sandbox_forget(sandbox);
        return;
    }
    if (sandbox->end_reason != END_DELETED) {
        mark_unreported(sandbox);
    }
    timer_start(sandbox->timer, REMEMBER_MS);
}

/* May free the sandbox. */
static void begin_end(struct sandbox *sandbox, enum end_reason reason, const struct error *why)
{
    sandbox->end_reason = reason;
    sandbox->end = NEW(struct error);
    *sandbox->end = *why;
    timer_stop(sandbox->timer);
    pools_cancel(&sandbox->request);
    if (sandbox->vm != NULL) {
        vm_end(sandbox->vm, reason, why);
    }
    conclude(sandbox);
}

void sandbox_fail(struct sandbox *sandbox, enum end_reason reason, const struct error *why)
{
    if (sandbox->end == NULL) {
        log_warn("sandbox %s has failed: %s", sandbox->claim.sandbox_id, why->message);
        begin_end(sandbox, reason, why);
    }
}

void sandbox_delete(struct sandbox *sandbox, enum end_reason reason, struct bus_exchange *exchange)
{
    enqueue(sandbox, (struct errand){.exchange = exchange});
    if (sandbox->state != STATE_DELETING && sandbox->state != STATE_DELETED) {
        sandbox->end_reason = reason;
    }
    if (sandbox_has_ended(sandbox)) {
        sandbox->state = STATE_DELETED;
        revise(sandbox);
        answer_first_errand(sandbox, NULL);
        return;
    }
    sandbox->state = STATE_DELETING;
    if (sandbox->end == NULL) {
        struct error why;
        sandbox_refusal(sandbox, &why);
        splices_end_all(&sandbox->splices, &why);
        begin_end(sandbox, reason, &why);
    }
}

void sandbox_on_vm_end(void *context, enum end_reason reason, const struct error *why)
{
    struct sandbox *sandbox = context;
    sandbox->vm_gone = true;
    if (sandbox->end == NULL) {
        sandbox_fail(sandbox, reason, why);
    } else {
        conclude(sandbox);
    }
}

struct retirement {
    struct sandbox *sandbox;
    char *claim_path;
    struct error why;
};

/* First, or a later worker could find a claim without its VMM, and report a failure. */
static bool remove_claim(void *context, struct error *err)
{
    const struct retirement *retirement = context;
    return folder_remove(retirement->claim_path, err);
}

static void on_claim_removed(void *context, const struct error *err)
{
    AUTO_FREE struct retirement *retirement = context;
    struct sandbox *sandbox = retirement->sandbox;
    free(retirement->claim_path);
    if (err != NULL) {
        log_error("cannot retire sandbox %s: %s", sandbox->claim.sandbox_id, err->message);
    }
    sandbox->saving = false;
    splices_end_all(&sandbox->splices, &retirement->why);
    if (sandbox->end == NULL) {
        begin_end(sandbox, END_DELETED, &retirement->why);
    } else {
        *sandbox->end = retirement->why;
        conclude(sandbox);
    }
}

void sandbox_retire(struct sandbox *sandbox, const struct error *why)
{
    if (sandbox->state != STATE_DELETING) {
        sandbox->state = STATE_PAUSING;
    }
    sandbox->retired = true;
    sandbox->saving = true;
    struct retirement *retirement = NEW(struct retirement);
    retirement->sandbox = sandbox;
    retirement->claim_path = text_format("%s/" CLAIM_FILE, vm_folder(sandbox->vm));
    retirement->why = *why;
    work_run(remove_claim, on_claim_removed, retirement);
}

/* ---- Commits ---- */

struct save {
    struct sandbox *sandbox;
    const char *folder;
    struct claim_record claim;
};

static bool write_claim(void *context, struct error *err)
{
    const struct save *save = context;
    return record_write(save->folder, CLAIM_FILE, claim_record_type(), &save->claim, err);
}

static void on_saved(void *context, const struct error *err)
{
    AUTO_FREE struct save *save = context;
    struct sandbox *sandbox = save->sandbox;
    sandbox->saving = false;
    if (sandbox->end != NULL) {
        conclude(sandbox);
        return;
    }
    if (err != NULL && !sandbox->started) {
        struct error why;
        error_set(&why, ERR_INTERNAL, "cannot record the sandbox: %s", err->message);
        sandbox_fail(sandbox, END_START_FAILED, &why);
        return;
    }
    if (err != NULL) {
        /* A full disk must not cost anyone a sandbox. expiry_check tries again. */
        log_error("cannot record sandbox %s: %s", sandbox->claim.sandbox_id, err->message);
    }
    sandbox->unrecorded = err != NULL;
    sandbox->started = true;
    sandbox->working = false;
    const struct errand *errand = TAILQ_FIRST(&sandbox->errands);
    if (errand->exchange == NULL && errand->done == NULL) {
        mark_unreported(sandbox);
    }
    answer_first_errand(sandbox, NULL);
    expiry_schedule(sandbox);
    take_turn(sandbox);
}

void sandbox_commit(struct sandbox *sandbox)
{
    revise(sandbox);
    sandbox->state = sandbox->claim.paused ? STATE_PAUSED : STATE_RUNNING;
    sandbox->deadline_moved = false;
    sandbox->saving = true;
    struct save *save = NEW(struct save);
    *save = (struct save){sandbox, vm_folder(sandbox->vm), sandbox->claim};
    work_run(write_claim, on_saved, save);
}

/* ---- The beginning ---- */

static void on_timer(void *context)
{
    struct sandbox *sandbox = context;
    if (!sandbox_has_ended(sandbox)) {
        expiry_check(sandbox);
    } else if (sandbox->unreported) {
        timer_start(sandbox->timer, REMEMBER_MS);
    } else {
        sandbox_forget(sandbox);
    }
}

static char *copy_if_set(const char *text)
{
    return text_is_empty(text) ? NULL : text_copy(text);
}

struct sandbox *sandbox_new(const struct claim_record *claim, enum sandbox_state state)
{
    struct sandbox *sandbox = NEW(struct sandbox);
    sandbox->claim = *claim;
    sandbox->claim.sandbox_id = text_copy(claim->sandbox_id);
    sandbox->claim.tenant = text_copy(claim->tenant);
    sandbox->claim.shape.template_digest = text_copy(claim->shape.template_digest);
    sandbox->claim.boot = copy_if_set(claim->boot);
    sandbox->claim.default_user = copy_if_set(claim->default_user);
    sandbox->claim.compatibility = copy_if_set(claim->compatibility);
    sandbox->claim.restore_id = copy_if_set(claim->restore_id);
    sandbox->state = state;
    sandbox->started = state != STATE_CREATING;
    sandbox->timer = timer_new(on_timer, sandbox);
    TAILQ_INIT(&sandbox->errands);
    splices_init(&sandbox->splices, expiry_note_use, sandbox);
    map_put(&sandboxes, claim->sandbox_id, sandbox);
    load_add(&capacity.promised, &claim->shape, 1);
    return sandbox;
}
