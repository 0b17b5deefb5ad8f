/* Submitting: the jobs are read, named and given their webhook secret; their files go to the blob
 * store; and only then does the broker hear of them, all at once. */
#include <string.h>

#include "cluster/cluster.h"
#include "common/blob/store.h"
#include "common/core/clock.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "jobs.h"
#include "schemas/redis_keys.h"
#include "spec.h"
#include "web/claims.h"
#include "web/fields.h"
#include "web/idempotency.h"
#include "web/json.h"

enum {
    BODY_MAX = 32 * MIB,
    SPECS_MAX = 15 * MIB, /* what one call on the bus carries */
    UPLOADS_AT_ONCE = 8,
    UNCLAIMED_FILES_KEEP_MS = 60 * 60 * 1000,
};

extern const char webhook_secret_lua[];

struct submission {
    struct request *request;
    struct submit_jobs_request message;
    struct job_submission *jobs;
    bool is_batch;
    struct buffer inputs; /* of all the jobs, end to end */
    size_t next_job;
    size_t next_input;
    size_t uploads;
    struct error failure;
};

static void release(void *context)
{
    AUTO_FREE struct submission *submission = context;
    buffer_free(&submission->inputs);
    free(submission->jobs);
}

static struct submission *submission_new(struct request *request, size_t count)
{
    struct submission *submission = NEW(struct submission);
    submission->request = request;
    submission->jobs = NEW_ARRAY(struct job_submission, count);
    submission->message.tenant = request->tenant;
    submission->message.key_id = request->key->id;
    submission->message.jobs = (struct job_submission_list){submission->jobs, count};
    request_defer(request, release, submission);
    request->state = submission;
    return submission;
}

static void on_accepted(void *context, const void *reply, const struct error *err)
{
    const struct submission *submission = context;
    struct request *request = submission->request;
    if (err != NULL) {
        request_fail(request, err);
    } else if (submission->message.check_only) {
        request_reply(request, 200, json_pack("{s:b}", "valid", true));
    } else if (submission->is_batch) {
        json_t *ids = json_array();
        for (size_t i = 0; i < submission->message.jobs.count; i++) {
            json_array_append_new(ids, json_string(submission->jobs[i].id));
        }
        request_reply(
            request, 202,
            json_pack("{s:s, s:o}", "batch_id", submission->message.batch_id, "job_ids", ids));
    } else if (request_preferred_wait_ms(request, 0) > 0) {
        job_reply(request, submission->jobs[0].id, 202);
    } else {
        request_reply(request, 202, json_pack("{s:s}", "job_id", submission->jobs[0].id));
    }
}

static void upload_more(struct submission *submission);

static void on_uploaded(void *context, const struct error *err)
{
    struct submission *submission = context;
    submission->uploads--;
    if (err != NULL) {
        submission->failure = *err;
    }
    upload_more(submission);
}

static void upload_more(struct submission *submission)
{
    while (submission->failure.code == 0 && submission->uploads < UPLOADS_AT_ONCE &&
           submission->next_input < submission->inputs.size) {
        const struct job_submission *job = &submission->jobs[submission->next_job++];
        if (job->spec.input_size > 0) {
            AUTO_FREE char *key = text_format(BLOB_JOB_INPUT, job->id);
            AUTO_FREE struct blob_grant *grant = blob_grant_write(key);
            const uint8_t *input = submission->inputs.data + submission->next_input;
            submission->next_input += job->spec.input_size;
            submission->uploads++;
            blob_put(grant, BYTES_OF(input, job->spec.input_size), on_uploaded, submission);
        }
    }
    if (submission->uploads == 0 && submission->failure.code != 0) {
        request_fail(submission->request, &submission->failure);
    } else if (submission->uploads == 0) {
        cluster_call(CALL_SUBMIT_JOBS, &submission->message, 0, on_accepted, submission);
    }
}

static void on_inputs_noted(void *context, const redisReply *reply, const struct error *err)
{
    struct submission *submission = context;
    if (err != NULL) {
        submission->failure = *err;
    }
    upload_more(submission);
}

static void store_inputs(struct submission *submission)
{
    if (submission->inputs.size == 0) {
        upload_more(submission);
        return;
    }
    struct redis_command command = {0};
    redis_add(&command, "ZADD");
    redis_add(&command, KEY_JOB_EXPIRIES);
    redis_add(&command, "NX");
    for (size_t i = 0; i < submission->message.jobs.count; i++) {
        if (submission->jobs[i].spec.input_size > 0) {
            redis_add_number(&command, clock_unix_ms() + UNCLAIMED_FILES_KEEP_MS);
            redis_add(&command, submission->jobs[i].id);
        }
    }
    redis_send(cluster.redis, &command, on_inputs_noted, submission);
}

static void read_tenant_secret(struct request *request, redis_fn done)
{
    struct redis_command arguments = {0};
    redis_addf(&arguments, KEY_WEBHOOK_SECRET, request->tenant);
    redis_add(&arguments, digest_random().hex);
    redis_eval(cluster.redis, webhook_secret_lua, 1, &arguments, done, request);
}

static bool lacks_secret(const struct job_spec *spec)
{
    return !text_is_empty(spec->webhook_url) && text_is_empty(spec->webhook_secret);
}

