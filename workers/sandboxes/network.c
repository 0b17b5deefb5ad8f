#include "network.h"

#include <sys/param.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "network/host.h"
#include "network/link.h"

enum {
    /* So many of the largest entries fit into one part of a stream. */
    LOG_PAGE_MAX = 350,
};

bool sandbox_network_check(bool needs_network, bool nic, struct error *err)
{
    if (needs_network && network_problem() != NULL) {
        return error_set(err, ERR_UNSUPPORTED, "this host cannot give a sandbox a network: %s",
                         network_problem());
    }
    return !needs_network || nic ||
           error_set(err, ERR_UNSUPPORTED,
                     "the sandbox was first started without a network device, and cannot be given "
                     "one: create a new sandbox");
}

/* ---- Starting ---- */

void sandbox_network_attach(struct sandbox *sandbox, const struct start_order *order,
                            const struct snapshot_description *snapshot, const char *folder)
{
    if (!sandbox->claim.nic) {
        return;
    }
    struct attachment_origin origin = {
        .sandbox_id = sandbox->claim.sandbox_id,
        .vm_folder = vm_folder(sandbox->vm),
        .binding = &order->egress,
        .snapshot_folder = folder,
        .stand_ins = snapshot == NULL ? (struct stand_in_list){0} : snapshot->stand_ins,
    };
    sandbox->network.attachment = attachment_new(&origin, vm_network(sandbox->vm));
    sandbox->network.needed = order->needs_network;
}

static void on_confirmed(void *context, const struct error *err)
{
    struct sandbox *sandbox = context;
    if (err != NULL) {
        sandbox_fail(sandbox, END_START_FAILED, err);
    } else {
        sandbox->network.next(sandbox);
    }
}

/* Until it is attached it reaches nothing, which is all that a start without the need asks for. */
void sandbox_network_confirm(struct sandbox *sandbox, task_fn next)
{
    if (!sandbox->network.needed) {
        next(sandbox);
        return;
    }
    sandbox->network.next = next;
    attachment_await(sandbox->network.attachment, true, on_confirmed, sandbox);
}

/* ---- Changing ---- */

static void on_trust_sent(void *context)
{
    struct sandbox *sandbox = context;
    AUTO_FREE struct error *failure = TAKE(sandbox->network.trust_failure);
    sandbox->network.owes_trust = failure->code != 0;
    if (sandbox->network.owes_trust) {
        log_warn("sandbox %s: %s", sandbox->claim.sandbox_id, failure->message);
    }
    sandbox->network.next(sandbox);
}

void sandbox_network_send_trust(struct sandbox *sandbox, task_fn next)
{
    struct trust_request request = {0};
    if (sandbox->network.owes_trust) {
        request.authority = attachment_binding(sandbox->network.attachment)->ca_certificate;
    }
    if (text_is_empty(request.authority)) {
        next(sandbox);
        return;
    }
    sandbox->network.next = next;
    sandbox->network.trust_failure = NEW(struct error);
    vm_try_call(sandbox->vm, METHOD_TRUST, &request, sandbox->network.trust_failure, on_trust_sent);
}

static void commit(void *context)
{
    sandbox_commit(context);
}

static void on_enforced(void *context, const struct error *err)
{
    struct sandbox *sandbox = context;
    if (err != NULL) {
        sandbox_refuse_errand(sandbox, err);
    } else if (sandbox->claim.paused) {
        sandbox_commit(sandbox);
    } else {
        sandbox_network_send_trust(sandbox, commit);
    }
}

void errand_set_network(struct sandbox *sandbox, const void *order)
{
    const struct sandbox_order *change = order;
    struct attachment *attachment = sandbox->network.attachment;
    struct error err;
    if (!sandbox_network_check(change->needs_network, sandbox->claim.nic, &err)) {
        sandbox_refuse_errand(sandbox, &err);
    } else if (attachment == NULL) {
        sandbox_commit(sandbox);
    } else {
        if (!text_equal(change->egress.ca_certificate,
                        attachment_binding(attachment)->ca_certificate)) {
            sandbox->network.owes_trust = true;
        }
        attachment_update(attachment, &change->egress);
        attachment_await(attachment, false, on_enforced, sandbox);
    }
}

/* ---- Asking ---- */

bool sandbox_network_ask(const struct sandbox *sandbox, const struct egress_order *question,
                         reply_fn done, void *context, struct error *err)
{
    if (sandbox->network.attachment == NULL || !attachment_is_live(sandbox->network.attachment)) {
        return error_set(err, ERR_UNAVAILABLE, "sandbox %s is not attached to an egress gateway",
                         sandbox->claim.sandbox_id);
    }
    struct egress_order order = *question;
    order.sandbox_id = sandbox->claim.sandbox_id;
    order.query.sandbox_id = sandbox->claim.sandbox_id;
    egress_link_call(&order, NULL, 0, done, context);
    return true;
}

static void on_log(void *context, const void *reply, const struct error *err)
{
    const struct egress_answer *answer = reply;
    stream_answer(context, err == NULL ? &answer->log : NULL, err);
}

void sandbox_network_serve_log(const struct sandbox *sandbox, struct stream *stream,
                               struct bytes request)
{
    struct error err;
    AUTO_FREE struct egress_log_query *query = MESSAGE_DECODE(egress_log_query, request, &err);
    if (query == NULL) {
        stream_close(stream, &err);
        return;
    }
    struct egress_order question = {.verb = EGRESS_READ_LOG, .query = *query};
    question.query.limit = query->limit == 0 ? LOG_PAGE_MAX : MIN(query->limit, LOG_PAGE_MAX);
    if (!sandbox->claim.nic) {
        stream_answer(stream, &(struct egress_log_page){0}, NULL);
    } else if (!sandbox_network_ask(sandbox, &question, on_log, stream, &err)) {
        stream_close(stream, &err);
    }
}
