#include "claims.h"

#include <sys/param.h>

#include "common/host/settings.h"

enum {
    MEMORY_PER_TENANT_MAX = 256 * MIB,
    MEMORY_MAX = 4 * MEMORY_PER_TENANT_MAX,
    OUTPUT_PER_TENANT_MAX = 512 * MIB,
    OUTPUT_MAX = 3 * OUTPUT_PER_TENANT_MAX,
};

static struct tally streams;
static struct tally memory;
static struct tally output;
static const struct http_server *http_server;

void claims_set_server(const struct http_server *server)
{
    http_server = server;
}

size_t claims_scarce_room(void)
{
    return http_server == NULL ? SIZE_MAX : http_server_scarce_room(http_server);
}

bool request_claim_stream(struct request *request, struct error *err)
{
    size_t most = MIN(settings.streams_per_tenant, claims_scarce_room());
    if (request->stream_share.amount > 0 ||
        share_grow(&request->stream_share, &streams, request->tenant, 1, most)) {
        return true;
    }
    if (most < settings.streams_per_tenant) {
        return error_set(err, ERR_RATE_LIMITED,
                         "the gateway is nearly full, and the tenant has its share of connections");
    }
    return error_set(err, ERR_RATE_LIMITED, "a tenant may have %zu streams open at a gateway",
                     most);
}

bool request_claim_memory(struct request *request, size_t size, struct error *err)
{
    if (memory.total + size > MEMORY_MAX) {
        return error_set(err, ERR_UNAVAILABLE, "the requests under way have all %d MiB for bodies",
                         MEMORY_MAX / (int)MIB);
    }
    return share_grow(&request->memory_share, &memory, request->tenant, size,
                      MEMORY_PER_TENANT_MAX) ||
           error_set(err, ERR_RATE_LIMITED,
                     "a tenant's requests under way may have %d MiB of bodies",
                     MEMORY_PER_TENANT_MAX / (int)MIB);
}

bool request_claim_output(struct request *request, size_t size)
{
    return output.total + size <= OUTPUT_MAX &&
           share_grow(&request->output_share, &output, request->tenant, size,
                      OUTPUT_PER_TENANT_MAX);
}
