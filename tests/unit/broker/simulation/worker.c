/* A worker that obeys. Unlike the real one it never checks for room, which is left to the rules. */
#include <sys/param.h>

#include "unit.h"
#include "world.h"

enum {
    /* A job finishes at one order in so many. */
    FINISH_ODDS = 3,
    /* One VM in so many ends while its worker is away. */
    VANISH_ODDS = 4,
};

static void set_state(struct machine *machine, size_t sandbox, enum sandbox_state state)
{
    machine->vms[sandbox] = (struct report){state, ++world.revision};
}

static void start_vm(struct machine *machine, const struct packet *order)
{
    const struct listing *listing = &world.sandboxes[order->sandbox];
    enum sandbox_state listed = listing->record.state;
    insist(listing->host == order->host && (listed == STATE_CREATING || !is_alive(listed)),
           "a sandbox that was handed out got a second VM");
    machine->warm[listing->size] -= MIN(machine->warm[listing->size], 1);
    set_state(machine, order->sandbox, STATE_RUNNING);
}

static enum error_code obey(struct machine *machine, const struct packet *order)
{
    const struct report *vm = &machine->vms[order->sandbox];
    if (order->call == CALL_DESTROY) {
        set_state(machine, order->sandbox, STATE_DELETED);
    } else if (order->call == CALL_START && vm->state == 0) {
        start_vm(machine, order);
    } else if (!is_alive(vm->state)) {
        return ERR_NO_SANDBOX;
    } else if (order->call == CALL_RUN_JOB) {
        return one_in(FINISH_ODDS) ? 0 : ERR_TIMEOUT;
    } else if (order->call == CALL_PAUSE || order->call == CALL_RESUME) {
        set_state(machine, order->sandbox,
                  order->call == CALL_PAUSE ? STATE_PAUSED : STATE_RUNNING);
    }
    return 0;
}

static void take_heartbeat_answer(struct machine *machine, const struct packet *answer)
{
    memcpy(machine->targets, answer->warm, sizeof(machine->targets));
    for (size_t i = 0; i < world.sandbox_count; i++) {
        machine->unreported[i] &= answer->reports[i].revision != machine->vms[i].revision;
    }
}

void worker_receive(const struct packet *order)
{
    struct machine *machine = &world.machines[order->host];
    if (order->epoch < machine->epoch) {
        return;
    }
    machine->epoch = order->epoch;
    if (order->call == CALL_HEARTBEAT) {
        take_heartbeat_answer(machine, order);
        return;
    }
    struct packet answer = *order;
    answer.to_broker = true;
    answer.error = order->call == CALL_INVENTORY ? 0 : obey(machine, order);
    memcpy(answer.reports, machine->vms, sizeof(answer.reports));
    network_send(&answer);
}

void worker_tick(size_t host)
{
    struct machine *machine = &world.machines[host];
    struct packet beat = {
        .to_broker = true,
        .call = CALL_HEARTBEAT,
        .host = host,
        .incarnation = machine->incarnation,
    };
    for (size_t size = 0; size < SIZES; size++) {
        machine->warm[size] = MIN(machine->warm[size] + 1, machine->targets[size]);
        beat.warm[size] = machine->warm[size];
    }
    for (size_t i = 0; i < world.sandbox_count; i++) {
        if (machine->unreported[i]) {
            beat.reports[i] = machine->vms[i];
        }
    }
    network_send(&beat);
}

void worker_restart(size_t host)
{
    struct machine *machine = &world.machines[host];
    machine->incarnation++;
    memset(machine->warm, 0, sizeof(machine->warm));
    memset(machine->unreported, 0, sizeof(machine->unreported));
    network_drop_orders(host);
    for (size_t i = 0; i < world.sandbox_count; i++) {
        if (!is_alive(machine->vms[i].state) || one_in(VANISH_ODDS)) {
            machine->vms[i] = (struct report){0};
        }
    }
}

void worker_change_by_itself(size_t host, size_t sandbox, enum sandbox_state state)
{
    struct machine *machine = &world.machines[host];
    if (is_alive(machine->vms[sandbox].state)) {
        set_state(machine, sandbox, state);
        machine->unreported[sandbox] = true;
    }
}
