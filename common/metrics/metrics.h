/* The values of schemas/metrics.def, and their text for Prometheus. Only for the loop's thread. */
#pragma once

#include "common/core/buffer.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum {
    METRIC_LABELS_MAX = 3,
    /* Of one metric. Further sets of labels share one series, whose labels are all "other". */
    METRIC_SERIES_MAX = 16384,
};

enum metric {
#define COUNTER(name, ...) METRIC_##name,
#define GAUGE COUNTER
#define HISTOGRAM COUNTER
#include "schemas/metrics.def"
#undef COUNTER
#undef GAUGE
#undef HISTOGRAM
    METRIC_COUNT,
};

struct metric_sample {
    double value;
    const char *labels[METRIC_LABELS_MAX]; /* their values, in the table's order; copied */
};

/* METRIC_ADD(warren_jobs_ended_total, .value = 1, .labels = {"failed"}) adds to a counter, or
 * observes a histogram's seconds. It costs one lookup in a hash table. */
#define METRIC_ADD(name, ...) metric_add(METRIC_##name, &(struct metric_sample){__VA_ARGS__})

/* For a gauge, or a counter that is kept elsewhere. */
#define METRIC_SET(name, ...) metric_set(METRIC_##name, &(struct metric_sample){__VA_ARGS__})

void metric_add(enum metric metric, const struct metric_sample *sample);
void metric_set(enum metric metric, const struct metric_sample *sample);

/* Appends every metric that has a value. */
void metrics_write(struct buffer *out);
