#include "retry.h"

#include "common/core/random.h"

enum {
    STATUS_REQUEST_TIMEOUT = 408,
    STATUS_TOO_MANY_REQUESTS = 429,
    FIRST_SERVER_ERROR = 500,
    STATUS_NOT_IMPLEMENTED = 501,
};

bool retry_may_help(const struct fetch_response *response)
{
    long status = response->status;
    return status == STATUS_REQUEST_TIMEOUT || status == STATUS_TOO_MANY_REQUESTS ||
           (status >= FIRST_SERVER_ERROR && status != STATUS_NOT_IMPLEMENTED);
}

uint64_t retry_pause_ms(uint64_t first_ms, unsigned tries)
{
    uint64_t least_ms = first_ms << (tries - 1);
    uint64_t chance = 0;
    random_fill(&chance, sizeof(chance));
    return least_ms + chance % (least_ms / 2 + 1);
}
