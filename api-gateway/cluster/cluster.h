/* The gateway's connections to Redis and to the broker. */
#pragma once

#include "common/bus/bus.h"
#include "common/redis/redis.h"

struct cluster {
    struct redis *redis;
    struct bus_client *broker;
};

extern struct cluster cluster;

bool cluster_connect(struct error *err);

/* Calls the broker, and for a bounded time repeats the call while none leads or the outcome is
 * unknown, so the call must be safe to repeat. `request` is copied. `wait_ms` is how long the
 * broker may hold its answer on purpose. If any attempt may have taken effect, a failure says so
 * (error_outcome_unknown). */
void cluster_call(enum call call, const void *request, uint64_t wait_ms, reply_fn done,
                  void *context);

/* CALL_OPERATE through cluster_call. The reply is a `struct operate_reply`. */
void cluster_operate(const struct operate_request *request, reply_fn done, void *context);

bool operation_is_finished(const struct operation_record *operation);
