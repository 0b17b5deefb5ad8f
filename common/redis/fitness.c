#include "fitness.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/program.h"

/* The first whose scripts can declare flags. */
#define OLDEST_VERSION "7.0"

/* For free(). Empty if there is no such field. */
static char *field_of(const char *info, const char *name)
{
    AUTO_FREE char *label = text_format("\n%s:", name);
    const char *line = strstr(info, label);
    const char *value = line == NULL ? "" : line + strlen(label);
    return text_of_bytes(BYTES_OF(value, strcspn(value, "\r\n")));
}

bool redis_fitness_check(const char *info, struct error *err)
{
    AUTO_FREE char *version = field_of(info, "redis_version");
    if (!text_is_empty(version) && version_is_before(version, OLDEST_VERSION)) {
        return error_set(err, ERR_UNSUPPORTED,
                         "it is version %s, and Warren needs " OLDEST_VERSION " or later", version);
    }
    AUTO_FREE char *is_cluster = field_of(info, "cluster_enabled");
    return !text_equal(is_cluster, "1") ||
           error_set(err, ERR_UNSUPPORTED,
                     "it is part of a Redis Cluster, and Warren needs a single master");
}

char *redis_fitness_eviction(const char *info)
{
    AUTO_FREE char *limit = field_of(info, "maxmemory");
    AUTO_FREE char *policy = field_of(info, "maxmemory_policy");
    bool keeps_all =
        text_equal(limit, "0") || text_is_empty(policy) || text_equal(policy, "noeviction");
    return keeps_all ? NULL : TAKE(policy);
}
