#include "metrics.h"

#include <inttypes.h>

#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"

struct family {
    const char *type;
    const char *name;
    const char *help;
    const char *labels[METRIC_LABELS_MAX];
    bool is_histogram;
};

static const struct family families[] = {
#define COUNTER(name, help, ...) {"counter", #name, help, {__VA_ARGS__}, false},
#define GAUGE(name, help, ...) {"gauge", #name, help, {__VA_ARGS__}, false},
#define HISTOGRAM(name, help, ...) {"histogram", #name, help, {__VA_ARGS__}, true},
#include "schemas/metrics.def"
#undef COUNTER
#undef GAUGE
#undef HISTOGRAM
};

/* In seconds: from a read of Redis to a first boot. */
static const double bounds[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                0.5,   1,      2.5,   5,    10,    30,   120};

struct series {
    char *labels; /* as they are written, without braces */
    double value; /* a histogram's sum */
    uint64_t count;
    uint64_t buckets[COUNT_OF(bounds)]; /* not cumulative */
};

static struct map series_of[METRIC_COUNT];

static char *write_labels(const struct family *family, const char *const *values)
{
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < METRIC_LABELS_MAX && family->labels[i] != NULL; i++) {
        AUTO_BUFFER value = {0};
        utf8_repair(bytes_of_text(values[i]), &value);
        buffer_printf(&text, "%s%s=\"", i > 0 ? "," : "", family->labels[i]);
        for (const char *letter = buffer_text(&value); *letter != '\0'; letter++) {
            if (*letter == '\n') {
                buffer_append_text(&text, "\\n");
            } else {
                buffer_printf(&text, "%s%c", *letter == '"' || *letter == '\\' ? "\\" : "",
                              *letter);
            }
        }
        buffer_append_text(&text, "\"");
    }
    return text_copy(buffer_text(&text));
}

/* The result lasts until the next call. */
static const char *key_of(const struct family *family, const char *const *values)
{
    static struct buffer key;
    key.size = 0;
    for (size_t i = 0; i < METRIC_LABELS_MAX && family->labels[i] != NULL; i++) {
        buffer_append_text(&key, values[i]);
        buffer_append_text(&key, "\n");
    }
    return buffer_text(&key);
}

static struct series *find_or_add(enum metric metric, const char *const *values)
{
    static const char *const others[METRIC_LABELS_MAX] = {"other", "other", "other"};
    const struct family *family = &families[metric];
    struct map *all = &series_of[metric];
    struct series *series = map_get(all, key_of(family, values));
    if (series == NULL && map_count(all) >= METRIC_SERIES_MAX) {
        values = others;
        series = map_get(all, key_of(family, values));
    }
    if (series == NULL) {
        series = NEW(struct series);
        series->labels = write_labels(family, values);
        map_put(all, key_of(family, values), series);
    }
    return series;
}

void metric_add(enum metric metric, const struct metric_sample *sample)
{
    struct series *series = find_or_add(metric, sample->labels);
    series->value += sample->value;
    series->count++;
    for (size_t i = 0; families[metric].is_histogram && i < COUNT_OF(bounds); i++) {
        if (sample->value <= bounds[i]) {
            series->buckets[i]++;
            break;
        }
    }
}

void metric_set(enum metric metric, const struct metric_sample *sample)
{
    find_or_add(metric, sample->labels)->value = sample->value;
}

static void write_value(struct buffer *out, const char *name, const char *suffix,
                        const char *labels, double value)
{
    if (text_is_empty(labels)) {
        buffer_printf(out, "%s%s %.15g\n", name, suffix, value);
    } else {
        buffer_printf(out, "%s%s{%s} %.15g\n", name, suffix, labels, value);
    }
}

static void write_histogram(struct buffer *out, const char *name, const struct series *series)
{
    const char *labels = series->labels;
    const char *comma = text_is_empty(labels) ? "" : ",";
    uint64_t within = 0;
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        within += series->buckets[i];
        buffer_printf(out, "%s_bucket{%s%sle=\"%g\"} %" PRIu64 "\n", name, labels, comma, bounds[i],
                      within);
    }
    buffer_printf(out, "%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, labels, comma,
                  series->count);
    write_value(out, name, "_sum", labels, series->value);
    write_value(out, name, "_count", labels, (double)series->count);
}

void metrics_write(struct buffer *out)
{
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        const struct family *family = &families[i];
        if (map_count(&series_of[i]) > 0) {
            buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                          family->name, family->type);
        }
        MAP_FOREACH(const struct series, series, &series_of[i]) {
            if (family->is_histogram) {
                write_histogram(out, family->name, series);
            } else {
                write_value(out, family->name, "", series->labels, series->value);
            }
        }
    }
}
