/* The steps of broker/driver.c, heartbeats.c and reconcile.c, without their I/O. */
#include <sys/param.h>

#include "unit.h"
#include "world.h"

enum {
    REPEAT_MS = 1500,
    AWAY_MS = 2000,
    LOST_MS = 5000,
    INVENTORY_INTERVAL_MS = 10000,
};

static const struct pool_limits pool_limits = {.floor = 1, .max = 3};

struct node {
    struct host host; /* first, so that a placement's host is its node */
    bool connected;
    uint64_t incarnation;
    uint64_t heard_ms;
    uint64_t inventory_call;
    uint64_t inventory_due_ms;
    uint64_t unpromised[SIZES]; /* warm sandboxes, counted apart from the rules */
};

struct order {
    struct transition transition;
    uint64_t call_id; /* 0: none is under way */
    uint64_t repeat_ms;
    struct report held; /* until the order ends */
    uint64_t ended_after_call;
};

static struct memory {
    struct node nodes[HOSTS];
    struct order orders[SANDBOXES];
    uint64_t last_call_id;
    size_t turn;
} broker;

static struct shape shape_of(size_t size)
{
    const char *digest = host_infos[0].templates.items[0].digest;
    return (struct shape){digest, specs[size].vcpus, specs[size].memory_mib};
}

static uint64_t send_order(size_t host, enum call call, size_t sandbox)
{
    network_send(&(struct packet){
        .call = call,
        .call_id = ++broker.last_call_id,
        .epoch = world.epoch,
        .host = host,
        .sandbox = sandbox,
    });
    return broker.last_call_id;
}

/* ---- Records ---- */

static void apply(size_t sandbox, struct report report)
{
    struct listing *listing = &world.sandboxes[sandbox];
    struct sandbox_record *record = &listing->record;
    insist(is_alive(record->state) || !is_alive(report.state), "an ended sandbox came back");
    insist(!is_alive(report.state) || report.revision == 0 || report.revision >= record->revision,
           "an old report replaced a newer one");
    if (lifecycle_occupies_host(record->state) && !lifecycle_occupies_host(report.state)) {
        host_release(&broker.nodes[listing->host].host, &record->spec);
    }
    record->state = report.state;
    record->revision = MAX(record->revision, report.revision);
}

static void observe(size_t sandbox, struct report report)
{
    struct order *order = &broker.orders[sandbox];
    struct sandbox_status status = {.state = report.state, .revision = report.revision};
    if (report.state == 0) {
        return;
    }
    if (order->call_id != 0) {
        order->held = report.revision >= order->held.revision ? report : order->held;
    } else if (lifecycle_accepts(&world.sandboxes[sandbox].record, &status)) {
        apply(sandbox, report);
    }
}

/* ---- Operations ---- */

static void give_order(size_t sandbox)
{
    struct order *order = &broker.orders[sandbox];
    order->call_id = send_order(world.sandboxes[sandbox].host, order->transition.order, sandbox);
    order->repeat_ms = world.now_ms + REPEAT_MS;
}

static void advance(size_t sandbox)
{
    struct listing *listing = &world.sandboxes[sandbox];
    struct order *order = &broker.orders[sandbox];
    while (order->call_id == 0 && (listing->action != 0 || listing->delete_next)) {
        if (listing->action == 0) {
            listing->action = ACTION_DELETE;
            listing->delete_next = false;
        }
        order->transition = lifecycle_step(listing->record.state, listing->action, false);
        if (order->transition.verdict == VERDICT_ORDER) {
            apply(sandbox, (struct report){.state = order->transition.during});
            give_order(sandbox);
            return;
        }
        if (order->transition.verdict != VERDICT_REFUSE) {
            apply(sandbox, (struct report){.state = order->transition.after});
        }
        insist(lifecycle_is_lasting(listing->record.state), "an operation was left halfway");
        listing->action = 0;
    }
}

static void take_answer(const struct packet *answer)
{
    struct order *order = &broker.orders[answer->sandbox];
    struct report failure = {.state = order->transition.on_failure};
    struct report held = order->held;
    *order = (struct order){.ended_after_call = broker.last_call_id};
    apply(answer->sandbox, answer->error == 0 ? answer->reports[answer->sandbox] : failure);
    world.sandboxes[answer->sandbox].action = 0;
    observe(answer->sandbox, held);
    advance(answer->sandbox);
}

void broker_operate(size_t sandbox, enum sandbox_action action)
{
    struct listing *listing = &world.sandboxes[sandbox];
    if (action == ACTION_DELETE) {
        listing->delete_next = true;
    } else if (listing->action == 0) {
        listing->action = action;
    }
    advance(sandbox);
}

static void claim_from_pool(struct node *node, size_t size, const struct shape *shape)
{
    bool is_warm = pools_ready(&node->host.pools, shape) > 0;
    insist(!is_warm || node->unpromised[size]-- > 0, "a warm sandbox was promised twice");
    pools_take(&node->host.pools, shape);
    pools_note_claim(&node->host.pools, shape, is_warm, pool_limits, world.now_ms);
}

bool broker_create(size_t size, bool is_for_job)
{
    struct host *hosts[HOSTS];
    for (size_t i = 0; i < HOSTS; i++) {
        hosts[i] = &broker.nodes[i].host;
    }
    struct placement placement;
    struct error err;
    if (!placement_choose(hosts, HOSTS, broker.turn++, &specs[size], &placement, &err)) {
        return false;
    }
    struct node *node = (struct node *)placement.host;
    insist(node->host.takes_work, "a host that is away got work");
    claim_from_pool(node, size, &placement.shape);
    host_reserve(&node->host, &specs[size]);
    world.sandboxes[world.sandbox_count] = (struct listing){
        .record = {.spec = specs[size], .state = STATE_CREATING},
        .host = (size_t)(node - broker.nodes),
        .size = size,
        .is_for_job = is_for_job,
    };
    size_t sandbox = world.sandbox_count++;
    insist(listed_fit(world.sandboxes[sandbox].host, NULL), "a host is overfilled");
    broker_operate(sandbox, ACTION_CREATE);
    return true;
}

