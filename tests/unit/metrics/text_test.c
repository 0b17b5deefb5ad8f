#include "common/metrics/metrics.h"

#include <stdio.h>

#include "unit.h"

static void expect_line(const char *line)
{
    AUTO_BUFFER text = {0};
    metrics_write(&text);
    if (strstr(buffer_text(&text), line) == NULL) {
        fail_msg("there is no line %s", line);
    }
}

static void buckets_are_cumulative(void **state)
{
    METRIC_ADD(warren_operation_duration_seconds, .value = 0.25, .labels = {"create"});
    METRIC_ADD(warren_operation_duration_seconds, .value = 2, .labels = {"create"});
    METRIC_ADD(warren_operation_duration_seconds, .value = 1000, .labels = {"create"});
    expect_line("_bucket{action=\"create\",le=\"0.1\"} 0\n");
    expect_line("_bucket{action=\"create\",le=\"0.25\"} 1\n");
    expect_line("_bucket{action=\"create\",le=\"120\"} 2\n");
    expect_line("_bucket{action=\"create\",le=\"+Inf\"} 3\n");
    expect_line("_sum{action=\"create\"} 1002.25\n");
}

static void a_label_stays_text(void **state)
{
    METRIC_SET(warren_hosts, .value = 1, .labels = {"a\"} 9\n\\\xff"});
    expect_line("warren_hosts{condition=\"a\\\"} 9\\n\\\\\xef\xbf\xbd\"} 1\n");
}

static void series_past_the_limit_share_one(void **state)
{
    for (int i = 0; i < METRIC_SERIES_MAX + 5; i++) {
        char label[16];
        snprintf(label, sizeof(label), "%d", i);
        METRIC_ADD(warren_jobs_ended_total, .value = 1, .labels = {label});
    }
    METRIC_ADD(warren_jobs_ended_total, .value = 1, .labels = {"7"});
    expect_line("warren_jobs_ended_total{state=\"other\"} 5\n");
    expect_line("warren_jobs_ended_total{state=\"7\"} 2\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_are_cumulative),
        cmocka_unit_test(a_label_stays_text),
        cmocka_unit_test(series_past_the_limit_share_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
