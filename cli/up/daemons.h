/* The command line of each process in a local cluster.
 *
 * The daemons run in DIR/run and name their sockets relative to it, as a socket's path may have
 * only 107 bytes. The user's other settings reach them through the environment. */
#pragma once

#include "child.h"
#include "data_dir.h"

#define REDIS_SOCKET "redis.sock"
#define BROKER_SOCKET "broker.sock"
#define BROKER_WORKERS_SOCKET "broker-workers.sock"

/* Absolute paths. */
struct programs {
    char *image_builder;
    char *redis;
    char *broker;
    char *gateway;
    char *worker;
    char *egress;
    char *cache;
};

/* Fails on the first program that is missing. Either way, the caller frees `programs`. */
bool programs_find(struct programs *programs, struct error *err);
void programs_free(struct programs *programs);

struct child *start_image_builder(const struct programs *programs, struct error *err);

struct child *start_redis(const struct programs *programs, const struct data_dir *dir,
                          struct error *err);

struct child *start_broker(const struct programs *programs, const struct data_dir *dir,
                           struct error *err);

struct child *start_gateway(const struct programs *programs, const struct data_dir *dir,
                            const struct address *address, struct error *err);

/* It listens at NAME.sock. */
struct child *start_egress(const struct programs *programs, const struct data_dir *dir,
                           const char *name, struct error *err);

struct child *start_worker(const struct programs *programs, const struct data_dir *dir,
                           const char *name, const char *egress_socket, struct error *err);

/* Ends the VMs of the worker with that name, which must not be running. */
struct child *start_teardown(const struct programs *programs, const struct data_dir *dir,
                             const char *name, struct error *err);
