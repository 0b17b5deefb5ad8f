/* A rate, with a burst. What is spent beyond the balance is a debt. Pure. */
#pragma once

#include <stdint.h>

/* Starts zeroed, which is no limit. */
struct bucket {
    int64_t per_second;
    int64_t burst;
    int64_t thousandths; /* the balance */
    uint64_t filled_ms;
};

/* A rate of 0 is no limit. Setting the same rate again changes nothing. */
void bucket_set(struct bucket *bucket, uint64_t per_second, uint64_t burst, uint64_t now_ms);

/* INT64_MAX without a limit. */
int64_t bucket_balance(struct bucket *bucket, uint64_t now_ms);
void bucket_spend(struct bucket *bucket, uint64_t amount);
