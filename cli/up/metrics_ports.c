#include "metrics_ports.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "address.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"

enum {
    TARGETS_MODE = 0644,
    DAEMONS_BESIDE_HOSTS = 2,
};

struct target {
    char *daemon;
    struct address address;
};

static struct map targets;

static bool reserve(const char *daemon, const char *host, uint64_t first_port, struct error *err)
{
    struct target *target = NEW(struct target);
    target->daemon = text_copy(daemon);
    AUTO_FREE char *text =
        text_format("%s:%" PRIu64, host, first_port == 0 ? 0 : first_port + map_count(&targets));
    map_put(&targets, daemon, target);
    return address_reserve("metrics-listen", text, &target->address, err);
}

bool metrics_ports_reserve(struct error *err)
{
    const char *text = settings.metrics_listen;
    if (text_is_empty(text)) {
        return true;
    }
    const char *colon = strrchr(text, ':');
    uint64_t port_max = UINT16_MAX + 1 - DAEMONS_BESIDE_HOSTS - 2 * settings.workers;
    uint64_t port = 0;
    if (colon == NULL || !text_to_number(colon + 1, port_max, &port)) {
        return error_invalid(err, "metrics-listen",
                             "--metrics-listen takes HOST:PORT, with a port up to %" PRIu64
                             ", not `%s`",
                             port_max, text);
    }
    AUTO_FREE char *host = text_of_bytes(BYTES_OF(text, (size_t)(colon - text)));
    bool are_free = reserve("gateway", host, port, err) && reserve("broker", host, port, err);
    for (uint64_t number = 1; are_free && number <= settings.workers; number++) {
        AUTO_FREE char *worker = text_format("worker-%" PRIu64, number);
        AUTO_FREE char *egress = text_format("egress-%" PRIu64, number);
        are_free = reserve(worker, host, port, err) && reserve(egress, host, port, err);
    }
    return are_free;
}

const char *metrics_port_of(const char *daemon)
{
    const struct target *target = map_get(&targets, daemon);
    return target == NULL ? "" : target->address.listen;
}

bool metrics_ports_publish(const char *folder, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/metrics-targets.json", folder);
    if (map_count(&targets) == 0) {
        unlink(path);
        return true;
    }
    json_auto_t *groups = json_array();
    MAP_FOREACH(const struct target, target, &targets) {
        json_array_append_new(groups, json_pack("{s:[s], s:{s:s}}", "targets",
                                                text_after(target->address.url, "http://"),
                                                "labels", "instance", target->daemon));
    }
    AUTO_FREE char *text = json_dumps(groups, JSON_INDENT(2));
    return file_replace(path, bytes_of_text(text), TARGETS_MODE, err);
}
