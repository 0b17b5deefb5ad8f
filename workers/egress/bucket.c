#include "bucket.h"

#include <sys/param.h>

/* So that no product overflows. */
#define RATE_MAX ((uint64_t)1 << 36)
#define PAUSE_MS_MAX ((uint64_t)1 << 24)

void bucket_set(struct bucket *bucket, uint64_t per_second, uint64_t burst, uint64_t now_ms)
{
    int64_t rate = (int64_t)MIN(per_second, RATE_MAX);
    if (rate != bucket->per_second) {
        int64_t most = (int64_t)MAX(MIN(burst, RATE_MAX), 1);
        *bucket = (struct bucket){rate, most, most * 1000, now_ms};
    }
}

int64_t bucket_balance(struct bucket *bucket, uint64_t now_ms)
{
    if (bucket->per_second == 0) {
        return INT64_MAX;
    }
    int64_t earned = (int64_t)MIN(now_ms - bucket->filled_ms, PAUSE_MS_MAX) * bucket->per_second;
    bucket->thousandths = MIN(bucket->thousandths + earned, bucket->burst * 1000);
    bucket->filled_ms = now_ms;
    return bucket->thousandths / 1000;
}

void bucket_spend(struct bucket *bucket, uint64_t amount)
{
    if (bucket->per_second != 0) {
        bucket->thousandths -= (int64_t)amount * 1000;
    }
}
