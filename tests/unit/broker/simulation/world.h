/* A small cluster on a simulated clock, for simulation_test.c.
 *
 * Every decision is made by the real broker/rules. Around them, broker.c and jobs.c stand for the
 * broker's I/O, worker.c for the hosts, and world.c for a network that loses, delays and repeats.
 * One step of the broker is one batch in Redis, so a takeover falls between steps. */
#pragma once

#include "rules/lifecycle.h"
#include "rules/placement.h"

enum {
    HOSTS = 3,
    TENANTS = 3,
    SIZES = 2,
    PRIORITIES = 2,
    JOBS = 12,
    ATTEMPTS_MAX = 3,
    CLIENT_SANDBOXES = 6,
    SANDBOXES = CLIENT_SANDBOXES + JOBS * ATTEMPTS_MAX,
    TICK_MS = 500,
};

/* No state: the worker has nothing to say of that sandbox. */
struct report {
    enum sandbox_state state;
    uint32_t revision;
};

struct packet {
    bool to_broker;
    enum call call;
    uint64_t call_id; /* which an answer repeats */
    uint64_t epoch;
    uint64_t due_ms;
    size_t host;
    size_t sandbox;
    enum error_code error;
    uint64_t incarnation;
    uint64_t warm[SIZES]; /* in a heartbeat, what is ready; in its answer, the targets */
    struct report reports[SANDBOXES];
};

struct listing {
    struct sandbox_record record;
    size_t host;
    size_t size;
    bool is_for_job;
    enum sandbox_action action; /* the operation under way, if any */
    bool delete_next;
};

struct job {
    size_t tenant;
    size_t size;
    size_t priority;
    bool retry_on_failure;
    enum {
        QUEUED,
        RUNNING,
        BACKING_OFF,
        FINISHED
    } stage;
    uint64_t attempts;
    size_t sandbox;
    uint64_t due_ms;
    uint64_t results;
};

struct machine {
    struct report vms[SANDBOXES];
    bool unreported[SANDBOXES];
    uint64_t warm[SIZES];
    uint64_t targets[SIZES];
    uint64_t epoch;
    uint64_t incarnation;
    uint64_t cut_off_until_ms;
};

extern struct world {
    uint64_t now_ms;
    bool is_stormy; /* faults happen */
    uint32_t revision;
    struct machine machines[HOSTS];

    /* What is in Redis, and so outlives a broker. */
    uint64_t epoch;
    struct listing sandboxes[SANDBOXES];
    size_t sandbox_count;
    struct job jobs[JOBS];
    size_t job_count;
} world;

extern const struct node_info host_infos[HOSTS];
extern const struct sandbox_spec specs[SIZES];

/* ---- world.c ---- */

void world_reset(uint64_t seed);
uint64_t pick(uint64_t count);
bool one_in(uint64_t count);

/* Fails the test, naming the seed. */
void insist(bool holds, const char *otherwise);

/* These two judge the rules, so they use none of them. */
bool is_alive(enum sandbox_state state);
bool listed_fit(size_t host, const struct sandbox_spec *more); /* `more` may be NULL */

void network_send(const struct packet *packet);
void network_deliver(void);
void network_drop_orders(size_t host);

/* ---- worker.c ---- */

void worker_receive(const struct packet *order);
void worker_tick(size_t host);
void worker_restart(size_t host);
void worker_change_by_itself(size_t host, size_t sandbox, enum sandbox_state state);

/* ---- broker.c ---- */

/* A new broker, which knows only what is in Redis. */
void broker_take_over(void);
void broker_receive(const struct packet *packet);
void broker_tick(void);
bool broker_takes_work(size_t host);

/* The new sandbox is the last one. False if no host has room. */
bool broker_create(size_t size, bool is_for_job);

/* Ignored while another operation is under way, unless it is a deletion. */
void broker_operate(size_t sandbox, enum sandbox_action action);

/* ---- jobs.c ---- */

void jobs_load(void);
void jobs_add(size_t tenant, size_t size, size_t priority);
void jobs_hear(const struct packet *answer);
void jobs_tick(void);