/* ---- Hosts ---- */

bool broker_takes_work(size_t host)
{
    return broker.nodes[host].host.takes_work;
}

static void take_inventory(const struct packet *inventory)
{
    struct node *node = &broker.nodes[inventory->host];
    for (size_t i = 0; i < world.sandbox_count; i++) {
        const struct listing *listing = &world.sandboxes[i];
        struct report report = inventory->reports[i];
        bool is_listed = listing->host == inventory->host && is_alive(listing->record.state);
        bool is_in_flux =
            listing->action != 0 || broker.orders[i].ended_after_call >= inventory->call_id;
        if (!is_listed && is_alive(report.state)) {
            send_order(inventory->host, CALL_DESTROY, i);
        } else if (is_listed && report.state == 0 && !is_in_flux) {
            insist(!is_alive(world.machines[listing->host].vms[i].state), "a VM was given up");
            report.state = lifecycle_missing(&listing->record, world.now_ms).state;
        }
        observe(i, report);
    }
    node->host.takes_work = node->connected;
    node->inventory_call = 0;
    node->inventory_due_ms = world.now_ms + INVENTORY_INTERVAL_MS;
}

static void exchange_pools(struct node *node, uint64_t warm[SIZES])
{
    struct pool_status space[POOLS_PER_NODE_MAX];
    for (size_t size = 0; size < SIZES; size++) {
        space[size] = (struct pool_status){.shape = shape_of(size), .ready = warm[size]};
        node->unpromised[size] = warm[size];
        warm[size] = 0;
    }
    pools_note_report(&node->host.pools, (struct pool_status_list){space, SIZES});
    struct pool_status_list pools = pools_describe(&node->host.pools, space);
    for (size_t i = 0; i < pools.count; i++) {
        insist(pools.items[i].target <= pool_limits.max, "a pool outgrew its limit");
        warm[pools.items[i].shape.vcpus == specs[0].vcpus ? 0 : 1] = pools.items[i].target;
    }
}

static void take_heartbeat(const struct packet *beat)
{
    struct node *node = &broker.nodes[beat->host];
    if (!node->connected || node->incarnation != beat->incarnation) {
        node->connected = true;
        node->incarnation = beat->incarnation;
        node->host.takes_work = false;
        node->inventory_due_ms = 0;
    }
    node->heard_ms = world.now_ms;
    for (size_t i = 0; i < world.sandbox_count; i++) {
        observe(i, beat->reports[i]);
    }
    struct packet answer = *beat;
    answer.to_broker = false;
    answer.epoch = world.epoch;
    exchange_pools(node, answer.warm);
    network_send(&answer);
}

void broker_receive(const struct packet *packet)
{
    if (packet->call == CALL_HEARTBEAT) {
        take_heartbeat(packet);
    } else if (packet->epoch != world.epoch) {
        return; /* it answers a broker that is gone */
    } else if (packet->call == CALL_RUN_JOB) {
        jobs_hear(packet);
    } else if (packet->call_id == broker.nodes[packet->host].inventory_call) {
        take_inventory(packet);
    } else if (packet->call_id == broker.orders[packet->sandbox].call_id) {
        take_answer(packet);
    }
}

static void tend_node(size_t host)
{
    struct node *node = &broker.nodes[host];
    if (world.now_ms - node->heard_ms > AWAY_MS) {
        node->connected = false;
        node->host.takes_work = false;
    }
    if (node->connected && node->inventory_due_ms <= world.now_ms) {
        node->inventory_call = send_order(host, CALL_INVENTORY, 0);
        node->inventory_due_ms = world.now_ms + REPEAT_MS;
    }
    pools_shrink(&node->host.pools, world.now_ms);
}

static void tend_sandbox(size_t sandbox)
{
    const struct listing *listing = &world.sandboxes[sandbox];
    struct order *order = &broker.orders[sandbox];
    bool is_lost = world.now_ms - broker.nodes[listing->host].heard_ms > LOST_MS;
    if (is_lost && is_alive(listing->record.state)) {
        *order = (struct order){0};
        apply(sandbox, (struct report){.state = STATE_FAILED});
        advance(sandbox);
    } else if (order->call_id != 0 && order->repeat_ms <= world.now_ms) {
        give_order(sandbox);
    }
}

void broker_tick(void)
{
    for (size_t host = 0; host < HOSTS; host++) {
        tend_node(host);
    }
    for (size_t i = 0; i < world.sandbox_count; i++) {
        tend_sandbox(i);
    }
}

void broker_take_over(void)
{
    memset(&broker, 0, sizeof(broker));
    world.epoch++;
    struct shape stock = shape_of(0);
    for (size_t i = 0; i < HOSTS; i++) {
        broker.nodes[i].host.info = &host_infos[i];
        broker.nodes[i].heard_ms = world.now_ms;
        pools_set_stock(&broker.nodes[i].host.pools, &stock, pool_limits);
    }
    for (size_t i = 0; i < world.sandbox_count; i++) {
        const struct listing *listing = &world.sandboxes[i];
        if (lifecycle_occupies_host(listing->record.state)) {
            host_reserve(&broker.nodes[listing->host].host, &listing->record.spec);
        }
        advance(i);
    }
    jobs_load();
}
