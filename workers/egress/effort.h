/* A sandbox's share of the gateway's CPU, for the work whose cost its guest can choose: screening
 * first bytes, judging requests and making certificates. One loop serves every sandbox of a host,
 * so the flows of one that has spent its share are not read until it has earned more. */
#pragma once

#include <stdbool.h>

#include "bucket.h"

/* In microseconds. */
struct effort {
    struct bucket time;
};

void effort_open(struct effort *effort);

struct effort_span {
    struct effort *effort;
    uint64_t began_us;
};

struct effort_span effort_begin(struct effort *effort);
void effort_end(const struct effort_span *span);

/* Charges the rest of the scope, which the sandbox must outlive. */
#define CHARGE_EFFORT(effort) \
    __attribute__((cleanup(effort_end), unused)) struct effort_span charged = effort_begin(effort)

bool effort_is_spent(struct effort *effort);

/* So far past its share that even requests which have been read must be refused. */
bool effort_is_overdrawn(struct effort *effort);
