#include "daemons.h"

#include <assert.h>
#include <inttypes.h>
#include <signal.h>
#include <uv.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/settings.h"
#include "metrics_ports.h"
#include "paths.h"

static bool keep(char **place, char *path)
{
    *place = path;
    return path != NULL;
}

bool programs_find(struct programs *programs, struct error *err)
{
    AUTO_FREE char *qemu = NULL;
    return keep(&programs->redis, path_of_system_program("redis-server", "redis-server", err)) &&
           keep(&qemu, path_of_system_program("qemu-system-x86_64", "qemu-system-x86", err)) &&
           keep(&programs->broker, path_of_own_program("warren-broker", err)) &&
           keep(&programs->gateway, path_of_own_program("warren-gateway", err)) &&
           keep(&programs->worker, path_of_own_program("warren-worker", err)) &&
           keep(&programs->egress, path_of_own_program("warren-egress", err)) &&
           keep(&programs->image_builder,
                path_of_own_program("../share/warren/templates/base/build", err)) &&
           keep(&programs->cache, path_of_setting(settings.cache, ".cache/warren", err));
}

void programs_free(struct programs *programs)
{
    free(programs->image_builder);
    free(programs->redis);
    free(programs->broker);
    free(programs->gateway);
    free(programs->worker);
    free(programs->egress);
    free(programs->cache);
}

struct child *start_image_builder(const struct programs *programs, struct error *err)
{
    struct child_spec spec = {
        .name = "the build of the base image",
        .arguments = {programs->image_builder, programs->cache},
        .orphan_signal = SIGTERM, /* it has files to remove */
    };
    return child_start(&spec, err);
}

/* A daemon may be killed at any time. If we die, one that lingered would share the directory with
 * the next `warren up`. */
static struct child *start_daemon(struct child_spec *spec, const struct data_dir *dir,
                                  struct error *err)
{
    const char *metrics = metrics_port_of(spec->name);
    if (!text_is_empty(metrics)) {
        size_t count = 0;
        while (spec->arguments[count] != NULL) {
            count++;
        }
        assert(count + 2 <= CHILD_ARGUMENTS_MAX);
        spec->arguments[count] = "--metrics-listen";
        spec->arguments[count + 1] = metrics;
    }
    spec->folder = dir->run;
    spec->log_folder = dir->logs;
    spec->orphan_signal = SIGKILL;
    return child_start(spec, err);
}

struct child *start_redis(const struct programs *programs, const struct data_dir *dir,
                          struct error *err)
{
    /* Redis moves into its own folder before it listens. redis_sync.h does its syncing. */
    const char *socket = "../run/" REDIS_SOCKET;
    struct child_spec spec = {
        .name = "redis",
        .arguments = {programs->redis, "--dir", dir->redis, "--port", "0", "--unixsocket", socket,
                      "--unixsocketperm", "600", "--appendonly", "yes", "--appendfsync", "no",
                      "--loglevel", "warning", "--save", "", "--maxmemory-policy", "noeviction"},
    };
    return start_daemon(&spec, dir, err);
}

static char *blob_store_flag(const struct data_dir *dir)
{
    return text_is_empty(settings.blob_store) ? text_format("--blob-store=%s/blobs", dir->path)
                                              : text_format("--blob-store=%s", settings.blob_store);
}

/* Daemons run in another folder than ours. */
static char *secrets_key_flag(const struct data_dir *dir, struct error *err)
{
    if (text_is_empty(settings.secrets_key)) {
        return text_format("--secrets-key=%s/" SECRETS_KEY_FILE, dir->path);
    }
    AUTO_FREE char *path = text_equal(settings.secrets_key, "none")
                               ? text_copy(settings.secrets_key)
                               : path_of_setting(settings.secrets_key, "", err);
    return path == NULL ? NULL : text_format("--secrets-key=%s", path);
}

struct child *start_broker(const struct programs *programs, const struct data_dir *dir,
                           struct error *err)
{
    AUTO_FREE char *key =
        text_format("--first-key-sha256=%s", digest_sha256(bytes_of_text(dir->key)).hex);
    AUTO_FREE char *blobs = blob_store_flag(dir);
    AUTO_FREE char *secrets = secrets_key_flag(dir, err);
    if (secrets == NULL) {
        return NULL;
    }
    struct child_spec spec = {
        .name = "broker",
        .arguments = {programs->broker, blobs, key, secrets, ("--redis=unix://" REDIS_SOCKET),
                      ("--gateway-listen=ipc://" BROKER_SOCKET),
                      ("--worker-listen=ipc://" BROKER_WORKERS_SOCKET)},
    };
    return start_daemon(&spec, dir, err);
}

struct child *start_gateway(const struct programs *programs, const struct data_dir *dir,
                            const struct address *address, struct error *err)
{
    AUTO_FREE char *blobs = blob_store_flag(dir);
    struct child_spec spec = {
        .name = "gateway",
        .arguments = {programs->gateway, blobs, "--listen", address->listen,
                      ("--redis=unix://" REDIS_SOCKET), ("--brokers=ipc://" BROKER_SOCKET)},
    };
    return start_daemon(&spec, dir, err);
}

struct child *start_egress(const struct programs *programs, const struct data_dir *dir,
                           const char *name, struct error *err)
{
    AUTO_FREE char *socket = text_format("--egress-socket=%s.sock", name);
    struct child_spec spec = {.name = name, .arguments = {programs->egress, socket}};
    return start_daemon(&spec, dir, err);
}

/* Left to itself, each worker would take the whole machine's memory for its own. */
static uint64_t worker_memory_mib(void)
{
    if (settings.memory_mib != 0 || settings.workers == 1) {
        return settings.memory_mib;
    }
    uint64_t total = uv_get_total_memory();
    uint64_t limit = uv_get_constrained_memory();
    return (limit != 0 && limit < total ? limit : total) / MIB / settings.workers;
}

struct child *start_worker(const struct programs *programs, const struct data_dir *dir,
                           const char *name, const char *egress_socket, struct error *err)
{
    AUTO_FREE char *state = text_format("--state-dir=%s/%s", dir->workers, name);
    AUTO_FREE char *orders = text_format("--order-listen=ipc://%s-orders.sock", name);
    AUTO_FREE char *streams = text_format("--stream-listen=ipc://%s-streams.sock", name);
    AUTO_FREE char *memory = text_format("--memory-mib=%" PRIu64, worker_memory_mib());
    struct child_spec spec = {
        .name = name,
        .arguments = {programs->worker, "--node-name", name, state, orders, streams, memory,
                      "--cache", programs->cache, ("--join=ipc://" BROKER_WORKERS_SOCKET),
                      "--egress-socket", egress_socket, "--allow-emulation"},
    };
    return start_daemon(&spec, dir, err);
}

struct child *start_teardown(const struct programs *programs, const struct data_dir *dir,
                             const char *name, struct error *err)
{
    AUTO_FREE char *state = text_format("--state-dir=%s/%s", dir->workers, name);
    struct child_spec spec = {
        .name = name,
        .arguments = {programs->worker, "--teardown", state},
    };
    return start_daemon(&spec, dir, err);
}
