#include "nodes.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

static struct map by_name;
static struct host *hosts[NODES_MAX];

static task_fn on_loaded;

struct node *node_find(const char *name)
{
    return map_get(&by_name, name);
}

size_t node_count(void)
{
    return map_count(&by_name);
}

struct node *node_at(size_t index)
{
    return (struct node *)hosts[index];
}

struct host *const *nodes_hosts(void)
{
    return hosts;
}

struct node *node_hold(struct node *node)
{
    node->holds++;
    return node;
}

void node_release(struct node *node)
{
    if (--node->holds == 0) {
        free(node->record);
        free(node);
    }
}

void node_release_at(struct node **node)
{
    node_release(*node);
}

struct pool_limits node_pool_limits(void)
{
    return (struct pool_limits){.floor = settings.pool, .max = settings.pool_max};
}

void node_refresh(struct node *node)
{
    const struct node_record *record = node->record;
    bool is_open = !record->cordoned && !record->draining && !node->evacuating && !node->leaving;
    node->host.takes_work =
        is_open && node->connected && node->reconciled && text_is_empty(node->problem);

    static const struct template_choice stock = {.name = STOCK_TEMPLATE};
    const struct template_info *built = template_on_host(&stock, &record->info);
    struct shape shape = {built == NULL ? NULL : built->digest, VCPUS_DEFAULT, MEMORY_MIB_DEFAULT};
    pools_set_stock(&node->host.pools, built != NULL && is_open ? &shape : NULL,
                    node_pool_limits());
    if (record->draining || node->leaving) {
        node->host.pools.count = 0;
    }
}

static void set_record(struct node *node, const struct node_record *record)
{
    AUTO_FREE struct node_record *old = node->record;
    node->record = MESSAGE_COPY(node_record, record);
    node->host.info = &node->record->info;
    node_refresh(node);
}

static struct node *add(const struct node_record *record)
{
    struct node *node = NEW(struct node);
    set_record(node, record);
    hosts[node_count()] = &node->host;
    map_put(&by_name, record->info.name, node_hold(node));
    return node;
}

void node_save(struct node *node)
{
    struct pool_status space[POOLS_PER_NODE_MAX];
    struct node_record record = *node->record;
    record.pools = pools_describe(&node->host.pools, space);
    store_put_listed(KEY_ALL_NODES, KEY_NODE, record.info.name, node_record_type(), &record);
}

static bool is_same_info(const struct node_info *left, const struct node_info *right)
{
    AUTO_BUFFER left_bytes = {0};
    AUTO_BUFFER right_bytes = {0};
    MESSAGE_ENCODE(node_info, left, &left_bytes);
    MESSAGE_ENCODE(node_info, right, &right_bytes);
    return left_bytes.size == right_bytes.size &&
           memcmp(left_bytes.data, right_bytes.data, left_bytes.size) == 0;
}

struct node *node_register(const struct node_info *info, struct error *err)
{
    struct node *node = node_find(info->name);
    if (node != NULL && node->connected && is_same_info(info, node->host.info)) {
        return node;
    }
    if (text_is_empty(info->name) || (node == NULL && node_count() == NODES_MAX)) {
        error_set(err, ERR_INVALID, "a worker needs a name, and at most %d may join", NODES_MAX);
        return NULL;
    }
    struct bus_client *orders = bus_client_open_node(info->order_address, info->name, err);
    if (orders == NULL) {
        return NULL;
    }
    bus_client_set_epoch(orders, store_epoch());
    struct node_record record = node == NULL ? (struct node_record){0} : *node->record;
    record.info = *info;
    if (node == NULL) {
        node = add(&record);
    } else {
        set_record(node, &record);
    }
    bus_client_close(node->orders);
    node->orders = orders;
    node_save(node);
    return node;
}

void node_raise_generation(struct node *node, uint64_t generation)
{
    node->generation = generation;
    struct redis_command command = {0};
    redis_add(&command, "HSET");
    redis_add(&command, KEY_GENERATIONS);
    redis_add(&command, node->record->info.name);
    redis_add_number(&command, generation);
    store_write(&command);
}

struct node *nodes_take(const struct placement *placement)
{
    struct node *node = (struct node *)placement->host;
    pools_take(&node->host.pools, &placement->shape);
    node_raise_generation(node, node->generation + 1);
    return node;
}

struct node *nodes_place(const struct sandbox_spec *spec, struct placement *placement,
                         struct error *err)
{
    static size_t turn;
    if (!placement_choose(hosts, node_count(), turn++, spec, placement, err)) {
        return NULL;
    }
    return nodes_take(placement);
}

struct node *nodes_choose_for(const struct sandbox_spec *spec,
                              const struct snapshot_record *snapshot, struct error *err)
{
    return (struct node *)placement_choose_for(hosts, node_count(), spec, snapshot, err);
}

void node_remove(struct node *node)
{
    const char *name = node->record->info.name;
    store_erase_listed(KEY_ALL_NODES, KEY_NODE, name);
    store_write_words("HDEL", KEY_GENERATIONS, name, NULL);
    for (size_t i = 0; i < node_count(); i++) {
        if (hosts[i] == &node->host) {
            hosts[i] = hosts[node_count() - 1];
        }
    }
    map_remove(&by_name, name);
    bus_client_close(TAKE(node->orders));
    node_release(node);
}

static void load_node(const void *stored)
{
    const struct node_record *record = stored;
    if (node_find(record->info.name) == NULL && node_count() < NODES_MAX) {
        add(record);
    }
}

static void on_generations(void *context, const redisReply *reply, const struct error *err)
{
    if (err != NULL) {
        store_fail(err);
    }
    for (size_t i = 0; i + 1 < reply->elements; i += 2) {
        struct node *node = node_find(reply->element[i]->str);
        if (node != NULL) {
            text_to_number(reply->element[i + 1]->str, UINT64_MAX, &node->generation);
        }
    }
    on_loaded(NULL);
}

static void load_generations(void *context)
{
    struct redis_command command = {0};
    redis_add(&command, "HGETALL");
    redis_add(&command, KEY_GENERATIONS);
    redis_send(store_redis(), &command, on_generations, NULL);
}

void nodes_load(task_fn done)
{
    on_loaded = done;
    store_scan(KEY_ALL_NODES, KEY_NODE, node_record_type(), load_node, load_generations);
}
