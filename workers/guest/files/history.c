#include "history.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    PATHS_TOTAL_MAX = 2 * MIB,
};

/* A point in the history. Every change has the next number. */
struct moment {
    uint64_t number;
    uint64_t time;
};

struct record {
    char *path;
    char *name;
    const char *root;
    struct moment last;
    struct moment last_of[FILE_EVENTS_LOST]; /* by enum file_change */
};

struct history {
    uint64_t name;
    uint64_t began_at;
    uint64_t count;
    struct moment lost; /* the latest change that is not on record */
    struct map records; /* by path, in the order of their last changes */
    size_t paths_size;
};

struct history *history_new(uint64_t name, uint64_t now)
{
    struct history *history = NEW(struct history);
    history->name = name;
    history->began_at = now;
    return history;
}

static void drop(struct history *history, struct record *record)
{
    map_remove(&history->records, record->path);
    history->paths_size -= strlen(record->path);
    free(record->path);
    free(record->name);
    free(record);
}

void history_free(struct history *history)
{
    MAP_FOREACH(struct record, record, &history->records) {
        drop(history, record);
    }
    free(history);
}

static void drop_oldest(struct history *history)
{
    MAP_FOREACH(struct record, record, &history->records) {
        if (map_count(&history->records) <= CHANGE_LOG_FILES_MAX &&
            history->paths_size <= PATHS_TOTAL_MAX) {
            return;
        }
        if (record->last.number > history->lost.number) {
            history->lost = record->last;
        }
        drop(history, record);
    }
}

void history_note(struct history *history, const char *root, const struct file_event *event,
                  uint64_t now)
{
    struct moment moment = {++history->count, now};
    if (event->change >= FILE_EVENTS_LOST) {
        history->lost = moment;
        return;
    }
    struct record *record = map_remove(&history->records, event->path);
    if (record == NULL) {
        record = NEW(struct record);
        record->path = text_copy(event->path);
        record->name = text_copy(event->name);
        record->root = root;
        history->paths_size += strlen(record->path);
    }
    record->last = moment;
    record->last_of[event->change] = moment;
    map_put(&history->records, record->path, record);
    drop_oldest(history);
}

static bool is_since(struct moment moment, struct moment start)
{
    return moment.number > start.number && moment.time >= start.time;
}

/* A cursor is "NAME-NUMBER". One of an earlier history starts at the beginning, after a gap. */
static bool read_cursor(const struct history *history, const char *cursor, struct moment *start,
                        bool *gap, struct error *err)
{
    AUTO_FREE char *text = text_copy(cursor);
    char *rest = text;
    uint64_t name = 0;
    if (!text_to_number(strsep(&rest, "-"), UINT64_MAX, &name) || rest == NULL ||
        !text_to_number(rest, UINT64_MAX, &start->number)) {
        return error_invalid(err, "cursor", "`cursor` is not one that `files:modified` gave");
    }
    *gap = name != history->name;
    if (*gap) {
        start->number = 0;
    }
    return true;
}

static void report_record(const struct record *record, struct moment start, struct outbox *out)
{
    struct changed_file file = {record->name, record->root, .changed_at = record->last.time};
    for (unsigned change = FILE_CREATED; change < COUNT_OF(record->last_of); change++) {
        if (is_since(record->last_of[change], start)) {
            file.changes |= (uint64_t)1 << change;
        }
    }
    if (file.changes != 0) {
        outbox_add(out, PART_CHANGE, changed_file_type(), &file);
    }
}

bool history_report(const struct history *history, const struct changes_request *request,
                    uint64_t now, struct outbox *out, struct error *err)
{
    struct moment start = {.number = history->count};
    bool gap = false;
    if (request != NULL) {
        uint64_t window_start = now - MIN(now, request->window_ms);
        start = (struct moment){.time = request->window_ms != 0 ? window_start : request->since};
        if (!text_is_empty(request->cursor) &&
            !read_cursor(history, request->cursor, &start, &gap, err)) {
            return false;
        }
    }
    MAP_FOREACH(struct record, record, &history->records) {
        report_record(record, start, out);
    }
    AUTO_FREE char *cursor = text_format("%" PRIu64 "-%" PRIu64, history->name, history->count);
    struct change_log_status status = {
        .enabled = true,
        .observed_since = history->began_at,
        .retained_since = MAX(history->began_at, history->lost.time),
        .cursor = cursor,
        .overflowed = gap || is_since(history->lost, start),
    };
    outbox_add(out, PART_REPLY, change_log_status_type(), &status);
    return true;
}
