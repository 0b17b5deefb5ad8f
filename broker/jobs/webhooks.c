#include "webhooks.h"

#include <inttypes.h>
#include <jansson.h>
#include <sys/param.h>

#include "agenda.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/settings.h"
#include "common/outbound/fetch.h"
#include "rules/queue.h"
#include "schemas/redis_keys.h"

enum {
    DELIVERIES_AT_ONCE = 256,
    /* So that slow receivers hold up only their own tenant. */
    TENANT_DELIVERIES_AT_ONCE = 64,
    /* One that finds its tenant busy waits up to this part of how late it is already. */
    LATENESS_DIVISOR = 4,
    TIMEOUT_MS = 10 * 1000,
    TRIES_MAX = 24, /* about half a day */
    RETRY_FIRST_MS = 1000,
    RETRY_MAX_MS = 60 * 60 * 1000,
};

struct delivery {
    struct job *job;
    char *body;
};

static void deliver(const char *id, struct job *job);

static struct agenda webhooks = {KEY_JOB_WEBHOOKS, DELIVERIES_AT_ONCE, .handle = deliver};
static struct address_rule rule;
static struct map under_way; /* of size_t, by tenant */

static size_t *under_way_for(const struct job *job)
{
    return map_ensure(&under_way, job->record->tenant, sizeof(size_t));
}

/* The pauses grow, so a long backlog is looked at seldom, and are random, so it comes back evenly.
 */
static void postpone(const struct job_record *job)
{
    uint64_t now = clock_unix_ms();
    uint64_t late_ms = MAX(now, job->finished_at + RETRY_FIRST_MS) - job->finished_at;
    uint64_t lot = 0;
    random_fill(&lot, sizeof(lot));
    agenda_settle(&webhooks, job->id,
                  now + 1 + lot % MIN(late_ms / LATENESS_DIVISOR, RETRY_MAX_MS));
}

static char *body_of(const struct job_record *job)
{
    const struct process_exit *exit = &job->result.exit;
    json_t *metadata = json_loads(job->spec.sandbox.metadata_json, 0, NULL);
    json_auto_t *event =
        json_pack("{s:s, s:s, s:s?, s:s, s:I, s:o?, s:s, s:o}", "type", "job.finished", "job_id",
                  job->id, "batch_id", text_is_empty(job->batch_id) ? NULL : job->batch_id, "state",
                  job_state_name(job->state), "attempts", (json_int_t)job->attempts, "exit_code",
                  exit->status != 0 ? json_integer((json_int_t)exit->exit_code) : NULL,
                  "finished_at", clock_format(job->finished_at).text, "metadata",
                  metadata != NULL ? metadata : json_object());
    return json_dumps(event, JSON_COMPACT);
}

static void on_answer(void *context, const struct fetch_response *response, const struct error *err)
{
    AUTO_FREE struct delivery *delivery = context;
    struct error failure = err != NULL ? *err : (struct error){0};
    if (err == NULL && !fetch_succeeded(response)) {
        error_set(&failure, ERR_UPSTREAM, "the receiver answered %ld", response->status);
    }
    struct job_record record = *delivery->job->record;
    record.delivery.tries++;
    record.delivery.problem = failure.message;
    uint64_t again_at = 0;
    if (failure.code == 0) {
        record.delivery.state = DELIVERY_DELIVERED;
    } else if (failure.code == ERR_FORBIDDEN || record.delivery.tries >= TRIES_MAX) {
        record.delivery.state = DELIVERY_FAILED;
    } else {
        again_at =
            clock_unix_ms() + queue_backoff_ms(record.delivery.tries, RETRY_FIRST_MS, RETRY_MAX_MS);
    }
    agenda_settle(&webhooks, record.id, again_at);
    if (clock_unix_ms() < record.expires_at) { /* or this would bring an erased record back */
        job_save(delivery->job, &record);
    }
    --*under_way_for(delivery->job);
    job_release(delivery->job);
    free(delivery->body);
}

static void deliver(const char *id, struct job *job)
{
    if (job == NULL || job->record->delivery.state != DELIVERY_PENDING) {
        agenda_settle(&webhooks, id, 0);
        return;
    }
    if (*under_way_for(job) == TENANT_DELIVERIES_AT_ONCE) {
        postpone(job->record);
        return;
    }
    ++*under_way_for(job);
    const struct job_spec *spec = &job->record->spec;
    struct delivery *delivery = NEW(struct delivery);
    *delivery = (struct delivery){job_hold(job->record), body_of(job->record)};

    uint64_t seconds = clock_unix_ms() / 1000;
    AUTO_FREE char *signed_text = text_format("%" PRIu64 ".%s", seconds, delivery->body);
    struct digest mac =
        digest_hmac(bytes_of_text(spec->webhook_secret), bytes_of_text(signed_text));
    AUTO_FREE char *signature =
        text_format("Warren-Signature: t=%" PRIu64 ",v1=%s", seconds, mac.hex);
    const char *headers[] = {"Content-Type: application/json", signature, NULL};
    struct fetch_request request = {
        .method = "POST",
        .url = spec->webhook_url,
        .headers = headers,
        .body = bytes_of_text(delivery->body),
        .timeout_ms = TIMEOUT_MS,
        .rule = &rule,
    };
    fetch(&request, on_answer, delivery);
}

void webhooks_schedule(struct job_record *record)
{
    if (!text_is_empty(record->spec.webhook_url)) {
        record->delivery.state = DELIVERY_PENDING;
        agenda_add(&webhooks, record->id, record->finished_at);
    }
}

bool webhooks_setup(struct error *err)
{
    return address_rule_parse(settings.webhook_allow, &rule, err) ||
           error_wrap(err, "--webhook-allow");
}

void webhooks_start(void)
{
    agenda_start(&webhooks);
}
