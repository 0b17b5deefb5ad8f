#include "errands.h"

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "deadline.h"
#include "network.h"

enum {
    SEED_SIZE = 32,
};

static void commit(void *context)
{
    sandbox_commit(context);
}

/* ---- Start ---- */

static void on_bound(void *context)
{
    struct sandbox *sandbox = context;
    pools_note_activity();
    deadline_restart(&sandbox->claim, clock_unix_ms());
    sandbox_network_confirm(sandbox, commit);
}

void errand_bind(struct sandbox *sandbox, const struct start_order *order)
{
    uint8_t seed[SEED_SIZE];
    random_fill(seed, sizeof(seed));
    struct bind_request request = {
        .unix_time_ns = clock_unix_ns(),
        .seed = BYTES_OF(seed, sizeof(seed)),
        .sandbox_id = order->sandbox_id,
        .env = order->env,
        .default_user = sandbox->claim.default_user,
        .disk_mib = sandbox->claim.disk_mib,
        .authority = order->egress.ca_certificate,
    };
    vm_call(sandbox->vm, METHOD_BIND, &request, on_bound);
}

static void bind_guest(void *context)
{
    errand_bind(context, sandbox_current_order(context));
}

static void on_granted(void *context, const struct pool_grant *grant, const struct error *err)
{
    struct sandbox *sandbox = context;
    if (err != NULL) {
        sandbox_fail(sandbox, END_START_FAILED, err);
        return;
    }
    sandbox->vm = grant->vm;
    sandbox->claim.from_pool = grant->was_warm;
    sandbox->claim.boot = text_copy(grant->boot_name);
    sandbox->claim.default_user = text_copy(grant->default_user);
    sandbox->claim.compatibility = text_copy(vmm_compatibility(vmm_host.nic));
    sandbox->claim.nic = vmm_host.nic;
    vm_set_owner(sandbox->vm, sandbox_on_vm_end, sandbox);
    sandbox_network_attach(sandbox, sandbox_current_order(sandbox), NULL, NULL);
    if (sandbox->claim.disk_mib == DISK_MIB_DEFAULT) {
        bind_guest(sandbox);
    } else {
        vm_resize_disk(sandbox->vm, sandbox->claim.disk_mib, bind_guest);
    }
}

void errand_start(struct sandbox *sandbox, const void *order)
{
    if (sandbox->started) {
        sandbox_commit(sandbox);
    } else {
        pools_request(&sandbox->request, &sandbox->claim.shape, on_granted, sandbox);
    }
}

/* ---- Pause and resume ---- */

static void on_paused(void *context)
{
    struct sandbox *sandbox = context;
    sandbox->claim.paused = true;
    sandbox->state = STATE_PAUSED;
    struct error why;
    sandbox_refusal(sandbox, &why);
    splices_end_for_pause(&sandbox->splices, &why);
    sandbox_commit(sandbox);
}

void errand_pause(struct sandbox *sandbox, const void *order)
{
    const struct sandbox_order *pause = order;
    deadline_change(&sandbox->claim, &pause->deadline, clock_unix_ms());
    if (sandbox->claim.paused) {
        sandbox_commit(sandbox);
        return;
    }
    sandbox->state = STATE_PAUSING;
    vm_pause(sandbox->vm, on_paused);
}

static void set_clock(struct sandbox *sandbox, task_fn next)
{
    struct clock_request request = {.unix_time_ns = clock_unix_ns()};
    vm_call(sandbox->vm, METHOD_SET_CLOCK, &request, next);
}

static void on_resumed(void *context)
{
    struct sandbox *sandbox = context;
    const struct sandbox_order *resume = sandbox_current_order(sandbox);
    deadline_resume(&sandbox->claim, &resume->deadline, clock_unix_ms());
    sandbox_commit(sandbox);
}

static void on_trusting(void *context)
{
    set_clock(context, on_resumed);
}

static void on_cpus_resumed(void *context)
{
    sandbox_network_send_trust(context, on_trusting);
}

void errand_resume(struct sandbox *sandbox, const void *order)
{
    if (!sandbox->claim.paused) {
        on_resumed(sandbox);
        return;
    }
    sandbox->state = STATE_RESUMING;
    vm_resume(sandbox->vm, on_cpus_resumed);
}

void errand_update(struct sandbox *sandbox, const void *order)
{
    const struct sandbox_order *update = order;
    deadline_change(&sandbox->claim, &update->deadline, clock_unix_ms());
    sandbox_commit(sandbox);
}

/* ---- Adoption ---- */

static void on_adopted_trusting(void *context)
{
    set_clock(context, commit);
}

static void on_adopted_running(void *context)
{
    sandbox_network_send_trust(context, on_adopted_trusting);
}

/* The last worker may have died halfway through a pause or a resume. It had not answered that
 * order, so the claim is what counts. */
void errand_settle(struct sandbox *sandbox, const void *order)
{
    deadline_adopt(&sandbox->claim, clock_unix_ms());
    if (sandbox->claim.paused) {
        vm_pause(sandbox->vm, commit);
    } else {
        vm_resume(sandbox->vm, on_adopted_running);
    }
}
