#include "node_admin.h"

#include "common/core/memory.h"
#include "driver.h"
#include "store/store.h"

/* The result borrows from the node and from `space`. */
static struct node_status describe(const struct node *node,
                                   struct pool_status space[POOLS_PER_NODE_MAX])
{
    struct node_status status = {
        .record = *node->record,
        .connected = node->connected,
        .ready = node->ready && node->connected && node->reconciled,
        .sandboxes = node->host.sandboxes,
        .used_memory_mib = node->host.used_memory_mib,
        .used_vcpus = node->host.used_vcpus,
        .free_disk_mib = node->host.free_disk_mib,
        .problem = node->problem,
        .strays = node->strays,
    };
    status.record.pools = pools_describe(&node->host.pools, space);
    return status;
}

void node_admin_report(struct bus_exchange *exchange, const void *request)
{
    size_t count = node_count();
    AUTO_FREE struct node_status *statuses = NEW_ARRAY(struct node_status, count);
    AUTO_FREE struct pool_status *pools = NEW_ARRAY(struct pool_status, count * POOLS_PER_NODE_MAX);
    for (size_t i = 0; i < count; i++) {
        statuses[i] = describe(node_at(i), &pools[i * POOLS_PER_NODE_MAX]);
    }
    struct cluster_status status = {.nodes = {statuses, count}, .epoch = store_epoch()};
    bus_answer(exchange, &status, NULL);
}

static bool remove_node(struct node *node, struct error *err)
{
    if (node->connected) {
        return error_set(err, ERR_CONFLICT, "%s is still connected; stop its worker first",
                         node->record->info.name);
    }
    MAP_FOREACH(struct sandbox, sandbox, &node->sandboxes) {
        driver_abandon(sandbox);
    }
    node_remove(node);
    return true;
}

static bool act(struct node *node, enum node_action action, struct error *err)
{
    struct node_record *record = node->record;
    switch (action) {
    case NODE_CORDON:
    case NODE_DRAIN:
    case NODE_UNCORDON:
        record->cordoned = action != NODE_UNCORDON;
        record->draining = action == NODE_DRAIN;
        node->evacuating &= action != NODE_UNCORDON;
        break;
    case NODE_EVACUATE:
        node->evacuating = true;
        break;
    case NODE_END_STRAYS:
        record->holds_strays = false;
        record->holds_stray_snapshots = false;
        node->wants_inventory = true;
        break;
    case NODE_DESCRIBE:
        return true;
    case NODE_REMOVE:
        return remove_node(node, err);
    default:
        return error_set(err, ERR_UNSUPPORTED, "the broker does not know that action on a node");
    }
    node_refresh(node);
    node_save(node);
    return true;
}

void node_admin_serve(struct bus_exchange *exchange, const void *request)
{
    const struct node_request *wish = request;
    struct node *found = node_find(wish->name);
    struct error err;
    if (found == NULL) {
        error_set(&err, ERR_NOT_FOUND, "there is no node `%s`", wish->name);
        bus_answer(exchange, NULL, &err);
        return;
    }
    AUTO_NODE node = node_hold(found);
    if (!act(node, wish->action, &err)) {
        bus_answer(exchange, NULL, &err);
        return;
    }
    struct pool_status space[POOLS_PER_NODE_MAX];
    struct node_status status = describe(node, space);
    store_answer(exchange, node_status_type(), &status);
}
