#include "claims.h"

#include <inttypes.h>

#include "common/host/settings.h"

enum {
    MEMORY_PER_TENANT_MAX = 256 * MIB,
    MEMORY_MAX = 4 * MEMORY_PER_TENANT_MAX,
};

static struct tally streams;
static struct tally memory;

bool request_claim_stream(struct request *request, struct error *err)
{
    return request->stream_share.amount > 0 ||
           share_grow(&request->stream_share, &streams, request->tenant, 1,
                      settings.streams_per_tenant) ||
           error_set(err, ERR_RATE_LIMITED,
                     "a tenant may have %" PRIu64 " streams open at a gateway",
                     settings.streams_per_tenant);
}

bool request_claim_memory(struct request *request, size_t size, struct error *err)
{
    if (memory.total + size > MEMORY_MAX) {
        return error_set(err, ERR_UNAVAILABLE, "too many large requests are under way");
    }
    return share_grow(&request->memory_share, &memory, request->tenant, size,
                      MEMORY_PER_TENANT_MAX) ||
           error_set(err, ERR_RATE_LIMITED, "the tenant has too many large requests under way");
}