static void on_secret(void *context, const redisReply *reply, const struct error *err)
{
    struct request *request = context;
    struct submission *submission = request->state;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const char *secret = request_keep(request, text_copy(reply->str));
    for (size_t i = 0; i < submission->message.jobs.count; i++) {
        if (lacks_secret(&submission->jobs[i].spec)) {
            submission->jobs[i].spec.webhook_secret = secret;
        }
    }
    store_inputs(submission);
}

static void name_jobs(struct request *request)
{
    struct submission *submission = request->state;
    const char *uuid = request->idempotency->uuid.text;
    int stem = (int)strlen(uuid) - BATCH_INDEX_DIGITS;
    bool needs_secret = false;
    for (size_t i = 0; i < submission->message.jobs.count; i++) {
        char *id = text_format(JOB_ID_PREFIX "%.*s%0*zx", stem, uuid, BATCH_INDEX_DIGITS, i);
        submission->jobs[i].id = request_keep(request, id);
        needs_secret |= lacks_secret(&submission->jobs[i].spec);
    }
    if (submission->is_batch) {
        submission->message.batch_id = idempotent_id(request, BATCH_ID_PREFIX);
    } else {
        text_store(request->made_id.text, sizeof(request->made_id.text), submission->jobs[0].id);
    }
    if (submission->message.check_only) {
        buffer_free(&submission->inputs);
    }
    if (needs_secret) {
        read_tenant_secret(request, on_secret);
    } else {
        store_inputs(submission);
    }
}

static void handle_submit(struct request *request)
{
    struct submission *submission = submission_new(request, 1);
    struct error err;
    if (blob_store_check(&err) && job_read_spec(request, request->json, &submission->jobs[0].spec,
                                                &submission->inputs, &err)) {
        with_idempotency(request, name_jobs);
    } else {
        request_fail(request, &err);
    }
}

static bool read_batch(struct request *request, struct error *err)
{
    json_t *jobs = NULL;
    if (!field_array(request->json, "jobs", &jobs, err)) {
        return false;
    }
    if (json_array_size(jobs) == 0 || json_array_size(jobs) > JOBS_PER_BATCH_MAX) {
        return error_invalid(err, "jobs", "a batch has 1 to %d jobs", JOBS_PER_BATCH_MAX);
    }
    struct submission *submission = submission_new(request, json_array_size(jobs));
    submission->is_batch = true;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        if (!job_read_spec(request, json_array_get(jobs, i), &submission->jobs[i].spec,
                           &submission->inputs, err)) {
            return error_wrap(err, "jobs[%zu]", i);
        }
    }
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(submit_jobs_request, &submission->message, &encoded);
    if (encoded.size > SPECS_MAX) {
        return error_set(err, ERR_TOO_LARGE, "without its files, a batch may have %d bytes",
                         SPECS_MAX);
    }
    return field_bool(request->json, "validate_only", &submission->message.check_only, err);
}

static void handle_batch(struct request *request)
{
    struct error err;
    if (blob_store_check(&err) && read_batch(request, &err)) {
        with_idempotency(request, name_jobs);
    } else {
        request_fail(request, &err);
    }
}

static void on_old_input(void *context, struct bytes bytes, const struct error *err)
{
    struct submission *submission = context;
    if (err != NULL) {
        request_fail(submission->request, err);
        return;
    }
    buffer_append(&submission->inputs, bytes);
    submission->jobs[0].spec.input_size = bytes.size;
    with_idempotency(submission->request, name_jobs);
}

/* A retry is a new job, so that the old one keeps its one result. */
static void retry(struct request *request, const struct job_record *old)
{
    struct submission *submission = submission_new(request, 1);
    submission->jobs[0].spec = old->spec;
    submission->jobs[0].spec.retry_of = old->id;
    struct error err;
    if (!job_is_finished(old)) {
        request_refuse(request, ERR_CONFLICT, "%s is still %s", old->id,
                       job_state_name(old->state));
    } else if (!blob_store_check(&err) ||
               !request_claim_memory(request, old->spec.input_size, &err)) {
        request_fail(request, &err);
    } else if (old->spec.input_size == 0) {
        with_idempotency(request, name_jobs);
    } else {
        AUTO_FREE char *key = text_format(BLOB_JOB_INPUT, old->id);
        AUTO_FREE struct blob_grant *grant = blob_grant_read(key);
        blob_get(grant, 0, old->spec.input_size, on_old_input, submission);
    }
}

static void handle_retry(struct request *request)
{
    with_job(request, retry);
}

static void send_secret(void *request, const redisReply *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(request, err);
    } else {
        request_reply(request, 200, json_pack("{s:s}", "secret", reply->str));
    }
}

static void handle_secret(struct request *request)
{
    read_tenant_secret(request, send_secret);
}

const struct route job_submit_routes[] = {
    {"POST", "/v1/jobs", handle_submit, .body_limit = BODY_MAX},
    {"POST", "/v1/jobs:batch", handle_batch, .body_limit = BODY_MAX},
    {"POST", JOB_PATH ":retry", .handle = handle_retry},
    {"GET", "/v1/webhook-secret", .handle = handle_secret},
    {0},
};
