/* advance() takes the one next step from what is true now, and every event leads back to it:
 *
 *   prepare   on a thread: store the binding, and open what an ATTACH hands over
 *   attach    once for each link. The gateway keeps the only listeners, so they end with it
 *   update    whenever the binding has changed since
 *
 * Storing comes first, so that no later worker brings back a policy that was already replaced. */
#include "attachment.h"

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "files.h"
#include "link.h"

enum {
    WAIT_MS = 10000,
    RETRY_MS = 1000,
};

/* The thread pool's, while `on_thread`. */
struct preparation {
    struct egress_binding *to_store;
    bool opens;
    struct namespace listeners;
    int journal;
};

struct attachment {
    TAILQ_ENTRY(attachment) link;
    char *sandbox_id;
    char *vm_folder;
    char *snapshot_folder;
    struct egress_order *carried; /* only its stand_ins, until the gateway has them */
    struct egress_binding *binding;
    struct preparation preparation;

    bool stored;
    bool attached; /* on this link */
    bool sent;     /* the binding as it is now */
    bool on_thread;
    bool in_call;
    struct timer *retry;
    bool resting; /* after a failure, until `retry` fires or something changes */
    struct task step;

    struct {
        done_fn done;
        bool needs_gateway;
        struct timer *deadline;
    } wait;
    task_fn on_idle; /* set once it is closing */
    void *context;
};

static TAILQ_HEAD(, attachment) attachments = TAILQ_HEAD_INITIALIZER(attachments);

static void advance(void *context);

static void wake(void *context)
{
    struct attachment *attachment = context;
    attachment->resting = false;
    task_defer(&attachment->step, advance, attachment);
}

/* Call it last: the owner may close the attachment. */
static void end_wait(struct attachment *attachment, const struct error *err)
{
    done_fn done = attachment->wait.done;
    attachment->wait.done = NULL;
    timer_stop(attachment->wait.deadline);
    if (done != NULL) {
        done(attachment->context, err);
    }
}

static void rest_after(struct attachment *attachment, const struct error *cause)
{
    struct error err = *cause;
    error_wrap(&err, "cannot put the network policy of sandbox %s in force",
               attachment->sandbox_id);
    log_warn("%s", err.message);
    attachment->resting = true;
    timer_start(attachment->retry, RETRY_MS);
    end_wait(attachment, &err);
}

/* ---- Preparing ---- */

static bool prepare(void *context, struct error *err)
{
    struct attachment *attachment = context;
    struct preparation *preparation = &attachment->preparation;
    const char *folder = attachment->vm_folder;
    /* A full disk must not keep a policy from being enforced. */
    if (preparation->to_store != NULL &&
        !network_save_binding(folder, preparation->to_store, err)) {
        log_error("cannot record the policy of %s: %s", attachment->sandbox_id, err->message);
    }
    if (attachment->snapshot_folder != NULL) {
        network_pass_journal(attachment->snapshot_folder, folder, attachment->sandbox_id);
        free(TAKE(attachment->snapshot_folder));
    }
    if (!preparation->opens) {
        return true;
    }
    if (preparation->listeners.connections < 0 &&
        !namespace_recover(&preparation->listeners, folder, err)) {
        return false;
    }
    descriptor_release(&preparation->listeners.handle);
    preparation->journal = network_open_journal(folder, attachment->sandbox_id, err);
    return preparation->journal >= 0;
}

static void on_prepared(void *context, const struct error *err)
{
    struct attachment *attachment = context;
    attachment->on_thread = false;
    free(TAKE(attachment->preparation.to_store));
    if (attachment->on_idle != NULL) {
        attachment->on_idle(attachment->context);
    } else if (err != NULL) {
        struct error failure = *err;
        failure.code = ERR_INTERNAL; /* the host's fault, whatever was missing */
        rest_after(attachment, &failure);
    } else {
        advance(attachment);
    }
}

static void begin_preparing(struct attachment *attachment, bool opens)
{
    struct preparation *preparation = &attachment->preparation;
    preparation->opens = opens;
    if (!attachment->stored) {
        preparation->to_store = MESSAGE_COPY(egress_binding, attachment->binding);
    }
    attachment->stored = true;
    attachment->on_thread = true;
    work_run(prepare, on_prepared, attachment);
}

/* ---- Sending ---- */

static void on_answer(void *context, const void *answer, const struct error *err)
{
    struct attachment *attachment = context;
    attachment->in_call = false;
    if (err == NULL) {
        attachment->attached = true;
        free(TAKE(attachment->carried));
        advance(attachment);
    } else if (err->code != ERR_DISCONNECTED) {
        attachment->sent = false;
        rest_after(attachment, err);
    }
}

static void send_binding(struct attachment *attachment)
{
    struct preparation *preparation = &attachment->preparation;
    struct egress_order order = {
        .verb = attachment->attached ? EGRESS_UPDATE : EGRESS_ATTACH,
        .sandbox_id = attachment->sandbox_id,
        .binding = *attachment->binding,
    };
    if (attachment->carried != NULL) {
        order.stand_ins = attachment->carried->stand_ins;
    }
    const int fds[] = {
        descriptor_take(&preparation->listeners.connections),
        descriptor_take(&preparation->listeners.queries),
        descriptor_take(&preparation->journal),
    };
    attachment->sent = true;
    attachment->in_call = true;
    egress_link_call(&order, fds, attachment->attached ? 0 : COUNT_OF(fds), on_answer, attachment);
}

