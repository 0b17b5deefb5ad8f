#include "cluster.h"

#include <dirent.h>
#include <inttypes.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "redis_sync.h"

enum {
    DAEMONS_BESIDE_WORKERS = 3,
    DAEMONS_PER_WORKER = 2, /* itself and its egress gateway */
    SOCKET_POLL_MS = 5,
    READINESS_POLL_MS = 50,
    EVACUATION_POLL_MS = 200,
    START_TIMEOUT_MS = 5 * 60 * 1000,
    STOP_GRACE_MS = 20 * 1000,
    TEARDOWN_TIMEOUT_MS = 2 * 60 * 1000,
};

/* ---- Waiting, while the loop serves logs, signals and exits ---- */

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void pause_for(uint64_t delay_ms)
{
    bool elapsed = false;
    struct timer *timer = timer_new(set_flag, &elapsed);
    /* A timer that fires once could do so before the loop sleeps, and nothing would wake it. */
    timer_repeat(timer, delay_ms);
    while (!elapsed) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    timer_free(timer);
}

static void stop_and_wait(struct child *child)
{
    child_stop(child, STOP_GRACE_MS);
    while (child_is_running(child)) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
}

/* ---- Starting ---- */

static bool check_not_stopped(const struct cluster *cluster, struct error *err)
{
    return !cluster->stop_requested || error_set(err, ERR_CANCELED, "stopped while starting");
}

static bool build_image(struct cluster *cluster, struct error *err)
{
    struct child *builder = start_image_builder(cluster->programs, err);
    if (builder == NULL) {
        return false;
    }
    while (child_is_running(builder) && !cluster->stop_requested) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    stop_and_wait(builder);
    bool built = check_not_stopped(cluster, err) && child_succeeded(builder, err);
    child_free(builder);
    return built;
}

static bool add(struct cluster *cluster, struct child *daemon)
{
    if (daemon != NULL) {
        cluster->daemons[cluster->daemon_count++] = daemon;
    }
    return daemon != NULL;
}

static bool may_keep_waiting(const struct cluster *cluster, uint64_t since_ms, const char *obstacle,
                             struct error *err)
{
    for (size_t i = 0; i < cluster->daemon_count; i++) {
        if (!child_is_running(cluster->daemons[i])) {
            child_succeeded(cluster->daemons[i], err);
            return false;
        }
    }
    if (clock_steady_ms() - since_ms > START_TIMEOUT_MS) {
        return error_set(err, ERR_TIMEOUT, "gave up waiting for %s", obstacle);
    }
    return check_not_stopped(cluster, err);
}

/* Its clients would retry by themselves, but only after a pause and a warning. */
static bool await_socket(const struct cluster *cluster, const char *name, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", cluster->dir->run, name);
    uint64_t since_ms = clock_steady_ms();
    while (access(path, F_OK) != 0) {
        if (!may_keep_waiting(cluster, since_ms, path, err)) {
            return false;
        }
        pause_for(SOCKET_POLL_MS);
    }
    return true;
}

struct question {
    struct cluster *cluster;
    bool answered;
    size_t sandboxes_left;
};

static bool ask(void *context, struct error *err)
{
    struct cluster *cluster = ((struct question *)context)->cluster;
    readiness_ask(cluster->address->url, cluster->dir->key, NULL, &cluster->readiness);
    return true;
}

static void on_answer(void *context, const struct error *err)
{
    ((struct question *)context)->answered = true;
}

static void await_answer(work_fn put, struct question *question)
{
    work_run(put, on_answer, question);
    while (!question->answered) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
}

static bool await_workers(struct cluster *cluster, struct error *err)
{
    const struct readiness *readiness = &cluster->readiness;
    uint64_t since_ms = clock_steady_ms();
    do {
        pause_for(READINESS_POLL_MS);
        await_answer(ask, &(struct question){.cluster = cluster});
        if (!may_keep_waiting(cluster, since_ms, readiness->obstacle, err)) {
            return false;
        }
        if (readiness->worker_has_problem) {
            return error_set(err, ERR_UNAVAILABLE, "%s", readiness->obstacle);
        }
    } while (readiness->ready_workers < settings.workers);
    return true;
}

