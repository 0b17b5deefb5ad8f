/* SET_CHANGE_LOG and LIST_CHANGES: a recursive watch on each root feeds one history. New settings
 * make a new log, which replaces the old one only when all its watches are armed. */
#include <string.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "files.h"
#include "globs.h"
#include "history.h"
#include "watch.h"

static const char *const default_excludes[] = {
    ".git",  "node_modules",  "__pycache__", ".cache",
    ".venv", ".pytest_cache", ".mypy_cache", ".ruff_cache",
};

struct patterns {
    char *items[FILE_GLOBS_MAX + COUNT_OF(default_excludes)];
    size_t count;
};

struct root {
    struct change_log *log;
    struct watch *watch;
};

struct change_log {
    struct buffer settings; /* the request, encoded */
    struct patterns included;
    struct patterns excluded;
    struct root roots[CHANGE_ROOTS_MAX];
    size_t root_count;
    struct history *history;
    struct stream *requester; /* until it is armed */
    size_t unarmed;
};

static struct change_log *current;
static struct change_log *arming;

static struct texts texts_of(const struct patterns *patterns)
{
    return (struct texts){(const char *const *)patterns->items, patterns->count};
}

/* As in .gitignore, a pattern that is a single name applies at any depth. */
static void add_patterns(struct patterns *patterns, struct texts globs)
{
    for (size_t i = 0; i < globs.count; i++) {
        const char *glob = globs.items[i];
        const char *after_name = glob + strcspn(glob, "/");
        bool is_one_name = text_is_empty(after_name) || text_equal(after_name, "/");
        patterns->items[patterns->count++] = text_format("%s%s", is_one_name ? "**/" : "", glob);
    }
}

static void free_patterns(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        free(patterns->items[i]);
    }
}

static void log_free(struct change_log *log)
{
    if (log == NULL) {
        return;
    }
    history_free(log->history);
    for (size_t i = 0; i < log->root_count; i++) {
        watch_stop(log->roots[i].watch);
    }
    free_patterns(&log->included);
    free_patterns(&log->excluded);
    buffer_free(&log->settings);
    free(log);
}

/* With no request, it gives only the status. */
static void answer(struct stream *stream, const struct changes_request *request)
{
    if (current == NULL) {
        stream_answer(stream, &(struct change_log_status){0}, NULL);
        return;
    }
    struct outbox out = {0};
    struct error err;
    bool succeeded = history_report(current->history, request, clock_unix_ms(), &out, &err);
    outbox_send(&out, stream);
    outbox_free(&out);
    stream_close(stream, succeeded ? NULL : &err);
}

static void on_armed(void *context, const struct error *err)
{
    if (err != NULL) {
        stream_close(arming->requester, err);
        log_free(TAKE(arming));
    } else if (--arming->unarmed == 0) {
        log_free(current);
        current = TAKE(arming);
        answer(TAKE(current->requester), NULL);
    }
}

static void on_event(void *context, const struct file_event *event)
{
    const struct root *root = context;
    struct texts included = texts_of(&root->log->included);
    if (included.count == 0 || event->change == FILE_EVENTS_LOST ||
        globs_match(included, event->name) == GLOB_MATCH) {
        history_note(root->log->history, watch_path(root->watch), event, clock_unix_ms());
    }
}

static bool start_watches(struct change_log *log, const struct change_log_request *request,
                          struct error *err)
{
    static const struct watch_handler handler = {on_armed, on_event};
    static const char *const default_folder[] = {""};

    struct texts paths =
        request->roots.count > 0 ? request->roots : (struct texts){default_folder, 1};
    log->unarmed = paths.count;
    for (size_t i = 0; i < paths.count; i++) {
        struct watch_request watch = {
            .folder = {paths.items[i], request->user},
            .recursive = true,
            .allow_network = true,
            .excluded_globs = texts_of(&log->excluded),
        };
        struct root *root = &log->roots[log->root_count++];
        root->log = log;
        root->watch = watch_start(&watch, &handler, root, err);
        if (root->watch == NULL) {
            return false;
        }
    }
    return true;
}

static struct change_log *log_new(const struct change_log_request *request)
{
    struct change_log *log = NEW(struct change_log);
    MESSAGE_ENCODE(change_log_request, request, &log->settings);
    add_patterns(&log->included, request->include_globs);
    add_patterns(&log->excluded, request->exclude_globs);
    if (request->default_excludes) {
        add_patterns(&log->excluded, (struct texts){default_excludes, COUNT_OF(default_excludes)});
    }
    uint32_t name = 0;
    random_fill(&name, sizeof(name));
    log->history = history_new(name, clock_unix_ms());
    return log;
}

static bool is_current(const struct change_log_request *request)
{
    AUTO_BUFFER settings = {0};
    MESSAGE_ENCODE(change_log_request, request, &settings);
    return current != NULL && current->settings.size == settings.size &&
           memcmp(current->settings.data, settings.data, settings.size) == 0;
}

void files_set_change_log(struct stream *stream, const void *request)
{
    const struct change_log_request *wanted = request;
    struct error err;
    if (arming != NULL) {
        error_set(&err, ERR_BUSY, "change monitoring is still being set up");
        stream_close(stream, &err);
    } else if (!wanted->enabled) {
        log_free(TAKE(current));
        answer(stream, NULL);
    } else if (is_current(wanted)) {
        answer(stream, NULL);
    } else {
        arming = log_new(wanted);
        arming->requester = stream;
        if (!globs_check(wanted->include_globs, &err) ||
            !globs_check(wanted->exclude_globs, &err) || !start_watches(arming, wanted, &err)) {
            on_armed(NULL, &err);
        }
    }
}

struct query {
    struct stream *stream;
    struct changes_request *request;
    size_t roots_behind;
};

static void on_caught_up(void *context)
{
    struct query *query = context;
    if (--query->roots_behind == 0) {
        answer(query->stream, query->request);
        free(query->request);
        free(query);
    }
}

void files_list_changes(struct stream *stream, const void *request)
{
    if (current == NULL) {
        answer(stream, request);
        return;
    }
    struct query *query = NEW(struct query);
    query->stream = stream;
    query->request = MESSAGE_COPY(changes_request, request);
    query->roots_behind = current->root_count;
    size_t root = 0;
    do {
        watch_catch_up(current->roots[root].watch, on_caught_up, query);
    } while (++root < current->root_count);
}
