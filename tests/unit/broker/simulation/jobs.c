/* The steps of broker/jobs, without their I/O. */
#include "rules/queue.h"
#include "unit.h"
#include "world.h"

enum {
    RETRY_FIRST_MS = 1000,
    RETRY_MAX_MS = 1500,
    BAD_EXIT_ODDS = 5,
};

static struct memory {
    struct queue queue;
    struct queue_tenant tenants[TENANTS];
    struct queue_lane lanes[TENANTS][PRIORITIES][SIZES][2]; /* first attempts, and retries */
} jobs;

static struct queue_lane *lane_of(const struct job *job)
{
    return &jobs.lanes[job->tenant][job->priority][job->size][job->attempts > 0];
}

static void enqueue(struct job *job)
{
    struct queue_lane *lane = lane_of(job);
    if (lane->tenant == NULL) {
        lane->tenant = &jobs.tenants[job->tenant];
        lane->priority = (int64_t)job->priority;
        lane->is_retry = job->attempts > 0;
        queue_add_lane(lane);
    }
    lane->depth++;
    job->stage = QUEUED;
}

void jobs_load(void)
{
    memset(&jobs, 0, sizeof(jobs));
    TAILQ_INIT(&jobs.queue.tenants);
    for (size_t i = 0; i < TENANTS; i++) {
        TAILQ_INIT(&jobs.tenants[i].lanes);
        TAILQ_INSERT_TAIL(&jobs.queue.tenants, &jobs.tenants[i], link);
    }
    for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        jobs.tenants[job->tenant].running += job->stage == RUNNING;
        if (job->stage == QUEUED) {
            enqueue(job);
        }
    }
}

void jobs_add(size_t tenant, size_t size, size_t priority)
{
    struct job *job = &world.jobs[world.job_count++];
    *job = (struct job){.tenant = tenant, .size = size, .priority = priority};
    job->retry_on_failure = one_in(2);
    enqueue(job);
}

/* ---- Attempts ---- */

static void end_attempt(struct job *job, enum attempt_end end)
{
    jobs.tenants[job->tenant].running--;
    broker_operate(job->sandbox, ACTION_DELETE);
    struct job_spec spec = {.max_attempts = ATTEMPTS_MAX,
                            .retry_on_failure = job->retry_on_failure};
    if (queue_retries(&spec, job->attempts, end)) {
        insist(job->attempts < ATTEMPTS_MAX, "a job gets too many attempts");
        insist(end == ATTEMPT_LOST || (end != ATTEMPT_SETTLED && job->retry_on_failure),
               "a result was thrown away");
        uint64_t pause_ms = queue_backoff_ms(job->attempts, RETRY_FIRST_MS, RETRY_MAX_MS);
        insist(pause_ms >= RETRY_FIRST_MS && pause_ms <= RETRY_MAX_MS, "a backoff is out of range");
        job->stage = BACKING_OFF;
        job->due_ms = world.now_ms + pause_ms;
        return;
    }
    insist(end != ATTEMPT_LOST || job->attempts == ATTEMPTS_MAX, "a job was lost with its host");
    job->stage = FINISHED;
    insist(++job->results == 1, "a job got two results");
}

void jobs_hear(const struct packet *answer)
{
    for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        if (job->stage == RUNNING && job->sandbox == answer->sandbox &&
            answer->error != ERR_TIMEOUT) {
            enum attempt_end result =
                one_in(BAD_EXIT_ODDS) ? ATTEMPT_EXITED_BADLY : ATTEMPT_SETTLED;
            end_attempt(job, answer->error != 0 ? ATTEMPT_LOST : result);
        }
    }
}

static void follow_attempt(struct job *job)
{
    const struct listing *listing = &world.sandboxes[job->sandbox];
    if (!lifecycle_occupies_host(listing->record.state)) {
        end_attempt(job, ATTEMPT_LOST);
    } else if (listing->record.state != STATE_CREATING) {
        network_send(&(struct packet){
            .call = CALL_RUN_JOB,
            .epoch = world.epoch,
            .host = listing->host,
            .sandbox = job->sandbox,
        });
    }
}

/* ---- Dispatch ---- */

static bool could_start(const struct job *job)
{
    for (size_t host = 0; job->stage == QUEUED && host < HOSTS; host++) {
        if (broker_takes_work(host) && listed_fit(host, &specs[job->size])) {
            return true;
        }
    }
    return false;
}

static void check_turn(const struct job *chosen)
{
    uint64_t running = jobs.tenants[chosen->tenant].running;
    for (const struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        bool has_less = jobs.tenants[job->tenant].running < running;
        bool is_more_urgent = job->tenant == chosen->tenant && job->priority > chosen->priority;
        insist(!(has_less || is_more_urgent) || !could_start(job), "a job jumped the queue");
    }
}

static struct job *first_in(const struct queue_lane *lane)
{
    for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        if (job->stage == QUEUED && lane_of(job) == lane) {
            return job;
        }
    }
    insist(false, "an empty lane was chosen");
    return NULL;
}

static void offer(struct queue_lane *lane)
{
    struct job *job = first_in(lane);
    check_turn(job);
    if (!broker_create(job->size, true)) {
        queue_block(&jobs.queue, lane);
        insist(queue_next(&jobs.queue) != lane, "a blocked lane holds the others back");
        return;
    }
    queue_note_served(&jobs.queue, lane);
    lane->depth--;
    lane->tenant->running++;
    job->stage = RUNNING;
    job->attempts++;
    job->sandbox = world.sandbox_count - 1;
}

void jobs_tick(void)
{
    for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        if (job->stage == RUNNING) {
            follow_attempt(job);
        } else if (job->stage == BACKING_OFF && job->due_ms <= world.now_ms) {
            enqueue(job);
        }
    }
    queue_unblock(&jobs.queue);
    for (struct queue_lane *lane; (lane = queue_next(&jobs.queue)) != NULL;) {
        offer(lane);
    }
    for (const struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        insist(!could_start(job), "a job waits although a host has room");
    }
}
