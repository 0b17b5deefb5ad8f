#include "jobs.h"

#include "common/blob/store.h"
#include "common/core/text.h"
#include "native/errors.h"
#include "native/views.h"
#include "schemas/redis_keys.h"
#include "web/json.h"

struct job_step {
    struct request *request;
    job_step_fn next;
};

static void on_step_record(void *context, const void *job, const struct error *err)
{
    const struct job_step *step = context;
    if (err != NULL) {
        request_fail(step->request, err);
    } else {
        step->next(step->request, request_keep(step->request, MESSAGE_COPY(job_record, job)));
    }
}

void with_job(struct request *request, job_step_fn next)
{
    struct job_step *step = REQUEST_NEW(request, struct job_step);
    *step = (struct job_step){request, next};
    job_get(request->tenant, request_parameter(request, "job_id"), on_step_record, step);
}

bool job_is_finished(const struct job_record *job)
{
    return job->state != JOB_QUEUED && job->state != JOB_RUNNING;
}

bool job_has_result(const struct job_record *job)
{
    return job->result.exit.status != 0;
}

struct blob_grant *job_archive_grant(const struct job_record *job, struct error *err)
{
    AUTO_FREE char *key = text_format(BLOB_JOB_ARCHIVE, job->id, job->sandbox_id);
    return blob_store_check(err) ? blob_grant_read(key) : NULL;
}

static json_t *view_result(const struct job_result *result)
{
    json_t *view = json_object();
    view_add_exit(view, "status", &result->exit);
    json_object_set_new(view, "output_truncated", json_boolean(result->exit.output_truncated));
    json_object_set_new(view, "artifact_count", json_of_number(result->artifact_count));
    json_object_set_new(view, "artifact_problem", json_of_text_or_null(result->artifact_problem));
    return view;
}

static json_t *view_webhook(const struct job_record *job)
{
    const struct job_delivery *delivery = &job->delivery;
    return json_pack("{s:o, s:s, s:o, s:o}", "url", json_of_text(job->spec.webhook_url), "state",
                     delivery_state_name(delivery->state != 0 ? delivery->state : DELIVERY_PENDING),
                     "tries", json_of_number(delivery->tries), "problem",
                     json_of_text_or_null(delivery->problem));
}

json_t *view_job(const struct job_record *job)
{
    const struct job_spec *spec = &job->spec;
    json_t *argv = json_array();
    for (size_t i = 0; i < spec->command.argv.count; i++) {
        json_array_append_new(argv, json_of_text(spec->command.argv.items[i]));
    }
    json_t *metadata = json_loads(spec->sandbox.metadata_json, 0, NULL);
    struct error failure;
    bool has_error = !failure_check(&job->failure, &failure);
    json_t *view = json_object();
    json_object_set_new(view, "id", json_of_text(job->id));
    json_object_set_new(view, "batch_id", json_of_text_or_null(job->batch_id));
    json_object_set_new(view, "name", json_of_text_or_null(spec->sandbox.name));
    json_object_set_new(view, "state", json_string(job_state_name(job->state)));
    json_object_set_new(view, "attempts", json_of_number(job->attempts));
    json_object_set_new(view, "max_attempts", json_of_number(spec->max_attempts));
    json_object_set_new(view, "priority", json_integer(spec->priority));
    json_object_set_new(view, "template", json_of_text(spec->sandbox.template_reference));
    json_object_set_new(view, "command", argv);
    json_object_set_new(view, "timeout", view_duration(spec->command.timeout_ms));
    json_object_set_new(view, "metadata", metadata == NULL ? json_object() : metadata);
    json_object_set_new(view, "retry_of", json_of_text_or_null(spec->retry_of));
    json_object_set_new(view, "sandbox_id", json_of_text_or_null(job->sandbox_id));
    json_object_set_new(view, "node", json_of_text_or_null(job->node));
    json_object_set_new(view, "result",
                        job_has_result(job) ? view_result(&job->result) : json_null());
    json_object_set_new(view, "error", has_error ? native_error_json(&failure, NULL) : json_null());
    json_object_set_new(view, "webhook",
                        text_is_empty(spec->webhook_url) ? json_null() : view_webhook(job));
    json_object_set_new(view, "created_at", json_of_time(job->created_at));
    json_object_set_new(view, "started_at", json_of_time(job->started_at));
    json_object_set_new(view, "finished_at", json_of_time(job->finished_at));
    json_object_set_new(view, "expires_at", json_of_time(job->expires_at));
    return view;
}
