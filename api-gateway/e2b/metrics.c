/* Nothing keeps a history of metrics, so a series holds the one sample that the call takes. */
#include <string.h>

#include "common/core/clock.h"
#include "common/core/text.h"
#include "control.h"
#include "e2b.h"
#include "ports/names.h"
#include "sample.h"
#include "views.h"
#include "web/claims.h"
#include "web/json.h"

enum {
    SANDBOXES_PER_SURVEY_MAX = 100,
};

static json_t *view_metric(const struct sample *sample)
{
    const struct guest_stats *stats = &sample->stats;
    return json_pack(
        "{s:o, s:o, s:o, s:f, s:o, s:o, s:o, s:o, s:o}", "timestamp",
        json_of_time(sample->taken_at), "timestampUnix", json_of_number(sample->taken_at / 1000),
        "cpuCount", json_of_number(stats->cpu_count), "cpuUsedPct", sample->cpu_used_percent,
        "memUsed", json_of_number(stats->memory_used), "memTotal",
        json_of_number(stats->memory_total), "memCache", json_of_number(stats->memory_cached),
        "diskUsed", json_of_number(stats->disk_used), "diskTotal",
        json_of_number(stats->disk_total));
}

/* ---- One sandbox ---- */

static void on_sample(void *context, const struct sample *sample, const struct error *err)
{
    if (err == NULL) {
        request_reply(context, 200, json_pack("[o]", view_metric(sample)));
    } else if (err->code == ERR_NOT_RUNNING) {
        request_reply(context, 200, json_array());
    } else {
        request_fail(context, err);
    }
}

static void send_series(struct request *request)
{
    uint64_t now = clock_unix_ms() / 1000;
    uint64_t start = 0;
    uint64_t end = now;
    struct error err;
    if (!e2b_require_state(request, E2B_RUNNING | E2B_PAUSED)) {
        return;
    }
    if (!request_query_number(request, "start", INT64_MAX, &start, &err) ||
        !request_query_number(request, "end", INT64_MAX, &end, &err) ||
        !request_claim_stream(request, &err)) {
        request_fail(request, &err);
    } else if (start > now + 1 || end + 1 < now) { /* clients round their own "now" either way */
        request_reply(request, 200, json_array());
    } else {
        sample_take(request->tenant, request->sandbox_id, on_sample, request);
    }
}

static void handle_series(struct request *request)
{
    with_e2b_sandbox(request, send_series);
}

/* ---- Several. One that cannot be measured is left out ---- */

struct survey {
    struct request *request;
    json_t *metrics;
    size_t unanswered;
    struct respondent {
        struct survey *survey;
        struct id sandbox_id;
    } respondents[SANDBOXES_PER_SURVEY_MAX];
};

static void reply_if_complete(struct survey *survey)
{
    if (survey->unanswered == 0) {
        request_reply(survey->request, 200, json_pack("{s:O}", "sandboxes", survey->metrics));
    }
}

static void on_surveyed(void *context, const struct sample *sample, const struct error *err)
{
    const struct respondent *respondent = context;
    struct survey *survey = respondent->survey;
    if (err == NULL) {
        json_object_set_new(survey->metrics, sandbox_label(respondent->sandbox_id.text).text,
                            view_metric(sample));
    }
    survey->unanswered--;
    reply_if_complete(survey);
}

static bool read_respondents(struct survey *survey, const char *labels)
{
    AUTO_FREE char *copy = text_copy(labels);
    char *rest = copy;
    for (const char *label = NULL; (label = strsep(&rest, ",")) != NULL;) {
        if (survey->unanswered == COUNT_OF(survey->respondents)) {
            return false;
        }
        struct respondent *respondent = &survey->respondents[survey->unanswered];
        respondent->survey = survey;
        if (sandbox_id_of_label(label, &respondent->sandbox_id)) {
            survey->unanswered++;
        }
    }
    return true;
}

static void handle_survey(struct request *request)
{
    struct survey *survey = REQUEST_NEW(request, struct survey);
    survey->request = request;
    survey->metrics = request_keep_json(request, json_object());
    const char *labels = request_query(request, "sandbox_ids");
    if (labels == NULL || !read_respondents(survey, labels)) {
        request_refuse(request, ERR_INVALID, "sandbox_ids must list up to %d sandboxes",
                       SANDBOXES_PER_SURVEY_MAX);
        return;
    }
    struct error err;
    if (!request_claim_stream(request, &err)) {
        request_fail(request, &err);
        return;
    }
    for (size_t i = 0; i < survey->unanswered; i++) {
        struct respondent *respondent = &survey->respondents[i];
        sample_take(request->tenant, respondent->sandbox_id.text, on_surveyed, respondent);
    }
    reply_if_complete(survey);
}

const struct route e2b_metric_routes[] = {
    {"GET", "/sandboxes/metrics", .handle = handle_survey},
    {"GET", E2B_SANDBOX_PATH "/metrics", .handle = handle_series},
    {0},
};