static bool start_host(struct cluster *cluster, uint64_t number, struct error *err)
{
    AUTO_FREE char *egress = text_format("egress-%" PRIu64, number);
    AUTO_FREE char *socket = text_format("%s.sock", egress);
    AUTO_FREE char *worker = text_format("worker-%" PRIu64, number);
    return add(cluster, start_egress(cluster->programs, cluster->dir, egress, err)) &&
           await_socket(cluster, socket, err) &&
           add(cluster, start_worker(cluster->programs, cluster->dir, worker, socket, err));
}

static bool start_daemons(struct cluster *cluster, struct error *err)
{
    const struct programs *programs = cluster->programs;
    const struct data_dir *dir = cluster->dir;
    if (!add(cluster, start_redis(programs, dir, err)) ||
        !await_socket(cluster, REDIS_SOCKET, err) ||
        !add(cluster, start_broker(programs, dir, err)) ||
        !await_socket(cluster, BROKER_SOCKET, err) ||
        !await_socket(cluster, BROKER_WORKERS_SOCKET, err)) {
        return false;
    }
    for (uint64_t number = 1; number <= settings.workers; number++) {
        if (!start_host(cluster, number, err)) {
            return false;
        }
    }
    return add(cluster, start_gateway(programs, dir, cluster->address, err));
}

bool cluster_start(struct cluster *cluster, struct error *err)
{
    cluster->daemons =
        NEW_ARRAY(struct child *, DAEMONS_BESIDE_WORKERS + DAEMONS_PER_WORKER * settings.workers);
    if (!build_image(cluster, err) || !start_daemons(cluster, err) ||
        !await_workers(cluster, err)) {
        return false;
    }
    for (size_t i = 0; i < cluster->daemon_count; i++) {
        child_keep_alive(cluster->daemons[i]);
    }
    redis_sync_start(cluster->dir->redis);
    return true;
}

/* ---- Stopping ---- */

static bool evacuate(void *context, struct error *err)
{
    struct question *question = context;
    const struct cluster *cluster = question->cluster;
    question->sandboxes_left = readiness_evacuate(cluster->address->url, cluster->dir->key, NULL);
    return true;
}

void cluster_suspend_sandboxes(struct cluster *cluster)
{
    uint64_t since_ms = clock_steady_ms();
    for (bool is_first = true;; is_first = false) {
        struct question question = {.cluster = cluster};
        await_answer(evacuate, &question);
        if (question.sandboxes_left == 0) {
            return;
        }
        if (is_first) {
            log_info("suspending sandboxes: %zu", question.sandboxes_left);
        }
        if (clock_steady_ms() - since_ms >= settings.suspend_timeout_ms) {
            log_warn("--suspend-timeout is over, so sandboxes are lost: %zu",
                     question.sandboxes_left);
            return;
        }
        pause_for(EVACUATION_POLL_MS);
    }
}

static bool end_vms_of(const struct cluster *cluster, const char *worker, struct error *err)
{
    struct child *teardown = start_teardown(cluster->programs, cluster->dir, worker, err);
    if (teardown == NULL) {
        return false;
    }
    uint64_t since_ms = clock_steady_ms();
    while (child_is_running(teardown) && clock_steady_ms() - since_ms < TEARDOWN_TIMEOUT_MS) {
        pause_for(SOCKET_POLL_MS);
    }
    stop_and_wait(teardown);
    bool ended = child_succeeded(teardown, err);
    child_free(teardown);
    return ended;
}

/* It goes by the folders, since an earlier run that was killed may have had more workers. */
static bool end_vms(const struct cluster *cluster, struct error *err)
{
    DIR *workers = opendir(cluster->dir->workers);
    if (workers == NULL) {
        return error_system(err, errno, "cannot list %s", cluster->dir->workers);
    }
    bool ended = true;
    for (struct dirent *entry; (entry = readdir(workers)) != NULL;) {
        struct error failure;
        if (entry->d_name[0] != '.' && !end_vms_of(cluster, entry->d_name, &failure)) {
            ended = error_set(err, failure.code, "VMs may be left running: %s", failure.message);
        }
    }
    closedir(workers);
    return ended;
}

bool cluster_stop(struct cluster *cluster, struct error *err)
{
    /* Last first, so that no daemon loses one that it depends on. */
    while (cluster->daemon_count > 0) {
        struct child *daemon = cluster->daemons[--cluster->daemon_count];
        stop_and_wait(daemon);
        child_free(daemon);
    }
    free(TAKE(cluster->daemons));
    return end_vms(cluster, err);
}