/* ---- The next step ---- */

static void advance(void *context)
{
    struct attachment *attachment = context;
    struct preparation *preparation = &attachment->preparation;
    if (attachment->on_thread || attachment->in_call || attachment->resting) {
        return;
    }
    bool linked = egress_link_state() == EGRESS_LINKED;
    bool must_open = linked && !attachment->attached && preparation->journal < 0;
    if (!attachment->stored || must_open || attachment->snapshot_folder != NULL) {
        begin_preparing(attachment, must_open);
    } else if (!linked) {
        /* A connection is then refused, where it would wait for nobody. */
        namespace_discard(&preparation->listeners);
        descriptor_release(&preparation->journal);
        if (egress_link_state() == EGRESS_ABSENT && !attachment->wait.needs_gateway) {
            end_wait(attachment, NULL);
        }
    } else if (!attachment->attached || !attachment->sent) {
        send_binding(attachment);
    } else {
        end_wait(attachment, NULL);
    }
}

static void on_link_change(void *context)
{
    for (struct attachment *attachment = TAILQ_FIRST(&attachments); attachment != NULL;
         attachment = TAILQ_NEXT(attachment, link)) {
        attachment->attached = false;
        wake(attachment);
    }
}

void attachments_setup(void)
{
    egress_link_start(on_link_change);
}

/* ---- For the owner ---- */

static void on_deadline(void *context)
{
    struct error err;
    error_set(&err, ERR_UNAVAILABLE, "this host's egress gateway (warren-egress) is not %s",
              egress_link_state() == EGRESS_ABSENT ? "running" : "answering");
    end_wait(context, &err);
}

/* Takes the binding. */
static struct attachment *enlist(const char *sandbox_id, const char *vm_folder,
                                 struct egress_binding *binding)
{
    struct attachment *attachment = NEW(struct attachment);
    attachment->sandbox_id = text_copy(sandbox_id);
    attachment->vm_folder = text_copy(vm_folder);
    attachment->binding = binding;
    attachment->stored = true;
    attachment->preparation = (struct preparation){.listeners = NO_NAMESPACE, .journal = -1};
    attachment->retry = timer_new(wake, attachment);
    attachment->wait.deadline = timer_new(on_deadline, attachment);
    TAILQ_INSERT_TAIL(&attachments, attachment, link);
    wake(attachment);
    return attachment;
}

struct attachment *attachment_new(const struct attachment_origin *origin,
                                  struct namespace *namespace)
{
    struct attachment *attachment = enlist(origin->sandbox_id, origin->vm_folder,
                                           MESSAGE_COPY(egress_binding, origin->binding));
    attachment->stored = origin->binding->revision == 0;
    attachment->preparation.listeners = *namespace;
    *namespace = NO_NAMESPACE;
    if (origin->snapshot_folder != NULL) {
        attachment->snapshot_folder = text_copy(origin->snapshot_folder);
        attachment->carried =
            MESSAGE_COPY(egress_order, &(struct egress_order){.stand_ins = origin->stand_ins});
    }
    return attachment;
}

struct attachment *attachment_adopt(const char *sandbox_id, const char *vm_folder)
{
    return enlist(sandbox_id, vm_folder, network_load_binding(vm_folder));
}

void attachment_update(struct attachment *attachment, const struct egress_binding *binding)
{
    if (binding->revision >= attachment->binding->revision) {
        free(attachment->binding);
        attachment->binding = MESSAGE_COPY(egress_binding, binding);
        attachment->stored = false;
        attachment->sent = false;
        wake(attachment);
    }
}

const struct egress_binding *attachment_binding(const struct attachment *attachment)
{
    return attachment->binding;
}

void attachment_await(struct attachment *attachment, bool needs_gateway, done_fn done,
                      void *context)
{
    attachment->wait.done = done;
    attachment->wait.needs_gateway = needs_gateway;
    attachment->context = context;
    timer_start(attachment->wait.deadline, WAIT_MS);
    wake(attachment);
}

bool attachment_is_live(const struct attachment *attachment)
{
    return attachment->attached && egress_link_state() == EGRESS_LINKED;
}

bool attachment_close(struct attachment *attachment, task_fn on_idle, void *context)
{
    if (attachment->on_idle == NULL) {
        TAILQ_REMOVE(&attachments, attachment, link);
        task_cancel(&attachment->step);
        timer_free(attachment->retry);
        timer_free(attachment->wait.deadline);
        egress_link_forget(attachment);
        if (egress_link_state() == EGRESS_LINKED) {
            struct egress_order order = {.verb = EGRESS_DETACH,
                                         .sandbox_id = attachment->sandbox_id};
            egress_link_call(&order, NULL, 0, NULL, NULL);
        }
    }
    attachment->on_idle = on_idle;
    attachment->context = context;
    if (attachment->on_thread) {
        return false;
    }
    namespace_discard(&attachment->preparation.listeners);
    descriptor_release(&attachment->preparation.journal);
    free(attachment->sandbox_id);
    free(attachment->vm_folder);
    free(attachment->snapshot_folder);
    free(attachment->carried);
    free(attachment->binding);
    free(attachment);
    return true;
}
