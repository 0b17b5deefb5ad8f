#include <inttypes.h>

#include "api/answer.h"
#include "api/call.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "job.h"
#include "schemas/enums.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"

enum {
    BAR_WIDTH = 30,
    OUTAGE_PAUSE_MS = 1000,
    OUTAGE_PATIENCE_MS = 60 * 1000,
};

struct tally {
    int64_t of[JOB_CANCELED + 1]; /* by enum job_state */
};

static int64_t unfinished(const struct tally *tally)
{
    return tally->of[JOB_QUEUED] + tally->of[JOB_RUNNING];
}

/* The server holds its answer for a moment, which paces the caller's loop. */
static bool read_tally(const char *id, bool waits, struct tally *tally, struct error *err)
{
    AUTO_FREE char *encoded = url_encode(id);
    AUTO_FREE char *path = job_id_is_batch(id) ? text_format("/v1/job-batches/%s", encoded)
                                               : job_path(id, "?output=false");
    json_auto_t *answer = call_wait(&(struct call_options){"GET", path, .prefer_wait = waits}, err);
    for (int state = JOB_QUEUED; answer != NULL && state <= JOB_CANCELED; state++) {
        const char *name = job_state_name((uint64_t)state);
        tally->of[state] = answer_number(answer, name) + answer_is(answer, "state", name);
    }
    return answer != NULL;
}

static void show_progress(const struct tally *sum)
{
    int64_t done = sum->of[JOB_SUCCEEDED] + sum->of[JOB_FAILED] + sum->of[JOB_CANCELED];
    int64_t total = done + unfinished(sum);
    char bar[BAR_WIDTH + 1] = "";
    for (int64_t i = 0; i < BAR_WIDTH; i++) {
        bar[i] = (i + 1) * total <= done * BAR_WIDTH ? '#' : '.';
    }
    report_progress("[%s] %" PRId64 "/%" PRId64 ", %" PRId64 " running, %" PRId64 " failed", bar,
                    done, total, sum->of[JOB_RUNNING], sum->of[JOB_FAILED]);
}

static bool take_round(const json_t *ids, struct tally *tallies, struct tally *sum,
                       struct error *err)
{
    bool waits = true;
    *sum = (struct tally){0};
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (unfinished(&tallies[i]) > 0) {
            if (!read_tally(json_string_value(json_array_get(ids, i)), waits, &tallies[i], err)) {
                return false;
            }
            waits = waits && unfinished(&tallies[i]) == 0;
        }
        for (int state = JOB_QUEUED; state <= JOB_CANCELED; state++) {
            sum->of[state] += tallies[i].of[state];
        }
    }
    return true;
}

static void hint_at_failure(const json_t *ids, const struct tally *tallies)
{
    for (size_t i = 0; i < json_array_size(ids) && !report_wants_json(); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        if (tallies[i].of[JOB_FAILED] == 0) {
            continue;
        }
        if (job_id_is_batch(id)) {
            report_note("to list the failures: warren job ls --state failed --batch %s", id);
        } else {
            report_note("to see why, use `warren job logs` or `warren job inspect` on %s", id);
        }
        return;
    }
}

int job_wait_for(const json_t *ids)
{
    AUTO_FREE struct tally *tallies = NEW_ARRAY(struct tally, json_array_size(ids));
    for (size_t i = 0; i < json_array_size(ids); i++) {
        tallies[i].of[JOB_QUEUED] = 1;
    }
    struct tally sum;
    struct error err;
    uint64_t give_up_at = 0; /* a server that has answered once may be restarting */
    for (bool is_over = false; !is_over;) {
        if (take_round(ids, tallies, &sum, &err)) {
            give_up_at = clock_steady_ms() + OUTAGE_PATIENCE_MS;
            is_over = unfinished(&sum) == 0;
            show_progress(&sum);
        } else if (!error_kind_of(err.code)->retryable || clock_steady_ms() > give_up_at ||
                   !wait_for(OUTAGE_PAUSE_MS, &err)) {
            report_progress_clear();
            return report_failure(&err);
        }
    }
    report_progress_clear();
    json_auto_t *counts =
        json_pack("{s:I, s:I, s:I}", "succeeded", (json_int_t)sum.of[JOB_SUCCEEDED], "failed",
                  (json_int_t)sum.of[JOB_FAILED], "canceled", (json_int_t)sum.of[JOB_CANCELED]);
    AUTO_FREE char *line =
        text_format("%" PRId64 " succeeded, %" PRId64 " failed, %" PRId64 " canceled",
                    sum.of[JOB_SUCCEEDED], sum.of[JOB_FAILED], sum.of[JOB_CANCELED]);
    report_result(counts, line);
    hint_at_failure(ids, tallies);
    return sum.of[JOB_FAILED] + sum.of[JOB_CANCELED] > 0 ? 1 : 0;
}

static int wait_for_operands(const struct arguments *arguments)
{
    json_auto_t *ids = json_array();
    for (char **id = arguments->operands; *id != NULL; id++) {
        json_array_append_new(ids, json_string_nocheck(*id));
    }
    return job_wait_for(ids);
}

const struct command_definition job_wait_command = {
    .name = "wait",
    .operands = "JOB|BATCH...",
    .summary = "Wait until jobs have finished",
    .details = "It exits with 0 if all succeeded, and with 1 if any failed or was canceled.",
    .operands_min = 1,
    .operands_max = ANY_NUMBER,
    .run = wait_for_operands,
};
