#include "world.h"

#include <inttypes.h>
#include <stdlib.h>

#include "unit.h"

enum {
    PACKETS_MAX = 1024,
    LATE_MS_MAX = 15000,
    /* In a storm, one packet in so many is lost, one is late, and one is repeated. */
    MISHAP_ODDS = 8,
};

static const struct template_info base = {STOCK_TEMPLATE, "sha256:base"};

/* Each runs out of something else first. */
const struct node_info host_infos[HOSTS] = {
    {.memory_mib = 2048, .vcpus = 8, .max_sandboxes = 8, .templates = {&base, 1}},
    {.memory_mib = 8192, .vcpus = 4, .max_sandboxes = 8, .templates = {&base, 1}},
    {.memory_mib = 8192, .vcpus = 8, .max_sandboxes = 3, .templates = {&base, 1}},
};

const struct sandbox_spec specs[SIZES] = {
    {.template_reference = STOCK_TEMPLATE, .vcpus = 1, .memory_mib = 512},
    {.template_reference = STOCK_TEMPLATE, .vcpus = 2, .memory_mib = 1024},
};

struct world world;

static uint64_t current_seed;
static unsigned short random_state[3];
static struct packet packets[PACKETS_MAX];
static size_t packet_count;

void world_reset(uint64_t seed)
{
    world = (struct world){.now_ms = TICK_MS};
    packet_count = 0;
    current_seed = seed;
    memcpy(random_state, &seed, sizeof(random_state));
}

/* POSIX fixes this generator, so a seed means the same everywhere. Its high bits are the best. */
uint64_t pick(uint64_t count)
{
    return (uint64_t)(erand48(random_state) * (double)count);
}

bool one_in(uint64_t count)
{
    return pick(count) == 0;
}

void insist(bool holds, const char *otherwise)
{
    if (!holds) {
        fail_msg("seed %" PRIu64 ", at %" PRIu64 " ms: %s", current_seed, world.now_ms, otherwise);
    }
}

bool is_alive(enum sandbox_state state)
{
    return state != 0 && state != STATE_FAILED && state != STATE_DELETED;
}

bool listed_fit(size_t host, const struct sandbox_spec *more)
{
    uint64_t count = more == NULL ? 0 : 1;
    uint64_t vcpus = more == NULL ? 0 : more->vcpus;
    uint64_t memory_mib = more == NULL ? 0 : more->memory_mib;
    for (size_t i = 0; i < world.sandbox_count; i++) {
        const struct listing *listing = &world.sandboxes[i];
        if (listing->host == host && is_alive(listing->record.state)) {
            count++;
            vcpus += listing->record.spec.vcpus;
            memory_mib += listing->record.spec.memory_mib;
        }
    }
    const struct node_info *info = &host_infos[host];
    return count <= info->max_sandboxes && vcpus <= info->vcpus && memory_mib <= info->memory_mib;
}

static bool has_mishap(void)
{
    return world.is_stormy && one_in(MISHAP_ODDS);
}

void network_send(const struct packet *packet)
{
    size_t copies = has_mishap() ? 0 : 1;
    copies += has_mishap() ? 1 : 0;
    for (; copies > 0; copies--) {
        insist(packet_count < PACKETS_MAX, "the network is flooded");
        packets[packet_count] = *packet;
        packets[packet_count++].due_ms = world.now_ms + pick(has_mishap() ? LATE_MS_MAX : TICK_MS);
    }
}

void network_deliver(void)
{
    for (size_t i = packet_count; i-- > 0;) {
        if (packets[i].due_ms > world.now_ms) {
            continue;
        }
        struct packet packet = packets[i];
        packets[i] = packets[--packet_count];
        if (world.machines[packet.host].cut_off_until_ms <= world.now_ms) {
            (packet.to_broker ? broker_receive : worker_receive)(&packet);
        }
    }
}

void network_drop_orders(size_t host)
{
    for (size_t i = packet_count; i-- > 0;) {
        if (packets[i].host == host && !packets[i].to_broker) {
            packets[i] = packets[--packet_count];
        }
    }
}
