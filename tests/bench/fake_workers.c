/* `fake-workers JOIN_ADDRESS COUNT`: workers that speak the real bus and run no VMs. Each has its
 * own socket, in the current folder. */
#include <signal.h>
#include <stdio.h>
#include <uv.h>

#include "common/bus/bus.h"
#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    BEAT_MS = 1000,
    TIMEOUT_MS = 5000,
    SANDBOXES = 4096,
};

struct worker {
    struct bus_service service; /* first, so that an exchange leads to its worker */
    struct heartbeat beat;
    struct timer *timer;
    struct map sandboxes; /* ids */
};

static struct bus_client *broker;
static struct map workers;

static struct worker *worker_of(const struct bus_exchange *exchange)
{
    return (struct worker *)bus_service_of(exchange);
}

static struct sandbox_status status_of(const char *id, enum sandbox_state state)
{
    return (struct sandbox_status){.id = id, .state = state, .revision = 1, .from_pool = true};
}

static void start(struct bus_exchange *exchange, const void *request)
{
    const char *id = ((const struct start_order *)request)->sandbox_id;
    struct map *sandboxes = &worker_of(exchange)->sandboxes;
    if (map_get(sandboxes, id) == NULL) {
        map_put(sandboxes, id, text_copy(id));
    }
    struct sandbox_status status = status_of(id, STATE_RUNNING);
    bus_answer(exchange, &status, NULL);
}

static void destroy(struct bus_exchange *exchange, const void *request)
{
    const char *id = ((const struct sandbox_order *)request)->sandbox_id;
    free(map_remove(&worker_of(exchange)->sandboxes, id));
    struct sandbox_status status = status_of(id, STATE_DELETED);
    bus_answer(exchange, &status, NULL);
}

static void run_job(struct bus_exchange *exchange, const void *request)
{
    struct job_progress progress = {.finished = true, .result.exit.status = EXIT_EXITED};
    bus_answer(exchange, &progress, NULL);
}

static void list(struct bus_exchange *exchange, const void *request)
{
    const struct map *sandboxes = &worker_of(exchange)->sandboxes;
    AUTO_FREE struct sandbox_status *statuses =
        NEW_ARRAY(struct sandbox_status, map_count(sandboxes));
    struct inventory inventory = {.sandboxes.items = statuses};
    MAP_FOREACH(const char, id, sandboxes) {
        statuses[inventory.sandboxes.count++] = status_of(id, STATE_RUNNING);
    }
    bus_answer(exchange, &inventory, NULL);
}

static void on_answer(void *context, const void *reply, const struct error *err)
{
    struct worker *worker = context;
    if (err == NULL && ((const struct heartbeat_reply *)reply)->generation != 0) {
        worker->beat.generation = ((const struct heartbeat_reply *)reply)->generation;
    }
    timer_start(worker->timer, BEAT_MS);
}

static void beat(void *context)
{
    struct worker *worker = context;
    bus_call(broker, CALL_HEARTBEAT, &worker->beat, TIMEOUT_MS, on_answer, worker);
}

static bool add_worker(uint64_t number, uint64_t count, struct error *err)
{
    static const struct bus_route routes[] = {
        {CALL_START, start},
        {CALL_DESTROY, destroy},
        {CALL_INVENTORY, list},
        {CALL_RUN_JOB, run_job},
    };
    static const struct template_info base = {"base", "sha256:fake"};
    struct worker *worker = NEW(struct worker);
    worker->service = (struct bus_service){.routes = routes, .route_count = COUNT_OF(routes)};
    worker->beat = (struct heartbeat){.incarnation = "1", .ready = true, .free_disk_mib = MIB};
    worker->beat.info = (struct node_info){
        .name = text_format("fake-%lu", number),
        .order_address = text_format("ipc://fake-%lu.sock", number),
        .vmm = "none",
        .accelerator = "none",
        .memory_mib = SANDBOXES * MEMORY_MIB_DEFAULT,
        .vcpus = SANDBOXES,
        .max_sandboxes = SANDBOXES,
        .templates = {&base, 1},
    };
    map_put(&workers, worker->beat.info.name, worker);
    worker->timer = timer_new(beat, worker);
    timer_start(worker->timer, number * BEAT_MS / count);
    return bus_serve(worker->beat.info.order_address, &worker->service, err);
}

int main(int argc, char **argv)
{
    uint64_t count = 0;
    if (argc != 3 || !text_to_number(argv[2], NODES_MAX, &count)) {
        fputs("usage: fake-workers JOIN_ADDRESS COUNT\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct error err;
    log_setup("fake-workers", "warn", &err);
    broker = bus_client_open(argv[1], &err);
    bool started = broker != NULL;
    for (uint64_t number = 0; started && number < count; number++) {
        started = add_worker(number, count, &err);
    }
    if (!started) {
        fprintf(stderr, "fake-workers: %s\n", err.message);
        return 1;
    }
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
